//! What a full-text partition stores so that a search can skip documents. A bound that is too low loses hits.

use reference_impl::rules::analyzer::{B, K1};

use super::postings::varint;

/// Writers round in their own ways.
const LEEWAY: f32 = 1.001;

/// ANA-6, with the statistics of one partition.
pub struct Scorer {
    pub documents: f32,
    pub mean_length: f32,
}

impl Scorer {
    /// Whether `bound` is at least the score of each of `postings`, as a frequency and a length, in a list of `df`.
    pub fn is_bounded(&self, bound: f32, df: usize, postings: impl Iterator<Item = (u32, u32)>) -> bool {
        let idf = ((self.documents - df as f32 + 0.5) / (df as f32 + 0.5) + 1.0).ln();
        let share =
            |(tf, length): (u32, u32)| tf as f32 / (tf as f32 + K1 * (1.0 - B + B * length as f32 / self.mean_length));
        idf * (K1 + 1.0) * postings.map(share).fold(0.0, f32::max) <= bound * LEEWAY + 1e-6
    }
}

/// The last document of some blocks, and pairs of a frequency and a length of which one outdoes each of their postings.
#[derive(Default)]
pub struct Impacts {
    pub last: u32,
    pairs: Vec<(u32, u32)>,
}

impl Impacts {
    pub fn read(&mut self, mut entry: &[u8]) -> Option<()> {
        let (bytes, mut frequency, mut code) = (&mut entry, 0u32, 0u8);
        self.last = varint(bytes)?;
        self.pairs.clear();
        for _ in 0..varint(bytes).filter(|&count| count > 0)? {
            let step = varint(bytes)?;
            frequency = frequency.checked_add(step / 2 + 1)?;
            code = code.checked_add(if step % 2 == 1 { *bytes.split_off_first()? } else { 1 })?;
            // A length is rounded down to four significant bits.
            let length = if code < 8 { u64::from(code) } else { u64::from(code & 7 | 8) << ((code >> 3) - 1) };
            self.pairs.push((frequency, length.try_into().unwrap_or(u32::MAX)));
        }
        bytes.is_empty().then_some(())
    }

    pub fn outdo(&self, mut postings: impl Iterator<Item = (u32, u32)>) -> bool {
        postings.all(|(frequency, length)| self.pairs.iter().any(|pair| pair.0 >= frequency && pair.1 <= length))
    }
}

//! The blocks of a full-text posting list. Each has the numbers of some documents, and then how often each has the term.

use bitpacking::{BitPacker, BitPacker4x, BitPacker8x};

/// How the lists of one file are encoded.
#[derive(Clone, Copy)]
pub struct Codec {
    /// With 256 documents in a block, and not 128.
    pub has_long_blocks: bool,
    /// Whether a last block that is not full has varints, and not 32 bits for each number.
    pub has_varint_tail: bool,
}

impl Codec {
    /// Appends the documents and frequencies of a block. `left` is how many the list has from here on.
    pub fn decode(
        self,
        mut block: &[u8],
        left: usize,
        documents: &mut Vec<u32>,
        frequencies: &mut Vec<u32>,
    ) -> Option<()> {
        let bytes = &mut block;
        if !self.has_long_blocks {
            // The block's best score.
            bytes.split_off(..4)?;
        }
        match (self.has_long_blocks, left) {
            (false, BitPacker4x::BLOCK_LEN..) => {
                unpack::<BitPacker4x>(Some(word(bytes)?), *bytes.split_off_first()?, bytes, documents)?;
                unpack::<BitPacker4x>(None, *bytes.split_off_first()?, bytes, frequencies)
            }
            (true, BitPacker8x::BLOCK_LEN..) => {
                unpack::<BitPacker8x>(Some(word(bytes)?), *bytes.split_off_first()?, bytes, documents)?;
                let (width, outliers, start) =
                    (*bytes.split_off_first()?, *bytes.split_off_first()?, frequencies.len());
                unpack::<BitPacker8x>(None, width, bytes, frequencies)?;
                // The few frequencies that are too wide have their high bits apart.
                (0..outliers).try_for_each(|_| {
                    let place = frequencies.get_mut(start + usize::from(*bytes.split_off_first()?))?;
                    *place |= varint(bytes)?.checked_shl(width.into())?;
                    Some(())
                })
            }
            _ if self.has_varint_tail => {
                (0..left)
                    .try_fold(0u32, |before, _| before.checked_add(varint(bytes)?).inspect(|&it| documents.push(it)))?;
                (0..left).try_for_each(|_| varint(bytes).map(|it| frequencies.push(it)))
            }
            _ => {
                (0..left).try_for_each(|_| word(bytes).map(|it| documents.push(it)))?;
                (0..left).try_for_each(|_| word(bytes).map(|it| frequencies.push(it)))
            }
        }
    }
}

/// How the positions of a block's postings are encoded, where all lists of a file share one form.
#[derive(Clone, Copy)]
pub enum PositionCodec {
    Varints,
    /// Bit-packed in groups of 128, and the rest as varints.
    Packed,
}

impl PositionCodec {
    /// Appends the positions of each posting in turn. Each is stored as its distance from the one before.
    pub fn decode(self, mut block: &[u8], frequencies: &[u32], positions: &mut Vec<u32>) -> Option<()> {
        let (bytes, start) = (&mut block, positions.len());
        let end = start + frequencies.iter().map(|&it| it as usize).sum::<usize>();
        while positions.len() < end {
            match self {
                Self::Packed if end - positions.len() >= BitPacker4x::BLOCK_LEN => {
                    unpack::<BitPacker4x>(None, *bytes.split_off_first()?, bytes, positions)?;
                }
                _ => positions.push(varint(bytes)?),
            }
        }
        let mut rest = &mut positions[start..];
        for &frequency in frequencies {
            rest.split_off_mut(..frequency as usize)?.iter_mut().try_fold(0u32, |before, position| {
                *position = before.checked_add(*position)?;
                Some(*position)
            })?;
        }
        bytes.is_empty().then_some(())
    }
}

/// In the first format each posting has parts of its own: their count, full groups, and the rest as words.
pub fn own_positions<'a>(
    mut parts: impl Iterator<Item = &'a [u8]>,
    frequency: u32,
    positions: &mut Vec<u32>,
) -> Option<()> {
    let mut left = word(&mut parts.next()?).filter(|&count| count == frequency)? as usize;
    while left > 0 {
        let bytes = &mut parts.next()?;
        if left >= BitPacker4x::BLOCK_LEN {
            unpack::<BitPacker4x>(Some(word(bytes)?), *bytes.split_off_first()?, bytes, positions)?;
        } else {
            (0..left).try_for_each(|_| word(bytes).map(|it| positions.push(it)))?;
        }
        left = left.saturating_sub(BitPacker4x::BLOCK_LEN);
    }
    Some(())
}

/// With `before`, the packed numbers are differences that start from it.
fn unpack<Packer: BitPacker>(before: Option<u32>, width: u8, bytes: &mut &[u8], out: &mut Vec<u32>) -> Option<()> {
    let (packed, start) = (bytes.split_off(..Packer::compressed_block_size(width)).filter(|_| width <= 32)?, out.len());
    out.resize(start + Packer::BLOCK_LEN, 0);
    match before {
        Some(before) => Packer::new().decompress_sorted(before, packed, &mut out[start..], width),
        None => Packer::new().decompress(packed, &mut out[start..], width),
    };
    Some(())
}

fn word(bytes: &mut &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

pub fn varint(bytes: &mut &[u8]) -> Option<u32> {
    prost::encoding::decode_varint(bytes).ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    #[test]
    fn a_tail_has_differences_and_then_frequencies() {
        let (codec, mut documents, mut frequencies) =
            (Codec { has_long_blocks: false, has_varint_tail: true }, vec![], vec![]);
        codec.decode(&[0, 0, 0, 0, 5, 0x80, 1, 1, 3], 2, &mut documents, &mut frequencies).unwrap();
        assert_eq!((documents, frequencies), (vec![5, 133], vec![1, 3]));
    }

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn any_bytes_are_refused_or_give_a_whole_block(
            bytes in vec(prop_oneof![0..4u8, any::<u8>()], 0..400),
            left in 1..300usize,
            has_long_blocks: bool,
            has_varint_tail: bool,
        ) {
            let (mut documents, mut frequencies) = (Vec::new(), Vec::new());
            if (Codec { has_long_blocks, has_varint_tail }).decode(&bytes, left, &mut documents, &mut frequencies).is_some() {
                let size = left.min(if has_long_blocks { 256 } else { 128 });
                prop_assert_eq!((documents.len(), frequencies.len()), (size, size));
            }
        }
    }
}

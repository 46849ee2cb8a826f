//! The entries of some rows, by the rows' names. A file has them by partition.

use anyhow::{Context, Result};
use rayon::slice::ParallelSliceMut;

use super::{model::Model, quantizer::Quantizer, stored::Layout};
use crate::read::files::Files;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    name: u64,
    slot: u32,
    pub partition: u32,
}

pub struct Codes {
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    width: usize,
}

impl Codes {
    pub fn bytes_for_each(model: &Model) -> usize {
        size_of::<Entry>() + model.quantizer.parts(model.space).iter().map(|part| part.bytes).sum::<usize>()
    }

    /// `names` has one for each row of the file.
    pub fn read(files: &Files, model: &Model, names: &[u64], is_wanted: impl Fn(u64) -> bool) -> Result<Self> {
        let (mut entries, mut rows) = (Vec::new(), Vec::new());
        for (partition, range) in (0..).zip(&model.partitions) {
            for row in range.clone().filter(|&row| is_wanted(names[row as usize])) {
                entries.push(Entry { name: names[row as usize], slot: entries.len() as u32, partition });
                rows.push(row as u32);
            }
        }
        entries.par_sort_unstable();
        let width = Self::bytes_for_each(model) - size_of::<Entry>();
        let (mut bytes, mut start) = (vec![0; entries.len() * width], 0);
        for part in model.quantizer.parts(model.space) {
            let mut waiting = rows.iter().map(|&row| u64::from(row)).zip(bytes.chunks_exact_mut(width)).peekable();
            let (mut partitions, mut pending, mut done) = (model.partitions.iter().peekable(), Vec::new(), 0);
            files.scan(&model.storage, [part.column], |first, [cells], count| {
                let end = first + count as u64;
                if let Quantizer::Flat(flat) = &model.quantizer {
                    let mut vector = Vec::new();
                    while let Some((row, code)) = waiting.next_if(|(row, _)| *row < end) {
                        vector.clear();
                        model.space.add(&cells, (row - first) as usize, &mut vector);
                        code.copy_from_slice(&flat.fingerprint(&vector));
                    }
                    return Ok(());
                }
                let packed = cells.packed(count).filter(|packed| packed.len() == count * part.bytes);
                pending.extend(packed.context("its codes have another width")?);
                // Codes that are not stored row by row wait for the end of their partition.
                let whole = std::iter::from_fn(|| partitions.next_if(|it| it.end <= end).map(|it| it.end));
                let mut used = 0;
                for end in if part.layout == Layout::ByRow { vec![end] } else { whole.collect() } {
                    let unit = &pending[used..][..(end - done) as usize * part.bytes];
                    while let Some((row, code)) = waiting.next_if(|(row, _)| *row < end) {
                        part.copy(unit, (row - done) as usize, &mut code[start..][..part.bytes]);
                    }
                    (used, done) = (used + unit.len(), end);
                }
                pending.drain(..used);
                Ok(())
            })?;
            start += part.bytes;
        }
        Ok(Self { entries, bytes, width })
    }

    pub fn of(&self, name: u64) -> &[Entry] {
        let rest = &self.entries[self.entries.partition_point(|entry| entry.name < name)..];
        &rest[..rest.iter().take_while(|entry| entry.name == name).count()]
    }

    pub fn code(&self, entry: Entry) -> &[u8] {
        &self.bytes[entry.slot as usize * self.width..][..self.width]
    }
}

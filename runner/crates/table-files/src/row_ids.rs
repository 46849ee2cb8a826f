//! A fragment's stable row ids and row versions, as runs. No range is ever expanded into its rows.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::wire::table::{
    DataFragment, EncodedU64Array, RowDatasetVersionSequence, RowIdSequence, U64Segment,
    data_fragment::{self, CreatedAtVersionSequence, LastUpdatedAtVersionSequence},
    encoded_u64_array::Array,
    u64_segment::Segment,
};
use prost::Message;

/// Consecutive rows with consecutive ids.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IdRun {
    /// The offset in the fragment of the first row.
    pub offset: u32,
    pub ids: Range<u64>,
}

impl IdRun {
    /// The offsets of `ids`, which must lie within the run.
    pub fn offsets_of(&self, ids: &Range<u64>) -> Range<u32> {
        let offset_of = |id: u64| self.offset + (id - self.ids.start) as u32;
        offset_of(ids.start)..offset_of(ids.end)
    }

    pub fn offsets(&self) -> Range<u32> {
        self.offsets_of(&self.ids)
    }

    /// The id at an offset within the run.
    pub fn id_at(&self, offset: u32) -> u64 {
        self.ids.start + u64::from(offset - self.offset)
    }
}

/// The offsets of consecutive rows, and the table version that they share.
pub type VersionRun = (Range<u32>, u64);

/// The field id of the column that holds spilled row ids.
pub const SPILLED_FIELD: i32 = -3;

/// Whether the ids are in a data file, where [`ids`] cannot reach them.
pub fn are_spilled(fragment: &DataFragment) -> bool {
    matches!(fragment.row_id_sequence, Some(data_fragment::RowIdSequence::ColumnRowIds(_)))
}

/// The error of [`ids`] for such a fragment.
#[derive(Debug, thiserror::Error)]
#[error("the row ids are in a data file")]
pub struct Spilled;

pub fn ids(fragment: &DataFragment) -> Result<Vec<IdRun>> {
    ensure!(!are_spilled(fragment), Spilled);
    let read = || {
        let Some(data_fragment::RowIdSequence::InlineRowIds(bytes)) = &fragment.row_id_sequence else {
            bail!("the manifest does not hold them");
        };
        let (mut runs, mut offset) = (Vec::new(), 0);
        for segment in RowIdSequence::decode(bytes.as_slice())?.segments {
            for ids in ranges_of(&segment)? {
                let end = advance(offset, &ids)?;
                runs.push(IdRun { offset, ids });
                offset = end;
            }
        }
        ensure!(u64::from(offset) == fragment.physical_rows, "there are {offset} for {} rows", fragment.physical_rows);
        Ok(runs)
    };
    read().with_context(|| format!("the row ids of fragment {}", fragment.id))
}

/// The version that first inserted each row. Empty if the fragment does not say.
pub fn inserted_at(fragment: &DataFragment) -> Result<Vec<VersionRun>> {
    let Some(CreatedAtVersionSequence::InlineCreatedAtVersions(bytes)) = &fragment.created_at_version_sequence else {
        return Ok(Vec::new());
    };
    versions(bytes, fragment)
}

/// The version that last changed each row. Empty if the fragment does not say.
pub fn updated_at(fragment: &DataFragment) -> Result<Vec<VersionRun>> {
    match &fragment.last_updated_at_version_sequence {
        Some(LastUpdatedAtVersionSequence::InlineLastUpdatedAtVersions(bytes)) => versions(bytes, fragment),
        None => Ok(Vec::new()),
    }
}

fn versions(bytes: &[u8], fragment: &DataFragment) -> Result<Vec<VersionRun>> {
    let read = || {
        let (mut runs, mut start) = (Vec::new(), 0);
        for run in RowDatasetVersionSequence::decode(bytes)?.runs {
            let end = ranges_of(&run.span.unwrap_or_default())?.iter().try_fold(start, advance)?;
            runs.push((start..end, run.version));
            start = end;
        }
        ensure!(u64::from(start) <= fragment.physical_rows, "there are {start} for {} rows", fragment.physical_rows);
        Ok(runs)
    };
    read().with_context(|| format!("the row versions of fragment {}", fragment.id))
}

fn advance(offset: u32, over: &Range<u64>) -> Result<u32> {
    let length = u32::try_from(over.end - over.start).ok();
    length.and_then(|length| offset.checked_add(length)).context("they number more than a fragment can hold")
}

/// The ids in row order. No range is empty.
fn ranges_of(segment: &U64Segment) -> Result<Vec<Range<u64>>> {
    let mut ranges: Vec<Range<u64>> = Vec::new();
    let mut push = |ids: Range<u64>| {
        ensure!(ids.start <= ids.end, "a range ends before it starts, or has a hole outside it");
        match ranges.last_mut() {
            _ if ids.is_empty() => {}
            Some(last) if last.end == ids.start => last.end = ids.end,
            _ => ranges.push(ids),
        }
        Ok(())
    };
    let after = |id: u64| id.checked_add(1).context("an id is too large");
    match segment.segment.as_ref().context("they have an unknown encoding")? {
        Segment::Range(range) => push(range.start..range.end)?,
        Segment::RangeWithHoles(range) => {
            let mut start = range.start;
            for hole in range.holes.as_ref().map(numbers_of).transpose()?.unwrap_or_default() {
                push(start..hole)?;
                start = after(hole)?;
            }
            push(start..range.end)?;
        }
        Segment::RangeWithBitmap(range) => {
            let bits = range.end.checked_sub(range.start);
            let fits = bits.is_some_and(|bits| bits.div_ceil(8) == range.bitmap.len() as u64);
            ensure!(fits, "a bitmap is not as long as its range");
            for (&byte, first) in range.bitmap.iter().zip((range.start..range.end).step_by(8)) {
                let (mut rest, mut bit) = (u32::from(byte) & ((1 << (range.end - first).min(8)) - 1), 0);
                while rest != 0 {
                    let gap = rest.trailing_zeros();
                    let length = (rest >> gap).trailing_ones();
                    bit += gap + length;
                    rest >>= gap + length;
                    push(first + u64::from(bit - length)..first + u64::from(bit))?;
                }
            }
        }
        Segment::SortedArray(array) | Segment::Array(array) => {
            numbers_of(array)?.into_iter().try_for_each(|id| push(id..after(id)?))?;
        }
    }
    Ok(ranges)
}

fn numbers_of(array: &EncodedU64Array) -> Result<Vec<u64>> {
    let (base, bytes, width) = match array.array.as_ref().context("an array has an unknown encoding")? {
        Array::U16Array(array) => (array.base, &array.offsets, 2),
        Array::U32Array(array) => (array.base, &array.offsets, 4),
        Array::U64Array(array) => (0, &array.values, 8),
    };
    ensure!(bytes.len() % width == 0, "an array ends inside a number");
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
    bytes.chunks(width).map(|bytes| base.checked_add(number(bytes)).context("an id is too large")).collect()
}

#[cfg(test)]
mod tests {
    use conformance_spec::wire::table::{encoded_u64_array, u64_segment};
    use proptest::{collection, prelude::*};

    use super::*;
    use crate::seeded;

    fn fragment(segment: Segment, rows: u64) -> DataFragment {
        let bytes = RowIdSequence { segments: vec![U64Segment { segment: Some(segment) }] }.encode_to_vec();
        let row_id_sequence = Some(data_fragment::RowIdSequence::InlineRowIds(bytes));
        DataFragment { physical_rows: rows, row_id_sequence, ..DataFragment::default() }
    }

    fn array(base: u64, numbers: &[u64], width: usize) -> EncodedU64Array {
        let pack = |base: u64| numbers.iter().flat_map(|id| (id - base).to_le_bytes()[..width].to_vec()).collect();
        let array = match width {
            2 => Array::U16Array(encoded_u64_array::U16Array { base, offsets: pack(base) }),
            4 => Array::U32Array(encoded_u64_array::U32Array { base, offsets: pack(base) }),
            _ => Array::U64Array(encoded_u64_array::U64Array { values: pack(0) }),
        };
        EncodedU64Array { array: Some(array) }
    }

    #[test]
    fn a_range_of_billions_stays_one_run() {
        let range = u64_segment::Range { start: 7, end: 4_000_000_007 };
        let runs = ids(&fragment(Segment::Range(range), 4_000_000_000)).unwrap();
        assert_eq!(runs, [IdRun { offset: 0, ids: 7..4_000_000_007 }]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_encoding_gives_the_same_ids(
            start in 0..1u64 << 40,
            present in collection::vec(any::<bool>(), 0..70),
            width in prop::sample::select(vec![2, 4, 8]),
        ) {
            let end = start + present.len() as u64;
            let (kept, holes): (Vec<u64>, Vec<u64>) = (start..end).partition(|id| present[(id - start) as usize]);
            let reversed: Vec<u64> = kept.iter().rev().copied().collect();
            let to_byte = |bits: &[bool]| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit));
            let (bitmap, holes) = (present.chunks(8).map(to_byte).collect(), Some(array(start, &holes, width)));
            for (segment, expected) in [
                (Segment::RangeWithHoles(u64_segment::RangeWithHoles { start, end, holes }), &kept),
                (Segment::RangeWithBitmap(u64_segment::RangeWithBitmap { start, end, bitmap }), &kept),
                (Segment::SortedArray(array(start, &kept, width)), &kept),
                (Segment::Array(array(start, &reversed, width)), &reversed),
            ] {
                let runs = ids(&fragment(segment, kept.len() as u64)).unwrap();
                let rows = runs.iter().flat_map(|run| run.offsets().zip(run.ids.clone()));
                prop_assert!(rows.eq((0..).zip(expected.iter().copied())));
            }
        }

        #[test]
        fn any_bounds_are_refused_or_match_the_row_count(
            bounds in [prop_oneof![0..20u64, u64::MAX - 20.., any::<u64>()], prop_oneof![0..20u64, u64::MAX - 20.., any::<u64>()]],
            bytes in collection::vec(any::<u8>(), 0..5),
            rows in 0..20u64,
        ) {
            let [start, end] = bounds;
            let holes = encoded_u64_array::U16Array { base: start, offsets: bytes.clone() };
            let holes = Some(EncodedU64Array { array: Some(Array::U16Array(holes)) });
            for segment in [
                Segment::Range(u64_segment::Range { start, end }),
                Segment::RangeWithHoles(u64_segment::RangeWithHoles { start, end, holes }),
                Segment::RangeWithBitmap(u64_segment::RangeWithBitmap { start, end, bitmap: bytes }),
            ] {
                if let Ok(runs) = ids(&fragment(segment, rows)) {
                    prop_assert_eq!(runs.iter().map(|run| run.offsets().len() as u64).sum::<u64>(), rows);
                }
            }
        }
    }
}

//! A bound on the table's memory. A short case can ask for gigabytes, as by setting a long text in every row.

use conformance_spec::model::Keeps;

use super::{Table, fragment::Values, segment::Key};
use crate::{Failure, Result, value::Value};

const MAX_BYTES: usize = 64 << 20;
/// The smallest node of a row's map, and its place in the tables of a search.
pub(super) const ROW_BYTES: usize = 520;
const ITEM_BYTES: usize = 48;

impl Table {
    /// Declines to make copies of so many bytes, if the table would then pass the bound.
    pub(super) fn make_room(&self, bytes: usize) -> Result<()> {
        let rows: usize = self.rows().map(|row| of_row(&row.content.values)).sum();
        let entries: usize = self.segments.iter().flat_map(|it| it.entries.iter()).map(|it| of_key(&it.key)).sum();
        let moves: usize = self.deferred.iter().map(|moves| moves.len() * ITEM_BYTES).sum();
        let fits = bytes.saturating_add(rows + entries + moves) <= MAX_BYTES;
        let refusal = || Failure::Unsupported(format!("the reference keeps a table within {} MiB", MAX_BYTES >> 20));
        fits.then_some(()).ok_or_else(refusal)
    }
}

pub(super) fn of_row(values: &Values) -> usize {
    ROW_BYTES + values.values().map(of_value).sum::<usize>()
}

pub(super) fn of_value(value: &Value) -> usize {
    ITEM_BYTES
        + value.as_text().map_or(0, str::len)
        + value.as_list().map_or(0, |items| items.iter().map(of_value).sum())
}

/// The most that an index may keep of a value.
pub(super) fn of_entry(keeps: Keeps, value: &Value) -> usize {
    match keeps {
        Keeps::Value | Keeps::ZoneBounds | Keeps::ZoneBloomFilter => of_value(value),
        Keeps::Trigrams | Keeps::Terms => ITEM_BYTES + value.as_text().map_or(0, str::len) * ITEM_BYTES / 2,
    }
}

fn of_key(key: &Key) -> usize {
    match key {
        Key::Exact(value) => of_value(value),
        Key::Bounds(_) | Key::Bloom(_) => ITEM_BYTES,
        Key::Trigrams(runs) => ITEM_BYTES + runs.len() * ITEM_BYTES / 2,
        Key::Terms(terms) => ITEM_BYTES + terms.iter().map(|term| ITEM_BYTES + term.len()).sum::<usize>(),
    }
}

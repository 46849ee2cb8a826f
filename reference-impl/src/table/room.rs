//! A bound on the table's memory. A short case can ask for gigabytes, as by setting a long text in every row.

use conformance_spec::model::Keeps;

use super::{
    Table,
    fragment::{Content, Values},
    segment::{Entry, Key},
};
use crate::{Failure, Result, value::Value};

/// Limit: A table in the reference, with its indexes, beyond which a case is `unsupported` there.
pub(crate) const MAX_BYTES: usize = 64 << 20;
/// The smallest node of a row's map, and its place in the tables of a search.
pub(super) const ROW_BYTES: usize = 520;
const ITEM_BYTES: usize = 48;

impl Table {
    pub fn bytes(&self) -> usize {
        let rows: usize = self.fragments.iter().map(|fragment| fragment.bytes).sum();
        let entries: usize = self.segments.iter().map(|segment| segment.bytes).sum();
        rows + entries + self.deferred.iter().map(|moves| moves.len() * ITEM_BYTES).sum::<usize>()
    }

    /// Declines to make copies of so many bytes, if the table would then pass the bound.
    pub(super) fn make_room(&self, bytes: usize) -> Result<()> {
        let fits = bytes.saturating_add(self.bytes()) <= MAX_BYTES;
        let refusal = || Failure::Unsupported("the table is too large for the reference".to_owned());
        fits.then_some(()).ok_or_else(refusal)
    }
}

pub(super) fn of_contents(contents: &[Content]) -> usize {
    contents.iter().map(|content| of_row(&content.values)).sum()
}

pub(super) fn of_entries(entries: &[Entry]) -> usize {
    entries.iter().map(|entry| of_key(&entry.key)).sum()
}

pub(super) fn of_row(values: &Values) -> usize {
    ROW_BYTES + values.values().map(of_value).sum::<usize>()
}

pub(super) fn of_value(value: &Value) -> usize {
    ITEM_BYTES
        + match value {
            Value::Text(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(of_value).sum(),
            Value::Struct(members) => members.iter().map(|(name, value)| name.len() + of_value(value)).sum(),
            _ => 0,
        }
}

/// The most that an index may keep of a value.
pub(super) fn of_entry(keeps: Keeps, value: &Value) -> usize {
    match keeps {
        Keeps::Value | Keeps::Envelope | Keeps::ZoneBounds | Keeps::ZoneBloomFilter => of_value(value),
        Keeps::Trigrams | Keeps::Terms => {
            let texts = value.as_list().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Value::as_text);
            ITEM_BYTES + texts.map(|text| text.len() * ITEM_BYTES / 2).sum::<usize>()
        }
    }
}

fn of_key(key: &Key) -> usize {
    match key {
        Key::Exact(value) => of_value(value),
        Key::Bounds(_) | Key::Bloom(_) | Key::Envelope(_) => ITEM_BYTES,
        Key::Trigrams(runs) => ITEM_BYTES + runs.len() * ITEM_BYTES / 2,
        Key::Terms(held) => ITEM_BYTES + held.terms.iter().map(|term| ITEM_BYTES + term.len()).sum::<usize>(),
    }
}

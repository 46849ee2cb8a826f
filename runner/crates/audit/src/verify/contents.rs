//! What the verification must know of one type of index.

use anyhow::Result;

use super::{
    cells::Cells,
    files::Files,
    ledger::{Entries, Key, Leeway, Policy},
};

pub trait Contents {
    /// Goes through the entries in the segment's files.
    fn entries(&mut self, files: &mut Files, take: Entries) -> Result<()>;

    /// Adds the keys that a row with this cell should have.
    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>);

    fn leeway(&mut self, _cells: &Cells, _at: usize) -> Leeway {
        Leeway::None
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    /// Whether a second entry with a row's right value changes an answer, or cannot be told from a stale one.
    fn minds_repeats(&self) -> bool {
        false
    }

    /// Asked once, after the comparison.
    fn remarks(&mut self) -> Vec<Remark> {
        Vec::new()
    }
}

/// What a type has to say beside its entries.
pub enum Remark {
    /// A part of the segment that was not held against the rows.
    NotCompared(&'static str),
    /// As that, and so a value that changed in place would go unseen.
    ValuesNotCompared(&'static str),
    /// Right entries that a search does not reach, by the name that the files have for their rows.
    OutOfReach { rule: &'static str, why: &'static str, rows: roaring::RoaringTreemap },
    /// So many rows that the segment does not own stand twice on one page.
    Repeated(u64),
    /// The segment does not record NULL lists, and this many of its rows have one.
    NullLists(u64),
    /// So many rows have a term that these releases make, and the segment lacks.
    OtherTerms { readers: crate::releases::Releases, by_stemmer: bool, rows: u64 },
}

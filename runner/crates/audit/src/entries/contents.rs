//! What the comparison must know of a type of index whose entries follow from one cell each.

use anyhow::Result;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::ledger::{Entries, Key, Leeway, Policy};
use crate::{
    CheckId,
    read::{cells::Cells, files::Files},
};

pub trait Contents {
    /// Goes through the entries in the segment's files.
    fn entries(&mut self, files: &Files, take: Entries) -> Result<()>;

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
#[derive(Clone, Serialize, Deserialize)]
pub enum Remark {
    /// A fault of the structure, by which a search gets these rows wrong. They have the names that the files give them.
    Unsound { check: CheckId, rule: String, what: String, rows: RoaringTreemap },
    /// So many rows that the segment does not own stand twice on one page.
    Repeated(u64),
    /// Rows with a NULL inside their vector, which only a scan finds, or only the index.
    NullElements(RoaringTreemap),
    /// The segment does not record NULL lists, and this many of its rows have one.
    NullLists(u64),
    /// Terms of the segment that the reader never asks for.
    StopWords(Vec<String>),
}

impl Remark {
    pub fn unsound(check: CheckId, rule: &str, what: &str, rows: RoaringTreemap) -> Self {
        Self::Unsound { check, rule: rule.to_owned(), what: what.to_owned(), rows }
    }

    /// Takes in the same remark about other rows of the segment.
    pub fn join(&mut self, other: Self) {
        match (self, other) {
            (Self::Unsound { rows, .. }, Self::Unsound { rows: more, .. }) => *rows |= more,
            (Self::NullLists(rows), Self::NullLists(more)) => *rows += more,
            (Self::StopWords(words), Self::StopWords(more)) => words.extend(more),
            // Each share has seen all entries.
            _ => {}
        }
    }
}

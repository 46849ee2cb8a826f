//! The table's side of the comparison with one segment.

use std::cell::Cell;

use anyhow::Result;
use roaring::{RoaringBitmap, RoaringTreemap};

use super::{ledger::Entries, moves::Moves, share::Share};
use crate::{
    read::{
        Reading,
        rows::{Batch, Census, Source, Visit},
    },
    reader::Reader,
    subject::Subject,
    table::Segment,
};

/// Sees each batch of rows that a comparison reads, so that another check need not read it again.
pub type Tap<'a> = &'a dyn Fn(&Batch);

pub struct Side<'a> {
    pub subject: &'a Subject<'a>,
    pub segment: &'a Segment,
    pub reader: &'a Reader<'a>,
    pub reading: &'a Reading<'a>,
    pub source: Source<'a>,
    pub census: &'a Census,
    pub moves: &'a Moves,
    pub share: Share,
    pub tap: Tap<'a>,
    /// Whether the reader minds entries for rows that are gone.
    pub lists_gone: bool,
    /// Whether some entry reaches its row only through a deferred remap.
    pub is_translated: Cell<bool>,
    /// Whether a deferred remap drops the row of some entry.
    pub loses_entries: Cell<bool>,
}

impl<'a> Side<'a> {
    pub fn with(&self, source: Source<'a>) -> Self {
        Self { source, is_translated: Cell::new(false), loses_entries: Cell::new(false), ..*self }
    }

    pub fn each(&self, fragments: &RoaringBitmap, visit: Visit) -> Result<()> {
        self.reading.each(self.source, fragments, &mut |batch| {
            (self.tap)(batch);
            visit(batch)
        })
    }

    /// Visits at least these rows.
    pub fn each_named(&self, names: &RoaringTreemap, visit: Visit) -> Result<()> {
        if self.share == Share::WHOLE {
            return self.each(&self.census.holding(names), visit);
        }
        self.reading.each_named(self.source, names, &mut |batch| {
            (self.tap)(batch);
            visit(batch)
        })
    }

    /// Gives `take` what `entries` gives, by the names that the rows have now.
    pub fn following_moves(&self, take: Entries, entries: impl FnOnce(Entries) -> Result<()>) -> Result<()> {
        if self.reading.table.deferred_groups().is_empty() {
            return entries(take);
        }
        entries(&mut |stored, key| self.follow(stored, |name| take(name, key)))
    }

    /// `take` says whether the segment owns the row.
    pub fn follow(&self, stored: u64, take: impl FnOnce(u64) -> bool) -> bool {
        let name = self.moves.follow(stored).unwrap_or(u64::MAX);
        self.loses_entries.update(|was| was || name != stored && name == u64::MAX);
        let is_owned = take(name);
        self.is_translated.update(|was| was || (is_owned && name != stored));
        is_owned
    }
}

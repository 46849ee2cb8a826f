//! An R-tree: its leaves have each shape's envelope, each node above encloses its page, and another file has the NULL rows.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use roaring::RoaringTreemap;
use table_files::{Location, footer::LanceFile, row_sets};

use super::{
    contents::Contents,
    ledger::{Entries, Key, Leeway},
    sets::NullRows,
};
use crate::read::{
    cells::{Cell, Cells, chain},
    files::{Files, index_file},
    shapes::{self, Envelope, NOWHERE},
};

pub struct Rtree {
    pages: LanceFile,
    pub nulls: RoaringTreemap,
}

impl Rtree {
    pub fn open(files: &Files, folder: &Location) -> Result<Self> {
        let (pages, mut nulls) = (index_file(&folder.join("page_data.lance"))?, RoaringTreemap::new());
        files.scan(&index_file(&folder.join("nulls.lance"))?, ["nulls"], |_, [sets], rows| {
            (0..rows).try_for_each(|at| row_sets::decode(sets.bytes(at)).map(|set| nulls |= set))
        })?;
        Ok(Self { pages, nulls })
    }
}

fn key(envelope: Envelope) -> Key {
    Key::once(envelope.into_iter().map(|number| Cell::Float(number).hash()).fold(0, chain))
}

impl Contents for Rtree {
    /// The leaves come first. Each further level has a row for each page of the one before, up to a level of one page.
    fn entries(&mut self, files: &Files, take: Entries) -> Result<()> {
        let (leaves, page_rows) =
            (self.pages.needed_number("num_items")?, self.pages.needed_number("page_size")?.max(1));
        let (mut level, mut pages, mut unclaimed) = (0..leaves, 0, VecDeque::<Envelope>::new());
        files.scan(&self.pages, ["bbox", "id"], |first, [boxes, ids], rows| {
            for (at, row) in (0..rows).zip(first..) {
                let envelope = shapes::envelope(&boxes, at).unwrap_or(NOWHERE);
                if row == level.end {
                    level = row..row + unclaimed.len() as u64;
                }
                if row < leaves {
                    take(ids.number(at), key(envelope));
                } else {
                    let (number, below) = (pages - unclaimed.len() as u64, unclaimed.pop_front());
                    let encloses = below.is_some_and(|below| shapes::joined(below, envelope) == envelope);
                    ensure!(encloses && ids.number(at) == number, "a node of the tree does not lead to page {number}");
                }
                match unclaimed.back_mut().filter(|_| (row - level.start) % page_rows > 0) {
                    Some(page) => *page = shapes::joined(*page, envelope),
                    None => {
                        unclaimed.push_back(envelope);
                        pages += 1;
                    }
                }
            }
            Ok(())
        })?;
        let is_whole =
            unclaimed.len() <= 1 && level.end == self.pages.rows && pages == self.pages.needed_number("num_pages")?;
        ensure!(is_whole, "{}: its pages make no tree", self.pages.path);
        NullRows(self.nulls.clone()).entries(files, take)
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        keys.push(if cells.is_null(at) {
            Key::once(Cell::Null.hash())
        } else {
            key(shapes::envelope(cells, at).unwrap_or(NOWHERE))
        });
    }

    fn leeway(&mut self, cells: &Cells, at: usize) -> Leeway {
        match shapes::envelope(cells, at) {
            None => Leeway::Doubt,
            Some(NOWHERE) if !cells.is_null(at) => Leeway::Absence,
            Some(_) => Leeway::None,
        }
    }
}

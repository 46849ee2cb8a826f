//! The types whose files hold a set of rows for each key: bitmap, label_list and ngram (LAY-13 to LAY-15), and the NULL
//! rows of the zoned types (LAY-17).

use anyhow::{Context, Result};
use reference_impl::rules::layout;
use roaring::RoaringTreemap;
use table_files::{footer::LanceFile, row_sets};

use super::{
    contents::{Contents, Remark},
    folding,
    ledger::{Entries, Key, Leeway, Policy},
};
use crate::read::{
    cells::{Cell, Cells},
    files::Files,
};

fn take_all(rows: &RoaringTreemap, key: u64, take: Entries) {
    for name in rows {
        take(name, Key::once(key));
    }
}

/// Goes through a bitmap's file. `hash` leaves out the keys that do not count.
fn bitmap_entries(file: &LanceFile, files: &Files, hash: fn(Cell) -> Option<u64>, take: Entries) -> Result<()> {
    files.scan(file, ["keys", "bitmaps"], |_, [keys, sets], rows| {
        for (at, key) in (0..rows).filter_map(|at| Some((at, hash(keys.get(at))?))) {
            take_all(&row_sets::decode(sets.bytes(at))?, key, take);
        }
        Ok(())
    })
}

pub struct Bitmap(pub LanceFile);

impl Contents for Bitmap {
    fn entries(&mut self, files: &Files, take: Entries) -> Result<()> {
        bitmap_entries(&self.0, files, |key| Some(key.hash()), take)
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        keys.push(Key::once(cells.get(at).hash()));
    }
}

pub struct LabelList {
    file: LanceFile,
    /// `None` in version 0.
    null_lists: Option<RoaringTreemap>,
    unrecorded_nulls: u64,
}

impl LabelList {
    pub fn of(file: LanceFile) -> Result<Self> {
        Ok(Self { null_lists: row_set_at(&file, "lance:label_list_nulls")?, file, unrecorded_nulls: 0 })
    }
}

impl Contents for LabelList {
    /// No filter finds a label that is NULL, so that key stands for a NULL list here.
    fn entries(&mut self, files: &Files, take: Entries) -> Result<()> {
        self.null_lists.iter().for_each(|rows| take_all(rows, Cell::Null.hash(), take));
        bitmap_entries(&self.file, files, |key| (!key.is_null()).then(|| key.hash()), take)
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        match cells.items(at) {
            Some((items, range)) => {
                keys.extend(
                    range.map(|item| items.get(item)).filter(|it| !it.is_null()).map(|it| Key::once(it.hash())),
                );
                keys.sort_unstable();
                keys.dedup();
            }
            None if self.null_lists.is_some() => keys.push(Key::once(Cell::Null.hash())),
            None => self.unrecorded_nulls += 1,
        }
    }

    fn remarks(&mut self) -> Vec<Remark> {
        vec![Remark::NullLists(self.unrecorded_nulls)]
    }
}

pub struct Ngram(pub LanceFile);

impl Contents for Ngram {
    fn entries(&mut self, files: &Files, take: Entries) -> Result<()> {
        files.scan(&self.0, ["tokens", "posting_list"], |_, [tokens, sets], rows| {
            // Token 0 lists the NULL rows, which no needle finds anyway.
            for at in (0..rows).filter(|&at| tokens.number(at) != 0) {
                let set = RoaringTreemap::deserialize_from(sets.bytes(at)).context("a set of rows is garbled")?;
                take_all(&set, tokens.number(at), take);
            }
            Ok(())
        })
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        let tokens = layout::trigram_tokens(&String::from_utf8_lossy(cells.bytes(at)));
        keys.extend(tokens.into_iter().map(|token| Key::once(token.into())));
    }

    fn leeway(&mut self, cells: &Cells, at: usize) -> Leeway {
        if String::from_utf8_lossy(cells.bytes(at)).chars().all(folding::is_agreed) {
            Leeway::None
        } else {
            Leeway::Doubt
        }
    }

    fn policy(&self) -> Policy {
        Policy { allows_extra: true, ..Policy::default() }
    }
}

pub struct NullRows(pub RoaringTreemap);

impl Contents for NullRows {
    fn entries(&mut self, _: &Files, take: Entries) -> Result<()> {
        take_all(&self.0, Cell::Null.hash(), take);
        Ok(())
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        keys.extend(cells.is_null(at).then(|| Key::once(Cell::Null.hash())));
    }
}

/// The set in the global buffer that `key` names, if the file has that key.
pub fn row_set_at(file: &LanceFile, key: &str) -> Result<Option<RoaringTreemap>> {
    file.buffer(key)?.map(|bytes| row_sets::decode(&bytes)).transpose().with_context(|| file.path.to_string())
}

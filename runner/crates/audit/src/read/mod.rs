//! The rows of a table and of its index files, for the checks that go beyond metadata.

pub mod cells;
pub mod files;
pub mod json;
pub mod no_verdict;
pub mod rows;
pub mod sample;
pub mod shapes;

use std::{cell::OnceCell, collections::BTreeMap};

use anyhow::Result;
use files::Files;
use roaring::RoaringBitmap;
use rows::{Census, Rows};

use crate::{releases::Naming, table::Table};

/// What the checks of one table share.
pub struct Reading<'a> {
    pub table: &'a Table,
    pub files: Files<'a>,
    deleted: OnceCell<BTreeMap<u32, RoaringBitmap>>,
    /// By id, and by address.
    censuses: [OnceCell<Census>; 2],
}

impl<'a> Reading<'a> {
    pub fn new(table: &'a Table, files: Files<'a>) -> Self {
        Self { table, files, deleted: OnceCell::new(), censuses: Default::default() }
    }

    pub fn rows(&self) -> Result<Rows<'_>> {
        Ok(Rows { table: self.table, deleted: made_once(&self.deleted, || Rows::deleted_in(self.table))? })
    }

    pub fn census(&self, naming: Naming) -> Result<&Census> {
        let is_by_address = naming == Naming::ByAddress && self.table.has_stable_row_ids();
        let census = || self.rows()?.census(&self.files, naming);
        made_once(&self.censuses[usize::from(is_by_address)], census)
    }
}

fn made_once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

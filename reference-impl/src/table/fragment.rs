//! A fragment: its rows, and its deletion marks.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use crate::{schema::FieldId, value::Value};

pub(super) type Values = BTreeMap<FieldId, Value>;

pub(super) struct Fragment {
    pub id: u32,
    pub contents: Vec<Content>,
    pub deleted: RoaringBitmap,
}

/// What a row takes with it when it moves.
#[derive(Clone)]
pub(super) struct Content {
    /// The stable id. Every table keeps it, but only one that enables such ids indexes by it.
    pub row_id: u64,
    /// A column that is not here is NULL.
    pub values: Values,
}

impl Fragment {
    pub fn live_rows(&self) -> u64 {
        self.contents.len() as u64 - self.deleted.len()
    }

    /// All rows, deleted ones too.
    pub fn rows(&self) -> impl Iterator<Item = StoredRow<'_>> {
        (0..).zip(&self.contents).map(move |(offset, content)| StoredRow { fragment: self, offset, content })
    }
}

/// A row in its fragment.
#[derive(Clone, Copy)]
pub(super) struct StoredRow<'a> {
    pub fragment: &'a Fragment,
    offset: u32,
    pub content: &'a Content,
}

impl<'a> StoredRow<'a> {
    pub fn address(self) -> u64 {
        u64::from(self.fragment.id) << 32 | u64::from(self.offset)
    }

    pub fn row_id(self) -> u64 {
        self.content.row_id
    }

    pub fn is_live(self) -> bool {
        !self.fragment.deleted.contains(self.offset)
    }

    pub fn cell(self, column: FieldId) -> &'a Value {
        self.content.values.get(&column).unwrap_or(&Value::Null)
    }
}

//! A fragment: its rows, and its deletion marks.

use std::{collections::BTreeMap, rc::Rc};

use roaring::RoaringBitmap;

use crate::{schema::FieldId, value::Value};

pub(super) type Values = BTreeMap<FieldId, Value>;

#[derive(Clone, Default)]
pub(super) struct Fragment {
    pub id: u32,
    pub contents: Rc<[Content]>,
    pub deleted: RoaringBitmap,
    /// For each field that was rewritten in place, the version that last did so.
    pub rewritten_at: BTreeMap<FieldId, u64>,
    /// Likewise for overlays. `contents` has their values already.
    pub overlaid_at: BTreeMap<FieldId, u64>,
    /// Its rows came through the write-ahead log.
    pub is_logged: bool,
    /// About how much memory `contents` takes.
    pub bytes: usize,
}

/// What a row takes with it when it moves.
#[derive(Clone)]
pub(super) struct Content {
    /// The stable id. Every table keeps it, but only one that enables such ids indexes by it.
    pub row_id: u64,
    /// A column that is not here is NULL.
    pub values: Values,
}

impl Content {
    pub fn patched(&self, patch: &Values) -> Self {
        let mut content = self.clone();
        content.values.extend(patch.clone());
        content
    }
}

impl Fragment {
    pub fn live_rows(&self) -> u64 {
        self.contents.len() as u64 - self.deleted.len()
    }

    /// All rows, deleted ones too.
    pub fn rows(&self) -> impl Iterator<Item = StoredRow<'_>> {
        (0..).zip(self.contents.iter()).map(move |(offset, content)| StoredRow { fragment: self, offset, content })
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

//! Operations that write rows.

use std::collections::BTreeMap;

use super::{Column, ColumnType, Options, Route, Row, Scheme, operation::operation};
use crate::{
    is_default,
    named::named_enum,
    series::{Rows, deserialize_rows},
};

operation! {
    /// Makes the table. Its fragments are numbered from 0, and each later fragment takes the next number.
    ///
    /// `overwrite` puts these columns and rows in place of the table's, as a new version. `recreate` removes the table
    /// first, so that it starts again at version 1.
    #[derive(Default)]
    Create {
        pub columns: Vec<Column>,
        #[serde(default, deserialize_with = "deserialize_rows")]
        #[schemars(with = "Rows")]
        pub rows: Vec<Row>,
        pub stable_row_ids: bool,
        /// Absent: one fragment holds all rows.
        pub rows_per_fragment: Option<usize>,
        /// The scheme to use, for an implementation that offers both. Others ignore it.
        pub stamping: Option<Scheme>,
        /// The format of Lance data files, such as "2.0". Absent: the implementation's default.
        pub file_version: Option<String>,
        /// The columns of the primary key, which hold no NULL.
        #[serde(default, skip_serializing_if = "is_default")]
        pub primary_key: Vec<String>,
        /// Upserts by the primary key go through the write-ahead log, Lance's MemWAL.
        pub mem_wal: bool,
        /// For `recreate`: the handles of the removed table stay open (TIM-8).
        pub keep_handles: bool,
    }
}

operation! {
    /// Adds rows as one new fragment.
    #[derive(Default)]
    Append {
        #[serde(deserialize_with = "deserialize_rows")]
        #[schemars(with = "Rows")]
        pub rows: Vec<Row>,
        /// The columns that the rows have. The others are NULL. Absent: all, in the table's order.
        pub columns: Option<Vec<String>>,
    }
}

impl Append {
    pub fn new(rows: Vec<Row>) -> Self {
        Self { rows, ..Self::default() }
    }
}

operation! {
    #[derive(Default)]
    Delete {
        #[serde(rename = "where")]
        pub filter: String,
        pub route: Option<Route>,
    }
}

impl Delete {
    pub fn new(filter: String) -> Self {
        Self { filter, ..Self::default() }
    }
}

operation! {
    /// Changes rows by moving them to a new fragment.
    #[derive(Default)]
    Update {
        /// Column name to SQL literal.
        pub set: BTreeMap<String, String>,
        /// Absent: every row.
        #[serde(rename = "where")]
        pub filter: Option<String>,
    }
}

impl Update {
    pub fn new(set: BTreeMap<String, String>, filter: Option<String>) -> Self {
        Self { set, filter, handle: None }
    }
}

operation! {
    /// Updates the rows whose key equals a source row's. A NULL key equals nothing.
    #[derive(Default)]
    MergeInsert {
        pub on: Vec<String>,
        /// The source's columns: any subset with the key, in any order.
        pub columns: Vec<String>,
        pub rows: Vec<Row>,
        /// Also insert the source rows that match nothing.
        pub insert: bool,
        /// True: patch the rows where they are. False: move them. Absent: the implementation's choice.
        pub in_place: Option<bool>,
        pub delete: Option<MergeDelete>,
        /// By column, the type that the source has, where that is another form of the table's: text as `utf8_view`, say.
        #[serde(default, skip_serializing_if = "is_default")]
        pub source_types: BTreeMap<String, ColumnType>,
        #[serde(default, skip_serializing_if = "is_default")]
        pub options: Options,
    }
}

named_enum! {
    /// `matched` deletes the rows that would be updated. `not_in_source` updates those, and deletes all others.
    MergeDelete {
        Matched = "matched",
        NotInSource = "not_in_source",
    }
}

operation! {
    /// Changes columns in place, in the fragments that hold the keys. The first column is the key.
    ///
    /// `rewrite_columns` adds a file with those columns, `replace_data` replaces the files that hold them, and `overlay`
    /// adds a file with the changed cells alone.
    #[derive(Default)]
    RewriteColumns {
        pub columns: Vec<String>,
        pub rows: Vec<Row>,
    }
}

impl RewriteColumns {
    pub fn new(columns: Vec<String>, rows: Vec<Row>) -> Self {
        Self { columns, rows, handle: None }
    }
}

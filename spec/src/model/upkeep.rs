//! Operations that build indexes, and that keep them and the fragments in shape. None changes a row.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DataType, IndexType, Metric, Options, operation::operation};
use crate::{is_default, named::named_enum};

operation! {
    /// Builds an index, in place of any other of that name.
    CreateIndex {
        pub name: String,
        /// A column, or a field inside one, as in `box.kg`.
        pub column: String,
        #[serde(rename = "type")]
        pub index_type: IndexType,
        /// False: one segment that covers nothing.
        #[serde_with(skip_apply)]
        #[serde(default = "yes", skip_serializing_if = "is_yes")]
        pub train: bool,
        /// For `json`: a key, or a path such as `$.a.b`.
        pub path: Option<String>,
        /// For `json`: the wrapped index.
        pub target: Option<IndexType>,
        /// For `json`. Absent: inferred.
        pub data_type: Option<DataType>,
        /// Rows in a page of a btree or an rtree, or in a zone of a zonemap or bloomfilter.
        pub page_rows: Option<u32>,
        /// For `inverted`. Absent: the default analyzer.
        pub analyzer: Option<Analyzer>,
        /// A split build: one worker for each list of fragments, all committed together.
        pub fragments: Option<Vec<Vec<u32>>>,
        /// For `inverted`: keep the positions of terms, which `phrase` needs.
        pub positions: bool,
        /// For a vector index. Absent: one.
        pub partitions: Option<u32>,
        /// For a vector index. Absent: `l2`.
        pub metric: Option<Metric>,
        /// For `inverted`: settings under which the spec leaves the terms open, such as `language` (ANA-9).
        #[serde(default, skip_serializing_if = "is_default")]
        pub tokenizer: Options,
        /// Of a split build: merge the workers' segments into one before they are committed.
        pub merged: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        pub options: Options,
        /// Settings that a proposal adds. Each is sent only to an adapter that lists the feature `proposal.NAME`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub proposed: BTreeMap<String, serde_json::Value>,
    }
}

impl CreateIndex {
    /// A trained index with default settings.
    pub fn new(name: &str, column: &str, index_type: IndexType) -> Self {
        Self {
            name: name.to_owned(),
            column: column.to_owned(),
            index_type,
            train: true,
            path: None,
            target: None,
            data_type: None,
            page_rows: None,
            analyzer: None,
            fragments: None,
            positions: false,
            partitions: None,
            metric: None,
            tokenizer: Options::new(),
            merged: false,
            options: Options::new(),
            proposed: BTreeMap::new(),
            handle: None,
        }
    }

    /// The type that holds the entries: the target, under a wrapper.
    pub fn storage(&self) -> IndexType {
        self.target.unwrap_or(self.index_type)
    }
}

operation! {
    #[derive(Default)]
    DropIndex {
        pub name: String,
    }
}

impl DropIndex {
    pub fn new(name: String) -> Self {
        Self { name, handle: None }
    }
}

operation! {
    /// Brings every index up to date.
    #[derive(Default)]
    Optimize {
        #[serde(default)]
        pub mode: OptimizeMode,
        /// No new segment covers more rows, unless it is made of one fragment or of one older segment.
        pub max_rows_per_segment: Option<u64>,
        /// Split the work into tasks of at most so many rows, whose results are then merged.
        pub max_rows_per_task: Option<u64>,
        /// Build each vector index anew from the rows.
        pub retrain: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        pub options: Options,
    }
}

impl Optimize {
    pub fn new(mode: OptimizeMode) -> Self {
        Self { mode, ..Self::default() }
    }
}

operation! {
    /// Rewrites small fragments, and those with deleted rows, into new ones.
    #[derive(Default)]
    Compact {
        /// Leave segments as they are, and translate their addresses when they are read.
        pub defer_remap: bool,
        /// Move no row, and only bring each fragment's columns together in one file.
        pub repack: bool,
        /// The size to aim for. A fragment that has it, and no deleted rows, stays.
        pub rows_per_fragment: Option<u64>,
        /// Fragments that must stay as they are.
        #[serde(default, skip_serializing_if = "is_default")]
        pub exclude: Vec<u32>,
        /// Copy the pages of the files, and do not decode them.
        pub binary_copy: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        pub options: Options,
    }
}

operation! {
    /// The engine's own all-in-one upkeep: a compaction, an optimize and a cleanup.
    #[derive(Default)]
    Maintain {}
}

fn yes() -> bool {
    true
}

fn is_yes(value: &bool) -> bool {
    *value
}

/// The stages of the analyzer (ANA-5). Each is on unless turned off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Analyzer {
    /// Tokens of this many bytes or more are dropped; 40 by default. Null: none are.
    pub max_token_length: Option<u32>,
    pub lower_case: bool,
    pub stem: bool,
    pub remove_stop_words: bool,
    pub ascii_folding: bool,
}

impl Default for Analyzer {
    fn default() -> Self {
        Self { max_token_length: Some(40), lower_case: true, stem: true, remove_stop_words: true, ascii_folding: true }
    }
}

named_enum! {
    /// `delta` adds a segment, `merge` leaves one segment, and `default` is the implementation's choice.
    #[derive(Default)]
    OptimizeMode {
        #[default]
        Default = "default",
        Delta = "delta",
        Merge = "merge",
    }
}

//! Operations on a table. A case's steps and the protocol's requests both consist of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Analyzer, Column, DataType, IndexType, OptimizeMode, Row, Scheme};
use crate::{
    is_default,
    series::{Rows, deserialize_rows},
};

/// Makes the table. Its fragments are numbered from 0, and each later fragment takes the next number.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Create {
    pub columns: Vec<Column>,
    #[serde(default, deserialize_with = "deserialize_rows")]
    #[schemars(with = "Rows")]
    pub rows: Vec<Row>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stable_row_ids: bool,
    /// Absent: one fragment holds all rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_per_fragment: Option<usize>,
    /// The scheme to use, for an implementation that offers both. Others ignore it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamping: Option<Scheme>,
    /// The format of Lance data files, such as "2.0". Absent: the implementation's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_version: Option<String>,
}

/// Updates the rows whose key equals a source row's. A NULL key equals nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct MergeInsert {
    pub on: Vec<String>,
    /// The source's columns: any subset with the key, in any order.
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// Also insert the source rows that match nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub insert: bool,
    /// True: patch the rows where they are. False: move them. Absent: the implementation's choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_place: Option<bool>,
}

/// Builds an index, in place of any other of that name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CreateIndex {
    pub name: String,
    pub column: String,
    #[serde(rename = "type")]
    pub index_type: IndexType,
    /// False: one segment that covers nothing.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub train: bool,
    /// For `json`: a key, or a path such as `$.a.b`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// For `json`: the wrapped index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<IndexType>,
    /// For `json`. Absent: inferred.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_type: Option<DataType>,
    /// Rows in a btree page, or in a zone of a zonemap or bloomfilter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_rows: Option<u32>,
    /// For `inverted`. Absent: the default analyzer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub analyzer: Option<Analyzer>,
    /// A split build: one worker for each list of fragments, all committed together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fragments: Option<Vec<Vec<u32>>>,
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
        }
    }

    /// The type that holds the entries: the target, under a wrapper.
    pub fn storage(&self) -> IndexType {
        self.target.unwrap_or(self.index_type)
    }
}

/// Brings every index up to date.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Optimize {
    #[serde(default = "default_mode")]
    pub mode: OptimizeMode,
}

impl Optimize {
    pub fn new(mode: OptimizeMode) -> Self {
        Self { mode }
    }
}

/// Rewrites small fragments, and those with deleted rows, into new ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Compact {
    /// Leave segments as they are, and translate their addresses when they are read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defer_remap: bool,
}

/// Reads rows. `where` is applied before `match` or `nearest`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Query {
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub text_match: Option<TextMatch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest: Option<Nearest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
    #[serde(default = "id_column")]
    pub select: Vec<String>,
    /// Ignore scalar and vector indexes. Full text still needs its index for the analyzer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scan: bool,
}

impl Default for Query {
    fn default() -> Self {
        Self { filter: None, text_match: None, nearest: None, limit: None, select: id_column(), scan: false }
    }
}

/// Rows that hold any term of `text`, best BM25 score first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TextMatch {
    pub column: String,
    pub text: String,
}

impl TextMatch {
    pub fn new(column: &str, text: &str) -> Self {
        Self { column: column.to_owned(), text: text.to_owned() }
    }
}

/// The `k` rows nearest to `vector`, by exact L2 distance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Nearest {
    pub column: String,
    pub vector: Vec<f32>,
    pub k: usize,
}

impl Nearest {
    pub fn new(column: &str, vector: Vec<f32>, k: usize) -> Self {
        Self { column: column.to_owned(), vector, k }
    }
}

fn yes() -> bool {
    true
}

fn is_yes(value: &bool) -> bool {
    *value
}

fn default_mode() -> OptimizeMode {
    OptimizeMode::Default
}

fn id_column() -> Vec<String> {
    vec!["id".to_owned()]
}

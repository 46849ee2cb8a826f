//! Queries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::operation::operation;
use crate::{is_default, named::named_enum};

operation! {
    /// Reads rows. `where` is applied before `match`, `phrase` or `nearest`, and `offset` and `limit` after them.
    Query {
        #[serde(rename = "where")]
        pub filter: Option<String>,
        #[serde(rename = "match")]
        pub text_match: Option<TextMatch>,
        pub nearest: Option<Nearest>,
        pub limit: Option<usize>,
        #[serde(default = "id_column")]
        pub select: Vec<String>,
        /// Ignore scalar and vector indexes. Full text still needs its index for the analyzer.
        pub scan: bool,
        pub phrase: Option<Phrase>,
        /// So many rows are skipped.
        pub offset: Option<usize>,
        /// Answer with one row of one cell: the number of rows.
        pub count: bool,
    }
}

impl Default for Query {
    fn default() -> Self {
        Self {
            filter: None,
            text_match: None,
            nearest: None,
            limit: None,
            select: id_column(),
            scan: false,
            phrase: None,
            offset: None,
            count: false,
            handle: None,
        }
    }
}

impl Query {
    /// The column of a full-text search.
    pub fn text_column(&self) -> Option<&str> {
        let of_phrase = self.phrase.as_ref().map(|phrase| phrase.column.as_str());
        self.text_match.as_ref().map(|text_match| text_match.column.as_str()).or(of_phrase)
    }

    pub fn is_approximate(&self) -> bool {
        self.nearest.as_ref().is_some_and(|nearest| nearest.approximate)
    }

    /// Whether its rows have scores or distances.
    pub fn is_ranked(&self) -> bool {
        self.text_column().is_some() || self.nearest.is_some()
    }
}

/// Rows that hold any term of `text`, best BM25 score first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TextMatch {
    pub column: String,
    pub text: String,
    /// Absent: `or`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<Operator>,
    /// A term also matches those that so many edits make of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fuzziness: u8,
}

impl TextMatch {
    pub fn new(column: &str, text: &str) -> Self {
        Self { column: column.to_owned(), text: text.to_owned(), operator: None, fuzziness: 0 }
    }
}

named_enum! {
    /// Whether a row needs any of the terms, or all.
    Operator {
        Or = "or",
        And = "and",
    }
}

/// Rows that hold the terms of `text` as they stand there, best score first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Phrase {
    pub column: String,
    pub text: String,
}

impl Phrase {
    pub fn new(column: &str, text: &str) -> Self {
        Self { column: column.to_owned(), text: text.to_owned() }
    }

    /// The query that finds the same terms, wherever they stand.
    pub fn all_terms(&self) -> TextMatch {
        TextMatch { operator: Some(Operator::And), ..TextMatch::new(&self.column, &self.text) }
    }
}

/// The `k` rows nearest to `vector`. Unless the search is approximate, every partition is probed and every candidate's
/// distance is worked out from its vector.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Nearest {
    pub column: String,
    pub vector: Vec<f32>,
    pub k: usize,
    /// Absent: that of the column's index, and with none or under `scan`, `l2`.
    pub metric: Option<Metric>,
    /// Only rows whose distance is at least the first bound, and below the second. Null is no bound.
    pub range: Option<[Option<f32>; 2]>,
    /// Search as the engine does by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approximate: bool,
}

impl Nearest {
    pub fn new(column: &str, vector: Vec<f32>, k: usize) -> Self {
        Self { column: column.to_owned(), vector, k, metric: None, range: None, approximate: false }
    }
}

named_enum! {
    /// How far two vectors are apart (SEA-8).
    Metric {
        L2 = "l2",
        Cosine = "cosine",
        Dot = "dot",
    }
}

fn id_column() -> Vec<String> {
    vec!["id".to_owned()]
}

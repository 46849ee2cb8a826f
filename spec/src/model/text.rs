//! Full-text queries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{is_default, named::named_enum};

/// Any full-text query. A compound one holds others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum TextQuery {
    Match(TextMatch),
    Phrase(Phrase),
    Boolean(Boolean),
    Boost(Box<Boost>),
    MultiMatch(MultiMatch),
    CombinedFields(MultiMatch),
}

impl TextQuery {
    /// This query, and all inside it.
    pub fn parts(&self) -> Vec<&Self> {
        let inner = match self {
            Self::Boolean(it) => it.must.iter().chain(&it.should).chain(&it.must_not).collect(),
            Self::Boost(it) => vec![&it.positive, &it.negative],
            Self::Match(_) | Self::Phrase(_) | Self::MultiMatch(_) | Self::CombinedFields(_) => Vec::new(),
        };
        [self].into_iter().chain(inner.into_iter().flat_map(Self::parts)).collect()
    }

    pub fn columns(&self) -> Vec<&String> {
        let of_parts = self.parts().into_iter().flat_map(|part| match part {
            Self::Match(TextMatch { column, .. }) | Self::Phrase(Phrase { column, .. }) => std::slice::from_ref(column),
            Self::MultiMatch(it) | Self::CombinedFields(it) => &it.columns,
            Self::Boolean(_) | Self::Boost(_) => &[],
        });
        of_parts.collect()
    }
}

/// Rows that hold any term of `text`, best BM25 score first.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TextMatch {
    pub column: String,
    pub text: String,
    /// Absent: `or`.
    pub operator: Option<Operator>,
    /// A term also matches those that so many edits make of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fuzziness: u8,
    /// The length of each term decides its fuzziness (SEA-15).
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_fuzziness: bool,
    /// No edit touches so many characters at the start of a term.
    pub prefix_length: Option<u32>,
    /// The engine may stop at so many terms for each of the query's. Absent: 50.
    pub max_expansions: Option<u32>,
    /// A factor of the score.
    pub boost: Option<f32>,
}

impl TextMatch {
    pub fn new(column: &str, text: &str) -> Self {
        Self { column: column.to_owned(), text: text.to_owned(), ..Self::default() }
    }

    pub fn is_fuzzy(&self) -> bool {
        self.fuzziness > 0 || self.auto_fuzziness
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
    /// So many more tokens may stand between two neighbouring terms.
    #[serde(default, skip_serializing_if = "is_default")]
    pub slop: u32,
}

impl Phrase {
    pub fn new(column: &str, text: &str) -> Self {
        Self { column: column.to_owned(), text: text.to_owned(), slop: 0 }
    }

    /// The query that finds the same terms, wherever they stand.
    pub fn all_terms(&self) -> TextMatch {
        TextMatch { operator: Some(Operator::And), ..TextMatch::new(&self.column, &self.text) }
    }
}

/// Rows that match all of `must`, or with no `must` any of `should`, and none of `must_not` (SEA-11).
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Boolean {
    pub must: Vec<TextQuery>,
    pub should: Vec<TextQuery>,
    pub must_not: Vec<TextQuery>,
}

/// The rows of `positive`. Those that also match `negative` rank lower (SEA-12).
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Boost {
    pub positive: TextQuery,
    pub negative: TextQuery,
    /// Absent: 0.5.
    pub negative_boost: Option<f32>,
}

impl Boost {
    pub fn new(positive: TextQuery, negative: TextQuery) -> Self {
        Self { positive, negative, negative_boost: None }
    }
}

/// One text, searched in several columns (SEA-13).
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct MultiMatch {
    pub columns: Vec<String>,
    pub text: String,
    /// A weight for each column. Absent: all 1.
    pub boosts: Option<Vec<f32>>,
    /// Absent: `or`.
    pub operator: Option<Operator>,
}

impl MultiMatch {
    /// The same search in each column alone, with that column's weight.
    pub fn by_column(&self) -> Vec<TextMatch> {
        let alone = |(position, column): (usize, &String)| {
            let boost = self.boosts.as_ref().and_then(|boosts| boosts.get(position).copied());
            TextMatch { operator: self.operator, boost, ..TextMatch::new(column, &self.text) }
        };
        self.columns.iter().enumerate().map(alone).collect()
    }
}

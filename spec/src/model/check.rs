//! The steps that expect something.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DataType, DetailsType, Ending, Query, Request, Row, Scheme};
use crate::is_default;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueryStep {
    #[serde(flatten)]
    pub query: Query,
    /// Ask for pages of so many rows, by `offset`, until one is not full. The answer is all of them together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page_size: Option<usize>,
    pub expect: QueryExpectation,
}

impl QueryStep {
    /// A query that expects no rows.
    pub fn new(query: Query) -> Self {
        Self { query, page_size: None, expect: QueryExpectation::default() }
    }

    /// The request, which asks for a plan only if the expectation needs one.
    pub fn request(&self) -> Request {
        let explain = [&self.expect].into_iter().chain(self.expect.or.values()).any(|it| it.indexes().next().is_some());
        Request::Query { query: self.query.clone(), explain }
    }

    /// The request for one page. Only the first asks for a plan.
    pub fn page(&self, offset: usize, size: usize) -> Request {
        let mut page = self.request();
        if let Request::Query { query, explain } = &mut page {
            (query.offset, query.limit, *explain) = (Some(offset), Some(size), *explain && offset == 0);
        }
        page
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueryExpectation {
    /// A multiset. When it is larger than the query's `limit`, any `limit` of these rows are right.
    #[serde_with(skip_apply)]
    pub rows: Vec<Row>,
    /// The score of each of `rows`, within 4 ULP.
    pub scores: Option<Vec<f32>>,
    /// Each row's score has the bits that it had in the case's previous query.
    pub same_scores: bool,
    /// Indexes that the query is about. Right rows without them prove nothing, so the case is unsupported.
    pub uses: Vec<String>,
    /// Indexes that must serve the query, if they served the previous one.
    pub still_uses: Vec<String>,
    /// Indexes that must not serve the query.
    pub avoids: Vec<String>,
    /// Those of `rows` that must be in the answer, where a limit or an approximate search leaves a choice.
    pub includes: Vec<Row>,
    /// The answer has `rows` in this order. That of an approximate search may leave some out.
    pub in_order: bool,
    /// In place of `rows`: all queries of the case with this label give the same rows, and with `same_scores` the same scores.
    pub same_as: Option<String>,
    /// The answer is best first, and agrees with the engine's own to the same query with no limit, and with no filter.
    pub consistent: bool,
    /// A refusal is right too. Wrong rows are not.
    pub may_be_refused: bool,
    /// After a `race`: what is expected in place of all this, if it ended in one of these ways.
    pub or: BTreeMap<Ending, QueryExpectation>,
}

impl QueryExpectation {
    /// Every index that the expectation names.
    pub fn indexes(&self) -> impl Iterator<Item = &String> {
        self.uses.iter().chain(&self.still_uses).chain(&self.avoids)
    }
}

/// Asserts on the segments of one index.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SegmentsStep {
    pub index: String,
    pub expect: SegmentsExpectation,
}

/// Every field that is given must hold. The index must exist, unless `count` is 0 or it was only attempted.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SegmentsExpectation {
    pub count: Option<usize>,
    /// Exactly these of the table's current fragments are covered, by any segment.
    pub covered: Option<Vec<u32>>,
    /// No current fragment is covered twice.
    pub disjoint: bool,
    /// The type that every segment's URL names.
    #[serde(rename = "type")]
    pub index_type: Option<DetailsType>,
    /// The path in every segment's JSON details.
    pub path: Option<String>,
    /// The type that the inner URL of every segment's JSON details names.
    pub target: Option<DetailsType>,
    /// Field 3 of every segment's JSON details is one of these numbers.
    pub target_data_type: Option<Vec<i32>>,
    /// The type that every segment's files hold.
    pub trained_type: Option<DataType>,
    /// All segments' files hold one type, whichever it is.
    pub one_trained_type: bool,
    pub records_version_of: Option<VersionRecord>,
    /// The segments that the index had at its last `segments` or `plant` step are still there, with the same
    /// uuid, version and details.
    pub kept: bool,
    /// None of those segments is left. If one is, nothing was rewritten, and the case is unsupported.
    pub rewritten: bool,
    /// The engine's own list of the table's indexes has this one.
    pub listed: bool,
    /// After a `race`: what is expected in place of all this, if it ended in one of these ways.
    pub or: BTreeMap<Ending, SegmentsExpectation>,
}

/// How a `race` may end.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RaceExpectation {
    /// One of these must explain all that the case sees afterwards. A later `expect` holds for each of them that its
    /// `or` does not name.
    pub endings: Vec<Ending>,
}

/// Every segment records the version that a bare index of the target's type has in the same table. Under
/// max-stamping that is the stamp itself, so the target must be one that is ahead of the wrapper, as fm is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VersionRecord {
    /// The bare index.
    pub index: String,
    /// Absent: either.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheme: Option<Scheme>,
}

/// Changes the metadata of an index, as another writer could have left it.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plant {
    pub index: String,
    /// Only the segment that covers this fragment. Absent: all segments.
    pub covering: Option<u32>,
    pub version: Option<i32>,
    pub type_url: Option<String>,
    /// The inner URL of JSON details.
    pub target_url: Option<String>,
    /// Field 3 of JSON details; 0 removes it.
    pub target_data_type: Option<i32>,
    /// Field 4 of JSON details.
    pub target_version: Option<u32>,
    /// Hex bytes to add to the end of the details.
    #[serde(default, with = "hex", skip_serializing_if = "is_default")]
    #[schemars(with = "String")]
    pub append_bytes: Vec<u8>,
    /// Undo all that was planted, as if a newer reader now opened the table.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undo: bool,
}

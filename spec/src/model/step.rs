//! The steps of a table case, and the requests that they become.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

use super::{
    Any, Append, Call, Column, Compact, Create, CreateIndex, DataType, Delete, DetailsType, DropIndex, MergeInsert,
    Optimize, Plant, Query, RewriteColumns, Row, Update, VersionRecord,
};
use crate::is_default;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Step {
    Create(Create),
    Append(Append),
    Delete(Delete),
    Update(Update),
    MergeInsert(MergeInsert),
    RewriteColumns(RewriteColumns),
    CreateIndex(CreateIndex),
    DropIndex(DropIndex),
    Optimize(Optimize),
    Compact(Compact),
    Query(QueryStep),
    Segments(SegmentsStep),
    Plant(Plant),
    /// A write that the implementation may refuse, or must.
    Attempt {
        step: Box<Step>,
        #[serde(default, skip_serializing_if = "is_default")]
        must_refuse: bool,
    },
    /// A write that must succeed. Not even a documented refusal excuses it.
    Insist {
        step: Box<Step>,
    },
    /// The writer and the reader change places. Only `interop` runs a case with this step.
    SwapRoles {},
}

/// A request holds no case id and no expected answer. Those that change the table have no result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, IntoStaticStr, VariantNames)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    /// The first request. Result: `Hello`.
    Hello {
        protocol: u32,
    },
    Create(Create),
    Append(Append),
    Delete(Delete),
    Update(Update),
    MergeInsert(MergeInsert),
    RewriteColumns(RewriteColumns),
    CreateIndex(CreateIndex),
    DropIndex(DropIndex),
    Optimize(Optimize),
    Compact(Compact),
    /// Result: `Answer`.
    Query {
        #[serde(flatten)]
        query: Query,
        /// Report `indexes_used`.
        #[serde(default)]
        explain: bool,
    },
    /// Private storage only. Result: `TableState`.
    Describe {},
    /// Private storage only: replace the version and details of one segment, and leave its entries.
    SetMetadata {
        uuid: String,
        version: Option<i32>,
        details: Any,
    },
    /// Forget the table. With Lance storage, another party may then change it, and more requests may follow.
    Close {},
    /// Result: as the call says.
    Call {
        call: Call,
    },
}

impl Step {
    /// The request of a step that changes the table through the adapter.
    pub fn write_request(&self) -> Option<Request> {
        Some(match self {
            Self::Create(op) => Request::Create(op.clone()),
            Self::Append(op) => Request::Append(op.clone()),
            Self::Delete(op) => Request::Delete(op.clone()),
            Self::Update(op) => Request::Update(op.clone()),
            Self::MergeInsert(op) => Request::MergeInsert(op.clone()),
            Self::RewriteColumns(op) => Request::RewriteColumns(op.clone()),
            Self::CreateIndex(op) => Request::CreateIndex(op.clone()),
            Self::DropIndex(op) => Request::DropIndex(op.clone()),
            Self::Optimize(op) => Request::Optimize(op.clone()),
            Self::Compact(op) => Request::Compact(op.clone()),
            Self::Query(_)
            | Self::Segments(_)
            | Self::Plant(_)
            | Self::Attempt { .. }
            | Self::Insist { .. }
            | Self::SwapRoles {} => {
                return None;
            }
        })
    }

    /// The SQL that chooses the step's rows.
    pub fn filter(&self) -> Option<&str> {
        match self {
            Self::Delete(delete) => Some(&delete.filter),
            Self::Update(update) => update.filter.as_deref(),
            Self::Query(asked) => asked.query.filter.as_deref(),
            Self::Create(_)
            | Self::Append(_)
            | Self::MergeInsert(_)
            | Self::RewriteColumns(_)
            | Self::CreateIndex(_)
            | Self::DropIndex(_)
            | Self::Optimize(_)
            | Self::Compact(_)
            | Self::Segments(_)
            | Self::Plant(_)
            | Self::Attempt { .. }
            | Self::Insist { .. }
            | Self::SwapRoles {} => None,
        }
    }
}

impl Request {
    /// The name under which a handshake lists the request.
    pub fn op(&self) -> &'static str {
        self.into()
    }

    /// Every request that a handshake can list.
    pub const OPS: &[&str] = <Self as VariantNames>::VARIANTS.split_at(1).1;
}

/// The columns that the table has after these steps.
pub fn columns_after(steps: &[Step]) -> Vec<Column> {
    let created = steps.iter().rev().find_map(|step| if let Step::Create(create) = step { Some(create) } else { None });
    created.map(|create| create.columns.clone()).unwrap_or_default()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct QueryStep {
    #[serde(flatten)]
    pub query: Query,
    pub expect: QueryExpectation,
}

impl QueryStep {
    /// A query that expects no rows.
    pub fn new(query: Query) -> Self {
        Self { query, expect: QueryExpectation::default() }
    }

    /// The request, which asks for a plan only if the expectation needs one.
    pub fn request(&self) -> Request {
        Request::Query { query: self.query.clone(), explain: self.expect.indexes().next().is_some() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct QueryExpectation {
    /// A multiset. When it is larger than the query's `limit`, any `limit` of these rows are right.
    pub rows: Vec<Row>,
    /// The score of each of `rows`, within 4 ULP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scores: Option<Vec<f32>>,
    /// Each row's score has the bits that it had in the case's previous query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub same_scores: bool,
    /// Indexes that the query is about. Right rows without them prove nothing, so the case is unsupported.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uses: Vec<String>,
    /// Indexes that must serve the query, if they served the previous one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub still_uses: Vec<String>,
    /// Indexes that must not serve the query.
    #[serde(default, skip_serializing_if = "is_default")]
    pub avoids: Vec<String>,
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
#[non_exhaustive]
pub struct SegmentsStep {
    pub index: String,
    pub expect: SegmentsExpectation,
}

/// Every field that is given must hold. The index must exist, unless `count` is 0 or it was only attempted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct SegmentsExpectation {
    #[serde(skip_serializing_if = "is_default")]
    pub count: Option<usize>,
    /// Exactly these of the table's current fragments are covered, by any segment.
    #[serde(skip_serializing_if = "is_default")]
    pub covered: Option<Vec<u32>>,
    /// No current fragment is covered twice.
    #[serde(skip_serializing_if = "is_default")]
    pub disjoint: bool,
    /// The type that every segment's URL names.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub index_type: Option<DetailsType>,
    /// The path in every segment's JSON details.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// The type that the inner URL of every segment's JSON details names.
    #[serde(skip_serializing_if = "is_default")]
    pub target: Option<DetailsType>,
    /// Field 3 of every segment's JSON details is one of these numbers.
    #[serde(skip_serializing_if = "is_default")]
    pub target_data_type: Option<Vec<i32>>,
    /// The type that every segment's files hold.
    #[serde(skip_serializing_if = "is_default")]
    pub trained_type: Option<DataType>,
    /// All segments' files hold one type, whichever it is.
    #[serde(skip_serializing_if = "is_default")]
    pub one_trained_type: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub records_version_of: Option<VersionRecord>,
    /// The segments that the index had at its last `segments` or `plant` step are still there, with the same
    /// uuid, version and details.
    #[serde(skip_serializing_if = "is_default")]
    pub kept: bool,
    /// None of those segments is left. If one is, nothing was rewritten, and the case is unsupported.
    #[serde(skip_serializing_if = "is_default")]
    pub rewritten: bool,
}

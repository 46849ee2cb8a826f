//! The adapter protocol: one JSON object a line, a request on stdin and then its reply on stdout.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Any, DataType, Row,
    function::Call,
    named::named_enum,
    table::{
        Append, Compact, Create, CreateIndex, Delete, DropIndex, MergeInsert, Optimize, Query, RewriteColumns, Update,
    },
};

/// The protocol version that this crate speaks.
pub const VERSION: u32 = 1;

/// One line from the runner.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestLine {
    /// The reply repeats it.
    pub seq: u64,
    /// The table's folder, which `create` makes. Empty for `hello`; for `call`, a path that is free for scratch.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub table: String,
    #[serde(flatten)]
    pub request: Request,
}

/// A request holds no case id and no expected answer. Those that change the table have no result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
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

impl Request {
    /// The name under which a handshake lists the request.
    pub fn op(&self) -> &'static str {
        match self {
            Self::Hello { .. } => "hello",
            Self::Create(_) => "create",
            Self::Append(_) => "append",
            Self::Delete(_) => "delete",
            Self::Update(_) => "update",
            Self::MergeInsert(_) => "merge_insert",
            Self::RewriteColumns(_) => "rewrite_columns",
            Self::CreateIndex(_) => "create_index",
            Self::DropIndex(_) => "drop_index",
            Self::Optimize(_) => "optimize",
            Self::Compact(_) => "compact",
            Self::Query { .. } => "query",
            Self::Describe {} => "describe",
            Self::SetMetadata { .. } => "set_metadata",
            Self::Close {} => "close",
            Self::Call { .. } => "call",
        }
    }
}

/// Every request that a handshake can list.
pub const OPS: &[&str] = &[
    "create",
    "append",
    "delete",
    "update",
    "merge_insert",
    "rewrite_columns",
    "create_index",
    "drop_index",
    "optimize",
    "compact",
    "query",
    "describe",
    "set_metadata",
    "close",
    "call",
];

/// One line from the adapter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplyLine {
    pub seq: u64,
    #[serde(flatten)]
    pub reply: Reply,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Reply {
    Ok {
        #[serde(default, skip_serializing_if = "Value::is_null")]
        result: Value,
    },
    #[serde(untagged)]
    Failed(Failure),
}

/// Why a request has no result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(tag = "status", content = "message", rename_all = "snake_case")]
pub enum Failure {
    /// The implementation raised an ordinary error.
    #[error("refused: {0}")]
    Refused(String),
    /// The implementation panicked. This is never an expected refusal.
    #[error("panicked: {0}")]
    Panicked(String),
    /// The implementation has no such call, or documents that it does not do this.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// The adapter itself broke.
    #[error("adapter error: {0}")]
    Error(String),
}

/// The result of `hello`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hello {
    pub protocol: u32,
    pub name: String,
    pub version: String,
    pub storage: Storage,
    /// The requests that the adapter takes. The runner sends no others.
    pub ops: Vec<String>,
}

named_enum! {
    /// With `lance`, tables are real Lance tables, and the runner reads and patches their metadata itself.
    /// With `private`, it sends `describe` and `set_metadata`.
    Storage {
        Lance = "lance",
        Private = "private",
    }
}

/// The result of `query`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub rows: Vec<Row>,
    /// The BM25 score or squared distance of each row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scores: Option<Vec<f32>>,
    /// The indexes that served the query. Absent: not asked for, or the implementation does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexes_used: Option<Vec<String>>,
}

/// The result of `describe`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TableState {
    /// In table order.
    pub fragments: Vec<FragmentState>,
    /// All segments, also those that the implementation cannot read.
    pub segments: Vec<SegmentState>,
    /// A compaction has deferred its remap.
    #[serde(default)]
    pub remap_pending: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FragmentState {
    pub id: u32,
    pub live_rows: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SegmentState {
    /// The name of its index.
    pub index: String,
    /// Any text that changes whenever the segment's entries are written anew.
    pub uuid: String,
    pub coverage: Vec<u32>,
    pub version: Option<i32>,
    pub details: Option<Any>,
    /// The type that its files hold, if they hold one.
    pub trained_type: Option<DataType>,
}

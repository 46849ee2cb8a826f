//! The adapter protocol: one JSON object a line, a request on stdin and then its reply on stdout.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Any, DataType, Feature, Request, Row};
use crate::named::named_enum;

/// The protocol version that this crate speaks. What is added to it is negotiated by [`Feature`].
pub const PROTOCOL: u32 = 1;

/// One line from the runner.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RequestLine {
    /// The reply repeats it.
    pub seq: u64,
    /// The table's path or URI, at which `create` makes it. Empty for `hello`; for `call`, a path that is free for scratch.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub table: String,
    /// Lance's settings for the object store of `table`, or of the files to read. Needs the feature `table.options`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub storage_options: BTreeMap<String, String>,
    #[serde(flatten)]
    pub request: Request,
}

impl RequestLine {
    pub fn new(seq: u64, table: &str, request: Request) -> Self {
        Self { seq, table: table.to_owned(), storage_options: BTreeMap::new(), request }
    }
}

/// The result of `hello`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Hello {
    pub protocol: u32,
    pub name: String,
    pub version: String,
    pub storage: Storage,
    /// The requests that the adapter takes. The runner sends no others.
    pub ops: Vec<String>,
    /// The fields and types beyond protocol 1 that the adapter knows. The runner sends no others.
    #[serde(default)]
    pub features: Vec<String>,
    /// The version of the Lance inside, if there is one. The runner then excuses that release's documented refusals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lance: Option<String>,
}

impl Hello {
    pub fn new(name: &str, version: &str, storage: Storage, ops: &[&str], features: &[Feature]) -> Self {
        Self {
            protocol: PROTOCOL,
            name: name.to_owned(),
            version: version.to_owned(),
            storage,
            ops: ops.iter().map(|&op| op.to_owned()).collect(),
            features: features.iter().map(Feature::to_string).collect(),
            lance: None,
        }
    }

    /// Answers `unsupported` for the adapter, unless it has listed all that the request needs.
    pub fn admit(&self, request: &Request) -> Result<(), Failure> {
        if !self.ops.iter().any(|op| op == request.op()) {
            return Err(Failure::Unsupported(format!("the adapter takes no `{}`", request.op())));
        }
        request.features().into_iter().try_for_each(|feature| self.require(feature))
    }

    pub fn require(&self, feature: Feature) -> Result<(), Failure> {
        let is_listed = self.features.iter().any(|listed| listed == feature.name());
        is_listed
            .then_some(())
            .ok_or_else(|| Failure::Unsupported(format!("the adapter lacks the feature `{feature}`")))
    }
}

/// One line from the adapter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReplyLine {
    pub seq: u64,
    #[serde(flatten)]
    pub reply: Reply,
    /// What a failure is about. Absent: the runner goes by its message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ErrorKind>,
}

named_enum! {
    /// `machine`: no space, memory or file handles. `access`: a store did not give a file. `internal`: the engine calls it
    /// a bug of its own. `too_new`: the table needs a later release. `conflict`: another writer came between.
    ErrorKind {
        Machine = "machine",
        Access = "access",
        Internal = "internal",
        TooNew = "too_new",
        Conflict = "conflict",
        Other = "other",
    }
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

named_enum! {
    /// With `lance`, tables are real Lance tables, and the runner reads and patches their metadata itself.
    /// With `private`, it sends `describe` and `set_metadata`.
    Storage {
        Lance = "lance",
        Private = "private",
    }
}

/// The result of `query`.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub rows: Vec<Row>,
    /// The score or the distance of each row.
    pub scores: Option<Vec<f32>>,
    /// The indexes that served the query. Absent: not asked for, or the implementation does not tell.
    pub indexes_used: Option<Vec<String>>,
}

/// The result of `list_indexes`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IndexList {
    pub names: Vec<String>,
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

//! The adapter protocol: one JSON object a line, a request on stdin and then its reply on stdout.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Failure, Feature, Request, Storage};

/// The protocol version that this crate speaks. What is added to it is negotiated by [`Feature`].
pub const PROTOCOL: u32 = 1;

/// One line from the runner.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RequestLine {
    /// The reply repeats it.
    pub seq: u64,
    /// The table's folder, which `create` makes. Empty for `hello`; for `call`, a path that is free for scratch.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub table: String,
    #[serde(flatten)]
    pub request: Request,
}

impl RequestLine {
    pub fn new(seq: u64, table: &str, request: Request) -> Self {
        Self { seq, table: table.to_owned(), request }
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

    pub(super) fn require(&self, feature: Feature) -> Result<(), Failure> {
        let is_listed = self.features.iter().any(|listed| listed == feature.name());
        is_listed
            .then_some(())
            .ok_or_else(|| Failure::Unsupported(format!("the adapter lacks the feature `{feature}`")))
    }
}

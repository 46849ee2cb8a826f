//! Terms that cases, calls and table operations share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::named::named_enum;

/// One cell a column. A `json` cell is JSON text. A `float64` cell may be "NaN", "Infinity" or "-Infinity".
pub type Row = Vec<serde_json::Value>;

/// A protobuf `Any`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Any {
    pub type_url: String,
    /// The encoded message, in hex.
    #[serde(with = "hex")]
    #[schemars(with = "String", regex(pattern = "^([0-9a-fA-F]{2})*$"))]
    pub value: Vec<u8>,
}

impl From<prost_types::Any> for Any {
    fn from(any: prost_types::Any) -> Self {
        Self { type_url: any.type_url, value: any.value }
    }
}

impl From<Any> for prost_types::Any {
    fn from(any: Any) -> Self {
        Self { type_url: any.type_url, value: any.value }
    }
}

named_enum! {
    /// How a wrapped index records its target's version. Each scheme has a profile of the same name.
    Scheme {
        MaxStamp = "max-stamp",
        TargetVersion = "target-version",
    }
}

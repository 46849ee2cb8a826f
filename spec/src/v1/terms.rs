//! Terms that cases, calls and table operations share.

use std::{fmt, str::FromStr};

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
    /// A kind of index.
    IndexType {
        Btree = "btree",
        Bitmap = "bitmap",
        LabelList = "label_list",
        Ngram = "ngram",
        Zonemap = "zonemap",
        Bloomfilter = "bloomfilter",
        Fm = "fm",
        Inverted = "inverted",
        IvfFlat = "ivf_flat",
        Json = "json",
    }
}

named_enum! {
    /// The type that a JSON index gives to the values at its path.
    DataType {
        Boolean = "boolean",
        Int64 = "int64",
        Float64 = "float64",
        Utf8 = "utf8",
        LargeBinary = "large_binary",
    }
}

named_enum! {
    /// How a wrapped index records its target's version. Each scheme has a profile of the same name.
    Scheme {
        MaxStamp = "max-stamp",
        TargetVersion = "target-version",
    }
}

/// The type of a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = r"^(int64|float64|utf8|bool|json|list<utf8>|vector<[1-9][0-9]*>)$"))]
pub enum ColumnType {
    Int64,
    Float64,
    Utf8,
    Bool,
    Json,
    Utf8List,
    /// So many 32-bit floats.
    Vector(u16),
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int64 => f.write_str("int64"),
            Self::Float64 => f.write_str("float64"),
            Self::Utf8 => f.write_str("utf8"),
            Self::Bool => f.write_str("bool"),
            Self::Json => f.write_str("json"),
            Self::Utf8List => f.write_str("list<utf8>"),
            Self::Vector(dimension) => write!(f, "vector<{dimension}>"),
        }
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let vector = text
            .strip_prefix("vector<")
            .and_then(|rest| rest.strip_suffix('>')?.parse().ok())
            .filter(|&dimension| dimension > 0)
            .map(Self::Vector);
        [Self::Int64, Self::Float64, Self::Utf8, Self::Bool, Self::Json, Self::Utf8List]
            .into_iter()
            .find(|plain| plain.to_string() == text)
            .or(vector)
            .ok_or_else(|| {
                format!("column type `{text}` is none of int64, float64, utf8, bool, json, list<utf8>, vector<N>")
            })
    }
}

impl TryFrom<String> for ColumnType {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ColumnType> for String {
    fn from(column_type: ColumnType) -> Self {
        column_type.to_string()
    }
}

//! The types of columns, and all that differs between them.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Feature;

/// Deeper lists would only exhaust the stack.
const MAX_NESTING: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub column_type: ColumnType,
}

impl Column {
    pub fn new(name: &str, column_type: ColumnType) -> Self {
        Self { name: name.to_owned(), column_type }
    }
}

/// The type of a column: `int64`, `float64`, `utf8`, `bool`, `json`, `vector<N>`, or `list<T>` of any of these but
/// `json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(extend("pattern" = r"^(list<)*([a-z0-9]+|vector<[1-9][0-9]*>)>*$"))]
#[non_exhaustive]
pub enum ColumnType {
    Int64,
    Float64,
    Utf8,
    Bool,
    Json,
    List(Box<ColumnType>),
    /// So many 32-bit floats.
    Vector(u16),
}

/// What the cells of a column are like. The project's own code matches on this, and not on the type. It is closed, so
/// the compiler shows every place that a new sort of cell concerns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cells<'a> {
    Bool,
    Integer,
    /// A number, or "NaN", "Infinity" or "-Infinity".
    Float,
    Text,
    /// JSON text.
    Document,
    List(&'a ColumnType),
    Vector(usize),
}

/// The types that take no parameter.
const PLAIN: &[ColumnType] =
    &[ColumnType::Int64, ColumnType::Float64, ColumnType::Utf8, ColumnType::Bool, ColumnType::Json];

impl ColumnType {
    pub fn list_of(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    #[doc(hidden)]
    pub fn cells(&self) -> Cells<'_> {
        match self {
            Self::Int64 => Cells::Integer,
            Self::Float64 => Cells::Float,
            Self::Utf8 => Cells::Text,
            Self::Bool => Cells::Bool,
            Self::Json => Cells::Document,
            Self::List(item) => Cells::List(item),
            Self::Vector(dimension) => Cells::Vector(usize::from(*dimension)),
        }
    }

    pub(super) fn features(&self) -> Vec<Feature> {
        match self {
            Self::Int64 | Self::Float64 | Self::Utf8 | Self::Bool | Self::Json | Self::Vector(_) => Vec::new(),
            Self::List(item) if **item == Self::Utf8 => Vec::new(),
            Self::List(item) => [vec![Feature::ListColumns], item.features()].concat(),
        }
    }

    /// Whether a column of this type can hold a cell, as cases and the protocol write it. Any can hold null.
    pub fn holds(&self, cell: &Value) -> bool {
        let is_component = |item: &Value| item.as_f64().is_some_and(|number| (number as f32).is_finite());
        cell.is_null()
            || match self.cells() {
                Cells::Bool => cell.is_boolean(),
                Cells::Integer => cell.is_i64(),
                Cells::Float => cell.is_number() || matches!(cell.as_str(), Some("NaN" | "Infinity" | "-Infinity")),
                Cells::Text => cell.is_string(),
                Cells::Document => cell.as_str().is_some_and(|text| serde_json::from_str::<Value>(text).is_ok()),
                Cells::List(item) => cell.as_array().is_some_and(|items| items.iter().all(|cell| item.holds(cell))),
                Cells::Vector(dimension) => {
                    cell.as_array().is_some_and(|items| items.len() == dimension && items.iter().all(is_component))
                }
            }
    }

    fn parse(text: &str, depth: usize) -> Option<Self> {
        match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
            Some(("vector", dimension)) => dimension.parse().ok().filter(|&dimension| dimension > 0).map(Self::Vector),
            Some(("list", item)) if depth < MAX_NESTING => {
                Self::parse(item, depth + 1).filter(|item| *item != Self::Json).map(Self::list_of)
            }
            _ => PLAIN.iter().find(|plain| plain.to_string() == text).cloned(),
        }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int64 => f.write_str("int64"),
            Self::Float64 => f.write_str("float64"),
            Self::Utf8 => f.write_str("utf8"),
            Self::Bool => f.write_str("bool"),
            Self::Json => f.write_str("json"),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Vector(dimension) => write!(f, "vector<{dimension}>"),
        }
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, 0).ok_or_else(|| {
            let plain: Vec<String> = PLAIN.iter().map(Self::to_string).collect();
            let (text, plain) = (crate::wording::clip(text, 100), plain.join(", "));
            format!("column type `{text}` is none of {plain}, vector<N>, or list<T> of any but json")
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

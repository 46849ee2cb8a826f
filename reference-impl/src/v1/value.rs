//! One cell of a table.

use conformance_spec::ColumnType;
use serde_json::Value as Json;

use crate::{Result, refused, value::Value as Current};

/// A cell, or a literal. A `json` cell is its text.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
}

impl Value {
    /// Reads a cell as cases and the protocol write it.
    pub fn from_cell(cell: &Json, column_type: ColumnType) -> Result<Self> {
        Current::from_cell(cell, &column_type.to_string().parse().map_err(refused)?)?;
        Ok(match (column_type, cell) {
            (ColumnType::Vector(_), Json::Array(items)) => Self::List(items.iter().map(Self::float).collect()),
            (ColumnType::Float64, _) => Self::float(cell),
            _ => Self::plain(cell),
        })
    }

    /// The inverse of [`Self::from_cell`].
    pub fn to_cell(&self) -> Json {
        self.current().to_cell()
    }

    fn float(cell: &Json) -> Self {
        cell.as_f64().or_else(|| cell.as_str()?.parse().ok()).map_or(Self::Null, Self::Float)
    }

    fn plain(cell: &Json) -> Self {
        match cell {
            Json::Null | Json::Object(_) => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => number.as_i64().map_or(Self::Null, Self::Int),
            Json::String(text) => Self::Text(text.clone()),
            Json::Array(items) => Self::List(items.iter().map(Self::plain).collect()),
        }
    }

    pub(super) fn current(&self) -> Current {
        match self {
            Self::Null => Current::Null,
            Self::Bool(flag) => Current::Bool(*flag),
            Self::Int(number) => Current::Int(*number),
            Self::Float(number) => Current::Float(*number),
            Self::Text(text) => Current::Text(text.clone()),
            Self::List(items) => Current::List(items.iter().map(Self::current).collect()),
        }
    }
}

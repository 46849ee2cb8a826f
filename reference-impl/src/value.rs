//! One cell of a table.

use conformance_spec::ColumnType;
use serde_json::{Value as Json, json};

use crate::{Result, refused};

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
        Self::read(cell, column_type).ok_or_else(|| refused(format!("{cell} is no {column_type} value")))
    }

    fn read(cell: &Json, column_type: ColumnType) -> Option<Self> {
        Some(match (column_type, cell) {
            (_, Json::Null) => Self::Null,
            (ColumnType::Bool, Json::Bool(flag)) => Self::Bool(*flag),
            (ColumnType::Int64, Json::Number(number)) => Self::Int(number.as_i64()?),
            (ColumnType::Float64, Json::Number(number)) => Self::Float(number.as_f64()?),
            (ColumnType::Float64, Json::String(name)) if matches!(name.as_str(), "NaN" | "Infinity" | "-Infinity") => {
                Self::Float(name.parse().ok()?)
            }
            (ColumnType::Utf8, Json::String(text)) => Self::Text(text.clone()),
            (ColumnType::Json, Json::String(text)) => {
                serde_json::from_str::<Json>(text).ok()?;
                Self::Text(text.clone())
            }
            (ColumnType::Utf8List, Json::Array(items)) => {
                Self::List(items.iter().map(|item| Self::read(item, ColumnType::Utf8)).collect::<Option<_>>()?)
            }
            (ColumnType::Vector(dimension), Json::Array(items)) if items.len() == usize::from(dimension) => {
                let component = |item: &Json| item.as_f64().filter(|&x| (x as f32).is_finite()).map(Self::Float);
                Self::List(items.iter().map(component).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// The inverse of [`Self::from_cell`].
    pub fn to_cell(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => json!(flag),
            Self::Int(number) => json!(number),
            Self::Float(number) if number.is_nan() => json!("NaN"),
            Self::Float(f64::INFINITY) => json!("Infinity"),
            Self::Float(f64::NEG_INFINITY) => json!("-Infinity"),
            Self::Float(number) => json!(number),
            Self::Text(text) => json!(text),
            Self::List(items) => items.iter().map(Self::to_cell).collect(),
        }
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    pub(crate) fn as_float(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { self.as_int().map(|number| number as f64) }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }
}

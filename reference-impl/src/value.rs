//! One cell of a table.

use conformance_spec::model::{Cells, ColumnType};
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
    pub fn from_cell(cell: &Json, column_type: &ColumnType) -> Result<Self> {
        let value = column_type.holds(cell).then(|| Self::read(cell, column_type)).flatten();
        value.ok_or_else(|| refused(format!("{cell} is no {column_type} value")))
    }

    fn read(cell: &Json, column_type: &ColumnType) -> Option<Self> {
        if cell.is_null() {
            return Some(Self::Null);
        }
        let list = |item: &dyn Fn(&Json) -> Option<Self>| cell.as_array()?.iter().map(item).collect::<Option<_>>();
        Some(match column_type.cells() {
            Cells::Bool => Self::Bool(cell.as_bool()?),
            Cells::Integer => Self::Int(cell.as_i64()?),
            Cells::Float => Self::Float(cell.as_f64().or_else(|| cell.as_str()?.parse().ok())?),
            Cells::Text | Cells::Document => Self::Text(cell.as_str()?.to_owned()),
            Cells::List(item_type) => Self::List(list(&|item| Self::read(item, item_type))?),
            Cells::Vector(_) => Self::List(list(&|item| Some(Self::Float((item.as_f64()? as f32).into())))?),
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

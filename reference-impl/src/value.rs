//! One cell of a table.

use conformance_spec::model::{Cells, Column, ColumnType, spelling};
use serde_json::{Value as Json, json};

use crate::{Result, refused};

/// `[xmin, ymin, xmax, ymax]`. A point has no extent.
pub type Envelope = [f64; 4];

/// A cell, or a literal. A `json` cell is its text.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    /// An integer above those of [`Self::Int`].
    Unsigned(u64),
    /// Its digits, and how many of them follow the point.
    Decimal(i128, u8),
    Bytes(Vec<u8>),
    /// Nanoseconds since 1970, to the start of the day in UTC.
    Date(i128),
    /// Nanoseconds since 1970.
    Instant(i128),
    Struct(Vec<(String, Value)>),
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
            Cells::Integer => cell.as_i64().map(Self::Int).or(cell.as_u64().map(Self::Unsigned))?,
            Cells::Single => Self::Float((Self::read(cell, &ColumnType::Float64)?.as_float()? as f32).into()),
            Cells::Decimal(scale) => {
                Self::Decimal(spelling::rescale(spelling::parse_decimal(cell.as_str()?)?, scale)?, scale)
            }
            Cells::Bytes => Self::Bytes(hex::decode(cell.as_str()?).ok()?),
            Cells::Date => Self::Date(spelling::parse_date(cell.as_str()?)?),
            Cells::Instant(_) => Self::Instant(spelling::parse_instant(cell.as_str()?)?),
            Cells::Shape(_) => Self::List(list(&|item| item.as_f64().map(Self::Float))?),
            Cells::Struct(fields) => {
                let member = |it: &Column| Some((it.name.clone(), Self::read(&cell[&it.name], &it.column_type)?));
                Self::Struct(fields.iter().map(member).collect::<Option<_>>()?)
            }
            Cells::Float => Self::Float(cell.as_f64().or_else(|| cell.as_str()?.parse().ok())?),
            Cells::Text | Cells::Document => Self::Text(cell.as_str()?.to_owned()),
            Cells::List(item_type) => Self::List(list(&|item| Self::read(item, item_type))?),
            Cells::Vector(_, element) => Self::List(list(&|item| Self::read(item, &element.column_type()))?),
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
            Self::Unsigned(number) => json!(number),
            Self::Decimal(digits, scale) => json!(spelling::decimal(*digits, *scale)),
            Self::Bytes(bytes) => json!(hex::encode(bytes)),
            Self::Date(nanos) => json!(spelling::date(*nanos)),
            Self::Instant(nanos) => json!(spelling::instant(*nanos)),
            Self::Struct(members) => members.iter().map(|(name, value)| (name.clone(), value.to_cell())).collect(),
        }
    }

    pub(crate) fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The digits and the scale of an integer or a decimal.
    pub(crate) fn as_exact(&self) -> Option<(i128, u8)> {
        match self {
            Self::Unsigned(number) => Some(((*number).into(), 0)),
            Self::Decimal(digits, scale) => Some((*digits, *scale)),
            other => other.as_int().map(|number| (number.into(), 0)),
        }
    }

    /// The nearest float.
    pub(crate) fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            Self::Decimal(digits, scale) => spelling::decimal(*digits, *scale).parse().ok(),
            other => other.as_exact().map(|(number, _)| number as f64),
        }
    }

    pub(crate) fn as_envelope(&self) -> Option<Envelope> {
        match self.as_list()?.iter().filter_map(Self::as_float).collect::<Vec<f64>>()[..] {
            [x, y] => Some([x, y, x, y]),
            ref corners => corners.try_into().ok(),
        }
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn as_list(&self) -> Option<&[Self]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }
}

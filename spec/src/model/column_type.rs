//! The types of columns, and all that differs between them.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{DeserializeFromStr, SerializeDisplay};

use super::{Feature, spelling};
use crate::named::named_enum;

/// Deeper types would only exhaust the stack.
/// Limit: Nesting of a column's type.
const MAX_NESTING: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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

    /// The column of this name, or the field at a path such as `box.kg`.
    pub fn find<'a>(columns: &'a [Self], path: &str) -> Option<&'a Self> {
        let named = |name: &str| columns.iter().find(|column| column.name == name);
        named(path).or_else(|| {
            let (outer, rest) = path.split_once('.')?;
            let ColumnType::Struct(fields) = &named(outer)?.column_type else { return None };
            Self::find(fields, rest)
        })
    }
}

/// The type of a column: `bool`, `int8` to `int64`, `uint8` to `uint64`, `float32`, `float64`, `decimal<P,S>`, `utf8`,
/// `large_utf8`, `utf8_view`, `dictionary`, `binary`, `date32`, `timestamp<UNIT>`, `timestamp<UNIT,ZONE>`, `json`, `point`,
/// `box`, `null`, `vector<N>`, `vector<N,ELEMENT>`, `list<T>` or `struct<NAME:T,...>`. No `T` is `json`, `point` or `box`.
#[derive(Debug, Clone, PartialEq, Eq, SerializeDisplay, DeserializeFromStr, JsonSchema)]
#[schemars(with = "String", extend("pattern" = r"^[a-z0-9_]+(<.+>)?$"))]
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
    Int8,
    Int16,
    Int32,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Decimal {
        precision: u8,
        scale: u8,
    },
    LargeUtf8,
    /// Text, with 32-bit keys.
    Dictionary,
    Binary,
    Date32,
    Timestamp {
        unit: TimeUnit,
        zone: Option<String>,
    },
    Point,
    Box,
    Struct(Vec<Column>),
    Utf8View,
    /// Arrow's type of a column that holds nothing but NULL.
    Null,
    /// So many elements, each of which may be NULL.
    VectorOf(u16, Element),
}

named_enum! {
    /// What a vector is made of.
    Element {
        Float16 = "float16",
        Float32 = "float32",
        Float64 = "float64",
        UInt8 = "uint8",
    }
}

impl Element {
    /// The type whose cells are written alike.
    pub fn column_type(self) -> ColumnType {
        match self {
            Self::Float16 | Self::Float32 => ColumnType::Float32,
            Self::Float64 => ColumnType::Float64,
            Self::UInt8 => ColumnType::UInt8,
        }
    }

    /// A `float16` must be one exactly, so that no rule of rounding is needed.
    pub fn holds(self, number: f64) -> bool {
        match self {
            Self::Float16 => half::f16::from_f64(number).to_f64() == number,
            Self::Float32 => (number as f32).is_finite(),
            Self::Float64 => true,
            Self::UInt8 => f64::from(number as u8) == number,
        }
    }
}

named_enum! {
    TimeUnit {
        Second = "s",
        Millisecond = "ms",
        Microsecond = "us",
        Nanosecond = "ns",
    }
}

impl TimeUnit {
    pub fn nanos(self) -> i128 {
        match self {
            Self::Second => 1_000_000_000,
            Self::Millisecond => 1_000_000,
            Self::Microsecond => 1_000,
            Self::Nanosecond => 1,
        }
    }
}

/// What the cells of a column are like. The project's own code matches on this, and not on the type. It is closed, so
/// the compiler shows every place that a new sort of cell concerns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cells<'a> {
    Bool,
    Integer,
    /// A number, or "NaN", "Infinity" or "-Infinity".
    Float,
    /// The same, of 32 bits.
    Single,
    /// Text such as "12.50", with at most so many digits after the point.
    Decimal(u8),
    Text,
    /// Hex.
    Bytes,
    /// Text such as "2024-02-29".
    Date,
    /// Text such as "2024-02-29T12:00:00.5", in UTC whatever the column's zone. True if that is not UTC.
    Instant(bool),
    /// JSON text.
    Document,
    /// `[x, y]`, or `[xmin, ymin, xmax, ymax]`.
    Shape(usize),
    List(&'a ColumnType),
    Vector(usize, Element),
    /// An object with each of these fields.
    Struct(&'a [Column]),
}

/// The types that take no parameter: each with its name, its cells, and the feature that an adapter needs for it.
const PLAIN: &[(ColumnType, &str, Cells, Option<Feature>)] = &[
    (ColumnType::Int64, "int64", Cells::Integer, None),
    (ColumnType::Float64, "float64", Cells::Float, None),
    (ColumnType::Utf8, "utf8", Cells::Text, None),
    (ColumnType::Bool, "bool", Cells::Bool, None),
    (ColumnType::Json, "json", Cells::Document, None),
    (ColumnType::Int8, "int8", Cells::Integer, Some(Feature::IntegerColumns)),
    (ColumnType::Int16, "int16", Cells::Integer, Some(Feature::IntegerColumns)),
    (ColumnType::Int32, "int32", Cells::Integer, Some(Feature::IntegerColumns)),
    (ColumnType::UInt8, "uint8", Cells::Integer, Some(Feature::IntegerColumns)),
    (ColumnType::UInt16, "uint16", Cells::Integer, Some(Feature::IntegerColumns)),
    (ColumnType::UInt32, "uint32", Cells::Integer, Some(Feature::IntegerColumns)),
    (ColumnType::UInt64, "uint64", Cells::Integer, Some(Feature::IntegerColumns)),
    (ColumnType::Float32, "float32", Cells::Single, Some(Feature::Float32Columns)),
    (ColumnType::LargeUtf8, "large_utf8", Cells::Text, Some(Feature::LargeUtf8Columns)),
    (ColumnType::Utf8View, "utf8_view", Cells::Text, Some(Feature::Utf8ViewColumns)),
    (ColumnType::Null, "null", Cells::Integer, Some(Feature::NullColumns)),
    (ColumnType::Dictionary, "dictionary", Cells::Text, Some(Feature::DictionaryColumns)),
    (ColumnType::Binary, "binary", Cells::Bytes, Some(Feature::BinaryColumns)),
    (ColumnType::Date32, "date32", Cells::Date, Some(Feature::DateColumns)),
    (ColumnType::Point, "point", Cells::Shape(2), Some(Feature::ShapeColumns)),
    (ColumnType::Box, "box", Cells::Shape(4), Some(Feature::ShapeColumns)),
];

impl ColumnType {
    pub fn list_of(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    fn plain(&self) -> Option<&'static (Self, &'static str, Cells<'static>, Option<Feature>)> {
        PLAIN.iter().find(|plain| plain.0 == *self)
    }

    #[doc(hidden)]
    pub fn cells(&self) -> Cells<'_> {
        match self {
            Self::List(item) => Cells::List(item),
            Self::Vector(dimension) => Cells::Vector(usize::from(*dimension), Element::Float32),
            Self::VectorOf(dimension, element) => Cells::Vector(usize::from(*dimension), *element),
            Self::Decimal { scale, .. } => Cells::Decimal(*scale),
            Self::Timestamp { zone, .. } => Cells::Instant(zone.as_ref().is_some_and(|zone| zone != "UTC")),
            Self::Struct(fields) => Cells::Struct(fields),
            plain => plain.plain().map_or(Cells::Text, |plain| plain.2),
        }
    }

    pub(super) fn features(&self) -> Vec<Feature> {
        match self {
            Self::List(item) if **item == Self::Utf8 => Vec::new(),
            Self::List(item) => [vec![Feature::ListColumns], item.features()].concat(),
            Self::VectorOf(..) => vec![Feature::VectorElements],
            Self::Decimal { .. } => vec![Feature::DecimalColumns],
            Self::Timestamp { .. } => vec![Feature::TimestampColumns],
            Self::Struct(fields) => {
                fields.iter().flat_map(|field| field.column_type.features()).chain([Feature::StructColumns]).collect()
            }
            other => other.plain().and_then(|plain| plain.3).into_iter().collect(),
        }
    }

    /// The whole numbers that the type stores: of an integer itself, of a decimal its digits, of a timestamp its units.
    fn bounds(&self) -> RangeInclusive<i128> {
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=(1 << bits) - 1;
        match self {
            Self::Int8 => signed(8),
            Self::Int16 => signed(16),
            Self::Int32 => signed(32),
            Self::UInt8 => unsigned(8),
            Self::UInt16 => unsigned(16),
            Self::UInt32 => unsigned(32),
            Self::UInt64 => unsigned(64),
            Self::Decimal { precision, .. } => {
                let most = 10_i128.saturating_pow((*precision).into()) - 1;
                -most..=most
            }
            _ => signed(64),
        }
    }

    /// Whether a column of this type can hold a cell, as cases and the protocol write it. Any can hold null.
    pub fn holds(&self, cell: &Value) -> bool {
        let is_single = |item: &Value| item.as_f64().is_some_and(|number| (number as f32).is_finite());
        let is_special = || matches!(cell.as_str(), Some("NaN" | "Infinity" | "-Infinity"));
        let fits = |number: Option<i128>| number.is_some_and(|number| self.bounds().contains(&number));
        let items = |count: usize| cell.as_array().filter(|items| items.len() == count);
        cell.is_null()
            || match self.cells() {
                _ if *self == Self::Null => false,
                Cells::Bool => cell.is_boolean(),
                Cells::Integer => fits(cell.as_number().and_then(|number| number.as_i128())),
                Cells::Float => cell.is_number() || is_special(),
                Cells::Single => is_single(cell) || is_special(),
                Cells::Decimal(scale) => {
                    fits(cell.as_str().and_then(spelling::parse_decimal).and_then(|it| spelling::rescale(it, scale)))
                }
                Cells::Text => cell.is_string(),
                Cells::Bytes => cell.as_str().is_some_and(|text| hex::decode(text).is_ok()),
                Cells::Date => {
                    cell.as_str().and_then(spelling::parse_date).is_some_and(|it| spelling::date(it) == *cell)
                }
                Cells::Instant(_) => {
                    let unit = if let Self::Timestamp { unit, .. } = self { unit.nanos() } else { 1 };
                    // The parser also takes a month or an hour of one digit, which Arrow does not.
                    let is_padded = |text: &&str| text.as_bytes().get(16) == Some(&b':') && text.len() >= 19;
                    let nanos = cell.as_str().filter(is_padded).and_then(spelling::parse_instant);
                    fits(nanos.filter(|nanos| nanos % unit == 0).map(|nanos| nanos / unit))
                }
                Cells::Document => cell.as_str().is_some_and(|text| serde_json::from_str::<Value>(text).is_ok()),
                Cells::Shape(count) => items(count).is_some_and(|it| {
                    it.iter().all(Value::is_number) && (2..count).all(|high| it[high - 2].as_f64() < it[high].as_f64())
                }),
                Cells::List(item) => cell.as_array().is_some_and(|items| items.iter().all(|cell| item.holds(cell))),
                Cells::Vector(dimension, element) => items(dimension).is_some_and(|items| {
                    let is_allowed_null = |item: &Value| item.is_null() && matches!(self, Self::VectorOf(..));
                    let is_number = |item: &Value| item.as_f64().is_some_and(|number| element.holds(number));
                    items.iter().all(|it| is_allowed_null(it) || (is_number(it) && element.column_type().holds(it)))
                }),
                Cells::Struct(fields) => cell.as_object().is_some_and(|members| {
                    let holds = |field: &Column| members.get(&field.name).is_some_and(|it| field.column_type.holds(it));
                    members.len() == fields.len() && fields.iter().all(holds)
                }),
            }
    }

    fn parse(text: &str, depth: usize) -> Option<Self> {
        let inner = |text: &str| {
            let parsed = (depth < MAX_NESTING).then(|| Self::parse(text, depth + 1))?;
            parsed.filter(|inner| !matches!(inner, Self::Json | Self::Point | Self::Box))
        };
        let Some((outer, parameters)) = text.strip_suffix('>').and_then(|text| text.split_once('<')) else {
            return PLAIN.iter().find(|plain| plain.1 == text).map(|plain| plain.0.clone());
        };
        match (outer, split_parameters(parameters).as_slice()) {
            ("vector", [dimension]) => dimension.parse().ok().filter(|&dimension| dimension > 0).map(Self::Vector),
            ("vector", [dimension, element]) => {
                Some(Self::VectorOf(dimension.parse().ok().filter(|&dimension| dimension > 0)?, element.parse().ok()?))
            }
            ("list", [item]) => inner(item).map(Self::list_of),
            ("decimal", [precision, scale]) => {
                let (precision, scale): (u8, u8) = (precision.parse().ok()?, scale.parse().ok()?);
                (scale.max(1)..=spelling::MAX_DIGITS).contains(&precision).then_some(Self::Decimal { precision, scale })
            }
            ("timestamp", [unit]) => Some(Self::Timestamp { unit: unit.parse().ok()?, zone: None }),
            ("timestamp", [unit, zone]) if is_spelled_with(zone, "/_+-:") => {
                Some(Self::Timestamp { unit: unit.parse().ok()?, zone: Some((*zone).to_owned()) })
            }
            ("struct", fields) => {
                let mut parsed: Vec<Column> = Vec::new();
                for field in fields {
                    let (name, field_type) = field.split_once(':')?;
                    (is_spelled_with(name, "_") && Column::find(&parsed, name).is_none()).then_some(())?;
                    parsed.push(Column::new(name, inner(field_type.trim())?));
                }
                Some(Self::Struct(parsed))
            }
            _ => None,
        }
    }
}

fn is_spelled_with(word: &str, signs: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}

fn split_parameters(text: &str) -> Vec<&str> {
    let mut depth = 0_i64;
    let is_separator = |c: char| {
        depth += i64::from(c == '<') - i64::from(c == '>');
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).collect()
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Vector(dimension) => write!(f, "vector<{dimension}>"),
            Self::VectorOf(dimension, element) => write!(f, "vector<{dimension},{element}>"),
            Self::Decimal { precision, scale } => write!(f, "decimal<{precision},{scale}>"),
            Self::Timestamp { unit, zone: None } => write!(f, "timestamp<{unit}>"),
            Self::Timestamp { unit, zone: Some(zone) } => write!(f, "timestamp<{unit},{zone}>"),
            Self::Struct(fields) => {
                let fields: Vec<String> = fields.iter().map(|it| format!("{}:{}", it.name, it.column_type)).collect();
                write!(f, "struct<{}>", fields.join(","))
            }
            plain => f.write_str(plain.plain().ok_or(fmt::Error)?.1),
        }
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, 0).ok_or_else(|| {
            let plain: Vec<&str> = PLAIN.iter().map(|plain| plain.1).collect();
            let (text, plain) = (crate::wording::clip(text, 100), plain.join(", "));
            format!(
                "column type `{text}` is none of {plain}, decimal<P,S>, timestamp<UNIT>, timestamp<UNIT,ZONE>, \
                 vector<N>, vector<N,ELEMENT>, or list<T> or struct<NAME:T,...> of any but json, point and box"
            )
        })
    }
}

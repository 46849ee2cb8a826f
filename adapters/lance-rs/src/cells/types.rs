//! The Arrow field of each type of column.

use std::{collections::HashMap, sync::Arc};

use conformance_spec::model::{Column, ColumnType, Element, TimeUnit};
use lance::deps::arrow_schema::{self, DataType, Field};

use crate::fault::{Fault, Result};

const EXTENSION_NAME: &str = "ARROW:extension:name";

pub fn fields(columns: &[Column]) -> Result<Vec<Field>> {
    columns.iter().map(|column| field(&column.name, &column.column_type)).collect()
}

#[deny(clippy::wildcard_enum_match_arm)]
pub fn field(name: &str, column_type: &ColumnType) -> Result<Field> {
    let data_type = match column_type {
        ColumnType::Bool => DataType::Boolean,
        ColumnType::Int8 => DataType::Int8,
        ColumnType::Int16 => DataType::Int16,
        ColumnType::Int32 => DataType::Int32,
        ColumnType::Int64 => DataType::Int64,
        ColumnType::UInt8 => DataType::UInt8,
        ColumnType::UInt16 => DataType::UInt16,
        ColumnType::UInt32 => DataType::UInt32,
        ColumnType::UInt64 => DataType::UInt64,
        ColumnType::Float32 => DataType::Float32,
        ColumnType::Float64 => DataType::Float64,
        &ColumnType::Decimal { precision, scale } => {
            DataType::Decimal128(precision, scale.try_into().map_err(Fault::adapter)?)
        }
        ColumnType::Utf8 => DataType::Utf8,
        ColumnType::LargeUtf8 => DataType::LargeUtf8,
        ColumnType::Dictionary => DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8)),
        ColumnType::Binary => DataType::Binary,
        ColumnType::Date32 => DataType::Date32,
        ColumnType::Timestamp { unit, zone } => DataType::Timestamp(time_unit(*unit), zone.as_deref().map(Arc::from)),
        ColumnType::Json => return Ok(json_field(name)),
        ColumnType::List(item) => DataType::List(Arc::new(field("item", item)?)),
        &ColumnType::Vector(dimension) => DataType::new_fixed_size_list(DataType::Float32, dimension.into(), true),
        &ColumnType::VectorOf(dimension, element) => {
            let item = match element {
                Element::Float16 => DataType::Float16,
                other => field("item", &other.column_type())?.data_type().clone(),
            };
            DataType::new_fixed_size_list(item, dimension.into(), true)
        }
        ColumnType::Utf8View => DataType::Utf8View,
        ColumnType::Null => DataType::Null,
        ColumnType::Struct(members) => DataType::Struct(fields(members)?.into()),
        ColumnType::Point | ColumnType::Box => return Err(Fault::unsupported("Lance is built without `geo`")),
        _ => return Err(Fault::unsupported(format!("the adapter has no column type {column_type}"))),
    };
    Ok(Field::new(name, data_type, true))
}

fn time_unit(unit: TimeUnit) -> arrow_schema::TimeUnit {
    match unit {
        TimeUnit::Second => arrow_schema::TimeUnit::Second,
        TimeUnit::Millisecond => arrow_schema::TimeUnit::Millisecond,
        TimeUnit::Microsecond => arrow_schema::TimeUnit::Microsecond,
        TimeUnit::Nanosecond => arrow_schema::TimeUnit::Nanosecond,
    }
}

/// A column of JSON text, which Lance encodes when it writes.
pub fn json_field(name: &str) -> Field {
    let extension = HashMap::from([(EXTENSION_NAME.to_owned(), "arrow.json".to_owned())]);
    Field::new(name, DataType::Utf8, true).with_metadata(extension)
}

pub fn is_json(field: &Field) -> bool {
    field.metadata().get(EXTENSION_NAME).is_some_and(|name| name.ends_with(".json"))
}

//! An Arrow batch as rows. Arrow's casts spell the cells that are written as text.

use conformance_spec::model::Row;
use lance::deps::{
    arrow_array::{
        Array, ArrayRef, RecordBatch, StructArray,
        cast::AsArray,
        types::{Float64Type, Int64Type, UInt64Type},
    },
    arrow_schema::DataType,
    datafusion::arrow::compute::{CastOptions, cast_with_options},
};
use serde_json::Value;

use super::column;
use crate::fault::{Fault, Result};

pub fn to_rows(batch: &RecordBatch, names: &[String]) -> Result<Vec<Row>> {
    let mut rows = vec![Row::new(); batch.num_rows()];
    for name in names {
        for (row, cell) in rows.iter_mut().zip(to_cells(column(batch, name)?)?) {
            row.push(cell);
        }
    }
    Ok(rows)
}

pub fn to_cells(array: &dyn Array) -> Result<Vec<Value>> {
    Ok(match array.data_type() {
        DataType::Boolean => each(array.as_boolean(), Value::from),
        DataType::Int64 => each(array.as_primitive::<Int64Type>(), Value::from),
        DataType::UInt64 => each(array.as_primitive::<UInt64Type>(), Value::from),
        DataType::Float64 => each(array.as_primitive::<Float64Type>(), float_cell),
        DataType::Utf8 => each(array.as_string::<i32>(), Value::from),
        DataType::LargeBinary => each(array.as_binary::<i64>(), |bytes| hex::encode(bytes).into()),
        DataType::List(_) => lists(array.as_list::<i32>().iter())?,
        DataType::FixedSizeList(..) => lists(array.as_fixed_size_list().iter())?,
        DataType::Struct(_) => objects(array.as_struct())?,
        // Cells are in UTC, and a cast to text would spell them in the column's zone.
        DataType::Timestamp(unit, Some(_)) => {
            to_cells(&cast(&cast(array, &DataType::Int64)?, &DataType::Timestamp(*unit, None))?)?
        }
        other => to_cells(&cast(array, &type_of_cells(other)?)?)?,
    })
}

/// The type to cast to, for one that has no cells of its own.
fn type_of_cells(data_type: &DataType) -> Result<DataType> {
    Ok(match data_type {
        DataType::Int8 | DataType::Int16 | DataType::Int32 => DataType::Int64,
        DataType::UInt8 | DataType::UInt16 | DataType::UInt32 => DataType::UInt64,
        DataType::Float16 | DataType::Float32 => DataType::Float64,
        DataType::Binary => DataType::LargeBinary,
        DataType::LargeUtf8
        | DataType::Utf8View
        | DataType::Null
        | DataType::Dictionary(..)
        | DataType::Decimal128(..)
        | DataType::Date32
        | DataType::Timestamp(..) => DataType::Utf8,
        other => return Err(Fault::adapter(format!("the protocol has no cell of type {other}"))),
    })
}

fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).map_err(Fault::adapter)
}

fn each<T>(values: impl IntoIterator<Item = Option<T>>, to_cell: impl Fn(T) -> Value) -> Vec<Value> {
    values.into_iter().map(|value| value.map_or(Value::Null, &to_cell)).collect()
}

fn lists(lists: impl Iterator<Item = Option<ArrayRef>>) -> Result<Vec<Value>> {
    lists.map(|list| list.map_or(Ok(Value::Null), |items| Ok(to_cells(&items)?.into()))).collect()
}

fn objects(structs: &StructArray) -> Result<Vec<Value>> {
    let mut objects: Vec<_> = (0..structs.len()).map(|row| structs.is_valid(row).then(serde_json::Map::new)).collect();
    for (field, members) in structs.fields().iter().zip(structs.columns()) {
        for (object, member) in objects.iter_mut().zip(to_cells(members)?) {
            if let Some(object) = object {
                object.insert(field.name().clone(), member);
            }
        }
    }
    Ok(each(objects, Value::Object))
}

fn float_cell(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

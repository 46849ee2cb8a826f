//! The protocol's rows as Arrow batches, and back.

use std::{collections::HashMap, sync::Arc};

use conformance_spec::model::{ColumnType, Row};
use lance::deps::{
    arrow_array::{
        Array, ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, Int64Array, RecordBatch, RecordBatchIterator,
        RecordBatchReader, StringArray,
        builder::{ListBuilder, StringBuilder},
        cast::AsArray,
        types::{Float32Type, Float64Type, Int64Type, UInt64Type},
    },
    arrow_schema::{DataType, Field, Schema},
};
use serde_json::Value;

use crate::fault::{Fault, Result};

const EXTENSION_NAME: &str = "ARROW:extension:name";

/// The handshake lists no feature, so only the types of protocol 1 arrive.
pub fn field(name: &str, column_type: &ColumnType) -> Result<Field> {
    #[deny(clippy::wildcard_enum_match_arm)]
    let data_type = match column_type {
        ColumnType::Int64 => DataType::Int64,
        ColumnType::Float64 => DataType::Float64,
        ColumnType::Utf8 => DataType::Utf8,
        ColumnType::Bool => DataType::Boolean,
        ColumnType::Json => return Ok(json_field(name)),
        ColumnType::List(item) => DataType::List(Arc::new(field("item", item)?)),
        &ColumnType::Vector(dimension) => DataType::new_fixed_size_list(DataType::Float32, dimension.into(), true),
        _ => return Err(Fault::unsupported(format!("the adapter has no column type {column_type}"))),
    };
    Ok(Field::new(name, data_type, true))
}

/// A column of JSON text, which Lance encodes when it writes.
pub fn json_field(name: &str) -> Field {
    let extension = HashMap::from([(EXTENSION_NAME.to_owned(), "arrow.json".to_owned())]);
    Field::new(name, DataType::Utf8, true).with_metadata(extension)
}

pub fn is_json(field: &Field) -> bool {
    field.metadata().get(EXTENSION_NAME).is_some_and(|name| name.ends_with(".json"))
}

pub fn to_batch(fields: Vec<Field>, rows: &[Row]) -> Result<RecordBatch> {
    if let Some(row) = rows.iter().find(|row| row.len() != fields.len()) {
        return Err(Fault::adapter(format!("a row has {} cells for {} columns", row.len(), fields.len())));
    }
    let column = |(position, field): (usize, &Field)| {
        let cells = rows.iter().filter_map(|row| row.get(position));
        to_array(field.data_type(), cells)
            .ok_or_else(|| Fault::adapter(format!("a cell of `{}` is no {}", field.name(), field.data_type())))
    };
    let columns = fields.iter().enumerate().map(column).collect::<Result<_>>()?;
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).map_err(Fault::adapter)
}

pub fn reader(batch: RecordBatch) -> impl RecordBatchReader + Send + 'static {
    let schema = batch.schema();
    RecordBatchIterator::new([Ok(batch)], schema)
}

fn to_array<'a>(data_type: &DataType, cells: impl Iterator<Item = &'a Value>) -> Option<ArrayRef> {
    Some(match data_type {
        DataType::Int64 => Arc::new(Int64Array::from(read(cells, Value::as_i64)?)),
        DataType::Float64 => Arc::new(Float64Array::from(read(cells, float)?)),
        DataType::Utf8 => Arc::new(StringArray::from(read(cells, Value::as_str)?)),
        DataType::Boolean => Arc::new(BooleanArray::from(read(cells, Value::as_bool)?)),
        DataType::List(_) => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(read(cells, |cell| read(cell.as_array()?.iter(), Value::as_str))?);
            Arc::new(lists.finish())
        }
        &DataType::FixedSizeList(_, dimension) => {
            let vectors = read(cells, |cell| {
                let elements = cell.as_array().filter(|elements| Ok(elements.len()) == dimension.try_into())?;
                read(elements.iter(), |element| Some(float(element)? as f32))
            })?;
            Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(vectors, dimension))
        }
        _ => return None,
    })
}

/// `None` if a cell is neither null nor what `typed` reads.
fn read<'a, T>(
    cells: impl Iterator<Item = &'a Value>,
    typed: impl Fn(&'a Value) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    cells.map(|cell| if cell.is_null() { Some(None) } else { typed(cell).map(Some) }).collect()
}

fn float(cell: &Value) -> Option<f64> {
    cell.as_f64().or_else(|| cell.as_str()?.parse().ok())
}

pub fn column<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch.column_by_name(name).ok_or_else(|| Fault::adapter(format!("the batch has no column `{name}`")))
}

pub fn to_rows(batch: &RecordBatch, names: &[String]) -> Result<Vec<Row>> {
    let columns = names.iter().map(|name| column(batch, name)).collect::<Result<Vec<_>>>()?;
    (0..batch.num_rows()).map(|row| columns.iter().map(|column| to_cell(column, row)).collect()).collect()
}

pub fn to_cells(array: &dyn Array) -> Result<Vec<Value>> {
    (0..array.len()).map(|row| to_cell(array, row)).collect()
}

fn to_cell(array: &dyn Array, row: usize) -> Result<Value> {
    Ok(match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::UInt64 => array.as_primitive::<UInt64Type>().value(row).into(),
        DataType::Float32 => float_cell(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => float_cell(array.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).into(),
        DataType::LargeBinary => hex::encode(array.as_binary::<i64>().value(row)).into(),
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::List(_) => to_cells(&array.as_list::<i32>().value(row))?.into(),
        DataType::FixedSizeList(..) => to_cells(&array.as_fixed_size_list().value(row))?.into(),
        other => return Err(Fault::adapter(format!("the protocol has no cell of type {other}"))),
    })
}

fn float_cell(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

//! Rows as an Arrow batch. Arrow's casts parse the cells that are written as text.

use std::{iter, sync::Arc};

use conformance_spec::model::Row;
use lance::deps::{
    arrow_array::{
        ArrayRef, BinaryArray, BooleanArray, FixedSizeListArray, Float64Array, Int64Array, ListArray, RecordBatch,
        StringArray, StructArray, UInt64Array, new_null_array,
    },
    arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema},
    datafusion::arrow::{
        buffer::{NullBuffer, OffsetBuffer},
        compute::{CastOptions, cast_with_options},
    },
};
use serde_json::Value;

use crate::fault::{Fault, Result};

type Built = Result<ArrayRef, ArrowError>;

pub fn to_batch(fields: Vec<Field>, rows: &[Row]) -> Result<RecordBatch> {
    if let Some(row) = rows.iter().find(|row| row.len() != fields.len()) {
        return Err(Fault::adapter(format!("a row has {} cells for {} columns", row.len(), fields.len())));
    }
    let column = |(position, field): (usize, &Field)| {
        let cells: Vec<&Value> = rows.iter().filter_map(|row| row.get(position)).collect();
        to_array(field.data_type(), &cells).map_err(|cause| {
            Fault::adapter(format!("a cell of `{}` is no {}: {cause}", field.name(), field.data_type()))
        })
    };
    let columns = fields.iter().enumerate().map(column).collect::<Result<_>>()?;
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).map_err(Fault::adapter)
}

fn to_array(data_type: &DataType, cells: &[&Value]) -> Built {
    let plain: ArrayRef = match data_type {
        DataType::List(item) => return lists(item, cells),
        DataType::FixedSizeList(item, dimension) => return vectors(item, *dimension, cells),
        DataType::Struct(fields) => return structs(fields, cells),
        DataType::Null => return Ok(new_null_array(data_type, cells.len())),
        DataType::Boolean => Arc::new(BooleanArray::from(read(cells, Value::as_bool)?)),
        DataType::Binary => Arc::new(BinaryArray::from_iter(read(cells, |cell| hex::decode(cell.as_str()?).ok())?)),
        // Cells are in UTC, and a cast from text would read them in the column's zone.
        DataType::Timestamp(unit, Some(_)) => {
            cast(&to_array(&DataType::Timestamp(*unit, None), cells)?, &DataType::Int64)?
        }
        _ if data_type.is_signed_integer() => Arc::new(Int64Array::from(read(cells, Value::as_i64)?)),
        _ if data_type.is_unsigned_integer() => Arc::new(UInt64Array::from(read(cells, Value::as_u64)?)),
        _ if data_type.is_floating() => Arc::new(Float64Array::from(read(cells, float)?)),
        _ => Arc::new(StringArray::from(read(cells, Value::as_str)?)),
    };
    cast(&plain, data_type)
}

/// Arrow's default would make NULL of a value that does not fit.
fn cast(array: &ArrayRef, to: &DataType) -> Built {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

fn lists(item: &FieldRef, cells: &[&Value]) -> Built {
    let lists = read(cells, Value::as_array)?;
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, Vec::len)));
    let items: Vec<&Value> = lists.into_iter().flatten().flatten().collect();
    Ok(Arc::new(ListArray::try_new(item.clone(), offsets, to_array(item.data_type(), &items)?, nulls(cells))?))
}

fn vectors(item: &FieldRef, dimension: i32, cells: &[&Value]) -> Built {
    let length = usize::try_from(dimension).unwrap_or_default();
    let mut items = Vec::new();
    for vector in read(cells, |cell| cell.as_array().filter(|vector| vector.len() == length))? {
        match vector {
            Some(vector) => items.extend(vector),
            None => items.extend(iter::repeat_n(&Value::Null, length)),
        }
    }
    let items = to_array(item.data_type(), &items)?;
    Ok(Arc::new(FixedSizeListArray::try_new(item.clone(), dimension, items, nulls(cells))?))
}

fn structs(fields: &Fields, cells: &[&Value]) -> Built {
    let member = |field: &FieldRef| {
        let members = read(cells, |cell| cell.get(field.name()))?;
        let members: Vec<&Value> = members.into_iter().map(|member| member.unwrap_or(&Value::Null)).collect();
        to_array(field.data_type(), &members)
    };
    let members = fields.iter().map(member).collect::<Result<_, _>>()?;
    Ok(Arc::new(StructArray::try_new(fields.clone(), members, nulls(cells))?))
}

fn nulls(cells: &[&Value]) -> Option<NullBuffer> {
    cells.iter().any(|cell| cell.is_null()).then(|| cells.iter().map(|cell| !cell.is_null()).collect())
}

/// Fails if a cell is neither null nor what `typed` reads.
fn read<'a, T>(cells: &[&'a Value], typed: impl Fn(&'a Value) -> Option<T>) -> Result<Vec<Option<T>>, ArrowError> {
    let read_one = |&cell: &&'a Value| match cell {
        Value::Null => Ok(None),
        _ => typed(cell).map(Some).ok_or_else(|| ArrowError::ParseError(cell.to_string())),
    };
    cells.iter().map(read_one).collect()
}

fn float(cell: &Value) -> Option<f64> {
    cell.as_f64().or_else(|| cell.as_str()?.parse().ok())
}

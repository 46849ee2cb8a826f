//! A fragment: an Arrow batch, its rows' ids, and its deletion marks.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeListArray, Float64Array, Int64Array, RecordBatch, StringArray,
    builder::{ListBuilder, StringBuilder},
    cast::AsArray,
    types::{Float32Type, Float64Type, Int64Type},
};
use arrow_schema::DataType;
use conformance_spec::{ColumnType, table::Column};
use roaring::RoaringBitmap;

use crate::{Result, Value, refused};

pub(super) struct Fragment {
    pub id: u32,
    batch: RecordBatch,
    /// The stable id of each row. They are kept for every table, but only one that enables them indexes by them.
    pub row_ids: Vec<u64>,
    pub deleted: RoaringBitmap,
}

/// A row on its way into a fragment.
pub(super) struct NewRow {
    pub row_id: u64,
    pub values: Vec<Value>,
}

impl Fragment {
    pub fn new(id: u32, columns: &[Column], rows: &[NewRow]) -> Result<Self> {
        let arrays = columns.iter().enumerate().map(|(position, column)| {
            (&column.name, to_array(column.column_type, rows.iter().map(|row| &row.values[position])))
        });
        Ok(Self {
            id,
            batch: RecordBatch::try_from_iter(arrays).map_err(refused)?,
            row_ids: rows.iter().map(|row| row.row_id).collect(),
            deleted: RoaringBitmap::new(),
        })
    }

    pub fn live_rows(&self) -> u64 {
        self.row_ids.len() as u64 - self.deleted.len()
    }

    /// All rows, deleted ones too.
    pub fn rows(&self) -> impl Iterator<Item = StoredRow<'_>> {
        (0..self.row_ids.len() as u32).map(move |offset| StoredRow { fragment: self, offset })
    }
}

/// A row in its fragment.
#[derive(Clone, Copy)]
pub(super) struct StoredRow<'a> {
    pub fragment: &'a Fragment,
    offset: u32,
}

impl StoredRow<'_> {
    pub fn address(self) -> u64 {
        u64::from(self.fragment.id) << 32 | u64::from(self.offset)
    }

    pub fn row_id(self) -> u64 {
        self.fragment.row_ids[self.offset as usize]
    }

    pub fn is_live(self) -> bool {
        !self.fragment.deleted.contains(self.offset)
    }

    pub fn cell(self, column: usize) -> Value {
        value_at(self.fragment.batch.column(column), self.offset as usize)
    }

    pub fn copy(self) -> NewRow {
        let values = (0..self.fragment.batch.num_columns()).map(|column| self.cell(column));
        NewRow { row_id: self.row_id(), values: values.collect() }
    }
}

fn to_array<'a>(column_type: ColumnType, values: impl Iterator<Item = &'a Value>) -> ArrayRef {
    match column_type {
        ColumnType::Int64 => Arc::new(values.map(Value::as_int).collect::<Int64Array>()),
        ColumnType::Float64 => Arc::new(values.map(Value::as_float).collect::<Float64Array>()),
        ColumnType::Bool => Arc::new(values.map(Value::as_bool).collect::<BooleanArray>()),
        ColumnType::Utf8 | ColumnType::Json => Arc::new(values.map(Value::as_text).collect::<StringArray>()),
        ColumnType::Utf8List => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(values.map(|value| value.as_list().map(|items| items.iter().map(Value::as_text))));
            Arc::new(lists.finish())
        }
        ColumnType::Vector(dimension) => {
            let component = |item: &Value| item.as_float().map(|number| number as f32);
            let vectors = values.map(|value| value.as_list().map(|items| items.iter().map(component)));
            Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(vectors, dimension.into()))
        }
    }
}

fn value_at(array: &dyn Array, offset: usize) -> Value {
    let list = |items: ArrayRef| Value::List((0..items.len()).map(|item| value_at(&items, item)).collect());
    match array.data_type() {
        _ if array.is_null(offset) => Value::Null,
        DataType::Boolean => Value::Bool(array.as_boolean().value(offset)),
        DataType::Int64 => Value::Int(array.as_primitive::<Int64Type>().value(offset)),
        DataType::Float32 => Value::Float(array.as_primitive::<Float32Type>().value(offset).into()),
        DataType::Float64 => Value::Float(array.as_primitive::<Float64Type>().value(offset)),
        DataType::List(_) => list(array.as_list::<i32>().value(offset)),
        DataType::FixedSizeList(..) => list(array.as_fixed_size_list().value(offset)),
        _ => Value::Text(array.as_string::<i32>().value(offset).to_owned()),
    }
}

//! The protocol's columns and rows as Arrow's, and back.

mod from_arrow;
mod to_arrow;
mod types;

use lance::deps::arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};

pub use self::{
    from_arrow::{to_cells, to_rows},
    to_arrow::to_batch,
    types::{field, fields, is_json, json_field},
};
use crate::fault::{Fault, Result};

pub fn reader(batch: RecordBatch) -> impl RecordBatchReader + Send + 'static {
    let schema = batch.schema();
    RecordBatchIterator::new([Ok(batch)], schema)
}

pub fn column<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch.column_by_name(name).ok_or_else(|| Fault::adapter(format!("the batch has no column `{name}`")))
}

//! Rows in the types that a table has for their columns.

use conformance_spec::model::Row;
use lance::{
    Dataset,
    deps::{arrow_array::RecordBatch, arrow_schema::Field},
};

use crate::{
    cells,
    fault::{Fault, Result},
};

pub fn batch(dataset: &Dataset, names: &[String], rows: &[Row]) -> Result<RecordBatch> {
    cells::to_batch(names.iter().map(|name| field(dataset, name)).collect::<Result<_>>()?, rows)
}

/// A column as a writer supplies it: JSON is text, though the table stores it encoded.
pub fn field(dataset: &Dataset, name: &str) -> Result<Field> {
    let stored = dataset.schema().fields.iter().find(|field| field.name == name);
    let stored = Field::from(stored.ok_or_else(|| Fault::adapter(format!("there is no column `{name}`")))?);
    Ok(if cells::is_json(&stored) { cells::json_field(name) } else { stored })
}

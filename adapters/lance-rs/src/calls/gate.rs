//! Lance's gate is private. It shows in whether `load_indices` lists a segment.

use std::sync::Arc;

use conformance_spec::model::{ColumnType, CreateIndex, DataType, IndexType};
use lance::{Dataset, dataset::transaction::Operation, index::DatasetIndexExt};
use lance_index::scalar::registry::VALUE_COLUMN_NAME;
use lance_table::format::IndexMetadata;
use prost_types::Any;
use serde_json::{Value, json};

use super::{
    registry,
    scratch::{Files, Scratch, one_cell, one_value},
};
use crate::{
    fault::{Fault, Result},
    table::{index, write::commit},
};

/// A table of one segment, whose details are the call's.
pub struct Gate(Files);

impl Gate {
    pub async fn new(scratch: &Scratch<'_>, details: &Any) -> Result<Self> {
        // Before the gate, Lance replaces empty vector details by what it reads in the files.
        let (rows, index_type) = if registry::is_vector(details) {
            (one_cell(ColumnType::Vector(2), json!([0.0, 1.0]))?, IndexType::IvfFlat)
        } else {
            (one_value(DataType::Int64)?, IndexType::Btree)
        };
        let (kind, params) = index::params(&CreateIndex::new("index", VALUE_COLUMN_NAME, index_type), None)?;
        let mut files = scratch.train_as(kind, rows, params.as_ref()).await.map_err(Fault::in_set_up)?;
        files.segment.index_details = Some(Arc::new(details.clone()));
        Ok(Self(files))
    }

    /// Commits the segment with this version, and asks a new reader for it.
    pub async fn admits(&mut self, index_version: i32) -> Result<bool> {
        let Files { dataset, segment } = &mut self.0;
        let new_indices = vec![IndexMetadata { index_version, ..segment.clone() }];
        let operation = Operation::CreateIndex { new_indices, removed_indices: vec![segment.clone()] };
        commit(dataset, operation).await.map_err(Fault::in_set_up)?;
        Ok(!Dataset::open(dataset.uri()).await?.load_indices().await?.is_empty())
    }

    pub async fn refuse_if_hidden(&mut self) -> Result<()> {
        if self.admits(0).await? { Ok(()) } else { Err(Fault::refused("Lance lists no segment with these details")) }
    }
}

pub async fn ceiling(scratch: &Scratch<'_>, details: &Any) -> Result<Value> {
    let mut gate = Gate::new(scratch, details).await?;
    gate.refuse_if_hidden().await?;
    let (mut admitted, mut at_most) = (0, i32::MAX);
    while admitted < at_most {
        let middle = at_most - (at_most - admitted) / 2;
        if gate.admits(middle).await? {
            admitted = middle;
        } else {
            at_most = middle - 1;
        }
    }
    Ok(json!({ "ceiling": admitted }))
}

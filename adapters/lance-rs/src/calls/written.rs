//! The details that a build, a remap and an update of a JSON index return.

use std::sync::Arc;

use conformance_spec::model::{DataType, Documents};
use lance::deps::{
    arrow_array::{ArrayRef, RecordBatch, UInt64Array},
    arrow_schema::Schema,
    datafusion::{execution::SendableRecordBatchStream, physical_plan::stream::RecordBatchStreamAdapter},
};
use lance_core::{ROW_ADDR_FIELD, ROW_ID_FIELD, utils::row_addr_remap::RowAddrRemap};
use lance_index::scalar::TrainingCriteria;
use prost_types::Any;
use serde_json::{Value, json};

use super::{
    MIXED_TYPES,
    messages::shown,
    registry,
    scratch::{Scratch, json_column},
};
use crate::{
    fault::{Fault, Result},
    table::index::json_params,
};

/// The address of the first row after those of a scratch table.
const SECOND_FRAGMENT: u64 = 1 << 32;

pub async fn train_details(
    scratch: &Scratch<'_>,
    path: &str,
    target: &Any,
    data_type: Option<DataType>,
    documents: &Documents,
) -> Result<Value> {
    let params = json_params(path, registry::params_to_match(target).map_err(Fault::in_set_up)?, data_type);
    let built = scratch.train(json_column(documents)?, &params).await;
    with_target(built.map_err(|fault| fault.unsupported_if_it_says(MIXED_TYPES))?.details()?, target)
}

/// Remaps and updates, as far as the index offers each.
pub async fn rewrite_details(
    scratch: &Scratch<'_>,
    details: &Any,
    new_target: &Any,
    trained_on: Option<DataType>,
    documents: &Documents,
) -> Result<Value> {
    let (files, index) = scratch.wrapper(details, trained_on).await?;
    let remapped = if index.can_remap() {
        Some(index.remap(&RowAddrRemap::empty(), &files.empty_store()?).await?.index_details)
    } else {
        None
    };
    let rows = new_rows(documents, &index.update_criteria().data_criteria)?;
    let updated = match index.update(rows, &files.empty_store()?, None).await {
        Ok(created) => Some(created.index_details),
        Err(lance::Error::NotSupported { .. }) => None,
        Err(cause) => return Err(Fault::from(cause).unsupported_if_it_says(MIXED_TYPES)),
    };
    match (remapped, updated) {
        // The call has one right answer for both, so neither may stand for the other.
        (Some(remapped), Some(updated)) if remapped != updated => {
            Ok(json!({ "details": null, "after_remap": shown(&remapped), "after_update": shown(&updated) }))
        }
        (Some(rewritten), _) | (_, Some(rewritten)) => with_target(&rewritten, new_target),
        (None, None) => Err(Fault::unsupported("Lance neither remaps nor updates a JSON index over this target")),
    }
}

/// A real target writes details of its own choice. Unless they are the call's, another question was answered.
fn with_target(written: &Any, target: &Any) -> Result<Value> {
    match registry::target_of(written) {
        Some(own) if own != *target => Err(Fault::unsupported("Lance's target writes other details than the call's")),
        _ => Ok(json!({ "details": shown(written) })),
    }
}

fn new_rows(documents: &Documents, criteria: &TrainingCriteria) -> Result<SendableRecordBatchStream> {
    let values = json_column(documents)?;
    let addresses: ArrayRef =
        Arc::new(UInt64Array::from_iter_values((0..documents.len()).map(|offset| SECOND_FRAGMENT + offset as u64)));
    let (mut fields, mut columns) = (values.schema().fields().to_vec(), values.columns().to_vec());
    for (needed, field) in [(criteria.needs_row_ids, &ROW_ID_FIELD), (criteria.needs_row_addrs, &ROW_ADDR_FIELD)] {
        if needed {
            fields.push(Arc::new((**field).clone()));
            columns.push(addresses.clone());
        }
    }
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).map_err(Fault::adapter)?;
    Ok(Box::pin(RecordBatchStreamAdapter::new(batch.schema(), futures::stream::iter([Ok(batch)]))))
}

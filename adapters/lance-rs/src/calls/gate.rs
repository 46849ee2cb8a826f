//! Lance's gate is private. It shows in which of a table's segments `load_indices` lists.

use std::sync::Arc;

use conformance_spec::DataType;
use lance::{Dataset, dataset::transaction::Operation, index::DatasetIndexExt};
use lance_index::scalar::ScalarIndexParams;
use lance_table::format::IndexMetadata;
use prost_types::Any;
use serde_json::{Value, json};
use uuid::Uuid;

use super::scratch::{Files, Scratch, one_value};
use crate::{
    fault::{Fault, Result},
    table::write::commit,
};

/// Every version below this is tried, and the highest that the format can hold.
const VERSIONS_TRIED: i32 = 256;

pub async fn ceiling(scratch: &Scratch<'_>, details: &Any) -> Result<Value> {
    let listed = listed_versions(scratch, details, (0..VERSIONS_TRIED).chain([i32::MAX])).await?;
    match listed.into_iter().max() {
        None => Err(Fault::refused("Lance lists no segment with these details")),
        Some(highest) if highest == VERSIONS_TRIED - 1 => {
            Err(Fault::adapter("the ceiling is above the versions tried"))
        }
        Some(highest) => Ok(json!({ "ceiling": highest })),
    }
}

/// Whether Lance lists a segment with these details at the lowest version.
pub async fn admits(scratch: &Scratch<'_>, details: &Any) -> Result<bool> {
    Ok(!listed_versions(scratch, details, 0..1).await?.is_empty())
}

/// Commits one index for each version, and asks a new reader for them.
async fn listed_versions(
    scratch: &Scratch<'_>,
    details: &Any,
    versions: impl Iterator<Item = i32>,
) -> Result<Vec<i32>> {
    let trained = scratch.train(one_value(DataType::Int64)?, &ScalarIndexParams::default()).await;
    let Files { dataset, segment } = trained.map_err(Fault::in_set_up)?;
    let copy = |index_version| IndexMetadata {
        uuid: Uuid::new_v4(),
        name: format!("version_{index_version}"),
        index_details: Some(Arc::new(details.clone())),
        index_version,
        ..segment.clone()
    };
    let new_indices = versions.map(copy).collect();
    let operation = Operation::CreateIndex { new_indices, removed_indices: vec![segment] };
    commit(&dataset, operation).await.map_err(Fault::in_set_up)?;
    let listed = Dataset::open(dataset.uri()).await?.load_indices().await?;
    Ok(listed.iter().map(|segment| segment.index_version).collect())
}

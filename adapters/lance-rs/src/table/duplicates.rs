//! The search for duplicates, which is no scan.

use std::{collections::HashMap, sync::Arc};

use conformance_spec::model::{Answer, Duplicates};
use futures::TryStreamExt;
use lance::{
    Dataset,
    deps::arrow_array::{RecordBatch, cast::AsArray, types::UInt64Type},
    index::{DatasetIndexExt, vector::dedup::find_duplicate_pairs},
};
use serde_json::Value;

use crate::{cells, fault::Result};

pub async fn find(dataset: &Dataset, asked: &Duplicates, select: &[String]) -> Result<Answer> {
    let pairs = find_duplicate_pairs(Arc::new(dataset.clone()), &asked.column, asked.within).await?;
    let pairs: Vec<RecordBatch> = pairs.try_collect().await.map_err(lance::Error::from)?;
    let all = dataset.scan().project(select)?.with_row_id().try_into_batch().await?;
    let by_id = HashMap::<_, _>::from_iter(ids(&all, "_rowid").zip(cells::to_rows(&all, select)?));
    let paired = pairs.iter().flat_map(|batch| ids(batch, "row_id_a").chain(ids(batch, "row_id_b")));
    // A row that is gone comes out as NULL.
    let rows = paired.map(|id| by_id.get(&id).cloned().unwrap_or_else(|| vec![Value::Null; select.len()])).collect();
    let (field, segments) = (dataset.schema().field(&asked.column).map(|it| it.id), dataset.load_indices().await?);
    let used = segments.iter().find(|segment| segment.fields == field.as_slice()).map(|segment| segment.name.clone());
    Ok(Answer { rows, scores: None, indexes_used: Some(Vec::from_iter(used)) })
}

fn ids<'a>(batch: &'a RecordBatch, column: &str) -> impl Iterator<Item = u64> + use<'a> {
    let ids = batch.column_by_name(column).and_then(|it| it.as_primitive_opt::<UInt64Type>());
    ids.into_iter().flatten().flatten()
}

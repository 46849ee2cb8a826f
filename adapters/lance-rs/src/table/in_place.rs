//! Operations that change columns where their rows are. Lance writes files for each fragment, and the adapter commits.

use std::{collections::HashMap, sync::Arc};

use conformance_spec::model::RewriteColumns;
use futures::stream;
use lance::{
    Dataset,
    dataset::{
        fragment::FileFragment,
        transaction::{DataReplacementGroup, Operation, UpdateMode, UpdatedFragmentOffsets},
    },
    deps::{
        arrow_array::{ArrayRef, RecordBatch, UInt64Array},
        arrow_schema::{Field, Schema},
        datafusion::arrow::compute::{interleave, take},
    },
};
use lance_arrow::json::convert_json_columns;
use lance_core::{ROW_ADDR, ROW_ADDR_FIELD};
use serde_json::Value;

use super::{source, write::commit};
use crate::{
    cells,
    fault::{Fault, Result},
};

/// New values for the rows that have one of its keys.
struct Patch<'a> {
    key: &'a str,
    changed: &'a [String],
    keys: Vec<Value>,
    rows: RecordBatch,
}

impl<'a> Patch<'a> {
    fn new(dataset: &Dataset, request: &'a RewriteColumns) -> Result<Self> {
        let (key, changed) = request.columns.split_first().ok_or_else(|| Fault::adapter("there is no key column"))?;
        let rows = source::batch(dataset, &request.columns, &request.rows)?;
        Ok(Self { key, changed, keys: cells::to_cells(cells::column(&rows, key)?)?, rows })
    }

    /// For each row of `held`, the row of the patch that has its key.
    fn matches(&self, held: &RecordBatch) -> Result<Vec<Option<usize>>> {
        let position = |cell: &Value| self.keys.iter().position(|key| !key.is_null() && key == cell);
        Ok(cells::to_cells(cells::column(held, self.key)?)?.iter().map(position).collect())
    }

    async fn fragments(&self, dataset: &Dataset) -> Result<Vec<FileFragment>> {
        let mut touched = Vec::new();
        for fragment in dataset.get_fragments() {
            let held = fragment.scan().project(&[self.key])?.try_into_batch().await?;
            if self.matches(&held)?.iter().any(Option::is_some) {
                touched.push(fragment);
            }
        }
        Ok(touched)
    }
}

pub async fn rewrite_columns(dataset: &mut Dataset, request: &RewriteColumns) -> Result<()> {
    let patch = Patch::new(dataset, request)?;
    let (mut updated_fragments, mut fields_modified, mut offsets) = (Vec::new(), Vec::new(), HashMap::new());
    for mut fragment in patch.fragments(dataset).await? {
        let rows = cells::reader(patch.rows.clone());
        let rewritten = fragment.update_columns_with_offsets(rows, patch.key, patch.key).await?;
        offsets.insert(rewritten.fragment.id, rewritten.matched_offsets);
        updated_fragments.push(rewritten.fragment);
        fields_modified = rewritten.fields_modified;
    }
    if updated_fragments.is_empty() {
        return Ok(());
    }
    let operation = Operation::Update {
        updated_fragments,
        fields_modified,
        update_mode: Some(UpdateMode::RewriteColumns),
        // Without the offsets, the versions of the rows would not advance.
        updated_fragment_offsets: Some(UpdatedFragmentOffsets(offsets)),
        removed_fragment_ids: Vec::new(),
        new_fragments: Vec::new(),
        compacted_sstables: Vec::new(),
        fields_for_preserving_frag_bitmap: Vec::new(),
        inserted_rows_filter: None,
    };
    commit(dataset, operation).await
}

pub async fn replace_data(dataset: &mut Dataset, request: &RewriteColumns) -> Result<()> {
    let patch = Patch::new(dataset, request)?;
    let mut replacements = Vec::new();
    for fragment in patch.fragments(dataset).await? {
        replacements.push(write_replacement(&fragment, &patch).await?);
    }
    if replacements.is_empty() { Ok(()) } else { commit(dataset, Operation::DataReplacement { replacements }).await }
}

async fn write_replacement(fragment: &FileFragment, patch: &Patch<'_>) -> Result<DataReplacementGroup> {
    // A file has a place for each deleted row too.
    let old = fragment.scan().with_row_id().include_deleted_rows().try_into_batch().await?;
    let (from_old, from_patch) = (0, 1);
    let pick = |(row, matched): (usize, Option<usize>)| matched.map_or((from_old, row), |new| (from_patch, new));
    let picks: Vec<_> = patch.matches(&old)?.into_iter().enumerate().map(pick).collect();

    let names = columns_to_replace(fragment, patch.changed);
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for &name in &names {
        let mut values = cells::column(&old, name)?.clone();
        if patch.changed.iter().any(|changed| changed == name) {
            values = interleave(&[&values, cells::column(&patch.rows, name)?], &picks).map_err(Fault::adapter)?;
        }
        fields.push(source::field(fragment.dataset(), name)?);
        columns.push(values);
    }
    let new = stored_form(fields, columns)?;
    Ok(fragment.write_columns(stream::iter([Ok(new)]), &fragment.schema().project(&names)?).await?)
}

/// The changed columns, and all that share a file with one, since a file is replaced whole.
fn columns_to_replace<'a>(fragment: &'a FileFragment, changed: &[String]) -> Vec<&'a str> {
    let all = &fragment.schema().fields;
    let changed: Vec<i32> = all.iter().filter(|field| changed.contains(&field.name)).map(|field| field.id).collect();
    let files = fragment.metadata().files.iter().filter(|file| file.fields.iter().any(|id| changed.contains(id)));
    let replaced: Vec<i32> = files.flat_map(|file| file.fields.iter()).chain(&changed).copied().collect();
    all.iter().filter(|field| replaced.contains(&field.id)).map(|field| field.name.as_str()).collect()
}

pub async fn overlay(dataset: &mut Dataset, request: &RewriteColumns) -> Result<()> {
    let patch = Patch::new(dataset, request)?;
    let changed = dataset.schema().project(patch.changed)?;
    let mut groups = Vec::new();
    for fragment in patch.fragments(dataset).await? {
        let new_cells = cells_by_address(&fragment, &patch).await?;
        let mut writer = fragment.write_overlay(&changed).await.map_err(lance::Error::from)?;
        writer.write_batch(&new_cells).await.map_err(lance::Error::from)?;
        groups.extend(writer.finish().await.map_err(lance::Error::from)?);
    }
    if groups.is_empty() { Ok(()) } else { commit(dataset, Operation::DataOverlay { groups }).await }
}

/// The address and the new cells of each row of the fragment that changes.
async fn cells_by_address(fragment: &FileFragment, patch: &Patch<'_>) -> Result<RecordBatch> {
    let held = fragment.scan().project(&[patch.key])?.with_row_address().try_into_batch().await?;
    let matches = (0..).zip(patch.matches(&held)?).filter_map(|(row, new)| Some((row, new? as u64)));
    let (held_rows, patch_rows): (Vec<u64>, Vec<u64>) = matches.unzip();
    let rows_of = |batch: &RecordBatch, name: &str, rows: &[u64]| -> Result<ArrayRef> {
        take(cells::column(batch, name)?, &UInt64Array::from(rows.to_vec()), None).map_err(Fault::adapter)
    };
    let (mut fields, mut columns) = (vec![ROW_ADDR_FIELD.clone()], vec![rows_of(&held, ROW_ADDR, &held_rows)?]);
    for name in patch.changed {
        fields.push(source::field(fragment.dataset(), name)?);
        columns.push(rows_of(&patch.rows, name, &patch_rows)?);
    }
    stored_form(fields, columns)
}

/// The writers of single files take JSON only as the table stores it.
fn stored_form(fields: Vec<Field>, columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns);
    batch.and_then(|batch| convert_json_columns(&batch)).map_err(Fault::adapter)
}

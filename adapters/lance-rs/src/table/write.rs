//! Operations that write rows.

use std::sync::Arc;

use conformance_spec::model::{Append, Compact, Create, Delete, MergeInsert, RewriteColumns, Row, Update};
use lance::{
    Dataset,
    dataset::{
        CommitBuilder, MergeInsertBuilder, MergeInsertWriteMode, UpdateBuilder, WhenMatched, WhenNotMatched,
        WriteParams,
        optimize::{CompactionOptions, compact_files},
        transaction::{Operation, Transaction, UpdateMode},
    },
    deps::{arrow_array::RecordBatch, arrow_schema::Field},
};

use crate::{
    cells,
    fault::{Fault, Result},
};

pub async fn create(table: &str, create: &Create) -> Result<()> {
    let fields =
        create.columns.iter().map(|column| cells::field(&column.name, &column.column_type)).collect::<Result<_>>()?;
    let defaults = WriteParams::default();
    let params = WriteParams {
        max_rows_per_file: create.rows_per_fragment.unwrap_or(defaults.max_rows_per_file),
        enable_stable_row_ids: create.stable_row_ids,
        data_storage_version: create.file_version.as_deref().map(str::parse).transpose()?,
        ..defaults
    };
    Dataset::write(cells::reader(cells::to_batch(fields, &create.rows)?), table, Some(params)).await?;
    Ok(())
}

pub async fn append(mut dataset: Dataset, append: &Append) -> Result<()> {
    let names: Vec<String> = dataset.schema().fields.iter().map(|field| field.name.clone()).collect();
    let source = source(&dataset, &names, &append.rows)?;
    Ok(dataset.append(cells::reader(source), None).await?)
}

pub async fn delete(mut dataset: Dataset, delete: &Delete) -> Result<()> {
    dataset.delete(&delete.filter).await?;
    Ok(())
}

pub async fn update(dataset: Dataset, update: &Update) -> Result<()> {
    let dataset = Arc::new(dataset);
    let mut builder = UpdateBuilder::new(dataset.clone());
    if let Some(filter) = &update.filter {
        builder = builder.update_where(filter)?;
    }
    for (name, literal) in &update.set {
        let is_document = cells::is_json(&source_field(&dataset, name)?) && literal.starts_with('\'');
        builder = builder.set(name, &if is_document { format!("jsonb {literal}") } else { literal.clone() })?;
    }
    builder.build()?.execute().await?;
    Ok(())
}

pub async fn merge_insert(dataset: Dataset, merge: &MergeInsert) -> Result<()> {
    let source = source(&dataset, &merge.columns, &merge.rows)?;
    let job = MergeInsertBuilder::try_new(Arc::new(dataset), merge.on.clone())?
        .when_matched(WhenMatched::UpdateAll)
        .when_not_matched(if merge.insert { WhenNotMatched::InsertAll } else { WhenNotMatched::DoNothing })
        .write_mode(match merge.in_place {
            None => MergeInsertWriteMode::Auto,
            Some(true) => MergeInsertWriteMode::RewriteColumns,
            Some(false) => MergeInsertWriteMode::RewriteRows,
        })
        .try_build()?;
    job.execute_batches(vec![source]).await?;
    Ok(())
}

pub async fn rewrite_columns(dataset: Dataset, rewrite: &RewriteColumns) -> Result<()> {
    let key = rewrite.columns.first().ok_or_else(|| Fault::adapter("there is no key column"))?;
    let source = source(&dataset, &rewrite.columns, &rewrite.rows)?;
    let keys = cells::to_cells(cells::column(&source, key)?)?;
    let (mut updated_fragments, mut fields_modified) = (Vec::new(), Vec::new());
    for mut fragment in dataset.get_fragments() {
        let held = fragment.scan().project(&[key])?.try_into_batch().await?;
        if cells::to_cells(cells::column(&held, key)?)?.iter().any(|cell| !cell.is_null() && keys.contains(cell)) {
            let (rewritten, fields) = fragment.update_columns(cells::reader(source.clone()), key, key).await?;
            updated_fragments.push(rewritten);
            fields_modified = fields;
        }
    }
    if updated_fragments.is_empty() {
        return Ok(());
    }
    let operation = Operation::Update {
        updated_fragments,
        fields_modified,
        update_mode: Some(UpdateMode::RewriteColumns),
        removed_fragment_ids: Vec::new(),
        new_fragments: Vec::new(),
        compacted_sstables: Vec::new(),
        fields_for_preserving_frag_bitmap: Vec::new(),
        inserted_rows_filter: None,
        updated_fragment_offsets: None,
    };
    commit(&dataset, operation).await?;
    Ok(())
}

pub async fn compact(mut dataset: Dataset, compact: &Compact) -> Result<()> {
    let options = CompactionOptions { defer_index_remap: compact.defer_remap, ..CompactionOptions::default() };
    compact_files(&mut dataset, options, None).await?;
    Ok(())
}

pub async fn commit(dataset: &Dataset, operation: Operation) -> Result<Dataset> {
    let transaction = Transaction::new(dataset.version().version, operation, None);
    Ok(CommitBuilder::new(dataset.uri()).execute(transaction).await?)
}

fn source(dataset: &Dataset, names: &[String], rows: &[Row]) -> Result<RecordBatch> {
    cells::to_batch(names.iter().map(|name| source_field(dataset, name)).collect::<Result<_>>()?, rows)
}

/// A column as a writer supplies it: JSON is text, though the table stores it encoded.
fn source_field(dataset: &Dataset, name: &str) -> Result<Field> {
    let stored = dataset.schema().field(name).ok_or_else(|| Fault::adapter(format!("there is no column `{name}`")))?;
    let stored = Field::from(stored);
    Ok(if cells::is_json(&stored) { cells::json_field(name) } else { stored })
}

//! Operations that add, remove and move rows.

use std::sync::Arc;

use conformance_spec::model::{Append, Create, Delete, MergeDelete, MergeInsert, Update};
use lance::{
    Dataset,
    dataset::{
        CommitBuilder, MergeInsertBuilder, MergeInsertWriteMode, UpdateBuilder, WhenMatched, WhenNotMatched,
        WhenNotMatchedBySource, WriteDestination, WriteMode, WriteParams,
        transaction::{Operation, Transaction},
    },
};

use super::{options::Unread, source};
use crate::{cells, fault::Result};

pub async fn create(table: &str, create: &Create) -> Result<()> {
    write_table(table.into(), WriteMode::Create, create).await
}

pub async fn overwrite(dataset: &mut Dataset, create: &Create) -> Result<()> {
    write_table(Arc::new(dataset.clone()).into(), WriteMode::Overwrite, create).await?;
    Ok(dataset.checkout_latest().await?)
}

async fn write_table(destination: WriteDestination<'_>, mode: WriteMode, create: &Create) -> Result<()> {
    let mut fields = cells::fields(&create.columns)?;
    for key in fields.iter_mut().filter(|field| create.primary_key.contains(field.name())) {
        key.set_nullable(false);
        key.metadata_mut().insert("lance-schema:unenforced-primary-key".to_owned(), "true".to_owned());
    }
    let rows = cells::to_batch(fields, &create.rows)?;
    let defaults = WriteParams::default();
    let params = WriteParams {
        mode,
        max_rows_per_file: create.rows_per_fragment.unwrap_or(defaults.max_rows_per_file),
        enable_stable_row_ids: create.stable_row_ids,
        data_storage_version: create.file_version.as_deref().map(str::parse).transpose()?,
        ..defaults
    };
    Dataset::write(cells::reader(rows), destination, Some(params)).await?;
    Ok(())
}

pub async fn append(dataset: &mut Dataset, append: &Append) -> Result<()> {
    let all_columns = || dataset.schema().fields.iter().map(|field| field.name.clone()).collect();
    let rows = source::batch(dataset, &append.columns.clone().unwrap_or_else(all_columns), &append.rows)?;
    Ok(dataset.append(cells::reader(rows), None).await?)
}

pub async fn delete(dataset: &mut Dataset, delete: &Delete) -> Result<()> {
    dataset.delete(&delete.filter).await?;
    Ok(())
}

pub async fn update(dataset: &mut Dataset, update: &Update) -> Result<()> {
    let mut builder = UpdateBuilder::new(Arc::new(dataset.clone()));
    if let Some(filter) = &update.filter {
        builder = builder.update_where(filter)?;
    }
    for (name, literal) in &update.set {
        let is_document = cells::is_json(&source::field(dataset, name)?) && literal.starts_with('\'');
        builder = builder.set(name, &if is_document { format!("jsonb {literal}") } else { literal.clone() })?;
    }
    *dataset = Arc::unwrap_or_clone(builder.build()?.execute().await?.new_dataset);
    Ok(())
}

pub async fn merge_insert(dataset: &mut Dataset, merge: &MergeInsert) -> Result<()> {
    let field = |name: &String| match merge.source_types.get(name) {
        Some(given) => cells::field(name, given),
        None => source::field(dataset, name),
    };
    let rows = cells::to_batch(merge.columns.iter().map(field).collect::<Result<_>>()?, &merge.rows)?;
    let mut options = Unread::of(&merge.options);
    let uses_index = options.take("use_index")?.unwrap_or(true);
    options.finish()?;
    let (matched, not_in_source) = match merge.delete {
        None => (WhenMatched::UpdateAll, WhenNotMatchedBySource::Keep),
        Some(MergeDelete::Matched) => (WhenMatched::Delete, WhenNotMatchedBySource::Keep),
        Some(MergeDelete::NotInSource) => (WhenMatched::UpdateAll, WhenNotMatchedBySource::Delete),
    };
    let job = MergeInsertBuilder::try_new(Arc::new(dataset.clone()), merge.on.clone())?
        .use_index(uses_index)
        .when_matched(matched)
        .when_not_matched(if merge.insert { WhenNotMatched::InsertAll } else { WhenNotMatched::DoNothing })
        .when_not_matched_by_source(not_in_source)
        .write_mode(match merge.in_place {
            None => MergeInsertWriteMode::Auto,
            Some(true) => MergeInsertWriteMode::RewriteColumns,
            Some(false) => MergeInsertWriteMode::RewriteRows,
        })
        .try_build()?;
    let (merged, _) = job.execute_batches(vec![rows]).await?;
    *dataset = Arc::unwrap_or_clone(merged);
    Ok(())
}

/// Commits what was prepared at the version of `dataset`, which then moves to the newest.
pub async fn commit(dataset: &mut Dataset, operation: Operation) -> Result<()> {
    let transaction = Transaction::new(dataset.version().version, operation, None);
    CommitBuilder::new(Arc::new(dataset.clone())).execute(transaction).await?;
    Ok(dataset.checkout_latest().await?)
}

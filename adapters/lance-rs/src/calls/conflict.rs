//! Lance's check of a late transaction against another. Both name fragments of a real table, and neither commits.

use conformance_spec::model::{ColumnType, Commit, CommitKind, Conflict};
use lance::{
    dataset::{
        WriteParams,
        transaction::{DataOverlayGroup, DataReplacementGroup, Operation, RewriteGroup, Transaction},
    },
    index::DatasetIndexExt,
    io::commit::conflict_resolver::TransactionRebase,
};
use lance_index::scalar::{ScalarIndexParams, registry::VALUE_COLUMN_NAME};
use lance_table::format::{Fragment, IndexMetadata};
use serde_json::{Value, json};
use uuid::Uuid;

use super::scratch::{Files, Scratch};
use crate::{
    cells,
    fault::{Fault, Result},
};

/// More fragments than any call names.
const FRAGMENTS: u32 = 8;

pub async fn conflict(scratch: &Scratch<'_>, late: &Commit, between: &Commit, stable_row_ids: bool) -> Result<Value> {
    if late.writes_reuse_index || between.writes_reuse_index {
        return Err(Fault::unsupported("Lance's check does not tell whether a reuse index is rebased"));
    }
    if !matches!(late.kind, CommitKind::CreateIndex | CommitKind::Rewrite) {
        return Err(Fault::unsupported(format!("Lance's check does not tell whether a late {} is rebased", late.kind)));
    }
    let table = indexed_table(scratch, stable_row_ids).await.map_err(Fault::in_set_up)?;
    let version = table.dataset.version().version;
    let late = Transaction::new(version, operation(&table, late, "late")?, None);
    let between = Transaction::new(version, operation(&table, between, "between")?, None);
    let mut rebase = TransactionRebase::try_new(&table.dataset, late, None).await?;
    rebase.load_current_lineage(&table.dataset).await?;
    let conflict = match rebase.check_txn(&between, version + 1) {
        Ok(()) => Conflict::None,
        Err(lance::Error::RetryableCommitConflict { .. }) => Conflict::Retry,
        Err(lance::Error::IncompatibleTransaction { .. }) => Conflict::Incompatible,
        Err(other) => return Err(other.into()),
    };
    Ok(json!({ "conflict": conflict }))
}

async fn indexed_table(scratch: &Scratch<'_>, enable_stable_row_ids: bool) -> Result<Files> {
    let rows: Vec<_> = (0..FRAGMENTS).map(|value| vec![json!(value)]).collect();
    let rows = cells::to_batch(vec![cells::field(VALUE_COLUMN_NAME, &ColumnType::Int64)?], &rows)?;
    let layout = WriteParams { max_rows_per_file: 1, enable_stable_row_ids, ..WriteParams::default() };
    let mut dataset = scratch.table(rows, Some(layout)).await?;
    let btree = ScalarIndexParams::default();
    let segment =
        dataset.create_index(&[VALUE_COLUMN_NAME], lance_index::IndexType::Scalar, None, &btree, true).await?;
    Ok(Files { dataset, segment })
}

#[deny(clippy::wildcard_enum_match_arm)]
fn operation(table: &Files, commit: &Commit, index_name: &str) -> Result<Operation> {
    let all = table.dataset.fragments();
    let fragment = |&id: &u32| {
        all.get(id as usize).cloned().ok_or_else(|| Fault::unsupported(format!("the table has no fragment {id}")))
    };
    let fragments: Vec<Fragment> = commit.fragments.iter().map(fragment).collect::<Result<_>>()?;
    let fields = commit.fields.iter().map(|&id| i32::try_from(id).map_err(Fault::adapter));
    let fields: Vec<i32> = fields.collect::<Result<_>>()?;
    let schema = table.dataset.schema().clone();
    Ok(match commit.kind {
        CommitKind::Append => Operation::Append { fragments: Vec::new() },
        CommitKind::Delete => Operation::Delete {
            updated_fragments: fragments,
            deleted_fragment_ids: Vec::new(),
            predicate: String::new(),
        },
        CommitKind::Update => Operation::Update {
            updated_fragments: fragments,
            fields_modified: commit.fields.clone(),
            update_mode: None,
            updated_fragment_offsets: None,
            removed_fragment_ids: Vec::new(),
            new_fragments: Vec::new(),
            compacted_sstables: Vec::new(),
            fields_for_preserving_frag_bitmap: Vec::new(),
            inserted_rows_filter: None,
        },
        CommitKind::DataReplacement => {
            let replacement = |fragment: Fragment| {
                let mut file = fragment.files.into_iter().next()?;
                file.fields = fields.iter().copied().collect();
                Some(DataReplacementGroup(fragment.id, file))
            };
            Operation::DataReplacement { replacements: fragments.into_iter().filter_map(replacement).collect() }
        }
        CommitKind::Overlay => {
            let group = |fragment: &Fragment| DataOverlayGroup { fragment_id: fragment.id, overlays: Vec::new() };
            Operation::DataOverlay { groups: fragments.iter().map(group).collect() }
        }
        CommitKind::CreateIndex => {
            let segment = IndexMetadata {
                uuid: Uuid::new_v4(),
                name: index_name.to_owned(),
                fields,
                fragment_bitmap: Some(commit.fragments.iter().collect()),
                ..table.segment.clone()
            };
            Operation::CreateIndex { new_indices: vec![segment], removed_indices: Vec::new() }
        }
        CommitKind::Rewrite => Operation::Rewrite {
            groups: vec![RewriteGroup { old_fragments: fragments, new_fragments: Vec::new() }],
            rewritten_indices: Vec::new(),
            frag_reuse_index: None,
        },
        CommitKind::Merge => Operation::Merge { fragments: all.to_vec(), schema, preserves_nullability: true },
        CommitKind::Project => Operation::Project { schema, preserves_nullability: true },
        CommitKind::Overwrite => {
            Operation::Overwrite { fragments: Vec::new(), schema, config_upsert_values: None, initial_bases: None }
        }
        CommitKind::Restore => Operation::Restore { version: 1 },
        CommitKind::UpdateMemWalState => Operation::UpdateMemWalState { compacted_sstables: Vec::new() },
        _ => return Err(Fault::unsupported(format!("the adapter has no transaction {}", commit.kind))),
    })
}

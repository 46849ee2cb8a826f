//! The ingredients of every step but a query.

use conformance_spec::model::{ColumnType, Create, CreateIndex, MergeInsert, OptimizeMode, Step};

use super::{Ingredients, Role::*, STABLE_IDS, kind_of};

pub(super) fn note(all: &mut Ingredients, step: &Step) {
    if let Some(word) = upheaval(step) {
        all.add(word, Upheaval);
    }
    if let Step::Race { step: late, .. } = step {
        all.add("race", Setting);
        all.add(late_write(late), Manner);
    }
    match step.inner() {
        Step::Create(create) => {
            all.add_if(create.stable_row_ids, STABLE_IDS, Background);
            all.add_if(!create.primary_key.is_empty(), "primary-key", Setting);
            note_table(all, create);
        }
        Step::Append(_) => all.add("append", Lesser),
        Step::Delete(delete) => {
            all.add("delete", Lesser);
            delete.route.iter().for_each(|route| all.add(route.name(), Setting));
        }
        Step::DropIndex(_) => all.add("drop-index", Lesser),
        Step::RewriteColumns(_) => all.add("rewrite", Background),
        // What the shrinker can put in their place.
        Step::ReplaceData(_) | Step::Overlay(_) => all.add("in-place", Background),
        Step::Maintain(_) => {
            all.add("compact", Background);
            note_any_optimize(all);
        }
        Step::MergeInsert(merge) => note_merge(all, merge),
        Step::CreateIndex(index) => note_build(all, index),
        Step::Open(open) => {
            all.add("handle", Background);
            all.add_if(open.session.is_some(), "session", Setting);
        }
        Step::Segments(_) => all.add("segments", Setting),
        Step::Optimize(optimize) => {
            match optimize.mode {
                OptimizeMode::Delta => all.add("delta", Manner),
                OptimizeMode::Merge => all.add("merge-segments", Manner),
                OptimizeMode::Default => note_any_optimize(all),
            }
            all.add_if(optimize.max_rows_per_segment.or(optimize.max_rows_per_task).is_some(), "row-limit", Setting);
            all.add_if(optimize.retrain, "retrain", Setting);
        }
        Step::Compact(compact) => {
            all.add_if(compact.repack, "repack", Setting);
            all.add_if(compact.binary_copy, "binary-copy", Setting);
        }
        _ => {}
    }
}

/// The engine chooses whether it adds a delta or merges.
fn note_any_optimize(all: &mut Ingredients) {
    ["optimize", "delta", "merge-segments"].into_iter().for_each(|word| all.add(word, Background));
}

fn upheaval(step: &Step) -> Option<&'static str> {
    match step.inner() {
        Step::RewriteColumns(_) | Step::MergeInsert(MergeInsert { in_place: Some(true), .. }) => Some("in-place"),
        Step::Update(_) | Step::MergeInsert(_) => Some("update"),
        Step::Optimize(_) => Some("optimize"),
        Step::Compact(compact) => Some(if compact.defer_remap { "deferred-compact" } else { "compact" }),
        Step::Create(_) | Step::Append(_) | Step::Delete(_) | Step::CreateIndex(_) | Step::DropIndex(_) => None,
        other => op_of(other),
    }
}

fn op_of(write: &Step) -> Option<&'static str> {
    Some(write.write_request()?.op())
}

/// Finer than its part in a cause.
pub fn name_of_write(step: &Step) -> &'static str {
    match step.inner() {
        Step::Optimize(optimize) if optimize.max_rows_per_segment.or(optimize.max_rows_per_task).is_some() => "split",
        Step::Optimize(optimize) if optimize.mode == OptimizeMode::Delta => "delta",
        Step::RewriteColumns(_) => "rewrite",
        write => upheaval(write).or_else(|| op_of(write)).unwrap_or_default(),
    }
}

fn late_write(step: &Step) -> &'static str {
    match step {
        Step::Append(_) => "late-append",
        Step::CreateIndex(_) => "late-build",
        Step::DropIndex(_) => "late-drop",
        Step::Optimize(_) => "late-optimize",
        Step::Compact(_) | Step::Maintain(_) => "late-compact",
        Step::AddColumn(_) | Step::DropColumn(_) | Step::RenameColumn(_) | Step::CastColumn(_) => "late-alter",
        _ => "late-change",
    }
}

fn note_table(all: &mut Ingredients, create: &Create) {
    use ColumnType::*;
    for (at, column) in create.columns.iter().enumerate() {
        match column.column_type {
            Int8 | Int16 | Int32 => all.add("narrow", Nuance),
            UInt8 | UInt16 | UInt32 | UInt64 => all.add("unsigned", Nuance),
            Decimal { .. } => all.add("decimal", Nuance),
            Binary => all.add("binary", Nuance),
            Date32 => all.add("date", Nuance),
            Timestamp { zone: None, .. } => all.add("timestamp", Nuance),
            Timestamp { .. } => all.add("zoned", Nuance),
            Dictionary => all.add("dictionary", Setting),
            Struct(_) => all.add("struct", Setting),
            VectorOf(_, element) => all.add(element.name(), Nuance),
            List(_) => all.add("list", Nuance),
            Float32 | Float64 => {
                all.add("float", Nuance);
                all.add_if(create.rows.iter().any(|row| row.get(at).is_some_and(|it| it == "NaN")), "nan", Background);
            }
            _ => {}
        }
    }
}

fn note_merge(all: &mut Ingredients, merge: &MergeInsert) {
    let is_key = |at: usize| merge.columns.get(at).is_some_and(|column| merge.on.contains(column));
    let has_null_key =
        merge.rows.iter().any(|row| row.iter().enumerate().any(|(at, cell)| is_key(at) && cell.is_null()));
    all.add("merge", Background);
    all.add_if(merge.insert, "upsert", Manner);
    all.add_if(merge.delete.is_some(), "merge-delete", Setting);
    all.add_if(has_null_key, "null-key", Manner);
    all.add_if(!is_key(0), "key-not-first", Manner);
}

fn note_build(all: &mut Ingredients, index: &CreateIndex) {
    all.indexes.insert(kind_of(index));
    all.index_types.extend([index.index_type, index.storage()]);
    all.add_if(!index.train, "untrained", Lesser);
    all.add_if(index.fragments.is_some(), "split-build", Manner);
    all.add_if(index.merged, "merged-build", Setting);
    all.add_if(!index.tokenizer.is_empty(), "tokenizer", Setting);
    all.add_if(!index.options.is_empty(), "options", Setting);
    if let Some(metric) = index.metric {
        all.add(metric.name(), Setting);
    }
}

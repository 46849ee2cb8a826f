//! `spec/commit.md`: what becomes of a commit that others have overtaken.

use conformance_spec::model::{Commit, CommitKind as Kind, Conflict};

/// COM-4 to COM-9, and the table above them.
pub fn conflict(late: &Commit, between: &Commit, stable_row_ids: bool) -> Conflict {
    let share = |a: &[u32], b: &[u32]| a.iter().any(|id| b.contains(id));
    let overlap = share(&late.fragments, &between.fragments);
    let both_write_reuse_index = late.writes_reuse_index && between.writes_reuse_index;
    let when = |holds: bool, conflict: Conflict| if holds { conflict } else { Conflict::None };
    let loses_addresses = |rewrite: &Commit| overlap && !stable_row_ids && !rewrite.writes_reuse_index;
    match (late.kind, between.kind) {
        (Kind::Overwrite, Kind::Overwrite) => Conflict::Retry,
        (Kind::Overwrite | Kind::Restore, _) => Conflict::None,
        (_, Kind::Overwrite | Kind::Restore) | (Kind::CreateIndex, Kind::UpdateMemWalState) => Conflict::Incompatible,
        (Kind::CreateIndex | Kind::Rewrite, Kind::CreateIndex) if both_write_reuse_index => Conflict::Rebase,
        (Kind::CreateIndex, Kind::Rewrite) => when(loses_addresses(between), Conflict::Retry),
        (Kind::CreateIndex, Kind::DataReplacement) => {
            when(overlap && share(&late.fields, &between.fields), Conflict::Retry)
        }
        (Kind::Rewrite, Kind::CreateIndex) => when(loses_addresses(late), Conflict::Retry),
        (Kind::Rewrite, Kind::Rewrite) => when(overlap || both_write_reuse_index, Conflict::Retry),
        (Kind::CreateIndex | Kind::Append, _) | (_, Kind::CreateIndex) => Conflict::None,
        (Kind::Merge, _) | (_, Kind::Merge) | (Kind::Project, Kind::Project) => Conflict::Retry,
        _ => when(overlap, Conflict::Retry),
    }
}

/// COM-1: the version on which a late change of rows is carried out. On its own, it would undo what came between.
pub fn redone_on(_read: u64, newest: u64) -> u64 {
    newest
}

/// COM-3: whether late upkeep of an index may be committed, given the segments that it saw and those that there are.
pub fn upkeep_stands(seen: &[u64], current: &[u64]) -> bool {
    seen.iter().all(|uuid| current.contains(uuid))
}

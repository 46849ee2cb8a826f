//! Whether a write was done as the step asked. If not, right rows afterwards prove nothing.

use conformance_spec::model::{MergeInsert, Optimize, OptimizeMode, SegmentState, Step, TableState};

/// Whether [`deviation`] has anything to say about the step.
#[deny(clippy::wildcard_enum_match_arm)]
pub fn is_prescribed(step: &Step) -> bool {
    match step {
        Step::MergeInsert(merge) => merge.in_place.is_some(),
        Step::Optimize(optimize) => optimize.mode != OptimizeMode::Default,
        Step::Create(_)
        | Step::Append(_)
        | Step::Delete(_)
        | Step::Update(_)
        | Step::CreateIndex(_)
        | Step::DropIndex(_) => false,
        Step::Query(_)
        | Step::Segments(_)
        | Step::Plant(_)
        | Step::Attempt { .. }
        | Step::Insist { .. }
        | Step::SwapRoles {} => false,
        Step::RewriteColumns(_) | Step::Compact(_) => true,
        // A step that nobody has thought about here must not pass.
        _ => true,
    }
}

/// How the step was done instead. With `may_skip`, some segment may be unreadable, and must then be left alone.
pub fn deviation(step: &Step, before: &TableState, after: &TableState, may_skip: bool) -> Option<&'static str> {
    let has_moved_rows = before.fragments.iter().any(|fragment| !after.fragments.contains(fragment));
    let live_rows = |state: &TableState| state.fragments.iter().map(|fragment| fragment.live_rows).sum::<u64>();
    match step {
        Step::RewriteColumns(_) | Step::MergeInsert(MergeInsert { in_place: Some(true), .. }) => {
            has_moved_rows.then_some("the rows were moved, not patched in place")
        }
        Step::MergeInsert(merge) => {
            let has_only_inserted = live_rows(after) == live_rows(before) + merge.rows.len() as u64;
            (!has_moved_rows && !has_only_inserted).then_some("the rows were patched in place, not moved")
        }
        Step::Optimize(_) if !may_skip && covers_less_than_all(after) => Some("optimize left fragments uncovered"),
        Step::Optimize(Optimize { mode: OptimizeMode::Delta, .. }) => {
            let is_gone = |old: &SegmentState| after.segments.iter().all(|segment| segment.uuid != old.uuid);
            in_use(before).any(is_gone).then_some("the delta was merged into an older segment")
        }
        Step::Optimize(_) => {
            let has_sibling =
                |segment: &SegmentState| in_use(after).filter(|other| other.index == segment.index).count() > 1;
            (!may_skip && in_use(after).any(has_sibling)).then_some("the merge left several segments")
        }
        Step::Compact(_) if !has_moved_rows => {
            (!may_skip && has_neighbours_to_join(before)).then_some("the compaction rewrote nothing")
        }
        Step::Compact(compact) => {
            let is_rewritten = |segment: &SegmentState| before.segments.iter().all(|old| old.uuid != segment.uuid);
            let has_remapped = !after.remap_pending && after.segments.iter().any(is_rewritten);
            (compact.defer_remap && has_remapped).then_some("the remap was not deferred")
        }
        _ => Some("nothing checks how this step was done"),
    }
}

/// The segments that cover some current fragment.
fn in_use(state: &TableState) -> impl Iterator<Item = &SegmentState> {
    let is_current = |id: &u32| state.fragments.iter().any(|fragment| fragment.id == *id);
    state.segments.iter().filter(move |segment| segment.coverage.iter().any(is_current))
}

/// While a remap is pending, stored coverage may still name the old fragments, so nothing can be told from it.
fn covers_less_than_all(state: &TableState) -> bool {
    let covers = |index: &str, id: u32| state.segments.iter().any(|s| s.index == index && s.coverage.contains(&id));
    let lags = |segment: &SegmentState| state.fragments.iter().any(|fragment| !covers(&segment.index, fragment.id));
    !state.remap_pending && state.segments.iter().any(lags)
}

/// Whether two adjacent fragments belong to the same segments, so that nothing keeps a compaction from joining them.
fn has_neighbours_to_join(state: &TableState) -> bool {
    let alike = |a: u32, b: u32| state.segments.iter().all(|s| s.coverage.contains(&a) == s.coverage.contains(&b));
    !state.remap_pending && state.fragments.windows(2).any(|pair| alike(pair[0].id, pair[1].id))
}

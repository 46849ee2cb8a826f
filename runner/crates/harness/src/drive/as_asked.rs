//! Whether a write was done as the step asked. If not, right rows afterwards prove nothing.

use conformance_spec::model::{
    Compact, CreateIndex, DetailsType, FragmentState, MergeInsert, Optimize, OptimizeMode, SegmentState, Step,
    TableState,
};

use crate::compare::segments::names;

/// Why a step may rightly do less than it would otherwise.
#[derive(Clone, Copy)]
pub struct Leeway {
    /// Some segment may be unreadable, and must then be left alone.
    pub may_skip: bool,
    /// The writer saw an older version, in which there was other work to do.
    pub is_late: bool,
}

/// Whether [`deviation`] has anything to say about the step.
pub fn is_prescribed(step: &Step) -> bool {
    match step {
        Step::MergeInsert(merge) => merge.in_place.is_some(),
        Step::Optimize(optimize) => {
            optimize.mode != OptimizeMode::Default || optimize.max_rows_per_segment.is_some() || optimize.retrain
        }
        Step::CreateIndex(create) => create.fragments.is_some(),
        Step::Create(_)
        | Step::Append(_)
        | Step::Delete(_)
        | Step::Update(_)
        | Step::DropIndex(_)
        | Step::AddColumn(_)
        | Step::DropColumn(_)
        | Step::RenameColumn(_)
        | Step::CastColumn(_)
        | Step::Overwrite(_)
        | Step::Recreate(_)
        | Step::Restore(_)
        | Step::Cleanup(_)
        | Step::Branch(_)
        | Step::Clone(_)
        | Step::Tag(_) => false,
        Step::Open(_)
        | Step::Query(_)
        | Step::Segments(_)
        | Step::Layout(_)
        | Step::Plant(_)
        | Step::Attempt { .. }
        | Step::Insist { .. }
        | Step::Race { .. }
        | Step::SwapRoles {} => false,
        Step::RewriteColumns(_) | Step::ReplaceData(_) | Step::Overlay(_) | Step::Compact(_) | Step::Maintain(_) => {
            true
        }
    }
}

/// How the step was done instead.
pub fn deviation(step: &Step, before: &TableState, after: &TableState, leeway: Leeway) -> Option<&'static str> {
    let has_moved_rows = before.fragments.iter().any(|fragment| !after.fragments.contains(fragment));
    let live_rows = |state: &TableState| state.fragments.iter().map(|fragment| fragment.live_rows).sum::<u64>();
    match step {
        Step::RewriteColumns(_)
        | Step::ReplaceData(_)
        | Step::Overlay(_)
        | Step::MergeInsert(MergeInsert { in_place: Some(true), .. }) => {
            has_moved_rows.then_some("the rows were moved, not patched in place")
        }
        Step::Compact(compact) if compact.repack => has_moved_rows.then_some("the rows were moved, not repacked"),
        Step::Compact(compact) if has_moved_rows => of_compaction(compact, before, after),
        _ if leeway.is_late => None,
        Step::CreateIndex(create) => is_split_otherwise(create, after).then_some("the build was split in another way"),
        Step::MergeInsert(merge) => {
            let has_only_inserted = live_rows(after) == live_rows(before) + merge.rows.len() as u64;
            (!has_moved_rows && !has_only_inserted).then_some("the rows were patched in place, not moved")
        }
        Step::Optimize(_) | Step::Maintain(_) if !leeway.may_skip && covers_less_than_all(after) => {
            Some("optimize left fragments uncovered")
        }
        Step::Optimize(optimize) => of_optimize(optimize, before, after, leeway.may_skip),
        Step::Maintain(_) => None,
        Step::Compact(compact) => {
            (!leeway.may_skip && has_neighbours_to_join(compact, before)).then_some("the compaction rewrote nothing")
        }
        _ => Some("nothing checks how this step was done"),
    }
}

/// Whether the segments have just the fragments that were asked for, each once, but in other groups.
fn is_split_otherwise(create: &CreateIndex, after: &TableState) -> bool {
    let sorted = |mut ids: Vec<u32>| {
        ids.sort_unstable();
        ids
    };
    let asked = Vec::from_iter(create.fragments.iter().flatten().cloned().map(sorted));
    let built = after.segments.iter().filter(|it| it.index == create.name);
    let built = Vec::from_iter(built.map(|it| Vec::from_iter(it.coverage.iter().copied())));
    let is_as_asked = if create.merged { built.len() == 1 } else { built.iter().all(|group| asked.contains(group)) };
    sorted(asked.concat()) == sorted(built.concat()) && !is_as_asked
}

fn of_optimize(optimize: &Optimize, before: &TableState, after: &TableState, may_skip: bool) -> Option<&'static str> {
    let is_in = |state: &TableState, segment: &SegmentState| state.segments.iter().any(|it| it.uuid == segment.uuid);
    let is_vector = |segment: &SegmentState| segment.details.iter().any(|it| names(&it.type_url, DetailsType::Vector));
    let is_too_large = |segment: &SegmentState| {
        let covered = || after.fragments.iter().filter(|fragment| segment.coverage.contains(&fragment.id));
        let rows: u64 = covered().map(|fragment| fragment.live_rows).sum();
        let is_one_old_segment =
            |old: &SegmentState| old.index == segment.index && covered().all(|it| old.coverage.contains(&it.id));
        // Neither a fragment nor an older segment is ever divided.
        covered().count() > 1
            && !before.segments.iter().any(is_one_old_segment)
            && optimize.max_rows_per_segment.is_some_and(|most| rows > most)
    };
    let has_sibling = |segment: &SegmentState| in_use(after).filter(|other| other.index == segment.index).count() > 1;
    match optimize.mode {
        _ if after.segments.iter().any(is_too_large) => Some("a new segment has more rows than the limit"),
        _ if optimize.retrain => {
            in_use(after).any(|it| is_vector(it) && is_in(before, it)).then_some("a vector index was not retrained")
        }
        OptimizeMode::Delta => {
            in_use(before).any(|old| !is_in(after, old)).then_some("the delta was merged into an older segment")
        }
        OptimizeMode::Merge if !may_skip && optimize.max_rows_per_segment.is_none() => {
            in_use(after).any(has_sibling).then_some("the merge left several segments")
        }
        OptimizeMode::Merge | OptimizeMode::Default => None,
    }
}

/// Of a compaction that moved some rows.
fn of_compaction(compact: &Compact, before: &TableState, after: &TableState) -> Option<&'static str> {
    let is_rewritten = |segment: &SegmentState| before.segments.iter().all(|old| old.uuid != segment.uuid);
    let is_gone = |old: &FragmentState| !after.fragments.contains(old);
    // A run of fragments ends once it has the size, and what is left over may join it.
    let largest_old = before.fragments.iter().map(|old| old.live_rows).max().unwrap_or(0);
    let most_rows =
        compact.rows_per_fragment.map_or(u64::MAX, |size| size.saturating_mul(2).saturating_add(largest_old));
    if compact.defer_remap && !after.remap_pending && after.segments.iter().any(is_rewritten) {
        Some("the remap was not deferred")
    } else if before.fragments.iter().any(|old| compact.exclude.contains(&old.id) && is_gone(old)) {
        Some("an excluded fragment was rewritten")
    } else {
        after.fragments.iter().any(|new| new.live_rows > most_rows).then_some("a new fragment is far above the size")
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
fn has_neighbours_to_join(compact: &Compact, state: &TableState) -> bool {
    let alike = |a: u32, b: u32| state.segments.iter().all(|s| s.coverage.contains(&a) == s.coverage.contains(&b));
    let fits = |pair: &[FragmentState]| {
        pair.iter().all(|fragment| !compact.exclude.contains(&fragment.id))
            && compact.rows_per_fragment.is_none_or(|size| pair[0].live_rows + pair[1].live_rows <= size)
    };
    !state.remap_pending && state.fragments.windows(2).any(|pair| fits(pair) && alike(pair[0].id, pair[1].id))
}

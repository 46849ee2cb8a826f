//! Stale entries judged from the newest manifest alone, for segments whose first version was cleaned up.

use anyhow::Result;
use conformance_spec::wire::table::DataFragment;
use reference_impl::rules::ownership;
use roaring::RoaringBitmap;
use table_files::row_ids;

use crate::{
    metadata::exposure::{Exposure, Route, offsets},
    releases::Naming,
    table::{Column, Segment, Table},
};

/// `owners` has some fragments, each with the table version that the segment which covers them was built from.
pub fn judge(
    table: &Table,
    column: &Column,
    segment: &Segment,
    naming: Naming,
    owners: impl IntoIterator<Item = (RoaringBitmap, u64)>,
    shown: &mut Exposure,
) -> Result<()> {
    // A merged segment keeps the version of its oldest source, so it may have seen later ones.
    let (built_from, coverage) = (segment.metadata.dataset_version, segment.covered().cloned().unwrap_or_default());
    // Ids rise with time, so all rows with a lower id were there when it was built.
    let mut end_of_ids = 0;
    if naming == Naming::ById {
        for (_, fragment) in table.fragments.among(&coverage) {
            end_of_ids = row_ids::ids(fragment)?.iter().map(|run| run.ids.end).fold(end_of_ids, u64::max);
        }
    }
    // Likewise for fragments, but only among those that no compaction can have made.
    let end_of_fragments = coverage.range(..table.fragments.first_gap()).next_back().unwrap_or(0);
    for (fragments, owner_built_from) in owners.into_iter().filter(|(_, version)| *version >= built_from) {
        for (id, fragment) in table.fragments.among(&fragments) {
            // Segments of one version are the parts of a split build, unless a row says otherwise.
            let is_patched = owner_built_from > built_from && column.looks_rewritten_in(fragment);
            if naming == Naming::ById {
                let [old, written_since] = ages(fragment, built_from, end_of_ids)?;
                match is_patched {
                    true => shown.add(Route::Patched, id, old),
                    false => shown.add(Route::Moved, id, old & written_since),
                }
            } else if is_patched && id < end_of_fragments {
                shown.add_whole(id, fragment);
            }
        }
    }
    Ok(())
}

/// The offsets of the rows that version `built_from` had, and of those that were written since.
fn ages(fragment: &DataFragment, built_from: u64, end_of_ids: u64) -> Result<[RoaringBitmap; 2]> {
    let (inserted, updated) = (row_ids::inserted_at(fragment)?, row_ids::updated_at(fragment)?);
    let predates = |version: u64| !ownership::delta_is_exact(&[built_from], &[version]);
    let runs = row_ids::ids(fragment)?;
    let by_id = runs.iter().filter(|run| run.ids.start < end_of_ids);
    let by_id = by_id.map(|run| run.offsets_of(&(run.ids.start..run.ids.end.min(end_of_ids))));
    let by_version = inserted.iter().filter(|(_, version)| predates(*version)).map(|(rows, _)| rows.clone());
    let written_since = updated.iter().filter(|(_, at)| !predates(*at)).map(|(rows, _)| rows.clone());
    Ok([offsets(by_id.chain(by_version)), offsets(written_since)])
}

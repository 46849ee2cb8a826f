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

/// What is known of a segment that may hold stale entries.
pub struct OlderSegment<'a> {
    table: &'a Table,
    column: &'a Column,
    naming: Naming,
    /// A merged segment keeps the version of its oldest source, so it may have seen later ones.
    built_from: u64,
    /// Ids rise with time, so all rows with a lower id were there when it was built.
    end_of_ids: u64,
    /// Likewise for fragments, but only among those that no compaction can have made.
    end_of_fragments: u32,
}

impl<'a> OlderSegment<'a> {
    pub fn new(table: &'a Table, column: &'a Column, segment: &Segment, naming: Naming) -> Result<Self> {
        let (coverage, first_gap) = (segment.covered().cloned().unwrap_or_default(), table.fragments.first_gap());
        let mut end_of_ids = 0;
        if naming == Naming::ById {
            for (_, fragment) in table.fragments.among(&coverage) {
                end_of_ids = row_ids::ids(fragment)?.iter().map(|run| run.ids.end).fold(end_of_ids, u64::max);
            }
        }
        Ok(Self {
            table,
            column,
            naming,
            built_from: segment.metadata.dataset_version,
            end_of_ids,
            end_of_fragments: coverage.range(..first_gap).next_back().unwrap_or(0),
        })
    }

    /// Judges `fragments`, which a segment built from version `owner_built_from` covers.
    pub fn judge(&self, fragments: &RoaringBitmap, owner_built_from: u64, shown: &mut Exposure) -> Result<()> {
        // Segments of one version are the parts of a split build, unless a row says otherwise.
        let is_delta = owner_built_from > self.built_from;
        for (id, fragment) in self.table.fragments.among(fragments) {
            if self.naming == Naming::ById {
                self.judge_rows(id, fragment, is_delta, shown)?;
            } else if is_delta && id < self.end_of_fragments && self.column.looks_rewritten_in(fragment) {
                shown.add_whole(id, fragment);
            }
        }
        Ok(())
    }

    fn judge_rows(&self, id: u32, fragment: &DataFragment, is_delta: bool, shown: &mut Exposure) -> Result<()> {
        let (inserted, updated) = (row_ids::inserted_at(fragment)?, row_ids::updated_at(fragment)?);
        let predates = |version: u64| !ownership::delta_is_exact(&[self.built_from], &[version]);
        let runs = row_ids::ids(fragment)?;
        let by_id = runs.iter().filter(|run| run.ids.start < self.end_of_ids);
        let by_id = by_id.map(|run| run.offsets_of(&(run.ids.start..run.ids.end.min(self.end_of_ids))));
        let by_version = inserted.iter().filter(|(_, version)| predates(*version)).map(|(rows, _)| rows.clone());
        let old = offsets(by_id.chain(by_version));
        let written_since = offsets(updated.iter().filter(|(_, at)| !predates(*at)).map(|(rows, _)| rows.clone()));

        if is_delta && self.column.looks_rewritten_in(fragment) {
            shown.add(Route::Patched, id, old);
        } else {
            shown.add(Route::Moved, id, old & written_since);
        }
        Ok(())
    }
}

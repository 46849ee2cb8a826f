//! Live rows for which a segment holds an entry though it does not own them, found from the table's history.

use std::{collections::BTreeMap, ops::Range};

use anyhow::Result;
use conformance_spec::wire::table::{DataFragment, IndexMetadata};
use roaring::RoaringBitmap;
use table_files::{compactions, row_ids};

use crate::{
    finding::{EXAMPLES, ExampleRow},
    releases::Naming,
    table::{Fragments, Table},
    versions::{Birth, KeptVersions, MAX_GENERATIONS, Origin},
};

/// Stable row ids.
type IdSet = rangemap::RangeSet<u64>;

/// How an entry went stale.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Moved,
    Patched,
}

/// Offsets by fragment, for each route. They include deleted rows until [`Exposure::live`].
#[derive(Default)]
pub struct Exposure(BTreeMap<(Route, u32), RoaringBitmap>);

/// The live rows of an [`Exposure`].
#[derive(Default)]
pub struct Exposed {
    pub rows: BTreeMap<Route, u64>,
    pub fragments: RoaringBitmap,
    pub examples: Vec<ExampleRow>,
}

impl Exposure {
    pub fn add(&mut self, route: Route, fragment: u32, offsets: RoaringBitmap) {
        if !offsets.is_empty() {
            *self.0.entry((route, fragment)).or_default() |= offsets;
        }
    }

    pub fn add_whole(&mut self, id: u32, fragment: &DataFragment) {
        // A count of 0 is unknown, and a fragment has at least one row.
        self.add(Route::Patched, id, offsets(std::iter::once(0..fragment.physical_rows.max(1) as u32)));
    }

    pub fn live(&self, table: &Table, fragments: &Fragments) -> Result<Exposed> {
        let mut exposed = Exposed::default();
        for (&(route, id), offsets) in &self.0 {
            let Some(fragment) = fragments.get(id) else { continue };
            let mut live = offsets - table.deleted(fragment)?;
            if let Some(moved) = self.0.get(&(Route::Moved, id)).filter(|_| route == Route::Patched) {
                live -= moved;
            }
            if live.is_empty() {
                continue;
            }
            *exposed.rows.entry(route).or_default() += live.len();
            exposed.fragments.insert(id);
            for offset in live.iter().take(EXAMPLES - exposed.examples.len()) {
                exposed.examples.push(ExampleRow {
                    row_id: row_id(table, fragment, offset)?,
                    fragment: Some(id),
                    offset: Some(offset),
                    ..ExampleRow::default()
                });
            }
        }
        Ok(exposed)
    }
}

fn row_id(table: &Table, fragment: &DataFragment, offset: u32) -> Result<u64> {
    let runs = if table.has_stable_row_ids() { row_ids::ids(fragment)? } else { Vec::new() };
    let run = runs.iter().find(|run| run.offsets().contains(&offset));
    Ok(run.map_or(fragment.id << 32 | u64::from(offset), |run| run.id_at(offset)))
}

pub fn offsets(ranges: impl IntoIterator<Item = Range<u32>>) -> RoaringBitmap {
    let mut offsets = RoaringBitmap::new();
    for range in ranges {
        offsets.insert_range(range);
    }
    offsets
}

/// The parts of `ids` that are in the set.
fn within<'a>(set: &'a IdSet, ids: &'a Range<u64>) -> impl Iterator<Item = Range<u64>> + 'a {
    set.overlapping(ids).map(|range| range.start.max(ids.start)..range.end.min(ids.end))
}

/// Looks in some fragments of one version for rows that a segment, which does not own them, has entries for.
pub struct Search<'a> {
    pub table: &'a Table,
    pub history: &'a KeptVersions<'a>,
    pub fragments: &'a Fragments,
    pub unowned: &'a RoaringBitmap,
}

impl Search<'_> {
    /// Adds the rows to `exposure`. False if the versions that would show all of them are no longer kept.
    pub fn run(
        &self,
        segment: &IndexMetadata,
        listed_at: u64,
        naming: Naming,
        exposure: &mut Exposure,
    ) -> Result<bool> {
        let mut lineage = vec![self.history.birth(segment, listed_at)?];
        while let Some(birth) = lineage.last().filter(|_| lineage.len() < MAX_GENERATIONS) {
            let Origin::Remapped(parent, _) = &birth.origin else { break };
            lineage.push(self.history.birth(parent, birth.version - 1)?);
        }
        let first = &lineage[lineage.len() - 1];
        match naming {
            Naming::ById => self.by_id(first, exposure)?,
            Naming::ByAddress => {
                let mut reached = RoaringBitmap::new();
                for birth in lineage.iter().rev() {
                    if let Origin::Remapped(_, groups) = &birth.origin {
                        reached = compactions::reach_after(reached, groups);
                    }
                    reached = compactions::reach_after(reached | &birth.coverage, self.table.deferred_groups());
                }
                for (id, fragment) in self.fragments.among(&(reached & self.unowned)) {
                    exposure.add_whole(id, fragment);
                }
            }
        }
        // Only addresses are remapped, so for ids it does not matter how the segment was made.
        let is_traced = !matches!(first.origin, Origin::Unknown | Origin::Remapped(..));
        Ok(is_traced || (first.is_commit && naming == Naming::ById))
    }

    fn by_id(&self, birth: &Birth, exposure: &mut Exposure) -> Result<()> {
        // A segment that the newest version committed has had no time to go stale.
        if birth.version == self.table.version {
            return Ok(());
        }
        let mut runs_now = Vec::new();
        for (id, fragment) in self.fragments.among(self.unowned) {
            runs_now.push((id, row_ids::ids(fragment)?));
        }
        let wanted: IdSet = runs_now.iter().flat_map(|(_, runs)| runs).map(|run| run.ids.clone()).collect();
        let held = self.held_among(birth, &wanted)?;
        for (id, runs) in runs_now {
            let route = if birth.coverage.contains(id) { Route::Patched } else { Route::Moved };
            let stale = runs.iter().flat_map(|run| within(&held, &run.ids).map(|ids| run.offsets_of(&ids)));
            exposure.add(route, id, offsets(stale));
        }
        Ok(())
    }

    /// Those of `wanted` that were live in the segment's coverage at its birth. Only their deletion files are opened.
    fn held_among(&self, birth: &Birth, wanted: &IdSet) -> Result<IdSet> {
        let mut held = IdSet::new();
        if wanted.is_empty() {
            return Ok(held);
        }
        for (_, fragment) in self.history.fragments_at(birth.version)?.among(&birth.coverage) {
            let runs = row_ids::ids(fragment)?;
            let shared = offsets(runs.iter().flat_map(|run| within(wanted, &run.ids).map(|ids| run.offsets_of(&ids))));
            if shared.is_empty() {
                continue;
            }
            let live = shared - self.table.deleted(fragment)?;
            for run in &runs {
                let mut rows = live.range(run.offsets());
                while let Some(stretch) = rows.next_range() {
                    held.insert(run.id_at(*stretch.start())..run.id_at(*stretch.end()) + 1);
                }
            }
        }
        Ok(held)
    }
}

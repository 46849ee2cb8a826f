//! Extending and merging segments (OWN-6, OWN-12).

use conformance_spec::model::{DetailsType, Optimize, OptimizeMode};
use roaring::RoaringBitmap;

use super::{Table, search::Search, segment::Segment};
use crate::Result;

impl Table {
    pub fn optimize(&mut self, optimize: &Optimize) -> Result<()> {
        self.give_up_overlaid_fragments();
        self.index_names().iter().try_for_each(|name| self.optimize_index(name, optimize))
    }

    /// OWN-12: upkeep is about to hide that an overlay is newer than a segment's entries.
    pub(super) fn give_up_overlaid_fragments(&mut self) {
        for position in 0..self.segments.len() {
            let Segment { column, coverage, built_at, .. } = &self.segments[position];
            let overlays = self.changes(*column, |fragment| &fragment.overlaid_at);
            self.segments[position].coverage = (self.rules.coverage_for_upkeep)(coverage, *built_at, &overlays);
        }
    }

    fn optimize_index(&mut self, name: &str, optimize: &Optimize) -> Result<()> {
        let fragments = self.fragment_ids();
        let coverages: Vec<RoaringBitmap> = self.segments_of(name).map(|segment| segment.coverage.clone()).collect();
        let added = (self.rules.uncovered)(&fragments, &coverages);
        let recipes: Vec<_> = self.segments_of(name).map(|segment| self.recipe_of(segment)).collect::<Result<_>>()?;
        let mut usable = self.segments_of(name).zip(recipes).filter_map(|(segment, recipe)| Some((segment, recipe?)));
        let Some((oldest, recipe)) = usable.next() else { return Ok(()) };
        let mut replaced: Vec<&Segment> = [oldest].into_iter().chain(usable.map(|(segment, _)| segment)).collect();
        let retrains = optimize.retrain && recipe.params.storage() == DetailsType::Vector;
        let is_delta = optimize.mode == OptimizeMode::Delta && !retrains;
        if added.is_empty() && !retrains && (is_delta || replaced.len() == 1) {
            return Ok(());
        }
        if is_delta {
            replaced.retain(|segment| segment.coverage.is_disjoint(&fragments));
        }
        let coverage = replaced.iter().fold(added.clone(), |all, segment| all | (&segment.coverage & &fragments));
        let (kept, read) = if retrains { (&[][..], &coverage) } else { (&replaced[..], &added) };
        let mut entries = Search::new(self).owned_entries(kept, recipe.params.storage());
        entries.extend(self.entries(&recipe, read)?);
        let replaced: Vec<u64> = replaced.iter().map(|segment| segment.uuid).collect();
        self.segments.retain(|segment| !replaced.contains(&segment.uuid));
        // The parts share all entries, so that only their coverage keeps them apart.
        let entries: std::rc::Rc<[_]> = entries.into();
        for part in self.packed(&coverage, optimize.max_rows_per_segment.unwrap_or(u64::MAX)) {
            self.add_segment(&recipe, part, entries.clone());
        }
        Ok(())
    }

    /// Runs of these fragments with at most so many rows each, or one fragment. There is always one run.
    fn packed(&self, coverage: &RoaringBitmap, most_rows: u64) -> Vec<RoaringBitmap> {
        let (mut parts, mut part, mut rows) = (Vec::new(), RoaringBitmap::new(), 0);
        for fragment in self.fragments.iter().filter(|fragment| coverage.contains(fragment.id)) {
            if rows > 0 && rows + fragment.live_rows() > most_rows {
                parts.push(std::mem::take(&mut part));
                rows = 0;
            }
            part.insert(fragment.id);
            rows += fragment.live_rows();
        }
        parts.push(part);
        parts
    }
}

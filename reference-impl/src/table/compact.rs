//! Compaction, and what it does to segments (OWN-9, QRY-5).

use conformance_spec::model::Compact;
use roaring::RoaringBitmap;

use super::{
    Table,
    fragment::Fragment,
    segment::{Entry, Segment},
};
use crate::{Result, rules::query::Moves};

/// The fragments that went into one new fragment.
struct Group {
    old: RoaringBitmap,
    new: u32,
}

impl Table {
    pub fn compact(&mut self, compact: &Compact) -> Result<()> {
        // The reference has no files, so there is nothing to repack.
        if compact.repack {
            return Ok(());
        }
        let plan = self.plan(compact);
        self.give_up_overlaid_fragments();
        let (groups, moves) = self.rewrite_fragments(plan);
        if groups.is_empty() {
            return Ok(());
        }
        let mut compactions = self.deferred.to_vec();
        compactions.push(moves);
        for segment in std::mem::take(&mut self.segments) {
            self.follow(segment, &groups, (!compact.defer_remap).then_some(&compactions))?;
        }
        self.deferred = (self.rules.storage.history_after)(compactions, compact.defer_remap).into();
        Ok(())
    }

    /// The fragments that go into each new one.
    fn plan(&self, compact: &Compact) -> Vec<RoaringBitmap> {
        let coverages: Vec<RoaringBitmap> = self.segments.iter().map(|segment| segment.coverage.clone()).collect();
        let size = compact.rows_per_fragment.unwrap_or(u64::MAX);
        let is_due =
            |it: &Fragment| !compact.exclude.contains(&it.id) && (it.live_rows() < size || !it.deleted.is_empty());
        let mut rows = 0;
        let together = |a: &Fragment, b: &Fragment| {
            rows += a.live_rows();
            let goes_on =
                rows < size && is_due(a) && is_due(b) && (self.rules.may_compact_together)(&coverages, a.id, b.id);
            rows *= u64::from(goes_on);
            goes_on
        };
        let runs = self.fragments.chunk_by(together);
        let runs = runs.filter(|run| run.len() > 1 || (is_due(&run[0]) && !run[0].deleted.is_empty()));
        runs.map(|run| run.iter().map(|fragment| fragment.id).collect()).collect()
    }

    fn rewrite_fragments(&mut self, runs: Vec<RoaringBitmap>) -> (Vec<Group>, Moves) {
        let (mut groups, mut moves) = (Vec::new(), Moves::new());
        for old in runs {
            let new = self.next_fragment_id;
            let live = self.rows().filter(|row| old.contains(row.fragment.id) && row.is_live());
            let (addresses, rows): (Vec<u64>, Vec<_>) = live.map(|row| (row.address(), row.content.clone())).unzip();
            moves.extend(addresses.into_iter().zip(u64::from(new) << 32..));
            self.fragments.retain(|fragment| !old.contains(fragment.id));
            self.add_fragment(rows);
            groups.push(Group { old, new });
        }
        (groups, moves)
    }

    /// Puts a segment back, with the coverage that it inherits. With `remap`, its addresses are translated now.
    fn follow(&mut self, mut segment: Segment, groups: &[Group], remap: Option<&Vec<Moves>>) -> Result<()> {
        let inherited: Vec<&Group> =
            groups.iter().filter(|group| (self.rules.inherits)(&segment.coverage, &group.old)).collect();
        // A skipped segment keeps its coverage, whose compacted fragments are now gone (VER-4).
        let Some(recipe) = self.recipe_of(&segment)?.filter(|_| !inherited.is_empty()) else {
            self.segments.push(segment);
            return Ok(());
        };
        for group in inherited {
            segment.coverage -= &group.old;
            segment.coverage.insert(group.new);
        }
        match remap.filter(|_| (self.rules.remaps)(recipe.params.storage(), self.stable_row_ids)) {
            None => self.segments.push(segment),
            Some(compactions) => {
                let moved =
                    |entry: &Entry| Entry { row: (self.rules.translate)(entry.row, compactions), ..entry.clone() };
                let fragments = self.fragment_ids();
                let entries =
                    segment.entries.iter().map(moved).filter(|entry| fragments.contains((entry.row >> 32) as u32));
                self.add_segment(&recipe, segment.coverage.clone(), entries.collect());
            }
        }
        Ok(())
    }
}

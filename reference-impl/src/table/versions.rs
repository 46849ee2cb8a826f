//! What one version of the table takes from another.

use std::rc::Rc;

use conformance_spec::model::{Commit, CommitKind, Create};

use super::{Table, fragment::Fragment, segment::Segment};
use crate::{Result, refused, schema::Schema};

impl Table {
    /// No number is given out twice, even by a writer that starts from an old version.
    pub fn take_counters_from(&mut self, newest: &Self) {
        self.next_fragment_id = self.next_fragment_id.max(newest.next_fragment_id);
        self.next_row_id = self.next_row_id.max(newest.next_row_id);
        self.next_uuid = self.next_uuid.max(newest.next_uuid);
    }

    /// Ends a write.
    pub fn commit_as(&mut self, version: u64) {
        let mut segments = std::mem::take(&mut self.segments);
        segments.retain(|segment| (self.rules.carries_over)(&|| self.admit(segment).is_none()));
        segments.retain(|segment| (self.rules.keeps_segment)(segment.coverage.is_empty()));
        (self.segments, self.version) = (segments, version);
    }

    pub fn overwrite(&mut self, create: &Create) -> Result<()> {
        let inherited = (self.rules.after_overwrite)(self.next_fragment_id);
        self.segments.retain(|_| inherited.keeps_segments);
        (self.schema, self.next_fragment_id) = (Rc::new(Schema::new(&create.columns)), inherited.next_fragment_id);
        (self.fragments, self.deferred) = Default::default();
        self.fill(create)
    }

    /// Takes the rows of `old`, and the segments of `indexed`.
    pub fn restore(&mut self, old: &Self, indexed: &Self) {
        (self.schema, self.fragments) = (old.schema.clone(), old.fragments.clone());
        (self.segments, self.deferred) = (indexed.segments.clone(), indexed.deferred.clone());
    }

    pub fn has_files_of(&self, other: &Self) -> bool {
        let uuids = |table: &Self| table.segments.iter().map(|segment| segment.uuid).collect::<Vec<_>>();
        self.fragment_ids() == other.fragment_ids() && uuids(self) == uuids(other)
    }

    /// The transaction that made this table of `base`.
    pub fn commit_since(&self, base: &Self, kind: CommitKind) -> Commit {
        let mut commit = Commit::new(kind);
        commit.writes_reuse_index = self.deferred.len() > base.deferred.len();
        if kind == CommitKind::CreateIndex {
            commit.fragments = self.segments_not_in(base).flat_map(|segment| &segment.coverage).collect();
            commit.fields = self.segments_not_in(base).map(|segment| segment.column).collect();
            return commit;
        }
        let is_kept = |old: &Fragment| {
            self.fragment(old.id)
                .is_some_and(|new| Rc::ptr_eq(&new.contents, &old.contents) && new.deleted == old.deleted)
        };
        commit.fragments = base.fragments.iter().filter(|old| !is_kept(old)).map(|old| old.id).collect();
        let rewrites = self.fragments.iter().flat_map(|fragment| &fragment.rewritten_at);
        commit.fields = rewrites.filter(|(_, at)| **at > base.version).map(|(field, _)| *field).collect();
        commit
    }

    /// COM-2, COM-3 and COM-5: does to this table's indexes what made `staged` of the older version `seen`.
    pub fn take_over_segments(&mut self, seen: &Self, staged: &Self, is_upkeep: bool) -> Result<()> {
        let touched: Vec<&Segment> = staged.segments_not_in(seen).chain(seen.segments_not_in(staged)).collect();
        for name in touched.iter().map(|segment| &segment.index).filter(|_| is_upkeep) {
            let uuids = |table: &Self| table.segments_of(name).map(|segment| segment.uuid).collect::<Vec<_>>();
            if !(self.rules.upkeep_stands)(&uuids(seen), &uuids(self)) {
                return Err(refused(format!("another commit dropped or replaced segments of `{name}`")));
            }
        }
        self.segments.retain(|segment| {
            !touched
                .iter()
                .any(|other| if is_upkeep { other.uuid == segment.uuid } else { other.index == segment.index })
        });
        for mut segment in staged.segments_not_in(seen).cloned() {
            if self.schema.fields.iter().all(|field| field.id != segment.column) {
                return Err(refused("another commit dropped or cast the column"));
            }
            let rewrites = self.changes(segment.column, |fragment| &fragment.rewritten_at);
            segment.coverage = (self.rules.coverage_after_race)(&segment.coverage, segment.built_at, &rewrites);
            // OWN-4: the other writer may have indexed the same fragments.
            let siblings = self.segments.iter_mut().filter(|other| other.index == segment.index);
            siblings.for_each(|other| other.coverage -= &segment.coverage);
            self.segments.push(segment);
        }
        self.take_counters_from(staged);
        Ok(())
    }

    fn segments_not_in<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Segment> {
        self.segments.iter().filter(|segment| other.segments.iter().all(|known| known.uuid != segment.uuid))
    }
}

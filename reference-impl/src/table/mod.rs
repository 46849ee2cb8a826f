//! An in-memory table that obeys the rules.

mod compact;
mod fragment;
mod index;
mod rank;
mod room;
mod search;
mod segment;
mod write;

use conformance_spec::model::{Any, Create, FragmentState, Scheme, SegmentState, TableState};
use fragment::{Fragment, StoredRow};
use roaring::RoaringBitmap;
use segment::Segment;

use crate::{
    Result, refused,
    rulebook::Rulebook,
    rules::{
        details::Details,
        query::Moves,
        version::{Ceilings, own_ceilings},
    },
    schema::Schema,
};

pub(crate) struct Table {
    pub rules: Rulebook,
    schema: Schema,
    stable_row_ids: bool,
    scheme: Scheme,
    ceilings: Ceilings,
    fragments: Vec<Fragment>,
    segments: Vec<Segment>,
    /// The compactions whose remap was deferred, oldest first.
    deferred: Vec<Moves>,
    next_fragment_id: u32,
    next_row_id: u64,
    next_uuid: u64,
}

impl Table {
    pub fn create(rules: Rulebook, create: &Create) -> Result<Self> {
        let mut table = Self {
            rules,
            schema: Schema::new(&create.columns),
            stable_row_ids: create.stable_row_ids,
            scheme: create.stamping.unwrap_or(Scheme::MaxStamp),
            ceilings: own_ceilings(),
            fragments: Vec::new(),
            segments: Vec::new(),
            deferred: Vec::new(),
            next_fragment_id: 0,
            next_row_id: 0,
            next_uuid: 0,
        };
        table.make_room(create.rows.len() * room::ROW_BYTES)?;
        for rows in create.rows.chunks(create.rows_per_fragment.unwrap_or(usize::MAX).max(1)) {
            table.add_rows(rows)?;
        }
        Ok(table)
    }

    /// Ends a write.
    pub fn commit(&mut self) {
        let mut segments = std::mem::take(&mut self.segments);
        segments.retain(|segment| (self.rules.carries_over)(&|| self.admit(segment).is_none()));
        self.segments = segments;
    }

    pub fn describe(&self) -> TableState {
        let fragment = |fragment: &Fragment| FragmentState { id: fragment.id, live_rows: fragment.live_rows() };
        let segment = |segment: &Segment| SegmentState {
            index: segment.index.clone(),
            uuid: segment.uuid.to_string(),
            coverage: segment.coverage.iter().collect(),
            version: segment.version,
            details: Some(segment.details.clone()),
            trained_type: segment.target_answer,
        };
        TableState {
            fragments: self.fragments.iter().map(fragment).collect(),
            segments: self.segments.iter().map(segment).collect(),
            remap_pending: !self.deferred.is_empty(),
        }
    }

    pub fn set_metadata(&mut self, uuid: &str, version: Option<i32>, details: Any) -> Result<()> {
        let segment = self.segments.iter_mut().find(|segment| segment.uuid.to_string() == uuid);
        let segment = segment.ok_or_else(|| refused(format!("the table has no segment {uuid}")))?;
        (segment.version, segment.details) = (version, details);
        Ok(())
    }

    /// All stored rows in table order, deleted ones too.
    fn rows(&self) -> impl Iterator<Item = StoredRow<'_>> {
        self.fragments.iter().flat_map(Fragment::rows)
    }

    fn fragment_ids(&self) -> RoaringBitmap {
        self.fragments.iter().map(|fragment| fragment.id).collect()
    }

    /// The details of a segment that passes the gate.
    fn admit(&self, segment: &Segment) -> Option<Details> {
        (self.rules.gate)(self.scheme, &segment.details, segment.version, &self.ceilings).ok()
    }

    fn index_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.segments.iter().map(|segment| segment.index.clone()).collect();
        names.sort();
        names.dedup();
        names
    }
}

//! An in-memory table that obeys the rules.

mod alter;
mod compact;
mod compound;
mod fragment;
mod full_text;
mod index;
mod layout;
mod optimize;
mod rank;
mod room;
mod search;
mod segment;
mod vector;
mod versions;
mod write;

use std::{collections::BTreeMap, rc::Rc};

use conformance_spec::model::{Any, Create, FragmentState, Scheme, SegmentState, TableState};
use fragment::{Fragment, StoredRow};
use roaring::RoaringBitmap;
pub(crate) use room::MAX_BYTES;
use segment::Segment;

use crate::{
    Result, refused,
    rulebook::Rulebook,
    rules::{
        details::Details,
        query::Moves,
        version::{Ceilings, own_ceilings},
    },
    schema::{FieldId, Schema},
    value::Value,
};

/// One version. A copy shares its rows and entries.
#[derive(Clone)]
pub(crate) struct Table {
    pub rules: Rulebook,
    /// During a write, the version that it started from.
    pub version: u64,
    schema: Rc<Schema>,
    pub stable_row_ids: bool,
    has_log: bool,
    scheme: Scheme,
    ceilings: Rc<Ceilings>,
    /// In the order of their ids.
    fragments: Vec<Fragment>,
    segments: Vec<Segment>,
    /// The compactions whose remap was deferred, oldest first.
    deferred: Rc<[Moves]>,
    next_fragment_id: u32,
    next_row_id: u64,
    next_uuid: u64,
}

impl Table {
    pub fn create(rules: Rulebook, create: &Create) -> Result<Self> {
        let mut table = Self {
            rules,
            version: 1,
            schema: Rc::new(Schema::new(&create.columns)),
            stable_row_ids: create.stable_row_ids,
            has_log: create.mem_wal,
            scheme: create.stamping.unwrap_or(Scheme::MaxStamp),
            ceilings: own_ceilings().into(),
            fragments: Vec::new(),
            segments: Vec::new(),
            deferred: Rc::default(),
            next_fragment_id: 0,
            next_row_id: 0,
            next_uuid: 0,
        };
        table.fill(create)?;
        Ok(table)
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

    fn fragment(&self, id: u32) -> Option<&Fragment> {
        self.fragments.binary_search_by_key(&id, |fragment| fragment.id).ok().map(|position| &self.fragments[position])
    }

    /// A row's value, which for a struct is put together from its fields.
    fn value(&self, row: StoredRow, column: FieldId) -> Value {
        let members = self.schema.children(Some(column)).map(|it| (it.own_name().to_owned(), self.value(row, it.id)));
        let members: Vec<_> = members.collect();
        let cell = row.cell(column);
        if members.is_empty() || *cell == Value::Null { cell.clone() } else { Value::Struct(members) }
    }

    /// Each fragment whose `log` has a change of this column, with its version.
    fn changes(&self, column: FieldId, log: fn(&Fragment) -> &BTreeMap<FieldId, u64>) -> Vec<(u32, u64)> {
        self.fragments.iter().filter_map(|fragment| Some((fragment.id, *log(fragment).get(&column)?))).collect()
    }

    fn segments_of<'a>(&'a self, index: &'a str) -> impl Iterator<Item = &'a Segment> {
        self.segments.iter().filter(move |segment| segment.index == index)
    }

    pub fn column_names(&self) -> Vec<String> {
        self.schema.children(None).map(|field| field.name.clone()).collect()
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

//! What a table's indexes are, with no judgement.

use anyhow::Result;
use conformance_spec::model::{DataType, DetailsType, ShownDetails};
use reference_impl::rules::{
    details, ownership,
    recovery::{self, Origin},
};
use roaring::RoaringBitmap;
use serde::Serialize;
use table_files::Location;

use crate::{
    releases::Known,
    settings::{self, Settings},
    table::{Index, Segment, Table},
    whole, wording,
};

#[derive(Serialize)]
pub struct Inspection {
    pub format: u32,
    pub table: String,
    pub version: u64,
    pub writer: Option<String>,
    pub stable_row_ids: bool,
    /// Why the fragments and coverage below may not be the whole truth.
    pub caveat: Option<String>,
    pub fragments: Extent,
    pub indexes: Vec<IndexView>,
}

#[derive(Serialize)]
pub struct Extent {
    /// Runs of fragment ids, each with its first and last.
    pub ranges: Vec<[u32; 2]>,
    /// Live rows. `None` if the table does not record them.
    pub rows: Option<u64>,
}

#[derive(Serialize)]
pub struct IndexView {
    pub name: String,
    pub column: Option<String>,
    /// `None` if a segment's coverage is unknown.
    pub uncovered: Option<Extent>,
    pub segments: Vec<SegmentView>,
}

#[derive(Serialize)]
pub struct SegmentView {
    pub uuid: String,
    #[serde(rename = "type")]
    pub index_type: Option<DetailsType>,
    pub target: Option<DetailsType>,
    pub type_url: Option<String>,
    pub details: Option<ShownDetails>,
    /// What a rebuild must repeat, by pylance's names.
    pub settings: Settings,
    /// Why the details or the coverage do not decode.
    pub errors: Vec<String>,
    pub index_version: Option<i32>,
    pub target_version: Option<u32>,
    pub built_from: u64,
    pub trained_type: Option<DataType>,
    /// The step of the recovery order, for a JSON index.
    pub type_source: Option<&'static str>,
    pub coverage: Option<Extent>,
}

impl Extent {
    fn of(table: &Table, ids: &RoaringBitmap) -> Result<Self> {
        Ok(Self { ranges: wording::runs(ids).collect(), rows: table.live_rows(ids)? })
    }
}

impl Inspection {
    pub fn of(root: &Location, version: Option<u64>) -> Result<Self> {
        let table = Table::open(root, version)?;
        let writer = table.manifest.writer_version.as_ref();
        Ok(Self {
            format: 1,
            table: root.to_string(),
            version: table.version,
            writer: writer.map(|writer| format!("{} {}", writer.library, writer.version)),
            stable_row_ids: table.has_stable_row_ids(),
            caveat: whole::manifest::obstacle(&Known::load()?, &table),
            fragments: Extent::of(&table, &table.fragments.ids)?,
            indexes: table.indexes.iter().map(|index| IndexView::of(&table, index)).collect::<Result<_>>()?,
        })
    }
}

impl IndexView {
    fn of(table: &Table, index: &Index) -> Result<Self> {
        let is_known = index.segments.iter().all(|segment| segment.covered().is_some());
        let uncovered = ownership::uncovered(&table.fragments.ids, &index.coverages());
        Ok(Self {
            name: index.name.clone(),
            column: index.column.as_ref().map(|column| column.name()),
            uncovered: is_known.then(|| Extent::of(table, &uncovered)).transpose()?,
            segments: index.segments.iter().map(|segment| SegmentView::of(table, segment)).collect::<Result<_>>()?,
        })
    }
}

impl SegmentView {
    fn of(table: &Table, segment: &Segment) -> Result<Self> {
        let recovered = segment.json().map(|json| {
            match recovery::authoritative_type(json.target_data_type, segment.type_in_files()) {
                Ok(Some((data_type, Origin::Recorded))) => (Some(data_type), "recorded"),
                Ok(Some((data_type, _))) => (Some(data_type), "target"),
                // The last steps read rows, and depend on which.
                Ok(None) => (None, "inferred"),
                Err(_) => (None, "refused"),
            }
        });
        let errors = [segment.details.as_ref().err(), segment.coverage.as_ref().err()];
        Ok(Self {
            uuid: segment.uuid.clone(),
            index_type: segment.json().map(|_| DetailsType::Json).or(segment.storage),
            target: segment.json().and(segment.storage),
            type_url: segment.metadata.index_details.as_ref().map(|details| details.type_url.clone()),
            details: segment.decoded().map(details::show),
            settings: settings::of(segment),
            errors: errors.into_iter().flatten().cloned().collect(),
            index_version: segment.metadata.index_version,
            target_version: segment.json().and_then(|json| json.target_version),
            built_from: segment.metadata.dataset_version,
            trained_type: recovered.and_then(|(data_type, _)| data_type),
            type_source: recovered.map(|(_, source)| source),
            coverage: segment.covered().map(|ids| Extent::of(table, ids)).transpose()?,
        })
    }
}

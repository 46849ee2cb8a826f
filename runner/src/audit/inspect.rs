//! What a table's indexes are, with no judgement.

use std::path::Path;

use anyhow::Result;
use conformance_spec::{DataType, IndexType};
use reference_impl::{
    details, ownership,
    recovery::{self, Origin},
};
use roaring::RoaringBitmap;
use serde::Serialize;
use serde_json::Value;

use super::{
    render::{self, id_ranges, on_one_line},
    table::{Index, Segment, Table},
};
use crate::{
    report::terminal::{BOLD, DIM, paint},
    text::count,
};

#[derive(Serialize)]
pub struct Inspection {
    format: u32,
    table: String,
    version: u64,
    writer: Option<String>,
    stable_row_ids: bool,
    /// Why the fragments and coverage below may not be the whole truth.
    caveat: Option<String>,
    fragments: Extent,
    indexes: Vec<IndexView>,
}

#[derive(Serialize)]
struct Extent {
    /// Runs of fragment ids, each with its first and last.
    ranges: Vec<[u32; 2]>,
    /// Live rows. `None` if the table does not record them.
    rows: Option<u64>,
}

#[derive(Serialize)]
struct IndexView {
    name: String,
    column: Option<String>,
    /// `None` if a segment's coverage is unknown.
    uncovered: Option<Extent>,
    segments: Vec<SegmentView>,
}

#[derive(Serialize)]
struct SegmentView {
    uuid: String,
    #[serde(rename = "type")]
    index_type: Option<IndexType>,
    target: Option<IndexType>,
    type_url: Option<String>,
    details: Option<Value>,
    /// Why the details or the coverage do not decode.
    errors: Vec<String>,
    index_version: Option<i32>,
    target_version: Option<u32>,
    built_from: u64,
    trained_type: Option<DataType>,
    /// The step of the recovery order, for a JSON index.
    type_source: Option<&'static str>,
    coverage: Option<Extent>,
}

impl Extent {
    fn of(table: &Table, ids: &RoaringBitmap) -> Result<Self> {
        Ok(Self { ranges: render::runs(ids).collect(), rows: table.live_rows(ids)? })
    }

    fn text(extent: Option<&Self>) -> String {
        let Some(extent) = extent else { return "unknown".to_owned() };
        let rows = extent.rows.map_or("rows not recorded".to_owned(), |rows| count(rows as usize, "row"));
        format!("{} ({rows})", id_ranges(extent.ranges.iter().copied()))
    }
}

impl Inspection {
    pub fn of(root: &Path, version: Option<u64>) -> Result<Self> {
        let table = Table::open(root, version)?;
        let writer = table.manifest.writer_version.as_ref();
        Ok(Self {
            format: 1,
            table: root.to_string_lossy().into_owned(),
            version: table.version,
            writer: writer.map(|writer| format!("{} {}", writer.library, writer.version)),
            stable_row_ids: table.has_stable_row_ids(),
            caveat: super::obstacle(&super::Known::load()?, &table),
            fragments: Extent::of(&table, &table.fragments.ids)?,
            indexes: table.indexes.iter().map(|index| IndexView::of(&table, index)).collect::<Result<_>>()?,
        })
    }

    pub fn render(&self) -> String {
        let mut out = format!(
            "{}: version {}, written by {}, {}{}\nfragments: {}\n",
            paint(BOLD, on_one_line(&self.table)),
            self.version,
            on_one_line(self.writer.as_deref().unwrap_or("an unnamed writer")),
            if self.stable_row_ids { "stable row ids, " } else { "" },
            render::indexes(self.indexes.len()),
            Extent::text(Some(&self.fragments)),
        );
        if let Some(caveat) = &self.caveat {
            out += &format!("Fragments and coverage may be wrong, because {}.\n", on_one_line(caveat));
        }
        out + &self.indexes.iter().map(IndexView::render).collect::<String>()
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

    fn render(&self) -> String {
        let header =
            ["segment", "type", "version", "built from", "trained type", "fragments", "details"].map(String::from);
        let rows: Vec<_> = [header].into_iter().chain(self.segments.iter().map(SegmentView::cells)).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
        let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
        let column = on_one_line(self.column.as_deref().unwrap_or("a missing field"));
        let mut out = format!("\n{} on {column}\n", paint(BOLD, on_one_line(&self.name)));
        for (number, row) in rows.iter().enumerate() {
            let padded =
                |(cell, &width): (&String, &usize)| format!("  {cell}{}", " ".repeat(width - cell.chars().count()));
            let line: String = row.iter().zip(&widths).map(padded).collect();
            out += &if number == 0 { paint(DIM, line.trim_end()) } else { line.trim_end().to_owned() };
            out += "\n";
        }
        out + &format!("  uncovered: {}\n", Extent::text(self.uncovered.as_ref()))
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
        Ok(Self {
            uuid: segment.uuid.clone(),
            index_type: segment.json().map(|_| IndexType::Json).or(segment.storage),
            target: segment.json().and(segment.storage),
            type_url: segment.metadata.index_details.as_ref().map(|details| details.type_url.clone()),
            details: segment.decoded().map(details::to_json),
            errors: segment
                .details
                .as_ref()
                .err()
                .into_iter()
                .chain(segment.coverage.as_ref().err())
                .cloned()
                .collect(),
            index_version: segment.metadata.index_version,
            target_version: segment.json().and_then(|json| json.target_version),
            built_from: segment.metadata.dataset_version,
            trained_type: recovered.and_then(|(data_type, _)| data_type),
            type_source: recovered.map(|(_, source)| source),
            coverage: segment.covered().map(|ids| Extent::of(table, ids)).transpose()?,
        })
    }

    fn cells(&self) -> [String; 7] {
        let name = |index_type: Option<IndexType>| match index_type {
            Some(IndexType::IvfFlat) => "vector",
            other => other.map_or("unknown", IndexType::name),
        };
        let index_type = match (self.index_type, &self.type_url) {
            (Some(IndexType::Json), _) => format!("json over {}", name(self.target)),
            (None, Some(url)) => url.clone(),
            (other, _) => name(other).to_owned(),
        };
        let target_version = self.target_version.map_or(String::new(), |version| format!(", target {version}"));
        let trained_type = match (self.trained_type, self.type_source) {
            (Some(data_type), Some(source)) => format!("{data_type} ({source})"),
            (None, Some("inferred")) => "inferred from rows".to_owned(),
            (_, source) => source.unwrap_or("-").to_owned(),
        };
        let details = self.details.iter().map(Value::to_string).chain(self.errors.iter().cloned());
        [
            self.uuid[..8].to_owned(),
            index_type,
            self.index_version.map_or("-".to_owned(), |version| version.to_string()) + &target_version,
            self.built_from.to_string(),
            trained_type,
            Extent::text(self.coverage.as_ref()),
            details.collect::<Vec<_>>().join("; "),
        ]
        .map(|cell| on_one_line(&cell))
    }
}

//! A table's indexes, for a terminal.

use audit::{
    inspect::{Extent, IndexView, Inspection, SegmentView},
    wording::id_ranges,
};
use conformance_spec::{model::DetailsType, wording::count};
use serde_json::json;

use super::{
    audit::indexes,
    style::{BOLD, DIM, columns, paint},
};
use crate::escape::on_one_line;

pub fn render(table: &Inspection) -> String {
    let mut out = format!(
        "{}: version {}, written by {}, {}{}\nfragments: {}\n",
        paint(BOLD, on_one_line(&table.table)),
        table.version,
        on_one_line(table.writer.as_deref().unwrap_or("an unnamed writer")),
        if table.stable_row_ids { "stable row ids, " } else { "" },
        indexes(table.indexes.len()),
        extent_text(Some(&table.fragments)),
    );
    if let Some(caveat) = &table.caveat {
        out += &format!("Fragments and coverage may be wrong, because {}.\n", on_one_line(caveat));
    }
    out + &table.indexes.iter().map(index).collect::<String>()
}

fn index(index: &IndexView) -> String {
    let header = paint(DIM, "segment\ttype\tversion\tbuilt from\ttrained type\tfragments\tdetails");
    let rows: String = index.segments.iter().map(|segment| format!("  {}\n", cells(segment).join("\t"))).collect();
    let column = on_one_line(index.column.as_deref().unwrap_or("a missing field"));
    let out =
        format!("\n{} on {column}\n{}", paint(BOLD, on_one_line(&index.name)), columns(&format!("  {header}\n{rows}")));
    out + &format!("  uncovered: {}\n", extent_text(index.uncovered.as_ref()))
}

fn cells(segment: &SegmentView) -> [String; 7] {
    let name = |index_type: Option<DetailsType>| match index_type {
        Some(DetailsType::Vector) => "vector",
        other => other.map_or("unknown", DetailsType::name),
    };
    let index_type = match (segment.index_type, &segment.type_url) {
        (Some(DetailsType::Json), _) => format!("json over {}", name(segment.target)),
        (None, Some(url)) => url.clone(),
        (other, _) => name(other).to_owned(),
    };
    let target_version = segment.target_version.map_or(String::new(), |version| format!(", target {version}"));
    let trained_type = match (segment.trained_type, segment.type_source) {
        (Some(data_type), Some(source)) => format!("{data_type} ({source})"),
        (None, Some("inferred")) => "inferred from rows".to_owned(),
        (_, source) => source.unwrap_or("-").to_owned(),
    };
    // The details of a full-text index say no more than its settings.
    let details =
        segment.details.iter().filter(|_| segment.index_type != Some(DetailsType::Inverted)).map(|it| json!(it));
    let settings = Some(json!(segment.settings)).filter(|_| !segment.settings.is_empty());
    let details = details.chain(settings).map(|fields| fields.to_string()).chain(segment.errors.iter().cloned());
    [
        segment.uuid[..8].to_owned(),
        index_type,
        segment.index_version.map_or("-".to_owned(), |version| version.to_string()) + &target_version,
        segment.built_from.to_string(),
        trained_type,
        extent_text(segment.coverage.as_ref()),
        details.collect::<Vec<_>>().join("; "),
    ]
    .map(|cell| on_one_line(&cell))
}

fn extent_text(extent: Option<&Extent>) -> String {
    let Some(extent) = extent else { return "unknown".to_owned() };
    let rows = extent.rows.map_or("rows not recorded".to_owned(), |rows| count(rows as usize, "row"));
    format!("{} ({rows})", id_ranges(extent.ranges.iter().copied()))
}

//! Assertions on the files of one segment.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::{
    model::{FileExpectation, FileLayout, SegmentLayout},
    wire::table::ZoneMapIndexDetails,
};
use prost::Message;
use serde_json::Value;

use super::{facts::Facts, message_name};

pub type Files = BTreeMap<String, FileLayout>;

pub fn matching(facts: &mut Facts, pattern: &str, wanted: &FileExpectation, segment: &SegmentLayout, files: &Files) {
    let matches = |name: &str| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    };
    let found: Vec<&FileLayout> = files.iter().filter(|(name, _)| matches(name)).map(|(_, file)| file).collect();
    facts.equal(&format!("has {pattern}"), true, !found.is_empty());
    if found.is_empty() {
        return;
    }
    if let Some(rows) = wanted.rows {
        facts.equal(&format!("{pattern}: rows"), rows, found.iter().map(|file| u128::from(file.rows)).sum::<u128>());
    }
    for (key, total) in &wanted.totals {
        let Some(texts) = found.iter().map(|file| file.metadata.get(key)).collect::<Option<Vec<_>>>() else { continue };
        let sum: Option<u128> = texts.iter().map(|text| text.parse::<u64>().ok().map(u128::from)).sum();
        facts.equal(&format!("{pattern}: sum of {key}"), Some(total), sum);
    }
    found.into_iter().for_each(|file| one(facts, pattern, wanted, segment, file));
}

fn one(facts: &mut Facts, name: &str, wanted: &FileExpectation, segment: &SegmentLayout, file: &FileLayout) {
    let later = wanted.since.iter().filter(|later| segment.version.unwrap_or(0) >= later.version);
    for columns in later.map(|later| &later.columns).chain([&wanted.columns]).filter(|columns| !columns.is_empty()) {
        let mut rest = file.columns.iter();
        let is_right = columns.iter().all(|column| rest.any(|other| other == column));
        facts.equal(&format!("{name}: columns"), columns, if is_right { columns } else { &file.columns });
    }
    let given = wanted.optional_metadata.iter().filter(|(key, _)| file.metadata.contains_key(*key));
    for (key, value) in wanted.metadata.iter().chain(given) {
        let found = file.metadata.get(key).map(|text| match serde_json::from_str(text) {
            Ok(parsed) if !value.is_string() => named_part(value, parsed),
            _ => Value::from(text.as_str()),
        });
        let found = found.map_or("absent".to_owned(), |found| found.to_string());
        facts.equal(&format!("{name}: {key}"), format_args!("{value}"), format_args!("{found}"));
    }
    if let Some(rows) = &wanted.null_rows {
        if file.metadata.contains_key("null_bitmap") || claims_null_bitmap(segment) {
            facts.equal(&format!("{name}: null bitmap"), Some(rows), &file.null_rows);
        } else {
            facts.cannot_tell("the segment has no null bitmap");
        }
    }
    if wanted.partitions_in_order {
        let next = |end: u64, &(first, length): &(u64, u32)| end.checked_add(length.into()).filter(|_| first == end);
        let end = file.partitions.as_ref().and_then(|partitions| partitions.iter().try_fold(0, next));
        facts.equal(&format!("{name}: partitions follow each other up to row"), Some(file.rows), end);
    }
}

/// Without the keys that `wanted` does not name.
fn named_part(wanted: &Value, mut found: Value) -> Value {
    if let (Some(wanted), Some(found)) = (wanted.as_object(), found.as_object_mut()) {
        found.retain(|key, _| wanted.contains_key(key));
    }
    found
}

fn claims_null_bitmap(segment: &SegmentLayout) -> bool {
    let details = segment.details.as_ref().filter(|it| message_name(&it.type_url).ends_with(".zonemapindexdetails"));
    details.and_then(|it| ZoneMapIndexDetails::decode(it.value.as_slice()).ok()).is_some_and(|it| it.has_null_bitmap())
}

/// The files of a full-text segment against its list of partitions.
pub fn partitions(facts: &mut Facts, files: &Files) {
    let listed = files.get("metadata.lance").and_then(|file| file.metadata.get("partitions"));
    let listed: Option<Vec<u64>> = listed.and_then(|text| serde_json::from_str(text).ok());
    facts.equal("metadata.lance lists partitions", true, listed.is_some());
    let of_one = |id: u64| ["docs", "invert", "tokens"].map(|kind| format!("part_{id}_{kind}.lance"));
    let wanted: BTreeSet<String> = listed.into_iter().flatten().flat_map(of_one).collect();
    let is_part =
        |name: &&String| ["_docs.lance", "_invert.lance", "_tokens.lance"].iter().any(|it| name.ends_with(it));
    facts.equal("files of partitions", wanted, files.keys().filter(is_part).collect::<BTreeSet<_>>());
}

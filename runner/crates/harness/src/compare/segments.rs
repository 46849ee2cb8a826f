//! Assertions on the segments of one index. The lines name no uuid, so that one fault always reads the same.

use std::collections::BTreeSet;

use conformance_spec::{
    model::{DetailsType, Scheme, SegmentState, SegmentsExpectation, TableState, VersionRecord},
    wire::index::JsonIndexDetails,
};
use prost::Message;

use super::{Comparison, facts::Facts, message_name};

/// `before` has the index's segments at its last `segments` or `plant` step.
pub fn compare(
    index: &str,
    expect: &SegmentsExpectation,
    state: &TableState,
    before: Option<&[SegmentState]>,
) -> Comparison {
    let segments = of_index(state, index);
    if segments.is_empty() && expect.count != Some(0) {
        return Comparison::differs("the index is gone", vec![format!("the index {index}")], Vec::new());
    }
    let mut checks = Facts::default();
    checks.coverage(expect, state, &segments);
    for (number, segment) in (1..).zip(&segments) {
        checks.details(expect, number, segment);
        if let Some(record) = &expect.records_version_of {
            checks.version(record, state, number, segment);
        }
    }
    checks.trained_types(expect, &segments);
    if expect.kept || expect.rewritten {
        checks.survivors(expect, &segments, before);
    }
    checks.judge("wrong segments")
}

/// In the order of their coverage, which does not depend on how a manifest lists them.
pub fn of_index(state: &TableState, index: &str) -> Vec<SegmentState> {
    let mut segments: Vec<SegmentState> =
        state.segments.iter().filter(|segment| segment.index == index).cloned().collect();
    segments.sort_by_key(|segment| segment.coverage.iter().min().copied());
    segments
}

pub fn json_details(segment: &SegmentState) -> Option<JsonIndexDetails> {
    let details = segment.details.as_ref().filter(|details| names(&details.type_url, DetailsType::Json))?;
    JsonIndexDetails::decode(details.value.as_slice()).ok()
}

pub fn names(url: &str, details_type: DetailsType) -> bool {
    let message = details_type.traits().url.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_in = |package: &&str| message_name(url) == format!("{package}.{message}");
    ["lance.table", "lance.index.pb"].iter().any(is_in)
}

fn or_absent(value: Option<impl ToString>) -> String {
    value.map_or("absent".to_owned(), |value| value.to_string())
}

impl Facts {
    fn coverage(&mut self, expect: &SegmentsExpectation, state: &TableState, segments: &[SegmentState]) {
        let owners = |id: u32| segments.iter().filter(|segment| segment.coverage.contains(&id)).count();
        let with_owners =
            |least| BTreeSet::from_iter(state.fragments.iter().map(|f| f.id).filter(|&id| owners(id) >= least));
        expect.count.iter().for_each(|count| self.equal("segments", count, segments.len()));
        expect.covered.iter().for_each(|ids| self.equal("covered fragments", BTreeSet::from_iter(ids), with_owners(1)));
        if expect.disjoint {
            self.equal("fragments covered twice", BTreeSet::<u32>::new(), with_owners(2));
        }
    }

    fn details(&mut self, expect: &SegmentsExpectation, number: usize, segment: &SegmentState) {
        let json = json_details(segment);
        let outer = segment.details.as_ref().map(|details| &details.type_url);
        let inner = json.as_ref().and_then(|json| Some(&json.target_details.as_ref()?.type_url));
        for (field, wanted, url) in [("type", expect.index_type, outer), ("target", expect.target, inner)] {
            if let Some(wanted) = wanted {
                let holds = url.is_some_and(|url| names(url, wanted));
                self.check(&format!("segment {number} {field}"), holds, wanted.name(), &or_absent(url));
            }
        }
        if let Some(path) = &expect.path {
            self.equal(&format!("segment {number} path"), Some(path), json.as_ref().map(|json| &json.path));
        }
        if let Some(allowed) = &expect.target_data_type {
            let found = json.map(|json| json.target_data_type);
            let holds = found.is_some_and(|found| allowed.contains(&found));
            let wanted: Vec<String> = allowed.iter().map(|&number| data_type_label(number)).collect();
            let found = found.map_or("no JSON details".to_owned(), data_type_label);
            self.check(&format!("segment {number} target_data_type"), holds, &wanted.join(" or "), &found);
        }
    }

    fn version(&mut self, record: &VersionRecord, state: &TableState, number: usize, segment: &SegmentState) {
        let Some(target) = of_index(state, &record.index).iter().map(|bare| bare.version.unwrap_or(0)).max() else {
            return self.check(&record.index, false, "exists", "is gone");
        };
        let stamp = segment.version.unwrap_or(0);
        let field = json_details(segment).and_then(|json| json.target_index_version);
        let by_stamp = (stamp == target, format!("index_version {target}"));
        let by_field = (field.map(i64::from) == Some(target.into()), format!("field 4 = {target}"));
        let (holds, wanted) = match record.scheme {
            Some(Scheme::MaxStamp) => by_stamp,
            Some(Scheme::TargetVersion) => by_field,
            None => (by_stamp.0 || by_field.0, format!("{}, or {}", by_stamp.1, by_field.1)),
        };
        if target == 0 && record.scheme != Some(Scheme::TargetVersion) {
            self.cannot_tell("the target's version is 0, which any stamp records");
        }
        let found = format!("index_version {stamp}, field 4 {}", or_absent(field));
        self.check(&format!("segment {number}"), holds, &wanted, &found);
    }

    fn trained_types(&mut self, expect: &SegmentsExpectation, segments: &[SegmentState]) {
        if expect.trained_type.is_none() && !expect.one_trained_type {
            return;
        }
        let wanted = expect.trained_type.or_else(|| segments.iter().find_map(|segment| segment.trained_type));
        for (number, segment) in (1..).zip(segments) {
            match wanted.zip(segment.trained_type) {
                Some((wanted, found)) => {
                    self.check(&format!("segment {number} trained on"), wanted == found, wanted.name(), found.name());
                }
                None => self.cannot_tell("the segment's files do not tell their type"),
            }
        }
    }

    fn survivors(&mut self, expect: &SegmentsExpectation, segments: &[SegmentState], before: Option<&[SegmentState]>) {
        let Some(before) = before else {
            self.cannot_tell("no earlier step looked at the index's segments");
            return;
        };
        for (number, old) in (1..).zip(before) {
            let now = segments.iter().find(|segment| segment.uuid == old.uuid);
            if expect.rewritten && now.is_some() {
                self.cannot_tell("the segment was not rewritten");
            }
            if expect.kept {
                let is_unchanged = now.is_some_and(|now| (now.version, &now.details) == (old.version, &old.details));
                let found = if now.is_some() { "has another version or other details" } else { "dropped or rewritten" };
                self.check(&format!("earlier segment {number}"), is_unchanged, "kept", found);
            }
        }
    }
}

fn data_type_label(number: i32) -> String {
    let known = conformance_spec::wire::index::JsonTargetDataType::try_from(number);
    known.map_or(number.to_string(), |known| {
        format!("{number} ({})", known.as_str_name().trim_start_matches("JSON_TARGET_DATA_TYPE_"))
    })
}

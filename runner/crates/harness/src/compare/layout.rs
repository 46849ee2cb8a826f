//! Assertions on how an index is stored. The lines name no uuid, size or time, so that one fault always reads the same.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{SystemTime, UNIX_EPOCH},
};

use conformance_spec::model::{FileLayout, LayoutExpectation, LayoutStep, SegmentLayout, TableLayout};

use super::{
    Comparison,
    facts::Facts,
    layout_files::{self, Files},
};

/// Longer than any case takes, and shorter than any time zone is off.
const CLOCK_SLACK_MILLIS: u128 = 15 * 60 * 1000;
const STABLE_REUSE_BIT: u32 = 9;

/// What the case's earlier `layout` steps saw.
#[derive(Clone, Default)]
pub struct Earlier {
    uuids: BTreeSet<String>,
    /// Each as it was first seen.
    folders: BTreeMap<String, Files>,
}

pub fn compare(step: &LayoutStep, layout: TableLayout, earlier: &mut Earlier) -> Comparison {
    let comparison = match step.indexes().find(|name| segments(&layout, name).next().is_none()) {
        Some(name) => Comparison::differs("the index is gone", vec![format!("the index {name}")], Vec::new()),
        None => facts(step, &layout, earlier).judge("wrong layout"),
    };
    for segment in &layout.segments {
        earlier.uuids.insert(segment.uuid.clone());
        earlier.folders.entry(folder_of(segment)).or_insert_with(|| files_of(&layout, segment).clone());
    }
    comparison
}

fn facts(step: &LayoutStep, layout: &TableLayout, earlier: &Earlier) -> Facts {
    let (expect, mut facts) = (&step.expect, Facts::default());
    of_table(&mut facts, expect, layout, earlier);
    if let Some(wanted) = &expect.ages {
        let age = |segment: &SegmentLayout| i128::from(layout.version) - i128::from(segment.dataset_version);
        let mut ages: Vec<i128> = segments(layout, &step.index).map(age).collect();
        ages.sort_unstable();
        facts.equal("versions since each segment's dataset_version", wanted, ages);
    }
    for (number, segment) in (1..).zip(segments(layout, &step.index)) {
        facts.subject = format!("segment {number}: ");
        of_segment(&mut facts, expect, segment, layout, earlier);
    }
    facts
}

fn of_table(facts: &mut Facts, expect: &LayoutExpectation, layout: &TableLayout, earlier: &Earlier) {
    if let Some(wanted) = &expect.reuse {
        facts.equal("rows moved by each reuse version", wanted, &layout.reuse);
    }
    if let Some(wanted) = expect.stable_reuse_flag {
        let found = [layout.reader_flags, layout.writer_flags].map(|word| word >> STABLE_REUSE_BIT & 1 == 1);
        facts.equal("flag 9 for readers and for writers", [wanted; 2], found);
    }
    if expect.unchanged {
        let still_there = earlier.folders.iter().filter_map(|(path, old)| Some((old, layout.folders.get(path)?)));
        let pairs: Vec<(&Files, &Files)> = still_there.collect();
        let changed = pairs
            .iter()
            .flat_map(|(old, new)| old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)));
        facts.equal("files that changed", [""; 0], Vec::from_iter(changed.collect::<BTreeSet<_>>()));
        if pairs.is_empty() {
            facts.cannot_tell("no folder of an earlier `layout` step is left to compare");
        }
    }
}

fn of_segment(
    facts: &mut Facts,
    expect: &LayoutExpectation,
    segment: &SegmentLayout,
    layout: &TableLayout,
    earlier: &Earlier,
) {
    let files = files_of(layout, segment);
    if let Some(wanted) = &expect.keys {
        facts.equal("keys", wanted, &segment.keys);
    }
    if expect.created_now {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        match segment.created_at {
            Some(time) => facts.equal("created just now", true, now.abs_diff(time.into()) <= CLOCK_SLACK_MILLIS),
            None => facts.cannot_tell("the segment has no `created_at`"),
        }
    }
    if expect.has_folder {
        facts.equal("has files in the folder of its uuid", true, !files.is_empty());
    }
    if expect.new_uuids {
        facts.equal("has a new uuid", true, !earlier.uuids.contains(&segment.uuid));
    }
    if expect.lists_its_files && segment.listed.is_empty() {
        facts.cannot_tell("the segment lists no files");
    } else if expect.lists_its_files {
        facts.equal("listed files", files.keys(), segment.listed.keys());
        let is_wrong = |name: &&String| files.get(*name).is_some_and(|file| file.size != segment.listed[*name]);
        facts.equal("listed with a wrong size", [""; 0], Vec::from_iter(segment.listed.keys().filter(is_wrong)));
    }
    if let Some(other) = expect.files_like.as_ref().and_then(|name| segments(layout, name).next()) {
        let outline = |files: &Files| -> Vec<String> {
            let line = |(name, file): (_, &FileLayout)| {
                format!(
                    "{name} ({}) with {}",
                    file.columns.join(", "),
                    Vec::from_iter(file.metadata.keys().cloned()).join(", ")
                )
            };
            files.iter().map(line).collect()
        };
        facts.equal("has files", true, !files.is_empty());
        facts.equal("files", outline(files_of(layout, other)), outline(files));
    }
    if expect.lists_its_partitions {
        layout_files::partitions(facts, files);
    }
    for (pattern, wanted) in &expect.files {
        layout_files::matching(facts, pattern, wanted, segment, files);
    }
}

fn segments<'a>(layout: &'a TableLayout, index: &'a str) -> impl Iterator<Item = &'a SegmentLayout> {
    layout.segments.iter().filter(move |segment| segment.index == index)
}

fn folder_of(segment: &SegmentLayout) -> String {
    format!("_indices/{}", segment.uuid)
}

fn files_of<'a>(layout: &'a TableLayout, segment: &SegmentLayout) -> &'a Files {
    static NONE: Files = Files::new();
    layout.folders.get(&folder_of(segment)).unwrap_or(&NONE)
}

//! An index that a kept version has, and that a later write removed though nobody dropped it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use conformance_spec::wire::table::transaction::Operation;
use table_files::{Location, is_missing, manifest::Outline};

use crate::{
    CheckId,
    finding::Finding,
    profile::IndexProfile,
    read::sample::spread,
    releases::{Known, Major},
    remedy::Mender,
    table::{Column, SYSTEM_INDEXES, Table},
};

/// The older versions that the quick check looks at.
const QUICK_PROBES: usize = 2;
const FETCHED_TOGETHER: usize = 64;

/// The full check reads every kept version, since an old writer can remove an index one commit after it was built.
pub fn check(known: &Known, table: &Table, releases: [Major; 2], is_thorough: bool) -> Vec<Finding> {
    let probes = if is_thorough { table.versions.len() } else { QUICK_PROBES };
    search(known, table, releases, probes).unwrap_or_else(|cause| {
        vec![Finding::unchecked(CheckId::IndexVanished, "VER-5", "whether an index is gone", format!("of {cause:#}"))]
    })
}

fn search(known: &Known, table: &Table, releases: [Major; 2], probes: usize) -> Result<Vec<Finding>> {
    let versions: Vec<(u64, &Location)> =
        table.versions.range(..=table.version).map(|(&number, path)| (number, path)).collect();
    let probed = spread(&Vec::from_iter(0..versions.len().saturating_sub(1)), probes);
    let names_at = |place: usize| match Outline::read(versions[place].1) {
        Ok(outline) => Ok(outline.segments.into_iter().map(|segment| segment.name).collect()),
        // A cleanup has just taken it.
        Err(cause) if is_missing(&cause) => Ok(BTreeSet::new()),
        Err(cause) => Err(cause),
    };
    let mut last_seen = BTreeMap::new();
    for places in probed.chunks(FETCHED_TOGETHER) {
        Location::prefetch(&Vec::from_iter(places.iter().map(|&place| versions[place].1.clone())));
        for &place in places {
            last_seen.extend(names_at(place)?.into_iter().map(|name| (name, place)));
        }
    }
    for name in table.indexes.iter().map(|index| index.name.as_str()).chain(SYSTEM_INDEXES) {
        last_seen.remove(name);
    }
    let mut findings = Vec::new();
    for (name, mut with) in last_seen {
        let mut without = versions.len() - 1;
        while with + 1 < without {
            let middle = with.midpoint(without);
            *(if names_at(middle)?.contains(&name) { &mut with } else { &mut without }) = middle;
        }
        let (before, (version, path)) = (versions[with].0, versions[without]);
        if before + 1 == version && is_unasked(&Outline::read(path)?, table, &name)? {
            let open = |version| Table::open(&table.roots.own, Some(version));
            findings.extend(describe(known, table, [&open(before)?, &open(version)?], &name, releases));
        }
    }
    Ok(findings)
}

fn is_unasked(commit: &Outline, table: &Table, name: &str) -> Result<bool> {
    Ok(commit.transaction(&table.roots.own)?.is_some_and(|transaction| match transaction.operation {
        Some(Operation::Overwrite(_) | Operation::Restore(_)) => false,
        Some(Operation::CreateIndex(change)) => change.removed_indices.iter().all(|segment| segment.name != name),
        _ => true,
    }))
}

/// `None` if its column is gone too, or has another index of its type by now.
fn describe(
    known: &Known,
    table: &Table,
    [before, after]: [&Table; 2],
    name: &str,
    [current, reader]: [Major; 2],
) -> Option<Finding> {
    let index = before.indexes.iter().find(|index| index.name == name)?;
    let (field, profile) = (&index.column.as_ref()?.field, IndexProfile::of(index));
    // A later column may have taken the id of one that this write dropped.
    Column::find(&after.manifest.fields, field.id)?;
    let column = Column::find(&table.manifest.fields, field.id)?;
    let is_replaced = table.indexes.iter().any(|other| {
        other.column.as_ref().is_some_and(|it| it.field.id == field.id)
            && other.segments[0].storage == index.segments[0].storage
    });
    // Old releases keep no vector index over no rows.
    if is_replaced || table.fragments.all.is_empty() || column.field.logical_type != field.logical_type {
        return None;
    }
    let message = format!(
        "Version {} has this index, and the write that made version {} removed it, though it was not dropped. Queries \
         scan instead, or raise.",
        before.version,
        before.version + 1
    );
    let mut remedy = Mender { table, index, profile: profile.as_ref(), known, current }.rebuild_for(reader);
    remedy.steps.retain(|step| step.build.is_some());
    remedy.steps.iter_mut().filter_map(|step| step.build.as_mut()).for_each(|build| build.column = column.name());
    Some(Finding {
        index: Some(name.to_owned()),
        since_version: Some(after.version),
        last_good_version: Some(before.version),
        ..Finding::error(CheckId::IndexVanished, "VER-5", message).mended_by(remedy)
    })
}

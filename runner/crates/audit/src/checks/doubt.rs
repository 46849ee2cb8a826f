//! Damage that the metadata neither shows nor rules out.

use anyhow::Result;
use table_files::{overlays, row_ids};

use super::Subject;
use crate::{
    CheckId,
    finding::Finding,
    profile,
    releases::{Naming, OLDEST, Release},
    table::Segment,
    traces,
    versions::{Ancestor, Origin},
};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    let is_used = |segment: &&Segment| {
        segment.covered().is_some_and(|ids| !ids.is_empty())
            || would_be_revived(subject, segment)
            || subject.counting_dead(segment).is_some_and(|it| subject.minds(it))
    };
    for segment in subject.index.segments.iter().filter(|segment| subject.facts(segment).is_some()).filter(is_used) {
        if let Some(why) = doubt(subject, segment)? {
            findings.push(Finding::unchecked(
                CheckId::Unverified,
                "QRY-1",
                &format!("the entries of segment {}", segment.label()),
                why,
            ));
            break;
        }
    }
    Ok(())
}

fn doubt(subject: &Subject, segment: &Segment) -> Result<Option<String>> {
    let table = subject.table;
    let (ancestors, is_whole) = subject.history.ancestry(&segment.metadata)?;
    if subject.counting_dead(segment).is_some_and(|readers| subject.minds(readers))
        && may_have_lost_rows(subject, segment, &ancestors, is_whole)
    {
        return Ok(Some("the reader would count any entry for a row that is gone".to_owned()));
    }
    if !is_whole {
        let writer = ancestors.first().and_then(|(birth, _)| birth.writer).or(table.writer());
        let revived = would_be_revived(subject, segment)
            .then_some("the reader would serve any entry for a row that it does not cover");
        let why = trace(subject, segment)?.or(revived).map(str::to_owned).or_else(|| fault_of(subject, writer));
        return Ok(why.map(|why| format!("{why}, and its history is not all there")));
    }
    let births = || ancestors.iter().map(|(birth, _)| birth);
    let is_late = births().any(|birth| {
        matches!(birth.origin, Origin::Built) && birth.version > birth.metadata.dataset_version.saturating_add(1)
    });
    let why = fault_of(subject, births().map(|birth| birth.writer).chain([table.writer()]).min().flatten())
        .or(is_late.then(|| "another commit overtook its build".to_owned()))
        .or((!table.deferred_groups().is_empty()).then(|| "a compaction deferred its remap".to_owned()));
    let first = births().map(|birth| birth.metadata.dataset_version).min().unwrap_or(0);
    Ok(match why {
        Some(why) if !subject.history.is_quiet_since(first)? => {
            Some(format!("rows were changed or moved after it was built, and {why}"))
        }
        _ => None,
    })
}

/// Whether a fragment that it had entries for is gone. A remap takes addresses along, but leaves ids as they are.
fn may_have_lost_rows(subject: &Subject, segment: &Segment, ancestors: &[Ancestor], is_whole: bool) -> bool {
    let (fragments, by_id) = (&subject.table.fragments.ids, subject.naming(segment) == Naming::ById);
    if !is_whole {
        return subject.table.manifest.max_fragment_id.is_some_and(|last| u64::from(last) >= fragments.len());
    }
    ancestors.iter().take(if by_id { usize::MAX } else { 1 }).any(|(birth, _)| !birth.coverage.is_subset(fragments))
}

/// A known way in which that writer, or one that does not name itself, damages such an index.
fn fault_of(subject: &Subject, writer: Option<Release>) -> Option<String> {
    let (index, writer) = (subject.mender.profile?, writer.unwrap_or(OLDEST).min(subject.known.newest));
    let mut faults = subject.known.damaging.iter().filter(|fault| writer <= fault.last && index.is_among(&fault.needs));
    let fault = faults.find(|fault| profile::has_row_ids(subject.table.has_stable_row_ids(), &fault.needs))?;
    Some(format!("its writer can damage this type ({})", fault.id))
}

/// A sign that a covered row was changed or moved at some time, when any release may have been the writer.
fn trace(subject: &Subject, segment: &Segment) -> Result<Option<&'static str>> {
    let (table, Some(column), Some(covered)) = (subject.table, &subject.index.column, segment.covered()) else {
        return Ok(None);
    };
    if covered.max() > Some(table.fragments.first_gap()) {
        return Ok(Some("it may have been through a compaction"));
    }
    for (_, fragment) in table.fragments.among(covered) {
        let is_overlaid = !overlays::of_fields(fragment, &column.field_ids)?.is_empty();
        if is_overlaid
            || column.looks_rewritten_in(fragment)
            || row_ids::are_spilled(fragment)
            || !traces::updated_rows(fragment)?.is_empty()
        {
            return Ok(Some("it covers rows that were changed"));
        }
    }
    Ok(None)
}

/// A data file that is replaced whole leaves no other trace than a segment that does not cover its fragment.
fn would_be_revived(subject: &Subject, segment: &Segment) -> bool {
    let [under_delta, under_none] =
        subject.reviving(segment).map(|readers| readers.is_some_and(|it| subject.minds(it)));
    (under_delta && subject.index.segments.len() > 1)
        || (under_none && segment.covered() != Some(&subject.table.fragments.ids))
}

//! What each release would do with an index that it cannot read, or reads wrongly.

use std::collections::BTreeMap;

use anyhow::Result;
use conformance_spec::model::{Any, DetailsType, Scheme};
use reference_impl::rules::{
    details, ownership,
    version::{self, Skip},
};

use crate::{
    CheckId,
    finding::{Evidence, Finding, Severity},
    releases::{Known, Major, OLDEST},
    remedy::Remedy,
    subject::Subject,
    table::Segment,
    wording::fragment_list,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Deleted,
    Hidden,
    /// Releases do not gate on field 4.
    Misread,
    AbortsFilters,
    BreaksUpkeep,
}

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    let known = subject.known;
    // A bare type that is unknown here may well be known to a release.
    let typed = subject.index.segments.iter().filter(|segment| segment.storage.is_some() || segment.json().is_some());
    let fates: BTreeMap<_, _> = typed.rev().filter_map(|it| Some((fate(known, it, subject.reader)?, it))).collect();
    for (own, segment) in fates {
        let sharing = Vec::from_iter((OLDEST..=known.newest).filter(|&it| fate(known, segment, it) == Some(own)));
        let (first, last) = (sharing[0], sharing[sharing.len() - 1]);
        let finding = describe(own, segment).affecting(known.span(first, last));
        let is_ever_read = fate(known, segment, known.newest).is_none();
        findings.push(if is_ever_read {
            finding.mended_by(subject.mender.replace_for(subject.reader, last))
        } else {
            finding
        });
    }
    findings.extend(check_addresses(subject));
    findings.extend(check_upkeep(subject));
    if subject.table.is_reuse_elsewhere {
        let message = "The fragment reuse index lies in the table that this one was cloned from. The reader looks for it here, and raises.";
        let finding = Finding::error(CheckId::ReuseElsewhere, "LAY-3", message)
            .affecting(subject.known.miss_reuse_files_of_clones);
        findings.push(
            finding.mended_by(Remedy::advice("read the clone with a later release, or copy its rows to a new table")),
        );
    }
    findings.extend(check_lost_fragments(subject));
    Ok(())
}

fn fate(known: &Known, segment: &Segment, release: Major) -> Option<Fate> {
    let (details, ceilings) = (Any::from(segment.metadata.index_details.clone()?), known.ceilings(release));
    let skip = version::gate(Scheme::TargetVersion, &details, segment.metadata.index_version, &ceilings).err()?;
    let is_wrapper_listed = segment.json().is_some() && ceilings.get(&DetailsType::Json) >= Some(&segment.version());
    Some(match skip {
        Skip::TooNew if is_wrapper_listed => Fate::Misread,
        Skip::UnknownTarget if is_wrapper_listed && known.abort_on_unknown_targets.contains(release) => {
            Fate::AbortsFilters
        }
        Skip::UnknownTarget if is_wrapper_listed => Fate::BreaksUpkeep,
        Skip::TooNew | Skip::UnknownTarget if known.delete_newer_versions.contains(release) => Fate::Deleted,
        Skip::UnknownType if known.delete_unknown_types.contains(release) => Fate::Deleted,
        _ => Fate::Hidden,
    })
}

fn describe(fate: Fate, segment: &Segment) -> Finding {
    let (label, version) = (segment.label(), segment.version());
    let unreadable = format!("The reader does not know the type of segment {label}, or its version {version}");
    let unknown_target = |effect| {
        let message = format!("The reader does not know the index that segment {label} wraps, so {effect}.");
        Finding::error(CheckId::UnknownTarget, "VER-3", message)
    };
    match fate {
        Fate::Deleted => {
            let message = format!("{unreadable}. It scans instead, and its next write deletes the index.");
            Finding::error(CheckId::DeletedByReader, "VER-5", message)
        }
        Fate::Hidden => {
            let message = format!("{unreadable}. It keeps the index, but scans instead.");
            Finding::error(CheckId::HiddenFromReader, "VER-1", message).rated(Severity::Warning)
        }
        Fate::Misread => {
            let message =
                format!("Segment {label} wraps files that are too new for the reader, which uses them all the same.");
            Finding::error(CheckId::TargetTooNew, "VER-11", message)
        }
        Fate::AbortsFilters => unknown_target("filters on any column abort"),
        Fate::BreaksUpkeep => unknown_target("listing and optimizing indexes panic"),
    }
}

/// QRY-2. Metadata does not show whether the column has NULLs.
pub fn check_negation(subject: &Subject) -> Option<Finding> {
    let (segment, readers) = subject
        .active_segments()
        .find_map(|(segment, facts)| Some((segment, facts.readers_returning_nulls_under_not?)))
        .filter(|(_, readers)| subject.minds(*readers))?;
    let message = format!(
        "With segment {}, a negated filter also selects the rows whose value is NULL, in a delete or an update too. \
         No rebuild mends that.",
        segment.label()
    );
    let remedy = subject.mender.drop_for(subject.reader).and("or add `AND column IS NOT NULL` to negated filters");
    let finding = Finding::error(CheckId::NullsUnderNot, "QRY-2", message).with_evidence(Evidence::Suggested);
    Some(finding.affecting(readers).mended_by(remedy))
}

fn check_lost_fragments(subject: &Subject) -> Option<Finding> {
    let (segment, lost, readers) = subject.active_segments().find_map(|(segment, facts)| {
        let readers = facts
            .readers_raising_on_lost_fragments
            .filter(|_| subject.table.has_stable_row_ids() && segment.json().is_none())?;
        let lost = details::decode_coverage(&segment.metadata.fragment_bitmap).ok()?? - &subject.table.fragments.ids;
        (!lost.is_empty()).then_some((segment, lost, readers))
    })?;
    let message = format!(
        "Segment {} has zones of {}, which the table no longer has. A query that meets one raises.",
        segment.label(),
        fragment_list(&lost)
    );
    Some(Finding::error(CheckId::LostFragment, "QRY-4", message).affecting(readers))
}

fn check_upkeep(subject: &Subject) -> Option<Finding> {
    let mut wrapped = subject.active_segments().filter(|(segment, _)| segment.json().is_some());
    let writers = wrapped.find_map(|(_, facts)| facts.writers_refusing_json_merge)?;
    let is_due = !ownership::uncovered(&subject.table.fragments.ids, &subject.index.coverages()).is_empty();
    let message = "An optimize raises when it has to merge new rows into this JSON index, and then optimizes no index of the table.";
    let remedy = subject.mender.rebuild_for(subject.reader).and("repeat it before each optimize");
    let finding = Finding::error(CheckId::BlocksOptimize, "REC-11", message).affecting(writers).mended_by(remedy);
    Some(finding.rated(if is_due { Severity::Warning } else { Severity::Note }))
}

/// QRY-4. In fragment 0 an address equals its id, unless rows were moved there.
fn check_addresses(subject: &Subject) -> Option<Finding> {
    let (segment, readers) = subject.active_segments().find_map(|(segment, facts)| {
        let is_past_first = subject.table.has_stable_row_ids() && segment.covered()?.max()? > 0;
        Some((segment, *facts.readers_taking_addresses_for_ids.get(&segment.wrapping()).filter(|_| is_past_first)?))
    })?;
    let message = format!(
        "Segment {} names rows by address, and the reader takes those for stable ids. It loses the rows of all \
         fragments but the first, however new the index is.",
        segment.label()
    );
    let upgrade = readers.to.map(|last| format!("or read with Lance {} or later", last + 1));
    let remedy = Remedy { advice: upgrade, ..subject.mender.drop_for(subject.reader) };
    Some(Finding::error(CheckId::AddressesReadAsIds, "QRY-4", message).affecting(readers).mended_by(remedy))
}

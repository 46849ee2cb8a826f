//! Coverage that overlaps, is unknown, or claims more than the segment's entries can answer for.

use anyhow::Result;
use conformance_spec::wire::table::DataFile;
use reference_impl::rules::ownership;
use roaring::RoaringBitmap;

use crate::{
    CheckId,
    finding::{Evidence, Finding},
    releases::TypeFacts,
    subject::Subject,
    table::{self, Segment},
    wording::fragment_list,
};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    for segment in &subject.index.segments {
        let label = segment.label();
        match &segment.coverage {
            Err(cause) => findings.push(Finding::error(
                CheckId::MalformedCoverage,
                "DET-10",
                format!("Segment {label}: {cause}."),
            )),
            Ok(None) => {
                let what = format!("overlap and stale entries of segment {label}");
                findings.push(Finding::unchecked(CheckId::UnknownCoverage, "DET-10", &what, "it records no coverage"));
            }
            Ok(Some(_)) => {}
        }
    }
    let twice = ownership::overlap(&subject.index.coverages());
    if !twice.is_empty() {
        let message = format!("Two segments both cover {}, whose rows can be returned twice.", fragment_list(&twice));
        findings.push(Finding {
            rows: subject.table.live_rows(&twice)?,
            ..Finding::error(CheckId::Overlap, "OWN-4", message)
        });
    }
    Ok(())
}

pub fn check_history(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    let writer = table::lance_version(subject.table.manifest.writer_version.as_ref());
    if writer.is_some_and(|writer| writer < subject.known.coverage_is_right_from) {
        let message = "The table was last written by a release that could record the wrong coverage, so rows may be \
                       missed. Nothing in the manifest tells whether it did.";
        findings.push(Finding::error(CheckId::EarlyCoverage, "OWN-9", message).with_evidence(Evidence::Suggested));
    }
    for (segment, facts) in subject.active_segments() {
        findings.extend(check_rewritten(subject, segment)?);
        findings.extend(check_unremapped(subject, segment, facts)?);
        findings.extend(check_deferred(subject, segment, facts)?);
    }
    Ok(())
}

/// OWN-5. Only a fragment with several files can show the trace, so most tables need no older manifest here.
fn check_rewritten(subject: &Subject, segment: &Segment) -> Result<Option<Finding>> {
    let (Some(column), Some(covered)) = (&subject.index.column, segment.covered()) else { return Ok(None) };
    let now = subject.table.fragments.among(covered).filter(|(_, fragment)| column.looks_rewritten_in(fragment));
    let now: Vec<_> = now.collect();
    if now.is_empty() {
        return Ok(None);
    }
    let birth = subject.history.birth(&segment.metadata, subject.table.version)?;
    let then = subject.history.fragments_at(birth.version)?;
    let rewritten: RoaringBitmap = now
        .into_iter()
        .filter(|(id, now)| then.get(*id).is_some_and(|then| column.files_in(then) != column.files_in(now)))
        .map(|(id, _)| id)
        .collect();
    // A merge writes its key beside the columns that it changes. A column with a file to itself was no key.
    let holds_only_column = |file: &DataFile| file.fields.iter().all(|id| column.field_ids.contains(id));
    let mut files = subject.table.fragments.among(&rewritten).flat_map(|(_, fragment)| fragment.files.iter().skip(1));
    let (evidence, doubt) = if files.any(holds_only_column) {
        (Evidence::Shown, "")
    } else {
        (Evidence::Suggested, ", unless the values stayed the same, as those of a merge's key do")
    };
    let name = column.name();
    let wrongly_kept =
        covered - ownership::coverage_after_rewrite(covered, &name, std::slice::from_ref(&name), &rewritten);
    Ok((!wrongly_kept.is_empty()).then(|| {
        let message = format!(
            "Segment {} still covers {}, where the column was rewritten after it was built. Its entries are \
             stale{doubt}.",
            segment.label(),
            fragment_list(&wrongly_kept)
        );
        Finding::error(CheckId::RewrittenButCovered, "OWN-5", message).with_evidence(evidence)
    }))
}

/// QRY-5: with stable ids, coverage was handed to new fragments while the entries kept the old addresses.
fn check_unremapped(subject: &Subject, segment: &Segment, facts: &TypeFacts) -> Result<Option<Finding>> {
    let Some(covered) = segment.covered() else { return Ok(None) };
    let (table, wrapping, label) = (subject.table, segment.wrapping(), segment.label());
    let faulty =
        facts.writers_compacting_without_remap.get(&wrapping).zip(facts.readers_trusting_unremapped.get(&wrapping));
    let Some((writers, &readers)) = faulty.filter(|_| table.has_stable_row_ids() && table.deferred_groups().is_empty())
    else {
        return Ok(None);
    };
    let birth = subject.history.birth(&segment.metadata, table.version)?;
    let gained = covered - &birth.coverage;
    let finding = if !gained.is_empty() {
        let message = format!(
            "Segment {label} covers {}, written after it was built, but its entries still have the old addresses. \
             Queries lose those rows.",
            fragment_list(&gained)
        );
        Finding { rows: table.live_rows(&gained)?, ..Finding::error(CheckId::NotRemapped, "QRY-5", message) }
    } else if !birth.is_commit
        && covered.max() > Some(table.fragments.first_gap())
        && segment.version() <= facts.lowest_version
        && birth.writer.is_none_or(|writer| writers.contains(writer))
    {
        let message = format!(
            "Segment {label} may have been built before a compaction by {writers}, and then loses the compacted rows. \
             The versions that would tell are cleaned up."
        );
        Finding::error(CheckId::NotRemapped, "QRY-5", message).with_evidence(Evidence::Suggested)
    } else {
        return Ok(None);
    };
    Ok(Some(finding.affecting(readers)))
}

/// QRY-5: the segment covers fragments that its entries reach only if the reader translates their addresses.
fn check_deferred(subject: &Subject, segment: &Segment, facts: &TypeFacts) -> Result<Option<Finding>> {
    let Some(covered) = segment.covered() else { return Ok(None) };
    let Some(readers) = facts.readers_not_translating.filter(|_| !subject.table.deferred_groups().is_empty()) else {
        return Ok(None);
    };
    let birth = subject.history.birth(&segment.metadata, subject.table.version)?;
    let compacted = subject.table.deferred_groups().iter().fold(RoaringBitmap::new(), |all, group| all | &group.new);
    let (gained, evidence) = match (covered & compacted, covered - &birth.coverage) {
        (compacted, gained) if gained.is_empty() && !birth.is_commit => (compacted, Evidence::Suggested),
        (_, gained) => (gained, Evidence::Shown),
    };
    Ok((!gained.is_empty()).then(|| {
        let message = format!(
            "Segment {} covers {} from a compaction whose remap was deferred. If it is older than that, the reader \
             loses those rows: it does not translate this type's addresses.",
            segment.label(),
            fragment_list(&gained)
        );
        Finding::error(CheckId::RemapNotApplied, "QRY-5", message).with_evidence(evidence).affecting(readers)
    }))
}

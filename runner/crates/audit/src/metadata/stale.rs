//! OWN-2: rows that one segment covers while another still has entries for them.

use std::collections::BTreeMap;

use anyhow::Result;
use conformance_spec::{model::DetailsType, wording::count};
use reference_impl::rules::ownership::{self, Place};
use roaring::RoaringBitmap;

use crate::{
    CheckId,
    finding::{Evidence, Finding},
    metadata::exposure::{Exposed, Route, Search},
    metadata::traces::{OlderSegment, Traces},
    releases::{Naming, Releases},
    subject::Subject,
    table::Segment,
    wording::fragment_list,
};

/// Rows, by the readers that get them wrong.
#[derive(Default)]
struct Found(BTreeMap<(Naming, Releases), Traces>);

impl Found {
    fn of(&mut self, naming: Naming, readers: Releases) -> &mut Traces {
        self.0.entry((naming, readers)).or_default()
    }
}

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    let (table, coverages) = (subject.table, subject.index.coverages());
    let uncovered = ownership::uncovered(&table.fragments.ids, &coverages);
    let covered = &table.fragments.ids - &uncovered;
    let (mut under_delta, mut under_none) = (Found::default(), Found::default());
    for (position, segment) in subject.index.segments.iter().enumerate() {
        let (Some(_), naming, [reviving, masking_nothing]) =
            (segment.covered(), subject.naming(segment), subject.reviving(segment))
        else {
            continue;
        };
        if let Some(readers) = reviving.filter(|&readers| subject.minds(readers)) {
            let is_unowned =
                |&fragment: &u32| !ownership::owns(&coverages, position, Place { fragment, deleted: false });
            let unowned: RoaringBitmap = covered.iter().filter(is_unowned).collect();
            let owners = subject.index.segments.iter().zip(&coverages);
            let owners = owners.map(|(owner, coverage)| (coverage & &unowned, owner.metadata.dataset_version));
            search(subject, segment, &unowned, owners, under_delta.of(naming, readers))?;
        }
        if let Some(readers) = masking_nothing.filter(|&readers| subject.minds(readers)) {
            let owners = [(uncovered.clone(), table.version)];
            search(subject, segment, &uncovered, owners, under_none.of(naming, readers))?;
        }
    }
    let rechecking = [DetailsType::Zonemap, DetailsType::Bloomfilter, DetailsType::Rtree];
    let rechecks = subject.mender.profile.is_some_and(|index| rechecking.contains(&index.storage));
    for ((_, readers), traces) in under_delta.0 {
        let found = report(subject, &traces, "A delta covers", (CheckId::StaleEntries, "OWN-2"))?;
        // Metadata does not show whether one of the rows was NULL.
        let evidence =
            |found: &Finding| found.evidence.max(if rechecks { Evidence::Suggested } else { Evidence::Shown });
        findings.extend(found.map(|it| it.clone().with_evidence(evidence(&it)).affecting(readers)));
    }
    for ((_, readers), traces) in under_none.0 {
        let found = report(subject, &traces, "No segment covers", (CheckId::StaleUncovered, "OWN-7"))?;
        findings.extend(found.map(|it| it.affecting(readers)));
    }
    Ok(())
}

/// `owners` divides `unowned` by the table version that its owner was built from.
fn search(
    subject: &Subject,
    segment: &Segment,
    unowned: &RoaringBitmap,
    owners: impl IntoIterator<Item = (RoaringBitmap, u64)>,
    traces: &mut Traces,
) -> Result<()> {
    let (table, naming) = (subject.table, subject.naming(segment));
    let Some(column) = subject.index.column.as_ref().filter(|_| !unowned.is_empty()) else { return Ok(()) };
    let search = Search { table, history: subject.history, fragments: &table.fragments, unowned };
    if search.run(&segment.metadata, table.version, naming, &mut traces.shown)? {
        return Ok(());
    }
    let older = OlderSegment::new(table, column, segment, naming)?;
    for (fragments, built_from) in owners {
        if built_from >= segment.metadata.dataset_version {
            older.judge(&fragments, built_from, traces)?;
        }
    }
    Ok(())
}

/// One finding, on the strongest evidence. A rebuild mends the rest too.
fn report(
    subject: &Subject,
    traces: &Traces,
    who_covers: &str,
    (check, rule): (CheckId, &'static str),
) -> Result<Option<Finding>> {
    let table = subject.table;
    for (evidence, exposure) in [(Evidence::Shown, &traces.shown), (Evidence::Suggested, &traces.suggested)] {
        let exposed = exposure.live(table, &table.fragments)?;
        if exposed.rows.is_empty() {
            continue;
        }
        let (rows, fragments) = (describe(&exposed), fragment_list(&exposed.fragments));
        let message = match evidence {
            Evidence::Shown => format!(
                "{who_covers} {fragments}, where an older segment has stale entries for {rows}. Such a row can match \
                 its old value, miss a negation, or come twice, unless it kept its value."
            ),
            _ => format!(
                "{who_covers} {fragments}, where an older segment may have stale entries for {rows}. The versions \
                 that would tell whether it ever held those rows are cleaned up."
            ),
        };
        return Ok(Some(with_rows(Finding::error(check, rule, message).with_evidence(evidence), exposed)));
    }
    Ok(None)
}

pub fn describe(exposed: &Exposed) -> String {
    let part = |(route, &rows): (&Route, &u64)| match route {
        Route::Moved => format!("{} that moved with a stable id", count(rows as usize, "row")),
        Route::Patched => format!("{} whose column was rewritten in place", count(rows as usize, "row")),
    };
    exposed.rows.iter().map(part).collect::<Vec<_>>().join(" and ")
}

pub fn with_rows(finding: Finding, exposed: Exposed) -> Finding {
    Finding { rows: Some(exposed.rows.values().sum()), examples: exposed.examples, ..finding }
}

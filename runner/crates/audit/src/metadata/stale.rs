//! OWN-2: rows that one segment covers while another still has entries for them.

use std::collections::BTreeMap;

use anyhow::Result;
use conformance_spec::{model::DetailsType, wording::count};
use reference_impl::rules::ownership::{self, Place};
use roaring::RoaringBitmap;

use crate::{
    CheckId,
    finding::{Evidence, Finding},
    metadata::exposure::{Exposed, Exposure, Route, Search},
    metadata::traces,
    releases::{Naming, Releases},
    subject::Subject,
    table::Segment,
    wording::fragment_list,
};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    let (table, coverages) = (subject.table, subject.index.coverages());
    let uncovered = ownership::uncovered(&table.fragments.ids, &coverages);
    let covered = &table.fragments.ids - &uncovered;
    // Rows, by whether no segment covers them and by the readers that get them wrong.
    let mut found = BTreeMap::<(bool, Naming, Releases), Exposure>::new();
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
            search(subject, segment, &unowned, owners, found.entry((false, naming, readers)).or_default())?;
        }
        if let Some(readers) = masking_nothing.filter(|&readers| subject.minds(readers)) {
            let owners = [(uncovered.clone(), table.version)];
            search(subject, segment, &uncovered, owners, found.entry((true, naming, readers)).or_default())?;
        }
    }
    let rechecking = [DetailsType::Zonemap, DetailsType::Bloomfilter, DetailsType::Rtree];
    let rechecks = subject.mender.profile.is_some_and(|index| rechecking.contains(&index.storage));
    for ((is_uncovered, _, readers), exposure) in found {
        let (owner, check, rule) = match is_uncovered {
            false => ("A delta", CheckId::StaleEntries, "OWN-2"),
            true => ("No segment", CheckId::StaleUncovered, "OWN-7"),
        };
        let exposed = exposure.live(table, &table.fragments)?;
        let message = format!(
            "{owner} covers {}, where an older segment has stale entries for {}. Such a row can match its old value, \
             miss a negation, or come twice, unless it kept its value.",
            fragment_list(&exposed.fragments),
            describe(&exposed)
        );
        // Metadata does not show whether one of the rows was NULL.
        let evidence = if rechecks && !is_uncovered { Evidence::Suggested } else { Evidence::Shown };
        let finding = Finding::error(check, rule, message).with_evidence(evidence).affecting(readers);
        findings.extend((!exposed.rows.is_empty()).then(|| with_rows(finding, exposed)));
    }
    Ok(())
}

/// `owners` divides `unowned` by the table version that its owner was built from.
fn search(
    subject: &Subject,
    segment: &Segment,
    unowned: &RoaringBitmap,
    owners: impl IntoIterator<Item = (RoaringBitmap, u64)>,
    exposure: &mut Exposure,
) -> Result<()> {
    let (table, naming) = (subject.table, subject.naming(segment));
    let Some(column) = subject.index.column.as_ref().filter(|_| !unowned.is_empty()) else { return Ok(()) };
    let search = Search { table, history: subject.history, fragments: &table.fragments, unowned };
    if search.run(&segment.metadata, table.version, naming, exposure)? {
        return Ok(());
    }
    traces::judge(table, column, segment, naming, owners, exposure)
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

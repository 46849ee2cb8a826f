//! Finds the first kept version that shows a damage, by checking versions that halve what is left.

use std::collections::BTreeMap;

use catalogue::Catalogue;
use engines::{Release, major_of};
use table_files::{Location, manifest};

use crate::{
    Aspect, CheckId,
    commit::Commit,
    finding::{Evidence, Finding, Severity},
    profile::{IndexProfile, Profile},
    releases::Known,
    table::Table,
    verdict::{Status, TableReport},
    versions::KeptVersions,
};

/// Audits one index of one version, or with `None` its primary key. The last argument says whether the reader is asked.
pub type Probe<'a> = &'a dyn Fn(u64, Option<&str>, bool) -> TableReport;

pub fn trace(known: &Known, root: &Location, report: &mut TableReport, probe: Probe) {
    if !report.errors.is_empty() || !report.findings.iter().any(|it| is_damage(it) || it.since_version.is_some()) {
        return;
    }
    let (Ok(table), Ok(mut kept)) = (Table::open(root, report.version), manifest::all_versions(root)) else { return };
    kept.retain(|&version, _| version <= table.version);
    let (versions, mut probed) = (Vec::from_iter(kept.keys().copied()), BTreeMap::new());
    let asks_for = Vec::from_iter(report.findings.iter().filter(|it| needs_answers(it)).map(|it| it.index.clone()));
    for finding in &mut report.findings {
        if is_damage(finding) && !versions.is_empty() {
            let (index, mut checked) = (finding.index.clone(), 0);
            let built = index.as_ref().and_then(|name| last_build(known, &table, name));
            let (first_bad, last_good) = first_bad(&versions, built, &mut |version| {
                checked += 1;
                let audit = || probe(version, index.as_deref(), asks_for.contains(&index));
                shows(probed.entry((index.clone(), version)).or_insert_with(audit), finding)
            });
            (finding.since_version, finding.last_good_version, finding.versions_checked) =
                (Some(first_bad), last_good, Some(checked));
        }
        // After a gap, the commit that brought it may be one that is gone.
        let since = finding.since_version.filter(|&since| since == 1 || finding.last_good_version == Some(since - 1));
        finding.since = since.and_then(|since| Commit::read(root, since, kept.get(&since)?).ok());
        let likely = || {
            // An index that is gone is still in the version before.
            let before = (finding.check == CheckId::IndexVanished)
                .then(|| Table::open(root, finding.last_good_version).ok())
                .flatten();
            let before = before.map(|it| Profile::of(&it, it.indexes.iter().filter_map(IndexProfile::of).collect()));
            let profile = before.as_ref().unwrap_or(&report.profile).with_only(finding.index.as_deref().as_slice());
            likely_fault(finding.since.as_ref()?, &profile, finding.check)
        };
        finding.fault = finding.fault.clone().or_else(likely);
    }
}

/// A file that is lost or garbled is so in every version that has it.
fn is_damage(finding: &Finding) -> bool {
    let is_of_index =
        finding.index.is_some() && !matches!(finding.check.aspect(), Aspect::Files) && finding.since_version.is_none();
    (finding.severity, finding.evidence) == (Severity::Error, Evidence::Shown)
        && (is_of_index || finding.check == CheckId::RepeatedKey)
}

fn needs_answers(finding: &Finding) -> bool {
    use CheckId::*;
    is_damage(finding) && matches!(finding.check, WrongAnswers | LowRecall | PoorQuantizer | BrokenGraph | RepeatedKey)
}

/// `None` if that version could not be checked.
fn shows(report: &TableReport, finding: &Finding) -> Option<bool> {
    // An old entry is a wrong one, or a second one, as later writes have it.
    let kind = |check| if check == CheckId::DoubledEntries { CheckId::WrongEntries } else { check };
    let mut same =
        report.findings.iter().filter(|it| it.index == finding.index && kind(it.check) == kind(finding.check));
    let aspect = report.checks.first().and_then(|index| index.aspects.get(&finding.check.aspect()));
    match same.next() {
        Some(found) => (found.evidence != Evidence::Unchecked).then_some(found.severity == Severity::Error),
        None => {
            (report.errors.is_empty() && report.version.is_some() && !matches!(aspect, Some(Status::NotChecked(_))))
                .then_some(false)
        }
    }
}

/// The version from which today's entries descend. Damage before it may have been mended by that build.
fn last_build(known: &Known, table: &Table, name: &str) -> Option<u64> {
    let (history, index) = (KeptVersions::new(table, known), table.indexes.iter().find(|index| index.name == name)?);
    let ancestors = index.segments.iter().flat_map(|segment| history.ancestry(&segment.metadata).unwrap_or_default());
    ancestors.map(|(birth, _)| birth.version).min()
}

/// The last of `versions` shows the damage. Gives the earliest that was seen to, and the one before it if that does not.
fn first_bad(versions: &[u64], built: Option<u64>, shows: &mut dyn FnMut(u64) -> Option<bool>) -> (u64, Option<u64>) {
    let (mut low, mut bad, mut good) = (0, versions.len() - 1, None);
    let built = built.and_then(|built| versions.binary_search(&built).ok());
    let mut guesses = built.into_iter().flat_map(|place| [Some(place), place.checked_sub(1)]).flatten();
    while low < bad {
        let place = guesses.find(|place| (low..bad).contains(place)).unwrap_or(low.midpoint(bad));
        match shows(versions[place]) {
            Some(true) => bad = place,
            // One that cannot be checked ends the history, as a cleanup would.
            outcome => (low, good) = (place + 1, outcome.map(|_| versions[place])),
        }
    }
    (versions[bad], good)
}

/// Of the writer's faults that leave damage by such a commit, the one that is most particular to this index.
fn likely_fault(commit: &Commit, profile: &Profile, check: CheckId) -> Option<String> {
    let version = commit.writer.as_ref()?.strip_prefix("lance ").filter(|it| major_of(it).is_some())?;
    let (catalogue, writer) = (Catalogue::built_in().ok()?, Release::pylance(version));
    let mark = format!("{} {check}", commit.operation.as_ref()?);
    profile
        .faults_of(&writer, catalogue)
        .filter(|fault| fault.left_by.contains(&mark))
        .min_by_key(|fault| (fault.needs.indexes.is_empty(), fault.needs.table.len()))
        .map(|fault| fault.id.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thousand_versions_take_at_most_twelve_checks() {
        let versions = Vec::from_iter(1..=1000);
        for (first, built) in (1..=1000).flat_map(|first| [None, Some(2), Some(999)].map(|built| (first, built))) {
            let mut checks = 0;
            let found = first_bad(&versions, built, &mut |version| {
                checks += 1;
                Some(version >= first)
            });
            assert_eq!(found, (first, Some(first - 1).filter(|&good| good > 0)));
            assert!(checks <= 12, "{checks} checks for {first}");
        }
    }

    #[test]
    fn damage_that_a_rebuild_has_mended_is_passed_over() {
        let found = first_bad(&Vec::from_iter(1..=100), Some(80), &mut |it| Some((10..80).contains(&it) || it >= 90));
        assert_eq!(found, (90, Some(89)));
    }

    #[test]
    fn a_version_that_cannot_be_checked_is_not_called_good() {
        assert_eq!(first_bad(&[3, 4, 5, 6], None, &mut |it| (it > 4).then_some(true)), (5, None));
    }
}

//! The audit of one table, from its checks to its verdict.

use std::thread;

use anyhow::Result;
use table_files::{Listing, Location, manifest, roots::DATA};

use crate::{
    CheckId,
    checks::{self, Audience, Subject},
    deep,
    finding::{Evidence, Finding, Severity, TableReport},
    profile::Profile,
    reader::Reader,
    releases::{Known, OLDEST, Release},
    remedy::{Mender, Remedy},
    table::Table,
    verify::{FileReader, Verifier},
    versions::KeptVersions,
};

/// How often a table is begun again, because a cleanup may have taken the files of the version at hand.
const ATTEMPTS: usize = 3;

pub struct Audit<'a> {
    pub known: &'a Known,
    /// Keep only what affects this release.
    pub reader: Option<Release>,
    /// The release that the tables are on, if not their last writer.
    pub current: Option<Release>,
    /// Also query the indexes through this.
    pub deep: Option<&'a mut dyn Reader>,
    /// Also hold the entries against the rows, which this decodes.
    pub verify: Option<&'a mut dyn FileReader>,
    /// Hears how many more rows of files were read.
    pub on_rows: &'a dyn Fn(u64),
}

impl<'a> Audit<'a> {
    pub fn new(known: &'a Known) -> Self {
        Self { known, reader: None, current: None, deep: None, verify: None, on_rows: &|_| {} }
    }

    /// Fails only if the whole audit must stop. What is wrong with one table is in its report.
    pub fn table(&mut self, root: &Location) -> Result<TableReport> {
        let (mut report, mut lacks_file) = self.attempt(&root.apart())?;
        for attempt in 1..=ATTEMPTS {
            if !lacks_file {
                break;
            }
            let versions = manifest::versions(&root.apart()).unwrap_or_default();
            if versions.keys().next_back().copied() <= report.version {
                break;
            } else if attempt < ATTEMPTS {
                (report, lacks_file) = self.attempt(&root.apart())?;
            } else if let Some(version) = report.version.filter(|version| !versions.contains_key(version)) {
                let why =
                    format!("{root}: version {version} was cleaned up during its audit, as were the two before it");
                report = TableReport::unreadable(root.to_string(), vec![why]);
            }
        }
        report.findings.iter_mut().for_each(|finding| finding.table.clone_from(&report.table));
        report.findings.sort_by_key(|finding| finding.severity);
        report.errors.dedup();
        report.verdict = report.open_verdict();
        Ok(report)
    }

    /// Also says whether a cleanup could be the cause of what went wrong.
    fn attempt(&mut self, root: &Location) -> Result<(TableReport, bool)> {
        let mut report = TableReport::unreadable(root.to_string(), Vec::new());
        // To list many data files takes as long as to decode their manifest, so do both at once.
        let (opened, data_files) = thread::scope(|scope| {
            let listing =
                (!root.is_remote()).then(|| scope.spawn(|| root.apart().join(DATA).first_files(usize::MAX).ok()));
            (Table::open(root, None), listing.and_then(|listing| listing.join().ok()?))
        });
        let table = match opened {
            Ok(table) => table,
            Err(cause) => {
                return Ok((
                    TableReport { errors: vec![format!("{cause:#}")], ..report },
                    table_files::is_missing(&cause),
                ));
            }
        };
        self.fill(&table, data_files, &mut report)?;
        let is_about_a_file = |finding: &Finding| matches!(finding.check, CheckId::DamagedFile | CheckId::MissingData);
        let lacks_file = !report.errors.is_empty() || report.findings.iter().any(is_about_a_file);
        Ok((report, lacks_file))
    }

    fn fill(&mut self, table: &Table, data_files: Option<Listing>, report: &mut TableReport) -> Result<()> {
        let (known, root) = (self.known, &table.roots.own);
        // What was concluded from a read that failed says nothing about the table.
        let was_all_read = |errors: &mut Vec<String>| {
            let failed = root.take_failed_reads().into_iter().next();
            errors.extend(failed.clone().filter(|cause| !errors.contains(cause)));
            failed.is_none()
        };
        (report.version, report.indexes) = (Some(table.version), table.indexes.len());
        if !was_all_read(&mut report.errors) {
            return Ok(());
        }
        let obstacle = checks::table::obstacle(known, table);
        if let Some(why) = &obstacle {
            let skipped: Vec<_> =
                checks::ALL.iter().filter(|check| check.needs_coverage).map(|check| check.subject).collect();
            report.findings.push(Finding::unchecked(CheckId::UnknownFeature, "OWN-2", &skipped.join(", "), why));
            report.errors.push(format!("{}: cannot be fully audited, because {why}", report.table));
        }
        let current = self.current.or(table.writer()).unwrap_or(known.newest);
        let audience =
            Audience { oldest: self.reader.unwrap_or(current).min(known.newest), is_alone: self.reader.is_some() };
        let verify = self.verify.as_deref_mut().filter(|_| obstacle.is_none());
        let mut verifier = verify.map(|reader| Verifier::new(reader, table, self.on_rows));
        let mut findings = checks::table::check(known, table, data_files, verifier.is_some());
        report.has_no_data = findings.pop_if(|finding| finding.check == CheckId::NoData).is_some();
        let has_rows = findings.iter().all(|finding| finding.check != CheckId::MissingData);
        if was_all_read(&mut report.errors) {
            report.findings.extend(findings.into_iter().filter_map(|finding| for_audience(finding, audience)));
        }

        prefetch_index_files(table);
        let (history, profile) = (KeptVersions::new(table, known), Profile::of(table));
        // Each is met again by the index that it is about.
        root.take_failed_reads();
        for index in &table.indexes {
            let profile = profile.indexes.iter().find(|profile| profile.name == index.name);
            let mender = Mender { table, index, profile, known, current: current.clamp(OLDEST, known.newest) };
            let subject = Subject { table, index, history: &history, known, audience, mender };
            let mut errors = Vec::new();
            let mut findings = plain_checks(&subject, obstacle.is_none(), &mut errors);
            if let Some(verifier) = verifier.as_mut().filter(|_| !root.has_failed_reads()) {
                verifier.check(&subject, has_rows, &mut findings)?;
            } else {
                findings.push(Finding::unchecked(CheckId::Unverified, "QRY-1", "the entries", "they were not read"));
            }
            if let Some(reader) = self.deep.as_mut().filter(|_| !root.has_failed_reads()) {
                let mut answers = Vec::new();
                *report.queries.get_or_insert(0) += deep::check(*reader, known, table, index, &mut answers)?;
                answers.retain(|_| !root.has_failed_reads());
                report
                    .findings
                    .extend(answers.into_iter().map(|finding| complete(&subject, finding, verifier.is_some())));
            }
            if was_all_read(&mut report.errors) {
                report.errors.extend(errors);
                let findings = findings.into_iter().filter_map(|finding| for_audience(finding, audience)).collect();
                report.findings.extend(
                    one_doubt(findings).into_iter().map(|finding| complete(&subject, finding, verifier.is_some())),
                );
            }
        }
        (report.verified, report.profile) = (verifier.map(|verifier| verifier.verified), profile);
        Ok(())
    }
}

fn prefetch_index_files(table: &Table) {
    let segments = table.indexes.iter().flat_map(|index| &index.segments).filter(|segment| segment.folder.is_remote());
    let files = segments
        .flat_map(|segment| segment.metadata.files.iter().filter_map(|file| segment.folder.inside(&file.path).ok()));
    Location::prefetch(&files.collect::<Vec<_>>());
}

fn plain_checks(subject: &Subject, knows_coverage: bool, errors: &mut Vec<String>) -> Vec<Finding> {
    let (root, mut findings) = (&subject.table.roots.own, Vec::new());
    for check in
        checks::ALL.iter().filter(|check| (knows_coverage || !check.needs_coverage) && !root.has_failed_reads())
    {
        let Err(cause) = (check.run)(subject, &mut findings) else { continue };
        // An older version that a cleanup has just taken, or a deletion file that the table's own check reports.
        let is_gone = table_files::is_missing(&cause) || format!("{cause:#}").contains("_deletions");
        findings.push(match checks::out_of_reach(&cause, check.subject) {
            Some(doubt) => doubt,
            None if is_gone => {
                Finding::unchecked(CheckId::Unverified, check.rule, check.subject, format!("of {cause:#}"))
            }
            None => {
                errors.push(format!("{root}: {cause:#}"));
                Finding::unchecked(check.name, check.rule, check.subject, format!("of {cause:#}"))
            }
        });
    }
    findings
}

/// What only older readers than the table's writer would misread is a note. Nearly every index is too new for some.
fn for_audience(finding: Finding, audience: Audience) -> Option<Finding> {
    if audience.minds(finding.releases) {
        return Some(finding);
    }
    let is_worth_a_note =
        !audience.is_alone && !finding.check.is_about_age() && finding.evidence != Evidence::Unchecked;
    (is_worth_a_note && finding.severity != Severity::Note).then(|| finding.rated(Severity::Note))
}

/// `--verify` settles all doubts about an index's entries at once, and a rebuild does. So one is enough, and none is
/// needed beside an error or a warning.
fn one_doubt(mut findings: Vec<Finding>) -> Vec<Finding> {
    let is_doubt = |finding: &Finding| finding.check.is_about_entries() && finding.evidence == Evidence::Unchecked;
    let is_grave = |it: &Finding| {
        it.severity != Severity::Note
            && (it.check.is_about_entries() || matches!(it.check, CheckId::DamagedFile | CheckId::NotVerified))
    };
    let mut is_said = findings.iter().any(|finding| !is_doubt(finding) && is_grave(finding));
    findings.sort_by_key(|finding| (finding.severity, finding.check == CheckId::Unverified));
    findings.retain(|finding| !is_doubt(finding) || !std::mem::replace(&mut is_said, true));
    findings
}

fn complete(subject: &Subject, mut finding: Finding, is_verified: bool) -> Finding {
    if !is_verified
        && finding.check.is_about_entries()
        && finding.evidence != Evidence::Shown
        && subject.minds(finding.releases)
    {
        finding.message += " --verify settles it.";
    }
    let reader = subject.audience.nearest(finding.releases);
    let remedy = finding.remedy.take().unwrap_or_else(|| subject.mender.rebuild_for(reader));
    let may_lose_settings =
        finding.check == CheckId::DamagedFile && !remedy.steps.is_empty() && remedy.advice.is_none();
    let remedy = if may_lose_settings { remedy.and("add any setting that only the damaged file had") } else { remedy };
    // Nothing is to be done for the sake of readers that the table has left behind.
    let is_left_behind = !subject.minds(finding.releases) && finding.severity == Severity::Note;
    let remedy = if is_left_behind {
        Remedy::advice(&format!("none, unless such a release reads the table; then see --reader {reader}"))
    } else {
        remedy
    };
    Finding {
        index: Some(subject.index.name.clone()),
        fault: subject.fault(finding.check),
        remedy: Some(remedy),
        ..finding
    }
}

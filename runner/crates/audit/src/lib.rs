//! Audits a user's table from its files, and changes none of them.
//!
//! `table` decodes one version, and `versions` finds where each segment came from. `checks` hold both against the
//! reference's rule functions and what is known of [`releases`]. Only `deep` reads rows, through a [`Reader`].
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

mod check_id;
mod checks;
mod deep;
mod exposure;
pub mod finding;
pub mod inspect;
mod reader;
pub mod releases;
pub mod remedy;
mod settings;
mod table;
#[cfg(test)]
mod tests;
mod traces;
mod versions;
pub mod wording;

use anyhow::Result;
pub use check_id::CheckId;
use checks::Subject;
use finding::{Finding, Severity, TableReport, Verdict};
pub use reader::{NoAnswer, Reader};
use releases::{Known, Release};
use remedy::Remedy;
use table::Table;
use table_files::{Kind, Location};
use versions::KeptVersions;

pub struct Audit<'a> {
    pub known: &'a Known,
    /// Keep only what affects this release.
    pub reader: Option<Release>,
    /// Also query the indexes through this.
    pub deep: Option<&'a mut dyn Reader>,
}

impl Audit<'_> {
    /// Fails only if the whole audit must stop. What is wrong with one table is in its report.
    pub fn table(&mut self, root: &Location) -> Result<TableReport> {
        let mut report = TableReport {
            table: root.to_string(),
            version: None,
            indexes: 0,
            verdict: Verdict::Unreadable,
            errors: Vec::new(),
            queries: None,
            findings: Vec::new(),
        };
        match Table::open(root, None) {
            Ok(table) => self.fill(&table, &mut report)?,
            Err(cause) => report.errors.push(format!("{cause:#}")),
        }
        report.findings.iter_mut().for_each(|finding| finding.table.clone_from(&report.table));
        report.findings.sort_by_key(|finding| finding.severity);
        report.errors.dedup();
        if report.errors.is_empty() {
            report.verdict = report.findings.iter().map(Verdict::of).min().unwrap_or(Verdict::Clean);
        }
        Ok(report)
    }

    fn fill(&mut self, table: &Table, report: &mut TableReport) -> Result<()> {
        (report.version, report.indexes) = (Some(table.version), table.indexes.len());
        let obstacle = obstacle(self.known, table);
        if let Some(why) = &obstacle {
            let skipped: Vec<_> =
                checks::ALL.iter().filter(|check| check.needs_coverage).map(|check| check.subject).collect();
            report.findings.push(Finding::unchecked(CheckId::UnknownFeature, "OWN-2", &skipped.join(", "), why));
            report.errors.push(format!("{}: cannot be fully audited, because {why}", report.table));
        }
        report.findings.extend(table_findings(table));

        let writer = table::lance_version(table.manifest.writer_version.as_ref());
        let oldest_reader = self.reader.or(writer.map(|numbers| numbers[0])).unwrap_or(self.known.newest);
        let history = KeptVersions::new(table, self.known);
        for index in &table.indexes {
            let subject = Subject { table, index, history: &history, known: self.known, oldest_reader };
            let mut findings = Vec::new();
            for check in checks::ALL.iter().filter(|check| obstacle.is_none() || !check.needs_coverage) {
                if let Err(cause) = (check.run)(&subject, &mut findings) {
                    let why = format!("of {cause:#}");
                    findings.push(Finding::unchecked(check.name, check.rule, check.subject, why));
                    report.errors.push(format!("{}: {cause:#}", report.table));
                }
            }
            findings.retain(|finding| match self.reader {
                Some(reader) => finding.releases.contains(reader),
                // Nearly every index is too new for some release, so leave out those that the table has left behind.
                None => !finding.blames_reader || finding.releases.to.is_none_or(|last| last >= oldest_reader),
            });
            if let Some(reader) = &mut self.deep {
                *report.queries.get_or_insert(0) += deep::check(*reader, table, index, &mut findings)?;
            }
            for mut finding in findings {
                finding.remedy.get_or_insert_with(|| Remedy::rebuild(index));
                report.findings.push(Finding { index: Some(index.name.clone()), ..finding });
            }
        }
        Ok(())
    }
}

/// What keeps the audit from knowing which rows the table has, and which of them a segment covers.
fn obstacle(known: &Known, table: &Table) -> Option<String> {
    let flags = (0..u64::BITS).filter(|bit| table.manifest.reader_feature_flags >> bit & 1 == 1);
    let describe = |bit| match known.reader_flag_names.get(&bit) {
        Some(name) => format!("{name} (reader flag {bit})"),
        None => format!("an unknown feature (reader flag {bit})"),
    };
    let unknown: Vec<_> = flags.filter(|bit| !known.harmless_reader_flags.contains(bit)).map(describe).collect();
    if !unknown.is_empty() {
        return Some(format!("the table uses {}", unknown.join(" and ")));
    }
    table.deferred.as_ref().err().map(|cause| format!("the fragment reuse index cannot be read: {cause:#}"))
}

fn table_findings(table: &Table) -> Vec<Finding> {
    let mut findings = Vec::new();
    if !table.fragments.repeated.is_empty() {
        let fragments = wording::fragment_list(&table.fragments.repeated);
        let message = format!("The manifest lists {fragments} twice, so an address does not name one row.");
        let severity = if table.indexes.is_empty() { Severity::Warning } else { Severity::Error };
        let remedy = Remedy::advice("copy the rows to a new table with lance.write_dataset, and index that");
        findings.push(Finding::error(CheckId::RepeatedFragment, "OWN-4", message).rated(severity).mended_by(remedy));
    }
    if table.root.join("tree").is(Kind::Folder) {
        let finding =
            Finding::unchecked(CheckId::Branches, "QRY-1", "the table's branches", "each has its own versions");
        findings.push(finding.rated(Severity::Note).mended_by(Remedy::advice("audit the table's folder `tree`")));
    }
    findings
}

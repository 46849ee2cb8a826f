//! Findings that a team has looked at and accepts.

use std::{
    collections::BTreeSet,
    path::{self, Path},
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Severity, TableReport, Verdict};

pub const FORMAT: u32 = 1;
const NO_REASON: &str = "No reason is given.";

/// The findings that `--json` writes have these fields too, so such a file serves as a baseline.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    format: u32,
    findings: Vec<Entry>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    pub table: String,
    pub index: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<String>,
    /// The worst that is accepted. Any, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<Severity>,
    reason: Option<String>,
}

impl Entry {
    fn is_about(&self, finding: &Finding) -> bool {
        is_same_table(&self.table, &finding.table)
            && self.index == finding.index
            && self.fault.as_ref().is_none_or(|fault| Some(fault) == finding.fault.as_ref())
            && self.check.as_ref().is_none_or(|check| *check == finding.check.to_string())
    }

    fn accepts(&self, finding: &Finding) -> bool {
        self.is_about(finding) && self.severity.is_none_or(|worst| finding.severity >= worst)
    }

    pub fn kind(&self) -> &str {
        self.fault.as_deref().or(self.check.as_deref()).unwrap_or_default()
    }
}

fn is_same_table(a: &str, b: &str) -> bool {
    // Paths compare by their parts, and a relative one starts from the working folder.
    Path::new(a).file_name() == Path::new(b).file_name() && path::absolute(a).ok() == path::absolute(b).ok()
}

impl Default for Baseline {
    fn default() -> Self {
        Self { format: FORMAT, findings: Vec::new() }
    }
}

impl Baseline {
    pub fn check(&self) -> Result<()> {
        for entry in &self.findings {
            ensure!(!entry.kind().is_empty(), "an entry for {} has neither `fault` nor `check`", entry.table);
        }
        Ok(())
    }

    pub fn accept(&self, report: &mut TableReport) {
        for finding in &mut report.findings {
            let entry = self.findings.iter().find(|entry| entry.accepts(finding));
            finding.accepted = entry.map(|entry| entry.reason.clone().unwrap_or_else(|| NO_REASON.to_owned()));
        }
    }

    /// The entries for this table that no finding has.
    pub fn unused<'a>(&'a self, report: &'a TableReport) -> impl Iterator<Item = &'a Entry> {
        let is_found = |entry: &Entry| report.findings.iter().any(|finding| entry.is_about(finding));
        self.findings.iter().filter(move |entry| {
            report.errors.is_empty() && is_same_table(&entry.table, &report.table) && !is_found(entry)
        })
    }

    /// Makes the entries for a table that could be audited those of its findings. Reasons stay.
    pub fn update(&mut self, report: &TableReport) {
        if !report.errors.is_empty() {
            return;
        }
        let entry = |finding: &Finding| Entry {
            table: finding.table.clone(),
            index: finding.index.clone(),
            fault: finding.fault.clone(),
            check: Some(finding.check.to_string()),
            severity: Some(finding.severity),
            reason: self.findings.iter().filter(|old| old.is_about(finding)).find_map(|old| old.reason.clone()),
        };
        let found = report.findings.iter().filter(|finding| Verdict::of(finding) != Verdict::Clean).map(entry);
        let others = self.findings.iter().filter(|old| !is_same_table(&old.table, &report.table)).cloned();
        self.findings = Vec::from_iter(found.chain(others).collect::<BTreeSet<_>>());
    }
}

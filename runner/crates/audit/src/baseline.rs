//! Findings that a team has looked at and accepts.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{self, Path},
};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    finding::{Finding, Severity},
    verdict::{TableReport, Verdict},
};

pub const FORMAT: u32 = 1;
const NO_REASON: &str = "No reason is given.";

/// The fields of a finding that say nothing about what is accepted.
const OTHER_FIELDS: &str = "rule message evidence releases readers examples accepted remedy remedy_lancedb remedy_release \
    remedy_when workaround line since since_version last_good_version versions_checked";

/// The findings that `--json` writes have these fields too, so such a file serves as a baseline.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    format: u32,
    findings: Vec<Entry>,
    #[serde(default, rename = "tables", skip_serializing)]
    _tables: Value,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    table: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    index: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fault: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<String>,
    /// The digest of one of the user's queries.
    #[serde(skip_serializing_if = "Option::is_none")]
    query: Option<String>,
    /// The worst that is accepted. Any, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<Severity>,
    /// The most that are accepted. Any number, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<u64>,
    #[serde(default, skip_serializing)]
    rows_at_most: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<u64>,
    reason: Option<String>,
    #[serde(flatten, skip_serializing)]
    others: BTreeMap<String, Ignored>,
}

/// Any value.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "serde::de::IgnoredAny")]
struct Ignored;

impl From<serde::de::IgnoredAny> for Ignored {
    fn from(_: serde::de::IgnoredAny) -> Self {
        Self
    }
}

impl Entry {
    fn is_about(&self, finding: &Finding) -> bool {
        self.is_for(&finding.table, &finding.tag)
            && self.index == finding.index
            && self.query == finding.query
            && self.fault.as_ref().is_none_or(|fault| Some(fault) == finding.fault.as_ref())
            && self.check.as_ref().is_none_or(|check| *check == finding.check.to_string())
    }

    fn accepts(&self, finding: &Finding) -> bool {
        // A finding with no count is another than one that had a count.
        let is_within = |most: Option<u64>, found: Option<u64>| {
            most.is_none_or(|most| found.map_or(most == 0, |found| found <= most))
        };
        self.is_about(finding)
            && self.severity.is_none_or(|worst| finding.severity >= worst)
            && is_within(self.rows_at_most.or(self.rows), finding.rows_at_most.or(finding.rows))
            && is_within(self.files, finding.files)
    }

    fn is_for(&self, table: &str, tag: &Option<String>) -> bool {
        // Paths compare by their parts, and a relative one starts from the working folder.
        let (a, b) = (Path::new(&self.table), Path::new(table));
        self.tag == *tag && a.file_name() == b.file_name() && path::absolute(a).ok() == path::absolute(b).ok()
    }

    fn kind(&self) -> &str {
        self.fault.as_deref().or(self.check.as_deref()).unwrap_or_default()
    }
}

impl Default for Baseline {
    fn default() -> Self {
        Self { format: FORMAT, findings: Vec::new(), _tables: Value::Null }
    }
}

impl Baseline {
    pub fn check(&self) -> Result<()> {
        for entry in &self.findings {
            if let Some(name) = entry.others.keys().find(|name| OTHER_FIELDS.split(' ').all(|known| known != *name)) {
                bail!("an entry for {} has the unknown field `{name}`", entry.table);
            }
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

    /// What the user should hear of the entries for this table.
    pub fn remarks(&self, report: &TableReport) -> Vec<String> {
        let remark = |entry: &Entry| {
            let index = entry.index.as_ref().map_or(String::new(), |index| format!(" in index `{index}`"));
            let what = format!("{}{index}", entry.kind());
            let found = report.findings.iter().find(|finding| entry.is_about(finding));
            match (found.map(|it| it.rows_at_most.or(it.rows)), entry.rows_at_most.or(entry.rows)) {
                (None, _) => Some(format!("still accepts {what}, which was not found")),
                (Some(Some(_)), None) => {
                    Some(format!("accepts {what} for any number of rows, until --update-baseline bounds it"))
                }
                (Some(Some(found)), Some(most)) if found > most => {
                    Some(format!("accepts {what} only for {most} of its rows"))
                }
                (Some(_), _) => None,
            }
        };
        let own =
            self.findings.iter().filter(|entry| report.errors.is_empty() && entry.is_for(&report.table, &report.tag));
        own.filter_map(remark).map(|remark| format!("The baseline {remark}.")).collect()
    }

    /// Makes the entries for a table that could be audited those of its findings. Reasons stay.
    pub fn update(&mut self, report: &TableReport) {
        if !report.errors.is_empty() {
            return;
        }
        let entry = |finding: &Finding| Entry {
            table: finding.table.clone(),
            tag: finding.tag.clone(),
            index: finding.index.clone(),
            fault: finding.fault.clone(),
            check: Some(finding.check.to_string()),
            query: finding.query.clone(),
            severity: Some(finding.severity),
            rows: Some(finding.rows_at_most.or(finding.rows).unwrap_or(0)),
            rows_at_most: None,
            files: finding.files,
            others: BTreeMap::new(),
            reason: self.findings.iter().filter(|old| old.is_about(finding)).find_map(|old| old.reason.clone()),
        };
        let found = report.findings.iter().filter(|finding| Verdict::of(finding) != Verdict::Clean).map(entry);
        let others = self.findings.iter().filter(|old| !old.is_for(&report.table, &report.tag)).cloned();
        self.findings = Vec::from_iter(found.chain(others).collect::<BTreeSet<_>>());
    }
}

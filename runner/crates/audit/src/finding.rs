//! What an audit says about a table.

use serde::{Deserialize, Serialize};

use crate::{CheckId, profile::Profile, releases::Releases, remedy::Remedy};

/// The example rows of one finding.
pub const EXAMPLES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// Wrong rows or a lost index can follow.
    Error,
    Warning,
    Note,
}

/// Ordered from the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The table shows the cause.
    Shown,
    /// A healthy table could look the same.
    Suggested,
    /// The finding names a check that was not made.
    Unchecked,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub table: String,
    /// `None` if it is about the whole table.
    pub index: Option<String>,
    pub rule: &'static str,
    pub severity: Severity,
    pub message: String,
    /// `None` stands for a rebuild, until the audit fills that in.
    #[serde(skip)]
    pub remedy: Option<Remedy>,
    pub check: CheckId,
    pub evidence: Evidence,
    pub releases: Releases,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<ExampleRow>,
    /// Its id in the catalogue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
    /// The reason that a baseline gives for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ExampleRow {
    /// What Lance shows as `_rowid`: the stable id, or else the address.
    pub row_id: u64,
    pub fragment: u32,
    pub offset: u32,
}

impl Finding {
    /// An error in every release. The audit fills in the table and the index, and a rebuild unless a remedy is given.
    pub fn error(check: CheckId, rule: &'static str, message: impl Into<String>) -> Self {
        Self {
            table: String::new(),
            index: None,
            rule,
            severity: Severity::Error,
            message: message.into(),
            remedy: None,
            check,
            evidence: Evidence::Shown,
            releases: Releases::default(),
            rows: None,
            examples: Vec::new(),
            fault: None,
            accepted: None,
        }
    }

    /// `what` was not checked, because of `why`.
    pub fn unchecked(check: CheckId, rule: &'static str, what: &str, why: impl std::fmt::Display) -> Self {
        let finding = Self::error(check, rule, format!("Not checked: {what}, because {why}."));
        let remedy = Remedy::advice(if check.is_about_entries() {
            "lance-conformance audit --verify"
        } else {
            "compare the index with a scan: lance-conformance audit --deep --adapter pylance"
        });
        finding.with_evidence(Evidence::Unchecked).mended_by(remedy)
    }

    /// Only what the table shows can be an error.
    pub fn with_evidence(self, evidence: Evidence) -> Self {
        let severity = if evidence == Evidence::Shown { self.severity } else { self.severity.max(Severity::Warning) };
        Self { evidence, severity, ..self }
    }

    pub fn rated(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn affecting(self, releases: Releases) -> Self {
        Self { releases, ..self }
    }

    pub fn mended_by(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }
}

/// Ordered from the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A file could not be read, or the table has a feature that keeps whole checks from running.
    Unreadable,
    Unsafe,
    Suspect,
    NotFullyChecked,
    Clean,
}

impl Verdict {
    pub fn words(self) -> &'static str {
        match self {
            Self::Unreadable => "could not be audited",
            Self::Unsafe => "unsafe",
            Self::Suspect => "suspect",
            Self::NotFullyChecked => "not fully checked",
            Self::Clean => "clean",
        }
    }

    pub fn of(finding: &Finding) -> Self {
        match (finding.severity, finding.evidence) {
            (Severity::Error, _) => Self::Unsafe,
            (_, Evidence::Unchecked) => Self::NotFullyChecked,
            (Severity::Warning, _) => Self::Suspect,
            (Severity::Note, _) => Self::Clean,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct TableReport {
    pub table: String,
    /// `None` if no manifest could be read.
    pub version: Option<u64>,
    pub indexes: usize,
    pub verdict: Verdict,
    /// Why the verdict is `unreadable`.
    pub errors: Vec<String>,
    /// With `--deep`: how many indexed answers were checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queries: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<Verified>,
    /// It is a copy without its folder `data`, which only `--verify` needs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_no_data: bool,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub profile: Profile,
}

/// What `--verify` compared.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Verified {
    pub indexes: usize,
    pub entries: u64,
    /// Once for each index.
    pub rows: u64,
}

impl TableReport {
    pub fn unreadable(table: String, errors: Vec<String>) -> Self {
        let (version, queries, verified, findings, profile) = Default::default();
        Self {
            table,
            version,
            indexes: 0,
            verdict: Verdict::Unreadable,
            errors,
            queries,
            verified,
            has_no_data: false,
            findings,
            profile,
        }
    }

    /// The verdict without the findings that a baseline accepts.
    pub fn open_verdict(&self) -> Verdict {
        let open = self.findings.iter().filter(|finding| finding.accepted.is_none()).map(Verdict::of);
        if self.errors.is_empty() { open.min().unwrap_or(Verdict::Clean) } else { Verdict::Unreadable }
    }
}

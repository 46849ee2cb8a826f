//! What an audit says about a table.

use serde::{Deserialize, Serialize};

use crate::{CheckId, releases::Releases, remedy::Remedy};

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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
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
    /// Where the counting ended early: how many rows it may be about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_at_most: Option<u64>,
    /// How many files it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<u64>,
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
            tag: None,
            index: None,
            rule,
            severity: Severity::Error,
            message: message.into(),
            remedy: None,
            check,
            evidence: Evidence::Shown,
            releases: Releases::default(),
            rows: None,
            rows_at_most: None,
            files: None,
            examples: Vec::new(),
            fault: None,
            accepted: None,
        }
    }

    /// A note that needs no remedy.
    pub fn remark(check: CheckId, rule: &'static str, message: String) -> Self {
        Self::error(check, rule, message).rated(Severity::Note).mended_by(Remedy::NONE)
    }

    /// `what` was not checked, because of `why`.
    pub fn unchecked(check: CheckId, rule: &'static str, what: &str, why: impl std::fmt::Display) -> Self {
        let finding = Self::error(check, rule, format!("Not checked: {what}, because {why}."));
        finding.with_evidence(Evidence::Unchecked).mended_by(Remedy::NONE)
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

/// A table's name, with the tag of a version that is not its newest.
pub fn title(table: &str, tag: Option<&str>) -> String {
    tag.map_or_else(|| table.to_owned(), |tag| format!("{table} (tag {tag})"))
}

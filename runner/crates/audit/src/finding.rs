//! What an audit says about a table.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    CheckId,
    commit::Commit,
    releases::Releases,
    remedy::{Remedy, Step},
};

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
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    /// The table shows the cause.
    Shown,
    /// A healthy table could look the same.
    Suggested,
    /// The finding names a check that was not made.
    Unchecked,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub table: String,
    pub tag: Option<String>,
    /// `None` if it is about the whole table.
    #[serialize_always]
    pub index: Option<String>,
    pub rule: Cow<'static, str>,
    pub severity: Severity,
    pub message: String,
    /// `None` stands for a rebuild, until the audit fills that in.
    pub remedy: Option<Remedy>,
    pub check: CheckId,
    pub evidence: Evidence,
    pub releases: Releases,
    /// Those of the audit's readers that it affects, such as `lancedb 0.30.2`.
    pub readers: Vec<String>,
    pub rows: Option<u64>,
    /// Where the counting ended early: how many rows it may be about.
    pub rows_at_most: Option<u64>,
    /// How many files it is about.
    pub files: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<ExampleRow>,
    /// Its id in the catalogue.
    pub fault: Option<String>,
    /// Of the fault of one of the user's queries.
    pub workaround: Option<String>,
    /// That query's line, and a digest that stays when the line moves.
    pub line: Option<usize>,
    pub query: Option<String>,
    /// The first kept version that shows it.
    pub since_version: Option<u64>,
    /// The kept version before that, if it was checked and does not show it.
    pub last_good_version: Option<u64>,
    /// The commit that brought it, unless that is no longer kept.
    pub since: Option<Commit>,
    /// How many older versions the search for it has checked.
    pub versions_checked: Option<usize>,
    /// The reason that a baseline gives for it.
    pub accepted: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ExampleRow {
    /// What Lance shows as `_rowid`: the stable id, or else the address.
    pub row_id: u64,
    /// Absent for a row that is gone.
    pub fragment: Option<u32>,
    pub offset: Option<u32>,
    /// By the name of each column of the key.
    pub key: Option<Map<String, Value>>,
    /// What the row has, and what the index has of it.
    pub value: Option<String>,
    pub indexed: Option<String>,
    /// What an answer does wrong with it.
    pub wrong: Option<String>,
    /// As the entries name it.
    #[serde(skip)]
    pub(crate) name: u64,
}

impl Finding {
    /// An error in every release. The audit fills in the table and the index, and a rebuild unless a remedy is given.
    pub fn error(check: CheckId, rule: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self {
            table: String::new(),
            tag: None,
            index: None,
            rule: rule.into(),
            severity: Severity::Error,
            message: message.into(),
            remedy: None,
            check,
            evidence: Evidence::Shown,
            releases: Releases::default(),
            readers: Vec::new(),
            rows: None,
            rows_at_most: None,
            files: None,
            examples: Vec::new(),
            fault: None,
            workaround: None,
            line: None,
            query: None,
            since_version: None,
            last_good_version: None,
            since: None,
            versions_checked: None,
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

    pub fn steps(&self) -> &[Step] {
        self.remedy.as_ref().map_or(&[], |remedy| &remedy.steps)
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

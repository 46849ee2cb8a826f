//! What was checked of each index, and the verdict that follows from it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::{
    Aspect, CheckId,
    finding::{Evidence, Finding, Severity},
    picture::Picture,
    profile::Profile,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum Status {
    Sound,
    Wrong,
    NotChecked(String),
}

/// Ordered from the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// A read or an engine failed, or nothing is known of the table's features or of its release.
    #[default]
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

/// What the checks of one index have found so far. They can only add to it.
#[derive(Default)]
pub(crate) struct Checklist {
    findings: Vec<Finding>,
    statuses: BTreeMap<Aspect, Status>,
    pub figures: Figures,
}

impl Checklist {
    /// Says that these were checked in full. What was found, or left out, stands.
    pub fn done(&mut self, aspects: &[Aspect]) {
        aspects.iter().for_each(|&aspect| _ = self.statuses.entry(aspect).or_insert(Status::Sound));
    }

    pub fn add(&mut self, finding: Finding) {
        match (finding.severity, finding.evidence) {
            (Severity::Error, _) => self.fail(finding.check.aspect()),
            (_, Evidence::Unchecked) => self.leave_open(finding.check.aspect(), &finding.message),
            _ => {}
        }
        self.findings.push(finding);
    }

    /// For what is wrong as an effect of an error that has its finding.
    pub fn fail(&mut self, aspect: Aspect) {
        self.statuses.insert(aspect, Status::Wrong);
    }

    pub fn skip(&mut self, check: CheckId, aspects: &[Aspect], why: &str) {
        aspects.iter().for_each(|&aspect| self.leave_open(aspect, why));
        // No finding need add that a damaged file was not read, or that the quick check has ended at an error.
        let goes_unsaid = self.errors().any(|it| it.check == CheckId::DamagedFile || check == CheckId::Unverified);
        if !goes_unsaid && self.findings.iter().all(|finding| finding.check != check) {
            let what = Vec::from_iter(aspects.iter().map(Aspect::to_string)).join(", ");
            self.findings.push(Finding::unchecked(check, "QRY-1", &what, why));
        }
    }

    fn leave_open(&mut self, aspect: Aspect, why: &str) {
        if self.statuses.get(&aspect).is_none_or(|status| *status == Status::Sound) {
            self.statuses.insert(aspect, Status::NotChecked(why.to_owned()));
        }
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error)
    }

    pub fn was_checked(&self, aspect: Aspect) -> bool {
        matches!(self.statuses.get(&aspect), Some(Status::Sound | Status::Wrong))
    }

    /// An aspect of which no check has spoken is not checked.
    pub fn close(mut self, name: String, kind: Option<String>) -> (IndexReport, Vec<Finding>) {
        let silent = Vec::from_iter(Aspect::VARIANTS.iter().copied().filter(|it| !self.statuses.contains_key(it)));
        if !silent.is_empty() {
            self.skip(CheckId::NotVerified, &silent, "the check ended early");
        }
        (IndexReport { name, kind, aspects: self.statuses, figures: self.figures }, self.findings)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct IndexReport {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub aspects: BTreeMap<Aspect, Status>,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    pub entries: u64,
    pub rows: u64,
    /// The answers that were checked.
    pub queries: usize,
    /// Of the reader's default search for ten rows, against brute force.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recall: Option<f64>,
    /// The vectors that lie in another partition than their nearest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub misplaced: Option<u64>,
    /// The nodes of a graph to which no path leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreachable: Option<u64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TableReport {
    pub table: String,
    /// The tag that keeps this version, if it is not the newest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// `None` if no manifest could be read.
    pub version: Option<u64>,
    pub indexes: usize,
    pub verdict: Verdict,
    /// Why the verdict is `unreadable`.
    pub errors: Vec<String>,
    /// The engine that answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader: Option<String>,
    pub checks: Vec<IndexReport>,
    /// How many answers were checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queries: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<Verified>,
    /// One for each of the user's queries and each reader.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_queries: Vec<QueryReport>,
    /// The reader's known faults that queries or writes can meet on such a table. They do not change the verdict.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub reader_faults: BTreeSet<String>,
    /// Those of this newest version, which a remedy would leave behind.
    pub tags_here: Vec<String>,
    pub findings: Vec<Finding>,
    pub picture: Option<Picture>,
    #[serde(skip)]
    pub profile: Profile,
}

/// What became of one of the user's queries on one table.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueryReport {
    pub line: usize,
    pub reader: String,
    #[serde(flatten)]
    pub status: QueryStatus,
    /// How many rows the reader gave.
    pub rows: Option<u64>,
    /// Of an answer that was too long to take whole: how many of its rows were compared.
    pub rows_compared: Option<usize>,
    /// Of a vector search: the share of the true nearest rows that it found.
    pub recall: Option<f64>,
    /// The engine whose scan stood for the right answer of a filter that the reference does not take.
    pub scanned_by: Option<String>,
    #[serde(skip)]
    pub(crate) given: Given,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum QueryStatus {
    Right,
    Wrong,
    NotChecked(String),
    /// It names no table, and is for one with other columns.
    DoesNotFit(String),
}

/// What two releases are compared by.
#[derive(Debug, Clone, Default)]
pub(crate) struct Given {
    pub digest: String,
    /// The query in a few words.
    pub shown: String,
    /// Those on its columns.
    pub indexes: Vec<String>,
    /// All rows that it selects or matches, if the reader has listed them all.
    pub selected: Option<roaring::RoaringTreemap>,
    /// The ranked rows that it returns.
    pub page: Vec<u64>,
}

/// The sums over the indexes whose entries were compared.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Verified {
    pub indexes: usize,
    pub entries: u64,
    pub rows: u64,
}

impl TableReport {
    pub fn unreadable(table: String, errors: Vec<String>) -> Self {
        Self { table, errors, ..Self::default() }
    }

    /// Clean only if every aspect of every index is sound, and nothing else was found.
    pub(crate) fn full_verdict(&self) -> Verdict {
        let aspects = self.checks.iter().flat_map(|index| index.aspects.values()).map(|status| match status {
            Status::Sound => Verdict::Clean,
            Status::Wrong => Verdict::Unsafe,
            Status::NotChecked(_) => Verdict::NotFullyChecked,
        });
        let unread = (!self.errors.is_empty() || self.checks.len() < self.indexes).then_some(Verdict::Unreadable);
        aspects.chain(self.findings.iter().map(Verdict::of)).chain(unread).min().unwrap_or(Verdict::Clean)
    }

    /// The verdict without the findings that a baseline accepts. Each aspect that is not sound has one.
    pub fn open_verdict(&self) -> Verdict {
        if self.verdict == Verdict::Unreadable || self.findings.iter().all(|finding| finding.accepted.is_none()) {
            return self.verdict;
        }
        self.findings.iter().filter(|it| it.accepted.is_none()).map(Verdict::of).min().unwrap_or(Verdict::Clean)
    }

    /// As `--json` has it.
    pub fn public(&self) -> serde_json::Value {
        let mut fields = serde_json::json!(self);
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|name, _| !["tags_here", "findings", "picture"].contains(&name.as_str()));
        }
        fields
    }

    /// As the reports show it.
    pub fn title(&self) -> String {
        crate::finding::title(&self.table, self.tag.as_deref())
    }
}

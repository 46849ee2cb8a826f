//! The one result record. `--json` stores it, and every report is drawn from it.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use conformance_spec::{model::Hello, rules::Profile};
use engines::Release;
use serde::{Deserialize, Serialize};

use crate::{compare::only_in, files, fingerprint, shard::Shard};

const FORMAT: u32 = 1;
/// Limit: Rules that a case cites.
pub(crate) const MAX_RULES: usize = 100;

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// Under `interop`, the reader.
    pub implementation: Release,
    pub writer: Option<Release>,
    /// It took the steps that the implementation declined.
    pub helper: Option<Release>,
    /// The profile that counted beside `core`.
    #[serde(default = "default_profile")]
    pub profile: Profile,
    pub shard: Option<Shard>,
    /// A digest of the cases that the shards were dealt from. Only shards with the same one are of one run.
    pub selection: Option<String>,
    /// A case that counts must not be unsupported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
    /// All the cases that there were to run, selected or not. A stored result may lack it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suite: Vec<SuitePart>,
    /// The run ended before all its cases had an outcome.
    #[serde(default)]
    pub partial: bool,
    pub stopped_because: Option<String>,
    /// Where the run departs from its baseline, if it had one.
    pub drifts: Option<Vec<Drift>>,
    pub cases: Vec<CaseResult>,
}

/// How many cases cite just these rules.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuitePart {
    pub rules: Vec<String>,
    pub cases: usize,
}

/// What makes a case the same in two places: its id, its digest and its rules.
pub type CaseKey = (String, Option<String>, Vec<String>);

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub id: String,
    #[serde(default)]
    pub rules: Vec<String>,
    pub outcome: Outcome,
    /// Of what the case asks and expects. Two results are comparable only if theirs are equal.
    pub digest: Option<String>,
    /// Of the wrong answer, or of the error.
    pub fingerprint: Option<String>,
    /// What was unsupported, or what broke. A case can also have failed before or after that.
    pub reason: Option<String>,
    /// The case failed, and the adapter or the set-up broke in it too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub also_broke: bool,
    /// Of a function case that was asked through a table.
    pub route: Option<Route>,
    /// The kinds of step that the helper took.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub helped: Vec<String>,
    /// The baseline's reason for this very failure.
    pub known: Option<String>,
    /// The id of the catalogued fault that this failure is.
    pub fault: Option<String>,
    /// The id of a fault that fails in the same way, but that this implementation is not known to have.
    pub resembles: Option<String>,
    /// A failed case's steps, one a line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Pass,
    Fail,
    Unsupported,
    Error,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    /// What the engine was made to do.
    pub by: Vec<String>,
    /// The expected fields that this showed, or `refusal`.
    pub seen: Vec<String>,
}

/// One thing that the implementation got wrong.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// From 1. A function case has no steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    pub action: String,
    pub symptom: Symptom,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actual: Vec<String>,
}

/// The silent one first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    WrongAnswer,
    Crash,
    Hang,
    Panic,
    Refusal,
}

/// A departure from the baseline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drift {
    pub id: String,
    pub kind: DriftKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum DriftKind {
    #[strum(to_string = "new failure")]
    NewFailure,
    #[strum(to_string = "different failure: the wrong answer has changed")]
    DifferentFailure,
    #[strum(to_string = "newly unsupported")]
    NewlyUnsupported,
    #[strum(to_string = "fixed in this release: your workaround may go")]
    Fixed,
    #[strum(to_string = "newly supported, and passes")]
    NewlySupported,
    #[strum(to_string = "dead entry: there is no such case")]
    Dead,
}

fn default_profile() -> Profile {
    Profile::MaxStamp
}

impl Record {
    pub fn new(implementation: &Hello, profile: Profile) -> Self {
        Self {
            format: FORMAT,
            implementation: implementation.into(),
            writer: None,
            helper: None,
            profile,
            shard: None,
            selection: None,
            strict: false,
            suite: Vec::new(),
            partial: false,
            stopped_because: None,
            drifts: None,
            cases: Vec::new(),
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut record: Self = files::read_versioned(path, "result", FORMAT)?;
        record.cases.sort_by(|a, b| a.id.cmp(&b.id));
        if let Some(pair) = record.cases.windows(2).find(|pair| pair[0].id == pair[1].id) {
            bail!("{}: the case `{}` has two results", path.display(), pair[0].id);
        }
        let mut cited = record.cases.iter().map(|case| &case.rules).chain(record.suite.iter().map(|part| &part.rules));
        ensure!(cited.all(|rules| rules.len() <= MAX_RULES), "{}: a case cites over {MAX_RULES} rules", path.display());
        let is_sane = record.suite.iter().all(|part| u32::try_from(part.cases).is_ok());
        ensure!(is_sane, "{}: `suite` counts more cases than there can be", path.display());
        Ok(record)
    }

    pub fn title(&self) -> String {
        match (&self.writer, &self.helper) {
            (Some(writer), _) => format!("{writer} read by {}", self.implementation),
            (None, Some(helper)) => format!("{} helped by {helper}", self.implementation),
            (None, None) => self.implementation.to_string(),
        }
    }
}

impl CaseResult {
    pub fn key(&self) -> CaseKey {
        (self.id.clone(), self.digest.clone(), self.rules.clone())
    }
}

impl Problem {
    /// The start of the message, without what differs from run to run.
    pub fn gist(&self) -> String {
        fingerprint::gist(&self.message)
    }
}

/// A way in which rows differ from the right ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Wrongness {
    Missing,
    Extra,
    Doubled,
}

impl Wrongness {
    /// The worst.
    pub fn of(problem: &Problem) -> Self {
        Self::all(problem).into_iter().max().unwrap_or(Self::Missing)
    }

    /// A row that has given way to a wrong one does not count as missing.
    pub fn all(Problem { expected, actual, .. }: &Problem) -> Vec<Self> {
        let kind = |row| if expected.contains(row) { Self::Doubled } else { Self::Extra };
        let surplus = Vec::from_iter(only_in(actual, expected).map(kind));
        if surplus.is_empty() { only_in(expected, actual).map(|_| Self::Missing).collect() } else { surplus }
    }
}

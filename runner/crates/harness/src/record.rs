//! The one result record. `--json` stores it, and every report is drawn from it.

use std::{fmt, path::Path};

use anyhow::{Result, bail};
use conformance_spec::{model::Hello, rules::Profile, wording::clip};
use serde::{Deserialize, Serialize};

use crate::{corpus::Shard, files};

const FORMAT: u32 = 1;
const MAX_DIFF_LINES: usize = 100;
pub(crate) const MAX_MESSAGE_CHARS: usize = 3000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// Under `interop`, the reader.
    pub implementation: Identity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer: Option<Identity>,
    /// The profile that counted beside `core`.
    #[serde(default = "default_profile")]
    pub profile: Profile,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// A digest of the cases that the shards were dealt from. Only shards with the same one are of one run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection: Option<String>,
    /// The run ended before all its cases had an outcome.
    #[serde(default)]
    pub partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_because: Option<String>,
    /// Where the run departs from its baseline, if it had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drifts: Option<Vec<Drift>>,
    pub cases: Vec<CaseResult>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub version: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub id: String,
    #[serde(default)]
    pub rules: Vec<String>,
    pub outcome: Outcome,
    /// Of what the case asks and expects. Two results are comparable only if theirs are equal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// Of the wrong answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// What was unsupported, or what broke. A case can also have failed before or after that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The baseline's reason for this very failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known: Option<String>,
    /// A failed case's steps, one a line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Fail,
    Unsupported,
    Error,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftKind {
    NewFailure,
    DifferentFailure,
    NewlyUnsupported,
    Fixed,
    NewlySupported,
    Dead,
}

impl fmt::Display for DriftKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NewFailure => "new failure",
            Self::DifferentFailure => "different failure: the wrong answer has changed",
            Self::NewlyUnsupported => "newly unsupported",
            Self::Fixed => "fixed in this release: your workaround may go",
            Self::NewlySupported => "newly supported, and passes",
            Self::Dead => "dead entry: there is no such case",
        })
    }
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
            profile,
            shard: None,
            selection: None,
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
        Ok(record)
    }

    pub fn title(&self) -> String {
        match &self.writer {
            Some(writer) => format!("{writer} read by {}", self.implementation),
            None => self.implementation.to_string(),
        }
    }
}

impl From<&Hello> for Identity {
    fn from(hello: &Hello) -> Self {
        Self { name: hello.name.clone(), version: hello.version.clone() }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Unsupported => "unsupported",
            Self::Error => "error",
        })
    }
}

impl Problem {
    /// What stays the same when the same fault shows again, on any machine.
    pub(crate) fn essence(&self) -> String {
        let detail = if self.symptom == Symptom::WrongAnswer { self.actual.join("\n") } else { self.gist() };
        format!("{:?} {:?} {detail}", self.step, self.symptom)
    }

    /// The words of the message's first line, without paths, uuids, numbers and source locations.
    pub fn gist(&self) -> String {
        gist(&self.message)
    }

    /// Of long sides, keeps the lines that differ.
    pub(crate) fn abridged(mut self) -> Self {
        if self.expected.len().max(self.actual.len()) > MAX_DIFF_LINES {
            let only_in = |side: &[String], other: &[String]| -> Vec<String> {
                let mut spare = std::collections::HashMap::<&String, usize>::new();
                other.iter().for_each(|line| *spare.entry(line).or_default() += 1);
                let mut has_twin =
                    |line| spare.get_mut(line).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
                side.iter().filter(|&line| !has_twin(line)).take(MAX_DIFF_LINES).cloned().collect()
            };
            (self.expected, self.actual) =
                (only_in(&self.expected, &self.actual), only_in(&self.actual, &self.expected));
        }
        self.message = clip(&self.message, MAX_MESSAGE_CHARS);
        self
    }
}

/// See [`Problem::gist`].
pub fn gist(message: &str) -> String {
    let words = message.lines().next().unwrap_or_default().split_whitespace();
    let is_stable = |word: &&str| {
        // A type name such as `int64` may stay.
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
        let stem =
            ["8", "16", "32", "64"].iter().find_map(|bits| bare.strip_suffix(bits)).filter(|stem| stem.len() > 2);
        !word.contains(['/', '\\']) && !stem.unwrap_or(bare).contains(|c: char| c.is_ascii_digit())
    };
    let stable = words.filter(is_stable);
    stable.take(40).collect::<Vec<_>>().join(" ").trim_end_matches([',', ':']).to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_gist_keeps_only_what_repeats() {
        let message = "refused: no int64 key 17 in 7f05a508-1441-4041 at /src/btree.rs:80:9,\nbacktrace";
        assert_eq!(super::gist(message), "refused: no int64 key in at");
    }
}

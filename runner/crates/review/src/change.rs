//! One change, and what it does.

use std::collections::BTreeSet;

use conformance_spec::model::Case;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Each side reads what the other wrote.
    Compatible,
    /// Safe only on a condition that the files cannot show.
    Risky,
    /// Stored data is lost, refused or misread, or an answer that was right is now wrong.
    Breaking,
}

impl Severity {
    pub const WORST_FIRST: [Self; 3] = [Self::Breaking, Self::Risky, Self::Compatible];

    pub fn name(self) -> &'static str {
        match self {
            Self::Compatible => "compatible",
            Self::Risky => "risky",
            Self::Breaking => "breaking",
        }
    }
}

/// How bad a change is, and why.
pub type Verdict = (Severity, String);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Index,
    Other,
}

/// The rules and the cases that are about what changed.
#[derive(Default)]
pub struct Touched {
    pub rules: BTreeSet<String>,
    pub cases: Vec<String>,
}

impl Touched {
    /// These cases, and the rules that they cite.
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a Case> + Clone) -> Self {
        let rules = cases.clone().into_iter().flat_map(|case| case.rules.clone()).collect();
        Self { rules, cases: cases.into_iter().map(|case| case.id.clone()).collect() }
    }
}

pub struct Change {
    pub severity: Severity,
    /// What changed, by its old name if it had one.
    pub subject: String,
    /// File and line: on the new side, unless the subject is gone.
    pub place: Option<String>,
    pub reason: String,
    /// A diff, or a list.
    pub evidence: Vec<String>,
    pub touched: Touched,
    pub layer: Layer,
    /// Only the words of a comment changed.
    pub is_comment: bool,
}

impl Change {
    pub fn new(severity: Severity, subject: impl Into<String>, reason: impl Into<String>) -> Self {
        let (subject, reason, touched) = (subject.into(), reason.into(), Touched::default());
        Self {
            severity,
            subject,
            place: None,
            reason,
            evidence: Vec::new(),
            touched,
            layer: Layer::Other,
            is_comment: false,
        }
    }

    pub fn at(self, place: String) -> Self {
        Self { place: Some(place), ..self }
    }

    pub fn touching<'a>(self, cases: impl IntoIterator<Item = &'a Case> + Clone) -> Self {
        Self { touched: Touched::of(cases), ..self }
    }

    pub fn showing(self, evidence: Vec<String>) -> Self {
        Self { evidence, ..self }
    }
}

/// The lines of a diff that differ.
pub fn changed_lines(old: &[String], new: &[String]) -> Vec<String> {
    harness::text::diff(old, new).into_iter().filter(|line| !line.starts_with(' ')).collect()
}

//! One change, and what it does.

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

pub struct Change {
    pub severity: Severity,
    /// What changed, by its old name if it had one.
    pub subject: String,
    /// File and line: on the new side, unless the subject is gone.
    pub place: Option<String>,
    pub reason: String,
    /// A diff, or a list.
    pub evidence: Vec<String>,
}

impl Change {
    pub fn new(severity: Severity, subject: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { severity, subject: subject.into(), place: None, reason: reason.into(), evidence: Vec::new() }
    }

    pub fn at(self, place: String) -> Self {
        Self { place: Some(place), ..self }
    }

    pub fn showing(self, evidence: Vec<String>) -> Self {
        Self { evidence, ..self }
    }
}

/// The lines of a diff that differ.
pub fn changed_lines(old: &[String], new: &[String]) -> Vec<String> {
    harness::text::diff(old, new).into_iter().filter(|line| !line.starts_with(' ')).collect()
}

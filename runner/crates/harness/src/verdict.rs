//! From outcomes to verdicts: by rule, and for each profile.

use std::{collections::BTreeMap, fmt};

use conformance_spec::{
    rules::{self, Level, Profile, Rule},
    wording::count,
};

use crate::record::{CaseResult, Outcome, Record};

/// The heading of the cases that cite no rule.
pub const NO_RULE: &str = "(no rule)";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub unsupported: usize,
    pub errors: usize,
}

impl Tally {
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a CaseResult>) -> Self {
        let mut tally = Self::default();
        for case in cases {
            *match case.outcome {
                Outcome::Pass => &mut tally.passed,
                Outcome::Fail => &mut tally.failed,
                Outcome::Unsupported => &mut tally.unsupported,
                Outcome::Error => &mut tally.errors,
            } += 1;
        }
        tally
    }

    pub fn graded(self) -> usize {
        self.passed + self.failed
    }

    /// The outcome that speaks for all these cases.
    pub fn outcome(self) -> Outcome {
        match self {
            Self { failed: 1.., .. } => Outcome::Fail,
            Self { errors: 1.., .. } => Outcome::Error,
            Self { passed: 1.., .. } => Outcome::Pass,
            _ => Outcome::Unsupported,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (self.passed, "passed"),
            (self.failed, "failed"),
            (self.unsupported, "unsupported"),
            (self.errors, "broken"),
        ];
        let parts: Vec<String> =
            parts.iter().filter(|part| part.0 > 0).map(|(n, what)| format!("{n} {what}")).collect();
        f.write_str(&if parts.is_empty() { "none run".to_owned() } else { parts.join(", ") })
    }
}

/// One rule, and the cases that cite it.
pub struct RuleGroup<'a> {
    pub id: &'a str,
    /// `None` for [`NO_RULE`], and for a rule of a later release.
    pub rule: Option<&'static Rule<'static>>,
    pub cases: Vec<&'a CaseResult>,
}

impl RuleGroup<'_> {
    pub fn tally(&self) -> Tally {
        Tally::of(self.cases.iter().copied())
    }

    pub fn title(&self) -> &str {
        self.rule.map_or("", |rule| rule.title)
    }

    /// Such as "MUST", or "MUST, max-stamp".
    pub fn weight(&self) -> String {
        match self.rule {
            Some(rule) if rule.profile != Profile::Core => format!("{}, {}", rule.level, rule.profile),
            rule => rule.map_or(Level::Must, |rule| rule.level).to_string(),
        }
    }

    /// Whether the rule is a MUST of `core` or of `profile`. A case that cites no known rule always counts.
    pub fn counts_under(&self, profile: Profile) -> bool {
        self.rule.is_none_or(|rule| rule.level == Level::Must && [Profile::Core, profile].contains(&rule.profile))
    }
}

/// In the order of the spec.
pub fn by_rule<'a>(cases: impl IntoIterator<Item = &'a CaseResult>) -> Vec<RuleGroup<'a>> {
    let mut cited = BTreeMap::<&str, Vec<&CaseResult>>::new();
    for case in cases {
        for id in case.rules.iter().map(String::as_str).chain(case.rules.is_empty().then_some(NO_RULE)) {
            cited.entry(id).or_default().push(case);
        }
    }
    let mut groups: Vec<RuleGroup> =
        cited.into_iter().map(|(id, cases)| RuleGroup { id, rule: rules::find(id), cases }).collect();
    groups.sort_by_key(|group| rules::all().iter().position(|rule| rule.id == group.id).unwrap_or(usize::MAX));
    groups
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// No MUST was broken. Of those in the run, `graded` had a case that passed, and `ungraded` had none.
    Conforms {
        graded: usize,
        ungraded: usize,
    },
    Breaks(Vec<String>),
    Undecided(&'static str),
}

impl Verdict {
    pub fn of(record: &Record, profile: Profile) -> Self {
        let mut groups = by_rule(&record.cases);
        groups.retain(|group| group.counts_under(profile));
        let broken: Vec<String> =
            groups.iter().filter(|group| group.tally().failed > 0).map(|group| group.id.to_owned()).collect();
        let graded = groups.iter().filter(|group| group.tally().passed > 0).count();
        match obstacle(record) {
            _ if !broken.is_empty() => Self::Breaks(broken),
            Some(obstacle) => Self::Undecided(obstacle),
            None if graded == 0 && !groups.is_empty() => Self::Undecided("every case of a MUST rule was unsupported"),
            None => Self::Conforms { graded, ungraded: groups.len() - graded },
        }
    }
}

/// What keeps a run from vouching for anything.
pub fn obstacle(record: &Record) -> Option<&'static str> {
    let tally = Tally::of(&record.cases);
    match tally {
        _ if record.partial => Some("the run is partial"),
        Tally { errors: 1.., .. } => Some("the adapter or the set-up broke in some cases"),
        _ if tally.graded() == 0 => Some("no case passed or failed"),
        _ => None,
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conforms { graded: 0, .. } => f.write_str("no MUST rule was graded"),
            Self::Conforms { ungraded: 0, .. } => f.write_str("conforms"),
            Self::Conforms { graded, ungraded } => {
                write!(f, "conforms on {}; {ungraded} more had only unsupported cases", count(*graded, "MUST rule"))
            }
            Self::Breaks(broken) if broken == &[NO_RULE] => f.write_str("does not conform"),
            Self::Breaks(broken) => write!(f, "does not conform: breaks {}", broken.join(", ")),
            Self::Undecided(why) => write!(f, "no verdict: {why}"),
        }
    }
}

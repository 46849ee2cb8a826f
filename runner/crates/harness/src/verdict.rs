//! From outcomes to verdicts: by rule, and for each profile. A verdict never says more than the cases have shown.

use std::{collections::BTreeMap, fmt};

use conformance_spec::rules::{self, Level, Profile, Rule};
use serde::Serialize;

use crate::record::{CaseResult, Outcome, Record};

/// The heading of the cases that cite no rule.
pub const NO_RULE: &str = "(no rule)";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub unsupported: usize,
    pub errors: usize,
    /// The suite has these cases, and the run left them out.
    pub not_run: usize,
    /// Of those that passed or failed, the ones in which a helper took a step.
    pub helped: usize,
}

/// What some cases show together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// Every one was graded, and passed with no helper.
    Ok,
    /// Those that were graded passed.
    Partial,
    Failed,
    Error,
    Ungraded,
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
            tally.helped +=
                usize::from(!case.helped.is_empty() && matches!(case.outcome, Outcome::Pass | Outcome::Fail));
        }
        tally
    }

    /// The same cases, as a part of `total`.
    fn out_of(self, total: usize) -> Self {
        Self { not_run: total.saturating_sub(self.total()), ..self }
    }

    pub fn graded(self) -> usize {
        self.passed + self.failed
    }

    pub fn total(self) -> usize {
        self.graded() + self.unsupported + self.errors + self.not_run
    }

    pub fn status(self) -> Status {
        match self {
            Self { failed: 1.., .. } => Status::Failed,
            Self { errors: 1.., .. } => Status::Error,
            Self { passed: 0, .. } => Status::Ungraded,
            Self { unsupported: 0, not_run: 0, helped: 0, .. } => Status::Ok,
            _ => Status::Partial,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            (self.passed, "passed"),
            (self.failed, "failed"),
            (self.unsupported, "unsupported"),
            (self.errors, "in error"),
            (self.not_run, "not run"),
        ];
        let parts: Vec<String> =
            parts.iter().filter(|part| part.0 > 0).map(|(n, what)| format!("{n} {what}")).collect();
        f.write_str(&if parts.is_empty() { "none run".to_owned() } else { parts.join(", ") })?;
        if self.helped > 0 { write!(f, "; {} graded with help", self.helped) } else { Ok(()) }
    }
}

/// One rule, and the cases that cite it.
pub struct RuleGroup<'a> {
    pub id: &'a str,
    /// `None` for [`NO_RULE`], and for a rule of a later release.
    pub rule: Option<&'static Rule<'static>>,
    pub cases: Vec<&'a CaseResult>,
    /// How many cases of the suite cite it.
    in_suite: usize,
}

impl RuleGroup<'_> {
    pub fn tally(&self) -> Tally {
        Tally::of(self.cases.iter().copied()).out_of(self.in_suite)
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

    pub fn counts_under(&self, profile: Profile) -> bool {
        binds(self.id, profile)
    }
}

/// Whether a rule is a MUST of `core` or of `profile`. One that is not known always is.
fn binds(id: &str, profile: Profile) -> bool {
    rules::find(id).is_none_or(|rule| rule.level == Level::Must && [Profile::Core, profile].contains(&rule.profile))
}

fn cited(rules: &[String]) -> impl Iterator<Item = &str> {
    let distinct = rules.iter().enumerate().filter(|(position, id)| !rules[..*position].contains(id));
    distinct.map(|(_, id)| id.as_str()).chain(rules.is_empty().then_some(NO_RULE))
}

/// Whether a case that cites these rules bears on the verdict.
pub fn counts(rules: &[String], profile: Profile) -> bool {
    cited(rules).any(|id| binds(id, profile))
}

/// The rules of which some case ran, in the order of the spec.
pub fn by_rule(record: &Record) -> Vec<RuleGroup<'_>> {
    let mut groups = BTreeMap::new();
    for case in &record.cases {
        for id in cited(&case.rules) {
            let empty = || RuleGroup { id, rule: rules::find(id), cases: Vec::new(), in_suite: 0 };
            groups.entry(id).or_insert_with(empty).cases.push(case);
        }
    }
    for part in &record.suite {
        for id in cited(&part.rules) {
            groups.get_mut(id).into_iter().for_each(|group| group.in_suite = group.in_suite.saturating_add(part.cases));
        }
    }
    let mut groups: Vec<RuleGroup> = groups.into_values().collect();
    groups.sort_by_key(|group| position_in_spec(group.id));
    groups
}

pub fn position_in_spec(id: &str) -> usize {
    rules::all().iter().position(|rule| rule.id == id).unwrap_or(usize::MAX)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Conformance {
    /// Every MUST case of the profile was graded, and passed.
    Conforms,
    Incomplete,
    /// A MUST case failed.
    Broken,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verdict {
    pub conformance: Conformance,
    /// Of the cases that count.
    pub tally: Tally,
    pub broken_rules: Vec<String>,
    /// What keeps the run from vouching even for the cases that it selected.
    pub obstacle: Option<&'static str>,
}

impl Verdict {
    pub fn of(record: &Record, profile: Profile) -> Self {
        let parts = record.suite.iter().filter(|part| counts(&part.rules, profile));
        let total = parts.fold(0, |total: usize, part| total.saturating_add(part.cases));
        let tally = Tally::of(record.cases.iter().filter(|case| counts(&case.rules, profile))).out_of(total);
        let is_broken = |group: &RuleGroup| group.counts_under(profile) && group.tally().failed > 0;
        let broken_rules = by_rule(record).into_iter().filter(is_broken).map(|group| group.id.to_owned()).collect();
        let obstacle = obstacle(record).or((tally.graded() == 0).then_some("nothing that counts was graded"));
        let conformance = match tally.status() {
            Status::Failed => Conformance::Broken,
            Status::Ok if obstacle.is_none() && !record.suite.is_empty() => Conformance::Conforms,
            Status::Ok | Status::Partial | Status::Error | Status::Ungraded => Conformance::Incomplete,
        };
        Self { conformance, tally, broken_rules, obstacle }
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
        let (word, tally) = (self.conformance, self.tally);
        let graded = format!("{} of {} MUST cases were graded", tally.graded(), tally.total());
        match (word, self.obstacle) {
            (Conformance::Conforms, _) => write!(f, "{word}: all {} MUST cases passed", tally.passed),
            (Conformance::Broken, _) if self.broken_rules == [NO_RULE] => {
                write!(f, "{word}: does not conform; {graded}")
            }
            (Conformance::Broken, _) => {
                write!(f, "{word}: does not conform to {}; {graded}", self.broken_rules.join(", "))
            }
            (Conformance::Incomplete, None) => write!(f, "{word}: {graded} ({tally})"),
            (Conformance::Incomplete, Some(why)) => {
                write!(f, "{word}: {graded} ({tally}); no verdict on the selected ones, as {why}")
            }
        }
    }
}

/// A record as `--json` stores it, with what follows from it. A reader works all that out again, and trusts none.
#[derive(Serialize)]
pub struct Judged<'a> {
    verdict: Conformance,
    must_cases: Tally,
    rules: BTreeMap<&'a str, RuleSummary>,
    #[serde(flatten)]
    record: &'a Record,
}

#[derive(Serialize)]
struct RuleSummary {
    status: Status,
    #[serde(flatten)]
    tally: Tally,
}

impl<'a> Judged<'a> {
    pub fn new(record: &'a Record) -> Self {
        let Verdict { conformance, tally, .. } = Verdict::of(record, record.profile);
        let summary =
            |group: RuleGroup<'a>| (group.id, RuleSummary { status: group.tally().status(), tally: group.tally() });
        Self {
            verdict: conformance,
            must_cases: tally,
            rules: by_rule(record).into_iter().map(summary).collect(),
            record,
        }
    }
}

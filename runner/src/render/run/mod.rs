//! Renderers of a result record, and the wording that they share.

pub mod junit;
pub mod markdown;
pub mod terminal;

use std::collections::BTreeMap;

use conformance_spec::{
    rules::{self, Profile},
    wording::count,
};
use harness::{
    record::{self, CaseResult, DriftKind, Outcome, Problem, Record},
    text::diff,
    verdict::{self, Verdict},
};

use crate::escape::printable;

/// The step, what is wrong with it, and the diff.
pub fn problem_lines(problem: &Problem) -> Vec<String> {
    let step = problem.step.map_or(String::new(), |step| format!("step {step}: "));
    let mut lines = vec![format!("{step}{}", problem.action)];
    lines.extend(problem.message.lines().map(str::to_owned));
    if !(problem.expected.is_empty() && problem.actual.is_empty()) {
        lines.extend(["--- expected".to_owned(), "+++ actual".to_owned()]);
        lines.extend(diff(&problem.expected, &problem.actual));
    }
    lines.iter().map(|line| printable(line)).collect()
}

/// Why a case did not pass: the rules, and at most `most` of its problems.
pub fn explanation(case: &CaseResult, most: usize) -> Vec<String> {
    let rule = |id: &String| {
        rules::find(id).map_or(format!("rule {id}"), |rule| format!("rule {id} ({}): {}", rule.level, rule.title))
    };
    let mut lines: Vec<String> = case.rules.iter().map(rule).collect();
    lines.extend(case.known.iter().map(|known| format!("known: {known}")));
    lines.extend(case.reason.iter().flat_map(|reason| reason.lines().map(str::to_owned)));
    lines.extend(case.problems.iter().take(most).flat_map(problem_lines));
    if case.problems.len() > most {
        lines.push(format!("and {}", count(case.problems.len() - most, "more problem")));
    }
    lines.iter().map(|line| printable(line)).collect()
}

/// What a reader of the report must look at: with a baseline, known failures are not among it.
pub fn needs_attention(case: &CaseResult) -> bool {
    matches!(case.outcome, Outcome::Fail | Outcome::Error) && case.known.is_none()
}

/// A label and a verdict for each profile, and for the baseline if there is one. The flag marks good news.
pub fn verdicts(record: &Record) -> Vec<(String, String, bool)> {
    let profiles = [Profile::Core, Profile::MaxStamp, Profile::TargetVersion];
    let line = |profile: Profile| {
        let verdict = Verdict::of(record, profile);
        let name = if profile == Profile::Core { "core".to_owned() } else { format!("core + {profile}") };
        let label =
            if profile == record.profile && record.drifts.is_none() { format!("{name} (counts)") } else { name };
        (label, verdict.to_string(), matches!(verdict, Verdict::Conforms { .. }))
    };
    let baseline = record.drifts.as_ref().map(|drifts| match (drifts.len(), verdict::obstacle(record)) {
        (0, None) => ("matches the baseline".to_owned(), true),
        (0, Some(obstacle)) => (format!("no verdict: {obstacle}"), false),
        (n, _) => (format!("differs from the baseline in {}", count(n, "case")), false),
    });
    let baseline = baseline.map(|(text, is_good)| ("baseline (counts)".to_owned(), text, is_good));
    profiles.into_iter().map(line).chain(baseline).collect()
}

pub fn drifts_by_kind(record: &Record) -> BTreeMap<DriftKind, Vec<&str>> {
    let mut by_kind = BTreeMap::<_, Vec<&str>>::new();
    for drift in record.drifts.iter().flatten() {
        by_kind.entry(drift.kind).or_default().push(&drift.id);
    }
    by_kind
}

/// How many cases are unsupported for each reason, commonest first.
pub fn unsupported_reasons(record: &Record) -> Vec<(String, usize)> {
    let mut reasons = BTreeMap::<String, usize>::new();
    for case in record.cases.iter().filter(|case| case.outcome == Outcome::Unsupported) {
        *reasons.entry(record::gist(case.reason.as_deref().unwrap_or_default())).or_default() += 1;
    }
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|(_, cases)| std::cmp::Reverse(*cases));
    reasons
}

/// The implementation, the number of cases, and whether the run is whole.
pub fn headline(record: &Record) -> String {
    let shard = record.shard.map_or(String::new(), |shard| format!(", shard {shard}"));
    let partial = if record.partial { " (PARTIAL: the run stopped early)" } else { "" };
    printable(&format!("{}: {}{shard}{partial}", record.title(), count(record.cases.len(), "case")))
}

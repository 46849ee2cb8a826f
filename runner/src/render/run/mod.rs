//! Renderers of a result record, and the wording that they share.

pub mod junit;
pub mod markdown;
pub mod terminal;

use std::collections::BTreeMap;

use catalogue::results;
use conformance_spec::{
    rules::{self, Profile},
    wording::count,
};
use harness::{
    fingerprint,
    record::{CaseResult, DriftKind, Outcome, Problem, Record},
    text::diff,
    verdict::{self, Conformance, Verdict},
};

use crate::escape::{on_one_line, printable};

/// The runner keeps fewer, but a result file could hold any number.
const MAX_DIFF_LINES: usize = 1000;

/// An adapter's message, with its later lines marked, so that none can pass for a line of the report.
fn quoted(message: &str) -> Vec<String> {
    let line = |(number, line): (usize, &str)| if number == 0 { line.to_owned() } else { format!("| {line}") };
    message.lines().take(MAX_DIFF_LINES).enumerate().map(line).collect()
}

/// The step, what is wrong with it, and the diff.
pub fn problem_lines(problem: &Problem) -> Vec<String> {
    let step = problem.step.map_or(String::new(), |step| format!("step {step}: "));
    let mut lines = vec![format!("{step}{}", problem.action)];
    lines.extend(quoted(&problem.message));
    if !(problem.expected.is_empty() && problem.actual.is_empty()) {
        lines.extend(["--- expected".to_owned(), "+++ actual".to_owned()]);
        let start = |side: &[String]| side[..side.len().min(MAX_DIFF_LINES)].to_vec();
        lines.extend(diff(&start(&problem.expected), &start(&problem.actual)));
    }
    lines.iter().map(|line| on_one_line(line)).collect()
}

/// Why a case did not pass: the rules, and at most `most` of its problems.
pub fn explanation(case: &CaseResult, most: usize) -> Vec<String> {
    let rule = |id: &String| {
        rules::find(id).map_or(format!("rule {id}"), |rule| format!("rule {id} ({}): {}", rule.level, rule.title))
    };
    let mut lines: Vec<String> = case.rules.iter().map(rule).collect();
    lines.extend(results::find(case.fault.as_ref()).map(|fault| format!("fault {}: {}", fault.id, fault.title)));
    lines.extend(case.resembles.iter().map(|id| format!("unexplained, though it fails like the fault {id}")));
    lines.extend(case.route.iter().map(|route| format!("asked through {}", route.by.join(", and "))));
    lines.extend((!case.helped.is_empty()).then(|| format!("the helper took: {}", case.helped.join(", "))));
    lines.extend(case.known.iter().map(|known| format!("known: {known}")));
    lines.extend(case.reason.iter().flat_map(|reason| {
        quoted(&format!(
            "{}: {reason}",
            if case.outcome == Outcome::Fail { "also".to_owned() } else { case.outcome.to_string() }
        ))
    }));
    lines.extend(case.problems.iter().take(most).flat_map(problem_lines));
    if case.problems.len() > most {
        lines.push(format!("and {}", count(case.problems.len() - most, "more problem")));
    }
    lines.iter().map(|line| on_one_line(line)).collect()
}

/// What a reader of the report must look at: with a baseline, known failures are not among it.
pub fn needs_attention(case: &CaseResult) -> bool {
    matches!(case.outcome, Outcome::Fail | Outcome::Error) && case.known.is_none()
}

/// A label and a verdict for each profile, and for the baseline if there is one. The last says how good the news is.
pub fn verdicts(record: &Record) -> Vec<(String, String, Conformance)> {
    let profiles = [Profile::Core, Profile::MaxStamp, Profile::TargetVersion];
    let line = |profile: Profile| {
        let verdict = Verdict::of(record, profile);
        let name = if profile == Profile::Core { "core".to_owned() } else { format!("core + {profile}") };
        let label =
            if profile == record.profile && record.drifts.is_none() { format!("{name} (counts)") } else { name };
        (label, verdict.to_string(), verdict.conformance)
    };
    let baseline = record.drifts.as_ref().map(|drifts| match (drifts.len(), verdict::obstacle(record)) {
        (0, None) => ("matches the baseline".to_owned(), Conformance::Conforms),
        (0, Some(obstacle)) => (format!("no verdict: {obstacle}"), Conformance::Incomplete),
        (n, _) => (format!("differs from the baseline in {}", count(n, "case")), Conformance::Broken),
    });
    let baseline = baseline.map(|(text, news)| ("baseline (counts)".to_owned(), text, news));
    let unsupported = Verdict::of(record, record.profile).tally.unsupported;
    let strict = (record.strict && unsupported > 0).then(|| {
        (
            "--strict (counts)".to_owned(),
            format!("fails on {}", count(unsupported, "unsupported MUST case")),
            Conformance::Broken,
        )
    });
    profiles.into_iter().map(line).chain(baseline).chain(strict).collect()
}

pub fn drifts_by_kind(record: &Record) -> BTreeMap<DriftKind, Vec<&str>> {
    let mut by_kind = BTreeMap::<_, Vec<&str>>::new();
    for drift in record.drifts.iter().flatten() {
        by_kind.entry(drift.kind).or_default().push(&drift.id);
    }
    by_kind
}

/// The cases that are unsupported for each reason, commonest first.
pub fn unsupported_reasons(record: &Record) -> Vec<(String, Vec<&str>)> {
    let mut reasons = BTreeMap::<String, Vec<&str>>::new();
    for case in record.cases.iter().filter(|case| case.outcome == Outcome::Unsupported) {
        reasons.entry(fingerprint::gist(case.reason.as_deref().unwrap_or_default())).or_default().push(&case.id);
    }
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|(_, cases)| std::cmp::Reverse(cases.len()));
    reasons
}

/// The implementation, the number of cases, and whether the run is whole.
pub fn headline(record: &Record) -> String {
    let shard = record.shard.map_or(String::new(), |shard| format!(", shard {shard}"));
    let partial = if record.partial { " (PARTIAL: the run stopped early)" } else { "" };
    printable(&format!("{}: {}{shard}{partial}", record.title(), count(record.cases.len(), "case")))
}

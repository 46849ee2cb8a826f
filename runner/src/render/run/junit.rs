//! The report of a run as JUnit XML. A test is red exactly when it keeps the run from exit code 0.

use std::collections::BTreeMap;

use anyhow::Result;
use harness::{
    record::{CaseResult, DriftKind, Outcome, Record},
    verdict::{self, Verdict},
};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::escape::printable;

pub fn render(record: &Record) -> Result<String> {
    let drifts: BTreeMap<&str, DriftKind> =
        record.drifts.iter().flatten().map(|drift| (drift.id.as_str(), drift.kind)).collect();
    let mut areas = BTreeMap::<&str, Vec<TestCase>>::new();
    for case in &record.cases {
        let area = case.id.split('/').next().unwrap_or_default();
        let mut test = TestCase::new(printable(&case.id), status(record, case, drifts.get(case.id.as_str())));
        test.set_classname(printable(area));
        if let Some(fault) = &case.fault {
            test.add_property(("fault", printable(fault).as_str()));
        }
        areas.entry(area).or_default().push(test);
    }
    for (id, kind) in drifts.iter().filter(|(_, kind)| **kind == DriftKind::Dead) {
        areas
            .entry("baseline")
            .or_default()
            .push(TestCase::new(printable(id), red(NonSuccessKind::Failure, &kind.to_string())));
    }
    let verdict = Verdict::of(record, record.profile);
    if let Some(obstacle) = if record.drifts.is_some() { verdict::obstacle(record) } else { verdict.obstacle } {
        areas
            .entry("run")
            .or_default()
            .push(TestCase::new("the run has a verdict", red(NonSuccessKind::Error, obstacle)));
    }
    let mut report = Report::new(format!("{}; {verdict}", super::headline(record)));
    let rules = verdict::by_rule(record);
    for (area, tests) in areas {
        let mut suite = TestSuite::new(printable(area));
        suite.add_property(("verdict", verdict.conformance.to_string().as_str()));
        let is_here = |case: &&CaseResult| case.id.split('/').next() == Some(area);
        for group in rules.iter().filter(|group| group.cases.iter().any(is_here)) {
            let tally = group.tally();
            suite.add_property((group.id, format!("{}: {tally}", tally.status()).as_str()));
        }
        suite.add_test_cases(tests);
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

fn status(record: &Record, case: &CaseResult, drift: Option<&DriftKind>) -> TestCaseStatus {
    let counts = || verdict::counts(&case.rules, record.profile);
    let message =
        case.problems.first().map(|problem| &problem.message).or(case.reason.as_ref()).map_or("", String::as_str);
    let mut status = match (case.outcome, drift, &case.known) {
        (_, Some(drift), _) => red(NonSuccessKind::Failure, &drift.to_string()),
        (Outcome::Pass, ..) => return TestCaseStatus::success(),
        (Outcome::Error, ..) => red(NonSuccessKind::Error, message),
        (Outcome::Unsupported, ..) if record.strict && counts() => {
            red(NonSuccessKind::Failure, &format!("unsupported: {message}"))
        }
        (Outcome::Unsupported, ..) => skipped(&format!("unsupported: {message}")),
        (Outcome::Fail, _, Some(known)) => skipped(&format!("known failure: {known}")),
        (Outcome::Fail, ..) if counts() => red(NonSuccessKind::Failure, message),
        (Outcome::Fail, ..) => skipped(&format!("fails, but is no MUST of this profile: {message}")),
    };
    status.set_description(super::explanation(case, usize::MAX).join("\n"));
    status
}

fn red(kind: NonSuccessKind, message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(printable(message));
    status
}

fn skipped(message: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(printable(message));
    status
}

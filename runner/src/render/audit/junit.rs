//! An audit's report as JUnit XML: a suite for each table, and a test for the table and for each index. A test is red
//! exactly when it keeps the audit from exit code 0.

use std::collections::BTreeSet;

use anyhow::Result;
use audit::{
    finding::Finding,
    verdict::{TableReport, Verdict},
};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::escape::printable;

/// `mildest_failing` is the best verdict that still fails the audit.
pub fn render(reports: &[TableReport], mildest_failing: Verdict) -> Result<String> {
    let mut all = Report::new(format!("audit: {}", super::tally(reports, |verdict| verdict.words().to_owned())));
    for report in reports {
        let mut suite = TestSuite::new(printable(&report.title()));
        suite.add_property(("verdict", report.verdict.words()));
        let found = report.findings.iter().map(|finding| finding.index.as_deref());
        let listed = report.checks.iter().map(|index| Some(index.name.as_str()));
        for index in found.chain(listed).chain([None]).collect::<BTreeSet<_>>() {
            let findings: Vec<&Finding> = report.findings.iter().filter(|it| it.index.as_deref() == index).collect();
            let name = index.map_or("the table".to_owned(), |index| format!("index {}", printable(index)));
            let mut test = TestCase::new(name, status(report, index, &findings, mildest_failing));
            test.set_classname(printable(&report.title()));
            let checked = report.checks.iter().filter(|it| Some(it.name.as_str()) == index).flat_map(super::aspects);
            let said: String =
                checked.map(|(_, line)| printable(&line) + "\n").chain([description(&findings)]).collect();
            if !said.is_empty() {
                test.set_system_out(said);
            }
            suite.add_test_case(test);
        }
        all.add_test_suite(suite);
    }
    if reports.is_empty() {
        // Tools that read JUnit take a file with no test for a failed run.
        let mut suite = TestSuite::new("audit");
        suite.add_test_case(TestCase::new("this shard has no table", TestCaseStatus::skipped()));
        all.add_test_suite(suite);
    }
    Ok(all.to_string()?)
}

fn status(
    report: &TableReport,
    index: Option<&str>,
    findings: &[&Finding],
    mildest_failing: Verdict,
) -> TestCaseStatus {
    let is_failing = |finding: &&&Finding| finding.accepted.is_none() && Verdict::of(finding) <= mildest_failing;
    let remark = findings.iter().find(|finding| Verdict::of(finding) != Verdict::Clean);
    let (mut status, message) = match (findings.iter().find(is_failing), remark) {
        _ if index.is_none() && !report.errors.is_empty() => {
            (TestCaseStatus::non_success(NonSuccessKind::Error), report.errors.join("; "))
        }
        (Some(finding), _) => {
            (TestCaseStatus::non_success(NonSuccessKind::Failure), format!("{}: {}", finding.check, finding.message))
        }
        (None, Some(Finding { accepted: Some(reason), check, .. })) => {
            (TestCaseStatus::skipped(), format!("{check} is accepted: {reason}"))
        }
        (None, Some(finding)) => (TestCaseStatus::skipped(), format!("{}: {}", finding.check, finding.message)),
        (None, None) if !report.errors.is_empty() => {
            (TestCaseStatus::skipped(), "the table could not be audited".to_owned())
        }
        (None, None) => return TestCaseStatus::success(),
    };
    status.set_message(printable(&message)).set_description(description(findings));
    status
}

fn description(findings: &[&Finding]) -> String {
    let describe = |finding: &&Finding| {
        let lines = super::particulars(finding).into_iter().map(|(label, text)| format!("{label}: {text}\n"));
        format!("{} {}: {}\n{}", finding.severity, finding.check, finding.message, lines.collect::<String>())
    };
    printable(&findings.iter().map(describe).collect::<Vec<_>>().join("\n"))
}

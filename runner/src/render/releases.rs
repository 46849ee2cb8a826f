//! The same cases on a series of releases: a row for each, and where each failure came and went.

use std::collections::BTreeMap;

use conformance_spec::wording::count;
use harness::{
    record::{CaseResult, Outcome, Record},
    verdict::Tally,
};

use super::style::{BAD, BOLD, DIM, GOOD, paint};
use crate::escape::on_one_line;

pub fn row(record: &Record) -> String {
    let tally = Tally::of(&record.cases);
    let style = match (tally.failed + tally.errors, tally.passed) {
        (0, 0) => DIM,
        (0, _) => GOOD,
        _ => BAD,
    };
    format!("{:16} {}\n", on_one_line(&record.implementation.title()), paint(style, tally))
}

/// `records` are of the same cases, oldest release first.
pub fn spans(records: &[Record]) -> String {
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    for position in 0..records.first().map_or(0, |record| record.cases.len()) {
        let graded = records.iter().map(|record| (record.implementation.version.as_str(), &record.cases[position]));
        let graded = Vec::from_iter(graded.filter(|(_, case)| matches!(case.outcome, Outcome::Pass | Outcome::Fail)));
        let is_alike = |a: &CaseResult, b: &CaseResult| (a.outcome, &a.fault) == (b.outcome, &b.fault);
        let runs = Vec::from_iter(graded.chunk_by(|a, b| is_alike(a.1, b.1)));
        for (number, run) in runs.iter().enumerate().filter(|(_, run)| run[0].1.outcome == Outcome::Fail) {
            let ((first, case), (last, _)) = (run[0], run[run.len() - 1]);
            let before = number.checked_sub(1).and_then(|earlier| runs[earlier].last());
            let came = match before {
                Some((version, it)) if it.outcome == Outcome::Pass => format!("came in {first} ({version} passes)"),
                Some((version, _)) => format!("shows from {first} ({version} fails otherwise)"),
                None => format!("is in {first}, the oldest that takes the case"),
            };
            let went = match runs.get(number + 1).map(|later| later[0]) {
                Some((version, it)) if it.outcome == Outcome::Pass => {
                    format!("is gone after {last} ({version} passes)")
                }
                Some((version, _)) => format!("shows up to {last} ({version} fails otherwise)"),
                None => format!("is still in {last}"),
            };
            groups.entry((case.fault.as_deref(), format!("{came}, and {went}"))).or_default().push(&case.id);
        }
    }
    let group = |((fault, span), ids): ((Option<&str>, String), Vec<&str>)| {
        let cases = if let [only] = ids[..] {
            only.to_owned()
        } else {
            format!("{}, such as {}", count(ids.len(), "case"), ids[0])
        };
        format!("\n{} {span}\n  {}\n", paint(BOLD, fault.unwrap_or("An unexplained failure")), on_one_line(&cases))
    };
    groups.into_iter().map(group).collect()
}

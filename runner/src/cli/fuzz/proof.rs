//! Whether a run with no new finding has proved anything. An error here is exit code 2.

use anyhow::{Result, ensure};
use conformance_spec::model::Case;
use engines::interrupt;
use fuzz::{Op, Summary};
use harness::{
    drive::{self, Parties},
    record::Outcome,
};

use crate::cli::complain;

/// A finding counts for more than an error of the run.
pub fn check_end(summary: &Summary, has_new_findings: bool) -> Result<()> {
    let stopped = summary.stopped_because.as_deref().or(interrupt::requested().then_some("interrupted"));
    let broke = summary.last_error.iter().cloned();
    let error: Vec<String> =
        stopped.map(|why| format!("the run stopped early: {why}")).into_iter().chain(broke).collect();
    ensure!(has_new_findings || error.is_empty(), error.join("\n"));
    error.iter().for_each(|message| complain(message));
    Ok(())
}

pub fn check_given(summary: &Summary, cases: &[Case], parties: &mut Parties) -> Result<()> {
    let (left_out, unverified) = (summary.left_out.join(", "), summary.unverified);
    ensure!(
        left_out.is_empty(),
        "the reference has no answer to a step of these, as `run --vectors` may show: {left_out}"
    );
    ensure!(
        summary.histories == cases.len() as u64,
        "only {} of the {} cases were played",
        summary.histories,
        cases.len()
    );
    ensure!(summary.unsupported == 0, "the adapter could not take {} of the cases as asked", summary.unsupported);
    ensure!(unverified == 0, "the tables of {unverified} of the cases could not be verified");
    // They may all fail, and need no index.
    ensure!(summary.passed > 0 || !summary.findings.is_empty(), "no case ran to its end, so nothing was tested");
    // A case may expect more than the reference's rows, such as their order.
    for case in cases.iter().filter(|case| !summary.failed.contains(&case.id)) {
        let has_passed = drive::case(case, parties).outcome() == Outcome::Pass;
        ensure!(!interrupt::requested(), "the run stopped early: interrupted");
        ensure!(has_passed, "`{}` does not pass as it is written; `run --vectors` shows why", case.id);
    }
    Ok(())
}

pub fn check_random(summary: &Summary, asked: &[Op]) -> Result<()> {
    ensure!(summary.passed > 0, "no history ran to its end as asked, so nothing was tested");
    for op in asked.iter().map(|&op| op.into()).filter(|op: &&str| summary.writes_unsupported.contains(op)) {
        ensure!(summary.writes_passed.contains(op), "no history with `{op}` ran as asked, so that was not tested");
    }
    ensure!(summary.has_used_index != Some(false), "no query used an index, so no index was tested");
    if summary.has_used_index.is_none() {
        complain("the adapter does not report `indexes_used`, so it is not known whether any index was tested");
    }
    Ok(())
}

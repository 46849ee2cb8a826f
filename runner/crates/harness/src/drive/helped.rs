//! When a case counts for an engine, though a helper took some of its steps.
//!
//! The helper must pass it alone, and the engine must have taken the step that the case is about: the queries where a rule
//! shows in the rows, and the write where it is about what a build or an upkeep records. A helper writes through no handle, and
//! takes no part in a function case. If it makes a column type that the engine does not list, the case can pass but cannot fail.

use conformance_spec::model::{Case, Request, Step};
use engines::Adapter;

use super::{Observation, Parties};
use crate::record::Outcome;

#[derive(Debug, Clone)]
pub(crate) struct Taken {
    pub op: &'static str,
    pub by_helper: bool,
}

const BUILDS: &[&str] = &["create_index"];
const UPKEEP: &[&str] = &["optimize", "compact", "maintain"];
const INDEXING: &[&str] = &["create_index", "optimize", "compact", "maintain"];

/// The writes that a rule is about. A late write goes through a handle, and so is never a helper's. The other rules
/// show in the answers of queries.
fn writes_of(rule: &str) -> &'static [&'static str] {
    match rule {
        "DET-7" | "DET-13" | "DET-14" | "REC-3" | "REC-4" | "REC-11" | "VER-6" => BUILDS,
        "DET-8" | "REC-1" | "REC-2" | "REC-6" | "REC-7" | "REC-8" | "REC-9" | "REC-10" | "VER-4" | "OWN-10" => UPKEEP,
        "VER-8" | "VER-10" | "OWN-4" => INDEXING,
        "VER-5" | "OWN-13" => Request::OPS,
        "COM-11" => UPKEEP,
        "QRY-8" | "QRY-11" | "COM-14" => &["delete", "update", "merge_insert"],
        "SCH-2" => &["cast_column"],
        "TIM-5" | "TIM-7" => &["cleanup", "maintain"],
        _ if rule.starts_with("FRI-") || rule.starts_with("LAY-") => INDEXING,
        _ => &[],
    }
}

/// Takes the outcome away, unless it is the engine's own.
pub(super) fn settle(case: &Case, parties: &mut Parties, observed: &mut Observation) {
    let is_graded = matches!(observed.outcome(), Outcome::Pass | Outcome::Fail);
    let was_helped = observed.takers.iter().any(|it| it.by_helper);
    let Some(helper) = parties.helper.as_mut().filter(|_| is_graded && was_helped) else { return };
    let why = if !did_its_part(case, &observed.takers) {
        "the helper took the step that the case is about"
    } else if observed.outcome() == Outcome::Fail && has_unlisted_column(case, parties.writer.adapter) {
        "the helper made a column of a type that the adapter does not list, so a wrong answer may be the adapter's"
    } else {
        let alone = super::case(case, helper);
        if alone.outcome() == Outcome::Pass {
            return;
        }
        (observed.error, observed.stopped) = (observed.error.take().or(alone.error), alone.stopped);
        "the helper does not pass the case alone"
    };
    observed.problems.clear();
    observed.unsupported = Some(why.to_owned());
}

fn has_unlisted_column(case: &Case, adapter: &Adapter) -> bool {
    let mut needed = case.steps.iter().filter_map(|step| step.inner().write_request()).flat_map(|it| it.features());
    adapter.takes("query") && needed.any(|it| it.name().starts_with("column.") && adapter.hello.require(it).is_err())
}

/// The engine took the last write of each kind that a rule is about. It also answered the queries or took the last write,
/// or, if it answers none, took some write.
fn did_its_part(case: &Case, takers: &[Taken]) -> bool {
    let is_own = |taken: &Taken| !taken.by_helper;
    let has_acted = match takers.iter().any(|it| it.op == "query") {
        true => takers.iter().any(is_own),
        false => case.steps.iter().any(|step| matches!(step, Step::Query(_))) || takers.last().is_some_and(is_own),
    };
    let took = |ops: &[&str]| takers.iter().rfind(|it| it.op != "query" && ops.contains(&it.op)).is_some_and(is_own);
    has_acted && case.rules.iter().map(|rule| writes_of(rule)).all(|ops| ops.is_empty() || took(ops))
}

//! Which fault a failure is. It goes by how the case failed, so that a new fault cannot hide behind an old one.

use conformance_spec::model::{Row, Step};
use engines::Release;
use harness::{
    corpus::Corpus,
    fingerprint,
    record::{CaseResult, Outcome, Problem, Symptom, Wrongness},
};

use crate::{Catalogue, fault::Fault, sightings::Trial};

/// How one case failed.
#[derive(Debug, Clone)]
pub struct Failure<'a> {
    pub trial: Trial,
    pub case: &'a str,
    pub fingerprint: &'a str,
    /// Empty if the adapter broke too. Only a fingerprint covers that.
    problems: &'a [Problem],
}

impl<'a> Failure<'a> {
    pub fn of(trial: Trial, case: &'a CaseResult) -> Option<Self> {
        let fingerprint = case.fingerprint.as_deref().filter(|_| case.outcome == Outcome::Fail)?;
        Some(Self { trial, case: &case.id, fingerprint, problems: if case.also_broke { &[] } else { &case.problems } })
    }

    /// A problem of another kind could be a second fault.
    fn has_only(&self, is_known: impl Fn(&Problem) -> bool) -> bool {
        !self.problems.is_empty() && self.problems.iter().all(is_known)
    }

    pub(crate) fn is_said_by(&self, fault: &Fault) -> bool {
        self.has_only(|problem| is_error_with(problem, &fault.says))
    }

    fn is_a_way_of(&self, fault: &Fault) -> bool {
        let has_its_rows = |it: &Problem| {
            let ways = Wrongness::all(it);
            (!ways.is_empty() || fault.varies_as.order)
                && ways.iter().all(|way| fault.varies_as.rows.contains(way))
                && !invents_a_row(self.case, it)
        };
        fault.varies(self.case)
            && self.has_only(|problem| match problem.symptom {
                Symptom::WrongAnswer => has_its_rows(problem),
                _ => is_error_with(problem, &fault.says) || is_error_with(problem, &fault.varies_as.errors),
            })
    }
}

fn is_error_with(problem: &Problem, texts: &[String]) -> bool {
    problem.symptom != Symptom::WrongAnswer && texts.iter().any(|text| problem.message.contains(text))
}

/// Whether an answer has a row whose first cell no step of the case has written.
fn invents_a_row(case: &str, problem: &Problem) -> bool {
    let Some(case) = Corpus::built_in_case(case) else { return true };
    let written = case.steps.iter().flat_map(|step| match step.inner() {
        Step::Create(create) => &create.rows[..],
        Step::Append(append) => &append.rows,
        Step::MergeInsert(merge) => &merge.rows,
        _ => &[],
    });
    let ids = Vec::from_iter(written.filter_map(|row| row.first()));
    let mut given = problem.actual.iter().filter(|line| !problem.expected.contains(line));
    given.any(|line| serde_json::from_str::<Row>(line).is_ok_and(|row| row.first().is_none_or(|id| !ids.contains(&id))))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Recognition<'a> {
    Known(&'a Fault),
    /// It fails like a fault that none of the parties is known to have. That one may be back, or this may be another.
    Resembles(&'a Fault),
    Unknown,
}

impl Catalogue {
    /// `parties` are the implementation, and under `interop` the writer too.
    pub fn recognize(&self, failure: &Failure, parties: &[&Release]) -> Recognition<'_> {
        let is_expected = |fault: &Fault| parties.iter().any(|&party| fault.is_expected_of(party, &self.releases));
        let exact = self
            .with_fingerprint(failure.trial, failure.case, failure.fingerprint)
            .or_else(|| self.between_releases(failure).filter(|_| parties.len() > 1));
        let alike = || self.faults.iter().filter(|fault| failure.is_said_by(fault));
        let varying = self.faults.iter().filter(|fault| failure.is_a_way_of(fault));
        // One that varies comes first, or the case would be put down to another fault in some runs.
        match varying.chain(exact).chain(alike()).find(|fault| is_expected(fault)) {
            Some(fault) => Recognition::Known(fault),
            None => exact.or_else(|| alike().next()).map_or(Recognition::Unknown, Recognition::Resembles),
        }
    }

    /// The fault that lists this very failure.
    pub fn with_fingerprint<'a>(&'a self, trial: Trial, case: &str, fingerprint: &str) -> Option<&'a Fault> {
        let agrees = |listed: &String| fingerprint::agree(fingerprint, listed);
        let ways = |fault: &'a Fault| trial.and_its_like().iter().filter_map(|it| fault.seen.ways(*it, case));
        self.faults.iter().find(|fault| ways(fault).any(|ways| ways.keys().any(agrees)))
    }

    fn between_releases(&self, failure: &Failure) -> Option<&Fault> {
        let is_listed = |listed: &Vec<String>| listed.iter().any(|fingerprint| fingerprint == failure.fingerprint);
        self.faults.iter().find(|fault| fault.between_releases.get(failure.case).is_some_and(is_listed))
    }
}

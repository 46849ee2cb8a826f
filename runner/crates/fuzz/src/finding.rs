//! A failure, shrunk into a case.

use std::time::Duration;

use conformance_spec::model::Case;
use harness::record::{Outcome, Problem, Symptom};

use crate::{
    cause::Cause,
    ingredients::Ingredients,
    trial::{Bench, Failing},
};

/// So many plays must be right before a release counts as right. Three replays can all fail by chance, too.
pub(crate) const PLAYS_TO_CLEAR: usize = 4;
const PLAYS_TO_CLEAR_IF_UNSTEADY: usize = 20;

/// What a finding does on another implementation.
#[derive(Debug, Clone, PartialEq)]
pub enum Showing {
    Alike,
    Right,
    /// With this message, which is not the finding's own.
    Raises(String),
    /// It cannot be taken, or gives other wrong rows.
    Unclear,
}

#[derive(Debug, Clone)]
pub struct FoundFault {
    pub cause: Cause,
    pub case: Case,
    pub problem: Problem,
    pub diagnosis: String,
    /// Whether it showed in every replay.
    pub is_steady: bool,
    /// How many histories were shrunk to this cause.
    pub histories: u64,
    /// The history in which it first showed, by its number or its case's id.
    pub origin: String,
    /// Since the start of the run.
    pub found_after: Duration,
}

impl FoundFault {
    pub fn ingredients(&self) -> Ingredients {
        self.failing().ingredients()
    }

    fn failing(&self) -> Failing {
        let damage = self.cause.damage().map(str::to_owned);
        Failing { steps: self.case.steps.clone(), problem: self.problem.clone(), damage }
    }

    pub fn showing_on(&self, bench: &mut Bench) -> Showing {
        let (own, ingredients) = (self.failing(), self.ingredients());
        // Which rows a limit leaves, and which an unsteady fault hits, is chance.
        let has_choice = !self.is_steady || ["limit", "pages", "ranking"].iter().any(|it| ingredients.has(it));
        let has_same_rows = |other: &Problem| {
            has_choice || other.symptom != Symptom::WrongAnswer || other.actual == self.problem.actual
        };
        if self.problem.symptom == Symptom::Hang {
            bench.expect_hangs();
        }
        for _ in 0..if self.is_steady { PLAYS_TO_CLEAR } else { PLAYS_TO_CLEAR_IF_UNSTEADY } {
            let (observed, failures) = bench.run(&own.steps, own.damage.is_some());
            if failures.iter().any(|failing| failing.is_like(&own) && has_same_rows(&failing.problem)) {
                return Showing::Alike;
            }
            match failures.into_iter().next().map(|failing| failing.problem) {
                Some(problem) if problem.symptom != Symptom::WrongAnswer => return Showing::Raises(problem.message),
                None if observed.outcome() == Outcome::Pass && !bench.is_unverified => {}
                _ => return Showing::Unclear,
            }
        }
        Showing::Right
    }
}

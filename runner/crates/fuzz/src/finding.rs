//! A failure, shrunk into a case.

use std::time::Duration;

use conformance_spec::model::Case;
use harness::record::{Outcome, Problem, Symptom};

use crate::{
    cause::Cause,
    ingredients::Ingredients,
    shrink::REPLAYS,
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
    /// Those of them that gave wrong rows, as they were.
    pub unshrunk: Vec<Failing>,
    /// The history in which it first showed, by its number or its case's id.
    pub origin: String,
    /// Since the start of the run.
    pub found_after: Duration,
}

impl FoundFault {
    pub fn ingredients(&self) -> Ingredients {
        self.failing().ingredients()
    }

    pub(crate) fn count(&mut self, whole: &Failing) {
        self.histories += 1;
        // An error keeps its text while it is shrunk, so it cannot turn into another.
        self.unshrunk.extend((whole.problem.symptom == Symptom::WrongAnswer).then(|| whole.clone()));
    }

    fn failing(&self) -> Failing {
        let damage = self.cause.damage().map(str::to_owned);
        Failing { steps: self.case.steps.clone(), problem: self.problem.clone(), damage }
    }

    pub fn showing_on(&self, bench: &mut Bench) -> Showing {
        showing(&self.failing(), self.is_steady, bench)
    }

    /// A history that was shrunk into this finding, though it has another fault: `engine` always fails it, and `other`
    /// shows the finding and gets the history right.
    pub fn stray(&self, engine: &mut Bench, other: &mut Bench) -> Option<Case> {
        (self.showing_on(other) == Showing::Alike).then_some(())?;
        let is_stray = |whole: &&Failing| {
            showing(whole, false, other) == Showing::Right
                && (0..REPLAYS).all(|_| play(whole, true, engine) == Showing::Alike)
        };
        let whole = self.unshrunk.iter().find(is_stray)?;
        let mut case = Case::of_steps(&format!("{}-whole", self.case.id), whole.steps.clone());
        case.why = format!("It was shrunk into {}, which has another fault.", self.case.id);
        case.source.clone_from(&self.case.source);
        Some(case)
    }
}

fn showing(own: &Failing, is_steady: bool, bench: &mut Bench) -> Showing {
    let plays = if is_steady { PLAYS_TO_CLEAR } else { PLAYS_TO_CLEAR_IF_UNSTEADY };
    (0..plays).map(|_| play(own, is_steady, bench)).find(|it| *it != Showing::Right).unwrap_or(Showing::Right)
}

fn play(own: &Failing, is_steady: bool, bench: &mut Bench) -> Showing {
    // Which rows a limit leaves, and which an unsteady fault hits, is chance.
    let ingredients = own.ingredients();
    let has_choice = !is_steady || ["limit", "pages", "ranking"].iter().any(|it| ingredients.has(it));
    let has_same_rows =
        |other: &Problem| has_choice || other.symptom != Symptom::WrongAnswer || other.actual == own.problem.actual;
    if own.problem.symptom == Symptom::Hang {
        bench.expect_hangs();
    }
    let (observed, failures) = bench.run(&own.steps, own.damage.is_some());
    if failures.iter().any(|failing| failing.is_like(own) && has_same_rows(&failing.problem)) {
        return Showing::Alike;
    }
    match failures.into_iter().next().map(|failing| failing.problem) {
        Some(problem) if problem.symptom != Symptom::WrongAnswer => Showing::Raises(problem.message),
        None if observed.outcome() == Outcome::Pass && !bench.is_unverified => Showing::Right,
        _ => Showing::Unclear,
    }
}

//! Takes a history through an engine, and says what went wrong.

use std::{path::Path, time::Duration};

use conformance_spec::model::{QueryStep, Step};
use harness::{
    drive::{self, Observation, Parties},
    fingerprint,
    record::{Outcome, Problem, Symptom},
};

use crate::{
    cause::Cause,
    ingredients::{Ingredients, NO_TEXT_INDEX},
    oracle,
};

/// How long a reply is awaited once the engine is known to hang. A step takes milliseconds.
const PATIENCE: Duration = Duration::from_secs(2);

/// What a second look at a table's files has found.
pub struct Damage {
    /// The kind of finding.
    pub check: String,
    pub message: String,
}

/// Looks at the table that a history has left, after all its answers were right. An error says nothing of it.
pub type Inspector<'a> = Box<dyn FnMut(&Path) -> anyhow::Result<Option<Damage>> + 'a>;

pub struct Bench<'a> {
    pub parties: Parties<'a>,
    inspector: Option<Inspector<'a>>,
    /// Whether the inspector could not look at the table of the last run.
    pub is_unverified: bool,
}

/// A history, and what the implementation got wrong at its end.
#[derive(Debug, Clone)]
pub struct Failing {
    pub steps: Vec<Step>,
    pub problem: Problem,
    /// The check that found it, if no query did.
    pub damage: Option<String>,
}

impl<'a> Bench<'a> {
    pub fn new(parties: Parties<'a>, inspector: Option<Inspector<'a>>) -> Self {
        Self { parties, inspector, is_unverified: false }
    }

    pub fn expect_hangs(&mut self) {
        let peers = [&mut self.parties.writer].into_iter().chain(&mut self.parties.reader);
        peers.for_each(|peer| peer.patience = Some(PATIENCE));
    }

    /// Each problem, gravest first. The table is inspected only if that `is_wanted`.
    pub fn run(&mut self, steps: &[Step], is_wanted: bool) -> (Observation, Vec<Failing>) {
        let mut looked = None;
        let observed = drive::in_scratch(&mut self.parties, |parties, table| {
            let observed = drive::play(steps, steps, parties, table);
            let is_sound = matches!(observed.outcome(), Outcome::Pass | Outcome::Unsupported);
            looked = self.inspector.as_mut().filter(|_| is_wanted && is_sound).map(|inspect| inspect(table));
            observed
        });
        self.is_unverified = matches!(looked, Some(Err(_)));
        let damage = looked.and_then(Result::ok).flatten();
        let mut failures: Vec<Failing> =
            observed.problems.iter().map(|problem| Failing::of(steps, problem.clone())).collect();
        failures.sort_by_key(|failing| failing.problem.symptom);
        failures.extend(damage.filter(|_| observed.outcome() != Outcome::Error).map(|Damage { check, message }| {
            let (step, expected, actual) = Default::default();
            let problem = Problem {
                step,
                action: "audit --verify".to_owned(),
                symptom: Symptom::WrongAnswer,
                message,
                expected,
                actual,
            };
            Failing { damage: Some(check), ..Failing::of(&without_queries(steps), problem) }
        }));
        (observed, failures)
    }
}

fn is_check(step: &Step) -> bool {
    matches!(step, Step::Query(_) | Step::Segments(_))
}

pub fn without_queries(steps: &[Step]) -> Vec<Step> {
    steps.iter().filter(|step| !is_check(step)).cloned().collect()
}

impl Failing {
    fn of(steps: &[Step], problem: Problem) -> Self {
        let mut steps = steps[..problem.step.unwrap_or(steps.len())].to_vec();
        // A case must expect something, also when it is a write that fails.
        if !steps.last().is_some_and(is_check) {
            let (mut everything, plain) = (QueryStep::default(), steps.clone());
            everything.query.handle =
                steps.last().filter(|last| last.is_write()).and_then(Step::handle).map(str::to_owned);
            steps.push(Step::Query(everything));
            steps = Some(oracle::answered(steps)).filter(|steps| steps.len() > plain.len()).unwrap_or(plain);
        }
        Self { steps, problem, damage: None }
    }

    /// The queries before the last have no part in them, and none has if no query went wrong.
    pub fn ingredients(&self) -> Ingredients {
        let last = self.steps.last().filter(|last| is_check(last));
        Ingredients::of(&[without_queries(&self.steps), Vec::from_iter(last.cloned())].concat())
    }

    pub fn cause(&self) -> Cause {
        Cause::of(&self.ingredients(), &self.problem, self.damage.as_deref())
    }

    pub fn is_like(&self, other: &Self) -> bool {
        match self.problem.symptom {
            // With no index, a full-text search is another piece of code, which has faults of its own.
            Symptom::WrongAnswer => {
                (other.problem.symptom, &other.damage) == (Symptom::WrongAnswer, &self.damage)
                    && self.ingredients().has(NO_TEXT_INDEX) == other.ingredients().has(NO_TEXT_INDEX)
            }
            _ => self.has_error_like(&other.problem),
        }
    }

    /// A message may start by quoting the query, or by naming the layers that passed it on. So only its end counts.
    pub fn has_error_like(&self, other: &Problem) -> bool {
        let end = |problem: &Problem| {
            let parts = problem.message.lines().next().unwrap_or_default().rsplit(": ").map(fingerprint::gist);
            parts.into_iter().find(|part| part.split(' ').count() > 2).unwrap_or_else(|| problem.gist())
        };
        self.problem.symptom == other.symptom && (other.symptom == Symptom::Crash || end(&self.problem) == end(other))
    }
}

//! Takes a history through an engine, and says what went wrong.

use std::path::Path;

use conformance_spec::model::{QueryStep, Step};
use harness::{
    drive::{self, Observation, Parties},
    record::{Outcome, Problem, Symptom},
};

use crate::{cause::Cause, oracle};

/// What a second look at a table's files has found.
pub struct Damage {
    /// The kind of finding.
    pub check: String,
    pub message: String,
}

/// Looks at the table that a history has left, after all its answers were right.
pub type Inspector<'a> = Box<dyn FnMut(&Path) -> Option<Damage> + 'a>;

pub struct Bench<'a> {
    pub parties: Parties<'a>,
    pub inspector: Option<Inspector<'a>>,
}

/// A history, and what the implementation got wrong at its end.
#[derive(Debug, Clone)]
pub struct Failing {
    pub steps: Vec<Step>,
    pub problem: Problem,
    /// The check that found it, if no query did.
    pub damage: Option<String>,
}

impl Bench<'_> {
    /// Each problem, gravest first. The table is inspected only if that `is_wanted`.
    pub fn run(&mut self, steps: &[Step], is_wanted: bool) -> (Observation, Vec<Failing>) {
        let mut damage = None;
        let observed = drive::in_scratch(&mut self.parties, |parties, table| {
            let observed = drive::play(steps, steps, parties, table);
            let is_sound = matches!(observed.outcome(), Outcome::Pass | Outcome::Unsupported);
            damage = self.inspector.as_mut().filter(|_| is_wanted && is_sound).and_then(|inspect| inspect(table));
            observed
        });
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

fn without_queries(steps: &[Step]) -> Vec<Step> {
    steps.iter().filter(|step| !matches!(step, Step::Query(_) | Step::Segments(_))).cloned().collect()
}

impl Failing {
    fn of(steps: &[Step], problem: Problem) -> Self {
        let mut steps = steps[..problem.step.unwrap_or(steps.len())].to_vec();
        // A case must expect something, also when it is a write that fails.
        if !matches!(steps.last(), Some(Step::Query(_) | Step::Segments(_))) {
            let (mut everything, plain) = (QueryStep::default(), steps.clone());
            everything.query.handle =
                steps.last().filter(|last| last.is_write()).and_then(Step::handle).map(str::to_owned);
            steps.push(Step::Query(everything));
            steps = Some(oracle::answered(steps)).filter(|steps| steps.len() > plain.len()).unwrap_or(plain);
        }
        Self { steps, problem, damage: None }
    }

    pub fn cause(&self) -> Cause {
        let cause = Cause::of(&self.steps, &self.problem);
        match &self.damage {
            Some(check) => Cause::Damage { check: check.clone(), history: Box::new(cause) },
            None => cause,
        }
    }

    /// Whether it may have the same fault as a finding. The queries before the last have no part in that.
    pub fn looks_like(&self, known: &Cause) -> bool {
        let Some((last, before)) = self.steps.split_last() else { return false };
        let steps = [without_queries(before), vec![last.clone()]].concat();
        self.problem.symptom == Symptom::WrongAnswer
            && known.damage() == self.damage.as_deref()
            && Cause::is_suspected(known, &steps)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let (a, b) = (&self.problem, &other.problem);
        let has_same_gist = a.symptom == Symptom::WrongAnswer || a.gist() == b.gist();
        a.symptom == b.symptom && self.damage == other.damage && has_same_gist
    }
}

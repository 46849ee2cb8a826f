//! Makes a failing history small, checks that it repeats, and finds out whether the index is to blame.

use std::time::Instant;

use conformance_spec::model::{Case, QueryStep, Step};
use harness::{
    corpus,
    drive::{self, Observation, Parties},
    interrupt,
    record::{Outcome, Problem, Symptom},
};
use reference_impl::filter;

use crate::{cause::Cause, oracle, simplify::Pass};

/// A history, and what the implementation got wrong at its end.
#[derive(Debug, Clone)]
pub struct Failing {
    pub steps: Vec<Step>,
    pub problem: Problem,
}

impl Failing {
    /// The gravest problem of a run, with the steps up to it.
    pub fn of(steps: &[Step], observed: Observation) -> Option<Self> {
        let problem = observed.problems.into_iter().min_by_key(|problem| problem.symptom)?;
        let mut steps = steps[..problem.step.unwrap_or(steps.len())].to_vec();
        // A case must expect something, also when it is a write that fails.
        if !matches!(steps.last(), Some(Step::Query(_))) {
            steps.push(Step::Query(QueryStep::default()));
            steps = oracle::answered(steps);
        }
        Some(Self { steps, problem })
    }

    pub fn cause(&self) -> Cause {
        Cause::of(&self.steps, &self.problem)
    }

    fn is_like(&self, other: &Self) -> bool {
        let (a, b) = (&self.problem, &other.problem);
        a.symptom == b.symptom && (a.symptom == Symptom::WrongAnswer || a.gist() == b.gist())
    }
}

pub struct Shrinker<'a, 'p> {
    pub parties: &'a mut Parties<'p>,
    /// After this, the smallest history so far is taken.
    pub deadline: Instant,
}

impl Shrinker<'_, '_> {
    /// Applies the passes until none of them gives a smaller history that fails alike.
    pub fn shrink(&mut self, mut failing: Failing, passes: &[Pass]) -> Failing {
        let mut idle_passes = 0;
        for pass in passes.iter().cycle() {
            let (mut next, before) = (0, failing.steps.clone());
            // After a success the list of candidates has moved up by one, so the same position is tried again.
            while let Some(candidate) = pass(&failing.steps).into_iter().nth(next) {
                match self.fails_alike(candidate, &failing) {
                    Some(smaller) => failing = smaller,
                    None => next += 1,
                }
            }
            idle_passes = if failing.steps == before { idle_passes + 1 } else { 1 };
            if idle_passes >= passes.len() {
                break;
            }
        }
        failing
    }

    fn may_go_on(&self) -> bool {
        Instant::now() < self.deadline && !interrupt::requested()
    }

    fn fails_alike(&mut self, candidate: Vec<Step>, like: &Failing) -> Option<Failing> {
        let length = candidate.len();
        let steps = self.may_go_on().then(|| oracle::answered(candidate)).filter(|steps| steps.len() == length)?;
        let case = Case::of_steps("candidate", steps);
        let observed = corpus::is_valid(&case, filter::check).then(|| drive::history(&case.steps, self.parties))?;
        Failing::of(&case.steps, observed).filter(|failing| failing.is_like(like))
    }

    /// Two sentences: whether the failure repeats, and what the index has to do with it.
    pub fn diagnose(&mut self, failing: &Failing) -> String {
        const REPLAYS: usize = 3;
        if !self.may_go_on() {
            return "The run ended before it was shrunk and replayed.".to_owned();
        }
        let repeats = (0..REPLAYS).filter(|_| self.fails_alike(failing.steps.clone(), failing).is_some()).count();
        format!("It repeated in {repeats} of {REPLAYS} replays. {}", self.blame(failing))
    }

    fn blame(&mut self, Failing { steps, problem }: &Failing) -> &'static str {
        let builds: Vec<Step> = steps.iter().filter(|step| matches!(step, Step::CreateIndex(_))).cloned().collect();
        if builds.is_empty() {
            return "No index is to blame: the history has none.";
        }
        let is_about_indexes =
            |step: &Step| matches!(step, Step::CreateIndex(_) | Step::DropIndex(_) | Step::Optimize(_));
        let unindexed = steps.iter().filter(|step| !is_about_indexes(step)).cloned().collect();
        let (before, rest) = steps.split_at(problem.step.unwrap_or(steps.len()).saturating_sub(1).max(1));
        let mut outcome = |steps| drive::history(&oracle::answered(steps), self.parties).outcome();
        match (outcome(unindexed), outcome([before, &builds, rest].concat())) {
            (Outcome::Fail, _) => "The index is not to blame: it also fails with none.",
            (Outcome::Error, _) => "The run with no index broke, so the blame is open.",
            (_, Outcome::Fail) => "The index is to blame: it is right with none, and a rebuild does not mend it.",
            (_, Outcome::Pass) => "The index is to blame: it is right with none, and after a rebuild.",
            _ => "The index is to blame: it is right with none.",
        }
    }
}

//! Makes a failing history small, checks that it repeats, and finds out whether the index is to blame.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use conformance_spec::model::{Case, Step};
use engines::interrupt;
use harness::{corpus, record::Outcome};
use reference_impl::filter;

use crate::{
    oracle,
    simplify::Pass,
    trial::{Bench, Failing},
};

pub const REPLAYS: usize = 3;
const PLAYS_IF_UNSTEADY: usize = 5;

/// The longest that one failure is shrunk. It matters for a hang, where each try costs a time-out.
const SHRINK_TIME: Duration = Duration::from_secs(25);

pub struct Shrinker<'a, 'p> {
    bench: &'a mut Bench<'p>,
    /// After this, the smallest history so far is taken.
    deadline: Instant,
    /// The digests of the candidates so far. The passes come upon many a second time.
    tried: HashSet<String>,
    /// How often a candidate is played before it counts as right.
    plays: usize,
}

impl<'a, 'p> Shrinker<'a, 'p> {
    pub fn new(bench: &'a mut Bench<'p>) -> Self {
        Self { bench, deadline: Instant::now() + SHRINK_TIME, tried: HashSet::new(), plays: 1 }
    }

    /// For a failure that shows only now and then, and whose candidates may have passed by luck.
    pub fn start_again_with_patience(&mut self) {
        self.tried.clear();
        self.plays = PLAYS_IF_UNSTEADY;
    }

    /// Applies the passes until none of them gives a smaller history that fails alike.
    /// It stops early at one that `is_known`.
    pub fn shrink(&mut self, mut failing: Failing, passes: &[Pass], is_known: impl Fn(&Failing) -> bool) -> Failing {
        let mut idle_passes = 0;
        for pass in passes.iter().cycle() {
            let (mut next, mut has_shrunk) = (0, false);
            // After a success the list of candidates has moved up by one, so the same position is tried again.
            let mut candidates = pass(&failing.steps);
            while let Some(candidate) = candidates.get(next).filter(|_| self.may_go_on()) {
                let is_new = self.tried.insert(corpus::digest(&Case::of_steps("", candidate.clone())));
                let plays = if is_new { self.plays } else { 0 };
                let smaller = (0..plays).find_map(|_| self.fails_alike(candidate.clone(), &failing));
                match smaller.filter(|smaller| smaller.steps != failing.steps) {
                    Some(smaller) if is_known(&smaller) => return smaller,
                    Some(smaller) => (candidates, failing, has_shrunk) = (pass(&smaller.steps), smaller, true),
                    None => next += 1,
                }
            }
            idle_passes = if has_shrunk { 1 } else { idle_passes + 1 };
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
        let (_, failures) =
            corpus::is_valid(&case, filter::check).then(|| self.bench.run(&case.steps, like.damage.is_some()))?;
        failures.into_iter().find(|failing| failing.is_like(like))
    }

    /// In how many of `REPLAYS` plays it shows.
    pub fn repeats(&mut self, failing: &Failing) -> usize {
        (0..REPLAYS).filter(|_| self.fails_alike(failing.steps.clone(), failing).is_some()).count()
    }

    /// Two sentences, on whether the failure repeats and what the index has to do with it. And whether it is steady.
    pub fn diagnose(&mut self, failing: &Failing, repeats: usize) -> (String, bool) {
        if !self.may_go_on() {
            return ("Time ran out before it was shrunk and replayed.".to_owned(), false);
        }
        let blame = if repeats == 0 { "So the blame is open." } else { self.blame(failing) };
        let text = format!("It repeated in {repeats} of {REPLAYS} replays. {blame}");
        (text, repeats == REPLAYS && self.plays == 1)
    }

    fn blame(&mut self, Failing { steps, problem, damage }: &Failing) -> &'static str {
        let builds: Vec<Step> = steps.iter().filter(|step| matches!(step, Step::CreateIndex(_))).cloned().collect();
        if damage.is_some() {
            return "No query shows it: run `audit --verify` on the table that the case leaves.";
        }
        if matches!(steps.last(), Some(Step::Segments(_))) {
            return "No query shows it: the index is lost, stays, or covers a fragment twice.";
        }
        if steps.iter().any(|step| matches!(step, Step::Open(_))) {
            return "It needs its handles, so the blame is open.";
        }
        if builds.is_empty() {
            return "No index is to blame: the history has none.";
        }
        if matches!(steps.last(), Some(Step::Query(asked)) if asked.query.searches_text()) {
            return "A full-text search needs its index, so the blame is open.";
        }
        let is_about_indexes =
            |step: &Step| matches!(step, Step::CreateIndex(_) | Step::DropIndex(_) | Step::Optimize(_));
        let unindexed = steps.iter().filter(|step| !is_about_indexes(step)).cloned().collect();
        let (before, rest) = steps.split_at(problem.step.unwrap_or(steps.len()).saturating_sub(1).max(1));
        let mut outcome = |steps| self.bench.run(&oracle::answered(steps), false).0.outcome();
        match (outcome(unindexed), outcome([before, &builds, rest].concat())) {
            (Outcome::Fail, _) => "The index is not to blame: it also fails with none.",
            (Outcome::Error, _) => "The run with no index broke, so the blame is open.",
            (_, Outcome::Fail) => "The index is to blame: it is right with none, and a rebuild does not mend it.",
            (_, Outcome::Pass) => "The index is to blame: it is right with none, and after a rebuild.",
            _ => "The index is to blame: it is right with none.",
        }
    }
}

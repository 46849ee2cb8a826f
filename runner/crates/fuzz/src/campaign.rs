//! One run: workers take histories through the engine, and shrink the failures that look new.
//!
//! Shrinking takes at most 25 s. What is left is replayed three times, with no index, and with the index rebuilt. A crash or a
//! hang is a finding too, and after the first hang a reply is awaited for only 2 s. A documented refusal ends its history.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Result;
use conformance_spec::model::{self, Case, IndexType, Step};
use engines::{Adapter, interrupt};
use harness::{
    drive::{self, Parties},
    fingerprint, grade,
    record::{Outcome, Symptom},
};

use crate::{
    cause::Cause,
    finding::{FoundFault, PLAYS_TO_CLEAR},
    guide::Histories,
    lookalikes::{Likeness, Lookalikes},
    oracle, probe,
    scope::{Op, Scope},
    shrink::{REPLAYS, Shrinker},
    simplify,
    trial::{Bench, Failing, Inspector},
};

/// Failures that look like a finding are shrunk while they have taken less than this share of a worker's time.
const SHARE_OF_SLIGHT_LIKENESS: f64 = 0.25;
const SHARE_OF_STRONG_LIKENESS: f64 = 0.05;
const MOST_ERRORS_IN_A_ROW: u32 = 10;

/// Where the histories come from.
pub enum Source {
    Random {
        seed: u64,
        scope: Box<Scope>,
    },
    /// Their steps are played with the reference's answers, and every failure is shrunk.
    Cases(Vec<Case>),
}

pub struct Campaign<'a> {
    pub adapter: &'a Adapter,
    /// Who answers the queries, if not `adapter`.
    pub reader: Option<&'a Adapter>,
    /// Gives each worker its second oracle.
    pub inspector: &'a (dyn Fn() -> Option<Inspector<'a>> + Sync),
    pub source: Source,
    pub duration: Duration,
    pub most_histories: u64,
    pub jobs: usize,
    /// Hears of each new cause at once, so that nothing is lost if the run is cut short. An error ends the run.
    pub on_finding: &'a (dyn Fn(&FoundFault) -> Result<()> + Sync),
    pub on_progress: &'a (dyn Fn(&Summary) + Sync),
}

#[derive(Debug, Default)]
pub struct Summary {
    pub histories: u64,
    /// Histories that were carried out as asked, with right answers throughout.
    pub passed: u64,
    /// Histories in which some step was unsupported, or was done another way. Random ones count only with no failure.
    pub unsupported: u64,
    /// How many of those gave each reason.
    pub unsupported_reasons: BTreeMap<String, u64>,
    /// The types of index that were not drawn, because the engine turned out to build none.
    pub unbuilt: Vec<IndexType>,
    /// The steps that were asked for, and that the adapter does not list.
    pub unlisted: Vec<Op>,
    /// The writes in the unsupported histories, and in those that passed.
    pub writes_unsupported: BTreeSet<&'static str>,
    pub writes_passed: BTreeSet<&'static str>,
    /// Histories in which the adapter broke, and what it last said.
    pub errors: u64,
    pub last_error: Option<String>,
    /// Failures that have all the ingredients of a finding, and that there was no time to shrink.
    pub lookalikes: u64,
    pub findings: BTreeMap<Cause, FoundFault>,
    /// Histories whose table the inspector could not look at.
    pub unverified: u64,
    /// The given cases of which a step cannot be played with the reference's answers.
    pub left_out: Vec<String>,
    /// The given cases in which something went wrong.
    pub failed: BTreeSet<String>,
    /// `None` if no answer said which indexes it used.
    pub has_used_index: Option<bool>,
    pub stopped_because: Option<String>,
}

/// Each with the words that say where it is from.
type Supply = Box<dyn Iterator<Item = (String, Vec<Step>)> + Send>;

struct Shared {
    start: Instant,
    histories: Mutex<Supply>,
    lookalikes: Mutex<Lookalikes>,
    summary: Mutex<Summary>,
}

impl Shared {
    fn summary(&self) -> MutexGuard<'_, Summary> {
        lock(&self.summary)
    }

    /// Counts the failure, if its cause has been found before.
    fn has_seen(&self, cause: &Cause, whole: &Failing) -> bool {
        self.summary().findings.get_mut(cause).map(|finding| finding.count(whole)).is_some()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Campaign<'a> {
    pub fn run(&self) -> Summary {
        let mut summary = Summary::default();
        let histories = self.supply(&mut summary);
        let histories: Supply = Box::new(histories.take(self.most_histories.try_into().unwrap_or(usize::MAX)));
        let shared = Shared {
            start: Instant::now(),
            histories: Mutex::new(histories),
            lookalikes: Mutex::default(),
            summary: Mutex::new(summary),
        };
        grade::on_workers(self.jobs, || self.work(&shared), |why| shared.summary().stopped_because = Some(why));
        shared.summary.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes what cannot be supplied.
    fn supply(&self, summary: &mut Summary) -> Supply {
        match &self.source {
            &Source::Random { seed, ref scope } => {
                let (writer, reader) = (Some(self.adapter.hello.clone()), self.reader.map(|it| it.hello.clone()));
                let mut scope = Scope { writer, reader, ..Scope::clone(scope) };
                summary.unbuilt = probe::unbuilt_types(&scope, &mut Bench::new(Parties::new(self.adapter, None), None));
                if !summary.unbuilt.is_empty() {
                    scope.index_types = scope.usable_index_types();
                    scope.index_types.retain(|it| !summary.unbuilt.contains(it));
                }
                summary.unlisted = scope.unlisted_ops();
                summary.stopped_because = scope.obstacle().map(str::to_owned);
                Box::new((0..).map(move |it| format!("history {it} of seed {seed}")).zip(Histories::new(seed, scope)))
            }
            Source::Cases(cases) => {
                let mut whole = Vec::new();
                for case in cases {
                    match oracle::answered(case.steps.clone()) {
                        steps if !steps.is_empty() && steps.len() == case.steps.len() => {
                            whole.push((case.id.clone(), steps))
                        }
                        _ => summary.left_out.push(case.id.clone()),
                    }
                }
                Box::new(whole.into_iter())
            }
        }
    }

    fn work(&self, shared: &Shared) {
        let mut bench = Bench::new(Parties::new(self.adapter, self.reader), (self.inspector)());
        let (mut on_lookalikes, mut errors_in_a_row) = (Duration::ZERO, 0);
        while self.may_go_on(shared) {
            let Some((origin, steps)) = lock(&shared.histories).next() else {
                return;
            };
            // A plan costs as much as its query, and one use is enough to show that indexes are being tested.
            bench.parties.explains = shared.summary().has_used_index != Some(true);
            let (observed, failures) = self.play(&steps, &mut bench);
            bench.parties.explains = false;
            errors_in_a_row = if observed.outcome() == Outcome::Error { errors_in_a_row + 1 } else { 0 };
            shared.summary().unverified += u64::from(bench.is_unverified);
            self.tally(shared, &steps, &observed, errors_in_a_row);
            if matches!(self.source, Source::Cases(_)) && !failures.is_empty() {
                shared.summary().failed.insert(origin.clone());
            }

            on_lookalikes += self.sift(shared, failures, &origin, on_lookalikes, &mut bench);
        }
    }

    /// A given case may be one that fails only now and then.
    fn play(&self, steps: &[Step], bench: &mut Bench<'a>) -> (drive::Observation, Vec<Failing>) {
        let mut plays_left = if matches!(self.source, Source::Cases(_)) { PLAYS_TO_CLEAR } else { 1 };
        loop {
            let (observed, failures) = bench.run(steps, true);
            plays_left -= 1;
            if plays_left == 0 || !failures.is_empty() || observed.outcome() != Outcome::Pass || bench.is_unverified {
                return (observed, failures);
            }
        }
    }

    /// Examines those failures of one history that are worth it. Returns the time that went into lookalikes.
    fn sift(
        &self,
        shared: &Shared,
        failures: Vec<Failing>,
        origin: &str,
        so_far: Duration,
        bench: &mut Bench<'a>,
    ) -> Duration {
        let (mut spent, mut has_shrunk, mut has_passed_over) = (Duration::ZERO, false, false);
        for failing in failures {
            // It has been waited for in full once.
            if failing.problem.symptom == Symptom::Hang {
                bench.expect_hangs();
            }
            if failing.problem.symptom != Symptom::WrongAnswer && shared.has_seen(&failing.cause(), &failing) {
                continue;
            }
            let has_time = |share| so_far <= shared.start.elapsed().mul_f64(share);
            let likeness = lock(&shared.lookalikes).note(&failing, shared.summary().findings.values());
            // The failures of one history are mostly one fault.
            let is_worth_it = match likeness {
                _ if matches!(self.source, Source::Cases(_)) => true,
                Likeness::None => !has_shrunk || self.may_go_on(shared),
                Likeness::Slight => self.may_go_on(shared) && has_time(SHARE_OF_SLIGHT_LIKENESS),
                Likeness::Strong => !has_shrunk && has_time(SHARE_OF_STRONG_LIKENESS),
            };
            if is_worth_it {
                let start = Instant::now();
                lock(&shared.lookalikes).note_shrunk(&failing);
                self.examine(shared, failing, origin, bench);
                spent += if likeness == Likeness::None { Duration::ZERO } else { start.elapsed() };
            }
            (has_shrunk, has_passed_over) = (has_shrunk || is_worth_it, has_passed_over || !is_worth_it);
        }
        shared.summary().lookalikes += u64::from(has_passed_over && !has_shrunk);
        spent
    }

    fn may_go_on(&self, shared: &Shared) -> bool {
        shared.start.elapsed() < self.duration && !interrupt::requested() && shared.summary().stopped_because.is_none()
    }

    fn tally(&self, shared: &Shared, steps: &[Step], observed: &drive::Observation, errors_in_a_row: u32) {
        let mut summary = shared.summary();
        if let Some(why) = &observed.stopped {
            summary.stopped_because = Some(why.clone());
            return;
        }
        summary.histories += 1;
        summary.has_used_index =
            summary.has_used_index.max(observed.tells_of_indexes.then_some(observed.has_used_index));
        let plots = steps.iter().filter_map(|step| match step {
            Step::Open(_) => Some("open"),
            Step::Race { .. } => Some("race"),
            _ => None,
        });
        let writes = plots.chain(steps.iter().filter_map(|step| Some(step.inner().write_request()?.op())));
        match (observed.outcome(), &observed.unsupported) {
            (Outcome::Pass, _) => {
                summary.passed += 1;
                summary.writes_passed.extend(writes);
            }
            // A known fault in a given case must not hide that its rest was not carried out.
            (outcome, Some(why)) if outcome == Outcome::Unsupported || matches!(self.source, Source::Cases(_)) => {
                summary.unsupported += 1;
                *summary.unsupported_reasons.entry(fingerprint::gist(why)).or_default() += 1;
                summary.writes_unsupported.extend(writes);
            }
            _ => {}
        }
        if let Some(error) = &observed.error {
            (summary.errors, summary.last_error) = (summary.errors + 1, Some(error.clone()));
        }
        if errors_in_a_row >= MOST_ERRORS_IN_A_ROW {
            summary.stopped_because = Some("the adapter breaks on every history".to_owned());
        }
        (self.on_progress)(&summary);
    }

    fn examine(&self, shared: &Shared, whole: Failing, origin: &str, bench: &mut Bench<'a>) {
        let mut shrinker = Shrinker::new(bench);
        let is_known = |failing: &Failing| shared.summary().findings.contains_key(&failing.cause());
        let (mut failing, all_passes) = (whole.clone(), [simplify::FINE, simplify::COARSE].concat());
        for passes in [simplify::COARSE, &all_passes] {
            failing = shrinker.shrink(failing, passes, is_known);
            if shared.has_seen(&failing.cause(), &whole) {
                return;
            }
        }
        let mut repeats = shrinker.repeats(&failing);
        if failing.problem.symptom == Symptom::WrongAnswer && repeats < REPLAYS {
            shrinker.start_again_with_patience();
            failing = shrinker.shrink(failing, &all_passes, is_known);
            repeats = shrinker.repeats(&failing);
        }
        let cause = failing.cause();
        if shared.has_seen(&cause, &whole) {
            return;
        }
        let (diagnosis, is_steady) = shrinker.diagnose(&failing, repeats);
        let reader = self.reader.map_or_else(String::new, |reader| format!(", read by {}", reader.release()));
        let found_on = format!("{}{reader}", self.adapter.release());
        let mut case = Case::of_steps(&Cause::case_id(&cause.to_string()), failing.steps);
        case.why = format!("Found on {found_on}, in {origin}: {cause}. {diagnosis}");
        case.source = model::Source::of(model::Origin::Generated);
        let new = FoundFault {
            cause: cause.clone(),
            case,
            problem: failing.problem,
            diagnosis,
            is_steady,
            histories: 0,
            unshrunk: Vec::new(),
            origin: origin.to_owned(),
            found_after: shared.start.elapsed(),
        };
        let mut summary = shared.summary();
        let finding = summary.findings.entry(cause).or_insert(new);
        finding.count(&whole);
        if let Some(Err(cause)) = (finding.histories == 1).then(|| (self.on_finding)(finding)) {
            summary.stopped_because = Some(format!("{cause:#}"));
        }
    }
}

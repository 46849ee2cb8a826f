//! The search for faults that no golden vector holds: random histories, answered by the reference, shrunk into cases.
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

mod cause;
mod dice;
mod generate;
mod guide;
mod oracle;
mod scope;
mod shrink;
mod simplify;
mod trial;

use std::{
    collections::BTreeMap,
    iter::Zip,
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Result;
pub use cause::Cause;
use conformance_spec::model::{Case, GENERATED};
pub use guide::Histories;
use harness::{
    adapter::Adapter,
    drive::{self, Parties},
    grade, interrupt,
    record::{Identity, Outcome, Problem, Symptom},
};
pub use scope::{Op, Scope};
use shrink::{REPLAYS, Shrinker};
use trial::{Bench, Failing};
pub use trial::{Damage, Inspector};

/// The longest that one failure is shrunk. It matters for a hang, where each try costs a time-out.
const SHRINK_TIME: Duration = Duration::from_secs(40);
/// The share of a worker's time for failures that look like ones already found.
const LOOKALIKE_SHARE: f64 = 0.1;
const MOST_ERRORS_IN_A_ROW: u32 = 10;

pub struct Campaign<'a> {
    pub adapter: &'a Adapter,
    /// Who answers the queries, if not `adapter`.
    pub reader: Option<&'a Adapter>,
    /// Gives each worker its second oracle.
    pub inspector: &'a (dyn Fn() -> Option<Inspector<'a>> + Sync),
    pub seed: u64,
    pub scope: Scope,
    pub duration: Duration,
    pub most_histories: u64,
    pub jobs: usize,
    /// Hears of each new cause at once, so that nothing is lost if the run is cut short. An error ends the run.
    pub on_finding: &'a (dyn Fn(&FoundFault) -> Result<()> + Sync),
    pub on_progress: &'a (dyn Fn(&Summary) + Sync),
}

#[derive(Debug, Clone)]
pub struct FoundFault {
    pub cause: Cause,
    pub case: Case,
    pub problem: Problem,
    pub diagnosis: String,
    /// How many histories failed for this cause.
    pub histories: u64,
    /// Since the start of the run.
    pub found_after: Duration,
}

impl FoundFault {
    /// Whether another implementation fails in the same way. `None` if it cannot take the case, or fails in another.
    pub fn shows_on<'a>(&self, adapter: &'a Adapter, inspector: Option<Inspector<'a>>) -> Option<bool> {
        let mut bench = Bench { parties: Parties::new(adapter, None), inspector };
        let damage = self.cause.damage().map(str::to_owned);
        let own = Failing { steps: self.case.steps.clone(), problem: self.problem.clone(), damage };
        // Some faults show only now and then.
        for _ in 0..REPLAYS {
            let (observed, failures) = bench.run(&own.steps, own.damage.is_some());
            if failures.iter().any(|failing| failing.is_like(&own)) {
                return Some(true);
            }
            (observed.outcome() == Outcome::Pass && failures.is_empty()).then_some(())?;
        }
        Some(false)
    }
}

#[derive(Debug, Default)]
pub struct Summary {
    pub histories: u64,
    /// Histories that were carried out as asked, with right answers throughout.
    pub passed: u64,
    /// Histories with no failure in which some step was unsupported, or was done another way.
    pub unsupported: u64,
    /// Histories in which the adapter broke, and what it last said.
    pub errors: u64,
    pub last_error: Option<String>,
    /// Failures that have all the features of a finding, and that there was no time to shrink.
    pub lookalikes: u64,
    pub findings: BTreeMap<Cause, FoundFault>,
    pub has_used_index: bool,
    pub stopped_because: Option<String>,
}

struct Shared {
    start: Instant,
    histories: Mutex<Zip<Range<u64>, Histories>>,
    summary: Mutex<Summary>,
}

impl Shared {
    fn summary(&self) -> MutexGuard<'_, Summary> {
        self.summary.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Counts the failure, if its cause has been found before.
    fn has_seen(&self, cause: &Cause) -> bool {
        self.summary().findings.get_mut(cause).map(|finding| finding.histories += 1).is_some()
    }
}

impl<'a> Campaign<'a> {
    pub fn run(&self) -> Summary {
        let (writer, reader) = (Some(self.adapter.hello.clone()), self.reader.map(|reader| reader.hello.clone()));
        let scope = Scope { writer, reader, ..self.scope.clone() };
        let summary = Summary { stopped_because: scope.obstacle().map(str::to_owned), ..Summary::default() };
        let histories = Mutex::new((0..self.most_histories).zip(Histories::new(self.seed, scope)));
        let shared = Shared { start: Instant::now(), histories, summary: Mutex::new(summary) };
        grade::on_workers(self.jobs, || self.work(&shared), |why| shared.summary().stopped_because = Some(why));
        shared.summary.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, shared: &Shared) {
        let mut bench = Bench { parties: Parties::new(self.adapter, self.reader), inspector: (self.inspector)() };
        let (mut on_lookalikes, mut errors_in_a_row) = (Duration::ZERO, 0);
        while shared.start.elapsed() < self.duration
            && !interrupt::requested()
            && shared.summary().stopped_because.is_none()
        {
            let Some((number, steps)) = shared.histories.lock().unwrap_or_else(PoisonError::into_inner).next() else {
                return;
            };
            // A plan costs as much as its query, and one use is enough to show that indexes are being tested.
            bench.parties.explains = !shared.summary().has_used_index;
            let (observed, mut failures) = bench.run(&steps, true);
            bench.parties.explains = false;
            errors_in_a_row = if observed.outcome() == Outcome::Error { errors_in_a_row + 1 } else { 0 };
            self.tally(shared, &observed, errors_in_a_row);

            failures.retain(|failing| {
                failing.problem.symptom == Symptom::WrongAnswer || !shared.has_seen(&failing.cause())
            });
            let is_lookalike =
                |failing: &Failing| shared.summary().findings.keys().any(|known| failing.looks_like(known));
            let Some((is_lookalike, failing)) =
                failures.into_iter().map(|it| (is_lookalike(&it), it)).min_by_key(|it| it.0)
            else {
                continue;
            };
            if is_lookalike && on_lookalikes > shared.start.elapsed().mul_f64(LOOKALIKE_SHARE) {
                shared.summary().lookalikes += 1;
                continue;
            }
            let start = Instant::now();
            self.examine(shared, failing, number, &mut bench);
            on_lookalikes += if is_lookalike { start.elapsed() } else { Duration::ZERO };
        }
    }

    fn tally(&self, shared: &Shared, observed: &drive::Observation, errors_in_a_row: u32) {
        let mut summary = shared.summary();
        if let Some(why) = &observed.stopped {
            summary.stopped_because = Some(why.clone());
            return;
        }
        summary.histories += 1;
        summary.has_used_index |= observed.has_used_index;
        summary.passed += u64::from(observed.outcome() == Outcome::Pass);
        summary.unsupported += u64::from(observed.outcome() == Outcome::Unsupported);
        if let Some(error) = &observed.error {
            (summary.errors, summary.last_error) = (summary.errors + 1, Some(error.clone()));
        }
        if errors_in_a_row >= MOST_ERRORS_IN_A_ROW {
            summary.stopped_because = Some("the adapter breaks on every history".to_owned());
        }
        (self.on_progress)(&summary);
    }

    fn examine(&self, shared: &Shared, failing: Failing, number: u64, bench: &mut Bench<'a>) {
        let mut shrinker = Shrinker { bench, deadline: Instant::now() + SHRINK_TIME };
        let failing = shrinker.shrink(failing, simplify::COARSE);
        if shared.has_seen(&failing.cause()) {
            return;
        }
        let failing = shrinker.shrink(failing, simplify::ALL);
        let (cause, diagnosis) = (failing.cause(), shrinker.diagnose(&failing));
        let reader =
            self.reader.map_or_else(String::new, |reader| format!(", read by {}", Identity::from(&reader.hello)));
        let found_on = format!("{}{reader}", Identity::from(&self.adapter.hello));
        let mut case = Case::of_steps(&format!("fuzz/{}", cause.slug()), failing.steps);
        case.why = format!("Found on {found_on}, in history {number} of seed {}: {cause}. {diagnosis}", self.seed);
        GENERATED.clone_into(&mut case.source);
        let new = FoundFault {
            cause: cause.clone(),
            case,
            problem: failing.problem,
            diagnosis,
            histories: 0,
            found_after: shared.start.elapsed(),
        };
        let mut summary = shared.summary();
        let finding = summary.findings.entry(cause).or_insert(new);
        finding.histories += 1;
        if let Some(Err(cause)) = (finding.histories == 1).then(|| (self.on_finding)(finding)) {
            summary.stopped_because = Some(format!("{cause:#}"));
        }
    }
}

//! Spreads cases over workers, and gathers their results into a record.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use conformance_spec::rules::Profile;
use engines::{Adapter, RequestError};

use crate::{
    corpus::{Entry, STACK_BYTES},
    drive::{Copies, Observation, Parties},
    record::{CaseResult, Record},
};

pub struct Grader<'a> {
    pub writer: &'a Adapter,
    /// Under `interop`, the implementation that answers the queries.
    pub reader: Option<&'a Adapter>,
    pub helper: Option<&'a Adapter>,
    pub profile: Profile,
    pub jobs: usize,
}

impl<'a> Grader<'a> {
    pub fn of(writer: &'a Adapter, jobs: usize) -> Self {
        Self { writer, reader: None, helper: None, profile: Profile::MaxStamp, jobs }
    }

    /// `drive` takes one case through the adapters. `progress` hears of each result as it comes.
    pub fn grade(
        &self,
        entries: &[&Entry],
        drive: impl Fn(&Entry, &mut Parties) -> Observation + Sync,
        progress: impl Fn(&CaseResult) + Sync,
    ) -> Record {
        let (next, stop, budget) = (AtomicUsize::new(0), OnceLock::new(), Mutex::new(RestartBudget::default()));
        let results = Mutex::new(Vec::new());
        // A second party may have made no promise about copies.
        let cases = || entries.iter().map(|entry| &entry.case).filter(|_| self.reader.is_none());
        let of_helper = self.helper.and_then(|helper| Copies::plan(helper, cases())).map(Arc::new);
        let copies =
            Copies::plan(self.writer, cases()).filter(|_| self.helper.is_none() || of_helper.is_some()).map(Arc::new);
        let new_parties = || Parties {
            copies: copies.clone(),
            helper: self
                .helper
                .map(|helper| Box::new(Parties { copies: of_helper.clone(), ..Parties::new(helper, None) })),
            ..Parties::new(self.writer, self.reader)
        };
        let work = || {
            let mut parties = new_parties();
            while let Some(entry) = entries.get(next.fetch_add(1, Ordering::Relaxed)).filter(|_| stop.get().is_none()) {
                let observed = catching(|| drive(entry, &mut parties)).unwrap_or_else(|why| {
                    parties = new_parties();
                    Observation::of_error(why)
                });
                if let Some(why) = &observed.stopped {
                    stop.get_or_init(|| why.clone());
                    break;
                }
                if let Some(why) = budget.lock().unwrap_or_else(PoisonError::into_inner).charge(&mut parties) {
                    stop.get_or_init(|| why);
                }
                let result = observed.into_result(&entry.case);
                progress(&result);
                results.lock().unwrap_or_else(PoisonError::into_inner).push(result);
            }
        };
        on_workers(self.jobs.min(entries.len()), work, |why| drop(stop.set(why)));
        let mut cases = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        cases.sort_by(|a, b| a.id.cmp(&b.id));
        let partial = cases.len() < entries.len();
        Record {
            writer: self.reader.map(|_| (&self.writer.hello).into()),
            helper: self.helper.map(Adapter::release),
            partial,
            stopped_because: stop.into_inner().filter(|_| partial),
            cases,
            ..Record::new(&self.reader.unwrap_or(self.writer).hello, self.profile)
        }
    }
}

/// Runs `work` on so many threads. `on_failure` hears of one that panicked, or could not start.
pub fn on_workers(jobs: usize, work: impl Fn() + Sync, on_failure: impl Fn(String) + Sync) {
    thread::scope(|scope| {
        for _ in 0..jobs {
            let worker = thread::Builder::new().stack_size(STACK_BYTES);
            if let Err(cause) = worker.spawn_scoped(scope, || catching(&work).unwrap_or_else(&on_failure)) {
                on_failure(format!("cannot start a worker: {cause}"));
            }
        }
    });
}

fn catching<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        format!("a worker of the runner panicked, which is a bug in the runner: {}", message.unwrap_or("no message"))
    })
}

/// A release may crash on a whole row of a grid, and should still be graded. An adapter that hangs or babbles would
/// only waste the user's time, so those cost more, and most before it has shown that it works.
#[derive(Default)]
struct RestartBudget {
    in_a_row: u32,
    total: u32,
    sound_cases: usize,
}

impl RestartBudget {
    const CRASH: u32 = 1;
    const HANG_OR_GARBAGE: u32 = 10;
    const HANG_OF_A_PROVEN_ADAPTER: u32 = 3;
    const CASES_THAT_PROVE: usize = 100;
    const MOST_IN_A_ROW: u32 = 20;
    const MOST: u32 = 200;

    /// Accounts for one case, and says why to stop if the budget is spent.
    fn charge(&mut self, parties: &mut Parties) -> Option<String> {
        let was_asked = std::mem::take(&mut parties.writer.was_asked);
        let second = parties.reader.as_mut().or(parties.helper.as_mut().map(|helper| &mut helper.writer));
        let second_breakdown = second.and_then(|peer| peer.breakdown.take());
        let Some(breakdown) = parties.writer.breakdown.take().or(second_breakdown) else {
            if was_asked {
                (self.in_a_row, self.sound_cases) = (0, self.sound_cases + 1);
            }
            return None;
        };
        let cost = match breakdown {
            RequestError::Died(_) => Self::CRASH,
            RequestError::Hung(_) if self.sound_cases >= Self::CASES_THAT_PROVE => Self::HANG_OF_A_PROVEN_ADAPTER,
            _ => Self::HANG_OR_GARBAGE,
        };
        (self.in_a_row, self.total) = (self.in_a_row + cost, self.total + cost);
        let is_spent = self.in_a_row >= Self::MOST_IN_A_ROW || self.total >= Self::MOST;
        is_spent.then(|| format!("the adapter needed too many restarts. The last time, {breakdown}"))
    }
}

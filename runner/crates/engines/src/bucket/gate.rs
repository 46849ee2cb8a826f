//! Counts a writer's requests, and makes it wait at one of them.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

/// A writer that has not come to its point by then has gone another way.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verb {
    Read,
    List,
    Write,
    Delete,
}

impl Verb {
    /// Reads come by the dozen, in no fixed order, and the first in a folder stands for the others.
    fn most_points(self) -> usize {
        if self == Self::Read { 1 } else { 2 }
    }
}

/// The moment before a request. An engine sends several at once, so they are counted by kind and not in one row.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    verb: Verb,
    /// Of the table, such as `_versions`.
    folder: String,
    number: usize,
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, which) =
            (format!("{:?}", self.verb).to_lowercase(), if self.number == 0 { "first" } else { "second" });
        write!(f, "{which} {verb} in `{}/`", self.folder)
    }
}

#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    passed: BTreeSet<Point>,
    wanted: Option<Point>,
    is_holding: bool,
}

impl Gate {
    pub fn start(&self, wanted: Option<Point>) {
        *self.state() = State { wanted, ..State::default() };
        self.changed.notify_all();
    }

    pub fn pass(&self, verb: Verb, folder: String) {
        let mut state = self.state();
        let mut points = (0..verb.most_points()).map(|number| Point { verb, folder: folder.clone(), number });
        if let Some(point) = points.find(|point| !state.passed.contains(point)) {
            state.is_holding |= state.wanted.as_ref() == Some(&point);
            state.passed.insert(point);
            self.changed.notify_all();
        }
        drop(self.changed.wait_while(state, |state| state.is_holding));
    }

    pub fn wait_until_held(&self) -> bool {
        let waited = self.changed.wait_timeout_while(self.state(), PATIENCE, |state| !state.is_holding);
        waited.unwrap_or_else(PoisonError::into_inner).0.is_holding
    }

    pub fn release(&self) {
        let mut state = self.state();
        (state.wanted, state.is_holding) = (None, false);
        self.changed.notify_all();
    }

    pub fn points(&self) -> Vec<Point> {
        self.state().passed.iter().cloned().collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! Why a request has no result, and whose fault that is.

use std::{
    fmt::Display,
    panic,
    sync::mpsc::{self, Receiver},
};

use conformance_spec::protocol::Failure;
use regex::Regex;

/// Errors by which Lance says that it does not do something, each with the requests that it excuses. Their variants
/// vary, so the text decides. Verdicts agree with the pylance adapter's only while it has the same list.
const DOCUMENTED_REFUSALS: &[(&str, &str)] = &[
    ("compact", r"Cannot eagerly compact while the fragment reuse index has pending remaps"),
    ("compact", r"defer_index_remap.*stable row IDs|defer_index_remap requires row_addrs"),
    ("optimize", r"JSON index updates for path .* require target index"),
    ("create_index", r"JSON-wrapped BTREE index is not yet supported"),
    ("create_index", r"Bloom filter index does not support data type"),
    ("create_index", r"No scalar index plugin found for name '?fm"),
    ("create_index", r"KMeans cannot train .* centroids with 0 vectors"),
    ("create_index|optimize", r"JSON path .* expected .*, but .* has JSON type"),
    ("update", r"Unsupported data type: JSONB"),
    (".*", r"This dataset cannot be (read|written) by this version"),
];

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Only Lance's own error converts with `?`, so that no slip of the adapter passes for a refusal.
#[derive(Debug)]
pub struct Fault(pub Failure);

impl Fault {
    pub fn refused(cause: impl Display) -> Self {
        Self(Failure::Refused(cause.to_string()))
    }

    pub fn unsupported(cause: impl Display) -> Self {
        Self(Failure::Unsupported(cause.to_string()))
    }

    pub fn adapter(cause: impl Display) -> Self {
        Self(Failure::Error(cause.to_string()))
    }

    /// A refusal while a call's scene is set is not Lance's answer to the call.
    pub fn in_set_up(self) -> Self {
        match self.0 {
            Failure::Refused(cause) => Self::unsupported(format!("Lance cannot set the call up: {cause}")),
            other => Self(other),
        }
    }

    /// Makes `unsupported` of a refusal that matches `pattern`.
    pub fn unsupported_if_it_says(self, pattern: &str) -> Self {
        match self.0 {
            Failure::Refused(cause) if matches(pattern, &cause) => Self::unsupported(cause),
            other => Self(other),
        }
    }

    pub fn unsupported_if_documented(self, op: &str) -> Self {
        let excuses = DOCUMENTED_REFUSALS.iter().filter(|(ops, _)| matches(&format!("^({ops})$"), op));
        excuses.fold(self, |fault, (_, pattern)| fault.unsupported_if_it_says(pattern))
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    Regex::new(pattern).is_ok_and(|regex| regex.is_match(text))
}

impl From<lance::Error> for Fault {
    fn from(error: lance::Error) -> Self {
        Self::refused(error)
    }
}

/// Sees panics on all threads. One in a task of Lance reaches the caller as a join error or a closed channel.
pub struct PanicWatch(Receiver<String>);

impl PanicWatch {
    pub fn install() -> Self {
        let (sender, receiver) = mpsc::channel();
        let log = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            sender.send(panic.payload_as_str().unwrap_or("no message").to_owned()).ok();
            log(panic);
        }));
        Self(receiver)
    }

    /// Runs `work`. If it fails after a panic, the panic is the failure.
    pub fn watch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
        self.0.try_iter().for_each(drop);
        work().map_err(|Fault(failure)| self.0.try_recv().map_or(failure, Failure::Panicked))
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn the_documented_refusals_are_those_of_the_pylance_adapter() {
        let lines = include_str!("../../pylance/adapter.py").lines();
        let list = lines.skip_while(|line| !line.starts_with("DOCUMENTED_REFUSALS")).take_while(|&line| line != "]");
        let entry = |line: &'static str| line.trim().strip_prefix("(\"")?.strip_suffix("\"),")?.split_once("\", r\"");
        assert_eq!(list.filter_map(entry).collect::<Vec<_>>(), DOCUMENTED_REFUSALS);
    }

    #[test]
    fn a_documented_refusal_excuses_only_its_own_request() {
        let refusal = || Fault::refused("a JSON-wrapped BTREE index is not yet supported here");
        assert!(matches!(refusal().unsupported_if_documented("create_index").0, Failure::Unsupported(_)));
        assert!(matches!(refusal().unsupported_if_documented("create").0, Failure::Refused(_)));
    }

    #[test]
    fn an_error_after_a_panic_on_another_thread_is_no_refusal() {
        let panics = PanicWatch::install();
        let joined =
            panics.watch(|| thread::spawn(|| panic!("in a task")).join().map_err(|_| Fault::refused("closed")));
        assert!(matches!(joined, Err(Failure::Panicked(message)) if message == "in a task"));
        assert!(matches!(panics.watch(|| Err::<(), _>(Fault::refused("no"))), Err(Failure::Refused(_))));
    }
}

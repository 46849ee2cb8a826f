//! Why a request has no result, and whose fault that is.

use std::{
    fmt::Display,
    panic,
    sync::mpsc::{self, Receiver},
};

use conformance_spec::model::Failure;
use regex::Regex;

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
    fn an_error_after_a_panic_on_another_thread_is_no_refusal() {
        let panics = PanicWatch::install();
        let joined =
            panics.watch(|| thread::spawn(|| panic!("in a task")).join().map_err(|_| Fault::refused("closed")));
        assert!(matches!(joined, Err(Failure::Panicked(message)) if message == "in a task"));
        assert!(matches!(panics.watch(|| Err::<(), _>(Fault::refused("no"))), Err(Failure::Refused(_))));
    }
}

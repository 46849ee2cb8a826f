//! What can keep a request from having a result.

use std::fmt;

use conformance_spec::model::Failure;

#[derive(Debug, Clone, PartialEq)]
pub enum RequestError {
    /// The adapter said so.
    Failed(Failure),
    Died(String),
    Hung(String),
    Garbled(String),
    /// The disk is full, or the machine has no more files or memory to give.
    Machine(String),
    /// The runner could not do its own part.
    Broken(String),
    /// The run cannot go on: the user interrupted it, or the adapter does not start again.
    Stopped(String),
}

impl fmt::Display for RequestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failure) => failure.fmt(f),
            Self::Machine(why) => write!(f, "the machine is in trouble: {why}"),
            Self::Died(why) | Self::Hung(why) | Self::Garbled(why) | Self::Broken(why) | Self::Stopped(why) => {
                f.write_str(why)
            }
        }
    }
}

impl std::error::Error for RequestError {}

impl From<anyhow::Error> for RequestError {
    fn from(cause: anyhow::Error) -> Self {
        let why = format!("{cause:#}");
        if super::machine::sign_in(&why).is_some() { Self::Machine(why) } else { Self::Broken(why) }
    }
}

//! What can keep a request from having a result.

use conformance_spec::model::{ErrorKind, Failure};

use crate::messages;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum RequestError {
    /// The adapter said so, and perhaps what it is about.
    #[error("{0}")]
    Failed(Failure, Option<ErrorKind>),
    #[error("{0}")]
    Died(String),
    #[error("{0}")]
    Hung(String),
    #[error("{0}")]
    Garbled(String),
    /// The disk is full, or the machine has no more files or memory to give.
    #[error("the machine is in trouble: {0}")]
    Machine(String),
    /// The runner could not do its own part.
    #[error("{0}")]
    Broken(String),
    /// The run cannot go on: the user interrupted it, or the adapter does not start.
    #[error("{0}")]
    Stopped(String),
}

impl RequestError {
    pub fn unsupported(why: impl Into<String>) -> Self {
        Failure::Unsupported(why.into()).into()
    }

    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Failed(Failure::Unsupported(_), _))
    }

    /// Whether the engine took the request, and raised or died.
    pub fn is_the_engines(&self) -> bool {
        matches!(self, Self::Failed(Failure::Refused(_) | Failure::Panicked(_), _) | Self::Died(_))
    }

    /// By the adapter's word, or else by the message.
    pub fn is(&self, kind: ErrorKind) -> bool {
        match self {
            Self::Failed(_, Some(told)) => *told == kind,
            _ => messages::fits(&self.to_string(), kind),
        }
    }

    /// Whether the disk or the object store that holds a table may be the cause.
    pub fn is_about_access(&self, is_remote: bool) -> bool {
        let is_untold = !matches!(self, Self::Failed(_, Some(_)));
        self.is(ErrorKind::Access) || (is_remote && is_untold && messages::may_be_of_a_store(&self.to_string()))
    }
}

impl From<Failure> for RequestError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure, None)
    }
}

impl From<anyhow::Error> for RequestError {
    fn from(cause: anyhow::Error) -> Self {
        let why = format!("{cause:#}");
        if messages::fits(&why, ErrorKind::Machine) { Self::Machine(why) } else { Self::Broken(why) }
    }
}

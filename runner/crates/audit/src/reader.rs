//! The engine that answers the queries of `--deep`. It is offered no way to write.

use std::fmt;

use conformance_spec::model::{Answer, Failure, Hello, Query};
use table_files::Location;

/// What Lance says when it could not get at a file, as opposed to not making sense of one.
const SIGNS_OF_NO_ACCESS: [&str; 10] = [
    "generic s3",
    "generic gcs",
    "generic microsoftazure",
    "error sending request",
    "error performing",
    "credential",
    "privileges",
    "permission",
    "timed out",
    "out of memory",
];

pub trait Reader {
    fn hello(&self) -> &Hello;

    fn query(&mut self, table: &Location, query: Query, explain: bool) -> Result<Answer, NoAnswer>;

    fn close(&mut self, table: &Location) -> Result<(), NoAnswer>;
}

pub enum NoAnswer {
    /// The engine said why.
    Failed(Failure),
    Died(String),
    /// Something else went wrong, which says nothing about the index.
    Broke(String),
    /// The audit cannot go on.
    Stopped(String),
}

impl NoAnswer {
    pub(crate) fn is_about_access(&self) -> bool {
        self.says(&SIGNS_OF_NO_ACCESS)
    }

    pub(crate) fn may_be_about_a_lost_file(&self) -> bool {
        self.says(&["not found", "os error"])
    }

    fn says(&self, signs: &[&str]) -> bool {
        let said = self.to_string().to_lowercase();
        signs.iter().any(|sign| said.contains(sign))
    }
}

impl fmt::Display for NoAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failure) => failure.fmt(f),
            Self::Died(why) | Self::Broke(why) | Self::Stopped(why) => f.write_str(why),
        }
    }
}

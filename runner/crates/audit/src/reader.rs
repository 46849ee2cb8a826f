//! The engine that answers the queries of `--deep`. It is offered no way to write.

use std::fmt;

use conformance_spec::model::{Answer, Failure, Hello, Query};
use table_files::Location;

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

impl fmt::Display for NoAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failure) => failure.fmt(f),
            Self::Died(why) | Self::Broke(why) | Self::Stopped(why) => f.write_str(why),
        }
    }
}

//! The real engines that the full check needs. They are offered no way to write to a user's table.

use std::{any::Any, fmt, ops::Range, rc::Rc};

use conformance_spec::{
    model::{Answer, Failure, Query},
    wording::clip,
};
use table_files::{Location, without_secrets};

use crate::{remedy::Place, settings::Settings};

/// What Lance says when it could not get at a file, as opposed to not making sense of one. The numbers are EIO and ESTALE.
const SIGNS_OF_NO_ACCESS: [&str; 5] =
    ["permission denied", "permissiondenied", "out of memory", "os error 5)", "os error 116)"];
/// Where one file of a store cannot be fetched, Lance may look for that of an older layout, and say only "not found".
const SIGNS_OF_A_STORE: [&str; 10] = [
    "generic s3",
    "generic gcs",
    "generic microsoftazure",
    "error sending request",
    "error performing",
    "credentials",
    "privileges",
    "timed out",
    "not found",
    "os error",
];

/// Starts each engine when it is first needed.
pub trait Engines {
    fn start(&self, who: Who) -> Result<Rc<dyn Engine + '_>, NoAnswer>;
}

#[derive(Clone, Copy)]
pub enum Who<'a> {
    /// A pylance whose plain file reader decodes data and index files.
    Decoder,
    /// The reader that the user has named.
    Reader,
    /// The pylance of this version of Lance.
    Pylance(&'a str),
}

pub trait Engine {
    /// Such as `lancedb 0.30.2`.
    fn name(&self) -> String;

    /// The version of the Lance inside.
    fn lance(&self) -> Option<&str>;

    /// Gives `take` the number of a file with each of its batches, as an Arrow stream, until `take` returns false.
    /// Each file begins with no bytes at all. `take` may send further requests.
    fn read(&self, files: &[FileRequest], take: &mut dyn FnMut(usize, Vec<u8>) -> bool) -> Result<(), NoAnswer>;

    fn query(&self, at: &Snapshot, query: Query, explain: bool) -> Result<Answer, NoAnswer>;

    /// Writes a scratch table from an Arrow stream of one column, and indexes that. The names are pylance's.
    fn build(&self, rows: &[u8], index_type: &str, settings: &Settings) -> Result<Scratch, NoAnswer>;
}

/// One version of a table or of a branch.
pub struct Snapshot {
    pub root: Location,
    pub place: Place,
    pub version: u64,
}

/// A table that is removed when this is dropped.
pub struct Scratch {
    pub table: Location,
    pub guard: Box<dyn Any>,
}

pub struct FileRequest {
    pub file: Location,
    pub columns: Columns,
    /// `None` for all.
    pub rows: Option<Range<u64>>,
}

pub enum Columns {
    Named(Vec<String>),
    /// The field of a data file that holds this column of the file, and its path in the table's schema.
    Field {
        column: i32,
        names: Vec<String>,
    },
}

#[derive(Clone)]
pub enum NoAnswer {
    /// The engine said why.
    Failed(Failure),
    Died(String),
    /// Something else went wrong, which says nothing about the index.
    Broke(String),
    /// The engine does not start, or the user has interrupted.
    Stopped(String),
}

impl NoAnswer {
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Failed(Failure::Unsupported(_)))
    }

    /// Whether the engine took the request, and raised or died.
    pub(crate) fn is_the_engines(&self) -> bool {
        matches!(self, Self::Failed(Failure::Refused(_) | Failure::Panicked(_)) | Self::Died(_))
    }

    /// Whether the store that holds `place` may be the cause.
    pub(crate) fn is_about_access(&self, place: &Location) -> bool {
        let said = self.to_string().to_lowercase();
        let mut signs = SIGNS_OF_NO_ACCESS.iter().chain(SIGNS_OF_A_STORE.iter().filter(|_| place.is_remote()));
        signs.any(|sign| said.contains(sign))
    }

    /// On one line, and fit to be shown.
    pub(crate) fn brief(&self) -> String {
        clip(&without_secrets(&self.to_string()), 300)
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

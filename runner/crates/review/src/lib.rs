//! The review of a change to the format.
//!
//! `files` compares two [`Side`]s, each read from a `tree` of files: `schema` the descriptors, `golden` what stored bytes
//! mean, `comments`, `rules` and `prose` what is written about them, and `answers` the cases. `observed` compares two
//! engines by what they do. Each gives [`Change`]s.
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

mod answers;
mod change;
mod comments;
mod files;
pub mod gate_check;
mod golden;
mod observed;
mod prose;
mod protos;
mod reading;
mod rules;
mod schema;
mod side;
mod touched;
mod tree;
mod words;

pub use self::{
    change::{Change, Layer, Severity},
    files::review as of_files,
    observed::{CROSSINGS, Fate, FateRow, review as of_engines},
    side::Side,
};

pub struct Review {
    pub title: String,
    /// What was compared and what was not, so that silence is not taken for a pass.
    pub scope: Vec<String>,
    pub changes: Vec<Change>,
    /// Of two engines: what each does with the other's tables.
    pub fates: Vec<FateRow>,
    /// Of each side that is a folder, as it was named.
    pub roots: [Option<String>; 2],
}

/// The side that declares only a part of the other's messages, when this project's files meet Lance's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subset {
    Neither,
    Old,
    New,
}

impl Review {
    pub fn worst(&self) -> Option<Severity> {
        self.changes.iter().map(|change| change.severity).max()
    }
}

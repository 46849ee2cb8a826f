//! Audits a user's table from its files, and changes none of them.
//!
//! `table` decodes one version, and `versions` finds where each segment came from. `checks` hold both against the
//! reference's rule functions and what is known of [`releases`]. `verify` holds the entries against the rows, which a
//! [`FileReader`] decodes, and `deep` asks a [`Reader`] for answers. `audit` runs them all.
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

mod audit;
pub mod baseline;
mod check_id;
mod checks;
mod column;
mod deep;
mod exposure;
pub mod finding;
pub mod inspect;
mod profile;
mod reader;
pub mod releases;
pub mod remedy;
mod settings;
mod table;
#[cfg(test)]
mod tests;
mod traces;
pub mod upgrade;
mod verify;
mod versions;
pub mod wording;

pub use audit::Audit;
pub use check_id::CheckId;
pub use reader::{NoAnswer, Reader};
pub use verify::{Columns, FileReader, FileRequest};

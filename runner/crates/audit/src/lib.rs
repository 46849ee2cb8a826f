//! Audits a user's table, and changes none of its files.
//!
//! `table` decodes one version. Of each index, `metadata` checks what the manifests and footers show, `entries` compares
//! every entry with the rows, and `answers` asks the reader. `whole` checks the table itself, and `own` the user's queries. Each says what it checked,
//! and `verdict` draws the result from that. Real engines come in through [`engine::Engines`].
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

mod answers;
mod audit;
pub mod baseline;
mod check_id;
mod column;
pub mod commit;
pub mod engine;
mod entries;
pub mod finding;
pub mod fleet;
mod full;
pub mod inspect;
mod metadata;
mod named;
pub mod own;
pub mod parts;
pub mod picture;
pub mod pool;
mod profile;
mod read;
mod reader;
pub mod releases;
pub mod remedy;
mod settings;
mod since;
mod subject;
mod table;
mod target;
pub mod terms;
#[cfg(test)]
mod tests;
pub mod upgrade;
pub mod verdict;
mod versions;
mod whole;
pub mod wording;

pub use audit::Audit;
pub use check_id::{Aspect, CheckId};
pub use full::Asking;
pub use named::Named;
pub use target::{Role, Target};

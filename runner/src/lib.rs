//! The `lance-conformance` program: its command line, and all that it prints.
//!
//! The work is done by the crates in `crates/`. The command line is this crate's only interface.

mod cli;
mod escape;
mod render;

pub use cli::main;
/// For the test that writes the manual's reference.
#[doc(hidden)]
pub use cli::{command, help};

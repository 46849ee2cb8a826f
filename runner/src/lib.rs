//! The `lance-conformance` program: its command line, and all that it prints.
//!
//! The work is done by the crates in `crates/`. The command line is this crate's only interface.

mod auditing;
mod checkout;
mod cli;
mod engines;
mod escape;
mod faults;
mod gate_check;
mod python;
mod render;
mod second_oracle;

pub use cli::main;

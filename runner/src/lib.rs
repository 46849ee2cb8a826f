//! The `lance-conformance` program.
//!
//! A case flows one way: `corpus` loads it, `drive` takes it through an `adapter`, `compare` holds what came back
//! against the golden answer, `grade` gathers one `record`, and `report` draws on that.
//!
//! The command line is this crate's interface. The hidden modules are public only for its own tests.

#[doc(hidden)]
pub mod adapter;
mod audit;
#[doc(hidden)]
pub mod baseline;
mod cli;
mod compare;
#[doc(hidden)]
pub mod corpus;
mod disk;
mod doctor;
#[doc(hidden)]
pub mod drive;
mod export;
mod files;
mod frozen;
#[doc(hidden)]
pub mod fuzz;
mod gate_check;
mod grade;
mod interrupt;
mod matrix;
#[doc(hidden)]
pub mod record;
mod regen;
#[doc(hidden)]
pub mod report;
mod review;
mod text;
mod verdict;

pub use cli::main;

//! Real Lance tables, read without Lance.
//!
//! Every byte comes through a [`Store`], so the same code reads a table wherever it lies. Nothing here writes:
//! [`patch`] only says what a manifest would hold after a change.
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

pub mod bounded;
pub mod compactions;
pub mod deletions;
pub mod footer;
pub mod layout;
mod local;
pub mod locate;
pub mod manifest;
pub mod overlays;
pub mod patch;
mod remote;
pub mod roots;
pub mod row_ids;
pub mod row_sets;
pub mod state;
mod store;

pub use remote::{engine_variables, without_secrets};
pub use roots::Roots;
pub use store::{Kind, Listing, Location, Object, Store, is_missing, stop_when};

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn the property tests into a fuzzer.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random { Config { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}

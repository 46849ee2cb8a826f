//! Real Lance tables on disk, read without Lance. Only [`patch`] writes, and only to a case's scratch table.

pub mod bounded;
pub mod compactions;
pub mod deletions;
pub mod footer;
pub mod locate;
pub mod manifest;
pub mod patch;
pub mod row_ids;
pub mod state;

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn the property tests into a fuzzer.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let config = Config { failure_persistence: None, ..Config::default() };
    if config.rng_seed == RngSeed::Random { Config { rng_seed: RngSeed::Fixed(1), ..config } } else { config }
}

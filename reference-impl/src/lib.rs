//! The reference implementation of the Lance index conformance suite. Read it next to the spec.
//!
//! [`details`], [`recovery`], [`version`], [`ownership`], [`analyzer`] and [`query`] each hold the rules of one
//! chapter as plain functions. [`Reference`] answers the adapter protocol with them, and with an in-memory table
//! whose segments really keep their stale entries, so that only the rules stand between those and a result.

mod adapter;
pub mod analyzer;
mod calls;
pub mod details;
#[doc(hidden)]
pub mod filter;
mod json;
pub mod ownership;
pub mod query;
pub mod recovery;
#[doc(hidden)]
pub mod rulebook;
mod table;
mod value;
pub mod version;

pub use adapter::Reference;
pub use conformance_spec::protocol::Failure;
pub use value::Value;

/// A refusal, or a request outside what the spec defines.
pub type Result<T> = std::result::Result<T, Failure>;

fn refused(reason: impl ToString) -> Failure {
    Failure::Refused(reason.to_string())
}

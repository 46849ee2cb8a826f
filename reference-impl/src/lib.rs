//! The reference implementation of the Lance index conformance suite. Read it next to the spec.
//!
//! `rules/` holds the rules of each chapter as plain functions. [`Reference`] answers the adapter protocol with them,
//! and with an in-memory table whose segments really keep their stale entries, so that only the rules stand between
//! those and a result.
//!
//! What is hidden here follows the spec as it grows, and is for the project's own use.

mod adapter;
mod calls;
#[doc(hidden)]
pub mod filter;
mod guess;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod rulebook;
#[doc(hidden)]
pub mod rules;
mod schema;
#[doc(hidden)]
pub mod storage_rules;
mod store;
mod table;
mod text;
#[doc(hidden)]
pub mod value;

pub use adapter::Reference;
pub use conformance_spec::model::Failure;

/// A refusal, or a request outside what the spec defines.
pub type Result<T> = std::result::Result<T, Failure>;

fn refused(reason: impl ToString) -> Failure {
    Failure::Refused(reason.to_string())
}

/// An input that the spec leaves open. A guess could become a golden answer.
fn undefined(what: impl std::fmt::Display) -> Failure {
    Failure::Unsupported(format!("the spec does not define {what}"))
}

/// The last arm of a match on something that the spec has gained, and the reference has not.
fn not_modelled(what: impl std::fmt::Display) -> Failure {
    Failure::Unsupported(format!("the reference has no `{what}`"))
}

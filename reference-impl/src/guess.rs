//! Inference that runs only if a rule asks for it, and may then meet rows for which the spec defines no type.

use std::cell::Cell;

use conformance_spec::model::DataType;

use crate::{Result, rulebook::Guess};

/// What `decide` gives, unless it asked for a guess that failed.
pub(crate) fn with_guess<T>(infer: impl Fn() -> Result<DataType>, decide: impl FnOnce(Guess) -> T) -> Result<T> {
    let failure = Cell::new(None);
    // The stand-in type never shows: the decision is thrown away.
    let decision = decide(&|| infer().map_err(|cause| failure.set(Some(cause))).unwrap_or(DataType::Utf8));
    failure.into_inner().map_or(Ok(decision), Err)
}

//! The search for faults that no golden vector holds: random histories, answered by the reference, shrunk into cases.
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

mod campaign;
mod cause;
mod dice;
mod finding;
mod generate;
mod guide;
mod ingredients;
mod lookalikes;
mod oracle;
mod probe;
mod scope;
mod shrink;
mod simplify;
pub mod triage;
mod trial;
mod verifier;

pub use campaign::{Campaign, Source, Summary};
pub use cause::Cause;
pub use finding::{FoundFault, Showing};
pub use guide::Histories;
pub use ingredients::Ingredients;
pub use scope::{Op, Scope};
pub use trial::{Bench, Damage, Inspector};
pub use verifier::Verifier;

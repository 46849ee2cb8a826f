//! The files of `faults/`: all that the project knows about real releases.
//!
//! A [`Fault`] is described in words, and has the [`Sightings`] that were measured of it: which case failed, with which
//! fingerprint, on which release. All else follows from those: who has the fault, whether a failure is that fault
//! (`recognize`), and which few cases show it (`probe`).
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

pub mod checkout;
mod fault;
mod files;
mod measure;
pub mod probe;
mod recipe;
mod recognize;
mod releases;
pub mod results;
mod sightings;

use std::collections::BTreeSet;

pub use fault::{AuditFact, Fault, Kind, Needs, RowIds, Trait};
pub use recipe::Recipe;
pub use releases::{Releases, is_range};
pub use sightings::{Sightings, Trial};

#[derive(Debug, Clone, PartialEq)]
pub struct Catalogue {
    /// Worst first.
    pub faults: Vec<Fault>,
    pub releases: Releases,
    /// What else is known of the releases. The audit gives it a type.
    pub format: serde_json::Value,
}

impl Catalogue {
    pub fn find(&self, id: &str) -> Option<&Fault> {
        self.faults.iter().find(|fault| fault.id == id)
    }

    /// Every case in which a fault was seen.
    pub fn cases(&self, trial: Trial) -> BTreeSet<&str> {
        self.faults.iter().flat_map(|fault| fault.seen.cases(trial)).collect()
    }
}

//! Which fault a failure is. It goes by how the case failed, so that a new fault cannot hide behind an old one.

use crate::{Catalogue, fault::Fault, release::Party, sightings::Trial};

/// How one case failed.
#[derive(Debug, Clone)]
pub struct Failure<'a> {
    pub trial: Trial,
    pub case: &'a str,
    pub fingerprint: &'a str,
    /// The message of each error, panic, crash or hang.
    pub errors: Vec<&'a str>,
    pub has_wrong_answers: bool,
    /// The adapter broke too. Only a fingerprint covers that.
    pub also_broke: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Recognition<'a> {
    Known(&'a Fault),
    /// It fails like a fault that none of the parties is known to have. That one may be back, or this may be another.
    Resembles(&'a Fault),
    Unknown,
}

impl Catalogue {
    /// `parties` are the implementation, and under `interop` the writer too.
    pub fn recognize(&self, failure: &Failure, parties: &[Party]) -> Recognition<'_> {
        let is_expected = |fault: &Fault| parties.iter().any(|&party| fault.is_expected_of(party, &self.releases));
        let exact = self
            .with_fingerprint(failure.trial, failure.case, failure.fingerprint)
            .or_else(|| self.between_releases(failure).filter(|_| parties.len() > 1));
        let alike = || self.faults.iter().filter(|fault| is_said_in(fault, failure));
        let varying = self.faults.iter().filter(|fault| fault.varies(failure.case) && !failure.also_broke);
        // One that varies comes first, or the case would be put down to another fault in some runs.
        match varying.chain(exact).chain(alike()).find(|fault| is_expected(fault)) {
            Some(fault) => Recognition::Known(fault),
            None => exact.or_else(|| alike().next()).map_or(Recognition::Unknown, Recognition::Resembles),
        }
    }

    /// The fault that lists this very failure.
    pub fn with_fingerprint(&self, trial: Trial, case: &str, fingerprint: &str) -> Option<&Fault> {
        // A result of the first release has only the part before the hyphen.
        let agrees = |listed: &String| listed == fingerprint || listed.split('-').next() == Some(fingerprint);
        self.faults.iter().find(|fault| fault.seen.ways(trial, case).is_some_and(|ways| ways.keys().any(agrees)))
    }

    fn between_releases(&self, failure: &Failure) -> Option<&Fault> {
        let is_listed = |listed: &Vec<String>| listed.iter().any(|fingerprint| fingerprint == failure.fingerprint);
        self.faults.iter().find(|fault| fault.between_releases.get(failure.case).is_some_and(is_listed))
    }
}

/// One error of another kind, or one wrong answer, could be a second fault.
pub(crate) fn is_said_in(fault: &Fault, failure: &Failure) -> bool {
    let is_its_own = |error: &&str| fault.says.iter().any(|text| error.contains(text));
    !failure.has_wrong_answers
        && !failure.also_broke
        && !failure.errors.is_empty()
        && failure.errors.iter().all(is_its_own)
}

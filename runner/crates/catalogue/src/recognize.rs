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
        let exact =
            self.with_fingerprint(failure).or_else(|| self.between_releases(failure).filter(|_| parties.len() > 1));
        let alike = || self.faults.iter().filter(|fault| is_said_in(fault, failure));
        let varying = self.faults.iter().filter(|fault| may_vary_so(fault, failure));
        match exact.into_iter().chain(alike()).chain(varying).find(|fault| is_expected(fault)) {
            Some(fault) => Recognition::Known(fault),
            None => exact.or_else(|| alike().next()).map_or(Recognition::Unknown, Recognition::Resembles),
        }
    }

    /// The fault that lists this very failure.
    pub fn with_fingerprint(&self, failure: &Failure) -> Option<&Fault> {
        // A result of the first release has only the part before the hyphen.
        let agrees =
            |listed: &String| listed.split('-').next() == Some(failure.fingerprint) || listed == failure.fingerprint;
        let lists =
            |fault: &&Fault| fault.seen.ways(failure.trial, failure.case).is_some_and(|ways| ways.keys().any(agrees));
        self.faults.iter().find(lists)
    }

    fn between_releases(&self, failure: &Failure) -> Option<&Fault> {
        let is_listed = |listed: &Vec<String>| listed.iter().any(|fingerprint| fingerprint == failure.fingerprint);
        self.faults.iter().find(|fault| fault.between_releases.get(failure.case).is_some_and(is_listed))
    }
}

/// One error of another kind, or one wrong answer, could be a second fault.
pub(crate) fn is_said_in(fault: &Fault, failure: &Failure) -> bool {
    !failure.has_wrong_answers && !failure.errors.is_empty() && has_only_its_errors(fault, failure)
}

fn may_vary_so(fault: &Fault, failure: &Failure) -> bool {
    fault.varies(failure.case) && has_only_its_errors(fault, failure)
}

fn has_only_its_errors(fault: &Fault, failure: &Failure) -> bool {
    failure.errors.iter().all(|error| fault.says.iter().any(|text| error.contains(text)))
}

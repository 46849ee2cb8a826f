//! Enters what a release did.

use engines::Release;

use crate::{
    Catalogue,
    fault::{Fault, fits},
    recognize::{Failure, Recognition},
    sightings::Trial,
};

impl Catalogue {
    /// Replaces what is known of `release` in the cases that ran, and returns the failures that fit no fault.
    pub fn enter<'a, 'f>(
        &mut self,
        release: &Release,
        ran: &[(Trial, &str)],
        failures: &'a [Failure<'f>],
    ) -> Vec<&'a Failure<'f>> {
        let fault_of = |failure: &Failure| {
            let is_possible = |engine: &Option<String>| engine.as_ref().is_none_or(|engine| release.is_of(engine));
            let said = || self.faults.iter().find(|fault| is_possible(&fault.engine) && failure.is_said_by(fault));
            // A wrong answer that differs from run to run is no evidence that a release has the fault.
            let expected = || match self.recognize(failure, &[release]) {
                Recognition::Known(fault) => Some(fault),
                Recognition::Resembles(_) | Recognition::Unknown => None,
            };
            let listed = self.with_fingerprint(failure.trial, failure.case, failure.fingerprint);
            let listed = listed.filter(|fault| is_possible(&fault.engine));
            listed.or_else(said).or_else(expected).map(|fault| fault.id.clone())
        };
        let found: Vec<Option<String>> = failures.iter().map(fault_of).collect();

        let name = release.name();
        for fault in &mut self.faults {
            // Where it varies, one pass does not show that it is gone.
            let settled: Vec<_> = ran.iter().filter(|(_, case)| !fault.varies(case)).collect();
            settled.into_iter().for_each(|(trial, case)| fault.seen.remove(*trial, case, &name));
            for (failure, _) in failures.iter().zip(&found).filter(|(_, id)| id.as_ref() == Some(&fault.id)) {
                fault.seen.add(failure.trial, failure.case, failure.fingerprint, &name);
            }
        }
        self.releases.insert(release.clone());
        failures.iter().zip(found).filter(|(_, id)| id.is_none()).map(|(failure, _)| failure).collect()
    }

    /// The faults that the release before this one has and this one is not seen to have, though no case passed that
    /// would show them. So their cases are declined, or fail in another way. A fact of the audit counts by itself.
    pub fn not_proven_gone(&self, release: &Release, has_passed: impl Fn(Trial, &str) -> bool) -> Vec<&Fault> {
        let earlier = self.releases.of_engine(&release.engine).into_iter().take_while(|it| *it != release).last();
        let Some(earlier) = earlier.map(Release::name) else { return Vec::new() };
        let is_in_doubt = |fault: &Fault, pattern: &str| {
            let having = fault.releases_in(pattern, &self.releases);
            let mut showing = fault.seen.by_case().filter(|(_, case, on)| fits(pattern, case) && on.contains(&earlier));
            having.contains(&earlier) && !having.contains(&release.name()) && !showing.any(|it| has_passed(it.0, it.1))
        };
        let has_doubt =
            |fault: &&Fault| is_in_doubt(fault, "") || fault.audit.values().any(|fact| is_in_doubt(fault, &fact.cases));
        self.faults.iter().filter(has_doubt).collect()
    }
}

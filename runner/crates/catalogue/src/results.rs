//! Where results meet the catalogue: which fault each failure is, and what a run shows of each fault.

use anyhow::Result;
use engines::Release;
use harness::{
    baseline::KnownFailure,
    fingerprint,
    record::{CaseResult, Outcome, Record},
};

use crate::{
    Catalogue, Fault, Releases, Trial,
    recognize::{Failure, Recognition},
};

pub fn trial_of(record: &Record, releases: &Releases) -> Trial {
    let engine = &record.implementation.engine;
    match record.writer.as_ref().or(record.helper.as_ref()) {
        Some(writer) if *writer == Release::frozen() => Trial::Frozen,
        None if releases.of_engine(engine).iter().any(|it| releases.writers.contains_key(&it.name())) => Trial::Alone,
        _ => Trial::Whole,
    }
}

/// Notes in each failed case which fault it is, by the built-in catalogue. That is read only if a case failed.
pub fn name(record: &mut Record) -> Result<()> {
    if record.cases.iter().any(|case| case.outcome == Outcome::Fail) {
        name_by(Catalogue::built_in()?, record);
    }
    Ok(())
}

pub(crate) fn name_by(catalogue: &Catalogue, record: &mut Record) {
    let trial = trial_of(record, &catalogue.releases);
    let parties = Vec::from_iter(record.writer.iter().chain(&record.helper).chain([&record.implementation]));
    for case in &mut record.cases {
        // A result of a later release may name a fault that this one does not know.
        if case.fault.as_ref().is_some_and(|id| catalogue.find(id).is_none()) {
            continue;
        }
        let recognition = Failure::of(trial, case).map(|failure| catalogue.recognize(&failure, &parties));
        (case.fault, case.resembles) = match recognition {
            Some(Recognition::Known(fault)) => {
                if fault.varies(&case.id) {
                    case.fingerprint = Some(fingerprint::VARIES.to_owned());
                }
                (Some(fault.id.clone()), None)
            }
            Some(Recognition::Resembles(fault)) => (None, Some(fault.id.clone())),
            Some(Recognition::Unknown) | None => (None, None),
        };
    }
}

pub fn find(id: Option<&String>) -> Option<&'static Fault> {
    let id = id?;
    Catalogue::built_in().ok()?.find(id)
}

/// The faults that a run met, worst first, each with its cases.
pub fn met(record: &Record) -> Vec<(&'static Fault, Vec<&CaseResult>)> {
    let named: Vec<&CaseResult> = record.cases.iter().filter(|case| case.fault.is_some()).collect();
    let catalogue = (!named.is_empty()).then(Catalogue::built_in).and_then(Result::ok);
    let cases_of = |fault: &Fault| named.iter().copied().filter(|it| it.fault.as_ref() == Some(&fault.id)).collect();
    let all = catalogue.into_iter().flat_map(|catalogue| &catalogue.faults);
    all.map(|fault| (fault, cases_of(fault))).filter(|(_, cases): &(_, Vec<_>)| !cases.is_empty()).collect()
}

pub fn unexplained(record: &Record) -> Vec<&CaseResult> {
    record.cases.iter().filter(|case| case.outcome == Outcome::Fail && find(case.fault.as_ref()).is_none()).collect()
}

/// The cases of a run in which the fault was seen on some release.
pub fn cases_of<'a>(fault: &Fault, record: &'a Record, releases: &Releases) -> Vec<&'a CaseResult> {
    let position = |id| record.cases.binary_search_by(|case| case.id.as_str().cmp(id)).ok();
    fault.seen.cases(trial_of(record, releases)).filter_map(position).map(|position| &record.cases[position]).collect()
}

/// Whether the case passed, and would have shown the fault.
pub fn speaks_against(fault: &Fault, case: &CaseResult, record: &Record, catalogue: &Catalogue) -> bool {
    case.outcome == Outcome::Pass
        && fault.is_tested_by(
            trial_of(record, &catalogue.releases),
            &case.id,
            &record.implementation,
            &catalogue.releases,
        )
}

/// The fault as a baseline gives it, with no case yet.
pub fn as_reason(fault: &Fault) -> KnownFailure {
    KnownFailure { reason: format!("{}: {}", fault.id, fault.title), link: fault.link.clone(), ..Default::default() }
}

/// The fault that an entry of a baseline has as its reason. Its title may have changed since.
pub fn of_reason(entry: &KnownFailure) -> Option<&'static Fault> {
    Catalogue::built_in().ok()?.find(entry.reason.split_once(": ")?.0)
}

//! Which faults an engine has, by a few cases for each.

use anyhow::Result;
use catalogue::{Fault, Trial};
use conformance_spec::rules::Profile;
use harness::{
    adapter::Adapter,
    corpus::{Corpus, Entry},
    drive, frozen,
    grade::Grader,
    record::{CaseResult, Identity, Outcome, Record},
};

/// An engine, with another that writes its tables if it cannot.
pub struct Subject {
    pub adapter: Adapter,
    pub writer: Option<Adapter>,
    pub jobs: usize,
}

impl Subject {
    /// The cases that are `wanted`, taken whole and from their frozen tables. No fault is named yet.
    pub fn run(&self, wanted: impl Fn(Trial, &str) -> bool) -> Result<[Record; 2]> {
        let corpus = Corpus::built_in_part(|it| wanted(Trial::Whole, &it.id) || wanted(Trial::Frozen, &it.id))?;
        let chosen = |trial, applies: &dyn Fn(&Entry) -> bool| -> Vec<&Entry> {
            corpus.entries.iter().filter(|entry| wanted(trial, &entry.case.id) && applies(entry)).collect()
        };
        let grader = |writer, reader| Grader { writer, reader, profile: Profile::MaxStamp, jobs: self.jobs };
        let (whole, entries) = match &self.writer {
            Some(writer) => (grader(writer, Some(&self.adapter)), chosen(Trial::Whole, &|it| it.case.call.is_none())),
            None => (grader(&self.adapter, None), chosen(Trial::Whole, &Entry::suits_one_party)),
        };
        let whole = whole.grade(&entries, |entry, parties| drive::case(&entry.case, parties), |_| {});
        let shares_tables = self.adapter.peer().writes_lance_tables();
        let entries = chosen(Trial::Frozen, &|entry| shares_tables && entry.case.frozen.is_some());
        let read = Grader { jobs: 1, ..grader(&self.adapter, None) }.grade(
            &entries,
            |it, parties| frozen::read(&corpus, it, parties),
            |_| {},
        );
        Ok([whole, Record { writer: Some(Identity::frozen()), ..read }])
    }
}

pub fn is_probe_of(faults: &[&Fault]) -> impl Fn(Trial, &str) -> bool + use<> {
    let probes = faults.iter().flat_map(|fault| fault.probes());
    let probes: std::collections::BTreeSet<_> = probes.map(|(trial, case)| (trial, case.to_owned())).collect();
    move |trial, case| probes.contains(&(trial, case.to_owned()))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Present,
    /// Some of its probes passed, and none failed.
    Absent,
    /// No probe could be taken, or one failed in another way, which may hide it.
    Unchecked,
}

/// `records` are named.
pub fn status(fault: &Fault, records: &[Record]) -> Status {
    let all = || records.iter().flat_map(|record| &record.cases);
    let probes = fault.probes();
    let of_trial = |record: &'_ Record| -> Vec<Outcome> {
        let is_probe = |case: &&CaseResult| probes.contains(&(super::trial_of(record), &case.id));
        record.cases.iter().filter(is_probe).map(|case| case.outcome).collect()
    };
    let outcomes: Vec<Outcome> = records.iter().flat_map(of_trial).collect();
    if all().any(|case| case.fault.as_ref() == Some(&fault.id)) {
        Status::Present
    } else if outcomes.contains(&Outcome::Pass)
        && outcomes.iter().all(|it| [Outcome::Pass, Outcome::Unsupported].contains(it))
    {
        Status::Absent
    } else {
        Status::Unchecked
    }
}

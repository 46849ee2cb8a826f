//! Which faults an engine has, by a few cases for each.

use std::collections::BTreeSet;

use anyhow::Result;
use engines::{Adapter, Release};
use harness::{
    corpus::{Corpus, Entry},
    drive::{self, Parties},
    frozen,
    grade::Grader,
    record::{CaseResult, Outcome, Record},
};

use crate::{
    Catalogue, Fault, Trial,
    results::{speaks_against, trial_of},
};

/// Enough for a fault that shows in half of the tries, though the first few may start from a copy of one table.
const TRIES_IF_IT_VARIES: usize = 16;

impl Fault {
    /// Cases that together show the fault on each measured release that has it.
    pub fn probes(&self) -> Vec<(Trial, &str)> {
        let cases: Vec<_> = self.seen.by_case().collect();
        let mut unshown: BTreeSet<&String> = cases.iter().flat_map(|(_, _, releases)| releases).copied().collect();
        let mut probes = Vec::new();
        // Of those that show as much, the one with the shortest id is likely the plainest.
        while let Some((trial, case, releases)) = (cases.iter().filter(|it| !it.2.is_disjoint(&unshown)))
            .min_by_key(|(_, case, releases)| (self.varies(case), unshown.difference(releases).count(), case.len()))
        {
            unshown.retain(|release| !releases.contains(release));
            probes.push((*trial, *case));
        }
        probes
    }
}

/// An engine, with another that writes its tables. That is its helper, if the engine answers no query.
pub struct Subject {
    pub adapter: Adapter,
    pub writer: Option<Adapter>,
    pub jobs: usize,
}

impl Subject {
    /// The probes of these faults. No fault is named yet.
    pub fn probe(&self, faults: &[&Fault]) -> Result<Vec<Record>> {
        let tries = |case: &str| if faults.iter().any(|fault| fault.varies(case)) { TRIES_IF_IT_VARIES } else { 1 };
        self.run_until_failed(is_probe_of(faults), tries)
    }

    /// The cases that are `wanted`, in each trial that suits the engine. No fault is named yet.
    pub fn run(&self, wanted: impl Fn(Trial, &str) -> bool) -> Result<Vec<Record>> {
        self.run_until_failed(wanted, |_| 1)
    }

    fn run_until_failed(
        &self,
        wanted: impl Fn(Trial, &str) -> bool,
        tries: impl Fn(&str) -> usize + Sync,
    ) -> Result<Vec<Record>> {
        let trials = [Trial::Whole, Trial::Frozen, Trial::Alone];
        let corpus = Corpus::built_in_part(|it| trials.iter().any(|&trial| wanted(trial, &it.id)))?;
        let chosen = |trial, applies: &dyn Fn(&Entry) -> bool| -> Vec<&Entry> {
            corpus.entries.iter().filter(|entry| wanted(trial, &entry.case.id) && applies(entry)).collect()
        };
        let drive = |entry: &Entry, parties: &mut Parties| {
            let mut earlier = (1..tries(&entry.case.id)).map(|_| drive::case(&entry.case, parties));
            earlier.find(|it| it.outcome() != Outcome::Pass).unwrap_or_else(|| drive::case(&entry.case, parties))
        };
        let play = |grader: Grader, entries: Vec<&Entry>| grader.grade(&entries, drive, |_| {});
        let (own, for_one) = (|| Grader::of(&self.adapter, self.jobs), |trial| chosen(trial, &Entry::suits_one_party));
        let whole = match &self.writer {
            Some(writer) if self.adapter.takes("query") => play(
                Grader { writer, reader: Some(&self.adapter), ..own() },
                chosen(Trial::Whole, &|it| it.case.call.is_none()),
            ),
            helper => play(Grader { helper: helper.as_ref(), ..own() }, for_one(Trial::Whole)),
        };
        let shares_tables = self.adapter.peer().writes_lance_tables();
        let entries = chosen(Trial::Frozen, &|entry| shares_tables && entry.case.frozen.is_some());
        let read =
            Grader { jobs: 1, ..own() }.grade(&entries, |it, parties| frozen::read(&corpus, it, parties), |_| {});
        let alone = (self.writer.is_some() && !self.adapter.needs_tables()).then(|| play(own(), for_one(Trial::Alone)));
        Ok([whole, Record { writer: Some(Release::frozen()), ..read }].into_iter().chain(alone).collect())
    }
}

pub fn is_probe_of(faults: &[&Fault]) -> impl Fn(Trial, &str) -> bool + use<> {
    let probes = faults.iter().flat_map(|fault| fault.probes().into_iter().chain(fault.seen.awaited()));
    let probes: BTreeSet<_> = probes.map(|(trial, case)| (trial, case.to_owned())).collect();
    move |trial, case| probes.contains(&(trial, case.to_owned()))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Present,
    /// A probe that would show it passed, and none failed.
    Absent,
    /// No probe could be taken, or one failed in another way, which may hide it.
    Unchecked,
}

/// The faults in `records` are named.
pub fn status(fault: &Fault, records: &[Record], catalogue: &Catalogue) -> Status {
    let probes = fault.probes();
    let is_probe =
        |record: &Record, case: &CaseResult| probes.contains(&(trial_of(record, &catalogue.releases), &case.id));
    let all = || records.iter().flat_map(|record| record.cases.iter().map(move |case| (record, case)));
    let of_probes = || all().filter(|(record, case)| is_probe(record, case));
    if all().any(|(_, case)| case.fault.as_ref() == Some(&fault.id)) {
        Status::Present
    } else if of_probes().any(|(record, case)| speaks_against(fault, case, record, catalogue))
        && of_probes().all(|(_, case)| [Outcome::Pass, Outcome::Unsupported].contains(&case.outcome))
    {
        Status::Absent
    } else {
        Status::Unchecked
    }
}

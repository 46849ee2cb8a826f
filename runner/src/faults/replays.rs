//! Takes the fuzzer's findings through other releases, for `triage` to judge.

use std::{
    collections::BTreeMap,
    sync::{Mutex, OnceLock, PoisonError},
};

use anyhow::{Result, anyhow};
use catalogue::{Catalogue, PYLANCE, Release};
use fuzz::{Bench, FoundFault, Showing};
use harness::{
    adapter::Adapter,
    drive::{self, Parties},
    grade, interrupt,
    record::{Identity, Outcome},
};

use super::{
    built_in_case, party,
    triage::{Beginning, Judge, Replay, Triage},
};
use crate::second_oracle::Verifier;

pub struct Replays<'a> {
    /// The one engine, or the writer and then the reader.
    pub parties: Vec<&'a Adapter>,
    pub verifier: Option<&'a Verifier>,
    /// Starts a release. It says by itself why it could not.
    pub open: &'a (dyn Fn(&Release) -> Option<Adapter> + Sync),
    pub jobs: usize,
}

/// By name. Each is started when it is first needed.
type Started = BTreeMap<String, OnceLock<Option<Adapter>>>;

struct ReplayOfOne<'a> {
    replays: &'a Replays<'a>,
    started: &'a Started,
    finding: &'a FoundFault,
    lacks_release: bool,
}

impl<'a> ReplayOfOne<'a> {
    fn adapter(&mut self, release: &Release) -> Option<&'a Adapter> {
        let adapter = self.started.get(&release.name())?.get_or_init(|| (self.replays.open)(release));
        self.lacks_release |= adapter.is_none();
        adapter.as_ref()
    }

    /// Shrinking keeps any wrong rows, so it can turn a new fault into a known one.
    fn verdict(&mut self, judge: &Judge<'static>, engine: &'a Adapter) -> Triage<'static> {
        let (replays, finding) = (self.replays, self.finding);
        let triage = judge.triage(finding, self);
        let Some((fault, own)) = triage.fault.zip(judge.own_release()) else { return triage };
        let stray =
            self.adapter(own).and_then(|own| finding.stray(&mut replays.bench(engine), &mut replays.bench(own)));
        match stray {
            Some(_) => Triage { resembles: vec![fault], beginning: Beginning::After(own), stray, ..Triage::default() },
            None => triage,
        }
    }
}

impl Replay for ReplayOfOne<'_> {
    fn finding(&mut self, release: &Release) -> Showing {
        self.adapter(release).map_or(Showing::Unclear, |adapter| self.replays.showing(self.finding, adapter))
    }

    fn case(&mut self, id: &str, release: &Release) -> Option<Outcome> {
        Some(drive::case(&built_in_case(id)?, &mut Parties::new(self.adapter(release)?, None)).outcome())
    }
}

pub fn is_catalogued(adapter: &Adapter) -> bool {
    Catalogue::built_in().is_ok_and(|catalogue| !catalogue.releases.of_engine(&adapter.hello.name).is_empty())
}

impl Replays<'_> {
    /// One for each finding. It is `None` if the catalogue knows nothing of the engine, if a release that it needs does
    /// not start, or after Ctrl-C.
    pub fn triage(&self, findings: &[&FoundFault]) -> Result<Vec<Option<Triage<'static>>>> {
        let catalogue = Catalogue::built_in()?;
        let judge_of = |adapter: &&Adapter| {
            is_catalogued(adapter).then(|| Judge::new(catalogue, party(&Identity::from(&adapter.hello))))
        };
        let judges: Vec<Judge> = self.parties.iter().map(judge_of).collect::<Option<_>>().unwrap_or_default();
        let started: Started =
            catalogue.releases.of_engine(PYLANCE).into_iter().map(|it| (it.name(), OnceLock::new())).collect();
        let triage = |finding: &FoundFault| {
            let mut replay = ReplayOfOne { replays: self, started: &started, finding, lacks_release: false };
            let shows_it_alone = |party: &&Adapter| judges.len() == 1 || self.showing(finding, party) == Showing::Alike;
            let verdict = match self.parties.iter().position(shows_it_alone) {
                Some(party) => replay.verdict(judges.get(party)?, self.parties[party]),
                None => judges.last()?.triage_between_releases(finding),
            };
            (!replay.lacks_release).then_some(verdict)
        };

        let (waiting, done) = (Mutex::new(findings.iter().enumerate()), Mutex::new(BTreeMap::new()));
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next().filter(|_| !judges.is_empty());
        let work = || {
            while let Some((position, finding)) = next() {
                // A replay that Ctrl-C has cut short would say that the finding is new.
                let verdict = triage(finding).filter(|_| !interrupt::requested());
                done.lock().unwrap_or_else(PoisonError::into_inner).insert(position, verdict);
            }
        };
        let broke = OnceLock::new();
        grade::on_workers(self.jobs, work, |why| drop(broke.set(why)));
        broke.into_inner().map_or(Ok(()), |why| Err(anyhow!(why)))?;
        let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok((0..findings.len()).map(|position| done.remove(&position).flatten()).collect())
    }

    fn showing(&self, finding: &FoundFault, adapter: &Adapter) -> Showing {
        if interrupt::requested() { Showing::Unclear } else { finding.showing_on(&mut self.bench(adapter)) }
    }

    fn bench<'b>(&'b self, adapter: &'b Adapter) -> Bench<'b> {
        Bench::new(Parties::new(adapter, None), self.verifier.map(|verifier| verifier.inspector(adapter)))
    }
}

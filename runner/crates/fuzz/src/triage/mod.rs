//! Takes the fuzzer's findings through other releases, to tell which known fault each is and where it began.

mod draft;
mod judge;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::OnceLock};

use anyhow::Result;
use catalogue::Catalogue;
pub use draft::draft;
use engines::{Adapter, PYLANCE, Release, interrupt};
use harness::{
    corpus::Corpus,
    drive::{self, Parties},
    record::Outcome,
};
pub use judge::{Beginning, Triage};
use judge::{Judge, Replay};
use rayon::prelude::*;

use crate::{
    finding::{FoundFault, Showing},
    trial::Bench,
    verifier::Verifier,
};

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
        Some(drive::case(&Corpus::built_in_case(id)?, &mut Parties::new(self.adapter(release)?, None)).outcome())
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
        let judge_of = |adapter: &&Adapter| is_catalogued(adapter).then(|| Judge::new(catalogue, &adapter.release()));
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
        // A replay that Ctrl-C has cut short would say that the finding is new.
        let each =
            findings.par_iter().map(|it| (!judges.is_empty()).then(|| triage(it))?.filter(|_| !interrupt::requested()));
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.jobs).build()?.install(|| each.collect()))
    }

    fn showing(&self, finding: &FoundFault, adapter: &Adapter) -> Showing {
        if interrupt::requested() { Showing::Unclear } else { finding.showing_on(&mut self.bench(adapter)) }
    }

    fn bench<'b>(&'b self, adapter: &'b Adapter) -> Bench<'b> {
        Bench::new(Parties::new(adapter, None), self.verifier.map(|verifier| verifier.inspector(adapter)))
    }
}

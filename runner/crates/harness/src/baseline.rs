//! A file of known failures, and how a run departs from it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Result, bail, ensure};
use engines::Release;
use serde::{Deserialize, Serialize};

use crate::{
    files, fingerprint, output,
    record::{CaseResult, Drift, DriftKind, Outcome, Record},
};

const FORMAT: u32 = 1;

/// The reason that a new failure gets, until someone writes a better one.
pub const UNEXPLAINED: &str = "Not explained yet.";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    pub format: u32,
    pub implementation: Release,
    pub failures: Vec<KnownFailure>,
    /// Case ids, under the reason why they are unsupported.
    #[serde(default)]
    pub unsupported: BTreeMap<String, BTreeSet<String>>,
}

/// The cases that fail for one reason.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownFailure {
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// The causes under which `fuzz` reports this failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<String>,
    /// Each case's id, and the fingerprint of its wrong answer.
    #[serde(default)]
    pub cases: BTreeMap<String, String>,
}

impl Baseline {
    pub fn empty(implementation: Release) -> Self {
        Self { format: FORMAT, implementation, failures: Vec::new(), unsupported: BTreeMap::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let baseline: Self = files::read_versioned(path, "baseline", FORMAT)?;
        let mut seen = BTreeSet::new();
        if let Some(id) = baseline.ids().find(|id| !seen.insert(*id)) {
            bail!("{}: the case `{id}` is listed twice", path.display());
        }
        let has_reasons = baseline.failures.iter().all(|failure| !failure.reason.trim().is_empty());
        ensure!(has_reasons, "{}: a failure has an empty reason", path.display());
        Ok(baseline)
    }

    /// `None` if there is no such file, and it may be created.
    pub fn read_or_none(path: &Path, may_create: bool) -> Result<Option<Self>> {
        (path.exists() || !may_create).then(|| Self::read(path)).transpose()
    }

    /// Changes the file as it is now, which another shard may have updated since this run began.
    pub fn change(path: &Path, implementation: &Release, change: impl FnOnce(&mut Self)) -> Result<Self> {
        let _lock = output::lock(path);
        let mut baseline = Self::read_or_none(path, true)?.unwrap_or_else(|| Self::empty(implementation.clone()));
        change(&mut baseline);
        output::write_json(path, &baseline)?;
        Ok(baseline)
    }

    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.failures.iter().flat_map(|failure| failure.cases.keys()).chain(self.unsupported.values().flatten())
    }

    pub fn failure_of(&self, id: &str) -> Option<&KnownFailure> {
        self.failures.iter().find(|failure| failure.cases.contains_key(id))
    }

    /// Notes in the record which failures are known, and where it drifts. Only the cases that ran are compared.
    pub fn check(&self, record: &mut Record, is_dead: impl Fn(&str) -> bool) {
        let mut drifts = Vec::new();
        for case in &mut record.cases {
            match self.drift(case, &record.implementation) {
                Some(kind) => drifts.push(Drift { id: case.id.clone(), kind }),
                None if case.outcome == Outcome::Fail => {
                    case.known = self.failure_of(&case.id).map(KnownFailure::summary)
                }
                None => {}
            }
        }
        drifts.extend(self.ids().filter(|id| is_dead(id)).map(|id| Drift { id: id.clone(), kind: DriftKind::Dead }));
        drifts.sort_by(|a, b| (a.kind, &a.id).cmp(&(b.kind, &b.id)));
        record.drifts = Some(drifts);
    }

    fn drift(&self, case: &CaseResult, of: &Release) -> Option<DriftKind> {
        let varies = case.fingerprint.as_deref() == Some(fingerprint::VARIES);
        let is_same_release = (&of.engine, &of.version) == (&self.implementation.engine, &self.implementation.version);
        let pinned = self.failure_of(&case.id).and_then(|failure| failure.cases.get(&case.id));
        let was_unsupported = self.unsupported.values().any(|ids| ids.contains(&case.id));
        match (case.outcome, pinned) {
            // It may have passed by chance when this very release was recorded.
            (Outcome::Fail, _) if varies && is_same_release && !was_unsupported => None,
            (Outcome::Pass, Some(pinned)) if pinned == fingerprint::VARIES => None,
            (Outcome::Fail, None) => Some(DriftKind::NewFailure),
            (Outcome::Fail, pinned) => {
                let is_same = pinned
                    .zip(case.fingerprint.as_ref())
                    .is_some_and(|(pinned, found)| fingerprint::agree(pinned, found));
                (!is_same).then_some(DriftKind::DifferentFailure)
            }
            (Outcome::Pass, Some(_)) => Some(DriftKind::Fixed),
            (Outcome::Pass, None) => was_unsupported.then_some(DriftKind::NewlySupported),
            (Outcome::Unsupported, _) => (!was_unsupported).then_some(DriftKind::NewlyUnsupported),
            // It says nothing about the implementation, and leaves the run without a verdict.
            (Outcome::Error, _) => None,
        }
    }

    /// Makes the entries of the cases that ran match the record, and removes the dead ones. All else stays, and so
    /// does every reason that is still in use. `explain` gives the reason for a new failure, if it has one.
    pub fn update(
        &mut self,
        record: &Record,
        is_dead: impl Fn(&str) -> bool,
        explain: impl Fn(&CaseResult) -> Option<KnownFailure>,
    ) {
        let outcomes: BTreeMap<&String, Outcome> = record.cases.iter().map(|case| (&case.id, case.outcome)).collect();
        let stays = |id: &String, listed: Outcome| !is_dead(id) && outcomes.get(id).is_none_or(|&now| now == listed);
        let was_in_use: Vec<bool> = self.failures.iter().map(|failure| !failure.cases.is_empty()).collect();
        self.failures.iter_mut().for_each(|failure| failure.cases.retain(|id, _| stays(id, Outcome::Fail)));
        self.unsupported.values_mut().for_each(|ids| ids.retain(|id| stays(id, Outcome::Unsupported)));
        for case in &record.cases {
            if let Some(fingerprint) = &case.fingerprint {
                let listed = self.failures.iter().position(|failure| failure.cases.contains_key(&case.id));
                let group = listed.unwrap_or_else(|| self.group(explain(case)));
                self.failures[group].cases.insert(case.id.clone(), fingerprint.clone());
            } else if self.drift(case, &record.implementation) == Some(DriftKind::NewlyUnsupported) {
                let reason = fingerprint::gist(case.reason.as_deref().unwrap_or_default());
                self.unsupported.entry(reason).or_default().insert(case.id.clone());
            }
        }
        let mut was_in_use = was_in_use.into_iter();
        self.failures.retain(|failure| {
            was_in_use.next() != Some(true) || !failure.cases.is_empty() || !failure.causes.is_empty()
        });
        self.unsupported.retain(|_, ids| !ids.is_empty());
        self.implementation = record.implementation.clone();
    }

    /// The position of the group with this reason, which is added if need be. With none, of the unexplained failures.
    pub fn group(&mut self, reason: Option<KnownFailure>) -> usize {
        let group = reason.unwrap_or_else(|| KnownFailure { reason: UNEXPLAINED.to_owned(), ..Default::default() });
        self.failures.iter().position(|failure| failure.reason == group.reason).unwrap_or_else(|| {
            self.failures.push(group);
            self.failures.len() - 1
        })
    }
}

impl KnownFailure {
    pub fn summary(&self) -> String {
        self.link.as_ref().map_or_else(|| self.reason.clone(), |link| format!("{} ({link})", self.reason))
    }
}

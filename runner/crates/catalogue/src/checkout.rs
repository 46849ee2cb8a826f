//! The catalogue of a checkout, and the files that follow from it.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use engines::Release;
use harness::{
    baseline::{Baseline, KnownFailure},
    corpus::Corpus,
    record::{Outcome, Record},
    verdict::Tally,
};

use crate::{
    Catalogue, Fault, Trial,
    recognize::Failure,
    results::{as_reason, name_by, trial_of},
};

pub struct Checkout {
    root: PathBuf,
    pub catalogue: Catalogue,
    /// By their files.
    baselines: BTreeMap<String, Baseline>,
    /// By the name of each release that is being added, the outcome of each case.
    added: BTreeMap<String, BTreeMap<(Trial, String), Outcome>>,
}

/// A failure that fits no fault.
pub struct Unexplained {
    pub case: String,
    pub fingerprint: String,
}

fn baseline_file(release: &Release, trial: Trial) -> String {
    let ending = if trial == Trial::Alone { "-alone" } else { "" };
    format!("adapters/{}/baselines/{}{ending}.json", release.engine, release.version)
}

impl Checkout {
    pub fn read(root: &Path) -> Result<Self> {
        let catalogue = Catalogue::read(&root.join("faults")).context("`measure` needs a checkout of this project")?;
        let mut baselines = BTreeMap::new();
        let files = |release| [Trial::Whole, Trial::Alone].map(|trial| baseline_file(release, trial));
        for file in catalogue.releases.all().iter().flat_map(files) {
            baselines.extend(Baseline::read_or_none(&root.join(&file), true)?.map(|baseline| (file, baseline)));
        }
        Ok(Self { root: root.to_owned(), catalogue, baselines, added: BTreeMap::new() })
    }

    pub fn has_baseline(&self, release: &Release) -> bool {
        self.baselines.contains_key(&baseline_file(release, Trial::Whole))
    }

    /// Enters one run. A release that is newer than all of its engine gets a baseline.
    pub fn enter(&mut self, mut record: Record) -> Result<(Release, Vec<Unexplained>)> {
        let (release, trial) = (self.release_of(&record)?, trial_of(&record, &self.catalogue.releases));
        if let Some(why) = record.stopped_because.as_ref() {
            bail!("{}: the run stopped early: {why}", record.title());
        }
        let errors = Tally::of(&record.cases).errors;
        ensure!(errors == 0 && !record.partial, "{}: the run is partial, or cases ended in `error`", record.title());
        let is_new = self.catalogue.releases.find(&release.name()).is_none();
        if is_new || self.added.contains_key(&release.name()) {
            let outcomes = record.cases.iter().map(|case| ((trial, case.id.clone()), case.outcome));
            self.added.entry(release.name()).or_default().extend(outcomes);
        }

        name_by(&self.catalogue, &mut record);
        let ran: Vec<_> = record.cases.iter().map(|case| (trial, case.id.as_str())).collect();
        let failures: Vec<Failure> = record.cases.iter().filter_map(|case| Failure::of(trial, case)).collect();
        let own = |it: &Failure| Unexplained { case: it.case.to_owned(), fingerprint: it.fingerprint.to_owned() };
        let unexplained = self.catalogue.enter(&release, &ran, &failures).into_iter().map(own).collect();

        let (file, is_newest) =
            (baseline_file(&release, trial), self.catalogue.releases.newest(&release.engine) == Some(&release));
        if (is_new && is_newest) || (trial == Trial::Alone && self.has_baseline(&release)) {
            self.baselines.entry(file.clone()).or_insert_with(|| Baseline::empty(record.implementation.clone()));
        }
        if let Some(baseline) = self.baselines.get_mut(&file).filter(|_| trial != Trial::Frozen) {
            // Where a fault varies, one pass does not show that it is gone.
            let varies = |id: &str| self.catalogue.faults.iter().any(|fault| fault.varies(id));
            record
                .cases
                .retain(|it| it.outcome != Outcome::Pass || !varies(&it.id) || baseline.failure_of(&it.id).is_none());
            let suite = Corpus::built_in_part(|_| false)?;
            baseline.update(&record, |id| !suite.has(id), |_| None);
        }
        Ok((release, unexplained))
    }

    /// A new release must have been through all the catalogue's cases, or it would seem free of their faults. Returns
    /// those faults of its predecessor that it may have all the same, each after its name.
    pub fn settle_added(&mut self) -> Result<Vec<(String, String)>> {
        let (suite, mut doubts) = (Corpus::built_in_part(|_| false)?, Vec::new());
        let is_table_case =
            |id: &str| suite.outlines().iter().any(|it| !it.is_call && it.suits_one_party && it.id == id);
        for (name, outcomes) in std::mem::take(&mut self.added) {
            let outcome = |trial: Trial, case: &str| outcomes.get(&(trial, case.to_owned())).copied();
            for (trial, command) in [(Trial::Whole, "the whole corpus"), (Trial::Frozen, "`interop --writer frozen`")] {
                let mut cases = self.catalogue.cases(trial).into_iter();
                if let Some(case) = cases.find(|case| outcome(trial, case).is_none() && is_table_case(case)) {
                    bail!("{name} is new to the catalogue, so it needs a result of {command}; `{case}` was not run");
                }
            }
            let release = self.catalogue.releases.find(&name).context("the release was not entered")?;
            let in_doubt =
                self.catalogue.not_proven_gone(release, |trial, id| outcome(trial, id) == Some(Outcome::Pass));
            doubts.extend(in_doubt.into_iter().map(|fault| (name.clone(), fault.id.clone())));
        }
        Ok(doubts)
    }

    fn release_of(&mut self, record: &Record) -> Result<Release> {
        let release @ Release { engine, version, .. } = &record.implementation;
        let lance = record.implementation.lance().with_context(|| format!("{} names no Lance", record.title()))?;
        // They become parts of paths, and of the catalogue's own notation.
        let is_plain = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && !text.contains("..")
                && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_+".contains(c))
        };
        ensure!([engine, version, lance].into_iter().all(is_plain), "{}: an odd name or version", record.title());
        let (releases, name) = (&mut self.catalogue.releases, release.name());
        if trial_of(record, releases) == Trial::Whole {
            let writer = record.writer.as_ref().or(record.helper.as_ref()).map(Release::name);
            let is_as_before = releases.find(&name).is_none() || releases.writers.get(&name) == writer.as_ref();
            ensure!(is_as_before, "{}: that release was measured with another writer or helper", record.title());
            releases.writers.extend(writer.map(|writer| (name, writer)));
        }
        Ok(release.clone())
    }

    /// Each file that differs from what the catalogue now gives, with the text that it should have. `others` are those
    /// that other parts of the program draw from it.
    pub fn stale_files(&self, others: [(&str, String); 2]) -> Result<Vec<(PathBuf, String)>> {
        let own = self.catalogue.to_files().into_iter().map(|(name, text)| (format!("faults/{name}"), text));
        let mut files = Vec::from_iter(own.chain(others.map(|(name, text)| (name.to_owned(), text))));
        for (file, baseline) in &self.baselines {
            files.push((file.clone(), serde_json::to_string_pretty(&self.regrouped(baseline))? + "\n"));
        }
        let files = files.into_iter().map(|(name, text)| (self.root.join(name), text));
        Ok(files
            .filter(|(path, text)| !fs::read_to_string(path).is_ok_and(|old| old.lines().eq(text.lines())))
            .collect())
    }

    /// The same failures under the catalogue's reasons, worst first.
    fn regrouped(&self, baseline: &Baseline) -> Baseline {
        let reason = |fault: &Fault| KnownFailure { causes: fault.fuzz_causes.clone(), ..as_reason(fault) };
        let mut regrouped =
            Baseline { failures: self.catalogue.faults.iter().map(reason).collect(), ..baseline.clone() };
        for (case, fingerprint) in baseline.failures.iter().flat_map(|failure| &failure.cases) {
            let group =
                regrouped.group(self.catalogue.with_fingerprint(Trial::Whole, case, fingerprint).map(as_reason));
            regrouped.failures[group].cases.insert(case.clone(), fingerprint.clone());
        }
        regrouped.failures.retain(|failure| !failure.cases.is_empty());
        regrouped
    }
}

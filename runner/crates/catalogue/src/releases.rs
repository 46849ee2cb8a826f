//! The releases that were measured.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use engines::{Release, numbers_of};

/// Those of pylance come first, and each engine's are in the order of their versions.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Releases {
    all: Vec<Release>,
    /// By the name of a release that was measured on another's tables: its writer, or its helper if it answers no query.
    pub writers: BTreeMap<String, String>,
}

pub fn is_range(name: &str) -> bool {
    bounds_of(name).is_some()
}

fn bounds_of(range: &str) -> Option<(&str, [Vec<u32>; 2])> {
    let (engine, versions) = range.split_once('@').filter(|(engine, _)| !engine.contains(':'))?;
    let bounds = <[&str; 2]>::from(versions.split_once("..")?);
    versions.chars().all(|c| c.is_ascii_digit() || c == '.').then(|| (engine, bounds.map(numbers_of)))
}

impl Releases {
    pub fn all(&self) -> &[Release] {
        &self.all
    }

    pub fn of_engine<'a>(&'a self, engine: &str) -> Vec<&'a Release> {
        self.all.iter().filter(|release| release.engine == engine).collect()
    }

    pub fn newest(&self, engine: &str) -> Option<&Release> {
        self.of_engine(engine).pop()
    }

    pub fn find(&self, name: &str) -> Option<&Release> {
        self.all.iter().find(|release| release.name() == name)
    }

    /// The releases of a range such as `pylance@2..4`. Each bound is a version or the start of one, or is left out.
    pub fn within(&self, range: &str) -> Result<Vec<&Release>> {
        let (engine, [first, last]) = bounds_of(range).context("expected a range such as pylance@2..15")?;
        let is_within = |release: &&Release| {
            let version = numbers_of(&release.version);
            first <= version && version.iter().take(last.len()).le(&last)
        };
        let found = Vec::from_iter(self.of_engine(engine).into_iter().filter(is_within));
        ensure!(!found.is_empty(), "`{range}` has no measured release; docs/lance-faults.md lists them");
        Ok(found)
    }

    /// It takes the place of one of its name.
    pub fn insert(&mut self, release: Release) {
        self.all.retain(|other| other.name() != release.name());
        self.all.push(release);
        self.all.sort_by_key(|it| (!it.is_pylance(), it.engine.clone(), numbers_of(&it.version), it.version.clone()));
    }

    /// That very release, or else the nearest on each side of it.
    pub fn around<'a>(&'a self, engine: &str, version: &str) -> Vec<&'a Release> {
        let (all, wanted) = (self.of_engine(engine), numbers_of(version));
        if let Some(same) = all.iter().find(|release| release.version == version) {
            return vec![same];
        }
        let (older, newer): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| numbers_of(&it.version) < wanted);
        older.last().into_iter().chain(newer.first()).copied().filter(|_| !wanted.is_empty()).collect()
    }

    /// The unbroken runs among these releases, each as its first and its last.
    pub fn runs(&self, names: &BTreeSet<String>) -> Vec<(&Release, &Release)> {
        let is_in = |release: &Release| names.contains(&release.name());
        let runs = self.all.chunk_by(|a, b| a.engine == b.engine && is_in(a) == is_in(b));
        runs.filter_map(|run| Some((run.first().filter(|it| is_in(it))?, run.last()?))).collect()
    }

    /// Such as `pylance@8.0.1..13.0.0`. A run that reaches the newest is left open, so that its line does not change
    /// when a release that has the fault too is added.
    pub(crate) fn shorten(&self, names: &BTreeSet<String>) -> Vec<String> {
        let spell = |(first, last): (&Release, &Release)| match self.newest(&last.engine) == Some(last) {
            true => format!("{}..", first.name()),
            false if first == last => first.name(),
            false => format!("{}..{}", first.name(), last.version),
        };
        self.runs(names).into_iter().map(spell).collect()
    }

    pub(crate) fn expand(&self, run: &str) -> Result<Vec<String>> {
        let unknown = || format!("`{run}` names a release that releases/measured.toml does not list");
        let (first, last) = run.split_once("..").map_or((run, None), |(first, last)| (first, Some(last)));
        let (engine, first) = first.split_once('@').with_context(unknown)?;
        let all = self.of_engine(engine);
        let position = |version: &str| all.iter().position(|it| it.version == version).with_context(unknown);
        let start = position(first)?;
        let end = if last == Some("") { all.len() - 1 } else { position(last.unwrap_or(first))? };
        ensure!(start <= end, "`{run}` ends before it starts");
        Ok(all[start..=end].iter().map(|release| release.name()).collect())
    }
}

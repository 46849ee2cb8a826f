//! The releases that were measured.

use std::{collections::BTreeSet, fmt};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// Its releases are those of Lance itself.
pub const PYLANCE: &str = "pylance";

/// An implementation that takes part in a run.
#[derive(Debug, Clone, Copy)]
pub struct Party<'a> {
    pub engine: &'a str,
    pub version: &'a str,
    /// The version of the Lance inside.
    pub lance: Option<&'a str>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub engine: String,
    pub version: String,
    pub lance: String,
    /// Who wrote its tables, if it only reads. As `--writer` takes it.
    pub writer: Option<String>,
}

impl Release {
    /// As `--adapter` takes a release, and as the files name it.
    pub fn name(&self) -> String {
        format!("{}@{}", self.engine, self.version)
    }

    pub fn is_pylance(&self) -> bool {
        self.engine == PYLANCE
    }

    pub fn major(&self) -> u32 {
        major_of(&self.lance).unwrap_or_default()
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.engine, self.version)
    }
}

/// Those of pylance come first, and each engine's are in the order of their versions.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Releases(Vec<Release>);

impl Releases {
    pub fn all(&self) -> &[Release] {
        &self.0
    }

    pub fn of_engine<'a>(&'a self, engine: &str) -> Vec<&'a Release> {
        self.0.iter().filter(|release| release.engine == engine).collect()
    }

    pub fn newest(&self, engine: &str) -> Option<&Release> {
        self.of_engine(engine).pop()
    }

    pub fn find(&self, name: &str) -> Option<&Release> {
        self.0.iter().find(|release| release.name() == name)
    }

    /// It takes the place of one of its name.
    pub fn insert(&mut self, release: Release) {
        self.0.retain(|other| other.name() != release.name());
        self.0.push(release);
        self.0.sort_by_key(|it| (!it.is_pylance(), it.engine.clone(), numbers_of(&it.version), it.version.clone()));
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
        let runs = self.0.chunk_by(|a, b| a.engine == b.engine && is_in(a) == is_in(b));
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

/// The numbers at the start of a version such as `13.0.0` or `0.8.14-beta.1`.
pub fn numbers_of(version: &str) -> Vec<u32> {
    version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect()
}

pub fn major_of(version: &str) -> Option<u32> {
    numbers_of(version).first().copied()
}

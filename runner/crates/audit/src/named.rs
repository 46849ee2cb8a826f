//! From the name that a user gives to a release.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use catalogue::Catalogue;
use engines::{Adapter, Limits, PYLANCE, Release, major_of};

use crate::releases::{Major, OLDEST};

#[derive(Clone)]
pub struct Named {
    pub release: Release,
    /// The Lance whose faults it has. The newest known one stands in for any later.
    pub major: Major,
    /// As `--adapter` takes it.
    pub adapter: String,
    /// If it had to be started to learn what it is.
    pub running: Option<Rc<Adapter>>,
}

impl Named {
    /// Takes a version of Lance, or any adapter. A release that was measured is neither installed nor started.
    pub fn resolve(given: &str, limits: Limits) -> Result<Self> {
        let (measured, mut running) = (&Catalogue::built_in()?.releases, None);
        let of_lance = Some(given.strip_prefix("pylance@").unwrap_or(given)).filter(|it| major_of(it).is_some());
        let release = match (measured.find(given), of_lance) {
            (Some(known), _) => known.clone(),
            (None, Some(version)) => {
                // A bare major version stands for the measured release that has it.
                let of_major = measured.of_engine(PYLANCE).into_iter().find(|it| it.major() == version.parse().ok());
                of_major.cloned().unwrap_or_else(|| Release::pylance(version))
            }
            (None, None) => {
                ensure!(given != "reference", "the reference reads no Lance files, so name a release such as 13.0.0");
                let why = || {
                    format!(
                        "give a release such as 13.0.0 or lancedb@0.30.2, which --no-verify takes with no Python; `{given}` does not start"
                    )
                };
                let opened = Adapter::open(given, limits);
                let opened = if given.contains([':', '@']) { opened } else { opened.with_context(why) };
                running.insert(Rc::new(opened?)).release()
            }
        };
        let major = release.major().with_context(|| format!("`{given}` does not say which Lance it has"))?;
        ensure!(major >= OLDEST, "`{given}`: expected a version of Lance such as 13.0.0, from {OLDEST}.0.0 on");
        let major = measured.newest(PYLANCE).and_then(Release::major).map_or(major, |newest| newest.min(major));
        // DuckDB is never installed, so a measured release of it is the one of this environment.
        let adapter = match (&running, release.engine.as_str()) {
            (Some(_), _) => given.to_owned(),
            (None, "duckdb") => release.engine.clone(),
            (None, _) => release.name(),
        };
        Ok(Self { release, major, adapter, running })
    }

    pub fn is_beyond_catalogue(&self) -> bool {
        self.release.major() > Some(self.major)
    }

    pub fn reads_files(&self) -> bool {
        self.running.as_ref().map_or(self.release.is_pylance(), |it| it.takes("read_files"))
    }
}

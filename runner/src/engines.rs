//! From the name that a user gives to an implementation.

use std::{fmt, rc::Rc};

use anyhow::{Context, Result, ensure};
use audit::releases::{OLDEST, Release};
use catalogue::{Catalogue, PYLANCE, Party};
use conformance_spec::model::{Hello, Storage};
use harness::{
    adapter::{Adapter, Limits, READ_FILES},
    interrupt,
};
use reference_impl::Reference;

/// Starts what `--adapter` names.
pub fn open(name: &str, limits: Limits) -> Result<Adapter> {
    interrupt::watch();
    if name == "reference" { reference() } else { Adapter::open(name, limits) }
}

pub fn reference() -> Result<Adapter> {
    Adapter::in_process(|| Box::new(Reference::default()))
}

/// Whether it answers queries on Lance's files, and makes no table.
pub fn only_reads(adapter: &Adapter) -> bool {
    let takes = |op: &str| adapter.hello.ops.iter().any(|listed| listed == op);
    adapter.hello.storage == Storage::Lance && takes("query") && !takes("create") && !takes("call")
}

/// The adapter whose file reader serves the audit unless the user names one.
pub fn newest_pylance() -> Result<String> {
    Ok(Catalogue::built_in()?.releases.newest(PYLANCE).context("no release of pylance was measured")?.name())
}

/// An engine, with the Lance inside it.
pub struct Named {
    pub name: String,
    engine: String,
    version: String,
    pub lance: String,
    /// The newest known one stands in for any later.
    pub release: Release,
    /// As `--adapter` takes it.
    pub adapter: String,
    /// If it had to be started to learn what it is.
    pub running: Option<Rc<Adapter>>,
}

impl Named {
    /// Takes a version of Lance, or any adapter. A release that was measured is neither installed nor started.
    pub fn resolve(given: &str, limits: Limits) -> Result<Self> {
        let measured = &Catalogue::built_in()?.releases;
        let of_lance = Some(given.strip_prefix("pylance@").unwrap_or(given))
            .filter(|it| it.starts_with(|c: char| c.is_ascii_digit()));
        let mut running = None;
        let (engine, version, lance) = match (measured.find(given), of_lance) {
            (Some(known), _) => (known.engine.clone(), known.version.clone(), known.lance.clone()),
            (None, Some(version)) => {
                // A bare major version stands for the measured release that has it.
                let of_major = measured.of_engine(PYLANCE).into_iter().find(|it| it.major().to_string() == version);
                let version = of_major.map_or(version, |it| &it.version).to_owned();
                (PYLANCE.to_owned(), version.clone(), version)
            }
            (None, None) => {
                let adapter = open(given, limits).with_context(|| {
                    format!("`{given}` is no version of Lance such as 13.0.0, which --no-verify takes with no Python")
                })?;
                let hello = running.insert(Rc::new(adapter)).hello.clone();
                let lance =
                    lance_of(&hello).with_context(|| format!("`{given}` does not say which Lance it has"))?.to_owned();
                (hello.name, hello.version, lance)
            }
        };
        let major = catalogue::major_of(&lance).unwrap_or(0);
        ensure!(major >= OLDEST, "`{given}`: expected a version of Lance such as 13.0.0, from {OLDEST}.0.0 on");
        let release = major.min(measured.newest(PYLANCE).map_or(major, |newest| newest.major()));
        // DuckDB is never installed, so a measured release of it is the one of this environment.
        let adapter = match (&running, engine.as_str()) {
            (Some(_), _) => given.to_owned(),
            (None, "duckdb") => engine.clone(),
            (None, _) => format!("{engine}@{version}"),
        };
        Ok(Self { name: format!("{engine} {version}"), engine, version, lance, release, adapter, running })
    }

    pub fn is_beyond_catalogue(&self) -> bool {
        catalogue::major_of(&self.lance) > Some(self.release)
    }

    pub fn reads_files(&self) -> bool {
        self.running.as_ref().map_or(self.engine == PYLANCE, |it| it.hello.ops.iter().any(|op| op == READ_FILES))
    }

    pub fn party(&self) -> Party<'_> {
        Party { engine: &self.engine, version: &self.version, lance: Some(&self.lance) }
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if self.engine == PYLANCE { Ok(()) } else { write!(f, " (Lance {})", self.lance) }
    }
}

pub fn lance_of(hello: &Hello) -> Option<&str> {
    hello.lance.as_deref().or((hello.name == PYLANCE).then_some(&hello.version))
}

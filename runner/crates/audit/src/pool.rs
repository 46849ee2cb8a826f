//! Adapters as the engines that the audit asks.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use anyhow::Context;
use catalogue::Catalogue;
use conformance_spec::model::Storage;
use engines::{Adapter, Limits, PYLANCE, Release, RequestError, major_of};

use crate::{
    engine::{Engine, Engines, Who},
    named::Named,
};

type Started = Result<Rc<dyn Engine>, RequestError>;

/// Starts each adapter once, when the audit first needs it.
pub struct Pool {
    /// Names of adapters.
    reader: Option<String>,
    decoder: Option<String>,
    limits: Limits,
    started: Rc<RefCell<BTreeMap<String, Started>>>,
}

impl Pool {
    /// `given` is what `--decoder` names. It decodes files if it can, and answers in place of a reader of the same release.
    pub fn new(reader: Option<&Named>, given: Option<&Named>, limits: Limits) -> anyhow::Result<Self> {
        let newest = newest_pylance()?.major();
        let is_current = |it: &&Named| it.release.major() >= newest;
        let decoder = given.filter(|it| it.reads_files()).or(reader.filter(|it| it.reads_files()).filter(is_current));
        let reader = given.filter(|it| reader.is_some_and(|reader| reader.release == it.release)).or(reader);
        let running = |it: &Named| Some((it.adapter.clone(), Ok(Rc::new(it.running.clone()?) as Rc<dyn Engine>)));
        let started = Rc::new(RefCell::new(reader.into_iter().chain(decoder).filter_map(running).collect()));
        Ok(Self {
            reader: reader.map(|it| it.adapter.clone()),
            decoder: decoder.map(|it| it.adapter.clone()),
            limits,
            started,
        })
    }

    /// From now on the two start no adapter that the other has.
    pub fn beside(self, other: &Self) -> Self {
        other.started.borrow_mut().extend(self.started.take());
        Self { started: other.started.clone(), ..self }
    }

    fn named(&self, name: &str) -> Started {
        let start = || match Adapter::open(name, self.limits) {
            Ok(adapter) if adapter.hello.storage == Storage::Lance => Ok(Rc::new(Box::new(adapter)) as Rc<dyn Engine>),
            Ok(_) => {
                Err(RequestError::Stopped(format!("`{name}` reads no Lance tables; name an adapter such as pylance")))
            }
            Err(cause) => Err(RequestError::Stopped(unstarted(&cause))),
        };
        self.started.borrow_mut().entry(name.to_owned()).or_insert_with(start).clone()
    }

    /// That very version if it can be had. LanceDB and the crates have some that no pylance has, and the measured
    /// release of the same major version then stands for it.
    fn pylance(&self, version: &str) -> Started {
        let is_same = |engine: &&Rc<dyn Engine>| engine.release() == Release::pylance(version);
        if let Some(running) = self.started.borrow().values().flatten().find(is_same) {
            return Ok(running.clone());
        }
        let major = major_of(version).unwrap_or(0);
        let exact = (major > 0).then(|| self.named(&format!("{PYLANCE}@{version}")));
        if let Some(Ok(engine)) = exact {
            return Ok(engine);
        }
        let measured = Catalogue::built_in()?.releases.of_engine(PYLANCE);
        let nearest = measured.iter().rfind(|release| release.major() <= Some(major.max(1)));
        match (nearest, exact) {
            (_, Some(unstarted)) if Some(major) > newest_pylance()?.major() => unstarted,
            (nearest, _) => self.named(&nearest.context("no release of pylance was measured")?.name()),
        }
    }
}

/// On one line.
fn unstarted(cause: &anyhow::Error) -> String {
    let cause = Vec::from_iter(format!("{cause:#}").split_whitespace().map(str::to_owned)).join(" ");
    format!("the full check needs Python with Lance, and --no-verify checks the metadata without: {cause}")
}

impl Engines for Pool {
    fn start(&self, who: Who) -> Result<Rc<dyn Engine + '_>, RequestError> {
        match (who, &self.reader, &self.decoder) {
            (Who::Pylance(version), ..) => self.pylance(version),
            (Who::Reader, Some(name), _) | (_, _, Some(name)) => self.named(name),
            _ => self.named(&newest_pylance()?.name()),
        }
    }
}

/// The adapter whose file reader serves the audit unless the user names one.
pub fn newest_pylance() -> anyhow::Result<&'static Release> {
    Catalogue::built_in()?.releases.newest(PYLANCE).context("no release of pylance was measured")
}

//! Options that several commands share.

use std::{num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use conformance_spec::model::Storage;
use engines::{Adapter, Limits};
use harness::corpus::{self, Corpus, Outline};
use reference_impl::{Reference, filter};

use super::progress;

pub const REFERENCE: &str = "reference";
pub const ADAPTER_HELP: &str = "The engine: reference, pylance@VERSION, lancedb@VERSION, exec:COMMAND, or another that `lance-conformance help` lists";

#[derive(clap::Args)]
pub struct Vectors {
    /// A file or folder of cases, in place of the built-in ones
    #[arg(long = "vectors", value_name = "PATH")]
    pub path: Option<PathBuf>,
}

impl Vectors {
    pub fn load(&self) -> Result<Corpus> {
        progress::show("reading the cases");
        Corpus::load(self.path.as_deref(), filter::check)
    }

    /// Of the built-in cases, only those that are `wanted` are expanded.
    pub fn load_some(&self, wanted: impl Fn(&Outline) -> bool) -> Result<Corpus> {
        if self.path.is_some() { self.load() } else { Corpus::built_in_part(wanted) }
    }

    pub fn load_matching(&self, filters: &[String]) -> Result<Corpus> {
        self.load_some(|outline| corpus::matches(filters, &outline.id))
    }
}

#[derive(clap::Args)]
pub struct Timeout {
    /// How long an adapter may take over one request
    #[arg(long = "timeout", value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    duration: Duration,
    #[command(flatten)]
    start: StartTimeout,
}

#[derive(Clone, clap::Args, serde::Serialize)]
pub struct StartTimeout {
    /// How long an adapter may take to start
    #[arg(long, value_name = "SECONDS", default_value = "180", value_parser = seconds)]
    pub start_timeout: Duration,
}

impl Timeout {
    pub fn limits(&self) -> Limits {
        Limits { timeout: self.duration, start: self.start.start_timeout, reply: Limits::REPLY_TO_A_CASE }
    }

    pub fn open(&self, adapter: &str) -> Result<Adapter> {
        progress::show(&format!("starting {adapter}"));
        let opened = if adapter == REFERENCE { reference() } else { Adapter::open(adapter, self.limits()) };
        opened.inspect(|_| progress::show(&format!("waiting for {adapter}")))
    }
}

pub fn reference() -> Result<Adapter> {
    engines::interrupt::watch();
    Adapter::in_process(|| Box::new(Reference::default()))
}

#[derive(clap::Args)]
pub struct Jobs {
    /// Workers, each with its own adapter process [default: one a core, at most 8]
    #[arg(long = "jobs", short = 'j', value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Jobs {
    pub fn count(&self) -> usize {
        let by_cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
        self.jobs.map_or_else(by_cores, |jobs| jobs.get().min(256))
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("expected a number of seconds above 0")
}

#[derive(clap::Args)]
pub struct Helper {
    /// A second engine, which takes the writes that the first lacks. Both must use Lance's files
    #[arg(long = "helper", value_name = "A")]
    pub name: Option<String>,
}

impl Helper {
    pub fn open_for(&self, engine: &Adapter, timeout: &Timeout) -> Result<Option<Adapter>> {
        let helper = self.name.as_ref().map(|name| timeout.open(name)).transpose()?;
        let share_tables = |helper: &Adapter| [helper, engine].iter().all(|it| it.hello.storage == Storage::Lance);
        ensure!(helper.iter().all(share_tables), "an engine and its helper must both use Lance's files");
        Ok(helper)
    }
}

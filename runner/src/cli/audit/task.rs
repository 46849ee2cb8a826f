//! What is to be audited, and with which engines.

use anyhow::{Context, Result, bail};
use audit::{
    Asking, Audit, Named, Target,
    engine::Engines,
    fleet,
    own::OwnQuery,
    parts::{Done, Part},
    pool::Pool,
    releases::Known,
    verdict::TableReport,
};
use serde::Serialize;

use crate::{
    cli::tables::{Choice, Tables},
    render::remedy::script::Script,
};

/// All options that bear on what is found.
#[derive(Clone, clap::Args, Serialize)]
pub struct Task {
    #[command(flatten)]
    pub tables: Tables,
    /// An engine that reads the tables: a version of Lance, or an adapter such as lancedb@0.30.2. Installed on first use. Repeat
    /// it for each one that you run [default: the pylance that last wrote each table]
    #[arg(long = "reader", value_name = "A")]
    readers: Vec<String>,
    #[command(flatten)]
    pub choice: Choice,
    /// Check only the metadata, with no Python. No table with an index is then clean
    #[arg(long, conflicts_with_all = ["verify", "deep", "decoder", "min_recall", "queries"])]
    pub no_verify: bool,
    /// Ask the reader eight times as many queries
    #[arg(long)]
    deep: bool,
    /// Fail a vector index whose recall at ten rows is below this
    #[arg(long, value_name = "X", value_parser = share)]
    min_recall: Option<f64>,
    /// The pylance that decodes files, in place of one that is installed. With no --reader, also the reader
    #[arg(long, alias = "adapter", value_name = "A")]
    decoder: Option<String>,
    #[arg(skip)]
    pub own_queries: Vec<OwnQuery>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1, such as 0.8")
}

pub struct Auditors<'a> {
    task: &'a Task,
    known: Known,
    /// Oldest first. With none, each table is judged for its last writer.
    pub readers: Vec<Named>,
    /// One for each reader, or the only one.
    pools: Vec<Pool>,
}

impl Task {
    pub fn script<'a>(&self, auditors: &'a Auditors) -> Result<Script<'a>> {
        self.tables.script(Vec::from_iter(&auditors.readers), self.decoder.as_deref())
    }

    pub fn auditors(&self) -> Result<Auditors<'_>> {
        let limits = self.tables.prepare()?;
        let resolve = |given: &String| Named::resolve(given, limits);
        let mut readers = self.readers.iter().map(resolve).collect::<Result<Vec<_>>>().context("--reader")?;
        let adapter = self.decoder.as_ref().map(resolve).transpose().context("--decoder")?;
        // One that cannot decode files can only have been named for its answers.
        if let Some(answering) = adapter.as_ref().filter(|it| readers.is_empty() || !it.reads_files()) {
            if let Some(other) = readers.iter().find(|reader| reader.major != answering.major) {
                bail!(
                    "--decoder is {}, and --reader is {}: name each reader with --reader",
                    answering.release,
                    other.release
                );
            }
            readers = vec![answering.clone()];
        }
        readers.sort_by_key(|it| (it.release.major(), it.release.name()));
        readers.dedup_by_key(|it| it.release.name());
        let mut pools = Vec::<Pool>::new();
        for place in (0..readers.len().max(1)).filter(|_| !self.no_verify) {
            let pool = Pool::new(readers.get(place), adapter.as_ref(), limits)?;
            pools.push(if let Some(first) = pools.first() { pool.beside(first) } else { pool });
        }
        Ok(Auditors { task: self, known: Known::load()?, readers, pools })
    }
}

impl Auditors<'_> {
    fn each(&self) -> impl Iterator<Item = Audit<'_>> {
        (0..self.readers.len().max(1)).map(|place| Audit {
            reader: self.readers.get(place).map(|named| &named.release),
            // In a fleet no release is behind or ahead of the table.
            current: self.readers.get(place).filter(|_| self.readers.len() > 1).map(|named| named.major),
            engines: self.pools.get(place).map(|pool| pool as &dyn Engines),
            asking: Some(Asking { is_deep: self.task.deep, min_recall: self.task.min_recall }),
            queries: &self.task.own_queries,
            traces: !self.task.tables.no_history,
            ..Audit::new(&self.known)
        })
    }

    /// `done` has the table's parts for each reader, or nothing.
    pub fn table(&self, target: &Target, done: &[Vec<Done>], draws: bool, on_rows: &dyn Fn(u64)) -> TableReport {
        let (mut target, mut reports) = (target.clone(), Vec::new());
        for (place, audit) in self.each().enumerate() {
            // Today's queries are not owed by a version that a tag has kept.
            let is_asked = target.tag().is_none() || self.task.choice.tag.is_some();
            let report = Audit {
                queries: if is_asked { audit.queries } else { &[] },
                done: done.get(place).map_or(&[], Vec::as_slice),
                draws: draws && place == 0,
                on_rows,
                ..audit
            }
            .table(&target);
            target.version = target.version.or(report.version);
            reports.push(report);
        }
        fleet::join(&self.known, &self.readers, reports).unwrap_or_default()
    }

    /// One for each reader.
    pub fn part(&self, target: &Target, part: &Part) -> Result<Vec<Done>> {
        self.each().map(|audit| audit.part(target, part)).collect()
    }
}

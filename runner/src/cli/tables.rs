//! What the commands that read users' tables share.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use audit::{Target, verdict::TableReport};
use engines::{Limits, interrupt};
use harness::{output, shard::Shard};
use indicatif::{ProgressBar, ProgressStyle};
use table_files::{Location, locate, manifest, without_secrets};

use super::{
    options::{StartTimeout, seconds},
    unless_plain,
};
use crate::escape::on_one_line;

#[derive(clap::Args)]
pub struct Tables {
    /// A table, or a folder of tables such as a LanceDB database: a path, or an s3://, gs:// or az:// URI
    #[arg(value_name = "TABLE", required = true)]
    given: Vec<PathBuf>,
    /// How long an adapter may take over one request, or one batch of a file
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: Duration,
    #[command(flatten)]
    start: StartTimeout,
}

/// A version to audit, or the report of a place that could not be looked into.
type Found = Result<Target, Box<TableReport>>;

impl Tables {
    pub fn limits(&self) -> Limits {
        Limits { timeout: self.timeout, start: self.start.start_timeout, reply: Limits::REPLY_TO_THE_AUDIT }
    }

    /// Gives `show` what `audit` makes of each version. After Ctrl-C, the rest are only named.
    pub fn each<T>(
        &self,
        shard: Option<Shard>,
        audit: impl Fn(&Target, &dyn Fn(u64)) -> T,
        unaudited: impl Fn(TableReport) -> T,
        mut show: impl FnMut(&mut T) -> Result<()>,
    ) -> Result<Vec<T>> {
        interrupt::watch();
        table_files::stop_when(interrupt::requested);
        let (found, mut all) = (self.find(shard), Vec::new());
        let total = found.len();
        for (number, target) in found.into_iter().enumerate() {
            let mut outcome = match target {
                Err(report) => unaudited(*report),
                Ok(target) if interrupt::requested() => {
                    unaudited(target.unreadable(vec![format!("{}: interrupted", target.root())]))
                }
                Ok(target) => {
                    let bar = progress(number, total, target.root())?;
                    let outcome = audit(&target, &|rows| bar.inc(rows));
                    bar.finish_and_clear();
                    outcome
                }
            };
            show(&mut outcome)?;
            all.push(outcome);
        }
        Ok(all)
    }

    /// Each table once, followed by its branches and tags. Every shard reports the places that may hide tables.
    fn find(&self, shard: Option<Shard>) -> Vec<Found> {
        let unreadable = |place: String, cause: anyhow::Error| {
            Err(Box::new(TableReport::unreadable(place, vec![format!("{cause:#}")])))
        };
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        for table in self.given.iter().flat_map(|given| locate::tables(given)) {
            match table {
                Err((place, cause)) => found.push(unreadable(place, cause)),
                Ok(table) if shard.is_some_and(|shard| !shard.has(&table.name())) => {}
                Ok(table) => {
                    found.push(Ok(Target::Newest(table.clone())));
                    match other_versions(&table.apart()) {
                        Ok(others) => found.extend(others.into_iter().map(Ok)),
                        Err(cause) => found.push(unreadable(table.join("_refs").to_string(), cause)),
                    }
                }
            }
        }
        let key = |target: &Target| (target.root().path().to_owned(), target.tag().map(|tag| tag.version));
        found.retain(|target| target.as_ref().map_or(true, |target| seen.insert(key(target))));
        found
    }
}

/// The branches, and the tags that keep another version than the newest.
fn other_versions(table: &Location) -> Result<Vec<Target>> {
    let is_newest =
        |tag: &locate::Tag| manifest::versions(&tag.table).is_ok_and(|it| it.keys().next_back() == Some(&tag.version));
    let tagged = locate::tags(table)?.into_iter().filter(|tag| !is_newest(tag)).map(Target::Tagged);
    Ok(locate::branches(table)?.into_iter().map(Target::Newest).chain(tagged).collect())
}

/// Checks that each report can be written, and not into a table.
pub fn check_outputs<'a>(outputs: impl IntoIterator<Item = &'a Path>, inputs: &[&Path]) -> Result<()> {
    let outputs = Vec::from_iter(outputs);
    for path in outputs.iter().chain(inputs).map(|path| path.to_string_lossy()) {
        ensure!(!path.contains("://"), "{}: reports and baselines are local files", without_secrets(&path));
    }
    for output in &outputs {
        ensure!(
            !output::lies_in_table(output),
            "{}: lies inside a table, and tables are never changed",
            output.display()
        );
    }
    output::check(outputs, inputs)
}

/// Shows which table is being read, and how many rows of its files have been.
fn progress(number: usize, total: usize, table: &Location) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed}, {human_pos} rows read  {wide_msg}")?;
    let bar =
        unless_plain(ProgressBar::no_length().with_style(style).with_prefix(format!("table {}/{total}", number + 1)));
    bar.set_message(on_one_line(&table.to_string()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    Ok(bar)
}

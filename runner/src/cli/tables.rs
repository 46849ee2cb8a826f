//! What the commands that read users' tables share.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use audit::finding::TableReport;
use harness::{
    adapter::{Adapter, Limits},
    output,
    shard::Shard,
};
use indicatif::{ProgressBar, ProgressStyle};
use table_files::{Location, locate, without_secrets};

use super::{options::seconds, unless_plain};
use crate::{engines, escape::on_one_line};

#[derive(clap::Args)]
pub struct Tables {
    /// A table, or a folder of tables such as a LanceDB database: a path, or an s3://, gs:// or az:// URI
    #[arg(value_name = "TABLE", required = true)]
    given: Vec<PathBuf>,
    /// How long an adapter may take over one request, or one batch of a file
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    timeout: Duration,
}

/// A table, or the report of a place that could not be looked into.
pub type Found = Result<Location, Box<TableReport>>;

impl Tables {
    pub fn limits(&self) -> Limits {
        Limits::for_real_tables(self.timeout)
    }

    /// Each once, and followed by its branches. Every shard reports the places that may hide tables.
    pub fn find(&self, shard: Option<Shard>) -> Vec<Found> {
        let unreadable = |place: String, cause: anyhow::Error| {
            Err(Box::new(TableReport::unreadable(place, vec![format!("{cause:#}")])))
        };
        let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
        for table in self.given.iter().flat_map(|given| locate::tables(given)) {
            match table {
                Err((place, cause)) => found.push(unreadable(place, cause)),
                Ok(table) if shard.is_some_and(|shard| !shard.has(&table.name())) => {}
                Ok(table) => {
                    found.push(Ok(table.clone()));
                    match locate::branches(&table) {
                        Ok(branches) => found.extend(branches.into_iter().map(Ok)),
                        Err(cause) => found.push(unreadable(table.join("tree").to_string(), cause)),
                    }
                }
            }
        }
        found.retain(|table| table.as_ref().map_or(true, |table| seen.insert(table.path().to_owned())));
        found
    }

    pub fn file_reader(&self, name: Option<&str>) -> Result<Adapter> {
        let name = name.map_or_else(engines::newest_pylance, |name| Ok(name.to_owned()))?;
        let adapter = engines::open(&name, self.limits())?;
        ensure!(engines::reads_files(&adapter), "`{name}` has no file reader: leave out --adapter, or name a pylance");
        Ok(adapter)
    }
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
pub fn progress(number: usize, total: usize, table: &Location) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed}, {human_pos} rows read  {wide_msg}")?;
    let bar =
        unless_plain(ProgressBar::no_length().with_style(style).with_prefix(format!("table {}/{total}", number + 1)));
    bar.set_message(on_one_line(&table.to_string()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    Ok(bar)
}

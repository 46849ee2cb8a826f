//! `audit`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use audit::{
    Audit, Reader,
    finding::Verdict,
    releases::{self, Known, OLDEST, Release},
};
use conformance_spec::model::Storage;
use harness::{adapter::Limits, output};
use table_files::{Location, locate};

use super::{Exit, complain, options::Timeout, print};
use crate::{
    engines::{self, PeerAsReader},
    render::audit as render,
};

/// Check the indexes of tables on disk, and say what to rebuild. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance audit data/events.lance
  lance-conformance audit data/ --reader 13.0.0 --json findings.json
  lance-conformance audit data/events.lance --deep --adapter pylance

Exit codes:
  0  no error; warnings, and checks that were not made, are listed
  1  wrong rows or a lost index can follow
  2  a table could not be read or interpreted")]
pub struct Args {
    /// A table's folder, or a folder of tables such as a LanceDB database
    #[arg(value_name = "TABLE", required = true)]
    tables: Vec<PathBuf>,
    /// Keep what affects this release of Lance, also indexes that it would hide or delete
    #[arg(long, value_name = "VERSION", value_parser = release)]
    reader: Option<Release>,
    /// Write the findings to this file
    #[arg(long, value_name = "F")]
    json: Option<PathBuf>,
    /// Exit with 1 unless every table is clean
    #[arg(long)]
    strict: bool,
    /// Also sample each indexed column, and compare indexed answers with a scan
    #[arg(long, requires = "adapter")]
    deep: bool,
    /// The Lance that answers for --deep: pylance, pylance:PYTHON, pylance@VERSION or exec:COMMAND
    #[arg(long, value_name = "A", requires = "deep")]
    adapter: Option<String>,
    #[command(flatten)]
    timeout: Timeout,
}

fn release(text: &str) -> Result<Release, String> {
    let major = releases::numbers_of(text).first().copied().filter(|&major| major >= OLDEST);
    major.ok_or_else(|| format!("expected a version of Lance such as 13.0.0, from {OLDEST}.0.0 on"))
}

pub fn execute(args: &Args) -> Result<Exit> {
    let tables =
        args.tables.iter().map(|given| locate::tables(&locate::folder(given)?)).collect::<Result<Vec<_>>>()?.concat();
    if let Some(path) = &args.json {
        check_output(path, &tables)?;
    }
    let known = Known::load()?;
    let adapter = args
        .adapter
        .as_ref()
        .map(|name| engines::open(name, Limits::for_real_tables(args.timeout.duration)))
        .transpose()?;
    ensure!(
        adapter.as_ref().is_none_or(|adapter| adapter.hello.storage == Storage::Lance),
        "--deep needs an adapter that reads Lance tables, such as pylance"
    );
    if let Some(reader) = args.reader.filter(|&reader| reader > known.newest) {
        print(&format!("Nothing is known of Lance {reader}. It is taken to behave as {} does.\n", known.newest))?;
    }
    let mut deep = adapter.as_ref().map(|adapter| PeerAsReader(adapter.peer()));
    let mut audit = Audit {
        known: &known,
        reader: args.reader.map(|reader| reader.min(known.newest)),
        deep: deep.as_mut().map(|reader| reader as &mut dyn Reader),
    };
    let mut reports = Vec::new();
    for table in &tables {
        let report = audit.table(table)?;
        print(&render::table(&report)?)?;
        report.errors.iter().for_each(|cause| complain(cause));
        reports.push(report);
    }
    if reports.len() > 1 {
        print(&render::summary(&reports))?;
    }
    if let Some(path) = &args.json {
        output::write_json(path, &render::json(&reports)?)?;
    }
    Ok(match reports.iter().map(|report| report.verdict).min() {
        Some(Verdict::Unreadable) | None => Exit::CouldNotRun,
        Some(Verdict::Unsafe) => Exit::Findings,
        Some(Verdict::Suspect | Verdict::NotFullyChecked) if args.strict => Exit::Findings,
        Some(_) => Exit::Clean,
    })
}

/// Checks that a report can be written, and not into a table.
pub fn check_output(output: &Path, tables: &[Location]) -> Result<()> {
    let is_inside = tables.iter().any(|table| output::lies_in(output, table.path()));
    ensure!(!is_inside, "{}: lies inside a table, and tables are never changed", output.display());
    output::check([output], &[])
}

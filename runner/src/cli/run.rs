//! `run`.

use anyhow::{Result, bail, ensure};
use catalogue::{Catalogue, results};
use engines::{PYLANCE, Release};
use harness::{corpus::Entry, drive, record::Record, verdict::Tally};

use super::{
    Exit, command_line,
    grading::{Grading, Options, exit_code},
    options::{ADAPTER_HELP, Helper},
    print,
};
use crate::render::releases;

/// Run the test cases on an engine, and give a verdict
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance run --adapter pylance@15.0.0 --json 15.json
  lance-conformance run ownership/ query/ --adapter 'exec:python my_adapter.py'
  lance-conformance run ownership/ --adapter lancedb --helper pylance@15.0.0
  lance-conformance run ownership/stale-delta/ --adapter pylance@8..15
  lance-conformance run --adapter pylance --baseline known.json --update-baseline")]
pub struct Args {
    #[arg(long, value_name = "A", default_value = "reference", help = ADAPTER_HELP)]
    adapter: String,
    #[command(flatten)]
    helper: Helper,
    #[command(flatten)]
    options: Options,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let helper = args.helper.name.iter().flat_map(|name| ["--helper", name]);
    let command = Vec::from_iter(["run"].into_iter().chain(helper).chain(["--adapter", &args.adapter]));
    let grading = Grading::prepare(&args.options, &command, Entry::suits_one_party)?;
    if !catalogue::is_range(&args.adapter) {
        let record = grade(args, &grading, &args.adapter)?;
        return grading.conclude(record);
    }
    ensure!(
        !grading.names_files(),
        "a baseline or a report is of one release; run each with --json, and give those to `matrix`"
    );
    let mut records = Vec::new();
    for release in Catalogue::built_in()?.releases.within(&args.adapter)? {
        let mut record = grade(args, &grading, &release.name())?;
        results::name(&mut record)?;
        print(&releases::row(&record))?;
        ensure!(!record.partial, "the run stopped early: {}", record.stopped_because.unwrap_or_default());
        records.push(record);
    }
    print(&releases::spans(&records))?;
    let exits = Vec::from_iter(records.iter().map(exit_code));
    // An old release may take none of the cases.
    Ok([Exit::Findings, Exit::Clean]
        .into_iter()
        .find(|exit| exits.contains(exit))
        .filter(|exit| *exit == Exit::Findings || records.iter().all(|record| Tally::of(&record.cases).errors == 0))
        .unwrap_or(Exit::CouldNotRun))
}

fn grade(args: &Args, grading: &Grading, name: &str) -> Result<Record> {
    let adapter = args.options.timeout.open(name)?;
    let helper = args.helper.open_for(&adapter, &args.options.timeout)?;
    if adapter.needs_tables() && helper.is_none() {
        let pylance = adapter.hello.lance.as_ref().map_or(PYLANCE.to_owned(), |lance| Release::pylance(lance).name());
        let command = command_line(["run", "--adapter", name, "--helper", &pylance]);
        bail!("{} makes no table, so give it a helper: {command}", adapter.release());
    }
    grading.grade(&adapter, [None, helper.as_ref()], |entry, parties| drive::case(&entry.case, parties))
}

//! `run`.

use anyhow::{Result, bail};
use harness::{corpus::Entry, drive};

use super::{
    Exit, command_line,
    grading::{Grading, Options},
    options::ADAPTER_HELP,
};

/// Grade an implementation against the golden vectors
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance run --adapter pylance@15.0.0 --json 15.json
  lance-conformance run ownership/ query/ --adapter 'exec:python my_adapter.py'
  lance-conformance run --adapter pylance --baseline known.json --update-baseline")]
pub struct Args {
    #[arg(long, value_name = "A", default_value = "reference", help = ADAPTER_HELP)]
    adapter: String,
    #[command(flatten)]
    options: Options,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let grading = Grading::prepare(&args.options, &["run", "--adapter", &args.adapter], Entry::suits_one_party)?;
    let adapter = args.options.timeout.open(&args.adapter)?;
    if adapter.only_reads() {
        let command = command_line(["interop", "--writer", "pylance", "--reader", &args.adapter]);
        bail!("{} only reads, so give it a writer: {command}", adapter.release());
    }
    let record = grading.grade(&adapter, None, |entry, parties| drive::case(&entry.case, parties))?;
    grading.conclude(record)
}

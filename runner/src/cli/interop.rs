//! `interop`.

use anyhow::{Result, ensure};
use conformance_spec::model::Storage;
use engines::{Adapter, Release};
use harness::{corpus::Entry, drive, frozen, record::Record};

use super::{
    Exit,
    grading::{Grading, Options},
    options::ADAPTER_HELP,
};

const FROZEN: &str = "frozen";

/// Let one implementation write the tables, and another read them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance interop --writer pylance@10.0.0 --reader pylance@15.0.0 analyzer/
  lance-conformance interop --writer frozen --reader pylance@15.0.0")]
pub struct Args {
    /// An adapter, or `frozen` for the stored tables that old releases wrote
    #[arg(long, value_name = "A")]
    writer: String,
    #[arg(long, value_name = "A", help = ADAPTER_HELP)]
    reader: String,
    #[command(flatten)]
    options: Options,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let is_frozen = args.writer == FROZEN;
    let applies = |entry: &Entry| if is_frozen { entry.case.frozen.is_some() } else { entry.case.call.is_none() };
    let grading =
        Grading::prepare(&args.options, &["interop", "--writer", &args.writer, "--reader", &args.reader], applies)?;
    let reader = args.options.timeout.open(&args.reader)?;
    let drive = |entry: &Entry, parties: &mut drive::Parties| drive::case(&entry.case, parties);

    let record = if is_frozen {
        shares_tables(&args.reader, &reader)?;
        let record =
            grading.grade(&reader, [None; 2], |entry, parties| frozen::read(&grading.corpus, entry, parties))?;
        Record { writer: Some(Release::frozen()), ..record }
    } else if args.writer == args.reader && reader.hello.storage == Storage::Private {
        // Nobody else can open its tables, so one instance takes both roles.
        Record { writer: Some((&reader.hello).into()), ..grading.grade(&reader, [None; 2], drive)? }
    } else {
        shares_tables(&args.reader, &reader)?;
        let writer = args.options.timeout.open(&args.writer)?;
        shares_tables(&args.writer, &writer)?;
        grading.grade(&writer, [Some(&reader), None], drive)?
    };
    grading.conclude(record)
}

fn shares_tables(name: &str, adapter: &Adapter) -> Result<()> {
    let is_lance = adapter.hello.storage == Storage::Lance;
    ensure!(is_lance, "`{name}` keeps its tables to itself; interop needs implementations that use Lance's files");
    Ok(())
}

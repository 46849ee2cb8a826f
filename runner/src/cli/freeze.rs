//! `freeze`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::model::Storage;
use harness::frozen;

use super::{
    Exit,
    options::{Timeout, Vectors},
    print,
};
use crate::{escape::printable, render::run};

/// Keep the table that a case leaves before its first query
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance freeze ownership/stale-delta/btree/after-delta --adapter pylance@13.0.0 --out stale.lance
  lance-conformance freeze analyzer/frozen/inverted-old-stemmer --vectors vectors")]
pub struct Args {
    /// A case id
    case: String,
    /// The writer [default: the release that the case's `frozen` names]
    #[arg(long, value_name = "A")]
    adapter: Option<String>,
    /// The new table's folder [default: the one that the case's `frozen` names]
    #[arg(long, value_name = "TABLE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    vectors: Vectors,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let corpus = args.vectors.load_some(|outline| outline.id == args.case)?;
    let entry = corpus.find(&args.case).filter(|entry| entry.case.call.is_none());
    let entry = entry.with_context(|| format!("there is no table case `{}`", args.case))?;
    let named_writer = entry.case.frozen.as_ref().map(|frozen| format!("pylance@{}", frozen.writer));
    let writer = args.adapter.clone().or(named_writer).context("the case names no writer; give --adapter")?;
    let named_folder = args.vectors.path.as_ref().and_then(|_| entry.frozen_folder());
    let destination = args.out.clone().or(named_folder).context("give --out, or --vectors with the case's folder")?;
    let adapter = args.timeout.open(&writer)?;
    ensure!(adapter.hello.storage == Storage::Lance, "`{writer}` writes no Lance tables");
    if let Some(result) = frozen::make(&entry.case, &adapter, &destination)? {
        let lines = run::explanation(&result, usize::MAX);
        bail!("the writer did not take the steps of `{}` as asked:\n{}", result.id, lines.join("\n"));
    }
    print(&printable(&format!("Wrote {}\n", destination.display())))?;
    Ok(Exit::Clean)
}

//! `export`.

use anyhow::{Context, Result};

use super::{Exit, options::Vectors, print};

/// Print a table case as a stand-alone Python script, for a bug report
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lance-conformance export ownership/stale-delta/btree/after-delta > repro.py")]
pub struct Args {
    /// A case id
    case: String,
    /// The one package that the script uses
    #[arg(long, default_value = "pylance", value_parser = ["pylance", "lancedb"])]
    engine: String,
    #[command(flatten)]
    vectors: Vectors,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let corpus = args.vectors.load_some(|outline| outline.id == args.case)?;
    let entry = corpus.find(&args.case).with_context(|| format!("there is no case `{}`", args.case))?;
    if let Some(name) = entry.case.needed_proposals().first() {
        anyhow::bail!("`{name}` is not in the spec, and a script could not tell whether Lance ignores it");
    }
    print(&engines::python::script(&entry.case, &args.engine)?)?;
    Ok(Exit::Clean)
}

//! `inspect`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use audit::inspect::Inspection;
use harness::output;
use table_files::locate;

use super::{Exit, print, tables::check_outputs};
use crate::render::inspect;

/// Show the indexes and segments of a table
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance inspect data/events.lance
  lance-conformance inspect data/events.lance --version 7 --json indexes.json")]
pub struct Args {
    /// The table's folder or URI
    table: PathBuf,
    /// An older version of the table [default: the newest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// Write the same to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let root = locate::folder(&args.table)?;
    ensure!(locate::is_table(&root)?, "{root}: is no Lance table: it has no `_versions`");
    let inspection = Inspection::of(&root, args.version)?;
    if let Some(path) = &args.json {
        check_outputs([path.as_path()], &[])?;
        output::write_json(path, &inspection)?;
    }
    print(&inspect::render(&inspection))?;
    Ok(Exit::Clean)
}

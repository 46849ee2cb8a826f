//! `matrix`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use harness::{
    files,
    matrix::{self, Change, Matrix},
    record::Record,
};

use super::{Exit, print};
use crate::render::{matrix_html, matrix_terminal};

/// Compare results: what each release fixed, what regressed, and what still fails
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance matrix 13.json 14.json 15.json --html matrix.html
  lance-conformance matrix shard-*.json --json whole.json")]
pub struct Args {
    /// Results of `run --json` or `interop --json`, oldest first. The shards of one run are joined
    #[arg(value_name = "RESULT.json", required = true)]
    results: Vec<PathBuf>,
    /// Write a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the joined result; the files must be the shards of one run
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Exit 1 if a case that passes in one result fails in the next
    #[arg(long)]
    deny_regressions: bool,
    /// Name every case that changed
    #[arg(long)]
    all: bool,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let results = args.results.iter().map(|path| Ok((path.clone(), Record::read(path)?)));
    let matrix = Matrix::new(results.collect::<Result<_>>()?)?;
    if let Some(path) = &args.json {
        ensure!(
            matrix.columns.len() == 1,
            "--json needs the shards of one run, but these are {} runs",
            matrix.columns.len()
        );
        files::write_json(path, &matrix.columns[0])?;
    }
    if let Some(path) = &args.html {
        files::write_atomically(path, matrix_html::render(&matrix)?.as_bytes())?;
    }
    print(&matrix_terminal::render(&matrix, args.all))?;
    if !args.deny_regressions {
        return Ok(Exit::Clean);
    }
    if matrix.columns.windows(2).any(|pair| !matrix::changed(&pair[0], &pair[1], Change::Regressed).is_empty()) {
        return Ok(Exit::Findings);
    }
    let obstacle = matrix.columns.iter().find_map(harness::verdict::obstacle);
    ensure!(obstacle.is_none(), "regressions cannot be ruled out: {}", obstacle.unwrap_or_default());
    Ok(Exit::Clean)
}

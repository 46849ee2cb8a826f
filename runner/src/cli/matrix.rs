//! `matrix`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use catalogue::results;
use harness::{
    corpus::Corpus,
    matrix::{Change, Matrix},
    output,
    record::{CaseResult, Record},
    verdict::Judged,
};

use super::{
    Exit,
    reports::{Reports, given},
};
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
    /// Exit 1 if a case that passes in one result fails or is unsupported in a later one, and 2 if nothing was compared
    #[arg(long)]
    deny_regressions: bool,
    /// Name every case that changed
    #[arg(long)]
    all: bool,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let inputs: Vec<&Path> = args.results.iter().map(PathBuf::as_path).collect();
    output::check(given([&args.json, &args.html]), &inputs)?;
    let results: Vec<_> =
        args.results.iter().map(|path| Ok((path.clone(), Record::read(path)?))).collect::<Result<_>>()?;
    let mut matrix = Matrix::new(results)?;
    let runs = matrix.columns.len();
    ensure!(args.json.is_none() || runs == 1, "--json needs the shards of one run, but these are {runs} runs");
    add_missing_suites(&mut matrix)?;
    matrix.columns.iter_mut().try_for_each(results::name)?;

    let mut reports = Reports::default();
    reports.write(&args.json, |path| output::write_json(path, &Judged::new(&matrix.columns[0])));
    reports.write(&args.html, |path| output::write(path, matrix_html::render(&matrix)?.as_bytes()));
    reports.print(&matrix_terminal::render(&matrix, args.all));
    let exit = if args.deny_regressions { deny_regressions(&matrix)? } else { Exit::Clean };
    Ok(reports.exit(exit))
}

/// A stored result may not record what its run left out. It is then held against today's cases.
fn add_missing_suites(matrix: &mut Matrix) -> Result<()> {
    if matrix.columns.iter().any(|column| column.suite.is_empty()) {
        let cases = matrix.columns.iter().filter(|column| column.suite.is_empty()).flat_map(|column| &column.cases);
        let ids: BTreeSet<&String> = cases.map(|case| &case.id).collect();
        let built_in = Corpus::built_in_part(|outline| ids.contains(&outline.id))?;
        for column in matrix.columns.iter_mut().filter(|column| column.suite.is_empty()) {
            column.suite = built_in.suite_with(column.cases.iter().map(CaseResult::key));
        }
    }
    Ok(())
}

fn deny_regressions(matrix: &Matrix) -> Result<Exit> {
    let comparisons = matrix.comparisons();
    let mut changes =
        comparisons.iter().flat_map(|it| &it.pairs).filter_map(|(old, new)| Change::between(old.outcome, new.outcome));
    if changes.any(Change::is_regression) {
        return Ok(Exit::Findings);
    }
    matrix.obstacle().map_or(Ok(Exit::Clean), |why| bail!("regressions cannot be ruled out: {why}"))
}

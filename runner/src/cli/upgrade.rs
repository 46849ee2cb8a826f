//! `upgrade`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use audit::{Named, pool::Pool};
use audit::{
    engine::Engines,
    releases::Known,
    upgrade::{End, Move, Outlook},
};
use catalogue::Catalogue;
use harness::output;

use super::{
    Exit, complain, queries,
    reports::{self, Reports},
    tables::{self, Choice, Tables},
};
use crate::render::upgrade::Plan;

/// Say whether your tables and queries survive an upgrade or a rollback
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance upgrade --from lancedb@0.30.2 --to lancedb@0.42.1 s3://lake/db --queries queries.jsonl
  lance-conformance upgrade --from 15.0.0 --to 13.0.0 data/events.lance

Exit codes:
  0  every table is clean under --to; with --no-verify, nothing is known to stop working
  1  under --to, a table gives wrong rows, raises or loses an index, or a doubt is left
  2  a table could not be audited")]
pub struct Args {
    /// What runs now: a version of Lance, or an adapter such as lancedb@0.30.2
    #[arg(long, value_name = "A")]
    from: String,
    /// What is to run
    #[arg(long, value_name = "A")]
    to: String,
    #[command(flatten)]
    tables: Tables,
    /// Run the full check of `audit` with --to, which is installed on first use. This is the default
    #[arg(long)]
    verify: bool,
    /// Check only the metadata, with no Python
    #[arg(long, conflicts_with = "verify")]
    no_verify: bool,
    /// The pylance that decodes files [default: the newest known, installed on first use]
    #[arg(long, alias = "adapter", value_name = "A", conflicts_with = "no_verify")]
    decoder: Option<String>,
    #[arg(long, value_name = "FILE", help = queries::HELP, conflicts_with = "no_verify")]
    queries: Option<PathBuf>,
    /// Write the steps in Python to this file, for you to read and run
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Write the same to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub fn execute(args: &Args) -> Result<Exit> {
    tables::check_outputs(reports::given([&args.json, &args.script]), &Vec::from_iter(args.queries.as_deref()))?;
    let (queries, limits) = (queries::read(args.queries.as_deref())?, args.tables.prepare()?);
    queries::check_tables(&queries, &args.tables)?;
    let from = Named::resolve(&args.from, limits).context("--from")?;
    let to = Named::resolve(&args.to, limits).context("--to")?;
    let (known, catalogue) = (Known::load()?, Catalogue::built_in()?);
    let adapter =
        args.decoder.as_deref().map(|given| Named::resolve(given, limits)).transpose().context("--decoder")?;
    ensure!(
        adapter.as_ref().is_none_or(Named::reads_files),
        "--decoder has no file reader: leave it out, or name a pylance"
    );
    let pool = |reader| (!args.no_verify).then(|| Pool::new(Some(reader), adapter.as_ref(), limits)).transpose();
    let (old, new) = (pool(&from)?, pool(&to)?);
    let pools = [old.zip(new.as_ref()).map(|(old, new)| old.beside(new)), new];
    let [old, new] = [(&from, &pools[0]), (&to, &pools[1])]
        .map(|(named, pool)| End { named, engines: pool.as_ref().map(|pool| pool as &dyn Engines) });
    let planned = Move { known: &known, from: old, to: new, queries: &queries, traces: !args.tables.no_history };
    let unaudited = |report| Outlook { report, before: Vec::new(), ways_back: Vec::new() };
    let outlooks = tables::each(
        args.tables.find(&Choice::default()),
        |target, on_rows| planned.table(target, on_rows),
        unaudited,
        |_| Ok(()),
    )?;
    let plan = Plan {
        unasked: queries::unasked(&queries, outlooks.iter().map(|it| &it.report)).into_iter().map(|it| it.1).collect(),
        from: &from,
        to: &to,
        outlooks: &outlooks,
        going: planned.faults_only_of(catalogue, [planned.from, planned.to], &outlooks),
        arriving: planned.faults_only_of(catalogue, [planned.to, planned.from], &outlooks),
    };
    let mut files = Reports::default();
    files.print(&plan.render());
    outlooks.iter().flat_map(|outlook| &outlook.report.errors).for_each(|cause| complain(cause));
    files.write(&args.json, |path| output::write_json(path, &plan.json()));
    files.write(&args.script, |path| {
        let script = args.tables.script(vec![&to], args.decoder.as_deref())?;
        output::write(path, script.of_upgrade(&outlooks).as_bytes())
    });
    plan.unasked.iter().for_each(|complaint| files.note(Err(anyhow::anyhow!("{complaint}"))));
    let is_in_doubt = !args.no_verify && plan.doubts().next().is_some();
    Ok(files.exit(match plan.unreadable() {
        0 if is_in_doubt || plan.stopping().next().is_some() => Exit::Findings,
        0 => Exit::Clean,
        _ => Exit::CouldNotRun,
    }))
}

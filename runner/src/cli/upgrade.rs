//! `upgrade`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use audit::{
    releases::Known,
    upgrade::{Move, Outlook},
};
use catalogue::Catalogue;
use harness::output;

use super::{
    Exit, complain,
    reports::{self, Reports},
    tables::{self, Tables},
};
use crate::{
    engines::{Named, PeerAsReader},
    render::upgrade::Plan,
};

/// Say whether your tables survive an upgrade or a rollback, and give the steps. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance upgrade --from lancedb@0.30.2 --to lancedb@0.42.1 s3://lake/db
  lance-conformance upgrade --from 15.0.0 --to 13.0.0 data/events.lance

Exit codes:
  0  nothing is known to stop working
  1  under --to, the tables as they are give wrong rows, raise or lose an index
  2  a table could not be read or interpreted")]
pub struct Args {
    /// What runs now: a version of Lance, or an adapter such as lancedb@0.30.2
    #[arg(long, value_name = "A")]
    from: String,
    /// What is to run
    #[arg(long, value_name = "A")]
    to: String,
    #[command(flatten)]
    tables: Tables,
    /// Read the entries of every table [default: of those whose metadata leaves a doubt]
    #[arg(long)]
    verify: bool,
    /// Read no entries, and list the doubts
    #[arg(long, conflicts_with = "verify")]
    no_verify: bool,
    /// The pylance that decodes files [default: the newest known, installed on first use]
    #[arg(long, value_name = "A", conflicts_with = "no_verify")]
    adapter: Option<String>,
    /// Write the same to this file
    #[arg(long, value_name = "F")]
    json: Option<PathBuf>,
}

pub fn execute(args: &Args) -> Result<Exit> {
    tables::check_outputs(reports::given([&args.json]), &[])?;
    let from = Named::resolve(&args.from, args.tables.limits()).context("--from")?;
    let to = Named::resolve(&args.to, args.tables.limits()).context("--to")?;
    let (known, catalogue) = (Known::load()?, Catalogue::built_in()?);
    let planned = Move { known: &known, from: from.end(), to: to.end() };
    let outlooks = look_at_each(args, &planned)?;
    let plan = Plan {
        from: &from,
        to: &to,
        outlooks: &outlooks,
        going: planned.faults_only_of(catalogue, [planned.from, planned.to], &outlooks),
        arriving: planned.faults_only_of(catalogue, [planned.to, planned.from], &outlooks),
    };
    let mut files = Reports::default();
    files.print(&(from.caveat() + &to.caveat() + &plan.render()));
    outlooks.iter().flat_map(|outlook| &outlook.report.errors).for_each(|cause| complain(cause));
    files.write(&args.json, |path| output::write_json(path, &plan.json()));
    Ok(files.exit(match (plan.unreadable(), plan.stopping().next()) {
        (0, None) => Exit::Clean,
        (0, Some(_)) => Exit::Findings,
        _ => Exit::CouldNotRun,
    }))
}

fn look_at_each(args: &Args, planned: &Move) -> Result<Vec<Outlook>> {
    let (found, mut decoder, mut outlooks) = (args.tables.find(None), None, Vec::new());
    let total = found.len();
    for (number, table) in found.into_iter().enumerate() {
        let table = match table {
            Ok(table) => table,
            Err(report) => {
                outlooks.push(Outlook { report: *report, mended: Vec::new(), ways_back: Vec::new() });
                continue;
            }
        };
        let bar = tables::progress(number, total, &table)?;
        let mut outlook = planned.table(&table, None, &|_| {})?;
        if args.verify || (!args.no_verify && outlook.needs_entries()) {
            let adapter = match &mut decoder {
                Some(adapter) => adapter,
                none => {
                    let opened = bar.suspend(|| args.tables.file_reader(args.adapter.as_deref()));
                    none.insert(opened.context("the entries are needed to tell, unless you pass --no-verify")?)
                }
            };
            outlook = planned.table(&table, Some(&mut PeerAsReader(adapter.peer())), &|rows| bar.inc(rows))?;
        }
        bar.finish_and_clear();
        outlooks.push(outlook);
    }
    Ok(outlooks)
}

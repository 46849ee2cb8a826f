//! `audit`.

mod task;
mod units;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use audit::{
    baseline::{self, Baseline},
    verdict::{TableReport, Verdict},
};
use conformance_spec::wording::count;
use harness::{files, output};
use task::Task;
use units::Units;

use super::{
    Exit, complain, print, queries,
    reports::{self, Reports},
    tables,
};
use crate::{
    escape::on_one_line,
    render::audit::{self as render, html, junit, markdown, terminal},
};

/// Check the indexes of your tables, and say what to rebuild. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance audit data/events.lance
  lance-conformance audit s3://lake/db --reader lancedb@0.30.2 --queries queries.jsonl --script repair.py
  lance-conformance audit data/ --no-verify --reader 13.0.0 --json findings.json

Exit codes:
  0  every table is clean; with --no-verify, the metadata shows no error
  1  a table is unsafe, suspect, or not fully checked
  2  a table could not be audited")]
pub struct Args {
    #[command(flatten)]
    task: Task,
    #[arg(long, value_name = "FILE", help = queries::HELP)]
    queries: Option<PathBuf>,
    /// Compare every entry with the rows, and check the reader's answers. This is the default
    #[arg(long)]
    verify: bool,
    /// With --no-verify too, exit with 1 unless every table is clean
    #[arg(long)]
    strict: bool,
    /// Findings that are accepted, and do not count for the exit code
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Accept this run's findings, in the file of --baseline
    #[arg(long, requires = "baseline", conflicts_with = "version")]
    update_baseline: bool,
    /// Write a repair in Python to this file, for you to read and run
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    script: Option<PathBuf>,
    /// Write a page for a browser to this file
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    html: Option<PathBuf>,
    /// Write the findings to this file
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    json: Option<PathBuf>,
    /// Write JUnit XML to this file
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    junit: Option<PathBuf>,
    /// Write a summary in Markdown to this file
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    markdown: Option<PathBuf>,
    #[command(flatten)]
    units: units::Args,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let mut task = args.task.clone();
    task.own_queries = queries::read(args.queries.as_deref())?;
    if let Some(file) = &args.units.unit {
        tables::check_outputs([file.as_path()], &[])?;
        return Units::open(file.parent().unwrap_or(file), &task)?.carry_out(file).map(|()| Exit::Clean);
    }
    let (updated, kept) = if args.update_baseline { (&args.baseline, &None) } else { (&None, &args.baseline) };
    let list = args.units.list_units.as_ref().map(|folder| folder.join(units::LIST));
    let outputs = reports::given([&args.json, &args.junit, &args.markdown, &args.html, &args.script, updated, &list]);
    tables::check_outputs(outputs, &Vec::from_iter(reports::given([kept, &args.queries])))?;
    let mut baseline = args.baseline.as_deref().map(|path| read_baseline(path, args.update_baseline)).transpose()?;
    queries::check_tables(&task.own_queries, &task.tables)?;
    if let Some(folder) = &args.units.list_units {
        return print(&format!("{}\n", count(units::list(&task, folder, &args.units)?, "unit"))).map(|()| Exit::Clean);
    }
    let mut show = |report: &mut TableReport| {
        if let Some(baseline) = &mut baseline {
            if args.update_baseline {
                baseline.update(report);
            }
            baseline.accept(report);
        }
        print(&terminal::table(report))?;
        report.errors.iter().for_each(|cause| complain(cause));
        let mut remarks = baseline.iter().flat_map(|baseline| baseline.remarks(report));
        remarks.try_for_each(|remark| print(&format!("  {}\n", on_one_line(&remark))))
    };
    let auditors = task.auditors()?;
    let mut reports: Vec<TableReport> = match &args.units.join {
        Some(folder) => {
            Units::open(folder, &task)?.reports().map(|mut it| show(&mut it).map(|()| it)).collect::<Result<_>>()?
        }
        None => {
            let audit = |target: &_, on_rows: &dyn Fn(u64)| auditors.table(target, &[], args.html.is_some(), on_rows);
            tables::each(task.tables.find(&task.choice), audit, |report| report, show)?
        }
    };
    // Another shard may have a query's table.
    for (place, complaint) in
        queries::unasked(&task.own_queries, reports.iter()).into_iter().filter(|_| task.choice.shard.is_none())
    {
        complain(&complaint);
        reports[place].errors.push(complaint);
        reports[place].verdict = Verdict::Unreadable;
    }

    let (mildest_failing, mut written) =
        (if args.strict || !task.no_verify { Verdict::NotFullyChecked } else { Verdict::Unsafe }, Reports::default());
    if let Some(line) = render::reader_faults(&reports) {
        written.print(&format!("\n{line}\n"));
    }
    if reports.len() != 1 || baseline.is_some() {
        written.print(&terminal::summary(&reports));
    }
    written.write(&args.json, |path| output::write_json(path, &render::json(&reports)));
    written.write(&args.junit, |path| output::write(path, junit::render(&reports, mildest_failing)?.as_bytes()));
    written.write(&args.markdown, |path| output::write(path, markdown::render(&reports).as_bytes()));
    written.write(&args.html, |path| output::write(path, html::render(&reports)?.as_bytes()));
    written.write(&args.script, |path| output::write(path, task.script(&auditors)?.of_audit(&reports).as_bytes()));
    written.write(updated, |path| {
        // Other shards may have updated it meanwhile.
        let (_lock, mut latest) = (output::lock(path), read_baseline(path, true)?);
        reports.iter().for_each(|report| latest.update(report));
        output::write_json(path, &latest)
    });
    Ok(written.exit(match reports.iter().map(TableReport::open_verdict).min() {
        Some(Verdict::Unreadable) => Exit::CouldNotRun,
        Some(worst) if worst <= mildest_failing => Exit::Findings,
        _ => Exit::Clean,
    }))
}

fn read_baseline(path: &Path, may_be_new: bool) -> Result<Baseline> {
    if !path.exists() {
        ensure!(may_be_new, "{}: there is no such baseline; --update-baseline creates one", path.display());
        return Ok(Baseline::default());
    }
    let baseline: Baseline = files::read_versioned(path, "baseline of an audit", baseline::FORMAT)?;
    baseline.check().with_context(|| path.display().to_string())?;
    Ok(baseline)
}

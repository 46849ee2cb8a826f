//! `audit`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use audit::{
    Asking, Audit,
    baseline::{self, Baseline},
    engine::Engines,
    releases::Known,
    verdict::{TableReport, Verdict},
};
use audit::{Named, pool::Pool};
use harness::{files, output, shard::Shard};

use super::{
    Exit, complain, print,
    reports::{self, Reports},
    tables::{self, Tables},
};
use crate::{
    escape::on_one_line,
    render::audit::{self as render, junit, markdown, terminal},
};

/// Check the indexes of your tables, and say what to rebuild. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance audit data/events.lance
  lance-conformance audit s3://lake/db --reader lancedb@0.42.1 --min-recall 0.5
  lance-conformance audit data/ --no-verify --reader 13.0.0 --json findings.json

Exit codes:
  0  every table is clean; with --no-verify, the metadata shows no error
  1  a table is unsafe, suspect, or not fully checked
  2  a table could not be audited")]
pub struct Args {
    #[command(flatten)]
    tables: Tables,
    /// The engine that reads the tables: a version of Lance, or an adapter such as lancedb@0.30.2. Installed on first use
    /// [default: each table's last writer]
    #[arg(long, value_name = "R")]
    reader: Option<String>,
    /// Compare every entry with the rows, and check the reader's answers. This is the default
    #[arg(long)]
    verify: bool,
    /// Check only the metadata, with no Python. No table with an index is then clean
    #[arg(long, conflicts_with_all = ["verify", "deep", "adapter", "min_recall"])]
    no_verify: bool,
    /// With --no-verify too, exit with 1 unless every table is clean
    #[arg(long)]
    strict: bool,
    /// Ask the reader eight times as many queries
    #[arg(long)]
    deep: bool,
    /// Fail a vector index whose recall at ten rows is below this
    #[arg(long, value_name = "X", value_parser = share)]
    min_recall: Option<f64>,
    /// The pylance that decodes files, in place of one that is installed. With no --reader, also the reader
    #[arg(long, value_name = "A")]
    adapter: Option<String>,
    /// Findings that are accepted, and do not count for the exit code
    #[arg(long, value_name = "F")]
    baseline: Option<PathBuf>,
    /// Accept this run's findings, in the file of --baseline
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// Audit only the tables that fall to this part, by their names
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Write the findings to this file
    #[arg(long, value_name = "F")]
    json: Option<PathBuf>,
    /// Write JUnit XML to this file
    #[arg(long, value_name = "F")]
    junit: Option<PathBuf>,
    /// Write a summary in Markdown to this file
    #[arg(long, value_name = "F")]
    markdown: Option<PathBuf>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1, such as 0.8")
}

pub fn execute(args: &Args) -> Result<Exit> {
    let (updated, kept) = if args.update_baseline { (&args.baseline, &None) } else { (&None, &args.baseline) };
    tables::check_outputs(
        reports::given([&args.json, &args.junit, &args.markdown, updated]),
        &Vec::from_iter(kept.as_deref()),
    )?;
    let mut baseline = args.baseline.as_deref().map(|path| read_baseline(path, args.update_baseline)).transpose()?;
    let reports = audit_each(args, &mut |report| {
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
    })?;

    let (mildest_failing, mut written) =
        (if args.strict || !args.no_verify { Verdict::NotFullyChecked } else { Verdict::Unsafe }, Reports::default());
    if reports.len() != 1 || baseline.is_some() {
        written.print(&terminal::summary(&reports));
    }
    written.write(&args.json, |path| output::write_json(path, &render::json(&reports)));
    written.write(&args.junit, |path| output::write(path, junit::render(&reports, mildest_failing)?.as_bytes()));
    written.write(&args.markdown, |path| output::write(path, markdown::render(&reports).as_bytes()));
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

fn audit_each(args: &Args, show: &mut dyn FnMut(&mut TableReport) -> Result<()>) -> Result<Vec<TableReport>> {
    let (known, limits) = (Known::load()?, args.tables.limits());
    let resolve = |given: &Option<String>| given.as_deref().map(|given| Named::resolve(given, limits)).transpose();
    let (reader, adapter) = (resolve(&args.reader).context("--reader")?, resolve(&args.adapter).context("--adapter")?);
    // One that cannot decode files can only have been named for its answers.
    let answering = adapter.as_ref().filter(|it| reader.is_none() || !it.reads_files());
    if let Some((answering, reader)) = answering.zip(reader.as_ref()) {
        ensure!(
            answering.major == reader.major,
            "--adapter is {}, and --reader is {}: name one reader",
            answering.release,
            reader.release
        );
    }
    let reader = answering.or(reader.as_ref());
    let pool = (!args.no_verify).then(|| Pool::new(reader, adapter.as_ref(), limits)).transpose()?;
    let audit = Audit {
        reader: reader.map(|named| &named.release),
        engines: pool.as_ref().map(|pool| pool as &dyn Engines),
        asking: Some(Asking { is_deep: args.deep, min_recall: args.min_recall }),
        ..Audit::new(&known)
    };
    args.tables.each(args.shard, |target, on_rows| Audit { on_rows, ..audit }.table(target), |report| report, show)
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

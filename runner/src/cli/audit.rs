//! `audit`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use audit::{
    Audit, FileReader, Reader,
    baseline::{self, Baseline},
    finding::{TableReport, Verdict},
    releases::Known,
};
use conformance_spec::model::Storage;
use harness::{files, output, shard::Shard};

use super::{
    Exit, complain, print,
    reports::{self, Reports},
    tables::{self, Tables},
};
use crate::{
    engines::{self, Named, PeerAsReader},
    escape::on_one_line,
    render::audit::{self as render, junit, markdown, terminal},
};

/// Check the indexes of your tables, and say what to rebuild. Changes nothing
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("reading").args(["deep", "verify"]).multiple(true))]
#[command(after_help = "Examples:
  lance-conformance audit data/events.lance
  lance-conformance audit s3://lake/db --verify --strict --reader lancedb@0.42.1
  lance-conformance audit data/ --reader 13.0.0 --json findings.json
  lance-conformance audit data/events.lance --deep --adapter pylance

Exit codes:
  0  no error; warnings, and checks that were not made, are listed
  1  wrong rows or a lost index can follow
  2  a table could not be read or interpreted")]
pub struct Args {
    #[command(flatten)]
    tables: Tables,
    /// Also hold every entry of every index against the rows. Installs pylance on first use
    #[arg(long)]
    verify: bool,
    /// Keep what affects this reader: a version of Lance, or an adapter such as lancedb@0.30.2
    #[arg(long, value_name = "R")]
    reader: Option<String>,
    /// Exit with 1 unless every table is clean
    #[arg(long)]
    strict: bool,
    /// Also sample each indexed column, and compare indexed answers with a scan
    #[arg(long, requires = "adapter")]
    deep: bool,
    /// The engine that answers for --deep, or the pylance that decodes files for --verify
    #[arg(long, value_name = "A", requires = "reading")]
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
        baseline.iter().flat_map(|baseline| baseline.unused(report)).try_for_each(|entry| {
            let index = entry.index.as_ref().map_or(String::new(), |index| format!(" in index `{index}`"));
            print(&format!(
                "  The baseline still accepts {}, which was not found.\n",
                on_one_line(&format!("{}{index}", entry.kind()))
            ))
        })
    })?;

    let (mildest_failing, mut written) =
        (if args.strict || args.verify { Verdict::NotFullyChecked } else { Verdict::Unsafe }, Reports::default());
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
    let reader = args.reader.as_deref().map(|given| Named::resolve(given, limits)).transpose().context("--reader")?;
    print(&reader.as_ref().map(Named::caveat).unwrap_or_default())?;
    let found = args.tables.find(args.shard);

    let answering =
        args.adapter.as_deref().filter(|_| args.deep).map(|name| engines::open(name, limits)).transpose()?;
    ensure!(
        answering.as_ref().is_none_or(|adapter| adapter.hello.storage == Storage::Lance),
        "--deep needs an adapter that reads Lance tables, such as pylance"
    );
    let is_verifying = args.verify && found.iter().any(Result::is_ok);
    let decoder = args.adapter.as_deref().filter(|_| answering.as_ref().is_none_or(engines::reads_files));
    let decoding = is_verifying.then(|| args.tables.file_reader(decoder)).transpose()?;
    let [mut deep, mut verify] =
        [&answering, &decoding].map(|adapter| adapter.as_ref().map(|it| PeerAsReader(it.peer())));

    let (total, mut reports) = (found.len(), Vec::new());
    for (number, table) in found.into_iter().enumerate() {
        let mut report = match table {
            Err(report) => *report,
            Ok(table) => {
                let bar = tables::progress(number, total, &table)?;
                let report = Audit {
                    reader: reader.as_ref().map(|reader| reader.release),
                    deep: deep.as_mut().map(|peer| peer as &mut dyn Reader),
                    verify: verify.as_mut().map(|peer| peer as &mut dyn FileReader),
                    on_rows: &|rows| bar.inc(rows),
                    ..Audit::new(&known)
                }
                .table(&table);
                bar.finish_and_clear();
                report?
            }
        };
        show(&mut report)?;
        reports.push(report);
    }
    Ok(reports)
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

//! `faults`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use catalogue::{Catalogue, Fault};
use catalogue::{
    probe::{self, Status, Subject},
    results,
};
use conformance_spec::model::Storage;
use engines::{PYLANCE, Release};
use harness::{output, record::Outcome};

use super::{
    Exit,
    options::{ADAPTER_HELP, Jobs, Timeout},
    reports::{Reports, given},
};
use crate::render::{faults as text, faults_json};

/// List the known faults, explain one, or check which an engine has
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance faults
  lance-conformance faults delta-revives-old-entries
  lance-conformance faults --adapter lancedb")]
pub struct Args {
    /// One fault, or a part of its id
    #[arg(value_name = "ID")]
    id: Option<String>,
    #[arg(long, value_name = "A", help = format!("Check this engine, and exit 1 if it has a fault. {ADAPTER_HELP}"))]
    adapter: Option<String>,
    /// Who writes the tables for the engine to read [default: itself, or the pylance that it was measured with]
    #[arg(long, value_name = "A", requires = "adapter")]
    writer: Option<String>,
    /// Write the faults as JSON; with --adapter, those that the engine has
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Cut no list
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn execute(args: &Args) -> Result<Exit> {
    output::check(given([&args.json]), &[])?;
    let catalogue = Catalogue::built_in()?;
    let chosen = choose(catalogue, args.id.as_deref())?;
    let mut reports = Reports::default();
    let Some(name) = &args.adapter else {
        reports.print(&match chosen.as_slice() {
            [fault] => text::explanation(fault, catalogue, args.all),
            several => text::list(several, catalogue),
        });
        reports.write(&args.json, |path| output::write_json(path, &faults_json::listed(&chosen, catalogue)));
        return Ok(reports.exit(Exit::Clean));
    };

    let subject = open_subject(name, args.writer.as_deref(), catalogue, &args.timeout, &args.jobs)?;
    // Another engine's own faults are beside the point, unless one is asked for.
    let is_relevant = |fault: &&Fault| fault.engine.as_ref().is_none_or(|own| subject.adapter.release().is_of(own));
    let chosen: Vec<&Fault> = chosen.into_iter().filter(|fault| args.id.is_some() || is_relevant(fault)).collect();
    let mut records = subject.probe(&chosen)?;
    for record in &mut records {
        if let Some(why) = &record.stopped_because {
            bail!("the check stopped early: {why}");
        }
        results::name(record)?;
    }
    let check = text::Check {
        statuses: chosen.iter().map(|&fault| (fault, probe::status(fault, &records, catalogue))).collect(),
        records: &records,
        catalogue,
    };
    reports.print(&check.render(args.all));
    reports.write(&args.json, |path| output::write_json(path, &faults_json::checked(&check)));

    let cases = || records.iter().flat_map(|record| &record.cases);
    if check.with(Status::Present).is_empty() && check.unexplained().is_empty() {
        if let Some(broken) = cases().find(|case| case.outcome == Outcome::Error) {
            bail!("{} ended in an error: {}", broken.id, broken.reason.as_deref().unwrap_or_default());
        }
        ensure!(!check.with(Status::Absent).is_empty(), "no fault could be checked");
        return Ok(reports.exit(Exit::Clean));
    }
    Ok(reports.exit(Exit::Findings))
}

fn choose<'a>(catalogue: &'a Catalogue, id: Option<&str>) -> Result<Vec<&'a Fault>> {
    let id = id.unwrap_or_default();
    let fitting: Vec<&Fault> = catalogue.faults.iter().filter(|fault| fault.id.contains(id)).collect();
    ensure!(!fitting.is_empty(), "no fault's id has `{id}`; `faults` lists them");
    Ok(catalogue.find(id).map_or(fitting, |fault| vec![fault]))
}

pub fn open_subject(
    name: &str,
    writer: Option<&str>,
    catalogue: &Catalogue,
    timeout: &Timeout,
    jobs: &Jobs,
) -> Result<Subject> {
    let adapter = timeout.open(name)?;
    let newest = |engine| catalogue.releases.newest(engine).map(Release::name);
    let usual_writer = || {
        let as_measured = catalogue.releases.around(&adapter.hello.name, &adapter.hello.version).pop();
        let as_measured = as_measured.and_then(|it| catalogue.releases.writers.get(&it.name()).cloned());
        // The helper of an engine that answers no query is the Lance that its users query with.
        let inside = adapter.hello.lance.as_deref().filter(|_| !adapter.takes("query"));
        let inside = inside.map(|lance| Release::pylance(lance).name()).filter(|_| adapter.needs_tables());
        inside.or(as_measured).or_else(|| newest(PYLANCE).filter(|_| adapter.needs_tables()))
    };
    let writer = writer.map(str::to_owned).or_else(usual_writer);
    let writer = writer.map(|name| timeout.open(&name)).transpose().context("the writer")?;
    let share_tables = |writer: &_| [writer, &adapter].iter().all(|it| it.hello.storage == Storage::Lance);
    ensure!(writer.as_ref().is_none_or(share_tables), "a writer and its reader must both use Lance's files");
    Ok(Subject { adapter, writer, jobs: jobs.count() })
}

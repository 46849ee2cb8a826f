//! `fuzz`.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use catalogue::{Catalogue, Release};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use conformance_spec::{
    model::{IndexType, Storage},
    wording::count,
};
use fuzz::{Campaign, FoundFault, Op, Scope, Summary};
use harness::{
    adapter::Adapter,
    baseline::{Baseline, KnownFailure},
    corpus, interrupt, output,
    record::Identity,
    text::one_line,
};
use indicatif::ProgressBar;
use serde_json::json;

use super::{
    Exit, command_line, complain,
    options::{ADAPTER_HELP, Jobs, Timeout, seconds},
    print, unless_plain,
};
use crate::{
    escape::printable,
    faults::{
        self,
        triage::{Judge, Triage},
    },
    python::export,
    render::{
        run,
        style::{BAD, BOLD, DIM, indented, paint},
        triage as render_triage,
    },
    second_oracle::Verifier,
};

const DEFAULT_DURATION: Duration = Duration::from_secs(60);
/// With no terminal to draw on, progress is a plain line this often.
const LOG_EVERY_SECONDS: u64 = 30;

/// Search for new faults with random histories, and shrink each into a case
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance fuzz --adapter pylance@15.0.0 --seed 1 --seconds 300 --out findings
  lance-conformance fuzz --adapter pylance --index btree,json --op update,optimize --out findings")]
pub struct Args {
    #[arg(long, value_name = "A", default_value = "reference", help = ADAPTER_HELP)]
    adapter: String,
    /// With --reader, the adapter that writes, in place of --adapter
    #[arg(long, value_name = "A", requires = "reader", conflicts_with = "adapter")]
    writer: Option<String>,
    /// The adapter that answers the queries
    #[arg(long, value_name = "A", requires = "writer")]
    reader: Option<String>,
    /// Do not hold the indexes of each table against its rows, as `audit --verify` does
    #[arg(long)]
    no_verify: bool,
    /// Do not try the findings on other releases, to match them with the catalogue and to say where they began
    #[arg(long)]
    no_triage: bool,
    /// Write each finding's cause, its known fault and when it was found to this file
    #[arg(long, value_name = "F")]
    json: Option<PathBuf>,
    /// One seed gives the same histories on every machine
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How long to search [default: 60, or no bound with --histories]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Stop after this many histories
    #[arg(long, value_name = "N")]
    histories: Option<u64>,
    /// Where each finding is saved, as a case and as a pylance script
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Only these index types
    #[arg(long, value_name = "TYPE", value_delimiter = ',', value_parser = PossibleValuesParser::new(IndexType::ALL.iter().copied().map(IndexType::name)).try_map(|name| name.parse::<IndexType>()))]
    index: Vec<IndexType>,
    /// Only these steps, beside making the table and its first indexes, and queries
    #[arg(long, value_name = "OP", value_delimiter = ',', value_parser = PossibleValuesParser::new(Op::NAMES).try_map(|name| name.parse::<Op>()))]
    op: Vec<Op>,
    /// Causes that this file lists do not fail the run
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Add the new causes to the baseline
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let baseline =
        args.baseline.as_deref().map(|path| Baseline::read_or_none(path, args.update_baseline)).transpose()?.flatten();
    fs::create_dir_all(&args.out).with_context(|| args.out.display().to_string())?;
    output::check([args.out.join("finding.json").as_path()], &[])?;
    output::check(
        args.baseline.as_deref().filter(|_| args.update_baseline).into_iter().chain(args.json.as_deref()),
        &[],
    )?;
    let adapter = args.timeout.open(args.writer.as_ref().unwrap_or(&args.adapter))?;
    let reader = args.reader.as_ref().map(|name| args.timeout.open(name)).transpose()?;
    let is_lance = |adapter: &Adapter| adapter.hello.storage == Storage::Lance;
    ensure!(
        reader.iter().all(|reader| is_lance(reader) && is_lance(&adapter)),
        "--writer and --reader must both use Lance's files"
    );
    let wants_verify = is_lance(&adapter) && !args.no_verify;
    let verifier =
        wants_verify.then(|| Verifier::new(reader.as_ref().unwrap_or(&adapter), args.timeout.duration)).transpose();
    // It is an addition, and a machine that cannot install pylance can still fuzz.
    let verifier = verifier.unwrap_or_else(|cause| {
        complain(&format!("the tables are not verified: {cause:#}"));
        None
    });
    let baseline = baseline.unwrap_or_else(|| Baseline::empty((&adapter.hello).into()));

    let (start, spinner) = (Instant::now(), unless_plain(ProgressBar::new_spinner()));
    spinner.enable_steady_tick(Duration::from_millis(200));
    let lines_logged = AtomicU64::new(0);
    let show_progress = |summary: &Summary| {
        let lines_due = start.elapsed().as_secs() / LOG_EVERY_SECONDS;
        if !spinner.is_hidden() {
            spinner.set_message(progress(summary, start.elapsed()));
        } else if lines_logged.swap(lines_due, Ordering::Relaxed) < lines_due {
            let _ = writeln!(std::io::stderr(), "{}", progress(summary, start.elapsed()));
        }
    };
    let summary = Campaign {
        adapter: &adapter,
        reader: reader.as_ref(),
        inspector: &|| verifier.as_ref().map(Verifier::inspector),
        seed: args.seed,
        scope: Scope { index_types: args.index.clone(), ops: args.op.clone(), ..Scope::default() },
        duration: args.seconds.unwrap_or(if args.histories.is_some() { Duration::MAX } else { DEFAULT_DURATION }),
        most_histories: args.histories.unwrap_or(u64::MAX),
        jobs: args.jobs.count(),
        on_finding: &|finding| save(finding, &args.out),
        on_progress: &show_progress,
    }
    .run();
    spinner.finish_and_clear();

    let mut findings: Vec<&FoundFault> = summary.findings.values().collect();
    findings.sort_by_key(|finding| finding.problem.symptom);
    let elapsed = start.elapsed();
    let triages = triage(args, &adapter, verifier.as_ref(), &findings)?;
    for (finding, triage) in findings.iter().zip(&triages) {
        print(&describe(finding, known(&baseline, finding), triage.as_ref(), args))?;
        let path = file_of(finding, &args.out, "toml");
        if let Some(triage) = triage.as_ref().filter(|triage| triage.fault.is_none() && !path.exists()) {
            output::write(&path, render_triage::draft(finding, triage).as_bytes())?;
        }
    }
    if let Some(path) = &args.json {
        let entry = |(finding, triage): (&&FoundFault, &Option<Triage>)| {
            let fault = triage.as_ref().and_then(|triage| Some(&triage.fault?.id));
            json!({"cause": finding.cause.to_string(), "fault": fault, "seconds": finding.found_after.as_secs_f64()})
        };
        let findings: Vec<_> = findings.iter().zip(&triages).map(entry).collect();
        output::write_json(path, &json!({"format": 1, "histories": summary.histories, "findings": findings}))?;
    }
    let title = format!("{}, seed {}", Identity::from(&adapter.hello), args.seed);
    print(&format!("{}: {}\n{}", paint(BOLD, printable(&title)), progress(&summary, elapsed), caveats(&summary)))?;

    findings.retain(|finding| known(&baseline, finding).is_none());
    if let Some(path) = args.baseline.as_ref().filter(|_| args.update_baseline && !findings.is_empty()) {
        Baseline::change(path, &(&adapter.hello).into(), |baseline| {
            let group = baseline.group(None);
            baseline.failures[group].causes.extend(findings.drain(..).map(|finding| finding.cause.to_string()));
        })?;
        print(&format!("Updated {}. Move each new cause to its reason there.\n", path.display()))?;
    }
    exit_code(&summary, !findings.is_empty())
}

/// One for each finding. Only those of one engine with Lance inside are judged.
fn triage(
    args: &Args,
    adapter: &Adapter,
    verifier: Option<&Verifier>,
    findings: &[&FoundFault],
) -> Result<Vec<Option<Triage<'static>>>> {
    let (identity, catalogue) = (Identity::from(&adapter.hello), Catalogue::built_in()?);
    let is_measured = !catalogue.releases.of_engine(&identity.name).is_empty();
    if args.no_triage || args.reader.is_some() || findings.is_empty() || !is_measured {
        return Ok(findings.iter().map(|_| None).collect());
    }
    let (judge, mut started) = (Judge::new(catalogue, faults::party(&identity))?, BTreeMap::new());
    let mut replay = |finding: &FoundFault, release: &Release| {
        let open = || args.timeout.open(&release.name()).inspect_err(|cause| complain(&format!("{cause:#}"))).ok();
        let adapter: &Option<Adapter> = started.entry(release.name()).or_insert_with(open);
        finding.shows_on(adapter.as_ref()?, verifier.map(Verifier::inspector))
    };
    Ok(findings.iter().map(|finding| (!interrupt::requested()).then(|| judge.triage(finding, &mut replay))).collect())
}

/// A cause is known if the baseline lists it, or lists the case that it was saved as.
fn known<'a>(baseline: &'a Baseline, finding: &FoundFault) -> Option<&'a KnownFailure> {
    let by_cause = baseline.failures.iter().find(|failure| failure.causes.contains(&finding.cause.to_string()));
    by_cause.or_else(|| baseline.failure_of(&finding.case.id))
}

fn file_of(finding: &FoundFault, folder: &Path, extension: &str) -> PathBuf {
    folder.join(format!("{}.{extension}", finding.cause.slug()))
}

/// A cause that an earlier run saved keeps its files, which the user may have edited.
fn save(finding: &FoundFault, folder: &Path) -> Result<()> {
    if file_of(finding, folder, "json").exists() {
        return Ok(());
    }
    output::write(&file_of(finding, folder, "py"), export::script(&finding.case)?.as_bytes())?;
    output::write(&file_of(finding, folder, "json"), corpus::to_text(&finding.case)?.as_bytes())
}

fn progress(summary: &Summary, elapsed: Duration) -> String {
    let (histories, seconds) = (summary.histories, elapsed.as_secs_f64());
    let findings = count(summary.findings.len(), "finding");
    format!("{histories} histories in {seconds:.1} s, {:.1} a second; {findings}", histories as f64 / seconds)
}

fn describe(finding: &FoundFault, known: Option<&KnownFailure>, triage: Option<&Triage>, args: &Args) -> String {
    let (cause, times) = (printable(&finding.cause.to_string()), count(finding.histories as usize, "time"));
    if let Some(known) = known {
        return format!("{} {cause} ({times})\n  {}\n\n", paint(DIM, "KNOWN"), printable(&known.summary()));
    }
    let mut lines: Vec<String> = (1..)
        .zip(&finding.case.steps)
        .map(|(number, step)| printable(&format!("{number}. {}", one_line(step))))
        .collect();
    lines.extend(run::problem_lines(&finding.problem));
    let (case, script) = (file_of(finding, &args.out, "json"), file_of(finding, &args.out, "py"));
    let parties = match args.writer.as_ref().zip(args.reader.as_ref()) {
        Some((writer, reader)) => vec!["interop", "--writer", writer, "--reader", reader],
        None => vec!["run", "--adapter", &args.adapter],
    };
    let replay = command_line(parties.into_iter().chain(["--vectors", &case.to_string_lossy()]));
    lines.push(finding.diagnosis.clone());
    lines.extend(triage.into_iter().flat_map(render_triage::lines));
    lines.extend([format!("replay: {replay}"), printable(&format!("script: {}", script.display()))]);
    format!("{} {} ({times})\n{}\n", paint(BAD.bold(), "FOUND"), paint(BOLD, cause), indented(&lines))
}

fn caveats(summary: &Summary) -> String {
    let lines = [
        (summary.unsupported, "met a step that was unsupported, or done another way"),
        (summary.lookalikes, "failed with all the features of a finding above, and were not shrunk"),
        (summary.errors, "ended because the adapter broke"),
    ];
    lines
        .iter()
        .filter(|(histories, _)| *histories > 0)
        .map(|(histories, what)| format!("  {histories} {what}\n"))
        .collect()
}

fn exit_code(summary: &Summary, has_new_findings: bool) -> Result<Exit> {
    let stopped = summary.stopped_because.as_deref().or(interrupt::requested().then_some("interrupted"));
    let broke = summary.last_error.iter().cloned();
    let error: Vec<String> =
        stopped.map(|why| format!("the run stopped early: {why}")).into_iter().chain(broke).collect();
    if has_new_findings {
        error.iter().for_each(|message| complain(message));
        return Ok(Exit::Findings);
    }
    if !error.is_empty() {
        bail!(error.join("\n"));
    }
    ensure!(summary.passed > 0, "no history ran to its end as asked, so nothing was tested");
    ensure!(
        summary.has_used_index,
        "no query used an index, or the adapter does not report it, so no index was tested"
    );
    Ok(Exit::Clean)
}

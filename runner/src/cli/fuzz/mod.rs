//! `fuzz`.

mod proof;

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use catalogue::results;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use conformance_spec::model::{IndexType, Storage};
use engines::{Adapter, Release, interrupt};
use fuzz::{
    Campaign, Cause, FoundFault, Op, Scope, Source, Summary, Verifier,
    triage::{Replays, Triage, is_catalogued},
};
use harness::{
    baseline::{Baseline, KnownFailure},
    corpus::{self, Corpus},
    drive::{self, Parties},
    output,
    record::Outcome,
};
use reference_impl::filter;

use super::{
    Exit, command_line, complain,
    options::{ADAPTER_HELP, Jobs, REFERENCE, Timeout, reference, seconds},
    print, progress,
};
use crate::{
    escape::printable,
    render::{
        fuzz::{self as render, Judged},
        style::{BOLD, paint},
    },
};

const DEFAULT_DURATION: Duration = Duration::from_secs(60);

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
    /// Do not compare the entries of each table's indexes with its rows, as `audit` does
    #[arg(long)]
    no_verify: bool,
    /// Do not try the findings on other releases, to match them with the catalogue and to say where they began
    #[arg(long)]
    no_triage: bool,
    /// Findings that match a known fault do not fail the run
    #[arg(long, conflicts_with = "no_triage")]
    only_new: bool,
    /// Play the cases in this file or folder in place of random histories, and shrink and match what fails
    #[arg(long = "vectors", alias = "from", value_name = "PATH", conflicts_with_all = ["seed", "index", "op"])]
    from: Option<PathBuf>,
    /// Write each finding's cause, its known fault and when it was found to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// One seed gives the same histories on every machine
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How long to search [default: 60, or no bound with --histories or --vectors]
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Stop after this many histories
    #[arg(long, value_name = "N")]
    histories: Option<u64>,
    /// Where each finding is saved, as a case and as a Python script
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
    let (source, mut inputs) = source(args)?;
    inputs.extend(args.baseline.clone().filter(|_| !args.update_baseline));
    output::check(
        args.baseline.as_deref().filter(|_| args.update_baseline).into_iter().chain(args.json.as_deref()),
        &Vec::from_iter(inputs.iter().map(PathBuf::as_path)),
    )?;
    let given = if let Source::Cases(cases) = &source { Some(cases.clone()) } else { None };
    let adapter = args.timeout.open(args.writer.as_ref().unwrap_or(&args.adapter))?;
    let reader = args.reader.as_ref().map(|name| args.timeout.open(name)).transpose()?;
    let is_lance = |adapter: &Adapter| adapter.hello.storage == Storage::Lance;
    ensure!(
        reader.iter().all(|reader| is_lance(reader) && is_lance(&adapter)),
        "--writer and --reader must both use Lance's files"
    );
    let verifier = (is_lance(&adapter) && !args.no_verify).then(|| Verifier::new(args.timeout.limits())).transpose();
    let verifier = match verifier {
        // It is an addition, and a machine that cannot install pylance can still search. A given case may need it.
        Err(cause) if args.from.is_none() => {
            complain(&format!("the tables are not verified: {cause:#}"));
            None
        }
        verifier => verifier?,
    };
    let baseline = baseline.unwrap_or_else(|| Baseline::empty((&adapter.hello).into()));

    let start = Instant::now();
    let summary = search(args, source, &adapter, reader.as_ref(), verifier.as_ref());
    let elapsed = start.elapsed();
    let mut findings: Vec<&FoundFault> = summary.findings.values().collect();
    findings.sort_by_key(|finding| finding.problem.symptom);
    let parties = Vec::from_iter([&adapter].into_iter().chain(&reader));
    let goes_by_faults = !args.no_triage && parties.iter().copied().all(is_catalogued);
    let triages = triage(args, parties, verifier.as_ref(), &findings)?;
    let judge = |(finding, triage)| judge(finding, triage, &baseline, goes_by_faults, args);
    let mut judged: Vec<Judged> = findings.into_iter().zip(triages).map(judge).collect();

    print(&render::findings(&judged))?;
    judged.iter().try_for_each(save_if_new)?;
    if let Some(path) = &args.json {
        output::write_json(path, &render::as_json(&summary, &judged))?;
    }
    let origin = args.from.as_ref().map_or(format!("seed {}", args.seed), |path| path.display().to_string());
    let read_by = reader.as_ref().map_or_else(String::new, |reader| format!(" read by {}", reader.release()));
    let title = paint(BOLD, printable(&format!("{}{read_by}, {origin}", adapter.release())));
    print(&format!(
        "{title}: {}\n{}",
        render::progress(&summary, elapsed),
        render::caveats(&summary, &judged, is_lance(&adapter) && !args.no_triage)
    ))?;
    if args.writer.is_none() && args.adapter == REFERENCE {
        print("  Only the reference was tested. Name an engine with --adapter.\n")?;
    }

    judged.retain(|it| it.accepted.is_none() && !(args.only_new && it.fault().is_some()));
    if let Some(path) =
        args.baseline.as_ref().filter(|path| args.update_baseline && !(judged.is_empty() && path.exists()))
    {
        let advice = if judged.is_empty() { "It lists nothing." } else { "Give each new cause its reason there." };
        Baseline::change(path, &(&adapter.hello).into(), |baseline| {
            for new in judged.drain(..) {
                let group = baseline.group(new.fault().map(results::as_reason));
                baseline.failures[group].causes.extend(spellings(new.finding, new.triage.as_ref()).into_iter().take(1));
            }
        })?;
        print(&format!("Updated {}. {advice}\n", path.display()))?;
    }
    proof::check_end(&summary, !judged.is_empty())?;
    if !judged.is_empty() {
        return Ok(Exit::Findings);
    }
    match given {
        Some(cases) => proof::check_given(&summary, &cases, &mut Parties::new(&adapter, reader.as_ref()))?,
        None => proof::check_random(&summary, &args.op)?,
    }
    Ok(Exit::Clean)
}

/// With the files that it has read.
fn source(args: &Args) -> Result<(Source, Vec<PathBuf>)> {
    let Some(path) = &args.from else {
        let scope = Scope { index_types: args.index.clone(), ops: args.op.clone(), ..Scope::default() };
        return Ok((Source::Random { seed: args.seed, scope: scope.into() }, Vec::new()));
    };
    let corpus = Corpus::load(Some(path), filter::check)?;
    let files = corpus.files().map(Path::to_owned).collect();
    let cases = Vec::from_iter(corpus.entries.into_iter().map(|entry| entry.case));
    // The reference's answers take the place of a case's own, which must not go unsaid where they differ.
    let reference = reference()?;
    for case in &cases {
        ensure!(
            case.needed_proposals().is_empty(),
            "{}: `{}` needs a proposal, which the reference lacks",
            path.display(),
            case.id
        );
        let is_disputed = drive::case(case, &mut Parties::new(&reference, None)).outcome() == Outcome::Fail;
        ensure!(!is_disputed, "{}: the reference fails `{}`; `run --vectors` shows how", path.display(), case.id);
    }
    Ok((Source::Cases(cases), files))
}

fn search(
    args: &Args,
    source: Source,
    adapter: &Adapter,
    reader: Option<&Adapter>,
    verifier: Option<&Verifier>,
) -> Summary {
    let start = Instant::now();
    let show_progress = |summary: &Summary| progress::show(&render::progress(summary, start.elapsed()));
    let has_other_bound = args.histories.is_some() || args.from.is_some();
    Campaign {
        adapter,
        reader,
        inspector: &|| verifier.map(|verifier| verifier.inspector(reader.unwrap_or(adapter))),
        source,
        duration: args.seconds.unwrap_or(if has_other_bound { Duration::MAX } else { DEFAULT_DURATION }),
        most_histories: args.histories.unwrap_or(u64::MAX),
        jobs: args.jobs.count(),
        on_finding: &|finding| save(finding, &args.out, &adapter.release()),
        on_progress: &show_progress,
    }
    .run()
}

/// One for each finding.
fn triage(
    args: &Args,
    parties: Vec<&Adapter>,
    verifier: Option<&Verifier>,
    findings: &[&FoundFault],
) -> Result<Vec<Option<Triage<'static>>>> {
    if args.no_triage || findings.is_empty() {
        return Ok(findings.iter().map(|_| None).collect());
    }
    let open = |release: &Release| {
        let opened = (!interrupt::requested()).then(|| args.timeout.open(&release.name()))?;
        opened.inspect_err(|cause| complain(&format!("{cause:#}"))).ok()
    };
    Replays { parties, verifier, open: &open, jobs: args.jobs.count() }.triage(findings)
}

fn judge<'a>(
    finding: &'a FoundFault,
    triage: Option<Triage<'static>>,
    baseline: &'a Baseline,
    goes_by_faults: bool,
    args: &Args,
) -> Judged<'a> {
    let stem = args.out.join(finding.cause.slug());
    let parties = match args.writer.as_ref().zip(args.reader.as_ref()) {
        Some((writer, reader)) => vec!["interop", "--writer", writer, "--reader", reader],
        None => vec!["run", "--adapter", &args.adapter],
    };
    let replay = command_line(parties.into_iter().chain(["--vectors", &stem.with_extension("json").to_string_lossy()]));
    let spellings = spellings(finding, triage.as_ref());
    let lists_it = |entry: &KnownFailure| {
        spellings.iter().any(|it| entry.causes.contains(it) || entry.cases.contains_key(&Cause::case_id(it)))
    };
    // An entry that names a fault is no excuse for what is another, or could not be compared.
    let accepted = baseline.failures.iter().find(|entry| match results::of_reason(entry).filter(|_| goes_by_faults) {
        Some(named) => triage.as_ref().and_then(|triage| triage.fault).is_some_and(|fault| fault.id == named.id),
        None => lists_it(entry),
    });
    let listed = baseline.failures.iter().find(|entry| lists_it(entry));
    Judged { finding, accepted, listed, triage, stem, replay }
}

/// As a baseline lists its cause, the fullest first. Another fault must not be accepted by that of the known one.
fn spellings(finding: &FoundFault, triage: Option<&Triage>) -> Vec<String> {
    match triage.and_then(|triage| triage.stray.as_ref()) {
        Some(_) => vec![format!("shrunk into {}", finding.cause)],
        None => finding.cause.spellings(),
    }
}

fn save_if_new(judged: &Judged) -> Result<()> {
    let (file, text) = match (judged.stray(), &judged.triage) {
        (Some((case, file)), _) => (file, corpus::to_text(case)?),
        (None, Some(triage)) if triage.fault.is_none() => {
            (judged.stem.with_extension("toml"), render::draft(judged.finding, triage))
        }
        _ => return Ok(()),
    };
    if file.exists() { Ok(()) } else { output::write(&file, text.as_bytes()) }
}

/// A cause that an earlier run saved keeps its files, which the user may have edited.
fn save(finding: &FoundFault, folder: &Path, engine: &Release) -> Result<()> {
    let file = |extension| folder.join(finding.cause.slug()).with_extension(extension);
    if file("json").exists() {
        return Ok(());
    }
    // The case is the finding, and a machine with no Python can still search.
    let script = |engine| engines::python::script(&finding.case, engine);
    let of_lancedb = engine.is_of("lancedb").then(|| script("lancedb").ok()).flatten();
    match of_lancedb.map_or_else(|| script(engines::PYLANCE), Ok) {
        Ok(script) => output::write(&file("py"), script.as_bytes())?,
        Err(cause) => complain(&format!("{cause:#}")),
    }
    output::write(&file("json"), corpus::to_text(&finding.case)?.as_bytes())
}

//! `measure`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use audit::releases::{DIGEST, Known};
use catalogue::{
    Catalogue, Trial,
    checkout::{Checkout, Unexplained},
    probe,
    results::trial_of,
};
use conformance_spec::wording::count;
use engines::Release;
use harness::{output, record::Record, verdict::Tally};

use super::{
    Exit,
    faults::open_subject,
    options::{Jobs, Timeout},
    print,
};
use crate::{
    escape::{on_one_line, printable},
    render::faults_page,
};

/// The engines whose releases can be installed on demand.
const INSTALLABLE: [&str; 3] = ["pylance", "lancedb", "lancedb-node"];

/// In a checkout: run real releases, and rewrite the catalogue of faults
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance measure pylance@16.0.0       add a release
  lance-conformance measure                      measure every release of pylance and LanceDB again
  lance-conformance measure --check --probes     confirm a sample
  lance-conformance measure --no-run             after an edit of a fault's words")]
pub struct Args {
    /// The adapters to run [default: each release of pylance and LanceDB in faults/releases/measured.toml]
    #[arg(value_name = "A")]
    adapters: Vec<String>,
    /// Enter these results of `run --json` or `interop --json`, and run only the adapters that are named
    #[arg(long, value_name = "FILE", num_args = 1..)]
    results: Vec<PathBuf>,
    /// Run nothing, and only rewrite the files that follow from the catalogue
    #[arg(long, conflicts_with = "adapters")]
    no_run: bool,
    /// Run only the few cases that `faults --adapter` runs, and those of lines that were added by hand
    #[arg(long)]
    probes: bool,
    /// Write nothing, and exit 1 if a file would change
    #[arg(long)]
    check: bool,
    /// The root of the checkout
    #[arg(long, value_name = "DIR", default_value = ".")]
    checkout: PathBuf,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let mut checkout = Checkout::read(&args.checkout)?;
    let faults = checkout.catalogue.faults.clone();
    let is_probe = probe::is_probe_of(&faults.iter().collect::<Vec<_>>());
    // A sample must give the same files every time.
    let is_sampled = |trial, case: &str| is_probe(trial, case) && !faults.iter().any(|fault| fault.varies(case));
    let mut needs_work = false;
    for path in &args.results {
        needs_work |= enter(&mut checkout, Record::read(path)?).context(path.display().to_string())?;
    }
    needs_work |= settle(&mut checkout)?;
    for name in adapters(args, &checkout.catalogue) {
        let subject = open_subject(&name, None, &checkout.catalogue, &args.timeout, &args.jobs)?;
        let identity = subject.adapter.release();
        let is_known = checkout.catalogue.releases.find(&identity.name()).is_some();
        ensure!(is_known || !args.probes, "{identity} is new to the catalogue, so measure it without --probes");
        for record in subject.run(|trial, case| !args.probes || is_sampled(trial, case))? {
            needs_work |= enter(&mut checkout, record)?;
        }
        needs_work |= settle(&mut checkout)?;
        // A later release that cannot be installed must not cost the work that is done.
        if !args.check {
            rewrite(&checkout, false)?;
        }
    }
    let is_stale = rewrite(&checkout, args.check)? && args.check;
    Ok(if is_stale || needs_work { Exit::Findings } else { Exit::Clean })
}

fn adapters(args: &Args, catalogue: &Catalogue) -> Vec<String> {
    if args.no_run || !args.adapters.is_empty() || !args.results.is_empty() {
        return args.adapters.clone();
    }
    catalogue.releases.all().iter().filter(|it| INSTALLABLE.contains(&it.engine.as_str())).map(Release::name).collect()
}

/// Whether a failure is left without a fault, though its release has a baseline.
fn enter(checkout: &mut Checkout, record: Record) -> Result<bool> {
    let (title, tally, trial) =
        (record.title(), Tally::of(&record.cases), trial_of(&record, &checkout.catalogue.releases));
    let (release, unexplained) = checkout.enter(record)?;
    let left = if unexplained.is_empty() { String::new() } else { format!("; {} fit no fault", unexplained.len()) };
    print(&format!("{}\n", on_one_line(&format!("{title}: {tally}{left}"))))?;
    let must_be_explained = trial != Trial::Frozen && checkout.has_baseline(&release) && !unexplained.is_empty();
    if must_be_explained {
        let line = |it: &Unexplained| printable(&format!("  {:?} = {{ {:?} = [] }}\n", it.case, it.fingerprint));
        let lines: String = unexplained.iter().map(line).collect();
        let table = if trial == Trial::Alone { "alone" } else { "cases" };
        print(&format!(
            "Add each to [measured.{table}] of its fault, and measure that release again with --probes:\n{lines}"
        ))?;
    }
    Ok(must_be_explained)
}

/// Whether a release that was added may have a fault that it is not listed under.
fn settle(checkout: &mut Checkout) -> Result<bool> {
    let doubts = checkout.settle_added()?;
    for (release, fault) in &doubts {
        print(&format!(
            "{release} may still have {fault}: its cases are unsupported there, or fail in another way.\n"
        ))?;
    }
    Ok(!doubts.is_empty())
}

/// Whether any file was not as it should be.
fn rewrite(checkout: &Checkout, only_tells: bool) -> Result<bool> {
    let digest = serde_json::to_string_pretty(&Known::digest(&checkout.catalogue)?)? + "\n";
    let stale =
        checkout.stale_files([("docs/lance-faults.md", faults_page::render(&checkout.catalogue)), (DIGEST, digest)])?;
    for (path, text) in &stale {
        match only_tells {
            true => print(&format!("would change: {}\n", on_one_line(&path.to_string_lossy())))?,
            false => output::write(path, text.as_bytes())?,
        }
    }
    if !stale.is_empty() && !only_tells {
        print(&format!("Wrote {}.\n", count(stale.len(), "file")))?;
    }
    Ok(!stale.is_empty())
}

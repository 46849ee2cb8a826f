//! `bundle`.

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    sync::{Mutex, PoisonError},
};

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::{
    model::{Step, Storage},
    wording::{clip, count},
};
use harness::{bundle, corpus::Entry, drive::Parties, grade::Grader, output, record::Outcome, text};

use super::{
    Exit,
    options::{Jobs, Timeout, Vectors},
    print, progress,
};
use crate::{escape::printable, render::run};

const INDEX: &str = "tables.jsonl";

/// Write real tables with their queries and answers, for a reader to test on
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lance-conformance bundle --out bundle --writer pylance@15.0.0 ownership/")]
pub struct Args {
    /// Only the cases whose id starts with one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// What writes the tables
    #[arg(long, value_name = "A", default_value = "pylance@15.0.0")]
    writer: String,
    #[command(flatten)]
    vectors: Vectors,
    #[command(flatten)]
    jobs: Jobs,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let (corpus, out) = (args.vectors.load_matching(&args.filters)?, &args.out);
    let mut entries = corpus.select(&args.filters)?;
    entries
        .retain(|entry| entry.suits_one_party() && entry.case.steps.iter().any(|step| matches!(step, Step::Query(_))));
    ensure!(!entries.is_empty(), "none of these cases queries a table; function cases are in vectors/functions.jsonl");
    let is_free = !out.exists() || fs::read_dir(out).is_ok_and(|mut held| held.next().is_none());
    ensure!(is_free, "{}: exists already, and is no empty folder", out.display());
    let writer = args.timeout.open(&args.writer)?;
    ensure!(writer.hello.storage == Storage::Lance, "`{}` writes no Lance tables", args.writer);

    // The bundle appears whole or not at all.
    let destination = out.canonicalize().or_else(|_| std::path::absolute(out))?;
    let staging = output::staging_beside(&destination)?;
    let folder = staging.path().join("bundle");
    fs::create_dir(&folder).with_context(|| out.display().to_string())?;
    let vectors = Mutex::new(BTreeMap::new());
    progress::count("writing tables", &format!("of {}", count(entries.len(), "case")));
    let write = |entry: &Entry, parties: &mut Parties| {
        let (written, observed) = bundle::write(&entry.case, &folder, &table_name(&entry.case.id), parties);
        vectors.lock().unwrap_or_else(PoisonError::into_inner).insert(entry.case.id.clone(), written);
        observed
    };
    let grader = Grader::of(&writer, args.jobs.count());
    let record = grader.grade(&entries, write, |_| progress::add(1));
    let broke = record.cases.iter().find(|case| case.outcome == Outcome::Error);
    if let Some(why) = record.stopped_because.as_ref().or(broke.and_then(|case| case.reason.as_ref())) {
        bail!("nothing was written: {why}");
    }
    let vectors: Vec<_> =
        vectors.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().flatten().collect();
    let reasons = run::unsupported_reasons(&record).into_iter();
    let left_out: String = reasons
        .map(|(why, cases)| format!("  left out {}: {}\n", count(cases.len(), "case"), clip(&why, 110)))
        .collect();
    ensure!(!vectors.is_empty(), "nothing was written, since the writer took no case:\n{}", left_out.trim_end());
    output::write(&folder.join(INDEX), text::json_lines(&vectors)?.as_bytes())?;
    fs::rename(&folder, &destination).with_context(|| out.display().to_string())?;

    let doubtful = vectors.iter().filter(|vector| !vector.writer_passes).count();
    let (tables, index) = (count(vectors.len(), "table"), out.join(INDEX));
    print(&printable(&format!(
        "Wrote {tables}, listed in {}. The writer itself fails on {doubtful}.\n{left_out}",
        index.display()
    )))?;
    Ok(Exit::Clean)
}

/// Safe as a file name whatever the id, and the same in every bundle.
fn table_name(id: &str) -> String {
    let plain = id.chars().take(100).map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' });
    format!("{}-{}", plain.collect::<String>(), &text::digest(id)[..8])
}

//! `regen`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use conformance_spec::{model::FunctionVector, wording::count};
use engines::interrupt;
use harness::{
    corpus::{self, Checks, Corpus},
    drive::{self, Parties},
    files, output,
    record::Outcome,
    regen::{Plan, Regen, Rewrite, checkout},
    text,
};
use reference_impl::filter;

use super::{
    Exit, complain,
    options::{REFERENCE, Timeout},
    print, progress,
    reports::Reports,
};
use crate::{escape::on_one_line, render::regen as render};

/// The function cases, expanded, for those who do without the runner.
const FUNCTIONS: &str = "functions.jsonl";

/// Fill in the answers of test cases, and check those that they have
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance regen                                     fill in new cases, and check all the others
  lance-conformance regen --check --vectors my-cases/
  lance-conformance regen --adapter pylance@15.0.0 details/   capture the missing answers from a release
  lance-conformance regen --accept recovery/                  after a deliberate change of a rule

Exit codes:
  0  every answer holds, or was written
  1  a conflict; with --check, also something to write
  2  bad input, or a missing answer that cannot be given; nothing was written")]
pub struct Args {
    /// Only the cases whose id starts with one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Write nothing, and exit 1 if anything would change
    #[arg(long)]
    check: bool,
    /// Also rewrite the derived answers that have changed; with --adapter, the captured ones
    #[arg(long)]
    accept: bool,
    /// Take the answers from this implementation, and record that they were captured from it
    #[arg(long, value_name = "A", default_value = "reference")]
    adapter: String,
    /// A file or folder of cases [default: ./vectors; if there is none, --check takes the built-in cases]
    #[arg(long, value_name = "PATH")]
    vectors: Option<PathBuf>,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let path = args.vectors.as_deref().or(Some(Path::new("vectors")).filter(|folder| folder.is_dir()));
    ensure!(
        path.is_some() || args.check,
        "there is no ./vectors to rewrite; run this in a checkout, or give a file of yours as --vectors FILE"
    );
    let root = path.and_then(checkout::around);
    let differences = root.as_deref().map(checkout::differences).unwrap_or_default();
    ensure!(
        differences.is_empty(),
        "this checkout's spec differs from the one that this program was built from, in {}. Its answers would be those \
         of the other spec, so nothing was checked or written. Use `cargo run -p runner -- regen` in the checkout",
        differences.join(", ")
    );
    let checks = Checks { takes_drafts: true, ..Checks::new(filter::check) };
    // The list of function cases is checked whole, whatever the filters.
    let corpus = Corpus::load_some(path, checks, |it| it.is_call || corpus::matches(&args.filters, &it.id))?;
    let (entries, captures) = (corpus.select(&args.filters)?, args.adapter != REFERENCE);
    let adapter = args.timeout.open(&args.adapter)?;
    progress::count(&format!("on {}", args.adapter), &format!("of {}", count(entries.len(), "case")));
    let regen = Regen { corpus: &corpus, checks, adapter: &adapter, captures, accepts: args.accept };
    let mut plan = regen.plan(&entries, &|| progress::add(1))?;
    if !plan.undefined.is_empty() {
        plan.undefined.iter().for_each(|(id, why)| complain(&on_one_line(&format!("{id}: {why}"))));
        bail!(
            "{} has no answer for {}, so nothing was written. Write `expect` yourself, or capture it with --adapter",
            args.adapter,
            count(plan.undefined.len(), "case")
        );
    }
    ensure!(plan.unchecked < entries.len(), "{} supports none of these cases, so nothing was checked", args.adapter);
    // A conflict's answer may be the wrong one, and must not spread.
    if plan.conflicts.is_empty() {
        plan.rewrites.extend(functions(&plan, &corpus, path, root.as_deref())?);
    }
    ensure!(!interrupt::requested(), "interrupted; nothing was written");

    let mut reports = Reports::default();
    if !args.check {
        output::check(plan.rewrites.iter().map(|rewrite| rewrite.file.as_path()), &[])?;
        plan.rewrites.iter().for_each(|rewrite| reports.note(output::write(&rewrite.file, rewrite.new.as_bytes())));
    }
    print(&render::changes(&plan, &corpus))?;
    if captures {
        print(&render::doubts(&contradicted_by_the_reference(&plan)?))?;
    }
    print(&render::summary(&plan, entries.len(), args.check, captures))?;
    let is_clean = plan.conflicts.is_empty() && (plan.rewrites.is_empty() || !args.check);
    Ok(reports.exit(if is_clean { Exit::Clean } else { Exit::Findings }))
}

/// The new text of the expanded function cases, if the folder keeps them and they are stale.
fn functions(plan: &Plan, corpus: &Corpus, folder: Option<&Path>, root: Option<&Path>) -> Result<Option<Rewrite>> {
    let file = folder.unwrap_or(Path::new("")).join(FUNCTIONS);
    let old = match folder {
        None => corpus::built_in_file(FUNCTIONS).unwrap_or_default().to_owned(),
        Some(_) if file.is_file() => files::read_text(&file, 256 << 20)?,
        Some(folder) if folder.canonicalize().ok() == root.map(|root| root.join("vectors")) => String::new(),
        Some(_) => return Ok(None),
    };
    let new = text::json_lines(plan.cases(corpus).filter_map(FunctionVector::of))?;
    Ok((old != new).then_some(Rewrite { file, old, new }))
}

fn contradicted_by_the_reference(plan: &Plan) -> Result<Vec<&str>> {
    let reference = super::options::reference()?;
    let mut parties = Parties::new(&reference, None);
    let cases = plan.revisions.iter().map(|revision| &revision.case);
    Ok(cases
        .filter(|case| drive::case(case, &mut parties).outcome() == Outcome::Fail)
        .map(|case| case.id.as_str())
        .collect())
}

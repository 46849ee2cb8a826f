//! `regen`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use conformance_spec::wording::count;
use harness::{corpus::Corpus, output, regen};
use reference_impl::filter;
use similar::TextDiff;

use super::{Exit, print};
use crate::{
    engines,
    escape::printable,
    render::{
        run,
        style::{BAD, indented, paint},
    },
};

/// Rewrite the answers that the reference generated, and report any other that it contradicts
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lance-conformance regen\n  lance-conformance regen --check --vectors my-cases/")]
pub struct Args {
    /// Write nothing, and exit 1 if anything would change
    #[arg(long)]
    check: bool,
    /// A file or folder of cases [default: ./vectors; if there is none, --check takes the built-in cases]
    #[arg(long, value_name = "PATH")]
    vectors: Option<PathBuf>,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let path = args.vectors.as_deref().or(Some(Path::new("vectors")).filter(|folder| folder.is_dir()));
    ensure!(
        path.is_some() || args.check,
        "there is no ./vectors to rewrite; run this in a checkout, or give --vectors"
    );
    let corpus = Corpus::load(path, filter::check)?;
    let plan = regen::plan(&corpus, &engines::reference()?)?;
    ensure!(!harness::interrupt::requested(), "interrupted; nothing was written");
    for rewrite in &plan.rewrites {
        let name = rewrite.file.display().to_string();
        let diff = TextDiff::from_lines(&rewrite.old, &rewrite.new).unified_diff().header(&name, &name).to_string();
        print(&indented(&diff.lines().map(printable).collect::<Vec<_>>()))?;
        if !args.check {
            output::write(&rewrite.file, rewrite.new.as_bytes())?;
        }
    }
    for conflict in &plan.conflicts {
        let source =
            corpus.find(&conflict.id).map(|entry| format!("{}; source: {}", entry.file.display(), entry.case.source));
        let heading = printable(&format!("{} ({})", conflict.id, source.unwrap_or_default()));
        print(&format!(
            "{} {heading}\n{}",
            paint(BAD.bold(), "CONFLICT"),
            indented(&run::explanation(conflict, usize::MAX))
        ))?;
    }
    let verb = if args.check { "would change" } else { "changed" };
    let (cases, files) = (count(corpus.entries.len(), "case"), count(plan.rewrites.len(), "file"));
    print(&format!("{cases} checked, {files} {verb}, {}\n", count(plan.conflicts.len(), "conflict")))?;
    if !plan.conflicts.is_empty() {
        print("The answer of a conflict is left as it is: either it or the reference is wrong.\n")?;
    }
    let is_clean = plan.conflicts.is_empty() && (plan.rewrites.is_empty() || !args.check);
    Ok(if is_clean { Exit::Clean } else { Exit::Findings })
}

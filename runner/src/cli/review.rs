//! `review`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use harness::output;
use review::{Review, Severity, Side};

use super::{Exit, options::Timeout, progress, reports::Reports};
use crate::render::review as render;

/// Review a change to the format: what is compatible, what is risky, and what breaks
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance review pylance@14.0.3 pylance@15.0.0
  lance-conformance review old/protos new/protos
  lance-conformance review main . --markdown review.md")]
pub struct Args {
    /// An engine, named as for --adapter. Or files: a folder of .proto files, a checkout of Lance or of this project, or
    /// a git revision of the current repository
    old: PathBuf,
    /// Likewise
    new: PathBuf,
    /// Write a report for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Exit 1 on a risky change too
    #[arg(long)]
    deny_risky: bool,
    /// Show changed comments, and long lists and diffs in full
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn execute(args: &Args) -> Result<Exit> {
    output::check(args.markdown.as_deref(), &[])?;
    let review = compare(args)?;
    let mut reports = Reports::default();
    reports.write(&args.markdown, |path| output::write(path, render::markdown(&review, args.all).as_bytes()));
    reports.print(&render::terminal(&review, args.all));
    let least_denied = if args.deny_risky { Severity::Risky } else { Severity::Breaking };
    Ok(reports.exit(if review.worst() >= Some(least_denied) { Exit::Findings } else { Exit::Clean }))
}

fn compare(args: &Args) -> Result<Review> {
    let engine = |side| Path::to_str(side).filter(|name| engines::is_name(name) && !Side::exists(side));
    match (engine(&args.old), engine(&args.new)) {
        (None, None) => {
            progress::show("comparing the files, and decoding the golden bytes under both sides");
            review::of_files(&args.old, &args.new)
        }
        (Some(old), Some(new)) => {
            let (old, new) = (args.timeout.open(old)?, args.timeout.open(new)?);
            progress::show("building and reading each type of index with both engines");
            review::of_engines(&old, &new, args.timeout.limits())
        }
        (Some(name), None) | (None, Some(name)) => {
            bail!("`{name}` is an engine, and the other side is none; give two engines, or two sets of files")
        }
    }
}

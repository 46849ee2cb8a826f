//! `review`.

use std::path::PathBuf;

use anyhow::Result;
use harness::output;
use review::{Review, Severity, Side};

use super::{Exit, reports::Reports};
use crate::render::review as render;

/// Review a change to the format: what is compatible, what is risky, and what breaks
#[derive(clap::Args)]
#[command(after_help = "Examples:
  lance-conformance review old/protos new/protos
  lance-conformance review main . --markdown review.md")]
pub struct Args {
    /// A folder of .proto files, a checkout of Lance or of this project, or a git revision of the current repository
    old: PathBuf,
    /// Likewise
    new: PathBuf,
    /// Write a report for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Exit 1 on a risky change too
    #[arg(long)]
    deny_risky: bool,
    /// Show long lists and diffs in full
    #[arg(long)]
    all: bool,
}

pub fn execute(args: &Args) -> Result<Exit> {
    output::check(args.markdown.as_deref(), &[])?;
    let review = Review::of(&Side::load(&args.old)?, &Side::load(&args.new)?)?;
    let mut reports = Reports::default();
    reports.write(&args.markdown, |path| output::write(path, render::markdown(&review, args.all).as_bytes()));
    reports.print(&render::terminal(&review, args.all));
    let least_denied = if args.deny_risky { Severity::Risky } else { Severity::Breaking };
    Ok(reports.exit(if review.worst() >= Some(least_denied) { Exit::Findings } else { Exit::Clean }))
}

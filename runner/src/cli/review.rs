//! `review`.

use std::path::PathBuf;

use anyhow::Result;
use harness::files;
use review::{Review, Severity, Side};

use super::{Exit, print};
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
    let review = Review::of(&Side::load(&args.old)?, &Side::load(&args.new)?)?;
    if let Some(path) = &args.markdown {
        files::write_atomically(path, render::markdown(&review, args.all).as_bytes())?;
    }
    print(&render::terminal(&review, args.all))?;
    let least_denied = if args.deny_risky { Severity::Risky } else { Severity::Breaking };
    Ok(if review.worst() >= Some(least_denied) { Exit::Findings } else { Exit::Clean })
}

//! `gate-check`.

use std::path::PathBuf;

use anyhow::Result;
use harness::output;
use review::gate_check::GateCheck;

use super::{Exit, print};
use crate::render::gate_check;

/// Show where each way to record a wrapped index's version goes wrong
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lance-conformance gate-check --up-to 10

The cases are properties of the schemes and not faults of an implementation, so the exit code is 0.")]
pub struct Args {
    /// The highest version and ceiling to try
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(i32).range(1..=20))]
    up_to: i32,
    /// Write the tables as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let check = GateCheck::run(args.up_to);
    if let Some(path) = &args.markdown {
        output::write(path, gate_check::markdown(&check).as_bytes())?;
    }
    print(&gate_check::terminal(&check))?;
    Ok(Exit::Clean)
}

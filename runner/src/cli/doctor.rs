//! `doctor`.

use anyhow::Result;
use harness::doctor::{self, Health};

use super::{
    Exit,
    options::{ADAPTER_HELP, Helper, Timeout},
    print,
};
use crate::{
    escape::printable,
    render::style::{BAD, GOOD, WARN, paint},
};

/// Try all that an adapter declares, and say what is wrong
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lance-conformance doctor --adapter 'exec:python my_adapter.py'")]
pub struct Args {
    #[arg(long, value_name = "A", default_value = "reference", help = ADAPTER_HELP)]
    adapter: String,
    #[command(flatten)]
    helper: Helper,
    #[command(flatten)]
    timeout: Timeout,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let adapter = args
        .timeout
        .open(&args.adapter)
        .map_err(|cause| anyhow::anyhow!("{cause:#}\n\n{}", doctor::HANDSHAKE_ADVICE))?;
    let helper = args.helper.open_for(&adapter, &args.timeout)?;
    let handshake = format!("handshake: {}, with {} storage", adapter.release(), adapter.hello.storage);
    let checks: Vec<_> =
        [(Health::Good, handshake)].into_iter().chain(doctor::examine(&adapter, helper.as_ref())?).collect();
    for (health, message) in &checks {
        let mark = match health {
            Health::Good => paint(GOOD, "ok   "),
            Health::Limited => paint(WARN, "note "),
            Health::Wrong => paint(BAD.bold(), "WRONG"),
        };
        print(&format!("{mark} {}\n", printable(message).replace('\n', "\n      | ")))?;
    }
    Ok(if checks.iter().any(|(health, _)| *health == Health::Wrong) { Exit::Findings } else { Exit::Clean })
}

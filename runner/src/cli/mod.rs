//! The command line: one module a command.

mod audit;
mod bundle;
mod doctor;
mod explain;
mod export;
mod faults;
mod freeze;
mod fuzz;
mod gate_check;
mod grading;
pub mod help;
mod inspect;
mod interop;
mod list;
mod matrix;
mod measure;
mod options;
mod progress;
mod queries;
mod regen;
mod reports;
mod requests;
mod review;
mod run;
mod tables;
mod upgrade;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::{
    escape::printable,
    render::style::{BAD, paint},
};

const NAME: &str = "lance-conformance";

/// How a command ended. Scripts rely on the numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    Findings = 1,
    CouldNotRun = 2,
}

/// A conformance suite for the index layer of the Lance table format
#[derive(Parser)]
#[command(name = NAME, version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Faults(faults::Args),
    List(list::Args),
    Explain(explain::Args),
    Regen(regen::Args),
    Measure(measure::Args),
    Bundle(bundle::Args),
    Interop(interop::Args),
    Matrix(matrix::Args),
    Review(review::Args),
    GateCheck(gate_check::Args),
    Inspect(inspect::Args),
    Audit(audit::Args),
    Upgrade(upgrade::Args),
    Fuzz(fuzz::Args),
    Export(export::Args),
    Freeze(freeze::Args),
    Doctor(doctor::Args),
    Requests(requests::Args),
    /// Answer the adapter protocol on stdin and stdout, as the reference
    Serve,
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(lance-conformance completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn command() -> clap::Command {
    help::grouped(Cli::command())
}

/// Runs the program on the arguments of the process.
pub fn main() -> ExitCode {
    help::refuse_mistyped(command(), &Vec::from_iter(std::env::args_os()));
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    if !matches!(cli.command, Some(Command::Serve)) {
        progress::start();
    }
    let outcome = execute(cli.command.unwrap_or(Command::Run(cli.run)));
    progress::stop();
    let exit = outcome.unwrap_or_else(|cause| {
        complain(&format!("{cause:#}"));
        Exit::CouldNotRun
    });
    ExitCode::from(exit as u8)
}

fn execute(command: Command) -> Result<Exit> {
    match command {
        Command::Run(args) => run::execute(&args),
        Command::Faults(args) => faults::execute(&args),
        Command::Measure(args) => measure::execute(&args),
        Command::List(args) => list::execute(&args),
        Command::Explain(args) => explain::execute(&args),
        Command::Regen(args) => regen::execute(&args),
        Command::Bundle(args) => bundle::execute(&args),
        Command::Interop(args) => interop::execute(&args),
        Command::Matrix(args) => matrix::execute(&args),
        Command::Review(args) => review::execute(&args),
        Command::GateCheck(args) => gate_check::execute(&args),
        Command::Inspect(args) => inspect::execute(&args),
        Command::Audit(args) => audit::execute(&args),
        Command::Upgrade(args) => upgrade::execute(&args),
        Command::Fuzz(args) => fuzz::execute(&args),
        Command::Export(args) => export::execute(&args),
        Command::Freeze(args) => freeze::execute(&args),
        Command::Doctor(args) => doctor::execute(&args),
        Command::Requests(args) => requests::execute(&args),
        Command::Serve => {
            conformance_spec::model::serve(&mut reference_impl::Reference::default())?;
            Ok(Exit::Clean)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), NAME, &mut script);
            print(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Clean)
        }
    }
}

/// Writes to stdout. A reader that has left, as `head` does, changes nothing about the verdict.
fn print(text: &str) -> Result<()> {
    match progress::aside(|| anstream::stdout().write_all(text.as_bytes())) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(cause).context("stdout"))
        }
        _ => Ok(()),
    }
}

fn complain(message: &str) {
    // With stderr closed there is nobody left to tell.
    let _ = progress::aside(|| writeln!(anstream::stderr(), "{} {}", paint(BAD.bold(), "error:"), printable(message)));
}

/// A command line that the user can paste, in the form in which they started this one.
fn command_line<S: AsRef<str>>(arguments: impl IntoIterator<Item = S>) -> String {
    let is_under_cargo = std::env::var("CARGO_PKG_NAME").is_ok_and(|package| package == env!("CARGO_PKG_NAME"));
    let program = if is_under_cargo { "cargo run -p runner --" } else { NAME };
    format!("{program} {}", printable(&shell_words::join(arguments)))
}

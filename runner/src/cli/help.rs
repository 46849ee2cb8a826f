//! The first page of help, and what a mistyped command gets.

use std::ffi::OsString;

use clap::{Command, error::ErrorKind};
use harness::corpus::Corpus;

/// Each reader's commands. The project's own upkeep comes last.
pub const GROUPS: [(&str, &[&str]); 5] = [
    ("Check my tables", &["audit", "upgrade", "inspect", "faults"]),
    (
        "Grade an implementation",
        &["run", "interop", "matrix", "explain", "list", "export", "fuzz", "doctor", "requests", "bundle"],
    ),
    ("Review a change to the format", &["review", "gate-check"]),
    ("Write test cases and their answers", &["regen", "freeze"]),
    ("Set up and maintain the suite", &["completions", "serve", "measure"]),
];

pub const ENGINES: [(&str, &str); 7] = [
    ("reference", "This project's own implementation"),
    ("pylance@15.0.0", "That release, installed on first use. Also lancedb@… and lancedb-node@…"),
    ("pylance@10..15", "For `run`: each measured release from 10 to 15"),
    ("lancedb", "What this environment has. Also pylance, lancedb-node, duckdb, lance-ray, daft"),
    ("lancedb:PYTHON", "What that interpreter has. For lancedb-node, a project's folder"),
    ("like-pylance:MODULE", "Another library with pylance's API"),
    ("exec:COMMAND", "Any adapter. The command is split as by a shell, but no shell runs"),
];

/// The names of the jobs, which people type for their commands.
const JOBS: [(&str, &str); 4] = [("grade", "run"), ("test", "run"), ("check", "audit"), ("verify", "audit")];

const END: &str = "\
With no command it runs `run`: all test cases, on the reference.
`lance-conformance COMMAND --help` has a command's options and examples.

Exit codes: 0 nothing is wrong, 1 a failure or a finding, 2 no answer or bad input.";

pub fn grouped(command: Command) -> Command {
    let style = *command.get_styles().get_header();
    let about = |name: &str| command.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
    let section = |heading: &str, lines: String| format!("{style}{heading}:{style:#}\n{lines}\n");
    let of_group = |(heading, names): &(&str, &[&str])| {
        section(heading, names.iter().map(|name| format!("  {name:13}{}\n", about(name).unwrap_or_default())).collect())
    };
    let engines =
        section("An engine (A) is one of", ENGINES.iter().map(|(name, what)| format!("  {name:21}{what}\n")).collect());
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{name}} [COMMAND] [OPTIONS]\n\n{}{engines}{END}\n",
        String::from_iter(GROUPS.iter().map(of_group))
    );
    command.help_template(template)
}

/// With no command, a word is the start of some cases' ids. One that starts none, and is like a command, was meant as that.
pub fn refuse_mistyped(mut command: Command, arguments: &[OsString]) {
    let Some(word) = arguments.get(1).and_then(|it| it.to_str()).filter(|it| !it.contains('/') && !it.starts_with('-'))
    else {
        return;
    };
    let has_own_cases = arguments.iter().any(|it| it.to_string_lossy().starts_with("--vectors"));
    let names = Vec::from_iter(command.get_subcommands().map(|it| it.get_name().to_owned()).chain(["help".to_owned()]));
    let likeness = |name: &&String| strsim::jaro(&word.to_lowercase(), name);
    let nearest =
        names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|it| *it != word && likeness(it) > 0.7);
    let of_job = JOBS.iter().find(|(job, _)| *job == word).map(|(_, command)| *command);
    let Some(nearest) = of_job.or(nearest.map(String::as_str)) else { return };
    if !has_own_cases && Corpus::built_in_part(|case| case.id.starts_with(word)).is_ok_and(|it| it.entries.is_empty()) {
        let message =
            format!("`{}` is no command, and starts no case's id; did you mean `{nearest}`?", word.escape_debug());
        command.error(ErrorKind::InvalidSubcommand, message).exit();
    }
}

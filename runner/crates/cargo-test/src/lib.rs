//! The test cases of `lance-conformance` as tests of `cargo test`. It runs the program on PATH, and links none of it.

use std::{
    collections::BTreeMap,
    fs,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use quick_junit::{Report, TestCaseStatus};

const PROGRAM: &str = "lance-conformance";
/// The test of all that belongs to no single case, such as a baseline's entry for a case that is gone.
const WHOLE_RUN: &str = "whole-run";
/// More would not fit the command line of Windows.
const MOST_NAMED: usize = 300;

type Verdicts = BTreeMap<String, Result<Completion, Failed>>;

/// One test for each case whose id starts with one of `only`, or for all. `options` are those of `lance-conformance run`.
pub fn main(options: &[&str], only: &[&str]) -> ExitCode {
    let arguments = Arguments::from_args();
    match trials(&arguments, options, only) {
        Ok(trials) => libtest_mimic::run(&arguments, trials).exit_code(),
        Err(cause) => {
            eprintln!("{cause:#}");
            ExitCode::FAILURE
        }
    }
}

/// One run serves all the tests that are selected.
fn trials(arguments: &Arguments, options: &[&str], only: &[&str]) -> Result<Vec<Trial>> {
    let is_of_vectors = |(before, it): &(&&str, &&str)| **before == "--vectors" || it.starts_with("--vectors");
    let vectors = [""].iter().chain(options).zip(options).filter(is_of_vectors).map(|(_, it)| it);
    let listed = Command::new(PROGRAM)
        .arg("list")
        .args(vectors)
        .args(only)
        .output()
        .context("lance-conformance is not on PATH")?;
    ensure!(listed.status.success(), String::from_utf8_lossy(&listed.stderr).into_owned());
    let listed = String::from_utf8(listed.stdout)?;
    let cases = listed.lines().filter_map(|line| line.split(' ').next()).filter(|id| id.contains('/'));
    let names = Vec::from_iter(cases.chain([WHOLE_RUN]));
    let is_selected = |name: &&str| !arguments.list && !arguments.is_filtered_out(&Trial::test(*name, || Ok(())));
    let selected = Vec::from_iter(names.iter().copied().filter(is_selected));
    let filters = if selected.len() > MOST_NAMED || selected.contains(&WHOLE_RUN) { only } else { &selected };
    let mut verdicts = if selected.is_empty() { Verdicts::new() } else { run(options, filters)? };
    let trial = |name: &str| {
        let verdict = match name {
            // It comes last, so only what belongs to no case is left.
            WHOLE_RUN => {
                std::mem::take(&mut verdicts).into_values().find(Result::is_err).or(Some(Ok(Completion::Completed)))
            }
            case => verdicts.remove(case),
        };
        Trial::ignorable_test(name, || verdict.unwrap_or_else(|| Err("not run".into())))
    };
    Ok(names.into_iter().map(trial).collect())
}

fn run(options: &[&str], filters: &[&str]) -> Result<Verdicts> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("junit.xml");
    let finished = Command::new(PROGRAM).arg("run").args(options).arg("--junit").arg(&file).args(filters).output()?;
    let complaint = String::from_utf8_lossy(&finished.stderr).into_owned();
    ensure!(file.exists(), complaint);
    let report = Report::deserialize_from_str(&fs::read_to_string(file)?)?;
    let verdict = |name: &str, status| match status {
        TestCaseStatus::Success { .. } => Ok(Completion::Completed),
        TestCaseStatus::Skipped { message, .. } => Ok(Completion::ignored_with(message.as_deref().unwrap_or_default())),
        TestCaseStatus::NonSuccess { message, description, .. } => Err(format!(
            "{name}: {}\n{}",
            message.as_deref().unwrap_or_default(),
            description.as_deref().unwrap_or_default()
        )
        .into()),
    };
    let tests = report.test_suites.into_iter().flat_map(|suite| suite.test_cases);
    let verdicts = Verdicts::from_iter(tests.map(|test| (test.name.to_string(), verdict(&test.name, test.status))));
    // A run can fail in a way that no test shows.
    ensure!(finished.status.success() || verdicts.values().any(Result::is_err), complaint);
    Ok(verdicts)
}

//! Proves that the corpus catches faults: each deliberately wrong variant of the reference must fail a case that
//! cites the rule that it breaks. Those that a random history can reach must also fall to the fuzzer.

#![allow(clippy::unwrap_used, reason = "a test without the usual harness")]

mod behaviour;
mod histories;
mod metadata;
mod mutant;
mod search;
mod storage;

use std::sync::{LazyLock, Mutex};

use conformance_spec::{
    model::Step,
    rules::{self, Level},
};
use engines::Adapter;
use fuzz::{Histories, Scope};
use harness::{
    corpus::Corpus,
    drive::{self, Observation, Parties},
    record::Symptom,
};
use libtest_mimic::{Arguments, Failed, Trial};
use mutant::Mutant;
use reference_impl::filter;

const HISTORIES: usize = 5000;

/// Those made so far, which all mutants share, and the source of more.
static MADE: LazyLock<Mutex<(Vec<Vec<Step>>, Histories)>> =
    LazyLock::new(|| Mutex::new((Vec::new(), Histories::new(1, Scope::default()))));
static CORPUS: LazyLock<Corpus> = LazyLock::new(|| Corpus::load(None, filter::check).unwrap());

fn main() -> std::process::ExitCode {
    let mutants: Vec<Mutant> =
        [metadata::mutants(), behaviour::mutants(), histories::mutants(), search::mutants(), storage::mutants()]
            .concat();
    let covered: Vec<&str> = mutants.iter().map(|mutant| mutant.rule).collect();
    let mut trials = vec![Trial::test("every MUST rule has a mutant", move || {
        let bare = rules::all().iter().find(|rule| rule.level == Level::Must && !covered.contains(&rule.id));
        bare.map_or(Ok(()), |rule| Err(format!("{} has none", rule.id).into()))
    })];
    for mutant in mutants {
        trials
            .push(Trial::test(format!("corpus kills {}: {}", mutant.rule, mutant.name), move || corpus_kills(mutant)));
        if mutant.changes_rows {
            trials.push(Trial::test(format!("fuzzer kills {}: {}", mutant.rule, mutant.name), move || {
                fuzzer_kills(mutant)
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// A mutant that merely panics would prove nothing about the expected answers.
fn is_caught(findings: Observation) -> bool {
    findings.problems.iter().any(|problem| matches!(problem.symptom, Symptom::WrongAnswer | Symptom::Refusal))
}

/// A fault that changes rows must fall to a table case, since only those reach real Lance.
fn corpus_kills(mutant: Mutant) -> Result<(), Failed> {
    let adapter = Adapter::in_process(move || Box::new(mutant.start()))?;
    let mut parties = Parties::new(&adapter, None);
    let citing =
        CORPUS.entries.iter().map(|entry| &entry.case).filter(|case| case.rules.iter().any(|id| id == mutant.rule));
    let mut eligible = citing.filter(|case| case.call.is_none() || !mutant.changes_rows);
    if eligible.any(|case| is_caught(drive::case(case, &mut parties))) { Ok(()) } else { Err("it survives".into()) }
}

fn fuzzer_kills(mutant: Mutant) -> Result<(), Failed> {
    let adapter = Adapter::in_process(move || Box::new(mutant.start()))?;
    let mut parties = Parties::new(&adapter, None);
    let kills = |number| is_caught(drive::history(&history(number), &mut parties));
    if (0..HISTORIES).any(kills) { Ok(()) } else { Err(format!("it survives {HISTORIES} histories").into()) }
}

fn history(number: usize) -> Vec<Step> {
    let (made, source) = &mut *MADE.lock().unwrap();
    made.extend(source.take((number + 1).saturating_sub(made.len())));
    made[number].clone()
}

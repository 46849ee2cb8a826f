//! What the catalogue says of a finding of the fuzzer, and a draft entry for one that is new.

use conformance_spec::model::Step;
use fuzz::{Cause, FoundFault};
use harness::record::Symptom;
use serde_json::{Value, json};

use crate::faults::triage::Triage;

pub fn lines(triage: &Triage) -> Vec<String> {
    if let Some(fault) = triage.fault {
        return vec![format!("It is the known fault {}: {}", fault.id, fault.title)];
    }
    let ids: Vec<&str> = triage.resembles.iter().map(|fault| fault.id.as_str()).collect();
    let kin = if ids.is_empty() { String::new() } else { format!(" It resembles {}.", ids.join(", ")) };
    vec![format!("It is not in the catalogue. {}{kin}", beginning(triage))]
}

fn beginning(triage: &Triage) -> String {
    match triage.since {
        Some((first, Some(before))) => format!("It began in {first}, and {before} is right."),
        Some((first, None)) => format!("The oldest release that shows it is {first}."),
        None => "The pylance of this Lance does not show it.".to_owned(),
    }
}

/// A file for `faults/`, with what a person still has to write left empty.
pub fn draft(finding: &FoundFault, triage: &Triage) -> String {
    let mut types: Vec<&str> = Cause::index_types(&finding.case.steps).into_iter().map(|it| it.name()).collect();
    types.sort_unstable();
    types.dedup();
    let is_stable = matches!(finding.case.steps.first(), Some(Step::Create(create)) if create.stable_row_ids);
    let is_error = finding.problem.symptom != Symptom::WrongAnswer;
    let fields = [
        ("title", json!("")),
        ("kind", json!(if is_error { "error" } else { "wrong-rows" })),
        ("needs.indexes", json!(types)),
        ("needs.row_ids", json!(is_stable.then_some("stable"))),
        ("needs.workload", json!("")),
        ("outlives_upgrade", json!(finding.cause.damage().is_some())),
        ("workaround", json!("")),
        ("fuzz_causes", json!([finding.cause.to_string()])),
    ];
    // These JSON values are TOML too.
    let line =
        |(name, value): &(&str, Value)| if value.is_null() { String::new() } else { format!("{name} = {value}\n") };
    let fields: String = fields.iter().map(line).collect();
    format!("# A draft. {}\n{fields}\n[measured]\n\n[measured.cases]\n", beginning(triage))
}

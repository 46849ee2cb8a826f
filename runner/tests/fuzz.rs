//! The fuzzer, on the reference and on a wrong variant of it.

#![cfg(test)]

mod support;

use std::{collections::BTreeSet, time::Duration};

use conformance_spec::model::{Case, IndexType, Step};
use fuzz::{Campaign, Op, Scope};
use harness::{adapter::Adapter, corpus};
use reference_impl::{Reference, filter, rules::ownership};
use support::{BINARY, Sandbox};

fn histories(seed: u64, count: u64, scope: &Scope) -> Vec<Case> {
    (0..count).map(|number| Case::of_steps("h", fuzz::history(seed, number, scope))).collect()
}

fn vocabulary(cases: &[Case]) -> (BTreeSet<&'static str>, BTreeSet<IndexType>) {
    let steps = || cases.iter().flat_map(|case| &case.steps);
    let types =
        steps().filter_map(|step| if let Step::CreateIndex(index) = step { Some(index.index_type) } else { None });
    (steps().filter_map(Step::write_request).map(|request| request.op()).collect(), types.collect())
}

/// If the generator is changed on purpose, so is this digest. It must not differ between machines.
#[test]
fn one_seed_gives_the_same_histories() {
    let digest = |seed| {
        let steps = histories(seed, 50, &Scope::default()).into_iter().flat_map(|case| case.steps);
        corpus::digest(&Case::of_steps("", steps.collect()))
    };
    assert_eq!(digest(7), "e5f3e7b8ec22");
    assert_ne!(digest(7), digest(8));
}

#[test]
fn histories_are_valid_cases_over_the_whole_vocabulary() {
    let cases = histories(1, 500, &Scope::default());
    let has_query = |case: &&Case| case.steps.iter().any(|step| matches!(step, Step::Query(_)));
    assert!(cases.iter().filter(has_query).all(|case| corpus::is_valid(case, filter::check)));
    let (ops, types) = vocabulary(&cases);
    assert_eq!((ops.len(), types.len()), (10, Scope::all_index_types().len()));
}

#[test]
fn a_scope_narrows_the_histories() {
    let scope = Scope { index_types: vec![IndexType::Ngram], ops: vec![Op::Update] };
    assert_eq!(
        vocabulary(&histories(1, 100, &scope)),
        (["create", "create_index", "update"].into(), [IndexType::Ngram].into())
    );
}

#[test]
fn the_reference_gives_no_finding_through_the_protocol() {
    let adapter = format!("exec:{} serve", shell_words::quote(BINARY));
    Sandbox::new()
        .run(&["fuzz", "--adapter", &adapter, "--histories", "500", "--out", "found"])
        .exits(0)
        .says("; 0 findings");
}

#[test]
fn a_union_mask_is_shrunk_to_the_stale_delta_and_blamed_on_the_index() {
    let adapter = Adapter::in_process(|| {
        let mut reference = Reference::default();
        reference.rules.owns = |all, _, place| (0..all.len()).any(|any| ownership::owns(all, any, place));
        Box::new(reference)
    })
    .unwrap();
    let summary = Campaign {
        adapter: &adapter,
        seed: 1,
        scope: Scope { index_types: vec![IndexType::Btree], ops: vec![Op::Update, Op::Optimize] },
        duration: Duration::MAX,
        most_histories: 600,
        jobs: 1,
        on_finding: &|_| Ok(()),
        on_progress: &|_| {},
    }
    .run();

    assert_eq!(
        summary.findings.keys().map(|cause| cause.to_string()).collect::<Vec<_>>(),
        ["wrong rows: btree stable-ids optimize update"]
    );
    let finding = summary.findings.values().next().unwrap();
    let Step::Create(create) = &finding.case.steps[0] else { panic!("a case starts with its table") };
    assert!(finding.case.steps.len() <= 5 && create.rows.len() <= 2 && create.columns.len() <= 2, "{:?}", finding.case);
    assert_eq!(
        finding.diagnosis,
        "It repeated in 3 of 3 replays. The index is to blame: it is right with none, and after a rebuild."
    );
}

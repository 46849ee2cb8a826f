//! The fuzzer, on the reference and on a wrong variant of it.

use std::{collections::BTreeSet, time::Duration};

use conformance_spec::model::{Case, Engine, Failure, Hello, IndexType, Request, Step, Storage};
use engines::Adapter;
use fuzz::{Bench, Campaign, Damage, Histories, Inspector, Op, Scope, Showing, Source, Summary};
use harness::{corpus, drive::Parties};
use reference_impl::{Reference, filter, rules::ownership};
use serde_json::json;

use crate::support::{BINARY, Finished, Sandbox};

fn histories(seed: u64, count: usize, scope: &Scope) -> Vec<Case> {
    Histories::new(seed, scope.clone()).take(count).map(|steps| Case::of_steps("h", steps)).collect()
}

fn vocabulary(cases: &[Case]) -> (BTreeSet<&'static str>, BTreeSet<IndexType>) {
    let steps = || cases.iter().flat_map(|case| &case.steps).map(Step::inner);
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
    assert_eq!(digest(7), "2ecb7aea94ca");
    assert_ne!(digest(7), digest(8));
}

#[test]
fn histories_are_valid_cases_over_the_whole_vocabulary() {
    let cases = histories(1, 400, &Scope::default());
    assert!(cases.iter().all(|case| corpus::is_valid(case, filter::check)));
    let (ops, types) = vocabulary(&cases);
    let writes = Op::NAMES.iter().copied().filter(|op| !["open", "race"].contains(op)).chain(["create"]);
    assert_eq!((ops, types.len()), (writes.collect(), IndexType::ALL.len()));
    let text = serde_json::to_string(&cases).unwrap();
    for word in ["race", "session", "page_size", "phrase", "fuzziness", "range", "timestamp", "struct", "st_within"] {
        assert!(text.contains(word), "{word}");
    }
}

#[test]
fn an_adapter_of_protocol_1_gets_only_what_it_knows() {
    let ops = ["create", "create_index", "append", "optimize", "query"];
    let scope = Scope { writer: Some(Hello::new("old", "1", Storage::Private, &ops, &[])), ..Scope::default() };
    let cases = histories(1, 100, &scope);
    assert!(vocabulary(&cases).0.iter().all(|op| ops.contains(op)));
    for step in cases.iter().flat_map(|case| &case.steps) {
        let request = if let Step::Query(asked) = step { asked.request() } else { step.write_request().unwrap() };
        assert_eq!(request.features(), [], "{step:?}");
    }
}

#[test]
fn a_scope_narrows_the_histories() {
    let scope = Scope { index_types: vec![IndexType::Ngram], ops: vec![Op::Update], ..Scope::default() };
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

/// Has `case.json`, and an `adapter.sh` that loses its row. `edit` changes its replies further.
fn with_lost_row(edit: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "float64"}]);
    let steps = json!([
        {"op": "create", "columns": columns, "rows": [[7, 1.5], [8, 2.5]]},
        {"op": "delete", "where": "id = 8"},
        {"op": "query", "where": "v > 1.0", "expect": {"rows": [[7]]}},
    ]);
    sandbox.write("case.json", corpus::to_text(&given(steps)).unwrap());
    let loses_a_row = format!(r#"sed -u -e 's/"rows":\[\[7\]\]/"rows":[]/' -e '{edit}'"#);
    sandbox.write("adapter.sh", format!("{} serve | {loses_a_row}", shell_words::quote(BINARY)));
    sandbox
}

#[test]
fn given_cases_are_played_and_shrunk() {
    let sandbox = with_lost_row("");
    let arguments = ["fuzz", "--adapter", "exec:sh adapter.sh", "--from", "case.json", "--out", "found"];
    sandbox.run(&[&arguments[..], &["--json", "found.json"]].concat()).exits(1);
    let found = &sandbox.json("found.json")["findings"][0];
    assert_eq!((&found["origin"], &found["cause"]), (&json!("mine/one"), &json!("wrong rows: no-index (missing)")));
    sandbox.run(&["fuzz", "--from", "case.json", "--out", "found"]).exits(0).says("; 0 findings");
    sandbox.write("disputed.json", sandbox.read("case.json").replace("v > 1.0", "v > 2.0"));
    sandbox.run(&["fuzz", "--from", "disputed.json", "--out", "found"]).exits(2).says("the reference fails `mine/one`");

    let with_baseline = [&arguments[..], &["--baseline", "known.json"]].concat();
    sandbox.run(&[&with_baseline[..], &["--update-baseline"]].concat()).exits(0);
    let known = sandbox.read("known.json");
    // A cause with no brackets is as the released program wrote it.
    for (brackets, code) in [(" (missing)", 0), ("", 0), (" (doubled)", 1)] {
        sandbox.write("known.json", known.replace(" (missing)", brackets));
        sandbox.run(&with_baseline).exits(code);
    }
}

#[test]
fn a_fault_in_a_baseline_does_not_accept_a_finding_that_could_not_be_compared() {
    let sandbox = with_lost_row(r#"s/"name":"reference"/"name":"pylance"/; s/"version":"0[^"]*"/"version":"15.0.0"/"#);
    let run = |more: &[&str]| {
        let arguments = ["fuzz", "--adapter", "exec:sh adapter.sh", "--from", "case.json", "--out", "found"];
        let mut command = sandbox.command(&[&arguments[..], &["--baseline", "known.json"], more].concat());
        // No release can be installed into a file.
        Finished::of(command.env("LANCE_CONFORMANCE_CACHE", "case.json"))
    };
    run(&["--no-triage", "--update-baseline"]).exits(0);
    let mut known = sandbox.json("known.json");
    known["failures"][0]["reason"] = json!("in-lists-ignore-null: its title");
    sandbox.write("known.json", known.to_string());
    run(&["--no-triage"]).exits(0);
    run(&["--json", "found.json"]).exits(1);
    assert_eq!(sandbox.json("found.json")["findings"][0]["compared"], false);
}

#[test]
fn the_list_of_findings_replaces_no_input() {
    let sandbox = with_lost_row("");
    let arguments = ["fuzz", "--from", "case.json", "--out", "found", "--baseline", "known.json"];
    sandbox.run(&[&arguments[..], &["--update-baseline"]].concat()).exits(0);
    for input in ["case.json", "known.json"] {
        sandbox.run(&[&arguments[..], &["--json", input]].concat()).exits(2).says("also reads it");
    }
}

#[test]
fn a_given_case_that_is_cut_off_or_unsupported_is_no_pass() {
    let sandbox = with_lost_row(r#"s/"delete",//"#);
    let mut other = sandbox.json("case.json");
    other["id"] = json!("mine/two");
    other["steps"].as_array_mut().unwrap().remove(1);
    other["steps"][1] = json!({"op": "query", "where": "id = 8", "expect": {"rows": [[8]]}});
    sandbox.write("cases/one.json", sandbox.read("case.json"));
    sandbox.write("cases/two.json", other.to_string());
    let run = |more: &[&str]| sandbox.run(&[&["fuzz", "--from", "cases", "--out", "found"], more].concat());
    run(&[]).exits(0);
    run(&["--histories", "1"]).exits(2).says("only 1 of the 2 cases");
    run(&["--adapter", "exec:sh adapter.sh"]).exits(2).says("could not take 1 of the cases");
}

#[test]
fn a_given_case_that_fails_only_its_own_expectation_is_no_pass() {
    let sandbox = with_lost_row("");
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "vector<2>"}]);
    let nearest = json!({"column": "v", "vector": [1.0, 0.0], "k": 1, "approximate": true});
    let steps = json!([
        {"op": "create", "columns": columns, "rows": [[7, [1.0, 0.0]]]},
        {"op": "query", "nearest": nearest, "expect": {"rows": [[7]], "includes": [[7]]}},
    ]);
    sandbox.write("case.json", corpus::to_text(&given(steps)).unwrap());
    sandbox.write("adapter.sh", format!(r#"{} -e 's/"scores":\[0.0\]/"scores":[]/'"#, sandbox.read("adapter.sh")));
    let arguments = ["fuzz", "--adapter", "exec:sh adapter.sh", "--from", "case.json", "--out", "found"];
    sandbox.run(&arguments).exits(2).says("`mine/one` does not pass as it is written");
}

#[test]
fn a_step_that_was_asked_for_and_never_done_is_no_pass() {
    let sandbox = with_lost_row("");
    let garbles = r#"sed -u -e 's/"op":"update"/"op":"other"/'"#;
    sandbox.write("adapter.sh", format!("{garbles} | {} serve", shell_words::quote(BINARY)));
    let search = ["fuzz", "--adapter", "exec:sh adapter.sh", "--histories", "40", "--out", "found", "--op"];
    sandbox.run(&[&search[..], &["append"]].concat()).exits(0);
    sandbox.run(&[&search[..], &["append,update"]].concat()).exits(2).says("no history with `update`");
    sandbox.write("adapter.sh", format!(r#"{} serve | sed -u -e 's/"update",//'"#, shell_words::quote(BINARY)));
    sandbox.run(&[&search[..], &["append,update"]].concat()).exits(0).says("has none: update");
}

#[test]
fn a_type_of_index_that_is_never_built_is_named_and_not_drawn() {
    let sandbox = Sandbox::new();
    let garbles = r#"sed -u -e '/"type":"zonemap"/s/"op":"create_index"/"op":"other"/'"#;
    sandbox.write("adapter.sh", format!("{garbles} | {} serve", shell_words::quote(BINARY)));
    let search = ["fuzz", "--adapter", "exec:sh adapter.sh", "--histories", "20", "--out", "found", "--op", "append"];
    sandbox
        .run(&[&search[..], &["--index", "btree,zonemap", "--json", "all.json"]].concat())
        .exits(0)
        .says("none: zonemap");
    assert_eq!(sandbox.json("all.json")["unsupported"], json!({}));
    sandbox.run(&[&search[..], &["--index", "zonemap"]].concat()).exits(2);
}

fn given(steps: serde_json::Value) -> Case {
    let mut case = Case::of_steps("mine/one", serde_json::from_value(steps).unwrap());
    case.source = "generated by the reference".to_owned().into();
    case
}

#[test]
fn a_case_that_cannot_be_played_whole_is_no_pass() {
    let sandbox = Sandbox::new();
    let vectors = crate::support::project().join("vectors/version");
    let arguments = ["fuzz", "--from", vectors.to_str().unwrap(), "--out", "found"];
    sandbox.run(&arguments).exits(2).says("and went unplayed");
}

#[test]
fn a_race_whose_endings_differ_in_the_sign_of_a_zero_is_no_finding() {
    let sandbox = Sandbox::new();
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "float64"}]);
    let late = json!({"op": "rewrite_columns", "columns": ["id", "v"], "rows": [[1, 0.0]], "handle": "late"});
    let expect = json!({"rows": [[0.0]], "or": {"first": {"rows": [[-0.0]]}, "refused": {"rows": [[-0.0]]}}});
    let steps = json!([
        {"op": "create", "columns": columns, "rows": [[1, 1.5]]},
        {"op": "open", "handle": "late"},
        {"op": "rewrite_columns", "columns": ["id", "v"], "rows": [[1, -0.0]]},
        {"op": "race", "step": late, "expect": {"endings": ["last", "first", "refused"]}},
        {"op": "query", "select": ["v"], "expect": expect},
    ]);
    sandbox.write("case.json", corpus::to_text(&given(steps)).unwrap());
    sandbox.run(&["fuzz", "--from", "case.json", "--out", "found"]).exits(0).says("; 0 findings");
}

#[test]
fn a_plot_that_is_named_alone_has_writes() {
    let cases = histories(1, 30, &Scope { ops: vec![Op::Race], ..Scope::default() });
    assert!(cases.iter().flat_map(|case| &case.steps).any(|step| matches!(step, Step::Race { .. })));
}

/// A NaN has no place in a case file, and makes a history differ from itself.
#[test]
fn histories_survive_being_saved() {
    for case in
        histories(101, 600, &Scope { index_types: vec![IndexType::IvfFlat, IndexType::Btree], ..Scope::default() })
    {
        let text = serde_json::to_string(&case.steps).unwrap();
        assert!(serde_json::from_str::<Vec<Step>>(&text).unwrap() == case.steps, "{text}");
    }
}

fn updates_of_a_btree() -> Scope {
    Scope { index_types: vec![IndexType::Btree], ops: vec![Op::Update, Op::Optimize], ..Scope::default() }
}

fn campaign<'a>(
    adapter: &'a Adapter,
    scope: Scope,
    most_histories: u64,
    inspector: &'a (dyn Fn() -> Option<Inspector<'a>> + Sync),
) -> Summary {
    campaign_of(adapter, Source::Random { seed: 1, scope: scope.into() }, most_histories, inspector)
}

fn campaign_of<'a>(
    adapter: &'a Adapter,
    source: Source,
    most_histories: u64,
    inspector: &'a (dyn Fn() -> Option<Inspector<'a>> + Sync),
) -> Summary {
    Campaign {
        adapter,
        reader: None,
        inspector,
        source,
        duration: Duration::MAX,
        most_histories,
        jobs: 1,
        on_finding: &|_| Ok(()),
        on_progress: &|_| {},
    }
    .run()
}

#[test]
fn damage_that_no_query_shows_is_a_finding() {
    let adapter = Adapter::in_process(|| Box::new(Reference::default())).unwrap();
    let always = |_: &std::path::Path| Ok(Some(Damage { check: "wrong-entries".to_owned(), message: String::new() }));
    let summary = campaign(&adapter, updates_of_a_btree(), 1, &|| Some(Box::new(always)));
    assert_eq!(Vec::from_iter(summary.findings.keys().map(|cause| cause.to_string())), ["wrong-entries: no-index"]);
}

fn union_mask() -> Reference {
    let mut reference = Reference::default();
    reference.rules.owns = |all, _, place| (0..all.len()).any(|any| ownership::owns(all, any, place));
    reference
}

fn with_union_mask() -> Adapter {
    Adapter::in_process(|| Box::new(union_mask())).unwrap()
}

#[test]
fn a_union_mask_is_shrunk_to_the_stale_delta_and_blamed_on_the_index() {
    let summary = campaign(&with_union_mask(), updates_of_a_btree(), 150, &|| None);
    let causes = BTreeSet::from_iter(summary.findings.keys().filter_map(|cause| cause.spellings().pop()));
    assert_eq!(Vec::from_iter(causes), ["wrong rows: btree stable-ids optimize update"]);
    let finding = summary.findings.values().next().unwrap();
    let Step::Create(create) = &finding.case.steps[0] else { panic!("a case starts with its table") };
    assert!(finding.case.steps.len() <= 5 && create.rows.len() <= 2 && create.columns.len() <= 2, "{:?}", finding.case);
    assert_eq!(
        finding.diagnosis,
        "It repeated in 3 of 3 replays. The index is to blame: it is right with none, and after a rebuild."
    );
}

/// What the adapter that `sed` edits so leaves of a given case, on a table of an id and a number.
fn shrunk(edit: &str, later_steps: serde_json::Value) -> serde_json::Value {
    let sandbox = Sandbox::new();
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "int64"}]);
    let mut steps = vec![json!({"op": "create", "columns": columns, "rows": [[1, 1]]})];
    steps.extend(later_steps.as_array().unwrap().clone());
    sandbox.write("case.json", corpus::to_text(&given(steps.into())).unwrap());
    sandbox.write("adapter.sh", format!("sed -u -e '{edit}' | {} serve", shell_words::quote(BINARY)));
    sandbox
        .run(&[
            "fuzz",
            "--adapter",
            "exec:sh adapter.sh",
            "--from",
            "case.json",
            "--out",
            "found",
            "--json",
            "all.json",
        ])
        .exits(1);
    sandbox.json("all.json")["findings"][0]["cause"].clone()
}

#[test]
fn an_upsert_that_only_adds_is_shrunk_to_an_append() {
    let steps = json!([
        {"op": "merge_insert", "on": ["id"], "columns": ["id", "v"], "rows": [[2, 7]], "insert": true},
        {"op": "query", "where": "v = 7", "expect": {"rows": [[2]]}},
    ]);
    assert_eq!(shrunk(r#"s/"rows":\[\[2,7\]\]/"rows":[[2,8]]/"#, steps), "wrong rows: no-index append (missing)");
}

#[test]
fn an_odd_literal_stays_only_if_it_is_needed() {
    let steps = json!([{"op": "query", "where": "v > 0.5", "expect": {"rows": [[1]], "may_be_refused": true}}]);
    assert_eq!(shrunk("s/v [>=] /v < /", steps.clone()), "wrong rows: no-index (missing)");
    assert_eq!(shrunk("s/v > 0.5/v > 1/", steps), "wrong rows: no-index odd-literal (missing)");
}

#[test]
fn a_text_index_counts_only_for_its_own_column_under_any_name() {
    let lacks_index = |column: &str| {
        let steps = json!([
            {"op": "create_index", "name": "i", "column": "a", "type": "inverted"},
            {"op": "rename_column", "column": "a", "to": "c"},
            {"op": "query", "match": {"column": column, "text": "fox"}, "expect": {"rows": []}},
        ]);
        fuzz::Ingredients::of(&given(steps).steps).has("no-text-index")
    };
    assert_eq!(["b", "c"].map(lacks_index), [true, false]);
}

#[test]
fn a_finding_that_shows_only_now_and_then_does_not_clear_a_release() {
    let finding = campaign(&with_union_mask(), updates_of_a_btree(), 150, &|| None).findings.pop_first().unwrap().1;
    let showing = |adapter: &Adapter| finding.showing_on(&mut Bench::new(Parties::new(adapter, None), None));
    assert_eq!(showing(&Adapter::in_process(|| Box::new(Reference::default())).unwrap()), Showing::Right);
    let wrong_on_third_table = || Adapter::in_process(|| Box::new(Unsteady::default())).unwrap();
    assert_eq!(showing(&wrong_on_third_table()), Showing::Alike);
    let given = Source::Cases(vec![finding.case.clone()]);
    assert_eq!(campaign_of(&wrong_on_third_table(), given, 1, &|| None).findings.len(), 1);
}

#[test]
fn a_history_that_was_shrunk_into_another_fault_is_told_apart() {
    let (one_fault, two_faults) = (losing(&[1]), losing(&[1, 2]));
    let found = |id: i64| {
        let steps = json!([
            {"op": "create", "columns": [{"name": "id", "type": "int64"}], "rows": [[1], [2]]},
            {"op": "query", "where": format!("id = {id}"), "expect": {"rows": [[id]]}},
        ]);
        let summary = campaign_of(&two_faults, Source::Cases(vec![given(steps)]), 1, &|| None);
        summary.findings.into_values().next().unwrap()
    };
    let (mut finding, other) = (found(1), found(2));
    let bench = |adapter| Bench::new(Parties::new(adapter, None), None);
    assert!(finding.stray(&mut bench(&two_faults), &mut bench(&one_fault)).is_none());
    finding.unshrunk.extend(other.unshrunk.clone());
    assert_eq!(finding.stray(&mut bench(&two_faults), &mut bench(&one_fault)).unwrap().steps, other.unshrunk[0].steps);
    assert!(finding.stray(&mut bench(&one_fault), &mut bench(&one_fault)).is_none());
}

/// The reference, whose queries lose the rows with these ids.
fn losing(ids: &'static [i64]) -> Adapter {
    struct Losing(Reference, &'static [i64]);
    impl Engine for Losing {
        fn hello(&self) -> Hello {
            self.0.hello()
        }

        fn handle(&mut self, table: &str, request: Request) -> Result<serde_json::Value, Failure> {
            let mut result = self.0.handle(table, request)?;
            if let Some(rows) = result.get_mut("rows").and_then(|rows| rows.as_array_mut()) {
                rows.retain(|row| !self.1.iter().any(|&id| row[0] == id));
            }
            Ok(result)
        }
    }
    Adapter::in_process(move || Box::new(Losing(Reference::default(), ids))).unwrap()
}

#[derive(Default)]
struct Unsteady {
    reference: Reference,
    tables: usize,
}

impl Engine for Unsteady {
    fn hello(&self) -> Hello {
        self.reference.hello()
    }

    fn handle(&mut self, table: &str, request: Request) -> Result<serde_json::Value, Failure> {
        self.tables += usize::from(matches!(request, Request::Create(_)));
        self.reference.rules.owns = if self.tables == 3 { union_mask().rules.owns } else { ownership::owns };
        self.reference.handle(table, request)
    }
}

#[test]
fn a_wrong_ranking_is_found_with_no_narrowing() {
    let adapter = Adapter::in_process(|| {
        let mut reference = Reference::default();
        reference.rules.score_scanned = |_, _, _, _| 0.0;
        Box::new(reference)
    })
    .unwrap();
    let summary = campaign(&adapter, Scope::default(), 70, &|| None);
    let causes = Vec::from_iter(summary.findings.keys().map(|cause| cause.to_string()));
    assert!(!causes.is_empty() && causes.iter().all(|cause| cause.contains("best-first")), "{causes:?}");
}

//! What users of earlier releases have stored still opens whole. The files under `stored/` are never written again.

use std::{collections::BTreeSet, fs};

use catalogue::Catalogue;
use conformance_spec::model::{FunctionVector, TableVector};
use harness::corpus::{self, Corpus};
use serde_json::{Value, json};

use crate::support::{Sandbox, project};

fn stored(name: &str) -> String {
    format!("{}/runner/tests/stored/{name}", project().display())
}

/// New keys are no loss.
#[track_caller]
fn assert_keeps(old: &Value, new: &Value) {
    match old {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| assert_keeps(value, &new[key])),
        Value::Array(items) => items.iter().enumerate().for_each(|(at, item)| assert_keeps(item, &new[at])),
        _ => assert_eq!(old, new),
    }
}

#[test]
fn cases_and_their_baseline_give_the_stored_result() {
    let (sandbox, [cases, baseline, result]) =
        (Sandbox::new(), ["cases", "baseline", "result"].map(|name| stored(&format!("e30c9b3/{name}.json"))));
    sandbox.run(&["--vectors", &cases, "--baseline", &baseline, "--json", "now.json"]).exits(0);
    let compared = sandbox.run(&["matrix", &result, "now.json"]).exits(0).says("still failing: 1 case");
    assert!(!compared.stdout.contains("left out"), "the digest of a stored case has changed");
}

#[test]
fn results_lose_nothing_and_shards_still_join() {
    let (sandbox, file) = (Sandbox::new(), |name: &str| stored(&format!("e30c9b3/{name}.json")));
    for (parts, whole) in
        [(&["drifts"][..], "drifts"), (&["interop"], "interop"), (&["shard-1", "shard-2"], "pylance-15")]
    {
        let arguments =
            ["matrix", "--json", "copy.json"].map(str::to_owned).into_iter().chain(parts.iter().map(|it| file(it)));
        sandbox.run(&Vec::from_iter(arguments)).exits(0);
        assert_keeps(&sandbox.json(&file(whole)), &sandbox.json("copy.json"));
    }
}

#[test]
fn built_in_cases_keep_their_ids_and_digests() {
    let corpus = Corpus::built_in_part(|_| true).unwrap();
    let now =
        BTreeSet::from_iter(corpus.entries.iter().map(|it| format!("{}\t{}", it.case.id, corpus::digest(&it.case))));
    for line in fs::read_to_string(stored("e30c9b3/cases.tsv")).unwrap().lines().skip(1) {
        assert!(now.contains(line.rsplit_once('\t').unwrap().0), "{line}");
    }
}

#[test]
fn findings_and_baselines_of_the_audit_still_accept_their_damage() {
    for baseline in ["e30c9b3/audit-patched.json", "f578257/audit-baseline.json"] {
        let mut command =
            Sandbox::new().command(&["audit", "patched.lance", "--no-verify", "--baseline", &stored(baseline)]);
        let command = command.current_dir(project().join("runner/tests/audit_tables"));
        crate::support::Finished::of(command).exits(0).says("the baseline accepts 1 finding");
    }
}

#[test]
fn a_bundle_and_a_catalogue_are_read() {
    let line = |name: &str| -> Value { serde_json::from_str(&fs::read_to_string(stored(name)).unwrap()).unwrap() };
    let (function, table) = (line("f578257/functions.jsonl"), line("f578257/tables.jsonl"));
    assert_keeps(&function, &json!(serde_json::from_value::<FunctionVector>(function.clone()).unwrap()));
    assert_keeps(&table, &json!(serde_json::from_value::<TableVector>(table.clone()).unwrap()));
    for (name, text) in Catalogue::read(stored("f578257/faults").as_ref()).unwrap().to_files() {
        assert_eq!(text, fs::read_to_string(stored(&format!("f578257/faults/{name}"))).unwrap());
    }
}

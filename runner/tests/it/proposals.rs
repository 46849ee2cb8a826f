//! Cases about types and fields that no engine has yet, and the two proposed forms of a type with parameters.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, mock, project};

const PROTO: &str = "spec/proto/json_details.proto";
const FIELD_3: &str = "JsonTargetDataType target_data_type = 3;";
const PARAMETERS: &str = "message Decimal { uint32 precision = 1; uint32 scale = 2; }";
/// The path `v`, and a btree as the target.
const WRAPPER: &str = "0a017612200a1e2f6c616e63652e7461626c652e4254726565496e64657844657461696c73";
/// Field 5, with the precision 10 and the scale 2.
const DECIMAL: &str = "2a04080a1002";

fn building(settings: Value) -> Value {
    let mut build =
        json!({"op": "create_index", "name": "i", "column": "j", "type": "json", "path": "v", "target": "btree"});
    build.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    let create = json!({"op": "create", "columns": [{"name": "j", "type": "json"}], "rows": [["{\"v\":1}"]]});
    json!({"format": 1, "id": "a", "steps": [create, build, {"op": "segments", "index": "i", "expect": {"count": 1}}]})
}

fn outcome(case: &Value, adapter: impl Fn(&Sandbox) -> String) -> Value {
    let sandbox = Sandbox::with("case.json", case.to_string());
    sandbox.run(&["--vectors", "case.json", "--adapter", &adapter(&sandbox), "--json", "r.json"]);
    sandbox.json("r.json")["cases"][0].clone()
}

#[test]
fn a_case_of_a_proposal_is_unsupported_until_an_adapter_lists_it() {
    let mut with_accessor = building(json!({}));
    with_accessor["proposals"] = json!(["uint64"]);
    with_accessor["steps"][2] =
        json!({"op": "query", "select": ["j"], "where": "json_get_uint(j, 'v') = 2", "expect": {"rows": []}});
    let mut inferring = building(json!({}));
    inferring["steps"][2]["expect"] = json!({"trained_type": "uint64"});
    for case in [building(json!({"data_type": "uint64"})), with_accessor, inferring] {
        let found = outcome(&case, |_| "reference".to_owned());
        assert!(found["reason"].as_str().unwrap().contains("`proposal.uint64`"), "{found}");
    }

    let with_field = building(json!({"proposed": {"precision": 10}}));
    assert_eq!(outcome(&with_field, |_| "reference".to_owned())["outcome"], "unsupported");
    let listing = |sandbox: &Sandbox| {
        let edit = r#"s/"features":\[/&"proposal.precision",/"#;
        sandbox.write("engine.sh", format!("{} | sed -u '{edit}'", mock::serve()));
        "exec:sh engine.sh".to_owned()
    };
    assert_eq!(outcome(&with_field, listing)["outcome"], "pass");

    let sandbox = Sandbox::with("vectors/a.json", with_field.to_string());
    sandbox.write("vectors/b.json", building(json!({})).to_string().replace(r#""id":"a""#, r#""id":"b""#));
    sandbox.run(&["regen", "--check"]).exits(0);
    sandbox.run(&["export", "a", "--vectors", "vectors"]).exits(2).says("precision");
    sandbox.write("vectors/a.json", building(json!({"data_type": "Int64"})).to_string());
    sandbox.run(&["regen", "--check"]).exits(2).says("expected one of boolean, int64");
}

fn details(bytes: &str) -> Value {
    json!({"type_url": "/lance.index.pb.JsonIndexDetails", "value": bytes})
}

/// The review of a proposal with one case that holds these bytes.
fn review(edit: impl Fn(String) -> String, bytes: &str) -> String {
    let (sandbox, real) = (Sandbox::new(), fs::read_to_string(project().join(PROTO)).unwrap());
    let decoding = |id: &str, bytes: &str| {
        let call = json!({"fn": "decode_details", "details": details(bytes)});
        json!({"format": 1, "id": id, "call": call, "expect": {"result": {"path": "v"}}})
    };
    for (side, proto) in [("old", real.clone()), ("new", edit(real) + PARAMETERS)] {
        sandbox.write(&format!("{side}/{PROTO}"), proto);
        sandbox
            .write(&format!("{side}/vectors/stored.json"), decoding("stored", &format!("{WRAPPER}1802")).to_string());
    }
    let mut proposed = decoding("decimal", bytes);
    proposed["proposals"] = json!(["decimal"]);
    sandbox.write("new/vectors/decimal.json", proposed.to_string());
    sandbox.run(&["review", "old", "new"]).exits(0).stdout
}

/// Today's rules are the older reader and writer. The btree's files hold floats, in place of a type that none has yet.
#[track_caller]
fn assert_today(bytes: &str, recovered: Value, rewritten: &str) {
    let (target, documents) =
        (json!({"type_url": "/lance.table.BTreeIndexDetails", "value": ""}), json!(["{\"v\": 1.5}"]));
    let recover =
        json!({"fn": "recover_type", "details": details(bytes), "trained_on": "float64", "documents": documents});
    let mut rewrite = recover.clone();
    (rewrite["fn"], rewrite["new_target"]) = (json!("rewrite_details"), target);
    let cases = json!({"format": 1, "cases": [
        {"id": "recover", "call": recover, "expect": recovered},
        {"id": "rewrite", "call": rewrite, "expect": {"result": {"details": "?"}}},
    ]});
    let sandbox = Sandbox::with("vectors/today.json", cases.to_string());
    sandbox.run(&["regen"]).exits(0);
    assert_eq!(sandbox.json("vectors/today.json")["cases"][1]["expect"]["result"]["details"]["value"], rewritten);
}

#[test]
fn parameters_in_a_sibling_field_stop_an_older_reader_and_are_erased_by_an_older_writer() {
    let bytes = format!("{WRAPPER}1846{DECIMAL}");
    let edit = |real: String| {
        let real = real.replacen("= 5;", "= 5; JSON_TARGET_DATA_TYPE_DECIMAL = 70;", 1);
        real.replace(FIELD_3, &format!("{FIELD_3} Decimal decimal = 5;"))
    };
    let report = review(edit, &bytes);
    for part in
        ["0 breaking, 1 risky", "new value 70", "a value of target_data_type that they do not know", "writers erase it"]
    {
        assert!(report.contains(part), "{part} in {report}");
    }
    assert_today(&bytes, json!({"refusal": "unknown"}), &format!("{WRAPPER}1846"));
}

#[test]
fn parameters_in_a_oneof_look_unspecified_to_an_older_reader_whose_writer_then_records_another_type() {
    let bytes = format!("{WRAPPER}{DECIMAL}");
    let report =
        review(|real| real.replace(FIELD_3, &format!("oneof kind {{ {FIELD_3} Decimal decimal = 5; }}")), &bytes);
    for part in ["0 breaking, 2 risky", "see its oneof as empty", "gained presence", "older readers skip decimal"] {
        assert!(report.contains(part), "{part} in {report}");
    }
    assert_today(&bytes, json!({"result": {"type": "float64"}}), &format!("{WRAPPER}1803"));
}

//! No request is half done.

#![cfg(unix)]

use serde_json::json;

use crate::support::{Finished, Sandbox, mock};

fn nested_case() -> String {
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "list<int64>"}, {"name": "w", "type": "list<list<float64>>"}]);
    json!({"format": 1, "id": "a", "steps": [
        {"op": "create", "columns": columns, "rows": [[1, [7, null], [[1, "NaN"], null]], [2, [8], null]]},
        {"op": "create_index", "name": "i", "column": "v", "type": "label_list"},
        {"op": "query", "where": "array_has(v, 7)", "select": ["w"], "expect": {"rows": [[[[1.0, "NaN"], null]]], "uses": ["i"]}},
    ]})
    .to_string()
}

#[test]
fn what_is_newer_than_protocol_1_goes_only_to_an_adapter_that_lists_it() {
    let sandbox = Sandbox::with("case.json", nested_case());
    sandbox.run(&["--vectors", "case.json", "--adapter", &mock::served()]).exits(0).says("1 passed");

    let old = json!({"ops": ["create", "create_index", "query"]});
    let old = mock::adapter_with(&sandbox, old, r#"echo "$line" >> log"#);
    sandbox.run(&["--vectors", "case.json", "--adapter", &old]).exits(2).says("lacks the feature `column.list`");
    assert!(!sandbox.path("log").exists(), "{}", sandbox.read("log"));
}

#[test]
fn serve_answers_unsupported_to_a_field_that_it_does_not_know() {
    let sandbox = Sandbox::new();
    let create =
        json!({"seq": 1, "table": "t", "op": "create", "columns": [{"name": "id", "type": "int64"}], "rows": [[1]]});
    sandbox.write("requests", format!("{create}\n{}\n", json!({"seq": 2, "table": "t", "op": "query", "later": 1})));
    let requests = std::fs::File::open(sandbox.path("requests")).unwrap();
    let replies = Finished::of(sandbox.command(&["serve"]).stdin(requests)).stdout;
    assert!(replies.starts_with("{\"seq\":1,\"status\":\"ok\"}\n{\"seq\":2,\"status\":\"unsupported\""), "{replies}");
}

//! `export`, which prints the adapter's own calls. `checks/real_lance.py` runs the scripts.

#![cfg(test)]

mod support;

use serde_json::{Value, json};
use support::{Finished, Sandbox};

fn export(steps: &[Value]) -> Finished {
    let columns =
        json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "json"}, {"name": "t", "type": "utf8"}]);
    let (create, query) = (json!({"op": "create", "columns": columns}), json!({"op": "query", "expect": {"rows": []}}));
    let (sandbox, steps) = (Sandbox::new(), [&[create], steps, &[query]].concat());
    sandbox.write("case.json", json!({"format": 1, "id": "a", "steps": steps}).to_string());
    sandbox.run(&["export", "a", "--vectors", "case.json"])
}

#[test]
fn a_script_shows_the_calls_to_lance_and_is_short() {
    let finished = Sandbox::new().run(&["export", "ownership/stale-delta/btree/after-delta"]).exits(0);
    assert!(finished.stdout.lines().count() <= 60, "{}", finished.stdout);
    assert!(!finished.stdout.contains("def plant"));
    finished
        .says("\nlance.dataset(URI).optimize.optimize_indices(num_indices_to_merge=0)\n")
        .says(r#"scanner(columns=["id"], filter="v = 'elm'", limit=None, offset=None, use_scalar_index=True)"#);
}

#[test]
fn no_setting_of_a_step_is_dropped() {
    let split = json!({"op": "create_index", "name": "i", "column": "v", "type": "json", "path": "p", "target": "btree",
                       "fragments": [[0]], "page_rows": 7});
    export(&[split]).exits(0).says("page_rows=7)").says("zone_size");
    let untrained =
        json!({"op": "create_index", "name": "i", "column": "id", "type": "btree", "fragments": [[0]], "train": false});
    export(&[untrained]).exits(2).says("`train`");
}

#[test]
fn users_text_stays_one_literal() {
    let name = "where\"), dataset, plant(\n\u{7f}";
    let build = json!({"op": "create_index", "name": name, "column": "t", "type": "inverted"});
    let finished =
        export(&[build]).exits(0).says(r#"name="where\"), dataset, plant(\n\u007f", replace=True, train=True)"#);
    assert!(!finished.stdout.contains("def plant"));
}

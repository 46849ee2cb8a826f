//! The limits hold in memory too. Each command here runs with 1 GiB for its data, and must end in good order.

#![cfg(target_os = "linux")]

use std::process::Command;

use serde_json::{Map, Value, json};

use crate::support::{BINARY, Finished, Sandbox, mock};

fn bounded(sandbox: &Sandbox, arguments: &[&str]) -> Finished {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -d 1048576; exec "$0" "$@""#, BINARY]).args(arguments).current_dir(sandbox.path(""));
    Finished::of(&mut command)
}

fn run(case: Value) -> Finished {
    let sandbox = Sandbox::with("case.json", case.to_string());
    bounded(&sandbox, &["--vectors", "case.json", "--jobs", "2"])
}

fn table(row: Value, count: usize, more: Value) -> Value {
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "utf8"}]);
    let create = json!({"op": "create", "columns": columns, "rows": {"count": count, "stride": 1, "row": row}});
    json!({"format": 1, "id": "a", "steps": [create, more, {"op": "query", "where": "id = 0", "expect": {"rows": [[0]]}}]})
}

#[test]
fn a_grid_of_many_cells_and_variables_is_not_held_at_once() {
    let axis: Map<String, Value> = (0..10).map(|n| (n.to_string(), json!({}))).collect();
    let axes: Map<String, Value> = "abcde".chars().map(|name| (name.to_string(), axis.clone().into())).collect();
    let define: Map<String, Value> = (0..1000).map(|n| (format!("v{n}"), json!(0))).collect();
    let mut grid = mock::case("${a}${b}${c}${d}${e}", "OWN-2", 1);
    (grid["format"], grid["axes"], grid["define"]) = (json!(1), axes.into(), define.into());
    run(grid).exits(2).says("the file expands to more than the limit");
}

#[test]
fn a_file_just_within_the_limits_is_run() {
    let axis: Map<String, Value> = (0..5).map(|n| (n.to_string(), json!({}))).collect();
    let mut grid =
        table(json!(["{n}", {"a": [[[[[[[0]]]]]]], "b": "b".repeat(300)}]), 70_000, json!({"op": "optimize"}));
    grid["steps"][0]["columns"][1]["type"] = json!("struct<a:list<list<list<list<list<list<list<int64>>>>>>>,b:utf8>");
    (grid["id"], grid["axes"]) = (json!("a${n}"), json!({"n": axis}));
    run(grid).exits(2).says("too large for the reference");
}

#[test]
fn many_small_values_are_refused_before_they_are_parsed() {
    let (sandbox, values) = (Sandbox::new(), r#"{"a":0},"#.repeat(1_500_000));
    sandbox.write("many.json", format!(r#"{{"format":1,"cases":[{values}0]}}"#));
    for arguments in
        [&["--vectors", "many.json"][..], &["matrix", "many.json"], &["details/", "--baseline", "many.json"]]
    {
        bounded(&sandbox, arguments).exits(2).says("many.json").says("the file has more than the limit");
    }
}

#[test]
fn the_reference_declines_a_table_that_would_outgrow_it() {
    let long = "a b ".repeat(200_000);
    let update = json!({"op": "update", "set": {"v": format!("'{long}'")}});
    let merge = json!({"op": "merge_insert", "on": ["id"], "columns": ["id", "v"], "rows": [[0, long]]});
    for step in [update, merge] {
        run(table(json!([0, "x"]), 5000, step)).exits(2).says("too large for the reference");
    }
    let select = json!({"op": "query", "select": vec!["v"; 1000], "expect": {"rows": []}});
    run(table(json!(["{n}", long[..1000]]), 5000, select)).exits(2).says("too large for the reference");
    let build = json!({"op": "create_index", "name": "i", "column": "v", "type": "inverted"});
    run(table(json!(["{n}", long]), 50, build.clone())).exits(2).says("too large for the reference");
    run(table(json!(["{n}", "a b"]), 20_000, build)).exits(0);
}

#[test]
fn a_document_inside_a_text_counts_too() {
    let document = format!("[{}0]", r#"{"":0},"#.repeat(1_000_000));
    let mut case = table(json!([0, document]), 1, json!({"op": "optimize"}));
    case["steps"][0]["columns"][1]["type"] = json!("json");
    run(case).exits(2).says("case.json").says("more than the limit");
}

#[test]
fn long_and_deep_sql_in_a_grid_is_read() {
    let axis: Map<String, Value> = (0..20).map(|n| (n.to_string(), json!({}))).collect();
    for (sql, code) in [("NOT ".repeat(46) + "id = 1", 0), (format!("id IN ({}1)", "1,".repeat(400_000)), 2)] {
        let mut grid = mock::case("a${n}", "OWN-2", 1);
        (grid["format"], grid["axes"], grid["steps"][1]["where"]) = (json!(1), json!({"n": axis}), json!(sql));
        run(grid).exits(code).says("20 cases");
    }
}

//! Two writers: a case accepts each lawful ending, and nothing else.

use conformance_spec::model::{Case, Failure, Request};
use harness::{
    drive::{self, Parties},
    record::Outcome,
};
use serde_json::{Value, json};

use crate::support::{Sandbox, mock};

/// A delete of every `elm` is overtaken by the append of another.
fn late_delete(between: &[Value], after: &[Value]) -> Value {
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "utf8"}]);
    let before = [
        json!({"op": "create", "columns": columns, "rows": [[1, "elm"], [2, "oak"]]}),
        json!({"op": "open", "handle": "job"}),
        json!({"op": "append", "rows": [[3, "elm"]]}),
    ];
    let race = json!({"op": "race", "step": {"op": "delete", "where": "v = 'elm'", "handle": "job"}});
    json!({"format": 1, "id": "a", "steps": ([&before, between, &[race], after].concat())})
}

fn filled() -> Value {
    let case = late_delete(&[], &[json!({"op": "query"}), json!({"op": "query", "count": true})]);
    let sandbox = Sandbox::with("a.json", case.to_string());
    sandbox.run(&["regen", "--vectors", "a.json"]).exits(0);
    sandbox.json("a.json")
}

#[test]
fn regen_gives_the_answers_of_each_serial_order() {
    let steps = &filled()["steps"];
    assert_eq!(steps[3]["expect"], json!({"endings": ["last", "first", "refused"]}));
    let others = json!({"first": {"rows": [[2], [3]]}, "refused": {"rows": [[1], [2], [3]]}});
    assert_eq!(steps[4]["expect"], json!({"rows": [[2]], "or": others}));
}

#[test]
fn one_ending_must_explain_everything() {
    let case: Case = serde_json::from_value(filled()).unwrap();
    let (conflict, untouched) = (Err("Retryable commit conflict"), json!([[1], [2], [3]]));
    // What the late writer is told, and the rows and the count that are given afterwards.
    for (told, rows, count, outcome) in [
        (Ok(()), json!([[2]]), 1, Outcome::Pass),
        (Ok(()), json!([[2], [3]]), 2, Outcome::Pass),
        (conflict, untouched.clone(), 3, Outcome::Pass),
        (Ok(()), json!([[2]]), 2, Outcome::Fail),
        (Ok(()), untouched.clone(), 3, Outcome::Fail),
        (conflict, json!([[2]]), 1, Outcome::Fail),
        (Err("Encountered internal error: a conflict"), untouched.clone(), 3, Outcome::Fail),
        (Err("the name already exists"), untouched.clone(), 3, Outcome::Unsupported),
    ] {
        let answer = json!({ "rows": rows });
        let adapter = mock::in_process(Some("15.0.0"), move |_, _, request| match request {
            Request::Delete(_) => told.map(|()| Value::Null).map_err(|why| Failure::Refused(why.to_owned())),
            Request::Query { query, .. } if query.count => Ok(json!({"rows": [[count]]})),
            Request::Query { .. } => Ok(answer.clone()),
            _ => Ok(Value::Null),
        });
        assert_eq!(drive::case(&case, &mut Parties::new(&adapter, None)).outcome(), outcome, "{told:?} {rows} {count}");
    }
}

#[test]
fn regen_checks_the_endings_that_the_reference_does_not_take() {
    let (sandbox, mut case) = (Sandbox::new(), filled());
    case["steps"][4]["expect"]["or"]["refused"]["rows"] = json!([[2]]);
    case["source"] = json!("derived from the rule");
    sandbox.write("a.json", case.to_string());
    sandbox.run(&["regen", "--vectors", "a.json"]).exits(1).says("serial orders");
}

#[test]
fn a_step_whose_meaning_depends_on_the_ending_is_refused() {
    let through = |handle: &str| json!({"op": "query", "handle": handle});
    for (between, after, message) in [
        (json!({"op": "open", "handle": "r"}), through("r"), "handle `r`"),
        (json!({"op": "cleanup"}), through("job"), "handle `job`"),
        (json!({"op": "cleanup"}), json!({"op": "restore", "version": 2}), "after version 1"),
        (json!({"op": "branch", "name": "b"}), json!({"op": "query"}), "only through a handle"),
    ] {
        let sandbox = Sandbox::with("a.json", late_delete(&[between], &[after, json!({"op": "query"})]).to_string());
        sandbox.run(&["regen", "--vectors", "a.json"]).exits(2).says(message);
    }
}

#[test]
fn requests_never_name_a_table_that_exists() {
    let sandbox = Sandbox::with("mine/t0.lance/notes.txt", "");
    sandbox
        .run(&["requests", "time/session/btree/addresses/recreated", "--tables", "mine"])
        .exits(2)
        .says("exists already");
}

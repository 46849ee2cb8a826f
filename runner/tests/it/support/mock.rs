//! Adapters that are shell scripts, and cases that are made to pass or to fail.

use serde_json::{Value, json};

use super::{Finished, Sandbox};

/// A shell adapter that shakes hands, and then runs `body` for each request. `reply FIELDS` answers it.
pub fn adapter(sandbox: &Sandbox, body: &str) -> String {
    adapter_with(sandbox, json!({}), body)
}

/// `identity` has more fields of the handshake.
pub fn adapter_with(sandbox: &Sandbox, identity: Value, body: &str) -> String {
    let ops = conformance_spec::model::Request::OPS;
    let mut hello = json!({"protocol": 1, "name": "mock", "version": "1", "storage": "private", "ops": ops});
    hello.as_object_mut().unwrap().extend(identity.as_object().unwrap().clone());
    let script = format!(
        r#"seq=0
reply() {{ seq=$((seq + 1)); printf '{{"seq":%s,%s}}\n' "$seq" "$1"; }}
read -r line; reply '"status":"ok","result":{hello}'
while read -r line; do {body}; done"#
    );
    sandbox.write("adapter.sh", script);
    "exec:sh adapter.sh".to_owned()
}

/// The shell command that replies with a status and a message.
pub fn failing(status: &str, message: &str) -> String {
    format!("reply {}", shell_words::quote(&format!(r#""status":"{status}","message":{}"#, json!(message))))
}

/// A case that asks for `id <= asked`, and expects row 1 only. So it passes if `asked` is 1.
pub fn case(id: &str, rule: &str, asked: i64) -> Value {
    json!({"id": id, "rules": [rule], "steps": [
        {"op": "create", "columns": [{"name": "id", "type": "int64"}], "rows": [[1], [2], [3]]},
        {"op": "query", "where": format!("id <= {asked}"), "expect": {"rows": [[1]]}},
    ]})
}

pub fn unsupported(id: &str) -> Value {
    let mut case = case(id, "OWN-2", 1);
    case["steps"][1]["where"] = json!("abs(id) = 1");
    case
}

pub fn grade(sandbox: &Sandbox, cases: &[Value], more: &[&str]) -> Finished {
    sandbox.write("cases.json", json!({"format": 1, "cases": cases}).to_string());
    sandbox.run(&[&["--vectors", "cases.json"], more].concat())
}

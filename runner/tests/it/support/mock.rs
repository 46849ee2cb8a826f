//! Adapters that are shell scripts or variants of the reference, and cases that are made to pass or to fail.

use conformance_spec::model::{Engine, Failure, Hello, Request};
use engines::Adapter;
use reference_impl::Reference;
use serde_json::{Value, json};

use super::{BINARY, Finished, Sandbox};

/// The adapter that runs the sandbox's `adapter.sh`.
pub const SCRIPT: &str = "exec:sh adapter.sh";

/// The shell command that replies with no result.
pub const OK: &str = r#"reply '"status":"ok"'"#;

/// The shell command that runs the reference.
pub fn serve() -> String {
    format!("{} serve", shell_words::quote(BINARY))
}

/// The reference as an adapter, through the protocol.
pub fn served() -> String {
    format!("exec:{}", serve())
}

/// A shell adapter that shakes hands, and then runs `body` for each request. `reply FIELDS` answers it.
pub fn adapter(sandbox: &Sandbox, body: &str) -> String {
    adapter_with(sandbox, json!({}), body)
}

/// `identity` has more fields of the handshake.
pub fn adapter_with(sandbox: &Sandbox, identity: Value, body: &str) -> String {
    let ops = Request::OPS;
    let mut hello = json!({"protocol": 1, "name": "mock", "version": "1", "storage": "private", "ops": ops});
    hello.as_object_mut().unwrap().extend(identity.as_object().unwrap().clone());
    let script = format!(
        r#"seq=0
reply() {{ seq=$((seq + 1)); printf '{{"seq":%s,%s}}\n' "$seq" "$1"; }}
read -r line; reply '"status":"ok","result":{hello}'
while read -r line; do {body}; done"#
    );
    sandbox.write("adapter.sh", script);
    SCRIPT.to_owned()
}

/// The shell command that replies with a status and a message.
pub fn failing(status: &str, message: &str) -> String {
    format!("reply {}", shell_words::quote(&format!(r#""status":"{status}","message":{}"#, json!(message))))
}

/// The shell command that replies with these rows.
pub fn rows(rows: &str) -> String {
    format!(r#"reply '"status":"ok","result":{{"rows":{rows}}}'"#)
}

/// An engine in this process that shakes hands as the reference, on this release of Lance. Each has its own `handle`.
pub fn in_process<F>(lance: Option<&'static str>, handle: F) -> Adapter
where
    F: FnMut(&mut Reference, &str, Request) -> Result<Value, Failure> + Clone + Send + Sync + 'static,
{
    struct Mock<F>(Reference, Option<&'static str>, F);
    impl<F: FnMut(&mut Reference, &str, Request) -> Result<Value, Failure>> Engine for Mock<F> {
        fn hello(&self) -> Hello {
            let mut hello = self.0.hello();
            hello.lance = self.1.map(str::to_owned);
            hello
        }

        fn handle(&mut self, table: &str, request: Request) -> Result<Value, Failure> {
            self.2(&mut self.0, table, request)
        }
    }
    Adapter::in_process(move || Box::new(Mock(Reference::default(), lance, handle.clone()))).unwrap()
}

/// A case as a user would write it. Tests count on its lines.
pub const CASE: &str = r#"{
  "format": 1,
  "id": "mine/btree",
  "steps": [
    {"op": "create", "columns": [{"name": "id", "type": "int64"}], "rows": [[1], [2]]},
    {"op": "create_index", "name": "i", "column": "id", "type": "btree"},
    {"op": "query", "where": "id = 2",
     "expect": {"rows": [[2]]}}
  ]
}
"#;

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

/// Grades one case, which the reference passes.
pub fn grade_one(sandbox: &Sandbox, more: &[&str]) -> Finished {
    grade(sandbox, &[case("a", "OWN-2", 1)], more)
}

/// Runs the fuzzer, which saves its findings in `found`.
pub fn fuzz(sandbox: &Sandbox, adapter: &str, more: &[&str]) -> Finished {
    sandbox.run(&[&["fuzz", "--adapter", adapter, "--out", "found"], more].concat())
}

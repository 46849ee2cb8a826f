//! What `audit` takes and writes, as far as that needs no engine. `checks/team.py` has the rest.

use serde_json::json;

use crate::support::{Finished, Sandbox};

fn with_table(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("runner/tests/audit_tables/moved.lance", name);
    sandbox
}

#[test]
fn a_malformed_query_is_refused_by_its_line() {
    let sandbox = with_table("t.lance");
    for (line, cause) in [
        ("id = 1", "expected one JSON object"),
        (r#"{"were": "id = 1"}"#, "unknown field `were`"),
        (r#"{"where": "id = 1", "limit": 0}"#, "`limit` must be at least 1"),
        (r#"{"nearest": {"column": "v", "vector": [1], "k": 18446744073709551615}}"#, "`k` must be at most"),
        (r#"{"table": "typo"}"#, "names `typo`, which is none of the tables"),
    ] {
        sandbox.write("q.jsonl", format!("\u{feff}{{\"table\": \"t\"}}\r\n\r\n{line}\r\n"));
        sandbox.run(&["audit", "t.lance", "--queries=q.jsonl", "--shard=1/2"]).exits(2).says("line 3").says(cause);
    }
}

#[test]
fn another_version_is_audited_by_number_or_tag() {
    let sandbox = with_table("t.lance");
    sandbox.write("t.lance/_refs/tags/built.json", json!({"version": 2, "manifestSize": 0}).to_string());
    let audit = |option| sandbox.run(&["audit", "--no-verify", "t.lance", option]);
    audit("--version=2").exits(0).says("version 2");
    audit("--tag=built").exits(0).says("version 2");
    audit("--version=4").exits(1);
    audit("--version=9").exits(2).says("has no version 9");
    audit("--tag=other").exits(2).says("has no tag `other`");
}

#[test]
fn a_plain_endpoint_names_the_variable_that_allows_it() {
    let sandbox = Sandbox::new();
    let mut audit = sandbox.command(&["audit", "--no-verify", "s3://lake/t.lance"]);
    let store = [
        ("AWS_ENDPOINT", "http://127.0.0.1:9"),
        ("AWS_REGION", "x"),
        ("AWS_ACCESS_KEY_ID", "a"),
        ("AWS_SECRET_ACCESS_KEY", "b"),
    ];
    Finished::of(audit.envs(store).env_remove("AWS_ALLOW_HTTP")).exits(2).says("AWS_ALLOW_HTTP=true");
}

#[test]
fn a_tables_name_stays_text_in_the_page_and_the_script() {
    let name = "<img src=x>\"');exit(7)#.lance";
    let sandbox = with_table(name);
    sandbox.run(&["audit", "--no-verify", name, "--html=a.html", "--script=a.py"]).exits(1);
    assert!(sandbox.read("a.html").contains("img src=x") && !sandbox.read("a.html").contains("<img"));
    let script = sandbox.read("a.py");
    assert!(script.contains(r#"<img src=x>\"');exit(7)#.lance"#) && !script.contains(">\"');"), "{script}");
}

#[test]
fn a_result_counts_only_for_its_own_list() {
    let sandbox = Sandbox::new();
    let step = |more: &[&str]| sandbox.run(&[&["audit", "az://c/t.lance?sig=SECRET"], more].concat());
    step(&["--list-units=u"]).exits(0);
    assert!(!sandbox.read("u/units.json").contains("SECRET"));
    step(&["--join=u"]).exits(2).says("unit 0 has no result");
    step(&["--unit=u/0.json", "--deep"]).exits(2).says("other tables or options");
    step(&["--unit=u/1.json"]).exits(2).says("below 1");
    step(&["--unit=u/0.json"]).exits(0);
    assert!(!step(&["--join=u"]).exits(2).stderr.contains("has no result"));
    step(&["--list-units=u"]).exits(0);
    step(&["--join=u"]).exits(2).says("belongs to another list");
}

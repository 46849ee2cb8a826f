//! `audit` and `inspect`, on tables that real releases wrote.

#![cfg(test)]

mod support;

use serde_json::json;
use support::{Sandbox, project};

fn fixture(name: &str) -> String {
    format!("{}/runner/tests/audit_tables/{name}.lance", project().display())
}

#[test]
fn stale_rows_are_counted_by_both_routes_with_and_without_history() {
    let sandbox = Sandbox::new();
    for (name, rows, route) in [("moved", 3, "moved with a stable id"), ("patched", 2, "rewritten in place")] {
        for table in [fixture(name), fixture(&format!("{name}-cleaned"))] {
            sandbox
                .run(&["audit", &table, "--json", "a.json"])
                .exits(1)
                .says(route)
                .says("name=\"v_idx\", replace=True");
            let found = &sandbox.json("a.json")["findings"][0];
            assert_eq!(json!([found["rule"], found["severity"], found["rows"]]), json!(["OWN-2", "error", rows]));
            sandbox.run(&["audit", &table, "--reader", "15.0.0"]).exits(0);
        }
    }
    sandbox.run(&["audit", &fixture("appended"), "--strict"]).exits(0).says(": clean");
}

#[test]
fn known_damage_is_found_in_a_folder_of_tables() {
    let (sandbox, frozen) = (Sandbox::new(), format!("{}/vectors/frozen", project().display()));
    sandbox.run(&["audit", &frozen, "--reader", "15.0.0", "--json", "a.json"]).exits(1);
    let findings = sandbox.json("a.json")["findings"].as_array().unwrap().clone();
    for (table, check) in [
        ("bitmap-optimized", "merged-stale"),
        ("inverted-old-stemmer", "other-stemmer"),
        ("json-btree-unsorted", "unsorted-pages"),
        ("json-zonemap-compacted", "not-remapped"),
        ("label_list-version-0", "null-lists"),
        ("zonemap-compacted", "not-remapped"),
    ] {
        let mut of_table = findings.iter().filter(|found| found["table"].as_str().unwrap().contains(table));
        assert!(of_table.any(|found| found["check"] == check), "{table}");
    }
}

#[test]
fn inspect_shows_an_older_version() {
    let sandbox = Sandbox::new();
    sandbox.run(&["inspect", &fixture("appended"), "--version", "3", "--json", "i.json"]).exits(0).says("btree");
    assert_eq!(sandbox.json("i.json")["indexes"][0]["uncovered"], json!({"ranges": [[3, 3]], "rows": 6}));
    sandbox.run(&["inspect", &fixture("appended"), "--version", "9"]).exits(2).says("has no version 9");
}

#[test]
fn bad_input_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.run(&["audit", "ftp://host/t.lance"]).exits(2).says("starts with s3://");
    sandbox.run(&["audit", "tmp"]).exits(2).says("is no Lance table");
    sandbox.write("t.lance/_versions/1.manifest", b"\0\0\0\0\0\0\0\x7f\0\0\x02\0LANC");
    sandbox.run(&["audit", "t.lance"]).exits(2).says("1.manifest").says("past the end");
    sandbox.run(&["audit", "t.lance", "--json", "t.lance/a.json"]).exits(2).says("inside a table");
}

#[cfg(unix)]
#[test]
fn deep_sends_only_queries_and_no_byte_changes() {
    // Its index always finds a row that its scan does not.
    const ADAPTER: &str = r#"n=0
while read -r line; do
  n=$((n+1)); printf '%s\n' "$line" >> "$1"
  case "$line" in
    *'"hello"'*) r='{"protocol":1,"name":"x","version":"1","storage":"lance","ops":["query","delete","optimize"]}';;
    *'"limit"'*) r='{"rows":[[0,"elm"]]}';;
    *'"scan":true'*) r='{"rows":[]}';;
    *) r='{"rows":[[7]]}';;
  esac
  echo "{\"seq\":$n,\"status\":\"ok\",\"result\":$r}"
done"#;
    let (sandbox, table) = (Sandbox::new(), fixture("appended"));
    let content = || -> Vec<_> {
        let entries = walkdir::WalkDir::new(&table).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.map(|entry| (std::fs::read(entry.path()).ok(), entry.into_path())).collect()
    };
    let before = content();
    sandbox.write("adapter.sh", ADAPTER);
    let adapter = format!("exec:sh '{}' '{}'", sandbox.path("adapter.sh").display(), sandbox.path("log").display());
    sandbox.run(&["audit", &table, "--deep", "--adapter", &adapter]).exits(1).says("`v` = 'elm' gave 1 row with");
    sandbox.run(&["inspect", &table]).exits(0);
    assert!(sandbox.read("log").lines().skip(1).all(|line| line.contains(r#""op":"query""#)));
    assert_eq!(content(), before);
}

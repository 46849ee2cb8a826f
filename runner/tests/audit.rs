//! `audit` and `inspect`, on tables that real releases wrote.

#![cfg(test)]

mod support;

use serde_json::{Value, json};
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
    sandbox.run(&["audit", &fixture("appended"), "--strict"]).exits(1).says(": not fully checked");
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

/// A database with one table of each of these fixtures.
fn database(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        let files = walkdir::WalkDir::new(fixture(name)).into_iter().map(Result::unwrap);
        for file in files.filter(|entry| entry.file_type().is_file()) {
            let inner = file.path().strip_prefix(fixture(name)).unwrap().display();
            sandbox.write(&format!("db/{name}.lance/{inner}"), std::fs::read(file.path()).unwrap());
        }
    }
    sandbox
}

fn column(report: &Value, list: &str, field: &str) -> Value {
    report[list].as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[cfg(unix)]
#[test]
fn one_unreadable_table_does_not_stop_the_others() {
    let sandbox = database(&["appended", "moved"]);
    std::os::unix::fs::symlink("nowhere", sandbox.path("db/dangling")).unwrap();
    sandbox.run(&["audit", "absent", "db", "--json", "a.json"]).exits(2);
    assert_eq!(
        column(&sandbox.json("a.json"), "tables", "verdict"),
        json!(["unreadable", "not_fully_checked", "unreadable", "unsafe"])
    );
}

#[test]
fn a_lost_manifest_is_found_by_its_hint() {
    let sandbox = database(&["appended"]);
    sandbox.write("db/appended.lance/_versions/latest_version_hint.json", r#"{"version":5}"#);
    sandbox.run(&["audit", "db"]).exits(1).says("names version 5");
    sandbox.run(&["audit", "db", "--json", "new/../db/appended.lance/a.json"]).exits(2).says("inside a table");
}

#[test]
fn a_baseline_accepts_one_fault_of_one_index() {
    let sandbox = database(&["moved", "patched"]);
    let run = |options: &[&str]| sandbox.run(&[&["audit", "db", "--baseline", "b.json"], options].concat());
    let accept = |index: &str, fault: &str| {
        let entry = |table| json!({"table": table, "index": index, "fault": fault, "reason": "<until *Friday*>"});
        sandbox.write("b.json", json!({"format": 1, "findings": [entry("db/moved.lance")]}).to_string());
    };
    run(&[]).exits(2).says("--update-baseline creates one");
    accept("v_idx", "delta-revives-old-entries");
    run(&["--junit", "j.xml", "--markdown", "m.md"]).exits(1).says("the baseline accepts 1 finding");
    assert!(sandbox.read("j.xml").contains(r#"tests="4" skipped="1" failures="1""#), "{}", sandbox.read("j.xml"));
    assert!(sandbox.read("m.md").contains(r"accepted: &lt;until \*Friday\*&gt;"));
    run(&["--update-baseline"]).exits(0);
    assert_eq!(column(&sandbox.json("b.json"), "findings", "reason"), json!(["<until *Friday*>", null]));
    run(&["--strict"]).exits(0);
    for (index, fault) in [("other_idx", "delta-revives-old-entries"), ("v_idx", "other-stemmer")] {
        accept(index, fault);
        sandbox.run(&["audit", "db/moved.lance", "--baseline", "b.json"]).exits(1).says("which was not found");
    }
}

#[test]
fn each_table_is_in_one_shard() {
    let names = ["appended", "moved", "moved-cleaned", "patched", "patched-cleaned"];
    let (sandbox, mut seen) = (database(&names), Vec::new());
    for shard in ["1/3", "2/3", "3/3"] {
        sandbox.run(&["audit", "db", "--reader", "15", "--shard", shard, "--json", "a.json"]).exits(0);
        let tables: Vec<String> = serde_json::from_value(column(&sandbox.json("a.json"), "tables", "table")).unwrap();
        assert!(tables.len() < names.len());
        seen.extend(tables.iter().map(|table| table["db/".len()..table.len() - ".lance".len()].to_owned()));
    }
    seen.sort();
    assert_eq!(seen, names);
}

#[test]
fn a_remedy_names_the_real_table_and_the_release_that_reads_it() {
    let sandbox = database(&["moved"]);
    sandbox.run(&["audit", "db", "--reader", "lancedb@0.41.0", "--json", "a.json"]).exits(1);
    let (found, db) = (&sandbox.json("a.json")["findings"][0], json!(sandbox.path("db").canonicalize().unwrap()));
    assert_eq!(json!([found["remedy_release"], found["remedy_when"]]), json!([14, "after-upgrade"]));
    assert!(
        found["remedy_lancedb"].as_str().unwrap().starts_with(&format!("lancedb.connect({db}).open_table(\"moved\")"))
    );
}

#[test]
fn upgrade_fails_only_where_the_tables_stop_working() {
    let (sandbox, frozen) = (database(&["moved"]), project().join("vectors/frozen").display().to_string());
    let upgrade = |from, to, table: &str| {
        sandbox.run(&["upgrade", "--from", from, "--to", to, table, "--no-verify", "--json", "u.json"])
    };
    upgrade("13", "15", "db").exits(0).says("Works again").says("too new for Lance 13");
    let gone = column(&sandbox.json("u.json"), "faults_gone", "id").to_string();
    assert!(gone.contains("delta-revives-old-entries") && !gone.contains("ngram"), "{gone}");
    upgrade("15", "13", "db").exits(1).says("Stops working").says("With Lance 13, build index `v_idx`");

    let mut tables = walkdir::WalkDir::new(frozen).into_iter().map(|entry| entry.unwrap().path().display().to_string());
    let stemmed = tables.find(|path| path.contains("inverted-old-stemmer")).unwrap();
    upgrade("pylance@10.0.0", "lancedb@0.42.1", &stemmed).exits(1).says("other-stemmer");
    let steps = &sandbox.json("u.json")["steps"];
    assert_eq!(
        json!([steps[0]["what"], steps[1]["release"]]),
        json!(["Move every reader and writer to lancedb 0.42.1.", 15])
    );
    assert!(steps[1]["remedy"].as_str().unwrap().starts_with("assert 11 <= int(lance.__version__"));
    upgrade("13", "15", "absent").exits(2);
}

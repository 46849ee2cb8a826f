//! `audit` and `inspect`, on tables that real releases wrote.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, mock, project};

fn fixture(name: &str) -> String {
    format!("{}/runner/tests/audit_tables/{name}.lance", project().display())
}

fn quick_check(sandbox: &Sandbox, more: &[&str]) -> Finished {
    sandbox.run(&[&["audit", "--no-verify"], more].concat())
}

#[test]
fn stale_rows_are_counted_by_both_routes_with_and_without_history() {
    let sandbox = Sandbox::new();
    for (name, rows, route) in [("moved", 3, "moved with a stable id"), ("patched", 2, "rewritten in place")] {
        for table in [fixture(name), fixture(&format!("{name}-cleaned"))] {
            quick_check(&sandbox, &[&table, "--json", "a.json"])
                .exits(1)
                .says(route)
                .says("name=\"v_idx\", replace=True");
            let found = &sandbox.json("a.json")["findings"][0];
            assert_eq!(json!([found["rule"], found["severity"], found["rows"]]), json!(["OWN-2", "error", rows]));
            quick_check(&sandbox, &[&table, "--reader", "15.0.0"]).exits(0);
        }
    }
    quick_check(&sandbox, &[&fixture("appended"), "--strict"]).exits(1).says(": not fully checked");
}

#[test]
fn known_damage_is_found_in_a_folder_of_tables() {
    let (sandbox, frozen) = (Sandbox::new(), format!("{}/vectors/frozen", project().display()));
    quick_check(&sandbox, &[&frozen, "--reader", "15.0.0", "--json", "a.json"]).exits(1);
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
    quick_check(&sandbox, &["ftp://host/t.lance"]).exits(2).says("starts with s3://");
    quick_check(&sandbox, &["tmp"]).exits(2).says("is no Lance table");
    sandbox.write("t.lance/_versions/1.manifest", b"\0\0\0\0\0\0\0\x7f\0\0\x02\0LANC");
    quick_check(&sandbox, &["t.lance"]).exits(2).says("1.manifest").says("past the end");
    quick_check(&sandbox, &["t.lance", "--json", "t.lance/a.json"]).exits(2).says("inside a table");
}

#[test]
fn with_no_python_one_line_names_the_quick_check() {
    let sandbox = Sandbox::new();
    for reader in [&[][..], &["--reader", "lancedb"], &["--reader", "13.0.0"]] {
        let mut command = sandbox.command(&[&["audit", &fixture("decoded")], reader].concat());
        command.env("PATH", sandbox.path("tmp")).env("LANCE_CONFORMANCE_CACHE", sandbox.path("cache"));
        let said = Finished::of(command.env_remove("VIRTUAL_ENV")).exits(2).stderr;
        assert!(
            said.lines().filter(|line| !line.starts_with("Installing")).count() == 1 && said.contains("--no-verify"),
            "{said}"
        );
    }
}

#[cfg(unix)]
#[test]
fn an_engine_is_offered_no_write_and_no_byte_changes() {
    let (sandbox, table) = (Sandbox::new(), fixture("decoded"));
    let content = || -> Vec<_> {
        let entries = walkdir::WalkDir::new(&table).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.map(|entry| (std::fs::read(entry.path()).ok(), entry.into_path())).collect()
    };
    let before = content();
    let ops = ["query", "read_files", "delete", "optimize"];
    let identity = json!({"name": "pylance", "version": "15.0.0", "storage": "lance", "ops": ops});
    let (none, no) = (mock::rows("[]"), mock::failing("unsupported", "no"));
    let body = format!(r#"printf '%s\n' "$line" >> "$1"; case $line in *'"query"'*) {none};; *) {no};; esac"#);
    mock::adapter_with(&sandbox, identity, &body);
    let adapter = format!("exec:sh '{}' '{}'", sandbox.path("adapter.sh").display(), sandbox.path("log").display());
    sandbox.run(&["audit", &table, "--deep", "--adapter", &adapter]).exits(1).says(": not fully checked");
    sandbox.run(&["inspect", &table]).exits(0);
    let op = |line: &str| serde_json::from_str::<Value>(line).unwrap()["op"].as_str().unwrap().to_owned();
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(sandbox.read("log").lines().map(op))), ["query", "read_files"]);
    assert_eq!(content(), before);
}

/// A database with one table of each of these fixtures.
fn database(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        sandbox.copy(&format!("runner/tests/audit_tables/{name}.lance"), &format!("db/{name}.lance"));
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
    quick_check(&sandbox, &["absent", "db", "--json", "a.json"]).exits(2);
    assert_eq!(
        column(&sandbox.json("a.json"), "tables", "verdict"),
        json!(["unreadable", "not_fully_checked", "unreadable", "unsafe"])
    );
}

#[test]
fn a_lost_manifest_is_found_by_its_hint() {
    let sandbox = database(&["appended"]);
    sandbox.write("db/appended.lance/_versions/latest_version_hint.json", r#"{"version":5}"#);
    quick_check(&sandbox, &["db"]).exits(1).says("names version 5");
    quick_check(&sandbox, &["db", "--json", "new/../db/appended.lance/a.json"]).exits(2).says("inside a table");
}

#[test]
fn a_baseline_accepts_one_fault_of_one_index() {
    let sandbox = database(&["moved", "patched"]);
    let run = |options: &[&str]| quick_check(&sandbox, &[&["db", "--baseline", "b.json"], options].concat());
    let accept = |index: &str, fault: &str| {
        let entry = |table| json!({"table": table, "index": index, "fault": fault, "reason": "<until *Friday*>"});
        sandbox.write("b.json", json!({"format": 1, "findings": [entry("db/moved.lance")]}).to_string());
    };
    run(&[]).exits(2).says("--update-baseline creates one");
    accept("v_idx", "delta-revives-old-entries");
    run(&["--junit", "j.xml", "--markdown", "m.md"]).exits(1).says("the baseline accepts 1 finding");
    assert!(sandbox.read("j.xml").contains(r#"tests="4" skipped="3" failures="1""#), "{}", sandbox.read("j.xml"));
    assert!(sandbox.read("m.md").contains(r"accepted: &lt;until \*Friday\*&gt;"));
    run(&["--update-baseline"]).exits(0);
    assert_eq!(column(&sandbox.json("b.json"), "findings", "reason"), json!([null, "<until *Friday*>", null, null]));
    run(&["--strict"]).exits(0);
    for (index, fault) in [("other_idx", "delta-revives-old-entries"), ("v_idx", "other-stemmer")] {
        accept(index, fault);
        quick_check(&sandbox, &["db/moved.lance", "--baseline", "b.json"]).exits(1).says("which was not found");
    }
}

#[test]
fn a_baseline_accepts_no_more_than_it_saw_and_no_unknown_field() {
    let sandbox = database(&["moved"]);
    let run = |entry: Value, options: &[&str]| {
        let mut entry = json!({"format": 1, "findings": [entry]});
        for (key, value) in [("table", "db/moved.lance"), ("index", "v_idx"), ("check", "stale-entries")] {
            entry["findings"][0][key] = value.into();
        }
        sandbox.write("b.json", entry.to_string());
        quick_check(&sandbox, &[&["db", "--baseline", "b.json"], options].concat())
    };
    run(json!({"rows": 3}), &[]).exits(0);
    run(json!({"rows": 2}), &[]).exits(1).says("only for 2 of its rows");
    run(json!({"severity": "warning"}), &[]).exits(1);
    run(json!({"Severity": "warning"}), &[]).exits(2).says("unknown field `Severity`");
    run(json!({}), &[]).exits(0).says("for any number of rows");
    run(json!({"reason": "known"}), &["--update-baseline"]).exits(0);
    let entry = &sandbox.json("b.json")["findings"][1];
    assert_eq!(json!([entry["rows"], entry["severity"], entry["reason"]]), json!([3, "error", "known"]));
}

#[test]
fn a_table_without_its_rows_is_unsafe_before_any_engine_is_asked() {
    let sandbox = database(&["appended"]);
    sandbox.run(&["audit", "db"]).exits(1).says("missing-data");
    sandbox.run(&["upgrade", "--from", "13.0.0", "--to", "15.0.0", "db"]).exits(1).says("missing-data");
}

#[test]
fn a_release_that_nobody_ran_gets_no_answer_in_any_report() {
    let sandbox = database(&["appended"]);
    let reports = ["--json", "a.json", "--junit", "j.xml", "--markdown", "m.md"];
    quick_check(&sandbox, &[&["db", "--reader", "99.0.0"][..], &reports].concat()).exits(2);
    for report in ["a.json", "j.xml", "m.md"] {
        assert!(sandbox.read(report).contains("nothing is known of Lance 99"), "{report}");
    }
    sandbox.run(&["upgrade", "--no-verify", "--from", "13.0.0", "--to", "99.0.0", "db", "--json", "u.json"]).exits(2);
    assert_eq!(sandbox.json("u.json")["steps"], json!([]));
}

#[cfg(unix)]
#[test]
fn odd_names_are_no_damage_and_do_not_reach_the_terminal() {
    let sandbox = database(&["decoded"]);
    sandbox.write("db/declared.lance/.lance-reserved", "");
    quick_check(&sandbox, &["db"]).exits(0);
    std::fs::rename(sandbox.path("db/decoded.lance"), sandbox.path("db/a\u{1b}\u{202e}.lance")).unwrap();
    let said = sandbox.run(&["audit", "db"]).exits(2).says("cannot parse a path with a control character");
    let said = said.stdout + &said.stderr;
    assert!(!said.contains(['\u{1b}', '\u{202e}']) && !said.contains("damaged-file"), "{said}");
}

#[test]
fn each_table_is_in_one_shard() {
    let names = ["appended", "moved", "moved-cleaned", "patched", "patched-cleaned"];
    let (sandbox, mut seen) = (database(&names), Vec::new());
    for shard in ["1/3", "2/3", "3/3"] {
        quick_check(&sandbox, &["db", "--reader", "15", "--shard", shard, "--json", "a.json"]).exits(0);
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
    quick_check(&sandbox, &["db", "--reader", "lancedb@0.41.0", "--json", "a.json"]).exits(1);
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
    upgrade("13", "15", "db").exits(0).says("Works again").says("too new for pylance 13.0.0");
    let gone = column(&sandbox.json("u.json"), "faults_gone", "id").to_string();
    assert!(gone.contains("delta-revives-old-entries") && !gone.contains("ngram"), "{gone}");
    upgrade("15", "13", "db").exits(1).says("Stops working").says("With pylance 13.0.0, build index `v_idx`");

    let mut tables = walkdir::WalkDir::new(frozen).into_iter().map(|entry| entry.unwrap().path().display().to_string());
    let stemmed = tables.find(|path| path.contains("inverted-old-stemmer")).unwrap();
    upgrade("pylance@10.0.0", "lancedb@0.42.1", &stemmed).exits(1).says("other-stemmer");
    let steps = &sandbox.json("u.json")["steps"];
    assert_eq!(
        json!([steps[0]["what"], steps[1]["release"]]),
        json!(["Move every reader and writer to lancedb 0.42.1.", 15])
    );
    assert!(steps[1]["remedy"].as_str().unwrap().starts_with("assert 11 <= int(lance.__version__"));
    assert!(!upgrade("13", "15", "absent").exits(2).stdout.contains("Move every reader"));
}

//! Nothing of the user's is lost.

#![cfg(unix)]

use std::{fs, os::unix::fs::FileTypeExt, process::Command};

use serde_json::json;

use crate::support::{
    BINARY, Sandbox,
    mock::{adapter, case, failing, grade},
};

#[test]
fn an_update_touches_only_the_cases_that_ran() {
    let (sandbox, update) = (Sandbox::new(), ["--baseline", "b.json", "--update-baseline"]);
    grade(&sandbox, &[case("a", "OWN-2", 2), case("b", "OWN-2", 3)], &update).exits(0);
    let pinned = sandbox.read("b.json");
    grade(&sandbox, &[case("a", "OWN-2", 2)], &update[..2]).exits(0);
    grade(&sandbox, &[case("a", "OWN-2", 2)], &update).exits(0).says("keeps the entries of 1 case");
    assert_eq!(sandbox.read("b.json"), pinned);
    grade(&sandbox, &[case("a", "OWN-2", 2)], &[&update[..], &["--prune"]].concat()).exits(0);
    assert_eq!(sandbox.json("b.json")["failures"][0]["cases"].as_object().unwrap().keys().collect::<Vec<_>>(), ["a"]);
}

#[test]
fn an_entry_with_no_built_in_case_is_reported_and_kept() {
    let sandbox = Sandbox::new();
    let failures =
        json!([{"reason": "Mine.", "cases": {"ownership/mask/mine": "0"}}, {"reason": "A note.", "cases": {}}]);
    sandbox.write(
        "b.json",
        json!({"format": 1, "implementation": {"name": "n", "version": "1"}, "failures": failures}).to_string(),
    );
    sandbox
        .run(&["ownership/mask/", "--baseline", "b.json"])
        .exits(1)
        .says("dead entry")
        .says("--update-baseline --prune");
    sandbox.run(&["ownership/mask/", "--baseline", "b.json", "--update-baseline"]).exits(0);
    assert_eq!(sandbox.json("b.json")["failures"], failures);
}

#[test]
fn neither_an_adapter_nor_its_baseline_is_overwritten_by_mistake() {
    let (sandbox, cases) = (Sandbox::new(), [case("a", "OWN-2", 1)]);
    let (adapter, update) =
        (adapter(&sandbox, &failing("refused", "no")), ["--baseline", "b.json", "--update-baseline"]);
    grade(&sandbox, &cases, &[&["--adapter", &adapter], &update[..]].concat()).exits(0);
    let pinned = sandbox.read("b.json");
    grade(&sandbox, &cases, &update).exits(2).says("the baseline is of mock 1");
    assert_eq!(sandbox.read("b.json"), pinned);
    grade(&sandbox, &cases, &["--adapter", &adapter, "--json", "adapter.sh"]).exits(2).says("also reads it");
}

#[test]
fn an_update_keeps_what_another_run_wrote_meanwhile() {
    let sandbox = Sandbox::new();
    grade(&sandbox, &[case("other", "OWN-2", 2)], &["--baseline", "other.json", "--update-baseline"]).exits(0);
    let adapter = adapter(&sandbox, &format!("cp other.json b.json; {}", failing("refused", "no")));
    grade(&sandbox, &[case("a", "OWN-2", 1)], &["--adapter", &adapter, "--baseline", "b.json", "--update-baseline"])
        .exits(0);
    assert_eq!(sandbox.json("b.json")["failures"][0]["cases"].as_object().unwrap().len(), 2);
}

#[test]
fn a_bad_output_path_is_found_before_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "mine");
    let long = "x".repeat(300);
    for (outputs, cause) in [
        (&["--json", "file/r.json"][..], "file/r.json: cannot write"),
        (&["--junit", "tmp"], "it is a folder"),
        (&["--markdown", &long], "cannot write"),
        (&["--baseline", "file/b.json", "--update-baseline"], "cannot write"),
        (&["--json", "r", "--junit", "new/../r"], "writes it twice"),
        (&["--json", "cases.json"], "also reads it"),
        (&["--baseline", "file", "--json", "file"], "also reads it"),
    ] {
        grade(&sandbox, &[case("a", "OWN-2", 1)], &[&["--adapter", "exec:touch started"], outputs].concat())
            .exits(2)
            .says(cause);
        assert!(!sandbox.path("started").exists() && sandbox.read("file") == "mine");
    }
    sandbox.write("mine/a.json", sandbox.read("cases.json"));
    sandbox.write("mine/f.json", json!({"format": 1, "fixture": "f", "define": {}}).to_string());
    sandbox.run(&["--vectors", "mine", "--json", "mine/f.json"]).exits(2).says("also reads it");
    sandbox.run(&["matrix", "file", "--json", "file"]).exits(2).says("also reads it");
}

#[cfg(target_os = "linux")]
#[test]
fn one_failed_report_does_not_stop_the_others() {
    let sandbox = Sandbox::new();
    let outputs = ["--json", "/dev/full", "--junit", "r.xml", "--markdown", "r.md"];
    grade(&sandbox, &[case("a", "OWN-2", 1)], &outputs).exits(2).says("/dev/full: cannot write");
    assert!(sandbox.read("r.xml").contains("<testcase") && sandbox.read("r.md").contains("Verdict"));
}

#[test]
fn a_stream_is_written_to_and_not_replaced() {
    let sandbox = Sandbox::new();
    grade(&sandbox, &[case("a", "OWN-2", 1)], &[]);
    let script = r#"set -e; echo earlier | tee log > third; mkfifo pipe; cat pipe > piped &
"$0" --vectors cases.json --markdown /dev/stdout --junit /dev/fd/3 --json pipe >> log 3>> third; echo later >> log; wait"#;
    assert!(Command::new("sh").args(["-c", script, BINARY]).current_dir(sandbox.path("")).status().unwrap().success());
    let log = sandbox.read("log");
    assert!(
        log.starts_with("earlier\n")
            && log.contains("partial OWN-2")
            && log.contains("## Lance")
            && log.ends_with("later\n")
    );
    assert!(sandbox.read("third").starts_with("earlier\n<?xml"));
    assert!(fs::metadata(sandbox.path("pipe")).unwrap().file_type().is_fifo() && sandbox.json("piped")["format"] == 1);
}

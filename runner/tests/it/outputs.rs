//! Nothing of the user's is lost.

#![cfg(unix)]

use std::{fs, os::unix::fs::FileTypeExt, process::Command};

use serde_json::{Value, json};

use crate::support::{
    BINARY, Sandbox,
    mock::{adapter, case, failing, grade, grade_one},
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
fn an_entry_whose_case_the_corpus_lacks_is_kept_and_a_dead_one_is_reported() {
    let with_baseline = |failures: &Value| {
        let baseline = json!({"format": 1, "implementation": {"name": "n", "version": "1"}, "failures": failures});
        Sandbox::with("b.json", baseline.to_string())
    };
    let built_in = json!([{"reason": "Written with care.", "cases": {"ownership/mask/deleted-row": "0"}}]);
    let sandbox = with_baseline(&built_in);
    grade_one(&sandbox, &["--baseline", "b.json", "--update-baseline"]).exits(0);
    assert_eq!(sandbox.json("b.json")["failures"], built_in);

    let failures =
        json!([{"reason": "Mine.", "cases": {"ownership/mask/mine": "0"}}, {"reason": "A note.", "cases": {}}]);
    let sandbox = with_baseline(&failures);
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
    let sandbox = Sandbox::new();
    let (adapter, update) =
        (adapter(&sandbox, &failing("refused", "no")), ["--baseline", "b.json", "--update-baseline"]);
    grade_one(&sandbox, &[&["--adapter", &adapter], &update[..]].concat()).exits(0);
    let pinned = sandbox.read("b.json");
    grade_one(&sandbox, &update).exits(2).says("the baseline is of mock 1");
    assert_eq!(sandbox.read("b.json"), pinned);
    grade_one(&sandbox, &["--adapter", &adapter, "--json", "adapter.sh"]).exits(2).says("also reads it");
}

#[test]
fn an_update_keeps_what_another_run_wrote_meanwhile() {
    let sandbox = Sandbox::new();
    grade(&sandbox, &[case("other", "OWN-2", 2)], &["--baseline", "other.json", "--update-baseline"]).exits(0);
    let adapter = adapter(&sandbox, &format!("cp other.json b.json; {}", failing("refused", "no")));
    grade_one(&sandbox, &["--adapter", &adapter, "--baseline", "b.json", "--update-baseline"]).exits(0);
    assert_eq!(sandbox.json("b.json")["failures"][0]["cases"].as_object().unwrap().len(), 2);
}

#[test]
fn a_bad_output_path_is_found_before_the_run() {
    let sandbox = Sandbox::with("file", "mine");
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
        grade_one(&sandbox, &[&["--adapter", "exec:touch started"], outputs].concat()).exits(2).says(cause);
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
    grade_one(&sandbox, &outputs).exits(2).says("/dev/full: cannot write");
    assert!(sandbox.read("r.xml").contains("<testcase") && sandbox.read("r.md").contains("Verdict"));
}

#[test]
fn a_stream_is_written_to_and_not_replaced() {
    let sandbox = Sandbox::new();
    grade_one(&sandbox, &[]);
    let script = r#"set -e; echo earlier | tee log > third; mkfifo pipe; cat pipe > piped &
"$0" --vectors cases.json --rules --markdown /dev/stdout --junit /dev/fd/3 --json pipe >> log 3>> third; echo later >> log; wait"#;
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

#[test]
fn a_file_that_is_stdout_and_a_chain_of_links_stay() {
    let sandbox = Sandbox::with("log", "mine\n");
    let links = "ln -s /dev/stdout out; ln -s b a; ln -s c b; ln -s circle circle";
    let runs = r#"for to in out log a; do "$0" details/url/ --markdown $to >> log; done; ! "$0" --json circle"#;
    let script = format!("set -e; {links}; {runs}");
    let mut shell = Command::new("sh");
    crate::support::Finished::of(shell.args(["-c", &script, BINARY]).current_dir(sandbox.path(""))).exits(0);
    let log = sandbox.read("log");
    assert!(log.starts_with("mine\n") && log.matches("## Lance conformance").count() == 2, "{log}");
    assert!(sandbox.path("b").is_symlink() && sandbox.path("c").is_file() && sandbox.path("circle").is_symlink());
}

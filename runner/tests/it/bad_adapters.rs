//! An adapter that misbehaves gets a message, never a pass and never a hang, and leaves nothing behind.

#![cfg(unix)]

use std::{
    fs,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::json;

use crate::support::{
    Finished, Sandbox,
    mock::{self, OK, SCRIPT, adapter, failing, fuzz, rows},
};

const SOME_CASES: [&str; 3] = ["details/json/malformed/", "ownership/mask/", "ownership/stale-delta/"];

fn grading(sandbox: &Sandbox, adapter: &str, more: &[&str]) -> Command {
    sandbox.command(&[&["--adapter", adapter, "--json", "result.json", "--jobs", "1"], more].concat())
}

fn grade(sandbox: &Sandbox, adapter: &str, more: &[&str]) -> Finished {
    let finished = Finished::of(&mut grading(sandbox, adapter, more));
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0, "a scratch folder outlived the run");
    finished
}

fn passes(sandbox: &Sandbox) -> usize {
    sandbox.json("result.json")["cases"].as_array().unwrap().iter().filter(|case| case["outcome"] == "pass").count()
}

fn eventually(what: &str, is_done: impl Fn() -> bool) {
    let is_done = (0..3000).any(|_| {
        is_done() || {
            thread::sleep(Duration::from_millis(10));
            false
        }
    });
    assert!(is_done, "gave up waiting until {what}");
}

/// An orphan that nobody has reaped yet is dead too.
fn is_gone(pid: &str) -> bool {
    let is_zombie = fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| stat.contains(") Z "));
    is_zombie || test_kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap()).is_err()
}

#[test]
fn a_failed_handshake_is_explained() {
    for (adapter, message) in [
        ("exec:no-such-program", "cannot start `no-such-program`"),
        ("exec:", "the command line is empty"),
        ("exec:sh -c 'echo no licence >&2; exit 3'", "no licence"),
        ("exec:cat", "a reply needs `seq` and `status`"),
        ("exec:yes", "not JSON"),
        ("exec:cat /dev/zero", "more than the limit of 8 MiB"),
        (r#"exec:echo '{"seq":1,"status":"ok"}'"#, "the `result` of `hello` is wrong"),
        (
            r#"exec:echo '{"seq":1,"status":"ok","result":{"protocol":9,"name":"n","version":"1","storage":"private","ops":[]}}'"#,
            "speaks protocol 9",
        ),
        ("pylance@../x", "is not a version"),
        ("lance", "expected reference; pylance"),
    ] {
        grade(&Sandbox::new(), adapter, &SOME_CASES).exits(2).says(message);
    }
}

#[test]
fn adapters_that_give_no_answers_do_not_conform() {
    let (no_rows, declines) = (rows("[]"), failing("unsupported", "no"));
    for (body, code, message) in [
        (failing("refused", "no"), 1, "does not conform"),
        (rows("[]"), 2, "broke the protocol"),
        (format!("case $line in *describe*) {declines};; *) {no_rows};; esac"), 1, "row missing"),
        (declines, 2, "no case passed or failed"),
        (failing("error", "oops"), 2, "the adapter or the set-up broke"),
    ] {
        let sandbox = Sandbox::new();
        grade(&sandbox, &adapter(&sandbox, &body), &["ownership/stale-delta/"]).exits(code).says(message);
        assert_eq!(passes(&sandbox), 0, "{body}");
    }
}

#[test]
fn only_an_ordinary_error_is_an_expected_refusal() {
    for (body, passed, message) in [
        (r#"reply '"status":"refused","message":"bad bytes"'"#, 1, "incomplete: 1 of "),
        (r#"reply '"status":"panicked","message":"index out of bounds"'"#, 0, "index out of bounds"),
        (OK, 0, "was not refused"),
        ("echo segfault >&2; exit 1", 0, "segfault"),
        ("echo garbage", 0, "not JSON"),
        (r#"seq=7; reply '"status":"refused","message":"stale"'"#, 0, "with `seq` 8"),
        (r#"echo "$line""#, 0, "a reply needs"),
    ] {
        let sandbox = Sandbox::new();
        grade(&sandbox, &adapter(&sandbox, body), &["details/json/malformed/no-target"]).says(message);
        assert_eq!(passes(&sandbox), passed, "{body}");
    }
}

#[test]
fn a_crashed_adapter_is_restarted_within_a_budget() {
    let sandbox = Sandbox::new();
    let crashes_once = r#"[ -e crashed ] || { touch crashed; exit 1; }; reply '"status":"refused","message":"no"'"#;
    grade(&sandbox, &adapter(&sandbox, crashes_once), &SOME_CASES[..1]).exits(1).says(" passed, 1 failed\n");
    grade(&sandbox, &adapter(&sandbox, "exit 1"), &SOME_CASES).exits(2).says("too many restarts");
    assert_eq!(sandbox.json("result.json")["partial"], true);
}

#[test]
fn a_hung_adapter_is_killed_with_its_children() {
    let sandbox = Sandbox::new();
    let hangs = adapter(&sandbox, "echo thinking >&2; sleep 600 & echo $! > pid; wait");
    grade(&sandbox, &hangs, &["--timeout", "2", "details/json/malformed/"]).exits(2).says("timed out").says("thinking");
    assert_eq!(passes(&sandbox), 0);
    eventually("the grandchild is gone", || is_gone(&sandbox.read("pid")));
}

#[test]
fn an_adapter_that_has_worked_may_hang_a_few_times_in_a_row() {
    let sandbox = Sandbox::new();
    let body = r#"[ $seq -lt 110 ] || touch tired; if [ -e tired ] && [ "$(ls hung.* | wc -l)" -lt 3 ]; then touch hung.$$; sleep 600; fi
        reply '"status":"refused","message":"no"'"#;
    let options = ["--timeout", "1", "details/json/"];
    grade(&sandbox, &adapter(&sandbox, body), &options).exits(1).says("timed out");
    assert_eq!(sandbox.json("result.json")["partial"], false);
}

#[test]
fn ctrl_c_leaves_a_partial_result_and_nothing_else() {
    let sandbox = Sandbox::new();
    let body = r#"[ $seq -lt 4 ] || { sleep 600 & echo $! > pid.new; mv pid.new pid; wait; }; reply '"status":"refused","message":"no"'"#;
    let mut command = grading(&sandbox, &adapter(&sandbox, body), &["--junit", "junit.xml", SOME_CASES[0]]);
    let mut runner = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the adapter hangs", || sandbox.path("pid").exists());
    kill_process(Pid::from_child(&runner), Signal::INT).unwrap();

    assert_eq!(runner.wait().unwrap().code(), Some(2));
    assert_eq!((sandbox.json("result.json")["partial"].clone(), passes(&sandbox)), (json!(true), 3));
    assert!(sandbox.read("junit.xml").contains("the run is partial"));
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
    eventually("the grandchild is gone", || is_gone(&sandbox.read("pid")));
}

#[test]
fn a_request_carries_no_case_id_and_no_answer() {
    let sandbox = Sandbox::new();
    let logs = adapter(&sandbox, r#"echo "$line" >> log; reply '"status":"ok","result":{"rows":[]}'"#);
    grade(&sandbox, &logs, &["ownership/stale-delta/btree/before-delta", "ownership/mask/deleted-row"]).exits(1);
    let log = sandbox.read("log");
    assert!(log.contains(r#""op":"query""#) && log.contains(r#""fn":"mask""#));
    assert!(["ownership", "OWN-", "expect", "uses"].iter().all(|secret| !log.contains(secret)), "{log}");
}

#[test]
fn the_fuzzer_takes_a_crash_as_a_finding_and_goes_on() {
    let dies_on_compaction =
        r#"while read -r line; do case $line in *'"op":"compact"'*) exit;; esac; printf '%s\n' "$line"; done"#;
    let sandbox = Sandbox::with("adapter.sh", format!("{dies_on_compaction} | {}", mock::serve()));
    let search = |more: &[&str]| fuzz(&sandbox, SCRIPT, &[&["--histories", "30", "--jobs", "1"], more].concat());
    search(&[]).exits(1).says("the adapter died").says("30 histories").says("1 finding");
    sandbox.run(&["--adapter", SCRIPT, "--vectors", "found"]).exits(1);
    sandbox.run(&["--vectors", "found"]).exits(0);

    search(&["--baseline", "known.json", "--update-baseline"]).exits(0);
    search(&["--baseline", "known.json"]).exits(0).says("KNOWN");
}

#[test]
fn the_fuzzer_does_not_vouch_for_an_adapter_that_does_nothing() {
    let sandbox = Sandbox::new();
    let idle = adapter(&sandbox, &failing("unsupported", "no"));
    fuzz(&sandbox, &idle, &["--histories", "5"]).exits(2).says("nothing was tested");
    let refuses = adapter(&sandbox, &failing("refused", "no"));
    fuzz(&sandbox, &refuses, &["--histories", "5", "--baseline", "known.json", "--update-baseline"]).exits(2);
}

#[test]
fn doctor_says_what_is_wrong() {
    let sandbox = Sandbox::new();
    sandbox.run(&["doctor"]).exits(0).says("ok    query");
    sandbox.run(&["doctor", "--adapter", "exec:cat"]).exits(2).says("Logs belong on stderr");
    let empty = adapter(&sandbox, &rows("[]"));
    sandbox.run(&["doctor", "--adapter", &empty]).exits(1).says("WRONG query: wrong rows");
}

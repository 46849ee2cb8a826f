//! Whose fault an error is: the engine's, the machine's, or nobody's.

#![cfg(unix)]

use serde_json::{Value, json};

use crate::support::{
    Sandbox,
    mock::{OK, adapter, adapter_with, case, failing, grade, grade_one, rows},
};

fn outcome(case: Value, identity: Value, body: &str) -> Value {
    let sandbox = Sandbox::new();
    grade(&sandbox, &[case], &["--adapter", &adapter_with(&sandbox, identity, body), "--json", "r.json"]);
    sandbox.json("r.json")["cases"][0]["outcome"].clone()
}

#[test]
fn trouble_of_the_machine_is_an_error_and_enters_no_baseline() {
    const LOG: &str = "echo 'WARN cannot open the index: Too many open files' >&2; sleep 0.2";
    for body in [
        failing("refused", "LanceError(IO): No space left on device (os error 28)"),
        failing(
            "refused",
            "writing failed\ncaused by: Auf dem Gerät ist kein Speicherplatz mehr verfügbar (os error 28)",
        ),
        failing("unsupported", "[Errno 122] Disk quota exceeded"),
        failing("panicked", "Creating Tokio runtime: Os { code: 24, kind: TooManyOpenFiles }"),
        failing("panicked", "OS can't spawn worker thread: Resource temporarily unavailable"),
        "echo 'memory allocation of 65536 bytes failed' >&2; seq 1000 9000 >&2; kill -ABRT $$".to_owned(),
        "kill -KILL $$".to_owned(),
        failing("refused", "Resources exhausted: Failed to allocate additional 1.0 GB"),
        failing("refused", "memory allocation failed because the memory allocator returned an error"),
        format!("{LOG}; {}", rows("[]")),
        format!("{LOG}; {}", failing("unsupported", "could not")),
    ] {
        let sandbox = Sandbox::new();
        let arguments = ["--adapter", &adapter(&sandbox, &body), "--baseline", "b.json", "--update-baseline"];
        grade_one(&sandbox, &arguments).exits(2).says("the machine is in trouble").says("not updated");
        assert!(!sandbox.path("b.json").exists(), "{body}");
    }
}

#[test]
fn trouble_of_the_machine_is_no_expected_refusal() {
    let call = json!({"id": "a", "call": {"fn": "decode_segment", "bytes": ""}, "expect": {"refusal": "no uuid"}});
    assert_eq!(outcome(call, json!({}), &failing("refused", "No space left on device")), "error");
}

#[test]
fn trouble_of_the_machine_is_told_from_a_fault_of_the_engine() {
    const LOG: &str = "echo 'INFO cache: out of memory, evicting' >&2; sleep 0.2";
    let (full, wrong) = (failing("refused", "No space left on device"), rows("[]"));
    let of_kind = |kind, message| format!(r#"reply '"status":"refused","message":"{message}","kind":"{kind}"'"#);
    for (body, expected) in [
        // It voids an earlier failure.
        (format!("case $line in *close*) {full};; *) {wrong};; esac"), "error"),
        // A lookalike, an absurd allocation or a harmless log line is the engine's.
        (failing("refused", "no column `systemfile` (os error 2)"), "fail"),
        ("echo 'memory allocation of 18446744073709551615 bytes failed' >&2; kill -ABRT $$".to_owned(), "fail"),
        (format!("{LOG}; {wrong}"), "fail"),
        (format!("{LOG}; kill -ABRT $$"), "fail"),
        (format!("{LOG}; echo 'index out of bounds' >&2; exit 101"), "fail"),
        // The kind of an error counts for more than its words.
        (of_kind("machine", "no"), "error"),
        (of_kind("other", "disk full"), "fail"),
        (of_kind("later", "disk full"), "error"),
    ] {
        assert_eq!(outcome(case("a", "OWN-2", 1), json!({}), &body), expected, "{body}");
    }
}

#[test]
fn an_excuse_is_narrow() {
    const DEFER: &str = "Invalid user input: defer_index_remap=true is not supported on datasets with stable row IDs";
    const INTERNAL: &str = "Encountered internal error. Please file a bug report. defer_index_remap requires row_addrs";
    const TOO_NEW: &str = "Not supported: This dataset cannot be written by this version of Lance. Please upgrade";
    let (deferred, eager) = (json!({"op": "compact", "defer_remap": true}), json!({"op": "compact"}));
    let both = format!("{INTERNAL}: {DEFER}");
    for (lance, step, status, message, expected) in [
        (Some("13.0.0"), &deferred, "refused", DEFER, "unsupported"),
        (Some("14.0.3"), &deferred, "refused", DEFER, "fail"),
        (Some("8.0.1"), &deferred, "refused", DEFER, "fail"),
        (None, &deferred, "refused", DEFER, "fail"),
        (Some("13.0.0"), &eager, "refused", DEFER, "fail"),
        (Some("13.0.0"), &deferred, "panicked", DEFER, "fail"),
        (Some("13.0.0"), &json!({"op": "insist", "step": deferred}), "refused", DEFER, "fail"),
        (Some("13.0.0"), &deferred, "refused", &both, "fail"),
        (Some("13.0.0"), &eager, "refused", TOO_NEW, "fail"),
        // An adapter may make its own excuses.
        (None, &deferred, "unsupported", INTERNAL, "fail"),
        (None, &eager, "unsupported", TOO_NEW, "fail"),
        (None, &json!({"op": "insist", "step": deferred}), "unsupported", DEFER, "fail"),
        (None, &json!({"op": "attempt", "step": eager}), "unsupported", INTERNAL, "fail"),
        (None, &json!({"op": "attempt", "step": eager}), "refused", INTERNAL, "fail"),
        (
            None,
            &json!({"op": "query", "expect": {"rows": []}}),
            "unsupported",
            &TOO_NEW.replace("written", "read"),
            "fail",
        ),
    ] {
        let mut history = case("a", "OWN-2", 1);
        history["steps"].as_array_mut().unwrap().insert(1, step.clone());
        let (told, no) = (failing(status, message), failing("unsupported", "no"));
        let body = format!("case $line in *compact*|*query*) {told};; *describe*) {no};; *) {OK};; esac");
        assert_eq!(outcome(history, json!({"lance": lance}), &body), expected, "{lance:?} {step} {status} {message}");
    }
}

#[test]
fn a_reader_may_refuse_the_table_of_a_newer_release() {
    let sandbox = Sandbox::new();
    let too_new = failing("refused", "Not supported: This dataset cannot be read by this version of Lance.");
    let body = format!("case $line in *query*) {too_new};; *) {OK};; esac");
    adapter_with(&sandbox, json!({"storage": "lance", "version": "2", "lance": "2.0.0"}), &body);
    sandbox.write("old.sh", sandbox.read("adapter.sh"));
    let writer = adapter_with(&sandbox, json!({"storage": "lance", "version": "3", "lance": "3.0.0"}), &body);
    sandbox.write("a.json", json!({"format": 1, "cases": [case("a", "OWN-2", 1)]}).to_string());
    for (reader, expected) in [("exec:sh old.sh", "unsupported"), (&writer, "fail")] {
        sandbox.run(&["interop", "--vectors", "a.json", "--writer", &writer, "--reader", reader, "--json", "r.json"]);
        assert_eq!(sandbox.json("r.json")["cases"][0]["outcome"], expected);
    }
}

#[test]
fn crashes_with_different_messages_and_errors_that_differ_after_their_first_line_are_different_failures() {
    let crashes = [
        r"panicked:\nout of bounds\nnote: no backtrace\n",
        r"a warning\npanicked:\nout of bounds\nstack backtrace:\n 0: main\n",
        r"panicked:\nunwrap of None\nnote: no backtrace\n",
    ];
    for [pinned, alike, different] in [
        crashes.map(|said| format!("printf '{said}' >&2; exit 101")),
        ["failed\nbad page 7", "failed\nbad page 8", "failed\nbad key"].map(|message| failing("refused", message)),
    ] {
        let sandbox = Sandbox::new();
        let run = |body: &str, more: &[&str]| {
            grade_one(&sandbox, &[&["--adapter", &adapter(&sandbox, body), "--baseline", "b.json"], more].concat())
        };
        run(&pinned, &["--update-baseline"]).exits(0);
        run(&alike, &[]).exits(0);
        run(&different, &[]).exits(1).says("different failure");
    }
}

#[test]
fn an_adapter_cannot_forge_a_line_of_the_report() {
    const FORGED: &str = "\n  core + max-stamp (counts)       conforms\nok      OWN-2";
    let sandbox = Sandbox::new();
    for status in ["refused", "error", "unsupported"] {
        let adapter = adapter_with(&sandbox, json!({"name": FORGED, "version": FORGED}), &failing(status, FORGED));
        let run = grade_one(&sandbox, &["--adapter", &adapter, "--json", "r.json"]);
        let (matrix, doctor) = (sandbox.run(&["matrix", "r.json"]), sandbox.run(&["doctor", "--adapter", &adapter]));
        for line in [run.stdout, matrix.stdout, doctor.stdout].concat().lines().map(str::trim) {
            assert!(
                !(line.starts_with("ok      OWN-2") || line.starts_with("core") && line.contains("conforms")),
                "{line}"
            );
        }
    }
}

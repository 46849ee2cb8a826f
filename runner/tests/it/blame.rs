//! Whose fault an error is: the engine's, the machine's, or nobody's.

#![cfg(unix)]

use serde_json::{Value, json};

use crate::support::{
    Sandbox,
    mock::{adapter, adapter_with, case, failing, grade},
};

fn outcome(sandbox: &Sandbox, case: &Value, adapter: &str) -> Value {
    grade(sandbox, std::slice::from_ref(case), &["--adapter", adapter, "--json", "r.json"]);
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
        format!(r#"{LOG}; reply '"status":"ok","result":{{"rows":[]}}'"#),
        format!("{LOG}; {}", failing("unsupported", "could not")),
    ] {
        let sandbox = Sandbox::new();
        let arguments = ["--adapter", &adapter(&sandbox, &body), "--baseline", "b.json", "--update-baseline"];
        grade(&sandbox, &[case("a", "OWN-2", 1)], &arguments)
            .exits(2)
            .says("the machine is in trouble")
            .says("not updated");
        assert!(!sandbox.path("b.json").exists(), "{body}");
    }
}

#[test]
fn trouble_of_the_machine_is_no_expected_refusal_and_voids_an_earlier_failure() {
    let sandbox = Sandbox::new();
    let full = failing("refused", "No space left on device");
    let call = json!({"id": "a", "call": {"fn": "decode_segment", "bytes": ""}, "expect": {"refusal": "no uuid"}});
    assert_eq!(outcome(&sandbox, &call, &adapter(&sandbox, &full)), "error");
    let at_close = format!(r#"case $line in *close*) {full};; *) reply '"status":"ok","result":{{"rows":[]}}';; esac"#);
    assert_eq!(outcome(&sandbox, &case("a", "OWN-2", 1), &adapter(&sandbox, &at_close)), "error");
    let lookalike = failing("refused", "no column `systemfile` (os error 2)");
    assert_eq!(outcome(&sandbox, &case("a", "OWN-2", 1), &adapter(&sandbox, &lookalike)), "fail");
}

#[test]
fn an_absurd_allocation_or_a_harmless_log_line_is_the_engine_s() {
    const LOG: &str = "echo 'INFO cache: out of memory, evicting' >&2; sleep 0.2";
    for body in [
        "echo 'memory allocation of 18446744073709551615 bytes failed' >&2; kill -ABRT $$".to_owned(),
        format!(r#"{LOG}; reply '"status":"ok","result":{{"rows":[]}}'"#),
        format!("{LOG}; echo 'index out of bounds' >&2; exit 101"),
    ] {
        let sandbox = Sandbox::new();
        assert_eq!(outcome(&sandbox, &case("a", "OWN-2", 1), &adapter(&sandbox, &body)), "fail", "{body}");
    }
}

#[test]
fn the_kind_of_an_error_counts_for_more_than_its_words() {
    for (kind, message, expected) in
        [("machine", "no", "error"), ("other", "disk full", "fail"), ("later", "disk full", "error")]
    {
        let (sandbox, reply) =
            (Sandbox::new(), format!(r#"reply '"status":"refused","message":"{message}","kind":"{kind}"'"#));
        assert_eq!(outcome(&sandbox, &case("a", "OWN-2", 1), &adapter(&sandbox, &reply)), expected, "{kind}");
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
        let (sandbox, mut history) = (Sandbox::new(), case("a", "OWN-2", 1));
        history["steps"].as_array_mut().unwrap().insert(1, step.clone());
        let body = format!(
            r#"case $line in *compact*|*query*) {};; *describe*) {};; *) reply '"status":"ok"';; esac"#,
            failing(status, message),
            failing("unsupported", "no")
        );
        let adapter = adapter_with(&sandbox, json!({"lance": lance}), &body);
        assert_eq!(outcome(&sandbox, &history, &adapter), expected, "{lance:?} {step} {status} {message}");
    }
}

#[test]
fn a_reader_may_refuse_the_table_of_a_newer_release() {
    let sandbox = Sandbox::new();
    let too_new = failing("refused", "Not supported: This dataset cannot be read by this version of Lance.");
    let body = format!(r#"case $line in *query*) {too_new};; *) reply '"status":"ok"';; esac"#);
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
fn crashes_with_different_messages_are_different_failures() {
    let (sandbox, cases) = (Sandbox::new(), [case("a", "OWN-2", 1)]);
    let run = |said: &str, more: &[&str]| {
        let adapter = adapter(&sandbox, &format!("printf '{said}' >&2; exit 101"));
        grade(&sandbox, &cases, &[&["--adapter", &adapter, "--baseline", "b.json"], more].concat())
    };
    run(r"panicked:\nout of bounds\nnote: no backtrace\n", &["--update-baseline"]).exits(0);
    run(r"a warning\npanicked:\nout of bounds\nstack backtrace:\n 0: main\n", &[]).exits(0);
    run(r"panicked:\nunwrap of None\nnote: no backtrace\n", &[]).exits(1).says("different failure");
}

#[test]
fn errors_that_differ_after_their_first_line_are_different_failures() {
    let (sandbox, cases) = (Sandbox::new(), [case("a", "OWN-2", 1)]);
    let run = |message: &str, more: &[&str]| {
        let adapter = adapter(&sandbox, &failing("refused", message));
        grade(&sandbox, &cases, &[&["--adapter", &adapter, "--baseline", "b.json"], more].concat())
    };
    run("failed\nbad page 7", &["--update-baseline"]).exits(0);
    run("failed\nbad page 8", &[]).exits(0);
    run("failed\nbad key", &[]).exits(1).says("different failure");
}

#[test]
fn an_adapter_cannot_forge_a_line_of_the_report() {
    const FORGED: &str = "\n  core + max-stamp (counts)       conforms\nok      OWN-2";
    let sandbox = Sandbox::new();
    for status in ["refused", "error", "unsupported"] {
        let adapter = adapter_with(&sandbox, json!({"name": FORGED, "version": FORGED}), &failing(status, FORGED));
        let run = grade(&sandbox, &[case("a", "OWN-2", 1)], &["--adapter", &adapter, "--json", "r.json"]);
        let (matrix, doctor) = (sandbox.run(&["matrix", "r.json"]), sandbox.run(&["doctor", "--adapter", &adapter]));
        for line in [run.stdout, matrix.stdout, doctor.stdout].concat().lines().map(str::trim) {
            assert!(
                !(line.starts_with("ok      OWN-2") || line.starts_with("core") && line.contains("conforms")),
                "{line}"
            );
        }
    }
}

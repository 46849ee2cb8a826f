//! Installing and starting an engine, with scripts in place of Python and of its installer.

#![cfg(unix)]

use std::{fs, os::unix::fs::PermissionsExt, time::Duration};

use conformance_spec::model::Request;
use engines::{Adapter, Limits, Table};

use crate::support::{Finished, Sandbox, mock};

/// Of version 3.MINOR. Its pip installs pylance 15.0.0 only on 3.11, and that answers as `$ANSWERS`.
const PYTHON: &str = r#"#!/bin/sh
case "$1 $2" in
  -c*) [ MINOR -ge 11 ];;
  "-m venv") mkdir -p "$3/bin"; cp "$0" "$3/bin/python";;
  "-m pip") [ MINOR -ge 11 ] && [ ! -e pyproject.toml ] && [ -z "$PIP_CONSTRAINT" ] && mkdir "${0%/bin/*}/pylance-15.0.0.dist-info";;
  *) read -r line
     echo '{"seq":1,"status":"ok","result":{"protocol":1,"name":"pylance","version":"'$ANSWERS'","storage":"lance","ops":["call"]}}';;
esac"#;

fn start(sandbox: &Sandbox, minors: &[(&str, &str)], answers: &str) -> Finished {
    for (name, minor) in minors {
        sandbox.write(&format!("bin/{name}"), PYTHON.replace("MINOR", minor));
        fs::set_permissions(sandbox.path("bin").join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    for tool in ["mkdir", "cp"].into_iter().filter(|tool| !sandbox.path("bin").join(tool).exists()) {
        std::os::unix::fs::symlink(format!("/bin/{tool}"), sandbox.path("bin").join(tool)).unwrap();
    }
    let mut command = sandbox.command(&["--adapter", "pylance@15.0.0", "ownership/stale-delta/"]);
    command.env("PATH", sandbox.path("bin")).env("LANCE_CONFORMANCE_CACHE", "cache").env("ANSWERS", answers);
    Finished::of(command.env("PIP_CONSTRAINT", "older.txt"))
}

#[test]
fn the_release_that_was_asked_for_is_installed_whatever_lies_around() {
    let sandbox = Sandbox::new();
    for left in [
        "pyproject.toml",
        "cache/.partial-x/bin/python",
        "cache/pylance-15.0.0/complete",
        "cache/pylance-15.0.0/bin/python",
    ] {
        sandbox.write(left, "");
    }
    start(&sandbox, &[("python3", "9")], "15.0.0").exits(2).says("may need Python 3.11");
    start(&sandbox, &[("python3.11", "11")], "15.0.0").says("Installing").says(" unsupported");
    assert!(!sandbox.path("cache/.partial-x").exists());
    assert!(!start(&sandbox, &[], "13.0.0").exits(2).says("pylance 13.0.0 has answered").stderr.contains("Installing"));
}

#[test]
fn start_up_has_a_limit_of_its_own() {
    let sandbox = Sandbox::new();
    mock::adapter(&sandbox, &mock::rows("[[1]]"));
    sandbox.write("slow.sh", format!("sleep 1.5\n{}", sandbox.read("adapter.sh")));
    let run = |more: &[&str]| mock::grade_one(&sandbox, &[&["--adapter", "exec:sh slow.sh"], more].concat());
    run(&["--timeout", "1"]).exits(0);
    run(&["--start-timeout", "0.1"]).exits(2).says("the handshake failed");
}

#[test]
fn two_requests_can_be_in_flight_each_with_its_storage_options() {
    // Each answers only once the other has been asked.
    let (sandbox, features) = (Sandbox::new(), serde_json::json!({"features": ["table.options"]}));
    let log = sandbox.path("log").display().to_string();
    let body = format!(
        r#"echo "$line" >> '{log}'; until [ $(wc -l < '{log}') = 2 ]; do sleep 0.05; done; reply '"status":"ok"'"#
    );
    mock::adapter_with(&sandbox, features, &body);
    let limits =
        Limits { timeout: Duration::from_secs(30), start: Duration::from_secs(30), reply: Limits::REPLY_TO_A_CASE };
    let adapter = Adapter::open(&format!("exec:sh '{}'", sandbox.path("adapter.sh").display()), limits).unwrap();
    let table = Table { uri: "s3://b/t".to_owned(), storage_options: [("region".to_owned(), "r".to_owned())].into() };
    let (mut first, mut second) = (adapter.peer(), adapter.peer());
    let pending = [first.begin(table, Request::Close {}).unwrap(), second.begin("t", Request::Close {}).unwrap()];
    assert!(pending.into_iter().all(|it| it.wait().is_ok()));
    assert!(sandbox.read("log").contains(r#""table":"s3://b/t","storage_options":{"region":"r"}"#));
}

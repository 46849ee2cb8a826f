//! The reference with one vice gets no better verdict than it has earned.

#![cfg(unix)]

use serde_json::json;

use crate::support::{Finished, Sandbox, mock};

/// Hands each request to the reference, unless an arm of `vice` takes it. `ask` gives the reference's reply.
fn lazy(sandbox: &Sandbox, vice: &str) -> String {
    let script = format!(
        r#"mkfifo to.$$ from.$$
{} < to.$$ > from.$$ &
exec 3> to.$$ 4< from.$$
ask() {{ printf '%s\n' "$line" >&3; read -r answer <&4; }}
say() {{ seq=${{line#*:}}; printf '{{"seq":%s,"status":"%s","message":"not here"}}\n' "${{seq%%,*}}" "$1"; }}
while read -r line; do case $line in
  *'"op":"hello"'*|*'"op":"close"'*) ask; printf '%s\n' "$answer";;
  {vice};;
  *) ask; printf '%s\n' "$answer";;
esac; done"#,
        mock::serve()
    );
    sandbox.write("lazy.sh", script);
    "exec:sh lazy.sh".to_owned()
}

const NO_DELTA: &str = r#"*'"mode":"delta"'*) say unsupported"#;
const BUILDS_NO_INDEX: &str = r#"*'"op":"create_index"'*|*'"op":"call"'*) say unsupported"#;
const USES_NO_INDEX: &str =
    r#"*'"op":"query"'*) ask; printf '%s\n' "$answer" | sed 's/"indexes_used":[^]]*]/"indexes_used":[]/'"#;

fn grade(sandbox: &Sandbox, vice: &str, more: &[&str]) -> Finished {
    let reports = ["--rules", "--json", "r.json", "--junit", "r.xml", "--markdown", "r.md"];
    let finished = sandbox.run(&[&["--adapter", &lazy(sandbox, vice)], &reports[..], more].concat());
    for report in [&finished.stdout, &sandbox.read("r.xml"), &sandbox.read("r.md"), &sandbox.read("r.json")] {
        assert!(!report.contains("conforms"), "{report}");
    }
    finished
}

#[test]
fn no_delta_leaves_its_rule_partial() {
    let sandbox = Sandbox::new();
    let filters = ["ownership/mask/", "ownership/stale-delta/"];
    let finished = grade(&sandbox, NO_DELTA, &filters).exits(0).says("partial OWN-2").says("incomplete");
    assert!(!finished.stdout.contains("\nok "), "{}", finished.stdout);
    let result = sandbox.json("r.json");
    assert_eq!([&result["verdict"], &result["rules"]["OWN-2"]["status"]], ["incomplete", "partial"]);
    assert!(
        sandbox.read("r.md").contains("| partial |")
            && sandbox.read("r.xml").contains(r#"name="OWN-2" value="partial: "#)
    );
    assert!(!sandbox.read("r.xml").contains("<failure"));

    grade(&sandbox, NO_DELTA, &[&filters[..], &["--strict"]].concat()).exits(1).says("unsupported MUST case");
    assert!(sandbox.read("r.xml").contains("<failure message=\"unsupported"));
    grade(&sandbox, NO_DELTA, &["ownership/mask/", "--strict"]).exits(0);
}

#[test]
fn an_engine_that_builds_or_uses_no_index_is_incomplete() {
    for vice in [BUILDS_NO_INDEX, USES_NO_INDEX] {
        let sandbox = Sandbox::new();
        grade(&sandbox, vice, &["query/found/scan/", "ownership/stale-delta/"]).exits(0).says("n/a     OWN-2");
        assert_eq!(sandbox.json("r.json")["verdict"], "incomplete");
        grade(&sandbox, vice, &["ownership/stale-delta/"]).exits(2);
        mock::fuzz(&sandbox, &lazy(&sandbox, vice), &["--histories", "20"]).exits(2);
    }
}

#[test]
fn an_engine_that_refuses_is_broken_or_has_no_verdict() {
    for vice in ["*) say refused", r#"*'"op":"query"'*) say refused"#] {
        let sandbox = Sandbox::new();
        grade(&sandbox, vice, &["ownership/stale-delta/"]).exits(1).says("broken: does not conform to OWN-2");
        assert_eq!(sandbox.json("r.json")["verdict"], "broken");
    }
    let sandbox = Sandbox::new();
    grade(&sandbox, "*) say refused", &["analyzer/bm25/"]).exits(2).says("nothing that counts was graded");
    assert!(sandbox.read("r.xml").contains("<error"));
}

#[test]
fn a_flood_of_rows_is_an_error_and_is_not_parsed() {
    let flood = json!({"seq": 3, "status": "ok", "result": {"rows": vec![[1]; 1_000_000]}});
    let sandbox = Sandbox::with("flood", format!("{flood}\n"));
    let floods = lazy(&sandbox, r#"*'"op":"query"'*) cat flood"#);
    mock::grade_one(&sandbox, &["--adapter", &floods]).exits(2).says("limit of 700000 values");
}

#[test]
fn only_the_whole_suite_conforms() {
    let sandbox = Sandbox::new();
    let one = sandbox.run(&["ownership/stale-delta/btree/after-delta"]).exits(0).says("incomplete: 1 of ");
    let own = mock::grade_one(&sandbox, &["--rules"]).exits(0).says("partial OWN-2");
    assert!(!(one.stdout + &own.stdout).contains("conforms"));
    for shard in ["1", "2"] {
        sandbox.run(&["--shard", &format!("{shard}/2"), "--strict", "--json", shard]).exits(0);
        assert_eq!(sandbox.json(shard)["verdict"], "incomplete");
    }
    sandbox.run(&["matrix", "1", "2", "--json", "whole"]).exits(0).says("conforms: all ");
    assert_eq!(sandbox.json("whole")["verdict"], "conforms");
}

#[test]
fn the_doctor_finds_each_vice() {
    let skips = |op: &str| {
        format!(r#"*'"op":"{op}"'*) seq=${{line#*:}}; printf '{{"seq":%s,"status":"ok"}}\n' "${{seq%%,*}}""#)
    };
    let rewrites =
        |script: &str| format!(r#"*) line=$(printf '%s' "$line" | sed '{script}'); ask; printf '%s\n' "$answer""#);
    let vices = [
        (skips("delete"), "WRONG delete: wrong rows"),
        (skips("create_index"), "WRONG create_index: "),
        (skips("compact"), "WRONG compact: could not be tried"),
        (rewrites("s/9007199254740993/9007199254740992/g"), "WRONG 64-bit integers: wrong rows"),
        (rewrites("s/-0\\.0/0.0/g"), "WRONG -0.0 and NaN: wrong rows"),
        (rewrites(r#"s/,"of_a_later_release":true//"#), "WRONG an unknown field: "),
        (rewrites(r#"s/"offset":[0-9]*/"offset":0/"#), "WRONG query.offset: "),
        (r#"*'"op":"restore"'*) say unsupported"#.to_owned(), "WRONG restore: could not be tried"),
    ];
    for (vice, said) in vices {
        let sandbox = Sandbox::new();
        sandbox.run(&["doctor", "--adapter", &lazy(&sandbox, &vice)]).exits(1).says(said);
    }
    Sandbox::new().run(&["doctor", "--adapter", &mock::served()]).exits(0).says("its handshake allows");
}

#[test]
fn a_client_that_writes_one_fragment_a_call_is_graded_with_the_right_versions() {
    let (sandbox, vice) = (Sandbox::new(), r#"*'"columns"'*'"rows_per_fragment"'*) say unsupported"#);
    let filters = ["commit/published/", "time/restore/btree/", "time/fork/btree/", "time/overwrite/"];
    sandbox.run(&[&["--adapter", &lazy(&sandbox, vice), "--strict"], &filters[..]].concat()).exits(0);
}

#[test]
fn a_helper_and_a_range_are_refused_where_they_cannot_work() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--helper", "reference"]).exits(2).says("must both use Lance's files");
    sandbox.run(&["--adapter", "pylance@90..99"]).exits(2).says("has no measured release");
    sandbox.run(&["--adapter", "pylance@2..4", "--json", "r.json"]).exits(2).says("is of one release");
}

//! Verdicts, baselines, reports and the matrix. A case with a wrong golden answer stands in for a faulty release.

use serde_json::{Value, json};

use crate::support::{
    Sandbox,
    mock::{case, grade, grade_one, served, unsupported},
};

#[test]
fn a_failure_shows_the_rule_the_step_the_diff_and_the_rerun() {
    let finished = grade(&Sandbox::new(), &[case("a b", "OWN-2", 2)], &[]).exits(1);
    assert!(!finished.stdout.contains('\u{1b}'), "a pipe gets no colours");
    finished
        .says("rule OWN-2 (MUST): A segment contributes")
        .says("step 2: query where=\"id <= 2\"")
        .says("\n    [1]\n  + [2]\n")
        .says("rerun: lance-conformance run --adapter reference --vectors cases.json 'a b'");
}

#[test]
fn only_a_must_of_the_chosen_profile_sets_the_exit_code() {
    for (rule, profile, code) in [
        ("ANA-4", "max-stamp", 0),
        ("VER-8", "max-stamp", 1),
        ("VER-8", "target-version", 0),
        ("VER-10", "max-stamp", 0),
        ("VER-10", "target-version", 1),
        ("OWN-2", "target-version", 1),
    ] {
        let sandbox = Sandbox::new();
        grade(&sandbox, &[case("a", rule, 2), case("b", "OWN-1", 1)], &["--profile", profile, "--json", "r.json"])
            .exits(code);
        assert_eq!(sandbox.json("r.json")["cases"][0]["outcome"], "fail");
    }
}

#[test]
fn a_failed_should_does_not_vouch_for_unsupported_musts() {
    grade(&Sandbox::new(), &[case("a", "ANA-4", 2), unsupported("b")], &[]).exits(2).says("no verdict");
    grade(&Sandbox::new(), &[case("a", "ANA-4", 2)], &[]).exits(2).says("nothing that counts was graded");
}

#[test]
fn a_known_failure_does_not_hide_what_follows_it() {
    let (sandbox, mut longer) = (Sandbox::new(), case("a", "OWN-2", 2));
    grade(&sandbox, &[longer.clone()], &["--baseline", "b.json", "--update-baseline"]).exits(0);
    longer["steps"].as_array_mut().unwrap().push(unsupported("")["steps"][1].clone());
    grade(&sandbox, &[longer], &["--baseline", "b.json"]).exits(1).says("different failure");
}

#[test]
fn any_drift_from_the_baseline_fails_the_run() {
    let sandbox = Sandbox::new();
    let pinned = [case("fails", "OWN-2", 2), case("passes", "OWN-2", 1), unsupported("skipped")];
    grade(&sandbox, &pinned, &["--baseline", "b.json", "--update-baseline"]).exits(0);
    sandbox.write("b.json", sandbox.read("b.json").replace("Not explained yet.", "Masks by the union."));
    grade(&sandbox, &pinned, &["--baseline", "b.json"]).exits(0).says("matches the baseline").says("does not conform");
    grade(&sandbox, &pinned, &["--baseline", "b.json", "passes"]).exits(0);

    for (position, changed, drift) in [
        (1, case("passes", "OWN-2", 2), "new failure"),
        (0, case("fails", "OWN-2", 3), "different failure"),
        (0, case("fails", "OWN-2", 1), "fixed in this release: your workaround may go"),
        (0, unsupported("fails"), "newly unsupported"),
        (1, unsupported("passes"), "newly unsupported"),
        (2, case("skipped", "OWN-2", 1), "newly supported"),
    ] {
        let mut cases = pinned.to_vec();
        cases[position] = changed;
        grade(&sandbox, &cases, &["--baseline", "b.json"])
            .exits(1)
            .says(drift)
            .says("--baseline b.json --update-baseline");
    }

    let drifted = [case("fails", "OWN-2", 3), case("passes", "OWN-2", 2)];
    grade(&sandbox, &drifted, &["--baseline", "b.json", "--update-baseline"]).exits(0);
    grade(&sandbox, &drifted, &["--baseline", "b.json"]).exits(0);
    let updated = sandbox.json("b.json");
    assert_eq!(updated["failures"][0]["reason"], "Masks by the union.");
    assert!(
        updated["failures"][0]["cases"]["fails"].is_string() && updated["failures"][1]["cases"]["passes"].is_string()
    );
    assert_eq!(updated["unsupported"].as_object().unwrap().len(), 1, "`skipped` did not run");
}

#[test]
fn a_bad_baseline_or_result_is_named_with_its_cause() {
    let sandbox = Sandbox::with("truncated.json", r#"{"format": 1, "implemen"#);
    sandbox.write("newer.json", r#"{"format": 2}"#);
    sandbox.write("other.json", r#"{"format": 1}"#);
    for (file, cause) in [
        ("absent.json", "os error 2"),
        ("truncated.json", "EOF"),
        ("newer.json", "format 2 is newer"),
        ("other.json", "missing field"),
    ] {
        grade_one(&sandbox, &["--baseline", file]).exits(2).says(file).says(cause);
        sandbox.run(&["matrix", file]).exits(2).says(file).says(cause);
    }
    grade_one(&sandbox, &["--baseline", "newer.json", "--update-baseline"]).exits(2);
    assert_eq!(sandbox.read("newer.json"), r#"{"format": 2}"#);
}

#[test]
fn users_text_stays_text_in_every_report() {
    let (sandbox, id) = (Sandbox::new(), "<script>\"&|`*x*`</script>");
    let mut hostile = case(id, "OWN-2", 2);
    hostile["steps"][1]["where"] = json!("id <= 2 /* ``` \u{1b}[31m ]]> */");
    let finished =
        grade(&sandbox, &[hostile], &["--json", "r.json", "--junit", "r.xml", "--markdown", "r.md"]).exits(1);
    sandbox.run(&["matrix", "r.json", "--html", "r.html"]).exits(0);
    for text in [finished.stdout, sandbox.read("r.xml"), sandbox.read("r.md"), sandbox.read("r.html")] {
        assert!(!text.contains('\u{1b}'));
    }
    assert!(!sandbox.read("r.xml").contains("<script") && !sandbox.read("r.html").contains("<script"));
    assert!(sandbox.read("r.xml").contains("<failure message=\"wrong rows: 1 row too many\""));
    assert!(
        sandbox.read("r.md").contains("#### fail: &lt;script&gt;\"&amp;\\|\\`\\*x\\*\\`&lt;/script&gt;\n\n````diff\n")
    );
}

#[test]
fn a_case_that_changed_is_not_taken_for_a_fix() {
    let sandbox = Sandbox::new();
    grade(&sandbox, &[case("a", "OWN-2", 2), case("b", "OWN-2", 1)], &["--json", "1.json"]);
    grade(&sandbox, &[case("a", "OWN-2", 1), case("b", "OWN-2", 1)], &["--json", "2.json"]);
    sandbox.run(&["matrix", "1.json", "2.json"]).says("fixed: 0 cases").says("only on the 1 case that they share");
}

#[test]
fn shards_join_into_the_whole_run() {
    let sandbox = Sandbox::new();
    let cases: Vec<Value> = (1..=7).map(|n| case(&format!("c{n}"), "OWN-2", n % 3)).collect();
    grade(&sandbox, &cases, &["--json", "whole.json"]);
    for shard in 1..=3 {
        grade(&sandbox, &cases, &["--shard", &format!("{shard}/3"), "--json", &format!("{shard}.json")]);
    }
    sandbox.run(&["matrix", "3.json", "1.json", "2.json", "--json", "joined.json"]).exits(0);
    assert_eq!(sandbox.read("joined.json"), sandbox.read("whole.json"));
    sandbox.run(&["matrix", "1.json", "2.json"]).says("is partial: it lacks 1 shard");
    grade(&sandbox, &cases, &["--shard", "4/3"]).exits(2);
    grade(&sandbox, &cases[1..], &["--shard", "3/3", "--json", "other.json"]);
    sandbox.run(&["matrix", "1.json", "2.json", "other.json", "--json", "joined.json"]).exits(2);
}

#[test]
fn interop_needs_tables_that_both_sides_can_open() {
    Sandbox::new()
        .run(&["interop", "--writer", "reference", "--reader", &served()])
        .exits(2)
        .says("keeps its tables to itself");
}

#[test]
fn explain_shows_a_rule_or_a_case() {
    let sandbox = Sandbox::new();
    sandbox.run(&["explain", "own-2"]).exits(0).says("MUST, profile core, standing published").says("*Reason.*");
    sandbox.run(&["explain", "ownership/stale-delta/btree/after-delta"]).exits(0).says(" 4. optimize mode=\"delta\"");
    sandbox.run(&["explain", "OWN-99"]).exits(2).says("is no rule and no case");
}

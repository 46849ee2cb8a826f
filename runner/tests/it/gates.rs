//! `matrix` tells what changed between results, and `--deny-regressions` cannot pass by accident.

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox};

/// Each column is a text with one letter a case: pass, fail, unsupported or error, or `-` for none.
/// `result` has the fields that all columns share.
fn matrix(columns: &[&str], mut result: Value, options: &[&str]) -> Finished {
    let sandbox = Sandbox::new();
    let case = |(number, letter): (usize, char)| {
        let outcome = ["pass", "fail", "unsupported", "error"].into_iter().find(|name| name.starts_with(letter))?;
        Some(json!({"id": format!("case-{number}"), "rules": ["OWN-2"], "outcome": outcome}))
    };
    let names = &["0", "1", "2"][..columns.len()];
    for (name, column) in names.iter().zip(columns) {
        result["implementation"] = json!({"name": "engine", "version": name});
        result["cases"] = column.chars().enumerate().filter_map(case).collect();
        sandbox.write(name, result.to_string());
    }
    sandbox.run(&[&["matrix"], options, names].concat())
}

fn deny(columns: &[&str]) -> Finished {
    matrix(columns, json!({"format": 1, "suite": [{"rules": ["OWN-2"], "cases": 3}]}), &["--deny-regressions"])
}

#[test]
fn the_matrix_tells_fixed_from_regressed_on_shared_cases() {
    let compare = |columns: [&str; 2], options: &[&str]| matrix(&columns, json!({"format": 1}), options);
    let (old, new) = ("fpfff-", "pffu-f");
    compare([old, new], &[])
        .exits(0)
        .says("regressed: 1 case\n  case-1\nno longer graded: 1 case\n  case-3\nfixed: 1 case\n  case-0\nstill failing: 1 case\n  case-2\n")
        .says("only on the 4 cases that they share");
    compare([old, new], &["--deny-regressions"]).exits(1);
    compare([new, "-p"], &[])
        .says("engine 0 (max-stamp): 1 passed, 3 failed, 1 unsupported; broken")
        .says("engine 1 (max-stamp): 1 passed; incomplete");
    compare([old, "-----p"], &[]).exits(2).says("share no case");
}

#[test]
fn a_filtered_result_hides_no_regression_wherever_it_stands() {
    for columns in [["ppp", "pfp", "p--"], ["ppp", "p--", "pfp"], ["p--", "ppp", "pfp"]] {
        deny(&columns).exits(1).says("regressed: 1 case\n  case-1");
    }
    deny(&["pfp", "p--", "ppp"]).exits(0).says("From engine 0 to engine 2, on the cases that the results between lack");
}

#[test]
fn a_pass_that_became_unsupported_is_a_regression() {
    deny(&["ppp", "pup"]).exits(1).says("passed before, and now unsupported: 1 case");
    deny(&["puf", "ppu"]).exits(0);
}

#[test]
fn comparing_nothing_is_no_success() {
    deny(&["ppp"]).exits(2).says("only one result");
    deny(&["p--", "-pp"]).exits(2).says("share no case");
    deny(&["pp-", "pp-", "--p"]).exits(2).says("engine 2 shares no graded case");
    deny(&["pu-", "-pp"]).exits(2).says("engine 1 shares no graded case");
    deny(&["fp-", "u-p"]).exits(2).says("engine 1 shares no graded case");
    deny(&["ppp", "pep"]).exits(2).says("broke in some cases");
}

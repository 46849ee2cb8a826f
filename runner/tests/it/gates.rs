//! `matrix --deny-regressions` cannot pass by accident.

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox};

/// Each column is a text with one letter a case: pass, fail, unsupported or error, or `-` for none.
fn deny(columns: &[&str]) -> Finished {
    let sandbox = Sandbox::new();
    let case = |(number, letter): (usize, char)| {
        let outcome = ["pass", "fail", "unsupported", "error"].into_iter().find(|name| name.starts_with(letter))?;
        Some(json!({"id": format!("case-{number}"), "rules": ["OWN-2"], "outcome": outcome}))
    };
    let mut arguments = vec!["matrix".to_owned(), "--deny-regressions".to_owned()];
    for (number, column) in columns.iter().enumerate() {
        let (cases, name): (Vec<Value>, _) =
            (column.chars().enumerate().filter_map(case).collect(), number.to_string());
        let suite = json!([{"rules": ["OWN-2"], "cases": 3}]);
        let result =
            json!({"format": 1, "implementation": {"name": "engine", "version": name}, "suite": suite, "cases": cases});
        sandbox.write(&name, result.to_string());
        arguments.push(name);
    }
    sandbox.run(&arguments)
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

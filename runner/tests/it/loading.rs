//! To expand only some cases, or many at once, changes nothing that a user sees.

use harness::corpus::Corpus;
use serde_json::{Map, Value, json};

use crate::support::{CORPUS, Sandbox, mock};

const ONE: &str = "ownership/stale-delta/btree/after-delta";

fn axis(length: usize) -> Map<String, Value> {
    (0..length).map(|n| (format!("{n:03}"), json!({}))).collect()
}

#[test]
fn a_part_of_the_built_in_cases_agrees_with_the_whole() {
    let none = Corpus::built_in_part(|_| false).unwrap();
    assert!(none.entries.is_empty());
    assert_eq!(none.outlines().len(), CORPUS.entries.len());
    none.outlines().iter().zip(CORPUS.outlines()).for_each(|(cheap, full)| assert_eq!(cheap, full));

    let is_wanted = |id: &str| id.len().is_multiple_of(11);
    let part = Corpus::built_in_part(|outline| is_wanted(&outline.id)).unwrap();
    let wanted = CORPUS.entries.iter().map(|entry| &entry.case).filter(|case| is_wanted(&case.id));
    assert!(part.entries.iter().map(|entry| &entry.case).eq(wanted));
    assert_eq!(part.outlines(), CORPUS.outlines());
}

#[test]
fn a_copy_of_a_built_in_case_adds_to_the_suite_only_if_it_differs() {
    let sandbox = Sandbox::new();
    let size = |arguments: &[&str]| -> u64 {
        sandbox.run(&[arguments, &["--json", "r.json"]].concat()).exits(0);
        sandbox.json("r.json")["suite"].as_array().unwrap().iter().map(|part| part["cases"].as_u64().unwrap()).sum()
    };
    let listed = |arguments: &[&str]| sandbox.run(arguments).exits(0).stdout;
    let all = listed(&["list"]);
    let built_in = all.lines().count() as u64;
    assert_eq!(size(&[ONE]), built_in);
    sandbox.write("copy.json", listed(&["list", "--full", ONE]).lines().next().unwrap());
    assert_eq!(size(&["--vectors", "copy.json"]), built_in);
    sandbox.write("copy.json", sandbox.read("copy.json").replace("elm", "oak"));
    assert_eq!(size(&["--vectors", "copy.json"]), built_in + 1);

    let only_interop = listed(&["list", "--interop"]);
    let only_interop = only_interop.lines().collect::<std::collections::BTreeSet<_>>();
    let only_interop = only_interop.difference(&all.lines().collect()).count() as u64;
    assert_eq!(size(&["interop", "--writer", "reference", "--reader", "reference", ONE]), built_in + only_interop);
}

#[test]
fn the_first_flaw_of_a_grid_is_named_even_if_its_cell_is_not_selected() {
    let mut grid = mock::case("g/${n}", "${rule}", 1);
    (grid["format"], grid["axes"]) = (json!(1), json!({"n": axis(600)}));
    (grid["define"], grid["steps"][1]["where"]) = (json!({"rule": "OWN-2", "column": "id"}), json!("${column} = 1"));
    for (slip, why) in [(json!({"rule": "OWN-99"}), "no rule `OWN-99`"), (json!({"column": "di"}), "no column `di`")] {
        (grid["axes"]["n"]["300"], grid["axes"]["n"]["301"]) = (slip, json!({"column": "("}));
        let sandbox = Sandbox::with("grid.json", grid.to_string());
        sandbox.run(&["g/000", "--vectors", "grid.json"]).exits(2).says(r#"in "g/300""#).says(why);
    }
}

#[test]
fn a_file_has_room_for_5000_cells_of_15_steps() {
    let mut grid = mock::case("g/${a}/${b}", "OWN-2", 1);
    (grid["format"], grid["axes"]) = (json!(1), json!({"a": axis(50), "b": axis(100)}));
    let query = json!({"op": "query", "expect": {"rows": [[1], [2], [3]]}});
    grid["steps"].as_array_mut().unwrap().extend(vec![query; 13]);
    let sandbox = Sandbox::with("grid.json", grid.to_string());
    assert_eq!(sandbox.run(&["list", "--vectors", "grid.json"]).exits(0).stdout.lines().count(), 5000);
}

#[test]
fn a_dollar_sign_that_opens_no_variable_stays() {
    let mut case = mock::case("$a$${b}$", "OWN-2", 1);
    (case["format"], case["define"]) = (json!(1), json!({"b": "c"}));
    let sandbox = Sandbox::with("case.json", case.to_string());
    sandbox.run(&["list", "--vectors", "case.json"]).exits(0).says("$a$c$  OWN-2");
}

//! Users' own case files: the forms that load, and the errors for those that do not.

use crate::support::{Sandbox, mock::CASE};

#[test]
fn a_case_reads_the_same_however_it_was_saved() {
    let sorted_keys = serde_json::from_str::<serde_json::Value>(CASE).unwrap().to_string();
    let utf16: Vec<u8> = format!("\u{feff}{CASE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let result = |content: &[u8]| {
        let sandbox = Sandbox::with("case.json", content);
        sandbox.run(&["--vectors", "case.json", "--json", "result.json"]).exits(0);
        sandbox.read("result.json")
    };
    for variant in
        [format!("\u{feff}{CASE}").as_bytes(), CASE.replace('\n', "\r\n").as_bytes(), sorted_keys.as_bytes(), &utf16]
    {
        assert_eq!(result(variant), result(CASE.as_bytes()));
    }
}

#[test]
fn a_malformed_case_is_named_with_its_line_and_cause() {
    for (from, to, line, cause) in [
        (r#""format": 1"#, r#""format": 2"#, 2, "format 2 is newer"),
        (r#""format": 1,"#, "", 1, "it lacks"),
        (r#""id": "mine/btree","#, r#""id": "a", "id": "b","#, 3, "occurs twice"),
        (r#""id": "mine/btree","#, r#""id": "a", "rules": ["OWN-99"],"#, 3, "no rule `OWN-99`"),
        (r#""id": "mine/btree","#, r#""id": "mine/btree""#, 4, "expected `,`"),
        ("[[1], [2]]", r#"[[1], ["2"]]"#, 5, r#"row 2: "2" is no int64"#),
        ("[[1], [2]]", "[[1], [2, 3]]", 5, "row 2 has 2 cells"),
        ("[[1], [2]]", r#"{"count": 2000000, "stride": 1, "row": [1]}"#, 5, "at most 1000000 cells"),
        (r#""btree"}"#, r#""b-tree"}"#, 6, "unknown variant `b-tree`"),
        ("create_index", "make_index", 6, "unknown variant `make_index`"),
        ("id = 2", "di = 2", 7, "no column `di`"),
        ("id = 2", "id = = 2", 7, "sql parser error"),
        (r#""where""#, r#""wehre""#, 7, "unknown field `wehre`"),
        (r#""expect": {"rows": [[2]]}"#, r#""expect": {"rows": [[2]]}, "limt": 1"#, 8, "unknown field `limt`"),
        (r#"{"rows": [[2]]}"#, "{}", 7, "missing field `rows`"),
        (r#"{"rows": [[2]]}"#, r#"{"rows": [[2]], "uses": ["j"]}"#, 7, "creates the index `j`"),
    ] {
        let sandbox = Sandbox::with("cases/bad.json", CASE.replacen(from, to, 1));
        sandbox.run(&["--vectors", "cases"]).exits(2).says(&format!("bad.json:{line}: ")).says(cause);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let doubling: String = (0..40).map(|n| format!(r#""v{n}": "${{v{0}}}${{v{0}}}", "#, n + 1)).collect();
    for (content, cause) in [
        (" ".repeat(17 << 20), "limit of 16 MiB"),
        ("[".repeat(10_000), "recursion limit"),
        (
            CASE.replace(
                "[[1], [2]]",
                &format!(r#"{{"count": 999999, "stride": 1, "row": ["{}"]}}"#, "x".repeat(99_999)),
            ),
            "expands to more than",
        ),
        (CASE.replace("id = 2", &"(".repeat(2000)), "recursion limit"),
        (CASE.replace("id = 2", &format!("id = 2{}", " OR id = 2".repeat(500))), "at most 400 names"),
        (CASE.replace("id = 2", &format!("id{}", " IS NULL".repeat(2000))), "at most 400 names"),
        (CASE.replace(r#""id": "mine/btree""#, r#""id": "${a}", "define": {"a": "${a}"}"#), "refer to themselves"),
        (
            CASE.replace(
                r#""id": "mine/btree""#,
                &format!(r#""id": "${{v0}}", "define": {{{doubling}"v40": "{}"}}"#, "x".repeat(1 << 20)),
            ),
            "expands to more than",
        ),
    ] {
        let sandbox = Sandbox::with("big.json", content);
        sandbox.run(&["--vectors", "big.json"]).exits(2).says("big.json").says(cause);
    }
}

#[test]
fn nothing_to_run_is_no_success() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--vectors", "tmp"]).exits(2).says("holds no cases");
    sandbox.run(&["--vectors", "absent.json"]).exits(2).says("absent.json");
    sandbox.write("cases/a.json", CASE);
    sandbox.run(&["--vectors", "cases", "mine/", "mien/"]).exits(2).says("no case id starts with `mien/`");
    sandbox.write("cases/b.json", CASE);
    sandbox.run(&["--vectors", "cases"]).exits(2).says("is also used in");
    sandbox.write("blind.json", CASE.split(",\n    {\"op\": \"query\"").next().unwrap().to_owned() + "]}");
    sandbox.run(&["--vectors", "blind.json"]).exits(2).says("no step expects anything");
}

#[test]
fn a_grid_stands_for_each_of_its_cells() {
    let axes = r#""id": "mine/${type}/${key}", "axes": {"type": {"btree": {}, "bitmap": {}}, "key": {"2": {"found": [[2]]}, "3": {"found": []}}}"#;
    let grid = CASE.replace(r#""id": "mine/btree""#, axes).replace(r#""type": "btree""#, r#""type": "${type}""#);
    let grid = grid.replace("id = 2", "id = ${key}").replace(r#"{"rows": [[2]]}"#, r#"{"rows": ["${...found}"]}"#);
    let sandbox = Sandbox::with("grid.json", grid);
    assert_eq!(
        sandbox.run(&["list", "--vectors", "grid.json"]).stdout,
        "mine/bitmap/2\nmine/bitmap/3\nmine/btree/2\nmine/btree/3\n"
    );
    sandbox.run(&["--vectors", "grid.json"]).exits(0).says("4 passed");
}

#[test]
fn files_share_a_fixture_and_may_override_its_variables() {
    let using = CASE.replace(r#""steps""#, r#""fixtures": ["keys"], "steps""#).replace("id = 2", "id = ${key}");
    let sandbox = Sandbox::with("cases/a.json", &using);
    sandbox.run(&["--vectors", "cases"]).exits(2).says("a.json:4: there is no fixture `keys`");
    let fixture = r#"{"format": 1, "fixture": "keys", "about": "A key", "define": {"key": 2}}"#;
    sandbox.write("cases/keys.json", fixture);
    sandbox.write("cases/b.json", using.replace(r#""mine/btree","#, r#""other", "define": {"key": 1},"#));
    sandbox.run(&["--vectors", "cases"]).exits(1).says("1 passed, 1 failed").says("FAIL other");
    sandbox.write("cases/twin.json", fixture);
    sandbox.run(&["--vectors", "cases"]).exits(2).says("twin.json: another file also holds the fixture `keys`");
}

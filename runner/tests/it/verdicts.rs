//! Whatever becomes of the reference's answers, no report says "conforms" or "ok" for more than was graded.
//!
//! The expected verdicts are counted here from the cases and from which answers were spoiled, with no code of the runner.

#![cfg(target_os = "linux")]

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::{
    model::{CallExpectation, Case},
    rules::{self, Level, Profile},
};
use harness::{drive, grade::Grader, record::Outcome};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select, subsequence},
    test_runner::{Config, RngSeed},
};
use reference_impl::Reference;
use serde_json::{Value, json};

use crate::support::{CORPUS, Sandbox, mock};

const FILTERS: [&str; 5] = ["details/", "recovery/", "version/", "analyzer/", "ownership/mask/"];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Unsupported,
    Wrong,
    /// The adapter breaks, and gives no answer.
    Missing,
}

fn suite() -> impl Iterator<Item = &'static Case> {
    CORPUS.entries.iter().filter(|entry| entry.suits_one_party()).map(|entry| &entry.case)
}

/// `serve` between two filters. The first swaps the calls of these cases for others, whose replies the second spoils.
fn spoiling(sandbox: &Sandbox, fates: &BTreeMap<&str, Fate>) -> String {
    let swap = |(id, fate): (&&str, &Fate)| {
        let case = &CORPUS.find(id).unwrap().case;
        let escaped = |c: char| if r"\/.*[]^$".contains(c) { format!(r"\{c}") } else { c.to_string() };
        let pattern: String = serde_json::to_string(&case.call).unwrap().chars().map(escaped).collect();
        let instead = match (fate, &case.expect) {
            (Fate::Unsupported, _) => json!({"fn": "later"}),
            (Fate::Wrong, Some(CallExpectation::Refusal(_))) => json!({"fn": "overlap", "coverages": []}),
            (Fate::Wrong, _) => json!({"fn": "decode_segment", "bytes": ""}),
            (Fate::Missing, _) => json!({"fn": "missing"}),
        };
        format!("s/\"call\":{pattern}}}$/\"call\":{instead}}}/\n")
    };
    sandbox.write("swap.sed", fates.iter().map(swap).collect::<String>());
    // `sed -u` would read one byte at a time.
    let spoil = r#"stdbuf -oL sed '/`missing`/s/"unsupported"/"error"/'"#;
    sandbox.write("adapter.sh", format!("stdbuf -oL sed -f swap.sed | {} | {spoil}", mock::serve()));
    mock::SCRIPT.to_owned()
}

/// The verdict, and the rules that are shown whole, when these cases ran.
fn expected(ran: &BTreeSet<&str>, fates: &BTreeMap<&str, Fate>) -> (&'static str, BTreeSet<String>) {
    let fate = |case: &Case| ran.contains(case.id.as_str()).then(|| fates.get(case.id.as_str()).copied());
    let binds =
        |id: &String| rules::find(id).is_some_and(|it| it.level == Level::Must && it.profile != Profile::TargetVersion);
    let musts = || suite().filter(|case| case.rules.iter().any(binds)).map(fate);
    let verdict = if musts().any(|fate| fate == Some(Some(Fate::Wrong))) {
        "broken"
    } else if musts().all(|fate| fate == Some(None)) && suite().all(|case| fate(case) != Some(Some(Fate::Missing))) {
        "conforms"
    } else {
        "incomplete"
    };
    let unproven: BTreeSet<&String> =
        suite().filter(|case| fate(case) != Some(None)).flat_map(|case| &case.rules).collect();
    (verdict, rules::all().iter().map(|rule| rule.id.to_owned()).filter(|id| !unproven.contains(id)).collect())
}

/// The `id` column of the lines whose `mark` column says "ok".
fn rules_marked_ok(table: &str, id: usize, mark: usize) -> BTreeSet<String> {
    let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    rows.filter(|words| words.get(mark) == Some(&"ok")).map(|words| words[id].to_owned()).collect()
}

#[track_caller]
fn assert_result(result: &Value, (verdict, whole): &(&str, BTreeSet<String>)) {
    let marked = result["rules"].as_object().unwrap().iter().filter(|(_, rule)| rule["status"] == "ok");
    assert_eq!((&result["verdict"], &marked.map(|(id, _)| id.clone()).collect()), (&json!(verdict), whole));
}

/// Runs the shards that are not `lost`, and joins them.
fn check(spoiled: &[(Index, Fate)], filters: &[&str], shards: usize, lost: usize) {
    let selected: Vec<&Case> =
        suite().filter(|case| filters.is_empty() || filters.iter().any(|it| case.id.starts_with(it))).collect();
    let calls: Vec<&str> = selected.iter().filter(|case| case.call.is_some()).map(|case| case.id.as_str()).collect();
    let fates: BTreeMap<&str, Fate> = spoiled.iter().map(|(index, fate)| (*index.get(&calls), *fate)).collect();
    let (sandbox, mut files, mut all) = (Sandbox::new(), Vec::new(), BTreeSet::new());
    let adapter = spoiling(&sandbox, &fates);
    for shard in (1..=shards).filter(|&shard| shard != lost || shards == 1) {
        let (file, part) = (format!("{shard}.json"), format!("{shard}/{shards}"));
        let options = [
            "--rules",
            "--adapter",
            &adapter,
            "--shard",
            &part,
            "--json",
            &file,
            "--junit",
            "r.xml",
            "--markdown",
            "r.md",
        ];
        let terminal = sandbox.run(&[&options[..], filters].concat()).stdout;
        let ran: BTreeSet<&str> =
            selected.iter().skip(shard - 1).step_by(shards).map(|case| case.id.as_str()).collect();
        let wanted = expected(&ran, &fates);
        assert_result(&sandbox.json(&file), &wanted);
        assert_eq!(rules_marked_ok(&terminal, 1, 0), wanted.1);
        let (verdict, junit, markdown) = (wanted.0, sandbox.read("r.xml"), sandbox.read("r.md"));
        assert!(
            terminal.contains(&format!("(counts)       {verdict}: "))
                && markdown.contains(&format!("(counts) | {verdict}: "))
        );
        assert_eq!(junit.contains("conforms"), verdict == "conforms");
        for rule in rules::all().iter().filter(|rule| !wanted.1.contains(rule.id)) {
            assert!(!junit.contains(&format!(r#"name="{}" value="ok"#, rule.id)), "{}", rule.id);
        }
        all.extend(ran);
        files.push(file);
    }
    let joining = ["matrix", "--json", "whole.json", "--html", "m.html"].map(String::from);
    let (terminal, wanted) = (sandbox.run(&[&joining[..], &files].concat()).exits(0).stdout, expected(&all, &fates));
    assert_result(&sandbox.json("whole.json"), &wanted);
    assert_eq!(rules_marked_ok(&terminal, 0, 1), wanted.1);
    let page = sandbox.read("m.html");
    assert_eq!(page.matches(r#"<td class="pass">"#).count(), wanted.1.len());
    assert_eq!([terminal.contains("conforms"), page.contains("conforms")], [wanted.0 == "conforms"; 2]);
}

fn spoiled(most: usize) -> impl Strategy<Value = Vec<(Index, Fate)>> {
    vec((any::<Index>(), select(&[Fate::Unsupported, Fate::Unsupported, Fate::Wrong, Fate::Missing][..])), 0..=most)
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 8, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn through_filters_and_shards(spoiled in spoiled(12), filters in subsequence(&FILTERS[..], 1..=3), shards in 1..=3_usize, lost in 0..=4_usize) {
        check(&spoiled, &filters, shards, lost);
    }
}

proptest! {
    #![proptest_config(seeded(2))]

    /// Here one spoiled answer is all that stands between a run and "conforms".
    #[test]
    fn over_the_whole_suite(spoiled in spoiled(1), shards in 1..=2_usize) {
        check(&spoiled, &[], shards, 0);
    }
}

#[test]
fn a_panic_of_a_worker_is_an_error_of_its_case_and_loses_no_other() {
    let adapter = engines::Adapter::in_process(|| Box::new(Reference::default())).unwrap();
    let (entries, grader) = (
        CORPUS.select(&["ownership/mask/".to_owned()]).unwrap(),
        Grader { profile: Profile::Core, ..Grader::of(&adapter, 2) },
    );
    let record = grader.grade(
        &entries,
        |entry, parties| {
            if entry.case.id == entries[3].case.id { panic!("a slip") } else { drive::case(&entry.case, parties) }
        },
        |_| {},
    );
    assert!(record.cases[3].outcome == Outcome::Error && record.cases[3].reason.as_ref().unwrap().ends_with("a slip"));
    assert_eq!(record.cases.iter().filter(|case| case.outcome == Outcome::Pass).count(), entries.len() - 1);

    let record =
        grader.grade(&entries, |entry, parties| drive::case(&entry.case, parties), |_| panic!("in the progress bar"));
    assert!(record.partial && record.stopped_because.unwrap().ends_with("in the progress bar"));
}

//! The catalogue as a whole, and how runs, reports and `measure` use it.

use std::collections::BTreeSet;

use catalogue::{Catalogue, RowIds, Trial};
use conformance_spec::model::{Feature, Step};
use engines::PYLANCE;
use harness::corpus::Corpus;
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, mock, project};

const FAULT: &str = "delta-revives-old-entries";
const CASE: &str = "ownership/stale-delta/btree/after-delta";

fn catalogue() -> &'static Catalogue {
    Catalogue::built_in().unwrap()
}

/// The reference under another name, with one change to its replies. `[[1],[2]]` is the stale answer of [`CASE`].
fn engine(sandbox: &Sandbox, name: &str, version: &str, lance: &str, rows: &str) -> String {
    let identity = format!(
        r#"/"protocol"/{{s/"version":"[^"]*"/"version":"{version}","lance":"{lance}"/;s/"reference"/"{name}"/;}}"#
    );
    let answer = format!(r#"s/"rows":\[\[2\]\]/"rows":{rows}/"#);
    sandbox.write("engine.sh", format!("{} | sed -u -e '{identity}' -e '{answer}'", mock::serve()));
    "exec:sh engine.sh".to_owned()
}

fn failure_of(name: &str, version: &str, lance: &str, rows: &str) -> (Value, String) {
    let sandbox = Sandbox::new();
    let adapter = engine(&sandbox, name, version, lance, rows);
    let finished = sandbox.run(&["--adapter", &adapter, CASE, "--json", "r.json"]).exits(1);
    (sandbox.json("r.json")["cases"][0].clone(), finished.stdout)
}

#[test]
fn every_fault_was_seen_in_real_cases_that_have_what_it_needs() {
    let cases: BTreeSet<&str> =
        [Trial::Whole, Trial::Frozen, Trial::Alone].iter().flat_map(|it| catalogue().cases(*it)).collect();
    let corpus = Corpus::built_in_part(|outline| cases.contains(outline.id.as_str())).unwrap();
    let mut complaints = Vec::new();
    for fault in &catalogue().faults {
        assert!(!fault.releases(&catalogue().releases).is_empty(), "no release has {}", fault.id);
        for (_, id, releases) in fault.seen.by_case() {
            let steps = || corpus.find(id).expect(id).case.steps.iter().map(Step::inner);
            let builds =
                |step: &Step| matches!(step, Step::CreateIndex(it) if fault.needs.indexes.contains(&it.index_type));
            let is_stable = steps().any(|step| matches!(step, Step::Create(create) if create.stable_row_ids));
            let has_index = fault.needs.indexes.is_empty() || steps().any(builds);
            let has_row_ids = fault.needs.row_ids.is_none_or(|ids| (ids == RowIds::Stable) == is_stable);
            // A function case has no table.
            if steps().next().is_none() {
                continue;
            }
            complaints
                .extend((releases.is_empty() || !has_index || !has_row_ids).then(|| format!("{}: {id}", fault.id)));
        }
    }
    assert_eq!(complaints, [""; 0]);
}

#[test]
fn the_baselines_and_the_manual_follow_from_the_catalogue() {
    Sandbox::new().run(&["measure", "--no-run", "--check", "--checkout", project().to_str().unwrap()]).exits(0);
}

#[test]
fn every_published_major_release_is_measured() {
    let majors: Vec<u32> =
        catalogue().releases.of_engine(PYLANCE).iter().filter_map(|release| release.major()).collect();
    let newest = *majors.last().unwrap();
    assert!(newest >= 15 && (1..=newest).all(|major| major == 5 || majors.contains(&major)), "{majors:?}");
}

#[test]
fn a_failure_is_a_known_fault_on_a_release_that_has_it() {
    for (name, version, lance) in
        [("pylance", "13.0.0", "13.0.0"), ("pylance", "12.0.7", "12.0.7"), ("db", "1", "13.0.0")]
    {
        let (case, report) = failure_of(name, version, lance, "[[1],[2]]");
        assert_eq!(case["fault"], FAULT, "{name} {version}");
        assert!(report.contains(&catalogue().find(FAULT).unwrap().workaround) && !report.contains("Unexplained"));
    }
}

#[test]
fn a_case_that_varies_is_excused_only_for_its_fault_s_own_ways() {
    let fault_of = |on_query: &str| {
        let (sandbox, features) = (Sandbox::new(), Vec::from_iter(Feature::ALL.iter().map(|it| it.name())));
        let identity = json!({"name": "pylance", "version": "99.0.0", "features": features});
        let (ok, no) = (mock::OK, mock::failing("unsupported", "no"));
        let body = format!("case $line in *query*) {on_query};; *describe*) {no};; *) {ok};; esac");
        let adapter = mock::adapter_with(&sandbox, identity, &body);
        sandbox.run(&["search/found/ivf_rq/narrow-range-by-dot", "--adapter", &adapter, "--json", "r.json"]).exits(1);
        sandbox.json("r.json")["cases"][0]["fault"].clone()
    };
    let rows = |rows: &str| format!(r#"reply '"status":"ok","result":{{"rows":{rows},"indexes_used":[]}}'"#);
    assert_eq!(fault_of(&rows("[]")), "range-on-quantized-distances");
    for other in [rows("[[987654]]"), "kill -ABRT $$".to_owned(), mock::failing("refused", "something new")] {
        assert_eq!(fault_of(&other), Value::Null, "{other}");
    }
}

#[test]
fn a_known_case_that_fails_in_a_new_way_or_after_its_fix_is_unexplained() {
    for (name, version, lance, rows, resembles) in [
        ("pylance", "13.0.0", "13.0.0", "[[2],[3]]", None),
        ("pylance", "15.0.0", "15.0.0", "[[1],[2]]", Some(FAULT)),
        ("pylance", "99.0.0", "99.0.0", "[[1],[2]]", Some(FAULT)),
        ("db", "1", "15.0.0", "[[1],[2]]", Some(FAULT)),
    ] {
        let (case, report) = failure_of(name, version, lance, rows);
        assert_eq!((&case["fault"], &case["resembles"]), (&Value::Null, &json!(resembles)), "{name} {version}");
        assert!(report.contains("Unexplained: 1 failure") && !report.contains("known fault,"), "{report}");
    }
}

#[test]
fn an_error_is_known_by_its_words_in_any_case_but_only_for_its_engine() {
    let fault_of = |name: &str, version: &str, message: &str| {
        let sandbox = Sandbox::new();
        let identity = json!({"name": name, "version": version, "lance": "4.0.0"});
        let adapter = mock::adapter_with(&sandbox, identity, &mock::failing("refused", message));
        mock::grade(&sandbox, &[mock::case("mine", "OWN-2", 1)], &["--adapter", &adapter, "--json", "r.json"]).exits(1);
        sandbox.json("r.json")["cases"][0]["fault"].clone()
    };
    let message = "`doc` should have type json but type was large_binary";
    assert_eq!(fault_of("lancedb", "0.30.2", message), "lancedb-add-refuses-json");
    assert_eq!(fault_of("pylance", "4.0.0", message), Value::Null);
    assert_eq!(fault_of("lancedb", "0.30.2", "`doc` should have another type"), Value::Null);
}

#[test]
fn every_report_names_the_fault() {
    let sandbox = Sandbox::new();
    let adapter = engine(&sandbox, "db", "1", "13.0.0", "[[1],[2]]");
    let reports = ["--json", "old.json", "--junit", "r.xml", "--markdown", "r.md"];
    sandbox.run(&[&["--adapter", &adapter, CASE], &reports[..]].concat()).exits(1).says("db 1 (Lance 13.0.0)");
    sandbox.run(&["--adapter", &adapter, CASE, "--baseline", "b.json", "--update-baseline"]).exits(0);
    sandbox.run(&[CASE, "--json", "new.json"]).exits(0);
    sandbox
        .run(&["matrix", "old.json", "new.json", "--html", "m.html"])
        .exits(0)
        .says("gone: 1 known fault")
        .says(FAULT);
    sandbox.run(&["matrix", "new.json", "old.json"]).exits(0).says("arrived: 1 known fault");
    for report in ["r.xml", "r.md", "b.json", "m.html"] {
        assert!(sandbox.read(report).contains(FAULT), "{report}");
    }
    assert!(sandbox.read("m.html").contains(r#"id="show-faults" checked"#));
}

#[test]
fn faults_lists_explains_and_checks() {
    let sandbox = Sandbox::new();
    sandbox.run(&["faults", "--json", "all.json"]).exits(0).says(FAULT);
    let all = sandbox.json("all.json");
    let listed = all["faults"].as_array().unwrap().iter().find(|fault| fault["id"] == FAULT).unwrap();
    let has = |field: &str, item: &str| listed[field].as_array().unwrap().contains(&json!(item));
    assert!(has("releases", "13.0.0") && !has("releases", "15.0.0") && has("cases", CASE));
    assert_eq!((&all["format"], &all["faults"][0]["kind"]), (&json!(1), &json!("lost-data")));
    sandbox.run(&["faults", FAULT]).exits(0).says("issues/9817").says("workaround:");
    sandbox.run(&["faults", "offset-skips-rows"]).exits(0).says("Not traced");
    sandbox.run(&["faults", "no-such"]).exits(2).says("no-such");

    sandbox.run(&["faults", "--adapter", "reference", "--json", "own.json"]).exits(0).says("has 0 known faults");
    assert!(sandbox.json("own.json")["not_seen"].as_array().unwrap().contains(&json!(FAULT)));
    let declines = mock::adapter(&sandbox, &mock::failing("unsupported", "no"));
    sandbox.run(&["faults", "--adapter", &declines]).exits(2).says("no fault could be checked");
    let refuses = mock::adapter(&sandbox, &mock::failing("refused", "no"));
    sandbox.run(&["faults", FAULT, "--adapter", &refuses]).exits(1).says("Unexplained").says("0 not seen");
}

#[test]
fn a_fault_that_shows_only_now_and_then_is_still_found() {
    let sandbox = Sandbox::new();
    let refusal = mock::failing("refused", "null partition ID");
    let body = format!(
        r#"case $line in
            *create_index*) builds=$((builds + 1)); if [ $builds = 5 ]; then {refusal}; else {ok}; fi;;
            *'"query"'*) {row};;
            *) {ok};;
        esac"#,
        ok = mock::OK,
        row = mock::rows("[[9]]"),
    );
    let features = conformance_spec::model::Engine::hello(&reference_impl::Reference::default()).features;
    let identity = json!({"name": "pylance", "version": "15.0.0", "lance": "15.0.0", "features": features});
    let adapter = mock::adapter_with(&sandbox, identity, &body);
    sandbox.run(&["faults", "half-float-build-raises", "--adapter", &adapter]).exits(1).says("has 1 known fault");
}

/// A catalogue of one fault, which pylance 13 shows in [`CASE`] alone.
fn small_checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    let facts = ["tell_merges_from_rebuilds", "record_json_types", "new_stemmer", "abort_on_unknown_targets"];
    let facts = facts.iter().chain(&["delete_newer_versions", "delete_unknown_types", "types", "reader_flag_names"]);
    let facts = facts.chain(&["ignore_json_types", "miss_reuse_files_of_clones", "flags_from", "file_formats_from"]);
    let format: String = facts.map(|fact| format!("{fact} = {{}}\n")).collect();
    sandbox.write(
        "faults/releases/format.toml",
        format
            + "coverage_is_right_from = []\nharmless_reader_flags = []\nlast_file_format = [2, 0]\nlancedb_refuses_tantivy_from = []\nflag_of_stable_addresses = 0",
    );
    let release = r#"releases = [{ engine = "pylance", version = "13.0.0", lance = "13.0.0" }]"#;
    sandbox.write("faults/releases/measured.toml", release);
    let fingerprint = &failure_of("pylance", "13.0.0", "13.0.0", "[[1],[2]]").0["fingerprint"];
    write_fault(&sandbox, "old", &format!(r#""{CASE}" = {{ {fingerprint} = ["pylance@13.0.0.."] }}"#));
    sandbox
}

fn write_fault(sandbox: &Sandbox, id: &str, line: &str) {
    let words =
        "title = 'Stale.'\nkind = 'wrong-rows'\nneeds.workload = '-'\noutlives_upgrade = false\nworkaround = '-'";
    sandbox.write(&format!("faults/{id}.toml"), format!("{words}\n[measured]\n[measured.cases]\n{line}\n"));
}

fn measure_99(sandbox: &Sandbox, case: &str, rows: &str, more: &[&str]) -> Finished {
    sandbox.run(&["--adapter", &engine(sandbox, "pylance", "99.0.0", "99.0.0", rows), case, "--json", "r.json"]);
    sandbox.run(&[&["measure"], more, &["--results", "r.json"]].concat())
}

#[test]
fn measure_adds_a_release_only_from_all_the_cases() {
    let sandbox = small_checkout();
    let before = sandbox.read("faults/old.toml");
    measure_99(&sandbox, "ownership/stale-delta/btree/before", "[[2]]", &[]).exits(2).says("was not run");
    measure_99(&sandbox, CASE, "[[1],[2]]", &["--check"]).exits(1).says("faults/old.toml");
    assert_eq!(sandbox.read("faults/old.toml"), before);

    measure_99(&sandbox, CASE, "[[1],[2]]", &[]).exits(0);
    assert!(sandbox.read("faults/old.toml").contains("pylance@99.0.0"));
    assert!(sandbox.read("adapters/pylance/baselines/99.0.0.json").contains("old: Stale."));
    assert!(sandbox.read("docs/lance-faults.md").contains("## In Lance 99.0.0"));
    measure_99(&sandbox, CASE, "[[2]]", &[]).exits(0);
    assert!(sandbox.read("faults/old.toml").contains(r#"["pylance@13.0.0"] }"#));
}

#[test]
fn measure_asks_about_a_failure_that_has_changed() {
    let (sandbox, baseline) = (small_checkout(), "adapters/pylance/baselines/99.0.0.json");
    let asked = measure_99(&sandbox, CASE, "[[3]]", &[]).exits(1).says("may still have old").stdout;
    assert!(sandbox.read(baseline).contains("Not explained yet."));
    write_fault(&sandbox, "new", asked.lines().find(|line| line.contains(CASE)).unwrap());
    let adapter = engine(&sandbox, "pylance", "99.0.0", "99.0.0", "[[3]]");
    sandbox.run(&["measure", "--probes", &adapter]).exits(0);
    assert!(sandbox.read(baseline).contains("new: Stale.") && sandbox.read("faults/new.toml").contains("@99.0.0"));
}

#[test]
fn a_fault_that_varies_is_excused_only_in_its_own_ways_and_on_the_release_of_the_baseline() {
    let sandbox = Sandbox::new();
    for (reply, version, code) in [
        (mock::rows("[]"), "14.0.3", 0),
        (mock::rows("[]"), "15.0.0", 1),
        (mock::rows("[[1],[1]]"), "14.0.3", 1),
        (mock::rows("[[987654]]"), "14.0.3", 1),
        (mock::failing("refused", "no"), "14.0.3", 1),
        (mock::failing("refused", "9 nodes but its vector storage has 8"), "14.0.3", 0),
    ] {
        let body = format!(r#"case "$line" in *'"op":"query"'*) {reply};; *) reply '"status":"ok"';; esac"#);
        let adapter = mock::adapter_with(&sandbox, json!({"name": "pylance", "version": "14.0.3"}), &body);
        let implementation = json!({"name": "pylance", "version": version});
        sandbox.write("b.json", json!({"format": 1, "implementation": implementation, "failures": []}).to_string());
        let case = mock::case("search/exact/l2/ivf_hnsw_sq/deferred", "OWN-2", 1);
        mock::grade(&sandbox, &[case], &["--adapter", &adapter, "--baseline", "b.json"]).exits(code);
    }
}

#[test]
fn measure_names_the_file_with_a_slip() {
    let (sandbox, file) = (Sandbox::new(), format!("faults/{FAULT}.toml"));
    sandbox.copy("faults", "faults");
    let right = sandbox.read(&file);
    for (slip, complaint) in [
        (right.replace("wrong-rows", "bad"), "bad"),
        (right.replace("pylance@11.0.0", "pylance@11.0.9"), "11.0.9"),
        (right.replace("workaround =", "work_around ="), "work_around"),
    ] {
        sandbox.write(&file, slip);
        sandbox.run(&["measure", "--no-run"]).exits(2).says(&file).says(complaint);
    }
    sandbox.write(&file, &right);
    sandbox.write("faults/twin.toml", &right);
    sandbox.run(&["measure", "--no-run"]).exits(2).says("both list");
    Sandbox::new().run(&["measure"]).exits(2).says("needs a checkout");
}

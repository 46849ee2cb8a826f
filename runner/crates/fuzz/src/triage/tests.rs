use std::{ops::RangeInclusive, time::Duration};

use conformance_spec::model::{Case, Step};
use harness::record::{Problem, Symptom};
use serde_json::{Value, json};

use super::*;
use crate::{Cause, Ingredients};

fn finding(middle: Value, filter: &str, symptom: Symptom, message: &str) -> FoundFault {
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "int64"}]);
    let mut steps = vec![json!({"op": "create", "columns": columns, "rows": [[1, 1]], "stable_row_ids": true})];
    steps.extend(middle.as_array().unwrap().clone());
    steps.push(json!({"op": "query", "where": filter, "expect": {"rows": []}}));
    let steps: Vec<Step> = serde_json::from_value(steps.into()).unwrap();
    let (step, action, expected, actual) = Default::default();
    let problem = Problem { step, action, symptom, message: message.to_owned(), expected, actual };
    FoundFault {
        cause: Cause::of(&Ingredients::of(&steps), &problem, None),
        case: Case::of_steps("found", steps),
        problem,
        diagnosis: String::new(),
        is_steady: true,
        histories: 1,
        unshrunk: Vec::new(),
        origin: String::new(),
        found_after: Duration::ZERO,
    }
}

fn build(index_type: &str) -> Value {
    json!({"op": "create_index", "name": "v_idx", "column": "v", "type": index_type})
}

fn stale_delta(index_type: &str, last_write: Option<Value>, symptom: Symptom) -> FoundFault {
    let writes = [json!({"op": "update", "set": {"v": "2"}}), json!({"op": "optimize", "mode": "delta"})];
    finding(
        [build(index_type)].into_iter().chain(writes).chain(last_write).collect(),
        "v = 1",
        symptom,
        "something else",
    )
}

struct Releases<'a> {
    by_major: &'a dyn Fn(u32) -> Showing,
    cases: Outcome,
}

impl Replay for Releases<'_> {
    fn finding(&mut self, release: &Release) -> Showing {
        (self.by_major)(release.major().unwrap())
    }

    fn case(&mut self, _: &str, _: &Release) -> Option<Outcome> {
        Some(self.cases)
    }
}

fn triage_on(version: &str, finding: &FoundFault, mut releases: Releases) -> Triage<'static> {
    Judge::new(Catalogue::built_in().unwrap(), &Release::pylance(version)).triage(finding, &mut releases)
}

fn alike_if(shows: bool) -> Showing {
    if shows { Showing::Alike } else { Showing::Right }
}

/// On pylance 13, of a finding that shows on these major releases.
fn triage(finding: &FoundFault, majors: RangeInclusive<u32>) -> Triage<'static> {
    let by_major = &|major| alike_if(majors.contains(&major));
    triage_on("13.0.0", finding, Releases { by_major, cases: Outcome::Pass })
}

fn fault(finding: &FoundFault, majors: RangeInclusive<u32>) -> Option<&'static str> {
    triage(finding, majors).fault.map(|fault| fault.id.as_str())
}

#[test]
fn a_finding_is_the_fault_that_fails_alike_on_the_same_releases() {
    assert_eq!(fault(&stale_delta("btree", None, Symptom::WrongAnswer), 8..=13), Some("delta-revives-old-entries"));
}

#[test]
fn one_that_outlasts_the_fault_is_new_and_is_traced_to_its_beginning() {
    let triage = triage(&stale_delta("btree", None, Symptom::WrongAnswer), 12..=15);
    assert!(triage.fault.is_none() && triage.resembles.iter().any(|it| it.id == "delta-revives-old-entries"));
    assert!(
        matches!(triage.beginning, Beginning::In(first, Some(before)) if (first.major(), before.major()) == (Some(12), Some(11)))
    );
}

#[test]
fn one_that_needs_more_or_fails_in_another_way_is_new() {
    assert_eq!(fault(&stale_delta("btree", Some(json!({"op": "cleanup"})), Symptom::WrongAnswer), 8..=13), None);
    let panic = triage(&stale_delta("btree", None, Symptom::Panic), 8..=13);
    assert!(panic.fault.is_none() && panic.mended_in.is_some_and(|release| release.major() == Some(14)));
}

#[test]
fn a_regression_does_not_hide_behind_a_fault_that_is_still_there() {
    let lists = finding(json!([]), "(v IN (0, 3)) AND (v NOT IN (3, NULL))", Symptom::WrongAnswer, "");
    assert_eq!(fault(&lists, 1..=15), Some("in-lists-ignore-null"));
    assert_eq!(fault(&lists, 13..=15), None);
    let bare = |filter| fault(&finding(json!([]), filter, Symptom::WrongAnswer, ""), 1..=15).is_some();
    assert_eq!(["v IN (0, 3) AND v NOT IN (3, NULL)", "(v BETWEEN 0 AND 3) IN (NULL)"].map(bare), [true, false]);
    let by_major = &|major| if major == 1 { Showing::Unclear } else { alike_if(major == 15) };
    assert!(triage_on("15.0.0", &lists, Releases { by_major, cases: Outcome::Pass }).fault.is_none());
    let comes_back = &|major| if major == 14 { Showing::Unclear } else { alike_if(major == 1 || major == 15) };
    assert!(triage_on("15.0.0", &lists, Releases { by_major: comes_back, cases: Outcome::Pass }).fault.is_none());
}

#[test]
fn one_that_is_older_than_the_fault_is_new_unless_that_release_fails_its_cases_too() {
    let (older, by_major) = (stale_delta("label_list", None, Symptom::WrongAnswer), &|major| alike_if(major < 15));
    let is_known = |cases| triage_on("13.0.0", &older, Releases { by_major, cases }).fault.is_some();
    assert_eq!(
        [Outcome::Pass, Outcome::Unsupported, Outcome::Error, Outcome::Fail].map(is_known),
        [false, false, false, true]
    );
}

#[test]
fn the_last_release_of_a_fault_may_raise_but_only_with_the_faults_own_text() {
    let steps = json!([build("ivf_hnsw_sq"), {"op": "compact", "defer_remap": true}]);
    let mut graph = finding(steps, "v = 1", Symptom::WrongAnswer, "");
    let Step::Create(create) = &mut graph.case.steps[0] else { panic!("a case starts with its table") };
    create.stable_row_ids = false;
    let is_known = |message: &str, raising: &[u32]| {
        let raises = || Showing::Raises(message.to_owned());
        let by_major = &|major| if raising.contains(&major) { raises() } else { alike_if((8..14).contains(&major)) };
        triage_on("13.0.0", &graph, Releases { by_major, cases: Outcome::Pass }).fault.is_some()
    };
    let own = "2 nodes but its vector storage has 1";
    assert!(is_known(own, &[14]) && !is_known(own, &[14, 15]) && !is_known("out of bounds", &[14]));
}

#[test]
fn a_late_beginning_for_one_type_of_index_excuses_no_regression_in_another() {
    let is_known = |index_type: &str| {
        let range = search(index_type, json!({"nearest": {"column": "v", "vector": [1], "k": 1, "range": [0, 1]}}));
        fault(&range, 13..=15) == Some("range-on-quantized-distances")
    };
    assert_eq!(["ivf_rq", "ivf_sq"].map(is_known), [true, false]);
}

#[test]
fn the_error_of_an_overlay_excuses_nothing_without_one() {
    let message = "UnionExec requires all inputs to have the same data type per column";
    let overlay = json!([{"op": "overlay", "columns": ["id", "v"], "rows": [[1, 2]]}]);
    let named = [overlay, json!([])].map(|steps| {
        let releases = Releases { by_major: &|major| alike_if(major == 15), cases: Outcome::Unsupported };
        triage_on("15.0.0", &finding(steps, "v = 1", Symptom::Refusal, message), releases)
            .fault
            .map(|it| it.id.as_str())
    });
    assert_eq!(named, [Some("rtree-after-overlay"), None]);
}

#[test]
fn a_fault_between_releases_excuses_nothing_on_one() {
    let labels = finding(json!([build("label_list")]), "NOT (array_has(v, 1))", Symptom::WrongAnswer, "");
    assert_eq!(fault(&labels, 1..=15), None);
    let words = search("inverted", json!({"match": {"column": "v", "text": "fox"}}));
    for (finding, between_releases) in [(labels, "old-label-list-trusted"), (words, "other-stemmer")] {
        let triage = triage_on("16.0.0", &finding, Releases { by_major: &|_| Showing::Right, cases: Outcome::Pass });
        assert!(triage.fault.is_none() && triage.resembles.iter().any(|it| it.id == between_releases));
    }
}

/// Wrong rows from one query on a fresh index.
fn search(index_type: &str, mut query: Value) -> FoundFault {
    (query["op"], query["expect"]) = (json!("query"), json!({"rows": []}));
    let mut found = finding(json!([build(index_type), query]), "v = 1", Symptom::WrongAnswer, "");
    found.case.steps.pop();
    found
}

#[test]
fn a_fault_of_full_text_search_may_need_no_index() {
    let mut pages = search("inverted", json!({"match": {"column": "v", "text": "fox"}, "page_size": 1}));
    pages.case.steps.remove(1);
    assert_eq!([11..=15, 13..=15].map(|majors| fault(&pages, majors)), [Some("full-text-pages-of-ties"), None]);
}

#[test]
fn a_fault_of_lancedb_alone_needs_a_pylance_that_is_right() {
    let pages = search("ivf_flat", json!({"nearest": {"column": "v", "vector": [1], "k": 2}, "page_size": 1}));
    let judge = Judge::new(Catalogue::built_in().unwrap(), &Release::new("lancedb", "0.42.1", Some("15.0.0")));
    let named = [Showing::Right, Showing::Unclear, Showing::Alike].map(|showing| {
        let mut releases = Releases { by_major: &|_| showing.clone(), cases: Outcome::Pass };
        judge.triage(&pages, &mut releases).fault.map(|it| it.id.as_str())
    });
    assert_eq!(named, [Some("lancedb-vector-pages-of-ties"), None, None]);
}

#[test]
fn a_draft_is_a_catalogue_entry_whose_recipe_fits_its_finding() {
    for damage in [None, Some("unsorted-pages")] {
        let mut finding = stale_delta("btree", None, Symptom::WrongAnswer);
        finding.cause = Cause::of(&finding.ingredients(), &finding.problem, damage);
        let text = draft(&finding).to_string();
        let draft = toml::from_str(&text).unwrap();
        assert!(judge::fails_alike(&draft, &finding, &finding.ingredients()), "{text}");
    }
}

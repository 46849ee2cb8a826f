//! What must hold of the built-in cases and the shipped baselines as a whole.

use std::{collections::BTreeSet, fs};

use conformance_spec::{
    model::{Case, IndexType, Origin, Step},
    rules,
};
use harness::{
    baseline::{Baseline, UNEXPLAINED},
    corpus,
};
use serde_json::{Value, json};

use crate::support::{CORPUS, Sandbox, mock, project};

fn cases() -> impl Iterator<Item = &'static Case> {
    CORPUS.entries.iter().map(|entry| &entry.case)
}

#[test]
fn every_rule_has_a_case() {
    for rule in rules::all() {
        assert!(cases().any(|case| case.rules.iter().any(|id| id == rule.id)), "{} has no case", rule.id);
    }
}

#[test]
fn the_list_of_published_statements_names_real_rules_and_counts_them() {
    let page = fs::read_to_string(project().join("docs/published.md")).unwrap();
    let last_cells = page.lines().filter_map(|line| Some(line.strip_suffix(" |")?.rsplit_once(" | ")?.1));
    let cells: Vec<&str> = last_cells.filter(|cell| *cell != "Rule").collect();
    let (mut whole, mut in_part) = (0, 0);
    for cell in cells.iter().filter(|cell| **cell != "none") {
        let part = cell.strip_prefix("in part: ");
        *(if part.is_some() { &mut in_part } else { &mut whole }) += 1;
        for id in part.unwrap_or(cell).split(", ") {
            assert!(rules::find(id).is_some(), "there is no rule {id}");
        }
    }
    let count = format!("Of {} statements, {whole} have a rule, and {in_part} more have one for a part.", cells.len());
    assert!(page.contains(&count), "the page should say: {count}");
}

#[test]
fn every_case_cites_rules_of_one_weight_and_says_why_and_whence() {
    for case in cases() {
        assert!(!case.rules.is_empty() && !case.why.is_empty(), "{}", case.id);
        assert!(!matches!(case.source.origin, None | Some(Origin::Other(_))), "{}: {}", case.id, case.source);
        let area = case.id.split('/').next().unwrap();
        assert!(rules::CHAPTERS.iter().any(|(name, _)| *name == area), "{}", case.id);
        // Otherwise a broken SHOULD, or a rule of the other profile, would change the verdict.
        let weights: BTreeSet<_> =
            case.rules.iter().filter_map(|id| rules::find(id)).map(|rule| (rule.level, rule.profile)).collect();
        assert_eq!(weights.len(), 1, "the rules of {} weigh differently", case.id);
    }
}

#[test]
fn no_case_repeats_another() {
    let mut seen = std::collections::BTreeMap::new();
    for case in cases().filter(|case| !case.id.contains("/known/") && case.frozen.is_none()) {
        let twin = seen.insert(corpus::digest(case), &case.id);
        assert_eq!(twin, None, "{} is the same case", case.id);
    }
}

#[test]
fn every_area_has_table_cases_and_every_index_type_is_shown_in_use() {
    for (area, _) in rules::CHAPTERS {
        assert!(cases().any(|case| case.id.starts_with(area) && !case.steps.is_empty()), "{area}");
    }
    let shows_use = |case: &&Case| {
        case.steps.iter().any(|step| matches!(step, Step::Query(asked) if !asked.expect.uses.is_empty()))
    };
    assert!(cases().filter(|case| case.id.starts_with("ownership/grid/")).all(|case| shows_use(&case)));
    for areas in [["ownership/", "search/"], ["query/", "search/"]] {
        let is_in_area = |case: &&Case| areas.iter().any(|area| case.id.starts_with(area));
        let steps = cases().filter(is_in_area).filter(shows_use).flat_map(|case| &case.steps);
        let types: BTreeSet<_> = steps
            .filter_map(|step| if let Step::CreateIndex(index) = step { Some(index.index_type) } else { None })
            .collect();
        assert_eq!(types.len(), IndexType::ALL.len(), "{areas:?}");
    }
}

#[test]
fn the_trap_of_each_documented_refusal_is_a_case() {
    let listed = fs::read_to_string(project().join("adapters/refusals.json")).unwrap();
    let refusals: Vec<Value> = serde_json::from_str(&listed).unwrap();
    let traps = Vec::from_iter(refusals.iter().filter_map(|refusal| refusal["trap"].as_str()));
    assert!(!traps.is_empty() && traps.iter().all(|id| CORPUS.has(id)), "{traps:?}");
}

#[test]
fn every_frozen_table_is_built_in() {
    let frozen: Vec<_> = CORPUS.entries.iter().filter(|entry| entry.case.frozen.is_some()).collect();
    assert!(!frozen.is_empty());
    for entry in frozen {
        assert!(CORPUS.frozen_files(entry).unwrap().iter().any(|(path, _)| path.starts_with("_versions")));
    }
}

#[test]
fn the_reference_passes_every_case_through_the_protocol() {
    Sandbox::new()
        .run(&["--adapter", &mock::served()])
        .exits(0)
        .says(&format!("\n{} passed\n", CORPUS.entries.iter().filter(|entry| entry.suits_one_party()).count()));
}

/// A field or a type with no feature would reach adapters that ignore it.
#[test]
fn a_request_that_needs_no_feature_is_one_of_protocol_1() {
    let requests = cases().flat_map(|case| &case.steps).filter_map(|step| match step {
        Step::Query(asked) => Some(asked.request()),
        write => write.write_request(),
    });
    const WORDS: &str = "create append delete update merge_insert rewrite_columns create_index drop_index optimize compact \
        query op columns name type rows stable_row_ids rows_per_fragment stamping file_version where set on insert in_place \
        column train path target data_type page_rows analyzer fragments max_token_length lower_case stem remove_stop_words \
        ascii_folding mode defer_remap match text nearest vector k limit select scan explain int64 float64 utf8 bool json \
        list<utf8> btree bitmap label_list ngram zonemap bloomfilter fm inverted ivf_flat";
    fn is_old(word: &str) -> bool {
        word.starts_with("vector<") || WORDS.split(' ').any(|old| old == word)
    }
    fn check(value: &Value) {
        value.as_array().into_iter().flatten().for_each(check);
        for (key, inner) in
            value.as_object().into_iter().flatten().filter(|(key, _)| !["rows", "set"].contains(&key.as_str()))
        {
            let names_type = ["type", "target"].contains(&key.as_str());
            assert!(is_old(key) && (!names_type || is_old(inner.as_str().unwrap())), "{key}: {inner}");
            check(inner);
        }
    }
    requests.filter(|it| is_old(it.op()) && it.features().is_empty()).for_each(|request| check(&json!(request)));
}

#[test]
fn generated_answers_are_current() {
    Sandbox::new().run(&["regen", "--check"]).exits(0).says("0 files would change, 0 conflicts");
}

#[test]
fn shipped_baselines_explain_every_failure_and_name_only_real_cases() {
    for adapter in ["pylance", "lance-rs", "lancedb", "lancedb-node", "duckdb", "lance-ray", "daft"] {
        for file in fs::read_dir(project().join("adapters").join(adapter).join("baselines")).unwrap() {
            let path = file.unwrap().path();
            let baseline = Baseline::read(&path).unwrap();
            assert!(baseline.failures.iter().all(|failure| failure.reason != UNEXPLAINED), "{}", path.display());
            let failing = baseline.failures.iter().flat_map(|failure| failure.cases.keys());
            for id in failing.chain(baseline.unsupported.values().flatten()) {
                assert!(CORPUS.find(id).is_some(), "{}: {id}", path.display());
            }
        }
    }
}

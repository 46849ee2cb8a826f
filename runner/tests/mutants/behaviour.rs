//! Mutants of the rules on ownership, the analyzer and queries.

use conformance_spec::{
    Implementation,
    function::Call,
    protocol::Request,
    table::{Analyzer, CreateIndex, Query},
};
use reference_impl::{
    Value, ownership, query,
    rulebook::{Rulebook, SPEC},
};
use serde_json::json;

use crate::mutant::{Mutant, state, under, with_field};

pub fn mutants() -> Vec<Mutant> {
    [of_ownership(), of_the_analyzer(), of_queries()].concat()
}

fn wrong_rows(rule: &'static str, name: &'static str, rules: Rulebook) -> Mutant {
    Mutant::of_rules(rule, name, rules).changing_rows()
}

fn of_ownership() -> Vec<Mutant> {
    vec![
        wrong_rows(
            "OWN-1",
            "deletions ignored",
            Rulebook { owns: |all, own, place| all[own].contains(place.fragment), ..SPEC },
        ),
        wrong_rows(
            "OWN-2",
            "union mask",
            Rulebook { owns: |all, _, place| (0..all.len()).any(|any| ownership::owns(all, any, place)), ..SPEC },
        ),
        wrong_rows(
            "OWN-3",
            "mask after top-k",
            Rulebook {
                top_k: |mut hits, k| {
                    hits.sort_by(|a, b| a.distance.total_cmp(&b.distance));
                    hits.truncate(k);
                    ownership::top_k(hits, k)
                },
                ..SPEC
            },
        ),
        Mutant::of_rules(
            "OWN-4",
            "only neighbours are checked",
            Rulebook { overlap: |all| all.windows(2).flat_map(ownership::overlap).collect(), ..SPEC },
        ),
        wrong_rows(
            "OWN-5",
            "a rewritten fragment stays covered",
            Rulebook { coverage_after_rewrite: |coverage, _, _, _| coverage.clone(), ..SPEC },
        ),
        Mutant::of_requests("OWN-6", "a merge keeps the entries of all live rows", |reference, table, request| {
            match request {
                Request::Optimize(_) => {
                    under(Rulebook { owns: |_, _, place| !place.deleted, ..SPEC }, reference, table, request)
                }
                other => reference.handle(table, other),
            }
        })
        .changing_rows(),
        wrong_rows(
            "OWN-7",
            "only fragments above the coverage are scanned",
            Rulebook {
                uncovered: |fragments, all| {
                    let highest = all.iter().filter_map(|coverage| coverage.max()).max();
                    fragments.iter().filter(|&fragment| Some(fragment) > highest).collect()
                },
                ..SPEC
            },
        ),
        Mutant::of_requests("OWN-8", "rows are held against the oldest segment", |reference, table, mut request| {
            if let Request::Call { call: Call::DeltaIsExact { older_built_at, .. } } = &mut request {
                older_built_at.sort_unstable();
                older_built_at.truncate(1);
            }
            reference.handle(table, request)
        }),
        wrong_rows(
            "OWN-9",
            "covered and uncovered fragments are joined",
            Rulebook { may_compact_together: |_, _, _| true, ..SPEC },
        ),
    ]
}

fn of_the_analyzer() -> Vec<Mutant> {
    vec![
        Mutant::of_requests("ANA-1", "`train: false` ignored", |reference, table, request| match request {
            Request::CreateIndex(index) => {
                reference.handle(table, Request::CreateIndex(CreateIndex { train: true, ..index }))
            }
            other => reference.handle(table, other),
        }),
        Mutant::of_requests("ANA-2", "an untrained segment has no effect", |reference, table, request| match request {
            Request::CreateIndex(index) if !index.train => Ok(json!(null)),
            other => reference.handle(table, other),
        })
        .changing_rows(),
        Mutant::of_requests("ANA-3", "untrained scores are off by one bit", |reference, table, request| {
            let is_query = matches!(request, Request::Query { .. });
            let result = reference.handle(table, request);
            if !is_query || state(reference, table).segments.iter().any(|segment| !segment.coverage.is_empty()) {
                return result;
            }
            with_field(result, "scores", |scores| {
                scores.as_array().unwrap().iter().map(|score| (score.as_f64().unwrap() as f32).next_up()).collect()
            })
        }),
        Mutant::of_requests("ANA-5", "no stemming", |reference, table, mut request| {
            if let Request::CreateIndex(index) = &mut request {
                index.analyzer = Some(Analyzer { stem: false, ..index.analyzer.unwrap_or_default() });
            }
            reference.handle(table, request)
        })
        .changing_rows(),
        Mutant::of_requests(
            "ANA-7",
            "the query's stemmer cuts more than the rows' did",
            |reference, table, mut request| {
                if let Request::Query { query: Query { text_match: Some(text_match), .. }, .. } = &mut request {
                    text_match.text = text_match.text.replace("ity", "").replace("ning", "ni");
                }
                reference.handle(table, request)
            },
        )
        .changing_rows(),
    ]
}

const NOT_AS_COMPLEMENT: Rulebook = Rulebook { not: |truth| Some(truth != Some(true)), ..SPEC };

fn of_queries() -> Vec<Mutant> {
    vec![
        wrong_rows(
            "QRY-1",
            "a zone's upper bound is exclusive",
            Rulebook {
                zone_may_hold: |min, max, wanted, literal| {
                    query::zone_may_hold(min, max, wanted, literal) && (min == max || max != literal)
                },
                ..SPEC
            },
        ),
        wrong_rows("QRY-2", "NOT as set complement", NOT_AS_COMPLEMENT),
        wrong_rows(
            "QRY-3",
            "candidates are not rechecked",
            Rulebook { recheck: |is_candidate, _| Some(is_candidate), ..SPEC },
        ),
        wrong_rows(
            "QRY-3",
            "a short needle matches nothing",
            Rulebook {
                trigrams_may_hold: |held, needle| needle.chars().count() >= 3 && query::trigrams_may_hold(held, needle),
                ..SPEC
            },
        ),
        wrong_rows(
            "QRY-4",
            "zone addresses read as stable ids",
            Rulebook { names_addresses: |_, stable| !stable, ..SPEC },
        ),
        wrong_rows("QRY-5", "addresses are not translated", Rulebook { translate: |address, _| address, ..SPEC }),
        wrong_rows(
            "QRY-5",
            "only the last compaction is followed",
            Rulebook {
                translate: |address, all| query::translate(address, &all[all.len().saturating_sub(1)..]),
                ..SPEC
            },
        ),
        Mutant::of_requests("QRY-6", "the limit comes before the filter", |reference, table, request| match request {
            Request::Query { query, explain } if query.limit.is_some() && query.filter.is_some() => {
                let first = reference
                    .handle(table, Request::Query { query: Query { filter: None, ..query.clone() }, explain })?;
                let mut answer = reference.handle(table, Request::Query { query, explain })?;
                answer["rows"].as_array_mut().unwrap().retain(|row| first["rows"].as_array().unwrap().contains(row));
                Ok(answer)
            }
            other => reference.handle(table, other),
        })
        .changing_rows(),
        wrong_rows("QRY-7", "an index serves every key", Rulebook { serves_key: |_, _| true, ..SPEC }),
        Mutant::of_rules(
            "QRY-7",
            "path and key are compared as text",
            Rulebook { serves_key: |path, key| path == key, ..SPEC },
        ),
        Mutant::of_requests("QRY-8", "writes negate by set complement", |reference, table, request| match request {
            Request::Delete(_) | Request::Update(_) => under(NOT_AS_COMPLEMENT, reference, table, request),
            other => reference.handle(table, other),
        })
        .changing_rows(),
        Mutant::of_requests(
            "QRY-8",
            "a merge sees only covered fragments",
            |reference, table, request| match request {
                Request::MergeInsert(_) => {
                    let uncovered = |fragments: &_, all: &[_]| {
                        all.first().map_or_else(|| ownership::uncovered(fragments, all), |_| Default::default())
                    };
                    under(Rulebook { uncovered, ..SPEC }, reference, table, request)
                }
                other => reference.handle(table, other),
            },
        )
        .changing_rows(),
        wrong_rows("QRY-9", "OR is NULL if a side is", Rulebook { or: |a, b| Some(a? | b?), ..SPEC }),
        wrong_rows("QRY-9", "AND forgets NULL", Rulebook { and: |a, b| Some(query::and(a, b) == Some(true)), ..SPEC }),
        wrong_rows(
            "QRY-10",
            "zones order floats by their bits",
            Rulebook {
                zone_may_hold: |min, max, wanted, literal| match (min, max, literal) {
                    (Value::Float(min), Value::Float(max), Value::Float(x)) => {
                        min.total_cmp(x) <= wanted && wanted <= max.total_cmp(x)
                    }
                    _ => query::zone_may_hold(min, max, wanted, literal),
                },
                ..SPEC
            },
        ),
    ]
}

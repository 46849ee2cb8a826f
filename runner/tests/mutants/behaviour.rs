//! Mutants of the rules on ownership, the analyzer and queries.

use conformance_spec::model::{Analyzer, TermCounts};
use reference_impl::{
    rulebook::{Rulebook, SPEC},
    rules::{analyzer::analyze, ownership, query},
    value::Value,
};
use roaring::RoaringBitmap;

use crate::mutant::Mutant;

pub fn mutants() -> Vec<Mutant> {
    [of_ownership(), of_the_analyzer(), of_queries()].concat()
}

fn of_ownership() -> Vec<Mutant> {
    vec![
        Mutant::of_rows(
            "OWN-1",
            "deletions ignored",
            Rulebook { owns: |all, own, place| all[own].contains(place.fragment), ..SPEC },
        ),
        Mutant::of_rows(
            "OWN-2",
            "union mask",
            Rulebook { owns: |all, _, place| (0..all.len()).any(|any| ownership::owns(all, any, place)), ..SPEC },
        ),
        Mutant::of_rows(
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
        Mutant::of(
            "OWN-4",
            "only neighbours are checked",
            Rulebook { overlap: |all| all.windows(2).flat_map(ownership::overlap).collect(), ..SPEC },
        ),
        Mutant::of_rows(
            "OWN-5",
            "a rewritten fragment stays covered",
            Rulebook { coverage_after_rewrite: |coverage, _, _, _| coverage.clone(), ..SPEC },
        ),
        Mutant::of_rows(
            "OWN-6",
            "a merge keeps the entries of all live rows",
            Rulebook { merge_keeps: |_, _, place| !place.deleted, ..SPEC },
        ),
        Mutant::of_rows(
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
        Mutant::of(
            "OWN-8",
            "rows are held against the oldest segment",
            Rulebook {
                delta_is_exact: |older, inserted| {
                    ownership::delta_is_exact(older.iter().min().copied().as_slice(), inserted)
                },
                ..SPEC
            },
        ),
        Mutant::of(
            "OWN-8",
            "a row of the build's own version counts as later",
            Rulebook {
                delta_is_exact: |older, inserted| inserted.iter().all(|at| older.iter().all(|built| at >= built)),
                ..SPEC
            },
        ),
        Mutant::of_rows(
            "OWN-9",
            "covered and uncovered fragments are joined, and the result is covered",
            Rulebook {
                may_compact_together: |_, _, _| true,
                inherits: |coverage, old| !coverage.is_disjoint(old),
                ..SPEC
            },
        ),
    ]
}

fn without_stemming(text: &str, analyzer: Option<Analyzer>) -> Vec<String> {
    analyze(text, analyzer.map(|analyzer| Analyzer { stem: false, ..analyzer }))
}

/// The right formula, as a scan that is written apart from the index would have it.
fn bm25_in_doubles(rows: u64, total_length: u64, length: u32, terms: &[TermCounts]) -> f32 {
    let norm = 1.2 * (0.25 + 0.75 * f64::from(length) * rows as f64 / total_length as f64);
    let term = |&TermCounts { tf, df }: &TermCounts| {
        (((rows - df) as f64 + 0.5) / (df as f64 + 0.5)).ln_1p() * 2.2 * f64::from(tf) / (f64::from(tf) + norm)
    };
    terms.iter().map(term).sum::<f64>() as f32
}

fn of_the_analyzer() -> Vec<Mutant> {
    let everywhere =
        |analyze| Rulebook { analyze_indexed: analyze, analyze_scanned: analyze, analyze_query: analyze, ..SPEC };
    vec![
        Mutant::of_rows(
            "ANA-1",
            "an untrained segment covers the table, as any build does",
            Rulebook { untrained_coverage: RoaringBitmap::clone, ..SPEC },
        ),
        Mutant::of_rows(
            "ANA-2",
            "scanned rows get the bare tokenizer",
            Rulebook { analyze_scanned: |text, _| analyze(text, None), ..SPEC },
        ),
        Mutant::of(
            "ANA-2",
            "scanned rows get the default analyzer",
            Rulebook { analyze_scanned: |text, analyzer| analyze(text, analyzer.map(|_| Analyzer::default())), ..SPEC },
        ),
        Mutant::of("ANA-3", "the scan scores in 64-bit floats", Rulebook { score_scanned: bm25_in_doubles, ..SPEC }),
        Mutant::of_rows("ANA-5", "no stemming", everywhere(without_stemming)),
        Mutant::of(
            "ANA-5",
            "a token of exactly the greatest length is kept",
            everywhere(|text, analyzer| {
                analyze(
                    text,
                    analyzer.map(|it| Analyzer { max_token_length: it.max_token_length.map(|bound| bound + 1), ..it }),
                )
            }),
        ),
        Mutant::of(
            "ANA-5",
            "a final sigma gets its own form",
            everywhere(|text, analyzer| match analyzer {
                Some(Analyzer { lower_case: true, .. }) => analyze(&text.replace("Σ ", "ς "), analyzer),
                _ => analyze(text, analyzer),
            }),
        ),
        Mutant::of(
            "ANA-5",
            "only what Unicode decomposes is folded",
            everywhere(|text, analyzer| {
                analyze(
                    text,
                    analyzer.map(|it| Analyzer {
                        ascii_folding: it.ascii_folding && !text.contains(['ł', 'ø', 'ß']),
                        ..it
                    }),
                )
            }),
        ),
        Mutant::of_rows("ANA-7", "the query is not stemmed", Rulebook { analyze_query: without_stemming, ..SPEC }),
    ]
}

const NOT_AS_COMPLEMENT: Rulebook = Rulebook { not: |truth| Some(truth != Some(true)), ..SPEC };

fn of_queries() -> Vec<Mutant> {
    vec![
        Mutant::of_rows(
            "QRY-1",
            "a zone's upper bound is exclusive",
            Rulebook {
                zone_may_hold: |min, max, wanted, literal| {
                    query::zone_may_hold(min, max, wanted, literal) && (min == max || max != literal)
                },
                ..SPEC
            },
        ),
        Mutant::of_rows("QRY-2", "NOT as set complement", NOT_AS_COMPLEMENT),
        Mutant::of_rows(
            "QRY-3",
            "candidates are not rechecked",
            Rulebook { recheck: |is_candidate, _| Some(is_candidate), ..SPEC },
        ),
        Mutant::of_rows(
            "QRY-3",
            "a short needle matches nothing",
            Rulebook {
                trigrams_may_hold: |held, needle| needle.chars().count() >= 3 && query::trigrams_may_hold(held, needle),
                ..SPEC
            },
        ),
        Mutant::of_rows(
            "QRY-4",
            "zone addresses read as stable ids",
            Rulebook { reads_addresses: |_, stable| !stable, ..SPEC },
        ),
        Mutant::of_rows(
            "QRY-5",
            "nothing is remapped in a table with stable ids",
            Rulebook { remaps: |_, stable| !stable, ..SPEC },
        ),
        Mutant::of_rows("QRY-5", "addresses are not translated", Rulebook { translate: |address, _| address, ..SPEC }),
        Mutant::of_rows(
            "QRY-5",
            "only the last compaction is followed",
            Rulebook {
                translate: |address, all| query::translate(address, &all[all.len().saturating_sub(1)..]),
                ..SPEC
            },
        ),
        Mutant::of_rows(
            "QRY-6",
            "the limit comes before the filter",
            Rulebook {
                filter_and_limit: |rows, passes, limit| {
                    rows.into_iter().take(limit).filter(|&row| passes(row)).collect()
                },
                ..SPEC
            },
        ),
        Mutant::of_rows("QRY-7", "an index serves every key", Rulebook { serves_key: |_, _| true, ..SPEC }),
        Mutant::of(
            "QRY-7",
            "path and key are compared as text",
            Rulebook { serves_key: |path, key| path == key, ..SPEC },
        ),
        Mutant::of(
            "QRY-7",
            "an index serves a key that is also a position",
            Rulebook {
                serves_key: |path, key| query::serves_key(path, key) || (path == key && key.parse::<u8>().is_ok()),
                ..SPEC
            },
        ),
        Mutant::of_rows("QRY-8", "writes negate by set complement", NOT_AS_COMPLEMENT).only_in(&["delete", "update"]),
        Mutant::of_rows(
            "QRY-8",
            "a merge through an index sees only covered fragments",
            Rulebook {
                uncovered: |fragments, all| if all.is_empty() { fragments.clone() } else { RoaringBitmap::new() },
                ..SPEC
            },
        )
        .only_in(&["merge_insert"]),
        Mutant::of_rows("QRY-9", "OR is NULL if a side is", Rulebook { or: |a, b| Some(a? | b?), ..SPEC }),
        Mutant::of_rows(
            "QRY-9",
            "AND forgets NULL",
            Rulebook { and: |a, b| Some(query::and(a, b) == Some(true)), ..SPEC },
        ),
        Mutant::of_rows(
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

//! Mutants of the rules on full text, pages, vectors and shapes.

use conformance_spec::model::Metric;
use reference_impl::{
    rulebook::{Rulebook, SPEC},
    rules::{
        analyzer::analyze,
        ownership::{self, Hit},
        search::{self, Scores},
    },
};

use crate::mutant::Mutant;

pub fn mutants() -> Vec<Mutant> {
    [of_full_text(), of_compounds(), of_ranking(), of_vectors(), of_shapes()].concat()
}

fn of_full_text() -> Vec<Mutant> {
    let bytes_apart = |term: &str, wanted: &str, fuzziness: u8| {
        let as_bytes = |text: &str| text.bytes().map(char::from).collect::<String>();
        search::is_within_edits(&as_bytes(term), &as_bytes(wanted), fuzziness)
    };
    vec![
        Mutant::of("SEA-1", "and is or", Rulebook { has_enough_terms: |_, held, _| held > 0, ..SPEC }),
        Mutant::of("SEA-2", "a phrase is an and", Rulebook { holds_phrase: |_, _, _| true, ..SPEC }),
        Mutant::of(
            "SEA-2",
            "dropped tokens leave no gap",
            Rulebook { places: |text, analyzer| (0..analyze(text, analyzer).len()).collect(), ..SPEC },
        ),
        Mutant::of(
            "SEA-3",
            "fuzziness is ignored",
            Rulebook { is_within_edits: |term, wanted, _| term == wanted, ..SPEC },
        ),
        Mutant::of("SEA-3", "edits are of bytes", Rulebook { is_within_edits: bytes_apart, ..SPEC }),
        Mutant::of(
            "SEA-5",
            "only the first element counts",
            Rulebook { texts_of: |cell| search::texts_of(cell).into_iter().take(1).collect(), ..SPEC },
        ),
    ]
}

fn of_compounds() -> Vec<Mutant> {
    let needs_should = |must: Scores, should: Scores, not: Scores| {
        search::matches_boolean(must, should, not) && (should.is_empty() || should.iter().any(Option::is_some))
    };
    let ignores_must_not = |must: Scores, should: Scores, _: Scores| search::matches_boolean(must, should, &[]);
    let first_only = |must: Scores, should: Scores| search::boolean_score(&must[..must.len().min(1)], should);
    fn first_in_order(near: Vec<&str>, most: u32) -> Vec<&str> {
        near.into_iter().take(most as usize).collect()
    }
    vec![
        Mutant::of("SEA-11", "one `should` is always needed", Rulebook { matches_boolean: needs_should, ..SPEC }),
        Mutant::of("SEA-11", "`must_not` is ignored", Rulebook { matches_boolean: ignores_must_not, ..SPEC }),
        Mutant::of("SEA-12", "only the first `must` is scored", Rulebook { boolean_score: first_only, ..SPEC }),
        Mutant::of("SEA-12", "`negative` costs nothing", Rulebook { boost_score: |score, _, _| score, ..SPEC }),
        Mutant::of("SEA-13", "only the first column counts", Rulebook { best_column: |scores| scores[0], ..SPEC }),
        Mutant::of(
            "SEA-14",
            "slop is ignored",
            Rulebook { holds_phrase: |row, phrase, _| search::holds_phrase(row, phrase, 0), ..SPEC },
        ),
        Mutant::of("SEA-15", "automatic is exact", Rulebook { auto_fuzziness: |_| 0, ..SPEC }),
        Mutant::of("SEA-15", "the prefix may change", Rulebook { keeps_prefix: |_, _, _| true, ..SPEC }),
        Mutant::of("SEA-15", "the first terms fill the cap", Rulebook { expansions: first_in_order, ..SPEC }),
        Mutant::of("SEA-16", "a document is plain text", Rulebook { document_terms: analyze, ..SPEC }),
        Mutant::of(
            "SEA-17",
            "only the text counts",
            Rulebook { fused_score: |[text, _]| search::fused_score([text, None]), ..SPEC },
        ),
        Mutant::of(
            "SEA-21",
            "a deleted row is a duplicate",
            Rulebook { owns: |all, own, place| all[own].contains(place.fragment), ..SPEC },
        ),
        Mutant::of("SEA-20", "`fragments` is ignored", Rulebook { is_in_scope: |_, _| true, ..SPEC }),
        Mutant::of(
            "ANA-9",
            "the scan forgets the settings",
            Rulebook { analyze_scanned: |text, _| analyze(text, None), ..SPEC },
        ),
    ]
}

fn of_vectors() -> Vec<Mutant> {
    let in_32_bits = |metric, a: &[f64], b: &[f64]| {
        search::distance(metric, a, &Vec::from_iter(b.iter().map(|&it| f64::from(it as f32))))
    };
    vec![
        Mutant::of("SEA-18", "the query has 32 bits", Rulebook { distance: in_32_bits, ..SPEC }),
        Mutant::of(
            "SEA-18",
            "bytes are numbers",
            Rulebook { hamming: |a, b| search::distance(Metric::L2, a, b), ..SPEC },
        ),
        Mutant::of(
            "SEA-19",
            "only the first vector counts",
            Rulebook { sum_of_least: |all| search::sum_of_least(&all[..1]), ..SPEC },
        ),
    ]
}

fn of_ranking() -> Vec<Mutant> {
    let in_table_order = |hits: Vec<Hit>, k: usize| {
        let mut best = ownership::top_k(hits, k);
        best.sort_by_key(|hit| hit.row);
        best
    };
    let ties_by_limit = |best: &dyn Fn(usize) -> Vec<Hit>, offset: usize, limit: usize| {
        let mut hits = best(offset.saturating_add(limit));
        hits.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(b.row.cmp(&a.row)));
        hits.into_iter().skip(offset).collect()
    };
    let unmasked =
        |hits: Vec<Hit>, k| ownership::top_k(hits.into_iter().map(|hit| Hit { owned: true, ..hit }).collect(), k);
    vec![
        Mutant::of("SEA-6", "the best come in table order", Rulebook { top_k: in_table_order, ..SPEC }),
        Mutant::of("SEA-6", "scanned rows come last", Rulebook { score_scanned: |_, _, _, _| 0.0, ..SPEC }),
        Mutant::of("SEA-7", "each limit breaks ties its own way", Rulebook { page: ties_by_limit, ..SPEC }),
        Mutant::of("SEA-7", "the offset is ignored", Rulebook { page: |best, _, limit| best(limit), ..SPEC }),
        Mutant::of(
            "SEA-8",
            "every metric is l2",
            Rulebook { distance: |_, a, b| search::distance(Metric::L2, a, b), ..SPEC },
        ),
        Mutant::of(
            "SEA-8",
            "the upper bound is in the range",
            Rulebook {
                is_in_range: |distance, range| search::is_in_range(distance, range) || Some(distance) == range[1],
                ..SPEC
            },
        ),
        Mutant::of("SEA-9", "an approximate search masks nothing", Rulebook { approximate_top_k: unmasked, ..SPEC }),
        Mutant::of(
            "SEA-9",
            "an approximate search finds nothing",
            Rulebook { approximate_top_k: |_, _| Vec::new(), ..SPEC },
        ),
    ]
}

fn of_shapes() -> Vec<Mutant> {
    let is_inside = |a: [f64; 4], b: [f64; 4]| (0..2).all(|axis| a[axis] < b[axis + 2] && b[axis] < a[axis + 2]);
    vec![
        Mutant::of(
            "SEA-10",
            "envelopes that only touch are ruled out",
            Rulebook { envelope_may_match: is_inside, ..SPEC },
        ),
        Mutant::of("SEA-10", "candidates are taken as contained", Rulebook { contains: search::intersects, ..SPEC }),
    ]
}

//! Mutants of the rules on full text, pages, vectors and shapes.

use conformance_spec::model::Metric;
use reference_impl::{
    rulebook::{Rulebook, SPEC},
    rules::{
        analyzer::analyze,
        ownership::{self, Hit},
        search,
    },
};

use crate::mutant::Mutant;

pub fn mutants() -> Vec<Mutant> {
    [of_full_text(), of_ranking(), of_shapes()].concat()
}

fn of_full_text() -> Vec<Mutant> {
    let bytes_apart = |term: &str, wanted: &str, fuzziness: u8| {
        let as_bytes = |text: &str| text.bytes().map(char::from).collect::<String>();
        search::is_within_edits(&as_bytes(term), &as_bytes(wanted), fuzziness)
    };
    vec![
        Mutant::of("SEA-1", "and is or", Rulebook { has_enough_terms: |_, held, _| held > 0, ..SPEC }),
        Mutant::of("SEA-2", "a phrase is an and", Rulebook { holds_phrase: |_, _| true, ..SPEC }),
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

//! `spec/search.md`: full text beyond one word, pages, vectors and shapes.

use conformance_spec::model::{Analyzer, Metric, Operator};

use super::{
    analyzer::{analyze, tokens},
    ownership::Hit,
};
use crate::value::{Envelope, Value};

/// A term, and the number of its token in the text. Dropped tokens count.
pub type Placed = (usize, String);

/// SEA-1: whether a row that holds `held` of the query's `wanted` terms matches.
pub fn has_enough_terms(operator: Operator, held: usize, wanted: usize) -> bool {
    held > 0 && (operator == Operator::Or || held == wanted)
}

/// SEA-2: the place of each term that [`analyze`] gives.
pub fn places(text: &str, analyzer: Option<Analyzer>) -> Vec<usize> {
    tokens(text).enumerate().filter(|(_, token)| !analyze(token, analyzer).is_empty()).map(|(place, _)| place).collect()
}

/// SEA-2.
pub fn holds_phrase(row: &[Placed], phrase: &[Placed]) -> bool {
    let Some((first, first_term)) = phrase.first() else { return false };
    let stands =
        |start: usize, (place, term): &Placed| row.iter().any(|it| it.0 == start + place - first && it.1 == *term);
    row.iter().any(|(start, term)| term == first_term && phrase.iter().all(|placed| stands(*start, placed)))
}

/// SEA-3.
pub fn is_within_edits(term: &str, wanted: &str, fuzziness: u8) -> bool {
    term == wanted || (fuzziness > 0 && strsim::levenshtein(term, wanted) <= fuzziness.into())
}

/// SEA-4: the terms of a fuzzy query.
pub fn fuzzy_terms(text: &str) -> Vec<String> {
    analyze(text, None)
}

/// SEA-5: the texts of a cell, which together are its document.
pub fn texts_of(cell: &Value) -> Vec<&str> {
    cell.as_list().unwrap_or(std::slice::from_ref(cell)).iter().filter_map(Value::as_text).collect()
}

/// SEA-7: one page of the rows that `best(n)` begins with.
pub fn page(best: &dyn Fn(usize) -> Vec<Hit>, offset: usize, limit: usize) -> Vec<Hit> {
    best(offset.saturating_add(limit)).into_iter().skip(offset).collect()
}

/// SEA-8. The cosine of a zero vector is NaN.
pub fn distance(metric: Metric, a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    match metric {
        Metric::L2 => a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum(),
        Metric::Cosine => 1.0 - dot(a, b) / (dot(a, a) * dot(b, b)).sqrt(),
        Metric::Dot => 1.0 - dot(a, b),
    }
}

/// SEA-8.
pub fn is_in_range(distance: f32, [lower, upper]: [Option<f32>; 2]) -> bool {
    lower.is_none_or(|lower| lower <= distance) && upper.is_none_or(|upper| distance < upper)
}

/// SEA-10: whether two shapes have a point in common, edges included. That also makes a row a candidate.
pub fn intersects(a: Envelope, b: Envelope) -> bool {
    (0..2).all(|axis| a[axis] <= b[axis + 2] && b[axis] <= a[axis + 2])
}

/// SEA-10: whether `inner` lies in `outer`, and not only on its edge.
pub fn contains(outer: Envelope, inner: Envelope) -> bool {
    (0..2).all(|axis| {
        let (low, high) = (outer[axis], outer[axis + 2]);
        let is_off_edge = low == high || (inner[axis] < high && low < inner[axis + 2]);
        low <= inner[axis] && inner[axis + 2] <= high && is_off_edge
    })
}

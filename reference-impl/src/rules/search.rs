//! `spec/search.md`: full text beyond one word, pages, vectors, hybrid search and shapes.

use conformance_spec::model::{Analyzer, Metric, Operator};

use super::{
    analyzer::{analyze, tokens},
    ownership::Hit,
};
use crate::{
    Result,
    json::Json,
    refused,
    value::{Envelope, Value},
};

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

/// SEA-2 and SEA-14.
pub fn holds_phrase(row: &[Placed], phrase: &[Placed], slop: u32) -> bool {
    let Some((_, first)) = phrase.first() else { return false };
    let places = |term: &String| Vec::from_iter(row.iter().filter(|it| it.1 == *term).map(|it| it.0));
    let ends = phrase.windows(2).fold(places(first), |ends, pair| {
        let gap = pair[1].0 - pair[0].0;
        let last_before = |place: usize| ends[..ends.partition_point(|end| end + gap <= place)].last();
        let follows = |&place: &usize| last_before(place).is_some_and(|end| place <= end + gap + slop as usize);
        places(&pair[1].1).into_iter().filter(follows).collect()
    });
    !ends.is_empty()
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

/// A row's score under each of several queries. `None` where it does not match.
pub type Scores<'a> = &'a [Option<f32>];

/// SEA-11.
pub fn matches_boolean(must: Scores, should: Scores, must_not: Scores) -> bool {
    let is_wanted = if must.is_empty() { should.iter().any(Option::is_some) } else { must.iter().all(Option::is_some) };
    is_wanted && must_not.iter().all(Option::is_none)
}

/// SEA-12.
pub fn boolean_score(must: Scores, should: Scores) -> f32 {
    must.iter().chain(should).flatten().sum()
}

/// SEA-12.
pub fn boost_score(positive: f32, negative: Option<f32>, negative_boost: f32) -> f32 {
    positive - negative_boost * negative.unwrap_or(0.0)
}

/// SEA-13.
pub fn best_column(columns: Scores) -> Option<f32> {
    columns.iter().flatten().copied().reduce(f32::max)
}

/// SEA-15.
pub fn auto_fuzziness(term: &str) -> u8 {
    match term.chars().count() {
        0..=2 => 0,
        3..=5 => 1,
        _ => 2,
    }
}

/// SEA-15.
pub fn keeps_prefix(term: &str, wanted: &str, prefix_length: u32) -> bool {
    term.starts_with(&String::from_iter(wanted.chars().take(prefix_length as usize)))
}

/// SEA-15: those of the terms near a query's term that are searched for. All is always right.
pub fn expansions(near: Vec<&str>, _max_expansions: u32) -> Vec<&str> {
    near
}

/// SEA-16: the terms of a document.
pub fn document_terms(document: &str, analyzer: Option<Analyzer>) -> Vec<String> {
    Json::parse(document).map(|value| terms_under("", &value, analyzer)).unwrap_or_default()
}

fn terms_under(path: &str, value: &Json, analyzer: Option<Analyzer>) -> Vec<String> {
    let inside = |key: &String| if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
    match value {
        Json::Object(members) => members.iter().flat_map(|(key, it)| terms_under(&inside(key), it, analyzer)).collect(),
        Json::Array(items) => items.iter().flat_map(|item| terms_under(path, item, analyzer)).collect(),
        Json::Text(text) => analyze(text, analyzer).iter().map(|term| format!("{path},str,{term}")).collect(),
        Json::Number(spelled) => vec![format!("{path},number,{spelled}")],
        Json::Bool(flag) => vec![format!("{path},bool,{flag}")],
        Json::Null => vec![format!("{path},null,null")],
    }
}

/// SEA-16: the terms of a query on documents.
pub fn triple_terms(text: &str, analyzer: Option<Analyzer>) -> Result<Vec<String>> {
    let of_triple = |triple: &str| match triple.splitn(3, ',').collect::<Vec<_>>()[..] {
        [path, "str", text] => Ok(terms_under(path, &Json::Text(text.to_owned()), analyzer)),
        [_, "number" | "bool" | "null", _] => Ok(vec![triple.to_owned()]),
        _ => Err(refused(format!("`{triple}` is not a path, a type and a value"))),
    };
    Ok(text.split(';').map(of_triple).collect::<Result<Vec<_>>>()?.concat())
}

/// SEA-17: the score of a row that has these places, from 1, in the two searches.
pub fn fused_score(places: [Option<usize>; 2]) -> f32 {
    places.iter().flatten().map(|place| 1.0 / (60 + place) as f64).sum::<f64>() as f32
}

/// SEA-18: the distance of two vectors of `uint8`.
pub fn hamming(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from((a as u8 ^ b as u8).count_ones())).sum()
}

/// SEA-19: the distance of a row, given that of each of its vectors from each of the query's.
pub fn sum_of_least(by_target: &[Vec<f64>]) -> Option<f64> {
    // Unlike `f64::min`, this keeps a NaN.
    let least = |a: f64, b: f64| if a.is_nan() || a < b { a } else { b };
    by_target.iter().map(|distances| distances.iter().copied().reduce(least)).sum()
}

/// SEA-20: whether a row of this fragment is searched.
pub fn is_in_scope(fragment: u32, fragments: Option<&[u32]>) -> bool {
    fragments.is_none_or(|named| named.contains(&fragment))
}

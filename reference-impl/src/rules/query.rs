//! `spec/query.md`: what keeps an index from changing a result.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use conformance_spec::model::{DetailsType, MergeDelete, Options, Route, spelling};

use crate::{json, value::Value};

/// TRUE, FALSE, or NULL as `None`.
pub type Truth = Option<bool>;

/// What one compaction did: the new address of each row that it moved.
pub type Moves = BTreeMap<u64, u64>;

/// QRY-2.
pub fn not(truth: Truth) -> Truth {
    truth.map(|known| !known)
}

/// QRY-9.
pub fn and(a: Truth, b: Truth) -> Truth {
    match (a, b) {
        (Some(false), _) | (_, Some(false)) => Some(false),
        (Some(true), Some(true)) => Some(true),
        _ => None,
    }
}

/// QRY-9.
pub fn or(a: Truth, b: Truth) -> Truth {
    not(and(not(a), not(b)))
}

/// QRY-10, SCH-4 and SCH-5: the order of all scalars. `None` if a side is NULL.
pub fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Date(a) | Value::Instant(a), Value::Date(b) | Value::Instant(b)) => Some(a.cmp(b)),
        _ if a.as_exact().and(b.as_exact()).is_some() => Some(whole_and_fraction(a)?.cmp(&whole_and_fraction(b)?)),
        _ => {
            let (a, b) = (a.as_float()?, b.as_float()?);
            Some(a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())))
        }
    }
}

/// The two parts of an exact number, the second at the greatest scale. Scaling the whole number could overflow.
fn whole_and_fraction(number: &Value) -> Option<(i128, i128)> {
    let (digits, scale) = number.as_exact()?;
    let one = 10_i128.checked_pow(scale.into())?;
    Some((digits.div_euclid(one), spelling::rescale((digits.rem_euclid(one), scale), spelling::MAX_DIGITS)?))
}

/// QRY-1 and QRY-3: whether a zone can hold a value that compares to `literal` as `wanted`. Its bounds are values that
/// it holds.
pub fn zone_may_hold(min: &Value, max: &Value, wanted: Ordering, literal: &Value) -> bool {
    let (low, high) = (compare(min, literal), compare(max, literal));
    low <= Some(wanted) && Some(wanted) <= high
}

/// The three-character runs of a text, which an ngram index keeps in its place.
pub fn trigrams(text: &str) -> BTreeSet<[char; 3]> {
    let letters: Vec<char> = text.chars().collect();
    letters.windows(3).map(|run| [run[0], run[1], run[2]]).collect()
}

/// QRY-3: whether a text with these trigrams can hold `needle`. A needle with none rules nothing out.
pub fn trigrams_may_hold(held: &BTreeSet<[char; 3]>, needle: &str) -> bool {
    trigrams(needle).is_subset(held)
}

/// QRY-3: what an inexact index says of a row that is not NULL. `check` tests the row's real value.
pub fn recheck(is_candidate: bool, check: &dyn Fn() -> Truth) -> Truth {
    if is_candidate { check() } else { Some(false) }
}

/// QRY-4: whether entries name addresses. Under a wrapper, `storage` is the target.
pub fn names_addresses(storage: DetailsType, stable_row_ids: bool) -> bool {
    !stable_row_ids || storage.traits().always_names_addresses
}

/// QRY-5: an address after these compactions, oldest first. One that a compaction left behind was deleted, and names
/// no row afterwards, because fragment numbers are never reused.
pub fn translate(address: u64, compactions: &[Moves]) -> u64 {
    compactions.iter().fold(address, |address, moves| moves.get(&address).copied().unwrap_or(address))
}

/// QRY-6: which of these rows a query returns.
pub fn filter_and_limit(rows: Vec<usize>, passes: &dyn Fn(usize) -> bool, limit: usize) -> Vec<usize> {
    rows.into_iter().filter(|&row| passes(row)).take(limit).collect()
}

/// QRY-7: whether an index on `path` holds the values that an accessor finds under `key`. It does not if the key
/// is also a position, since the path finds nothing in an array.
pub fn serves_key(path: &str, key: &str) -> bool {
    json::position(key).is_none() && json::steps(path).is_ok_and(|steps| steps == [json::Step::Key(key.to_owned())])
}

/// QRY-11: whether a merge deletes a row of the table, given whether a source row has its key.
pub fn merge_deletes(delete: Option<MergeDelete>, is_matched: bool) -> bool {
    delete == Some(if is_matched { MergeDelete::Matched } else { MergeDelete::NotInSource })
}

/// QRY-11: the column of the source that is held against a key column of the table.
pub fn source_key<'a>(key: &'a str, _columns: &'a [String]) -> &'a str {
    key
}

/// QRY-12: whether a filter selects a row.
pub fn selects(truth: Truth, _route: Option<Route>) -> bool {
    truth == Some(true)
}

/// QRY-13: `+`, `-` or `*` of two integers. The subset ends where 64 bits do.
pub fn arithmetic(a: i64, operator: char, b: i64) -> Option<i64> {
    match operator {
        '+' => a.checked_add(b),
        '-' => a.checked_sub(b),
        _ => a.checked_mul(b),
    }
}

/// QRY-14: the rows of an answer.
pub fn under_options(rows: Vec<usize>, _options: &Options) -> Vec<usize> {
    rows
}

//! A segment and its entries. All index types share this shape, and differ only in what they keep of a value.

use std::{
    cmp::Ordering,
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use conformance_spec::{Any, DataType, IndexType, table::Analyzer};
use roaring::RoaringBitmap;

use crate::{
    Value, analyzer,
    filter::Test,
    query::{self, Truth},
    rulebook::Rulebook,
};

#[derive(Clone)]
pub(super) struct Segment {
    pub uuid: u64,
    pub index: String,
    pub column: usize,
    pub details: Any,
    pub version: Option<i32>,
    pub coverage: RoaringBitmap,
    /// The type of a JSON index's keys, if its target is one that can tell.
    pub target_answer: Option<DataType>,
    /// Never changed: rows that are deleted, moved or rewritten keep their entries.
    pub entries: Rc<[Entry]>,
}

#[derive(Clone)]
pub(super) struct Entry {
    /// An address or a stable id (QRY-4).
    pub row: u64,
    pub key: Key,
}

/// What a segment keeps of one row's value.
#[derive(Clone)]
pub(super) enum Key {
    /// The value itself. Every type keeps NULL this way.
    Exact(Value),
    /// The bounds of the row's zone.
    Bounds(Rc<(Value, Value)>),
    /// The bloom filter of the row's zone. It has only 8 bits, so that false candidates are common.
    Bloom(u8),
    Trigrams(BTreeSet<[char; 3]>),
    Terms(Vec<String>),
}

/// The keys of one zone's values, in their order.
pub(super) fn keys(index_type: IndexType, analyzer: Option<Analyzer>, values: &[Value]) -> Vec<Key> {
    let present = || values.iter().filter(|value| **value != Value::Null);
    let order = |a: &&Value, b: &&Value| query::compare(a, b).unwrap_or(Ordering::Equal);
    let summary = match index_type {
        IndexType::Zonemap => {
            let bounds = present().min_by(order).cloned().zip(present().max_by(order).cloned());
            bounds.map(|bounds| Key::Bounds(Rc::new(bounds)))
        }
        IndexType::Bloomfilter => Some(Key::Bloom(present().fold(0, |bits, value| bits | bloom_bit(value)))),
        _ => None,
    };
    let key = |value: &Value| match (index_type, value) {
        (_, Value::Null) => Key::Exact(Value::Null),
        (IndexType::Ngram, Value::Text(text)) => Key::Trigrams(query::trigrams(text)),
        (IndexType::Inverted, Value::Text(text)) => Key::Terms(analyzer::analyze(text, analyzer)),
        _ => summary.clone().unwrap_or_else(|| Key::Exact(value.clone())),
    };
    values.iter().map(key).collect()
}

/// Values that compare as equal get the same bit: adding zero turns -0.0 into 0.0 (QRY-10).
fn bloom_bit(value: &Value) -> u8 {
    let mut hasher = DefaultHasher::new();
    (value.as_float().map(|number| (number + 0.0).to_bits()), value.as_text(), value.as_bool()).hash(&mut hasher);
    1 << (hasher.finish() % 8)
}

/// Whether an index of this type can answer a test.
pub(super) fn serves(index_type: IndexType, test: &Test) -> bool {
    use IndexType::{Bitmap, Bloomfilter, Btree, Fm, LabelList, Ngram, Zonemap};
    match test {
        Test::Compares(Ordering::Equal, _) | Test::IsNull => {
            matches!(index_type, Btree | Bitmap | Zonemap | Bloomfilter)
        }
        Test::Compares(..) | Test::StartsWith(_) => matches!(index_type, Btree | Bitmap | Zonemap),
        Test::Like(_) => matches!(index_type, Btree | Bitmap | Zonemap | Ngram | Fm),
        Test::Contains(_) => matches!(index_type, Ngram | Fm),
        Test::HasAny(_) | Test::HasAll(_) => index_type == LabelList,
    }
}

impl Key {
    /// What the entry says of a test. An inexact key can only rule a row out; `check` tests the row's real value.
    pub fn answer(&self, rules: &Rulebook, test: &Test, check: &dyn Fn() -> Truth) -> Truth {
        let is_candidate = match (self, test) {
            (Self::Exact(value), _) => return test.on(value),
            (_, Test::IsNull) => false,
            (Self::Bounds(bounds), Test::Compares(wanted, literal)) => {
                (rules.zone_may_hold)(&bounds.0, &bounds.1, *wanted, literal)
            }
            (Self::Bloom(bits), Test::Compares(Ordering::Equal, literal)) => bits & bloom_bit(literal) != 0,
            (Self::Trigrams(held), Test::Contains(needle)) => (rules.trigrams_may_hold)(held, needle),
            _ => true,
        };
        (rules.recheck)(is_candidate, check)
    }
}

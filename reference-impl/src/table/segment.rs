//! A segment and its entries. All index types share this shape, and differ only in what they keep of a value.

use std::{
    cmp::Ordering,
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
    time::SystemTime,
};

use conformance_spec::model::{Analyzer, Any, DataType, IndexType, Keeps, Metric};
use roaring::RoaringBitmap;

use crate::{
    filter::Test,
    rulebook::{Analyze, Rulebook},
    rules::{query::Truth, search::Placed},
    schema::FieldId,
    value::{Envelope, Value},
};

#[derive(Clone)]
pub(super) struct Segment {
    pub uuid: u64,
    pub index: String,
    pub column: FieldId,
    pub details: Any,
    pub version: Option<i32>,
    pub coverage: RoaringBitmap,
    /// The type of a JSON index's keys, if its target is one that can tell.
    pub target_answer: Option<DataType>,
    /// Never changed: rows that are deleted, moved or rewritten keep their entries.
    pub entries: Rc<[Entry]>,
    /// The version of the table that the entries were read from.
    pub built_at: u64,
    pub created_at: SystemTime,
    pub tuning: Tuning,
    /// About how much memory `entries` takes.
    pub bytes: usize,
}

/// The settings of a segment that the reference does not write into its details.
#[derive(Clone, Copy)]
pub(super) struct Tuning {
    pub positions: bool,
    /// Its column holds documents.
    pub is_json: bool,
    pub metric: Metric,
    pub page_rows: Option<u64>,
    pub index_type: IndexType,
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
    Terms(Rc<Terms>),
    Envelope(Envelope),
}

/// The terms of a cell, and if they were asked for, their places (SEA-2).
#[derive(Default)]
pub(super) struct Terms {
    pub terms: Vec<String>,
    places: Vec<usize>,
}

impl Terms {
    pub fn of(rules: &Rulebook, cell: &Value, analyze: Analyze, analyzer: Option<Analyzer>, with_places: bool) -> Self {
        let (mut held, mut start) = (Self::default(), 0);
        for text in (rules.texts_of)(cell) {
            held.terms.extend(analyze(text, analyzer));
            if with_places {
                held.places.extend((rules.places)(text, analyzer).into_iter().map(|place| start + place));
                // No phrase reaches from one element of a list into the next.
                start += 1 << 32;
            }
        }
        held
    }

    pub fn placed(&self) -> Vec<Placed> {
        self.places.iter().copied().zip(self.terms.iter().cloned()).collect()
    }
}

/// The keys of one zone's values, in their order.
pub(super) fn keys(
    rules: &Rulebook,
    keeps: Keeps,
    analyzer: Option<Analyzer>,
    tuning: Tuning,
    values: &[Value],
) -> Vec<Key> {
    let present = || values.iter().filter(|value| **value != Value::Null);
    let order = |a: &&Value, b: &&Value| (rules.compare)(a, b).unwrap_or(Ordering::Equal);
    let each = |key: &dyn Fn(&Value) -> Option<Key>| {
        let key = |value: &Value| key(value).filter(|_| *value != Value::Null).unwrap_or(Key::Exact(Value::Null));
        values.iter().map(key).collect()
    };
    match keeps {
        Keeps::Value => values.iter().cloned().map(Key::Exact).collect(),
        Keeps::ZoneBounds => {
            let bounds = present().min_by(order).cloned().zip(present().max_by(order).cloned()).map(Rc::new);
            each(&|_| bounds.clone().map(Key::Bounds))
        }
        Keeps::ZoneBloomFilter => {
            let bits = present().fold(0, |bits, value| bits | bloom_bit(value));
            each(&|_| Some(Key::Bloom(bits)))
        }
        Keeps::Trigrams => each(&|value| Some(Key::Trigrams((rules.trigrams)(value.as_text()?)))),
        Keeps::Terms => each(&|value| {
            let analyze = if tuning.is_json { rules.document_terms } else { rules.analyze_indexed };
            Some(Key::Terms(Terms::of(rules, value, analyze, analyzer, tuning.positions).into()))
        }),
        Keeps::Envelope => each(&|value| value.as_envelope().map(Key::Envelope)),
    }
}

/// Values that compare as equal get the same bit: adding zero turns -0.0 into 0.0 (QRY-10).
fn bloom_bit(value: &Value) -> u8 {
    let mut hasher = DefaultHasher::new();
    (value.as_float().map(|number| (number + 0.0).to_bits()), value.as_text(), value.as_bool()).hash(&mut hasher);
    match value {
        Value::Date(nanos) | Value::Instant(nanos) => nanos.hash(&mut hasher),
        Value::Bytes(bytes) => bytes.hash(&mut hasher),
        _ => {}
    }
    1 << (hasher.finish() % 8)
}

impl Key {
    /// What the entry says of a test. An inexact key can only rule a row out; `check` tests the row's real value.
    pub fn answer(&self, rules: &Rulebook, test: &Test, check: &dyn Fn() -> Truth) -> Truth {
        let is_candidate = match (self, test) {
            (Self::Exact(value), _) => return test.on(rules, value),
            (_, Test::IsNull) => false,
            (Self::Bounds(bounds), Test::Compares(wanted, literal)) => {
                (rules.zone_may_hold)(&bounds.0, &bounds.1, *wanted, literal)
            }
            (Self::Bloom(bits), Test::Compares(Ordering::Equal, literal)) => bits & bloom_bit(literal) != 0,
            (Self::Trigrams(held), Test::Contains(needle)) => (rules.trigrams_may_hold)(held, needle),
            (Self::Envelope(own), Test::Relates(_, other)) => (rules.envelope_may_match)(*own, *other),
            (Self::Bounds(_) | Self::Bloom(_) | Self::Trigrams(_) | Self::Terms(_) | Self::Envelope(_), _) => true,
        };
        (rules.recheck)(is_candidate, check)
    }
}

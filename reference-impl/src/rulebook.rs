//! The rule functions that the table calls, gathered in one value.
//!
//! The table knows no other way to decide these things. So a test can hand it a wrong function, and show that the
//! corpus notices. This is not part of the stable API.

use std::{cmp::Ordering, collections::BTreeSet};

use conformance_spec::{Any, DataType, IndexType, Scheme};
use roaring::RoaringBitmap;

use crate::{
    Result, Value,
    details::{self, Details},
    ownership::{self, Hit, Place},
    query::{self, Moves, Truth},
    recovery::{self, Origin},
    version::{self, Ceilings, Skip, Stamp},
};

type Recover = fn(i32, Option<DataType>, &dyn Fn() -> DataType) -> Result<(DataType, Origin)>;
type Gate = fn(Scheme, &Any, Option<i32>, &Ceilings) -> std::result::Result<Details, Skip>;

#[derive(Clone, Copy)]
pub struct Rulebook {
    pub decode: fn(&Any) -> Result<Details>,
    pub type_after_rewrite: fn(i32, Option<DataType>) -> i32,
    pub recover: Recover,
    pub infer: fn(&str, &mut dyn Iterator<Item = String>) -> DataType,
    pub target_answers: fn(IndexType) -> bool,
    pub serves_accessor: fn(DataType, DataType) -> bool,
    pub stamp: fn(Scheme, i32, i32) -> Stamp,
    pub gate: Gate,
    pub owns: fn(&[RoaringBitmap], usize, Place) -> bool,
    pub top_k: fn(Vec<Hit>, usize) -> Vec<Hit>,
    pub overlap: fn(&[RoaringBitmap]) -> RoaringBitmap,
    pub coverage_after_rewrite: fn(&RoaringBitmap, &str, &[String], &RoaringBitmap) -> RoaringBitmap,
    pub uncovered: fn(&RoaringBitmap, &[RoaringBitmap]) -> RoaringBitmap,
    pub may_compact_together: fn(&[RoaringBitmap], u32, u32) -> bool,
    pub not: fn(Truth) -> Truth,
    pub and: fn(Truth, Truth) -> Truth,
    pub or: fn(Truth, Truth) -> Truth,
    pub zone_may_hold: fn(&Value, &Value, Ordering, &Value) -> bool,
    pub trigrams_may_hold: fn(&BTreeSet<[char; 3]>, &str) -> bool,
    pub recheck: fn(bool, &dyn Fn() -> Truth) -> Truth,
    pub names_addresses: fn(IndexType, bool) -> bool,
    pub translate: fn(u64, &[Moves]) -> u64,
    pub serves_key: fn(&str, &str) -> bool,
}

pub const SPEC: Rulebook = Rulebook {
    decode: details::decode,
    type_after_rewrite: details::type_after_rewrite,
    recover: recovery::recover,
    infer: recovery::infer,
    target_answers: recovery::target_answers,
    serves_accessor: recovery::serves_accessor,
    stamp: version::stamp,
    gate: version::gate,
    owns: ownership::owns,
    top_k: ownership::top_k,
    overlap: ownership::overlap,
    coverage_after_rewrite: ownership::coverage_after_rewrite,
    uncovered: ownership::uncovered,
    may_compact_together: ownership::may_compact_together,
    not: query::not,
    and: query::and,
    or: query::or,
    zone_may_hold: query::zone_may_hold,
    trigrams_may_hold: query::trigrams_may_hold,
    recheck: query::recheck,
    names_addresses: query::names_addresses,
    translate: query::translate,
    serves_key: query::serves_key,
};

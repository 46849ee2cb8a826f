//! Every decision of the table and of the calls, gathered in one value.
//!
//! They know no other way to decide these things. So a test can hand them the mistake that an implementer would make,
//! and show that the corpus notices. Where an engine has two paths to one rule, as for reading and writing, the rule
//! stands here twice. Some entries are offered an argument that the right answer must not depend on.

use std::{cmp::Ordering, collections::BTreeSet};

use conformance_spec::model::{Analyzer, Any, DataType, DetailsType, RebuildParams, Scheme, ShownDetails, TermCounts};
use roaring::RoaringBitmap;

use crate::{
    Result,
    rules::{
        analyzer,
        details::{self, Details},
        ownership::{self, Hit, Place},
        query::{self, Moves, Truth},
        recovery::{self, Origin},
        version::{self, Ceilings, Skip, Stamp},
    },
    value::Value,
};

/// Infers a type from the rows, when it is called.
pub type Guess<'a> = &'a dyn Fn() -> DataType;
type Recover = fn(i32, Option<DataType>, Guess) -> Result<(DataType, Origin)>;
type Gate = fn(Scheme, &Any, Option<i32>, &Ceilings) -> std::result::Result<Details, Skip>;
type Analyze = fn(&str, Option<Analyzer>) -> Vec<String>;
pub type Score = fn(u64, u64, u32, &[TermCounts]) -> f32;
type FilterAndLimit = fn(Vec<usize>, &dyn Fn(usize) -> bool, usize) -> Vec<usize>;
pub type Owns = fn(&[RoaringBitmap], usize, Place) -> bool;

#[derive(Clone, Copy)]
pub struct Rulebook {
    pub decode: fn(&Any) -> Result<Details>,
    pub decode_coverage: fn(&[u8]) -> Result<Option<RoaringBitmap>>,
    pub encode_json: fn(&str, Any, i32, Option<u32>) -> Any,
    pub encode_bare: fn(&RebuildParams) -> Any,
    pub show: fn(&Details) -> ShownDetails,
    pub fresh_type: fn(Option<DataType>, Guess) -> Result<DataType>,
    pub type_after_build: fn(DataType) -> i32,
    pub type_after_rewrite: fn(i32, Option<DataType>, Guess) -> i32,
    pub rebuild_params: fn(&Details) -> Result<RebuildParams>,

    pub recover: Recover,
    pub infer: fn(&str, &mut dyn Iterator<Item = String>) -> Result<DataType>,
    pub inferred_from: fn(&RoaringBitmap, &RoaringBitmap) -> RoaringBitmap,
    pub target_answers: fn(DetailsType) -> bool,
    pub serves_accessor: fn(DataType, DataType) -> bool,

    /// The last argument is the stamp of the segment that is replaced.
    pub stamp: fn(Scheme, i32, i32, Option<i32>) -> Stamp,
    pub gate: Gate,
    /// Whether a commit carries a segment over. The argument tells whether the gate skips it (VER-5).
    pub carries_over: fn(&dyn Fn() -> bool) -> bool,

    pub owns: Owns,
    pub merge_keeps: Owns,
    pub top_k: fn(Vec<Hit>, usize) -> Vec<Hit>,
    pub overlap: fn(&[RoaringBitmap]) -> RoaringBitmap,
    pub coverage_after_rewrite: fn(&RoaringBitmap, &str, &[String], &RoaringBitmap) -> RoaringBitmap,
    pub uncovered: fn(&RoaringBitmap, &[RoaringBitmap]) -> RoaringBitmap,
    pub delta_is_exact: fn(&[u64], &[u64]) -> bool,
    pub may_compact_together: fn(&[RoaringBitmap], u32, u32) -> bool,
    pub inherits: fn(&RoaringBitmap, &RoaringBitmap) -> bool,

    /// The argument is all fragments of the table (ANA-1).
    pub untrained_coverage: fn(&RoaringBitmap) -> RoaringBitmap,
    pub analyze_indexed: Analyze,
    pub analyze_scanned: Analyze,
    pub analyze_query: Analyze,
    pub score_indexed: Score,
    pub score_scanned: Score,

    pub not: fn(Truth) -> Truth,
    pub and: fn(Truth, Truth) -> Truth,
    pub or: fn(Truth, Truth) -> Truth,
    pub compare: fn(&Value, &Value) -> Option<Ordering>,
    pub zone_may_hold: fn(&Value, &Value, Ordering, &Value) -> bool,
    pub trigrams: fn(&str) -> BTreeSet<[char; 3]>,
    pub trigrams_may_hold: fn(&BTreeSet<[char; 3]>, &str) -> bool,
    pub recheck: fn(bool, &dyn Fn() -> Truth) -> Truth,
    pub writes_addresses: fn(DetailsType, bool) -> bool,
    pub reads_addresses: fn(DetailsType, bool) -> bool,
    pub remaps: fn(DetailsType, bool) -> bool,
    pub translate: fn(u64, &[Moves]) -> u64,
    pub filter_and_limit: FilterAndLimit,
    pub serves_key: fn(&str, &str) -> bool,
}

pub const SPEC: Rulebook = Rulebook {
    decode: details::decode,
    decode_coverage: details::decode_coverage,
    encode_json: details::encode_json,
    encode_bare: details::encode_bare,
    show: details::show,
    fresh_type: details::fresh_type,
    type_after_build: details::number_of,
    type_after_rewrite: |recorded, answer, _guess| details::type_after_rewrite(recorded, answer),
    rebuild_params: details::rebuild_params,

    recover: recovery::recover,
    infer: recovery::try_infer,
    inferred_from: recovery::inferred_from,
    target_answers: recovery::target_answers,
    serves_accessor: recovery::serves_accessor,

    stamp: |scheme, wrapper, target, _previous| version::stamp(scheme, wrapper, target),
    gate: version::gate,
    carries_over: |_is_skipped| true,

    owns: ownership::owns,
    merge_keeps: ownership::owns,
    top_k: ownership::top_k,
    overlap: ownership::overlap,
    coverage_after_rewrite: ownership::coverage_after_rewrite,
    uncovered: ownership::uncovered,
    delta_is_exact: ownership::delta_is_exact,
    may_compact_together: ownership::may_compact_together,
    inherits: ownership::inherits,

    untrained_coverage: |_fragments| RoaringBitmap::new(),
    analyze_indexed: analyzer::analyze,
    analyze_scanned: analyzer::analyze,
    analyze_query: analyzer::analyze,
    score_indexed: analyzer::bm25,
    score_scanned: analyzer::bm25,

    not: query::not,
    and: query::and,
    or: query::or,
    compare: query::compare,
    zone_may_hold: query::zone_may_hold,
    trigrams: query::trigrams,
    trigrams_may_hold: query::trigrams_may_hold,
    recheck: query::recheck,
    writes_addresses: query::names_addresses,
    reads_addresses: query::names_addresses,
    remaps: query::names_addresses,
    translate: query::translate,
    filter_and_limit: query::filter_and_limit,
    serves_key: query::serves_key,
};

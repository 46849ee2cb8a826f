//! Every decision of the table and of the calls, gathered in one value.
//!
//! They know no other way to decide these things. So a test can hand them the mistake that an implementer would make,
//! and show that the corpus notices. Where an engine has two paths to one rule, as for reading and writing, the rule
//! stands here twice. Some entries are offered an argument that the right answer must not depend on.

use std::{cmp::Ordering, collections::BTreeSet};

use conformance_spec::model::{
    Analyzer, Any, Commit, Conflict, DataType, DetailsType, Line, MergeDelete, Metric, Operator, Options,
    RebuildParams, Route, Scheme, ShownDetails, TermCounts,
};
use roaring::RoaringBitmap;

use crate::{
    Result,
    rules::{
        analyzer, commit,
        details::{self, Details},
        ownership::{self, Hit, Place},
        query::{self, Moves, Truth},
        recovery::{self, Origin},
        schema,
        search::{self, Placed, Scores},
        time::{self, Inheritance, VersionKey},
        version::{self, Ceilings, Skip, Stamp},
    },
    storage_rules::{STORAGE, StorageRules},
    value::{Envelope, Value},
};

/// Infers a type from the rows, when it is called.
pub type Guess<'a> = &'a dyn Fn() -> DataType;
type Recover = fn(i32, Option<DataType>, Guess) -> Result<(DataType, Origin)>;
type Gate = fn(Scheme, &Any, Option<i32>, &Ceilings) -> std::result::Result<Details, Skip>;
pub type Analyze = fn(&str, Option<Analyzer>) -> Vec<String>;
pub type Score = fn(u64, u64, u32, &[TermCounts]) -> f32;
type FilterAndLimit = fn(Vec<usize>, &dyn Fn(usize) -> bool, usize) -> Vec<usize>;
type Page = fn(&dyn Fn(usize) -> Vec<Hit>, usize, usize) -> Vec<Hit>;
type Unchanged = fn(&RoaringBitmap, u64, &[(u32, u64)]) -> RoaringBitmap;
pub type Arithmetic = fn(i64, char, i64) -> Option<i64>;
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
    pub keeps_segment: fn(bool) -> bool,
    pub inherits: fn(&RoaringBitmap, &RoaringBitmap) -> bool,
    pub coverage_for_reading: Unchanged,
    pub coverage_for_upkeep: Unchanged,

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
    pub merge_deletes: fn(Option<MergeDelete>, bool) -> bool,
    pub source_key: for<'a> fn(&'a str, &'a [String]) -> &'a str,
    pub selects: fn(Truth, Option<Route>) -> bool,
    pub arithmetic: Arithmetic,
    pub under_options: fn(Vec<usize>, &Options) -> Vec<usize>,

    pub has_enough_terms: fn(Operator, usize, usize) -> bool,
    pub places: fn(&str, Option<Analyzer>) -> Vec<usize>,
    pub holds_phrase: fn(&[Placed], &[Placed], u32) -> bool,
    pub is_within_edits: fn(&str, &str, u8) -> bool,
    pub fuzzy_terms: fn(&str) -> Vec<String>,
    pub texts_of: fn(&Value) -> Vec<&str>,
    pub page: Page,
    pub distance: fn(Metric, &[f64], &[f64]) -> f64,
    pub is_in_range: fn(f32, [Option<f32>; 2]) -> bool,
    pub approximate_top_k: fn(Vec<Hit>, usize) -> Vec<Hit>,
    pub envelope_may_match: fn(Envelope, Envelope) -> bool,
    pub intersects: fn(Envelope, Envelope) -> bool,
    pub contains: fn(Envelope, Envelope) -> bool,
    pub matches_boolean: fn(Scores, Scores, Scores) -> bool,
    pub boolean_score: fn(Scores, Scores) -> f32,
    pub boost_score: fn(f32, Option<f32>, f32) -> f32,
    pub best_column: fn(Scores) -> Option<f32>,
    pub auto_fuzziness: fn(&str) -> u8,
    pub keeps_prefix: fn(&str, &str, u32) -> bool,
    pub expansions: fn(Vec<&str>, u32) -> Vec<&str>,
    pub document_terms: Analyze,
    pub triple_terms: fn(&str, Option<Analyzer>) -> Result<Vec<String>>,
    pub fused_score: fn([Option<usize>; 2]) -> f32,
    pub hamming: fn(&[f64], &[f64]) -> f64,
    pub sum_of_least: fn(&[Vec<f64>]) -> Option<f64>,
    pub is_in_scope: fn(u32, Option<&[u32]>) -> bool,

    pub new_field_id: fn(u32, &[u32]) -> u32,
    pub may_cast: fn(bool) -> bool,
    pub changes_field: fn(&str, &str) -> bool,

    pub conflict: fn(&Commit, &Commit, bool) -> Conflict,
    pub redone_on: fn(u64, u64) -> u64,
    pub coverage_after_race: Unchanged,
    pub upkeep_stands: fn(&[u64], &[u64]) -> bool,
    /// Whether a request takes in the rows that were written through the write-ahead log (COM-14).
    pub sees_logged_rows: bool,

    pub version_read: fn(u64, u64) -> u64,
    pub cache_key: fn(VersionKey) -> VersionKey,
    pub after_overwrite: fn(u32) -> Inheritance,
    pub segments_restored: fn(u64, u64) -> u64,
    pub outlives_cleanup: fn(u64, u64, &[u64]) -> bool,
    pub line_written: fn(&Line) -> Line,
    pub may_write: fn(u64, u64) -> bool,

    pub storage: StorageRules,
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
    keeps_segment: ownership::keeps_segment,
    inherits: ownership::inherits,
    coverage_for_reading: ownership::unchanged_since,
    coverage_for_upkeep: ownership::unchanged_since,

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
    merge_deletes: query::merge_deletes,
    source_key: query::source_key,
    selects: query::selects,
    arithmetic: query::arithmetic,
    under_options: query::under_options,

    has_enough_terms: search::has_enough_terms,
    places: search::places,
    holds_phrase: search::holds_phrase,
    is_within_edits: search::is_within_edits,
    fuzzy_terms: search::fuzzy_terms,
    texts_of: search::texts_of,
    page: search::page,
    distance: search::distance,
    is_in_range: search::is_in_range,
    approximate_top_k: ownership::top_k,
    envelope_may_match: search::intersects,
    intersects: search::intersects,
    contains: search::contains,
    matches_boolean: search::matches_boolean,
    boolean_score: search::boolean_score,
    boost_score: search::boost_score,
    best_column: search::best_column,
    auto_fuzziness: search::auto_fuzziness,
    keeps_prefix: search::keeps_prefix,
    expansions: search::expansions,
    document_terms: search::document_terms,
    triple_terms: search::triple_terms,
    fused_score: search::fused_score,
    hamming: search::hamming,
    sum_of_least: search::sum_of_least,
    is_in_scope: search::is_in_scope,

    new_field_id: schema::new_field_id,
    may_cast: schema::may_cast,
    changes_field: schema::changes_field,

    conflict: commit::conflict,
    redone_on: commit::redone_on,
    coverage_after_race: ownership::unchanged_since,
    upkeep_stands: commit::upkeep_stands,
    sees_logged_rows: true,

    version_read: time::version_read,
    cache_key: time::cache_key,
    after_overwrite: time::after_overwrite,
    segments_restored: time::segments_restored,
    outlives_cleanup: time::outlives_cleanup,
    line_written: time::line_written,
    may_write: time::may_write,

    storage: STORAGE,
};

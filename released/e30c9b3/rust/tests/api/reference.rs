//! The shape of every item of `reference-impl`.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use conformance_spec::{
    Any, ColumnType, DataType, Implementation, IndexType, Scheme, function::TermCounts, messages::table,
    protocol::Failure, table::Analyzer,
};
use reference_impl::{
    Reference, Value, analyzer,
    details::{self, Details, JsonDetails, RebuildParams},
    ownership::{self, Hit, Place},
    query,
    recovery::{self, Origin},
    version::{self, Skip, Stamp},
};
use roaring::RoaringBitmap;
use serde::Serialize;

use crate::Plain;

type Result<T, E = Failure> = std::result::Result<T, E>;

#[test]
fn root() {
    // It was never `Send`, which `traits!` asks for.
    let _: Box<dyn Implementation> = Box::<Reference>::default();
    let _: fn(reference_impl::Failure) -> Failure = |same| same;
    let _: fn(reference_impl::Result<u8>) -> Result<u8> = |same| same;
    variants!(Value { Null, Bool(bool), Int(i64), Float(f64), Text(String), List(Vec<Value>) } Plain);
    let _: fn(&serde_json::Value, ColumnType) -> Result<Value> = Value::from_cell;
    let _: fn(&Value) -> serde_json::Value = Value::to_cell;
}

#[test]
fn analyzer() {
    let _: fn(&str, Option<Analyzer>) -> Vec<String> = analyzer::analyze;
    let _: fn(u64, u64, u32, &[TermCounts]) -> f32 = analyzer::bm25;
}

#[test]
fn details() {
    variants!(Details {
        Plain(IndexType), Zonemap(table::ZoneMapIndexDetails), Inverted(table::InvertedIndexDetails), Json(JsonDetails),
        Unknown,
    } Plain);
    fields!(JsonDetails {
        path: String, target: Box<Details>, target_data_type: i32, target_version: Option<u32>,
    } Plain);
    fields!(RebuildParams {
        index_type: IndexType, path: Option<String>, target: Option<IndexType>, data_type: Option<DataType>,
        page_rows: Option<u64>, analyzer: Option<Analyzer>,
    } Plain + Serialize);
    let _: i32 = details::UNSPECIFIED;
    let _: fn(&Details) -> Option<IndexType> = Details::index_type;
    let _: fn(&Details) -> &Details = Details::innermost;
    let _: fn(IndexType) -> &'static str = details::type_url;
    let _: fn(&str) -> Option<IndexType> = details::identify;
    let _: fn(&Any) -> Result<Details> = details::decode;
    let _: fn(&str, Any, i32, Option<u32>) -> Any = details::encode_json;
    let _: fn(DataType) -> i32 = details::number_of;
    let _: fn(Option<DataType>, &dyn Fn() -> DataType) -> Result<DataType> = details::fresh_type;
    let _: fn(i32, Option<DataType>) -> i32 = details::type_after_rewrite;
    let _: fn(&[u8]) -> Result<Option<RoaringBitmap>> = details::decode_coverage;
    let _: fn(&Details) -> Result<RebuildParams> = details::rebuild_params;
    let _: fn(&Details) -> serde_json::Value = details::to_json;
}

#[test]
fn ownership() {
    fields!(Place { fragment: u32, deleted: bool } Plain + Copy + Eq);
    fields!(Hit { row: u64, distance: f64, owned: bool } Plain + Copy);
    let _: fn(&[RoaringBitmap], usize, Place) -> bool = ownership::owns;
    let _: fn(Vec<Hit>, usize) -> Vec<Hit> = ownership::top_k;
    let _: fn(&[RoaringBitmap]) -> RoaringBitmap = ownership::overlap;
    let _: fn(&RoaringBitmap, &str, &[String], &RoaringBitmap) -> RoaringBitmap = ownership::coverage_after_rewrite;
    let _: fn(&RoaringBitmap, &[RoaringBitmap]) -> RoaringBitmap = ownership::uncovered;
    let _: fn(&[u64], &[u64]) -> bool = ownership::delta_is_exact;
    let _: fn(&[RoaringBitmap], u32, u32) -> bool = ownership::may_compact_together;
}

#[test]
fn query() {
    let _: fn(query::Truth) -> Option<bool> = |same| same;
    let _: fn(query::Moves) -> BTreeMap<u64, u64> = |same| same;
    let _: fn(Option<bool>) -> Option<bool> = query::not;
    let _: fn(Option<bool>, Option<bool>) -> Option<bool> = query::and;
    let _: fn(Option<bool>, Option<bool>) -> Option<bool> = query::or;
    let _: fn(&Value, &Value) -> Option<Ordering> = query::compare;
    let _: fn(&Value, &Value, Ordering, &Value) -> bool = query::zone_may_hold;
    let _: fn(&str) -> BTreeSet<[char; 3]> = query::trigrams;
    let _: fn(&BTreeSet<[char; 3]>, &str) -> bool = query::trigrams_may_hold;
    let _: fn(bool, &dyn Fn() -> Option<bool>) -> Option<bool> = query::recheck;
    let _: fn(IndexType, bool) -> bool = query::names_addresses;
    let _: fn(u64, &[BTreeMap<u64, u64>]) -> u64 = query::translate;
    let _: fn(&str, &str) -> bool = query::serves_key;
}

#[test]
fn recovery() {
    variants!(Origin { Recorded, Target, Inferred } Plain + Copy + Eq);
    let _: fn(i32) -> Result<Option<DataType>> = recovery::recorded_type;
    let _: fn(i32, Option<DataType>) -> Result<Option<(DataType, Origin)>> = recovery::authoritative_type;
    let _: fn(i32, Option<DataType>, &dyn Fn() -> DataType) -> Result<(DataType, Origin)> = recovery::recover;
    let _: fn(&str, &mut dyn Iterator<Item = String>) -> DataType = recovery::infer;
    let _: fn(IndexType) -> bool = recovery::target_answers;
    let _: fn(&[DataType]) -> bool = recovery::types_agree;
    let _: fn(DataType, DataType) -> bool = recovery::serves_accessor;
}

#[test]
fn version() {
    fields!(Stamp { index_version: i32, target_version: Option<u32> } Plain + Copy + Eq);
    variants!(Skip { TooNew, UnknownType, UnknownTarget, Malformed } Plain + Copy + Eq);
    let _: fn(version::Ceilings) -> BTreeMap<IndexType, i32> = |same| same;
    let _: fn(Scheme, i32, i32) -> Stamp = version::stamp;
    let _: fn(Stamp, i32) -> bool = version::records_target;
    let _: fn(Scheme, i32, i32) -> i32 = version::wrapped_ceiling;
    let _: fn(Scheme, Stamp, i32, i32) -> bool = version::admits_wrapped;
    let _: fn(Scheme, &Any, Option<i32>, &BTreeMap<IndexType, i32>) -> Result<Details, Skip> = version::gate;
}

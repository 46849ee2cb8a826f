//! What the reference gives, for a few values of each function.

use std::cmp::Ordering::{Equal, Greater, Less};

use conformance_spec::{
    Any, ColumnType,
    DataType::{Boolean, Int64, LargeBinary, Utf8},
    Implementation,
    IndexType::{Btree, Fm, Json, Ngram, Zonemap},
    Scheme::{MaxStamp, TargetVersion},
    answer,
    function::{Call, TermCounts},
    protocol::{Answer, Request, Storage, TableState},
    table::Analyzer,
};
use reference_impl::{
    Failure, Reference,
    Value::{self, Float, Int, Null},
    analyzer,
    details::{self, Details},
    ownership::{self, Hit, Place},
    query,
    recovery::{self, Origin},
    version::{self, Skip, Stamp},
};
use roaring::RoaringBitmap;
use serde_json::{from_value, json};

fn set(fragments: &[u32]) -> RoaringBitmap {
    fragments.iter().collect()
}

fn btree() -> Any {
    Any { type_url: "/lance.table.BTreeIndexDetails".into(), value: vec![] }
}

#[test]
fn analyzer() {
    assert_eq!(analyzer::analyze("The Cafés, running", None), ["The", "Cafés", "running"]);
    assert_eq!(analyzer::analyze("The Cafés, running", Some(Analyzer::default())), ["cafe", "run"]);
    assert!((analyzer::bm25(2, 4, 2, &[TermCounts { tf: 1, df: 1 }]) - 2f32.ln()).abs() < 1e-6);
}

#[test]
fn details() {
    assert_eq!(details::type_url(Btree), btree().type_url);
    assert_eq!(["/LANCE.TABLE.BTREEINDEXDETAILS", "/a.B"].map(details::identify), [Some(Btree), None]);
    let encoded = details::encode_json("p", btree(), details::number_of(Int64), Some(7));
    assert_eq!(encoded.value, b"\x0a\x01p\x12\x20\x0a\x1e/lance.table.BTreeIndexDetails\x18\x02\x20\x07");
    let decoded = details::decode(&encoded).unwrap();
    assert_eq!((decoded.index_type(), decoded.innermost()), (Some(Json), &Details::Plain(Btree)));
    assert_eq!(details::to_json(&decoded), json!({"path": "p", "target_details": {}, "target_data_type": "int64"}));
    let params = details::rebuild_params(&decoded).unwrap();
    assert_eq!((params.index_type, params.target, params.data_type), (Json, Some(Btree), Some(Int64)));
    assert!(matches!(details::decode(&Any { value: vec![255], ..encoded }), Err(Failure::Refused(_))));
    assert_eq!(details::fresh_type(None, &|| Utf8), Ok(Utf8));
    assert!(details::fresh_type(Some(LargeBinary), &|| Utf8).is_err());
    assert_eq!([details::UNSPECIFIED, 2].map(|recorded| details::type_after_rewrite(recorded, Some(Utf8))), [4, 2]);
    let mut bytes = Vec::new();
    set(&[1, 5]).serialize_into(&mut bytes).unwrap();
    assert_eq!([&bytes[..], &[]].map(details::decode_coverage), [Ok(Some(set(&[1, 5]))), Ok(None)]);
}

#[test]
fn ownership() {
    let coverages = [set(&[0, 1]), set(&[1, 2])];
    let place = Place { fragment: 2, deleted: false };
    assert_eq!([0, 1].map(|segment| ownership::owns(&coverages, segment, place)), [false, true]);
    let hits =
        [(1, 0.1, false), (2, 0.9, true), (3, 0.5, true)].map(|(row, distance, owned)| Hit { row, distance, owned });
    assert_eq!(ownership::top_k(hits.to_vec(), 1), [hits[2]]);
    assert_eq!(ownership::overlap(&coverages), set(&[1]));
    assert_eq!(ownership::coverage_after_rewrite(&coverages[0], "v", &["v".into()], &set(&[1])), set(&[0]));
    assert_eq!(ownership::uncovered(&set(&[2, 3]), &coverages), set(&[3]));
    assert_eq!([3, 4].map(|inserted| ownership::delta_is_exact(&[3], &[inserted])), [false, true]);
    assert_eq!([0, 4].map(|other| ownership::may_compact_together(&coverages, 3, other)), [false, true]);
}

#[test]
fn query() {
    assert_eq!([None, Some(true)].map(query::not), [None, Some(false)]);
    assert_eq!([true, false].map(|known| query::and(None, Some(known))), [None, Some(false)]);
    assert_eq!([true, false].map(|known| query::or(None, Some(known))), [Some(true), None]);
    assert_eq!([Float(f64::NAN), Int(0), Null].map(|a| query::compare(&a, &Int(1))), [Some(Greater), Some(Less), None]);
    assert_eq!([2, 4].map(|literal| query::zone_may_hold(&Int(1), &Int(3), Equal, &Int(literal))), [true, false]);
    let held = query::trigrams("elms");
    assert_eq!(held, [['e', 'l', 'm'], ['l', 'm', 's']].into());
    assert_eq!(["elm", "oak", "z"].map(|needle| query::trigrams_may_hold(&held, needle)), [true, false, true]);
    assert_eq!([true, false].map(|candidate| query::recheck(candidate, &|| None)), [None, Some(false)]);
    assert_eq!([Zonemap, Btree].map(|index_type| query::names_addresses(index_type, true)), [true, false]);
    assert_eq!(query::translate(1, &[[(1, 5)].into(), [(5, 9)].into()]), 9);
    assert_eq!(["$.a", "$.a.b"].map(|path| query::serves_key(path, "a")), [true, false]);
}

#[test]
fn recovery() {
    assert_eq!([0, 1].map(recovery::recorded_type), [Ok(None), Ok(Some(Boolean))]);
    assert!(recovery::recorded_type(99).is_err());
    assert_eq!(recovery::authoritative_type(2, Some(Utf8)), Ok(Some((Int64, Origin::Recorded))));
    assert_eq!(recovery::recover(0, Some(Utf8), &|| Int64), Ok((Utf8, Origin::Target)));
    assert_eq!(recovery::recover(0, None, &|| Int64), Ok((Int64, Origin::Inferred)));
    assert_eq!(recovery::infer("p", &mut ["{}", r#"{"p": 1}"#].map(String::from).into_iter()), Int64);
    assert_eq!([Btree, Ngram].map(recovery::target_answers), [true, false]);
    assert_eq!([Utf8, Int64].map(|other| recovery::types_agree(&[Utf8, other])), [true, false]);
    assert_eq!([Utf8, Int64].map(|accessor| recovery::serves_accessor(Utf8, accessor)), [true, false]);
}

#[test]
fn version() {
    assert_eq!(version::stamp(MaxStamp, 1, 10), Stamp { index_version: 10, target_version: None });
    let stamp = version::stamp(TargetVersion, 1, 10);
    assert_eq!(stamp, Stamp { index_version: 1, target_version: Some(10) });
    assert_eq!([10, 11].map(|target| version::records_target(stamp, target)), [true, false]);
    assert_eq!([MaxStamp, TargetVersion].map(|scheme| version::wrapped_ceiling(scheme, 1, 10)), [10, 1]);
    assert_eq!([10, 9].map(|ceiling| version::admits_wrapped(TargetVersion, stamp, 1, ceiling)), [true, false]);
    let gate = |known, index_version| version::gate(MaxStamp, &btree(), index_version, &[(known, 0)].into());
    assert_eq!(gate(Btree, None), Ok(Details::Plain(Btree)));
    assert_eq!([gate(Btree, Some(1)), gate(Fm, None)], [Err(Skip::TooNew), Err(Skip::UnknownType)]);
}

#[test]
fn cells() {
    assert_eq!(Value::from_cell(&json!("Infinity"), ColumnType::Float64), Ok(Float(f64::INFINITY)));
    assert!(Value::from_cell(&json!("elm"), ColumnType::Int64).is_err());
    assert_eq!(Value::List(vec![Int(1), Null, Float(f64::NAN)]).to_cell(), json!([1, null, "NaN"]));
}

#[test]
fn reference_keeps_a_table() {
    let mut reference = Reference::default();
    let mut ask = |request| answer(&mut reference, "t", from_value(request).unwrap());
    let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "utf8"}]);
    for write in [
        json!({"op": "create", "columns": columns, "rows": [[1, "elm"], [2, "elm"]]}),
        json!({"op": "create_index", "name": "i", "column": "v", "type": "btree"}),
        json!({"op": "update", "set": {"v": "'oak'"}, "where": "id = 1"}),
    ] {
        assert_eq!(ask(write), Ok(json!(null)));
    }
    let found: Answer =
        from_value(ask(json!({"op": "query", "where": "v = 'elm'", "explain": true})).unwrap()).unwrap();
    assert_eq!(found, Answer { rows: vec![vec![json!(2)]], scores: None, indexes_used: Some(vec!["i".into()]) });
    let state: TableState = from_value(ask(json!({"op": "describe"})).unwrap()).unwrap();
    assert_eq!((state.fragments.len(), &state.segments[0].coverage[..]), (2, &[0][..]));
    assert_eq!(ask(json!({"op": "close"})), Ok(json!(null)));
    assert!(matches!(ask(json!({"op": "describe"})), Err(Failure::Refused(_))));
}

#[test]
fn reference_answers_a_call() {
    let mut reference = Reference::default();
    let hello = reference.hello();
    assert_eq!((hello.name.as_str(), hello.storage), ("reference", Storage::Private));
    let call = Call::Overlap { coverages: vec![vec![0, 1], vec![1]] };
    assert_eq!(reference.handle("", Request::Call { call }), Ok(json!({"fragments": [1]})));
}

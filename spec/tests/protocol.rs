//! No request is half done: what an adapter does not know, it never gets.

#![cfg(test)]

use conformance_spec::model::{self, ColumnType, Engine, Failure, Feature, Hello, Request, RequestLine, Storage};
use serde_json::{Value, json};

fn parse(mut request: Value) -> serde_json::Result<Request> {
    (request["seq"], request["table"]) = (json!(1), json!("t"));
    serde_json::from_value::<RequestLine>(request).map(|line| line.request)
}

fn create(column_type: &str) -> Request {
    parse(json!({"op": "create", "columns": [{"name": "v", "type": column_type}]})).unwrap()
}

#[test]
fn a_field_that_is_not_known_is_refused_at_any_depth() {
    for (mut request, place) in [
        (json!({"op": "query", "where": "true", "explain": true}), ""),
        (json!({"op": "query", "match": {"column": "v", "text": "a"}}), "/match"),
        (json!({"op": "query", "nearest": {"column": "v", "vector": [0], "k": 1}}), "/nearest"),
        (json!({"op": "create", "columns": [{"name": "v", "type": "bool"}]}), "/columns/0"),
        (json!({"op": "create_index", "name": "i", "column": "v", "type": "inverted", "analyzer": {}}), "/analyzer"),
        (json!({"op": "optimize"}), ""),
        (json!({"op": "describe"}), ""),
        (json!({"op": "close"}), ""),
        (json!({"op": "set_metadata", "uuid": "1", "details": {"type_url": "", "value": ""}}), ""),
        (json!({"op": "call", "call": {"fn": "overlap", "coverages": []}}), ""),
        (json!({"op": "call", "call": {"fn": "overlap", "coverages": []}}), "/call"),
    ] {
        parse(request.clone()).unwrap();
        request.pointer_mut(place).unwrap()["later"] = json!(1);
        assert!(parse(request.clone()).unwrap_err().to_string().contains("`later`"), "{request}");
    }
}

#[test]
fn an_engine_gets_only_the_features_that_it_lists() {
    struct Listing(&'static [Feature]);
    impl Engine for Listing {
        fn hello(&self) -> Hello {
            Hello::new("engine", "1", Storage::Private, &["create"], self.0)
        }
        fn handle(&mut self, _: &str, _: Request) -> Result<Value, Failure> {
            Ok(Value::Null)
        }
    }
    let lacking = Failure::Unsupported("the adapter lacks the feature `column.list`".into());
    assert_eq!(model::answer(&mut Listing(&[]), "t", create("list<utf8>")), Ok(Value::Null));
    assert_eq!(model::answer(&mut Listing(&[]), "t", create("list<int64>")), Err(lacking.clone()));
    assert_eq!(Listing(&[]).hello().admit(&create("list<list<utf8>>")), Err(lacking));
    assert_eq!(model::answer(&mut Listing(Feature::ALL), "t", create("list<int64>")), Ok(Value::Null));
}

#[test]
fn the_ops_include_those_of_protocol_1() {
    assert!(conformance_spec::protocol::OPS.iter().all(|op| Request::OPS.contains(op)));
    assert!(!Request::OPS.contains(&"hello"));
}

#[test]
fn column_types_nest() {
    let nested: ColumnType = "list<list<vector<2>>>".parse().unwrap();
    assert_eq!(nested.to_string(), "list<list<vector<2>>>");
    assert!(nested.holds(&json!([[[1, 2], null], null, []])));
    assert!(!nested.holds(&json!([[[1]]])) && !nested.holds(&json!([[1, 2]])));
    for wrong in ["list<json>", "list<>", "list<int64", "vector<0>", &("list<".repeat(9) + "bool" + &">".repeat(9))] {
        assert!(wrong.parse::<ColumnType>().is_err(), "{wrong}");
    }
}

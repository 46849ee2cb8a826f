//! A call's result, field by field.

use conformance_spec::{
    model::{Any, CallExpectation},
    wire::index::JsonIndexDetails,
};
use prost::Message;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Comparison, message_name, scores_agree};

pub fn compare(expect: &CallExpectation, result: &Value) -> Comparison {
    compare_those(expect, result, |_, _| true)
}

/// For a result with only the fields that a table showed. Adds those that are expected to `seen`.
pub(crate) fn compare_seen(expect: &CallExpectation, result: &Value, seen: &mut Vec<String>) -> Comparison {
    let mut unseen = Vec::new();
    let of_seen = compare_those(expect, result, |path, is_there| {
        // Details are seen whole, so a field that they lack is wrong.
        let is_seen = is_there || (path.starts_with("details.") && result.get("details").is_some());
        if is_seen { &mut *seen } else { &mut unseen }.push(path.to_owned());
        is_seen
    });
    let doubt = || Comparison::Inconclusive(format!("no table shows an expected field\n{}", unseen.join(", ")));
    if unseen.is_empty() { of_seen } else { of_seen.and(doubt()) }
}

/// `counts` gets the path of each expected field, and whether the result has it.
fn compare_those(expect: &CallExpectation, result: &Value, mut counts: impl FnMut(&str, bool) -> bool) -> Comparison {
    let (fields, relation, agree): (_, _, fn(&Value, &Value) -> bool) = match expect {
        CallExpectation::Result(fields) => (fields, "=", equal),
        CallExpectation::AtLeast(fields) => (fields, ">=", at_least),
        CallExpectation::Refusal(why) => {
            let (expected, actual) = (vec![format!("a refusal: {why}")], vec![result.to_string()]);
            return Comparison::differs("the call was not refused", expected, actual);
        }
    };
    let mut pairs = Vec::new();
    pair_fields("", fields, &decoded(result), &mut pairs);
    pairs.retain(|(path, _, found)| counts(path, found.is_some()));
    let (mut expected, mut actual) = (Vec::new(), Vec::new());
    for (path, wanted, found) in pairs {
        let line = format!("{path} {relation} {wanted}");
        actual.push(match found {
            Some(found) if agree(&wanted, &found) => line.clone(),
            Some(found) => format!("{path} = {found}"),
            None => format!("{path} is missing"),
        });
        expected.push(line);
    }
    if expected == actual { Comparison::Agrees } else { Comparison::differs("wrong result", expected, actual) }
}

/// Pairs each expected leaf with what stands at its path. Fields that the case does not name are not compared.
fn pair_fields(
    prefix: &str,
    fields: &Map<String, Value>,
    actual: &Value,
    pairs: &mut Vec<(String, Value, Option<Value>)>,
) {
    for (key, wanted) in fields {
        let (path, wanted, found) = (format!("{prefix}{key}"), decoded(wanted), actual.get(key).map(decoded));
        match wanted {
            Value::Object(inner) if !inner.is_empty() => {
                pair_fields(&format!("{path}."), &inner, &found.unwrap_or_default(), pairs);
            }
            leaf => pairs.push((path, leaf, found)),
        }
    }
}

/// Protobuf has many encodings of one message, so JSON details are compared by their fields.
fn decoded(value: &Value) -> Value {
    let Ok(any) = Any::deserialize(value) else { return value.clone() };
    let url = message_name(&any.type_url);
    let parsed = JsonIndexDetails::decode(any.value.as_slice()).ok().filter(|_| url.ends_with(".jsonindexdetails"));
    let Some(details) = parsed else { return json!({ "url": url, "bytes": hex::encode(any.value) }) };
    let mut fields = json!({
        "url": url,
        "path": details.path,
        "target_details": details.target_details.map(Any::from),
        "target_data_type": details.target_data_type,
    });
    if let Some(version) = details.target_index_version {
        fields["target_version"] = version.into();
    }
    fields
}

fn equal(wanted: &Value, found: &Value) -> bool {
    match (wanted.as_f64(), found.as_f64()) {
        (Some(wanted_score), Some(score)) if wanted.is_f64() => scores_agree(wanted_score as f32, score as f32),
        _ => wanted == found,
    }
}

fn at_least(wanted: &Value, found: &Value) -> bool {
    wanted.as_f64().zip(found.as_f64()).is_some_and(|(bound, found)| found >= bound)
}

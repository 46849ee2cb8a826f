//! Paths into JSON documents, and the accessors' conversions (`spec/query.md`).

use conformance_spec::model::DataType;
use serde_json::Value as Json;

use crate::value::Value;

#[derive(Debug, PartialEq)]
pub(crate) enum Step<'a> {
    Key(&'a str),
    Element(usize),
}

/// The steps of a path such as `a`, `$.a.b` or `$.a[0]`. `None` for any other form of JSONPath.
pub(crate) fn steps(path: &str) -> Option<Vec<Step<'_>>> {
    let mut steps = Vec::new();
    for part in path.strip_prefix("$.").unwrap_or(path).split('.') {
        let mut pieces = part.split('[');
        let is_plain =
            |key: &&str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
        steps.push(Step::Key(pieces.next().filter(is_plain)?));
        for element in pieces {
            steps.push(Step::Element(element.strip_suffix(']')?.parse().ok()?));
        }
    }
    Some(steps)
}

pub(crate) fn at_path(document: &str, path: &str) -> Option<Json> {
    steps(path)?.into_iter().try_fold(serde_json::from_str(document).ok()?, |mut value: Json, step| match step {
        Step::Key(key) => value.get_mut(key).map(Json::take),
        Step::Element(position) => value.get_mut(position).map(Json::take),
    })
}

pub(crate) fn under_key(document: &str, key: &str) -> Option<Json> {
    serde_json::from_str::<Json>(document).ok()?.get_mut(key).map(Json::take)
}

/// What the accessor of `data_type` makes of a value. A JSON index stores the same, so the two always agree.
pub(crate) fn convert(value: Option<Json>, data_type: DataType) -> Value {
    let converted = value.and_then(|value| match data_type {
        DataType::Boolean => to_bool(&value).map(Value::Bool),
        DataType::Int64 => to_int(&value).map(Value::Int),
        DataType::Float64 => to_float(&value).map(Value::Float),
        DataType::Utf8 => match value {
            Json::String(text) => Some(Value::Text(text)),
            Json::Bool(_) | Json::Number(_) => Some(Value::Text(value.to_string())),
            _ => None,
        },
        DataType::LargeBinary => None,
    });
    converted.unwrap_or(Value::Null)
}

fn to_bool(value: &Json) -> Option<bool> {
    match value.as_str().map(str::to_lowercase).as_deref() {
        Some("true" | "yes") => Some(true),
        Some("false" | "no") => Some(false),
        Some(_) => None,
        None => to_float(value).map(|number| number != 0.0),
    }
}

fn to_int(value: &Json) -> Option<i64> {
    let exact = value.as_i64().or_else(|| value.as_str()?.parse().ok());
    let fits = |number: &f64| (i64::MIN as f64..i64::MAX as f64).contains(number);
    exact.or_else(|| to_float(value).map(f64::round).filter(fits).map(|number| number as i64))
}

fn to_float(value: &Json) -> Option<f64> {
    match value {
        Json::Bool(flag) => Some(u8::from(*flag).into()),
        Json::String(text) => text.parse().ok(),
        other => other.as_f64(),
    }
}

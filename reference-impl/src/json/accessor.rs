//! What inference, the accessors and an index make of a JSON value.

use conformance_spec::model::DataType;
use serde_json::json;

use super::{
    document::Json,
    path::{Step, steps},
};
use crate::{Result, undefined, value::Value};

/// REC-3: the type that a value suggests. `null` suggests none.
pub(crate) fn tag(value: &Json) -> Result<Option<DataType>> {
    Ok(Some(match value {
        Json::Null => return Ok(None),
        Json::Bool(_) => DataType::Boolean,
        Json::Number(number) if !is_integer(number) => DataType::Float64,
        Json::Number(number) if number.parse::<i64>().is_ok() => DataType::Int64,
        Json::Number(number) => return Err(undefined(format!("the type of {number}, which is beyond 64 signed bits"))),
        Json::Text(_) => DataType::Utf8,
        Json::Array(_) | Json::Object(_) => DataType::LargeBinary,
    }))
}

/// `json_get_T`.
pub(crate) fn get(document: &str, key: &str, data_type: DataType) -> Result<Value> {
    let document = Json::parse(document)?;
    let step = match (&document, position(key)) {
        (Json::Array(_), Some(position)) => Step::Element(position),
        _ => Step::Key(key.to_owned()),
    };
    convert(document.at(&[step]), data_type)
}

/// `json_extract`.
pub(crate) fn extract(document: &str, path: &str) -> Result<Value> {
    Json::parse(document)?.at(&steps(path)?).map_or(Ok(Value::Null), |value| to_text(value).map(Value::Text))
}

/// What a JSON index holds for a document: the value at its path, converted as the accessor of its type would.
pub fn indexed(document: &str, path: &str, data_type: DataType) -> Result<Value> {
    convert(Json::parse(document)?.at(&steps(path)?), data_type)
}

/// The element that an accessor's key names in a document that is an array.
pub(crate) fn position(key: &str) -> Option<usize> {
    key.parse().ok()
}

fn convert(value: Option<&Json>, data_type: DataType) -> Result<Value> {
    let Some(value) = value else { return Ok(Value::Null) };
    let converted = match (data_type, value) {
        (_, Json::Null | Json::Array(_) | Json::Object(_)) | (DataType::LargeBinary, _) => None,
        (DataType::Boolean, _) => to_bool(value)?.map(Value::Bool),
        (DataType::Int64, _) => to_int(value)?.map(Value::Int),
        (DataType::Float64, _) => to_float(value)?.map(Value::Float),
        (DataType::Utf8, Json::Text(text)) => Some(Value::Text(text.clone())),
        (DataType::Utf8, _) => Some(Value::Text(to_text(value)?)),
        _ => return Err(undefined(format!("a value as {data_type}"))),
    };
    Ok(converted.unwrap_or(Value::Null))
}

fn to_bool(value: &Json) -> Result<Option<bool>> {
    let Json::Text(text) = value else { return Ok(to_float(value)?.map(|number| number != 0.0)) };
    Ok(match text.to_ascii_lowercase().as_str() {
        "true" | "yes" => Some(true),
        "false" | "no" => Some(false),
        _ => None,
    })
}

fn to_int(value: &Json) -> Result<Option<i64>> {
    let nearest = to_float(value)?.map(f64::round);
    if let Json::Number(spelling) | Json::Text(spelling) = value {
        if let Ok(exact) = spelling.parse() {
            return Ok(Some(exact));
        }
        if is_integer(spelling) && nearest == Some(i64::MIN as f64) {
            return Err(undefined(format!("{spelling} as an integer")));
        }
    }
    Ok(nearest.filter(|number| (i64::MIN as f64..i64::MAX as f64).contains(number)).map(|number| number as i64))
}

fn to_float(value: &Json) -> Result<Option<f64>> {
    Ok(match value {
        Json::Bool(flag) => Some(u8::from(*flag).into()),
        Json::Number(number) => Some(nearest_float(number)?),
        Json::Text(text) => text.parse().ok(),
        Json::Null | Json::Array(_) | Json::Object(_) => None,
    })
}

fn to_text(value: &Json) -> Result<String> {
    let joined = |parts: Result<Vec<String>>| parts.map(|parts| parts.join(","));
    Ok(match value {
        Json::Null => "null".to_owned(),
        Json::Bool(flag) => flag.to_string(),
        Json::Number(number) if is_integer(number) => {
            let exact = number.parse::<i64>().map(i128::from).or_else(|_| number.parse::<u64>().map(i128::from));
            exact.map_err(|_| undefined(format!("the text of {number}, which is beyond 64 bits")))?.to_string()
        }
        Json::Number(number) => json!(nearest_float(number)?).to_string(),
        Json::Text(text) => json!(text).to_string(),
        Json::Array(elements) => format!("[{}]", joined(elements.iter().map(to_text).collect())?),
        Json::Object(members) => {
            let member = |(key, value)| Ok(format!("{}:{}", json!(key), to_text(value)?));
            format!("{{{}}}", joined(members.iter().map(member).collect())?)
        }
    })
}

fn is_integer(number: &str) -> bool {
    !number.contains(['.', 'e', 'E'])
}

fn nearest_float(number: &str) -> Result<f64> {
    let nearest = number.parse().ok().filter(|nearest: &f64| nearest.is_finite());
    nearest.ok_or_else(|| undefined(format!("the value of {number}, which no float is near")))
}

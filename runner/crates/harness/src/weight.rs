//! About how much memory JSON takes once it is parsed. A few bytes such as `{"a":1}` take hundreds, so a limit on the
//! length of a text does not bound that.

use serde_json::Value;

pub const VALUE: usize = 48;
/// The smallest vector has room for four values.
pub const ARRAY: usize = 144;
/// A map's smallest node has room for eleven entries.
pub const OBJECT: usize = 640;

/// A text may be a JSON document, which is parsed in its turn.
pub const MAX_DOCUMENT: usize = 64 << 20;

/// Without parsing it. For text that is no JSON, the number means little.
pub fn of_text(text: &[u8]) -> usize {
    let (mut weight, mut is_in_string, mut bytes) = (0, false, text.iter());
    while let Some(byte) = bytes.next() {
        weight += match (is_in_string, byte) {
            (_, b'"') => {
                is_in_string = !is_in_string;
                8
            }
            (true, b'\\') => usize::from(bytes.next().is_some()),
            (true, _) => 1,
            (false, b',' | b':') => VALUE,
            (false, b'[') => ARRAY + VALUE,
            (false, b'{') => OBJECT + VALUE,
            (false, _) => 0,
        };
    }
    weight
}

/// Of the value itself, without those that it holds.
pub fn of_node(value: &Value) -> usize {
    VALUE
        + match value {
            Value::Null | Value::Bool(_) | Value::Number(_) => 0,
            Value::String(text) => text.len(),
            Value::Array(_) => ARRAY,
            Value::Object(fields) => OBJECT + fields.keys().map(|key| VALUE + key.len()).sum::<usize>(),
        }
}

pub fn of_value(value: &Value) -> usize {
    let items = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    of_node(value) + items.map(of_value).sum::<usize>()
}

/// Whether each text in `value` could be parsed as a document.
pub fn has_light_texts(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
        Value::String(text) => of_text(text.as_bytes()) <= MAX_DOCUMENT,
        Value::Array(items) => items.iter().all(has_light_texts),
        Value::Object(fields) => fields.values().all(has_light_texts),
    }
}

//! Steps and answers as lines of text.

use conformance_spec::wording::clip;
use serde_json::Value;
use similar::{Algorithm, ChangeTag, capture_diff_slices};

/// One JSON value a line.
pub fn json_lines<T: serde::Serialize>(items: impl IntoIterator<Item = T>) -> serde_json::Result<String> {
    items.into_iter().map(|item| Ok(serde_json::to_string(&item)? + "\n")).collect()
}

/// A short digest that is the same on every machine.
pub fn digest(text: &str) -> String {
    sha1_smol::Sha1::from(text).hexdigest()[..12].to_owned()
}

/// A step or a call on one line: its name, then its fields but `expect`.
pub fn one_line(operation: &impl serde::Serialize) -> String {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(operation) else { return String::new() };
    let name = fields.remove("op").or_else(|| fields.remove("fn")).unwrap_or_default();
    fields.retain(|key, value| {
        key != "expect" && !value.is_null() && (key != "select" || *value != serde_json::json!(["id"]))
    });
    let shown = fields.iter().map(|(key, value)| format!(" {key}={}", clip(&value.to_string(), 300)));
    name.as_str().unwrap_or_default().to_owned() + &shown.collect::<String>()
}

/// Lines that start with `-` were expected and not given; those with `+` were given and not expected.
pub fn diff(expected: &[String], actual: &[String]) -> Vec<String> {
    let operations = capture_diff_slices(Algorithm::Myers, expected, actual);
    let changes = operations.iter().flat_map(|operation| operation.iter_changes(expected, actual));
    let mark = |tag| match tag {
        ChangeTag::Equal => ' ',
        ChangeTag::Delete => '-',
        ChangeTag::Insert => '+',
    };
    changes.map(|change| format!("{} {}", mark(change.tag()), change.value())).collect()
}

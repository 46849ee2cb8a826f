//! Values as Python text. No text can break out of its quotes.

use serde_json::Value;

pub fn python(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => string(text),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(python))),
        Value::Object(fields) => {
            format!("{{{}}}", joined(fields.iter().map(|(key, value)| format!("{}: {}", string(key), python(value)))))
        }
    }
}

pub fn joined(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

/// A JSON string is a Python string. What JSON leaves raw but a terminal would not show is escaped too.
fn string(text: &str) -> String {
    let shown = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    Value::from(text).to_string().chars().map(shown).collect()
}

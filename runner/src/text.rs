//! Small helpers for text that is shown to users.

use serde_json::Value;

/// Escapes control characters but the line break, so that users' text cannot drive a terminal or break XML.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

pub fn clip(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Escapes text for one line, or one table cell, of Markdown.
pub fn markdown(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in printable(text).chars() {
        match c {
            '\n' => safe.push(' '),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '!' | '@' | '$' => safe.extend(['\\', c]),
            _ => safe.push(c),
        }
    }
    safe
}

/// A fenced Markdown block that nothing in `text` can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", printable(text.trim_end()))
}

/// "1 case", "2 cases".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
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

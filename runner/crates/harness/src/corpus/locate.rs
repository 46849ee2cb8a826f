//! Finds where in a JSON text a value is written, for error messages and for `regen`.

use std::{collections::BTreeMap, ops::Range};

use serde_json::value::RawValue;

/// The bytes of the value at `path`, or of its deepest ancestor that exists. Array positions are numbers as text.
pub fn span(text: &str, path: &[String]) -> Range<usize> {
    let mut value = text.trim();
    for key in path {
        match child(value, key) {
            Some(child) => value = child.get(),
            None => break,
        }
    }
    range_of(text, value)
}

/// The bytes of each case or grid of a file.
pub fn templates(text: &str) -> Vec<Range<usize>> {
    let listed = child(text.trim(), "cases").and_then(|cases| serde_json::from_str::<Vec<&RawValue>>(cases.get()).ok());
    listed.map_or_else(|| vec![span(text, &[])], |cases| cases.iter().map(|case| range_of(text, case.get())).collect())
}

fn range_of(text: &str, value: &str) -> Range<usize> {
    let start = value.as_ptr().addr() - text.as_ptr().addr();
    start..start + value.len()
}

pub fn line(text: &str, path: &[String]) -> usize {
    text[..span(text, path).start].split('\n').count()
}

fn child<'a>(parent: &'a str, key: &str) -> Option<&'a RawValue> {
    if parent.starts_with('[') {
        serde_json::from_str::<Vec<&RawValue>>(parent).ok()?.get(key.parse::<usize>().ok()?).copied()
    } else {
        serde_json::from_str::<BTreeMap<String, &RawValue>>(parent).ok()?.remove(key)
    }
}

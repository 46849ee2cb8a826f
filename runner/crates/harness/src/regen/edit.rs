//! Puts new answers into the text of a file. Only their own bytes change, so the layout stays and a second run changes
//! nothing.

use std::{collections::BTreeMap, ops::Range};

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::{Revision, condense::condensed};
use crate::corpus::{
    Entry,
    answers::{self, AnswerTable},
    keys::Keys,
    locate,
};

type Edit = (Range<usize>, String);

/// `all` has every case of the file.
pub fn rewritten(text: &str, all: &[&Entry], revised: &[(&Entry, &Revision)]) -> Result<String> {
    let mut by_template = BTreeMap::<_, Vec<&Revision>>::new();
    revised.iter().for_each(|(entry, revision)| by_template.entry(&entry.template).or_default().push(revision));
    let (mut edits, spans) = (Vec::new(), locate::templates(text));
    for (path, revisions) in by_template {
        let span = spans[path.last().and_then(|position| position.parse().ok()).unwrap_or(0)].clone();
        let template = Template { text: &text[span.clone()], value: serde_json::from_str(&text[span.clone()])? };
        let ids: Vec<&str> = all.iter().filter(|it| it.template == *path).map(|it| it.case.id.as_str()).collect();
        let own = template.in_place(&revisions, ids.len()).map_or_else(|| template.in_table(&revisions, &ids), Ok)?;
        edits.extend(own.into_iter().map(|(inner, new)| (span.start + inner.start..span.start + inner.end, new)));
    }
    let (mut new, mut done) = (String::new(), 0);
    edits.sort_by_key(|(span, _)| span.start);
    for (span, replacement) in edits {
        new.extend([
            &text[done..span.start],
            &replacement.replace('\n', if text.contains("\r\n") { "\r\n" } else { "\n" }),
        ]);
        done = span.end;
    }
    Ok(new + &text[done..])
}

/// A case or a grid, as it is written.
struct Template<'a> {
    text: &'a str,
    value: Value,
}

impl Template<'_> {
    /// `None` unless all cells change alike, and each answer is written out where it belongs and not in a variable.
    fn in_place(&self, revisions: &[&Revision], cells: usize) -> Option<Vec<Edit>> {
        let first = revisions[0];
        let is_alike =
            |other: &&Revision| (&other.old, &other.new, &other.source) == (&first.old, &first.new, &first.source);
        if revisions.len() < cells || !revisions.iter().all(is_alike) || self.value.get("answers").is_some() {
            return None;
        }
        let mut edits: Vec<Edit> =
            first.source.iter().map(|source| self.put(&[], "source", &source.as_str().into())).collect();
        for ((slot, old), new) in first.old.iter().zip(first.new.values()).filter(|((_, old), new)| old != new) {
            let (path, holder) = match *slot {
                None => (Vec::new(), &self.value),
                Some(position) => {
                    let steps = self.value["steps"].as_array()?.get(..=position)?;
                    let is_spliced =
                        steps.iter().any(|step| step.as_str().is_some_and(|text| text.starts_with("${...")));
                    (vec!["steps".to_owned(), position.to_string()], steps.last().filter(|_| !is_spliced)?)
                }
            };
            self.patch(&path, holder, "expect", old, new, &mut edits)?;
        }
        edits.iter().all(|(_, text)| !text.contains("${")).then_some(edits)
    }

    /// Changes `key` of the object at `path`, which is written as `holder`.
    fn patch(
        &self,
        path: &[String],
        holder: &Value,
        key: &str,
        old: &Value,
        new: &Value,
        edits: &mut Vec<Edit>,
    ) -> Option<()> {
        let written = holder.as_object()?.get(key).unwrap_or(&Value::Null);
        match (old.as_object(), new.as_object()) {
            (Some(old), Some(new)) if !old.is_empty() && old.keys().all(|key| new.contains_key(key)) => {
                let path = [path, &[key.to_owned()]].concat();
                for (key, new) in new.iter().filter(|(key, new)| old.get(*key) != Some(new)) {
                    self.patch(&path, written, key, old.get(key).unwrap_or(&Value::Null), new, edits)?;
                }
            }
            _ if written.to_string().contains("${") => return None,
            _ => edits.push(self.put(path, key, new)),
        }
        Some(())
    }

    /// The table of `answers`, with a line for each entry. `ids` are those of all cells, revised or not.
    fn in_table(&self, revisions: &[&Revision], ids: &[&str]) -> Result<Vec<Edit>> {
        let written: AnswerTable =
            self.value.get("answers").cloned().map(serde_json::from_value).transpose()?.unwrap_or_default();
        let keys = Keys::new(&written, ids.iter()).map_err(|flaw| anyhow!(flaw.message))?;
        let mut table = AnswerTable::new();
        for &id in ids {
            let key = keys.find(id).map_err(|flaw| anyhow!(flaw.message))?;
            table.insert(id.to_owned(), key.map(|key| written[key].clone()).unwrap_or_default());
        }
        for Revision { case, old, new, source } in revisions {
            let entry = table.entry(case.id.clone()).or_default();
            let changed = new.iter().filter(|(slot, expect)| old.get(slot) != Some(expect));
            entry.extend(changed.map(|(slot, expect)| (answers::key_of(*slot), expect.clone())));
            entry.extend(source.iter().map(|source| ("source".to_owned(), source.as_str().into())));
        }
        let indent = self.indent(&(0..self.text.len())).unwrap_or("  ");
        let line =
            |(id, entry): (String, _)| format!("\n{indent}  {}: {}", Value::from(id), spaced(&Value::Object(entry)));
        let lines: Vec<String> = condensed(table).into_iter().map(line).collect();
        Ok(vec![self.put_text(&[], "answers", format!("{{{}\n{indent}}}", lines.join(",")))])
    }

    fn put(&self, path: &[String], key: &str, value: &Value) -> Edit {
        let (span, text) = self.put_text(path, key, spaced(value));
        let old = &self.text[span.clone()];
        let is_compact = old.contains(',') && !old.contains(", ") && !old.contains('\n');
        (span, if is_compact { value.to_string() } else { text })
    }

    /// Replaces the value of `key` in the object at `path`, or adds the key at its end.
    fn put_text(&self, path: &[String], key: &str, text: String) -> Edit {
        let (object, field) =
            (locate::span(self.text, path), locate::span(self.text, &[path, &[key.to_owned()]].concat()));
        if field != object {
            return (field, text);
        }
        let end = self.text[..object.end - 1].trim_end().len();
        let gap = self.indent(&object).map_or(" ".to_owned(), |indent| format!("\n{indent}"));
        (end..end, format!(",{gap}\"{key}\": {text}"))
    }

    /// The indent of an object's fields, if they start on a line of their own.
    fn indent(&self, object: &Range<usize>) -> Option<&str> {
        let inside = &self.text[object.start + 1..object.end];
        inside[..inside.len() - inside.trim_start().len()].rsplit_once('\n').map(|(_, indent)| indent)
    }
}

/// On one line, with a space after each comma and colon.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| format!("{}: {}", Value::from(key.as_str()), spaced(value));
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        scalar => scalar.to_string(),
    }
}

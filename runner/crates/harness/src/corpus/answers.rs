//! The answers of a case as they are written: in its steps, in a grid's table of `answers`, or not yet at all.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::flaw::Flaw;

/// In place of one answer, it asks `regen` to fill that in.
pub const BLANK: &str = "?";

/// Where an `expect` stands: in the step at this position, or with `None` beside the call.
pub type Slot = Option<usize>;

/// Each `expect` of a case. One that is absent is null.
pub type Expectations = BTreeMap<Slot, Value>;

/// By the id of a cell: `source`, and an `expect` under the key of its slot.
pub type AnswerTable = BTreeMap<String, Map<String, Value>>;

pub fn key_of(slot: Slot) -> String {
    slot.map_or("expect".to_owned(), |position| format!("step {}", position + 1))
}

pub fn expectations(case: &Value) -> Expectations {
    let steps = case["steps"].as_array().into_iter().flatten().enumerate();
    let checks = steps.filter(|(_, step)| ["query", "segments", "race"].iter().any(|op| step["op"] == *op));
    let call = case.get("call").map(|_| (None, case["expect"].clone()));
    checks.map(|(position, step)| (Some(position), step["expect"].clone())).chain(call).collect()
}

/// `slot` must be one that [`expectations`] gave for this case.
pub fn set(case: &mut Value, slot: Slot, expect: Value) {
    match slot {
        Some(position) => case["steps"][position]["expect"] = expect,
        None => case["expect"] = expect,
    }
}

/// Puts one cell's entry of the table in place of what the template says.
pub fn apply(case: &mut Value, mut entry: Map<String, Value>) -> Result<(), Flaw> {
    for slot in expectations(case).into_keys() {
        entry.remove(&key_of(slot)).into_iter().for_each(|expect| set(case, slot, expect));
    }
    entry.remove("source").into_iter().for_each(|source| case["source"] = source);
    entry.keys().next().map_or(Ok(()), |key| Err(Flaw::new(format!("the case has no `{key}` that expects anything"))))
}

pub fn has_blank(value: &Value) -> bool {
    value == BLANK || value.as_object().is_some_and(|fields| fields.values().any(has_blank))
}

/// Whether an answer is missing from an `expect` of this case.
pub fn is_open(case: &Value, slot: Slot, expect: &Value) -> bool {
    let is_query = slot.is_some_and(|position| case["steps"][position]["op"] == "query");
    let is_unanswered = is_query && expect.is_object() && expect.get("rows").or(expect.get("same_as")).is_none();
    expect.is_null() || is_unanswered || has_blank(expect)
}

/// A query that is held against another lists no rows.
pub fn leave_rows_out(case: &mut Value) {
    let steps = case.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten();
    let expects = steps.filter_map(|step| step.get_mut("expect")?.as_object_mut());
    expects.filter(|it| it.contains_key("same_as")).for_each(|it| _ = it.entry("rows").or_insert(json!([])));
}

/// Gives each open `expect` a stand-in, so that the rest of the case can be checked and run. Returns all as they were
/// written, if any was open.
pub fn stand_in(case: &mut Value) -> Option<Expectations> {
    let written = expectations(case);
    let open: Vec<_> = written.iter().filter(|(slot, expect)| is_open(case, **slot, expect)).collect();
    for &(&slot, expect) in &open {
        let mut fields = expect.as_object().cloned().unwrap_or_default();
        fields.retain(|key, value| value != BLANK && key != "or");
        match slot {
            None => fields = Map::from_iter([("refusal".to_owned(), json!(""))]),
            Some(position) if case["steps"][position]["op"] == "query" => {
                if !fields.contains_key("rows") {
                    fields.remove("scores");
                    fields.insert("rows".to_owned(), json!([]));
                }
            }
            Some(position) if case["steps"][position]["op"] == "race" => {
                fields = Map::from_iter([("endings".to_owned(), json!(["last", "first", "refused"]))]);
            }
            Some(_) => drop(fields.insert("disjoint".to_owned(), json!(true))),
        }
        set(case, slot, fields.into());
    }
    (!open.is_empty()).then_some(written)
}

//! Cases that were added or removed, and expected answers that changed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use conformance_spec::{model::Case, wording::count};
use harness::corpus::{self, Corpus};
use serde_json::{Value, json};

use crate::{
    change::{Change, Severity, changed_lines},
    words,
};

/// Expectations that allow a range of answers, or only say when a case applies. One answer can meet two values.
const LENIENT: [&str; 9] = [
    "at_least",
    "refusal",
    "any_of_rows",
    "any_of_types",
    "scored_rows",
    "score",
    "uses",
    "avoids",
    "records_version_of",
];

pub fn compare(old: &Corpus, new: &Corpus) -> Result<Vec<Change>> {
    let kept = old.entries.iter().filter_map(|entry| Some((&entry.case, &new.find(&entry.case.id)?.case)));
    let mut changes = Vec::new();
    for (before, after) in kept.clone().filter(|(before, after)| corpus::digest(before) != corpus::digest(after)) {
        changes.extend(changed(&before.id, &exchanges(before)?, &exchanges(after)?).map(|it| it.touching([after])));
    }
    for (_, after) in
        kept.clone().filter(|(before, after)| !after.needed_proposals().is_subset(&before.needed_proposals()))
    {
        let reason = "it now needs a proposal: no engine without that is graded on it";
        changes.push(Change::new(Severity::Risky, format!("case {}", after.id), reason).touching([after]));
    }
    changes.extend(recited(kept));
    changes.extend(renamed(old, new)?);
    for (from, to, severity, reason) in [
        (old, new, Severity::Risky, "removed: their expected answers are no longer checked"),
        (new, old, Severity::Compatible, "added, with new expected answers"),
    ] {
        let cases = Vec::from_iter(from.entries.iter().map(|entry| &entry.case).filter(|it| to.find(&it.id).is_none()));
        if !cases.is_empty() {
            let ids = cases.iter().map(|case| case.id.clone()).collect();
            changes.push(Change::new(severity, count(cases.len(), "case"), reason).showing(ids).touching(cases));
        }
    }
    Ok(changes)
}

/// A new id must not hide that the same question has another answer.
fn renamed(old: &Corpus, new: &Corpus) -> Result<Vec<Change>> {
    let question =
        |exchanges: &[Exchange]| Value::from_iter(exchanges.iter().map(|it| it.question.clone())).to_string();
    let (mut gone, mut changes) = (BTreeMap::new(), Vec::new());
    for case in old.entries.iter().map(|entry| &entry.case).filter(|case| new.find(&case.id).is_none()) {
        let before = exchanges(case)?;
        gone.insert(question(&before), (&case.id, before));
    }
    for case in new.entries.iter().map(|entry| &entry.case).filter(|case| old.find(&case.id).is_none()) {
        let after = exchanges(case)?;
        let change = gone
            .get(&question(&after))
            .and_then(|(id, before)| changed(&format!("{id}, now {}", case.id), before, &after));
        changes.extend(change.map(|it| it.touching([case])));
    }
    Ok(changes)
}

/// Cases that cite other rules than before. That can take a failure out of the verdict, or put it in.
fn recited<'a>(kept: impl Iterator<Item = (&'a Case, &'a Case)>) -> Vec<Change> {
    let mut by_move = BTreeMap::<_, Vec<&Case>>::new();
    for (before, after) in kept {
        let [was, is] = [before, after].map(|case| case.rules.iter().map(String::as_str).collect::<BTreeSet<_>>());
        if was != is {
            by_move.entry((Vec::from_iter(was), Vec::from_iter(is))).or_default().push(after);
        }
    }
    let change = |((was, is), cases): ((Vec<&str>, Vec<&str>), Vec<&Case>)| {
        let ids = Vec::from_iter(cases.iter().map(|case| case.id.clone()));
        let subject = if let [only] = ids.as_slice() { format!("case {only}") } else { count(ids.len(), "case") };
        let listed = if ids.len() > 1 { ids } else { Vec::new() };
        let evidence = [words::lines(words::diff(&was, &is)), listed].concat();
        Change::new(Severity::Risky, subject, "other rules are cited: a failure now weighs on those")
            .showing(evidence)
            .touching(cases)
    };
    by_move.into_iter().map(change).collect()
}

/// A step or a call, apart from what it expects.
#[derive(PartialEq)]
struct Exchange {
    question: Value,
    answer: Value,
}

/// What a case asks and expects, without the differences that the grading ignores.
fn exchanges(case: &Case) -> Result<Vec<Exchange>> {
    if let Some(call) = &case.call {
        let mut answer = serde_json::to_value(&case.expect)?;
        if let Some(explanation) = answer.get_mut("refusal") {
            *explanation = true.into();
        }
        return Ok(vec![Exchange { question: serde_json::to_value(call)?, answer }]);
    }
    let exchange = |step| {
        let mut question = serde_json::to_value(step)?;
        let mut answer = take(&mut question, "expect").unwrap_or_else(|| json!({}));
        if let Some(must_refuse) = take(&mut question, "must_refuse") {
            answer["must_refuse"] = must_refuse;
        }
        if let Some(types) = take(&mut answer, "target_data_type") {
            answer["any_of_types"] = types;
        }
        if let Some(Value::Array(rows)) = take(&mut answer, "rows") {
            if let Some(Value::Array(scores)) = take(&mut answer, "scores") {
                answer["scored_rows"] = multiset(rows.iter().zip(scores).map(|pair| json!(pair)).collect());
            }
            answer[if question["limit"].is_null() { "rows" } else { "any_of_rows" }] = multiset(rows);
        }
        Ok(Exchange { question, answer })
    };
    case.steps.iter().map(exchange).collect()
}

fn take(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.remove(key)
}

fn multiset(mut items: Vec<Value>) -> Value {
    items.sort_by_cached_key(Value::to_string);
    items.into()
}

fn changed(id: &str, old: &[Exchange], new: &[Exchange]) -> Option<Change> {
    if old == new {
        return None;
    }
    // Answers are comparable only as long as the histories that lead to them are the same.
    let mut comparable = old.iter().zip(new).take_while(|(before, after)| before.question == after.question);
    let is_same_history = old.len() == new.len() && comparable.clone().count() == old.len();
    let (severity, reason) = if comparable.any(|(before, after)| contradicts(&before.answer, &after.answer)) {
        (Severity::Breaking, "the expected answer changed: an implementation that passed now fails")
    } else if is_same_history {
        (Severity::Risky, "the expected answer changed, though one implementation may meet both")
    } else {
        (Severity::Risky, "the case asks something else under the same id")
    };
    Some(Change::new(severity, format!("case {id}"), reason).showing(changed_lines(&lines(old), &lines(new))))
}

/// Whether no answer meets both expectations.
fn contradicts(old: &Value, new: &Value) -> bool {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return old != new };
    let differs = |(key, before): (&String, &Value)| {
        !LENIENT.contains(&key.as_str()) && new.get(key).is_some_and(|after| contradicts(before, after))
    };
    old.contains_key("refusal") != new.contains_key("refusal") || old.iter().any(differs)
}

fn lines(exchanges: &[Exchange]) -> Vec<String> {
    let mut lines = Vec::new();
    for Exchange { question, answer } in exchanges {
        lines.push(question.to_string());
        let asked = conformance_spec::wording::clip(&harness::text::one_line(question), 80);
        lines.extend(
            answer.as_object().into_iter().flatten().map(|(key, value)| format!("{asked} expects {key} {value}")),
        );
    }
    lines
}

//! Checks every golden answer against the reference, and rewrites those that the reference generated.
//!
//! Only the bytes of a changed answer are replaced, so a file keeps its layout, and a second run changes nothing.

use std::{collections::BTreeMap, ops::Range, path::PathBuf};

use anyhow::Result;
use conformance_spec::model::{CallExpectation, Failure, GENERATED, Request, Step};
use serde_json::Value;

use crate::{
    adapter::{Adapter, RequestError},
    corpus::{Corpus, Entry, locate},
    drive::{self, Observation, Parties},
    record::{CaseResult, Outcome, Problem, Symptom},
};

#[derive(Default)]
pub struct Plan {
    pub rewrites: Vec<Rewrite>,
    /// Cases whose answer the reference does not give, and that may not be rewritten.
    pub conflicts: Vec<CaseResult>,
}

pub struct Rewrite {
    pub file: PathBuf,
    pub old: String,
    pub new: String,
}

/// The keys that lead from a case to an answer, what stands there, and the text to put in its place.
struct Edit {
    keys: Vec<String>,
    old: Value,
    new: String,
}

pub fn plan(corpus: &Corpus, reference: &Adapter) -> Result<Plan> {
    let mut parties = Parties::new(reference, None);
    parties.keeps_answers = true;
    let (mut plan, mut by_file) = (Plan::default(), BTreeMap::<&PathBuf, (String, Vec<(Range<usize>, String)>)>::new());
    for entry in &corpus.entries {
        let observed = drive::case(&entry.case, &mut parties);
        if observed.outcome() == Outcome::Pass {
            continue;
        }
        let is_generated = entry.case.source == GENERATED;
        let edits = is_generated.then(|| edits(entry, &observed, &mut parties)).flatten();
        let text = edits.as_ref().map(|_| corpus.text_of(entry)).transpose()?;
        let spans = edits.zip(text.as_ref()).and_then(|(edits, text)| {
            edits.into_iter().map(|edit| place(entry, text, edit)).collect::<Option<Vec<_>>>()
        });
        match spans.zip(text) {
            Some((spans, text)) => by_file.entry(&entry.file).or_insert((text, Vec::new())).1.extend(spans),
            None => plan.conflicts.push(observed.into_result(&entry.case)),
        }
    }
    for (file, (old, mut spans)) in by_file {
        let mut new = old.clone();
        spans.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        spans.into_iter().for_each(|(span, text)| new.replace_range(span, &text));
        plan.rewrites.push(Rewrite { file: file.clone(), old, new });
    }
    Ok(plan)
}

/// `None` if anything is wrong but a call's result or a query's rows.
fn edits(entry: &Entry, observed: &Observation, parties: &mut Parties) -> Option<Vec<Edit>> {
    let Some(call) = entry.case.call.clone() else {
        let edits: Vec<Edit> =
            observed.problems.iter().map(|problem| rows_edit(entry, problem, observed)).collect::<Option<_>>()?;
        return (!edits.is_empty()).then_some(edits);
    };
    let answer = match parties.writer.send("".as_ref(), Request::Call { call }) {
        Ok(Value::Object(fields)) => CallExpectation::Result(fields),
        Err(RequestError::Failed(Failure::Refused(why))) => CallExpectation::Refusal(why),
        _ => return None,
    };
    let (old, new) = (serde_json::to_value(&entry.case.expect).ok()?, serde_json::to_string(&answer).ok()?);
    Some(vec![Edit { keys: vec!["expect".to_owned()], old, new }])
}

fn rows_edit(entry: &Entry, problem: &Problem, observed: &Observation) -> Option<Edit> {
    let position = problem.step.filter(|_| problem.symptom == Symptom::WrongAnswer)? - 1;
    let Step::Query(step) = entry.case.steps.get(position)? else { return None };
    // Under a limit the reference's rows are only one right answer, and scores go with their rows.
    if step.query.limit.is_some() || step.expect.scores.is_some() {
        return None;
    }
    let new = serde_json::to_string(&observed.answers.iter().find(|(step, _)| *step == position + 1)?.1.rows).ok()?;
    let keys = ["steps", &position.to_string(), "expect", "rows"].map(str::to_owned).to_vec();
    Some(Edit { keys, old: step.expect.rows.clone().into(), new })
}

/// `None` unless the answer is written out at that place: a grid or a variable shares it with other cases.
fn place(entry: &Entry, text: &str, edit: Edit) -> Option<(Range<usize>, String)> {
    let span = locate::span(text, &[entry.keys.clone()?, edit.keys].concat());
    (serde_json::from_str::<Value>(&text[span.clone()]).ok()? == edit.old).then_some((span, edit.new))
}

//! What a case would have to expect, for an implementation to pass it. An answer that still holds keeps its spelling.

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::model::{
    Call, CallExpectation, Case, DetailsType, Nearest, Query, SegmentState, Step, Storage, TableState, TextQuery,
    Timeline,
};
use serde_json::{Map, Value, json};

use super::rows;
use crate::{
    compare::{self, Comparison, segments},
    corpus::answers::{BLANK, Expectations, has_blank},
    drive::{self, Observation, Parties, Seen},
    record::Symptom,
};

type Fields = Map<String, Value>;

/// The fields of an `expect` that are part of the question.
const QUESTION: [&str; 4] = ["uses", "in_order", "may_be_refused", "consistent"];

/// Runs the case with queries that give every row which could be right, and keeps their answers.
pub fn observe(case: &Case, parties: &mut Parties) -> Observation {
    let mut wide = case.clone();
    for step in &mut wide.steps {
        if let Step::Query(asked) = step {
            rows::widen(asked);
        }
    }
    (parties.keeps_answers, parties.explains) = (true, true);
    let mut observed = drive::case(&wide, parties);
    if parties.writer.adapter.hello.storage == Storage::Private {
        forget_open_answers(case, &mut observed);
    }
    (parties.keeps_answers, parties.explains) = (false, false);
    observed
}

/// The reference gives one answer where the spec allows several, and that is no answer for others.
fn forget_open_answers(case: &Case, observed: &mut Observation) {
    for (position, step) in case.steps.iter().enumerate() {
        if let Step::Query(asked) = step
            && asked.expect.same_as.is_none()
            && let Some(what) = left_open(&asked.query, &case.steps[..position])
        {
            observed.answers.remove(&Some(position));
            observed.unsupported = Some(format!("the spec does not define {what}; write the rows, or use `same_as`"));
        }
    }
}

/// There the reference's answer is no better than the case's.
pub fn differs_only_where_open(case: &Case, observed: &Observation) -> bool {
    observed.problems.iter().all(|problem| {
        let (step, earlier) = case.steps[..problem.step.unwrap_or_default()].split_last().unzip();
        matches!(step, Some(Step::Query(asked)) if left_open(&asked.query, earlier.unwrap_or_default()).is_some())
    })
}

/// What the answer depends on, and no rule settles.
pub fn left_open(query: &Query, earlier: &[Step]) -> Option<&'static str> {
    let has_tokenizer = |step: &Step| matches!(step.inner(), Step::CreateIndex(it) if !it.tokenizer.is_empty());
    let of_clause = |part: &TextQuery| match part {
        TextQuery::Match(it) if it.max_expansions.is_some() => Some("which terms `max_expansions` keeps"),
        TextQuery::Phrase(it) if it.slop > 0 && it.text.split_whitespace().count() > 2 => {
            Some("slop over several gaps")
        }
        _ => None,
    };
    let sets_probes = |it: &Nearest| !it.approximate && it.options.keys().any(|name| name.ends_with("nprobes"));
    (query.searches_text() && earlier.iter().any(has_tokenizer))
        .then_some("the terms under a `tokenizer`")
        .or(query.nearest.as_ref().is_some_and(sets_probes).then_some("which rows some partitions hold"))
        .or(query.texts().find_map(|text| text.parts().into_iter().find_map(of_clause)))
}

/// With `keeps_given`, only what is missing is filled in.
pub fn expectations(
    case: &Case,
    observed: &Observation,
    old: &Expectations,
    keeps_given: bool,
) -> Result<Expectations> {
    let refresh = |(&slot, old): (&Option<usize>, &Value)| {
        let step = slot.map(|position| (&case.steps[position], &case.steps[..position]));
        let new = match (observed.answers.get(&slot), step) {
            (_, Some((Step::Query(asked), _))) if asked.expect.same_as.is_some() => old.clone(),
            (Some(Seen::Result(_)), _) if old["refusal"] == BLANK => {
                bail!("a refusal is expected, but the call succeeds")
            }
            (Some(Seen::Refusal(why)), _) if old.get("refusal").is_none() && has_blank(old) => {
                bail!("a result is expected, but the call is refused: {why}")
            }
            // A later release may read newer versions.
            (Some(Seen::Result(result)), _) if old.is_null() && matches!(case.call, Some(Call::Ceiling { .. })) => {
                json!({ "at_least": result })
            }
            (Some(Seen::Result(result)), _) => of_result(old, result)?,
            (Some(Seen::Refusal(_)), _) if old["refusal"].as_str().is_some_and(|why| why != BLANK) => old.clone(),
            (Some(Seen::Refusal(why)), _) => json!({ "refusal": why.lines().next() }),
            (Some(Seen::Rows(answer)), Some((Step::Query(asked), earlier))) => {
                let wants_scores = old["scores"] == BLANK && asked.query.searches_text();
                ensure!(
                    !wants_scores || earlier.iter().all(is_fresh),
                    "ANA-6 defines scores only while no row was deleted or changed"
                );
                rows::of_query(old, asked, answer, &Timeline::after(earlier).columns(asked.query.handle.as_deref()))?
            }
            (Some(Seen::Segments(state, before)), Some((Step::Segments(check), _))) => {
                of_segments(old, &facts_of(state, &check.index, before.as_deref()))?
            }
            _ => {
                let raised = observed.problems.iter().find(|problem| problem.symptom != Symptom::WrongAnswer);
                let reasons = [raised.map(|it| &it.message), observed.error.as_ref(), observed.unsupported.as_ref()];
                match reasons.into_iter().flatten().next() {
                    Some(reason) => bail!("{reason}"),
                    // The index was only attempted, or the query may be refused, and the check does not apply.
                    None if holds_an_answer(old) => old.clone(),
                    None if old["may_be_refused"] == true => bail!("the query is refused, so give its rows yourself"),
                    None => bail!("the index was never built, so nothing can be said of its segments"),
                }
            }
        };
        Ok((slot, if keeps_given { with_given(old, new) } else { new }))
    };
    old.iter().map(refresh).collect()
}

fn is_fresh(step: &Step) -> bool {
    let is_change = matches!(step.inner(), Step::Delete(_) | Step::Update(_) | Step::MergeInsert(_));
    !is_change && !matches!(step.inner(), Step::RewriteColumns(_) | Step::ReplaceData(_) | Step::Overlay(_))
}

/// Whether an `expect` has any answer of the author's.
pub fn holds_an_answer(expect: &Value) -> bool {
    match expect {
        Value::Object(fields) => fields
            .iter()
            .any(|(key, value)| !QUESTION.contains(&key.as_str()) && (value.is_null() || holds_an_answer(value))),
        other => !other.is_null() && other != BLANK,
    }
}

fn with_given(old: &Value, mut new: Value) -> Value {
    match old {
        Value::Object(fields) if new.is_object() => {
            for (key, given) in fields.iter().filter(|(_, given)| *given != BLANK) {
                new[key] = if given.is_object() { with_given(given, new[key].take()) } else { given.clone() };
            }
            new
        }
        given if holds_an_answer(given) => given.clone(),
        _ => new,
    }
}

fn of_result(old: &Value, result: &Value) -> Result<Value> {
    let found = result.as_object().context("the result is no object")?;
    for (kind, expectation) in
        [("result", CallExpectation::Result as fn(_) -> _), ("at_least", CallExpectation::AtLeast)]
    {
        if let Some(named) = old[kind].as_object() {
            return Ok(json!({ kind: project(named, found, expectation)? }));
        }
    }
    ensure!(!found.is_empty(), "the result has no field to expect");
    Ok(json!({ "result": found }))
}

/// The fields that the case names, with the values that were found.
fn project(named: &Fields, found: &Fields, expectation: fn(Fields) -> CallExpectation) -> Result<Fields> {
    let field = |(key, old): (&String, &Value)| {
        let alone = expectation(Fields::from_iter([(key.clone(), old.clone())]));
        let new = found.get(key).with_context(|| format!("the result has no `{key}`"))?;
        let value = match (old, new) {
            _ if compare::call::compare(&alone, &json!(found)) == Comparison::Agrees => old.clone(),
            (Value::Object(named), Value::Object(found)) if !named.is_empty() => {
                project(named, found, expectation)?.into()
            }
            _ => new.clone(),
        };
        Ok((key.clone(), value))
    };
    named.iter().map(field).collect()
}

fn of_segments(old: &Value, facts: &Fields) -> Result<Value> {
    let Some(named) = old.as_object() else { return Ok(facts.clone().into()) };
    let field = |(key, given): (&String, &Value)| {
        let sorted = |numbers: &Value| serde_json::from_value::<std::collections::BTreeSet<i64>>(numbers.clone()).ok();
        let value = match facts.get(key) {
            None if given == BLANK => bail!("the segments have no one `{key}`"),
            Some(found) if key == "covered" && sorted(found) == sorted(given) => given,
            Some(found)
                if key == "target_data_type"
                    && sorted(found).zip(sorted(given)).is_some_and(|(a, b)| a.is_subset(&b)) =>
            {
                given
            }
            Some(found) if *given != false => found,
            _ => given,
        };
        Ok((key.clone(), value.clone()))
    };
    named.iter().map(field).collect::<Result<Fields>>().map(Value::Object)
}

/// All that a `segments` step can say of an index and that is so.
fn facts_of(state: &TableState, index: &str, before: Option<&[SegmentState]>) -> Fields {
    let all = segments::of_index(state, index);
    let owners = |id: &u32| all.iter().filter(|segment| segment.coverage.contains(id)).count();
    let fragments = || state.fragments.iter().map(|fragment| fragment.id);
    let agreed = |fact: &dyn Fn(&SegmentState) -> Value| {
        let first = all.first().map(fact);
        first.filter(|first| all.iter().all(|segment| fact(segment) == *first)).unwrap_or_default()
    };
    let type_of = |url: &str| DetailsType::ALL.iter().find(|known| segments::names(url, **known));
    let json_of = segments::json_details;
    let mut recorded: Vec<i32> = all.iter().filter_map(json_of).map(|details| details.target_data_type).collect();
    recorded.sort_unstable();
    recorded.dedup();
    let is_there = |old: &SegmentState| {
        all.iter().any(|now| (&now.uuid, now.version, &now.details) == (&old.uuid, old.version, &old.details))
    };
    let is_gone = |old: &SegmentState| all.iter().all(|now| now.uuid != old.uuid);
    let earlier = |holds: &dyn Fn(&SegmentState) -> bool| {
        before.is_some_and(|before| !before.is_empty() && before.iter().all(holds))
    };
    let trained_type = agreed(&|segment| json!(json_of(segment).and(segment.trained_type)));
    let facts = [
        ("count", json!(all.len())),
        ("covered", fragments().filter(|id| owners(id) > 0).collect()),
        ("disjoint", json!(fragments().all(|id| owners(&id) < 2))),
        ("type", agreed(&|segment| json!(segment.details.as_ref().and_then(|details| type_of(&details.type_url))))),
        ("path", agreed(&|segment| json!(json_of(segment).map(|details| details.path)))),
        ("target", agreed(&|segment| json!(json_of(segment).and_then(|it| type_of(&it.target_details?.type_url))))),
        ("target_data_type", json!((!recorded.is_empty()).then_some(recorded))),
        ("one_trained_type", json!(!trained_type.is_null())),
        ("trained_type", trained_type),
        ("kept", json!(earlier(&is_there))),
        ("rewritten", json!(earlier(&is_gone))),
    ];
    facts
        .into_iter()
        .filter(|(_, fact)| !fact.is_null() && *fact != false)
        .map(|(key, fact)| (key.to_owned(), fact))
        .collect()
}

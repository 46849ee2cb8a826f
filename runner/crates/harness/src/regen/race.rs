//! The answers of a case with a `race`. They come from its serial orders, each run by one writer, and so owe nothing to
//! how any implementation resolves conflicts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use conformance_spec::model::{Case, Ending, Step};
use serde_json::{Value, json};

use super::refresh;
use crate::{
    compare::segments,
    corpus::{
        answers::{BLANK, Expectations},
        race::serial_orders,
    },
    drive::{Observation, Parties, Seen},
    record::Symptom,
};

/// The `race` is at position `race`. With `keeps_given`, only what is missing is filled in.
pub fn expectations(
    case: &Case,
    race: usize,
    old: &Expectations,
    keeps_given: bool,
    parties: &mut Parties,
) -> Result<Expectations> {
    let (mut new, mut by_ending) = (Expectations::new(), BTreeMap::new());
    for (ending, steps) in serial_orders(&case.steps, race)? {
        let serial = Case::of_steps(&case.id, steps);
        let observed = refresh::observe(&serial, parties);
        if ending == Ending::Refused {
            let earlier = old.range(..Some(race)).map(|(slot, expect)| (*slot, expect.clone())).collect();
            new = refresh::expectations(&serial, &observed, &earlier, keeps_given)?;
        } else if is_impossible(&observed, &serial.steps[..=race]) {
            continue;
        }
        let asked = |(&slot, expect): (&Option<usize>, &Value)| {
            let state = observed.answers.get(&slot).zip(slot.map(|position| &case.steps[position]));
            (slot, question(expect, ending, state))
        };
        let later = old.range(Some(race + 1)..).map(asked).collect();
        let answers = refresh::expectations(&serial, &observed, &later, keeps_given);
        by_ending.insert(ending, answers.with_context(|| format!("if the race ends `{ending}`"))?);
    }
    new.insert(Some(race), json!({ "endings": by_ending.keys().collect::<Vec<_>>() }));
    for slot in old.range(Some(race + 1)..).map(|(slot, _)| slot) {
        let answers: Vec<(&Ending, &Value)> = by_ending.iter().map(|(ending, all)| (ending, &all[slot])).collect();
        let mut usual = answers.first().context("the race has no ending")?.1.clone();
        let or: BTreeMap<&Ending, &Value> = answers.into_iter().filter(|(_, answer)| **answer != usual).collect();
        if !or.is_empty() {
            usual["or"] = json!(or);
        }
        new.insert(*slot, usual);
    }
    Ok(new)
}

/// Whether one of these writes is refused where the order puts it.
fn is_impossible(observed: &Observation, steps: &[Step]) -> bool {
    let refused = observed.problems.iter().filter(|problem| problem.symptom == Symptom::Refusal);
    refused.filter_map(|problem| steps.get(problem.step? - 1)).any(|step| step.inner().is_write())
}

/// What the case asks for one ending. How many segments a race leaves is the implementation's choice, so unless the
/// author asks for more, a `segments` step says only whether the index is there and sound.
fn question(expect: &Value, ending: Ending, seen: Option<(&Seen, &Step)>) -> Value {
    let mut asked = expect["or"].get(ending.to_string()).unwrap_or(expect).clone();
    asked.as_object_mut().map(|fields| fields.remove("or"));
    match seen {
        Some((Seen::Segments(state, _), Step::Segments(check))) => {
            match segments::of_index(state, &check.index).is_empty() {
                true => json!({ "count": 0 }),
                false if asked.is_null() || asked == BLANK || asked == json!({ "count": 0 }) => {
                    json!({ "disjoint": true })
                }
                false => asked,
            }
        }
        _ => asked,
    }
}

//! From the cells of one template to checked cases.

use conformance_spec::model::Case;
use serde_json::{Map, Value};

use super::{
    answers::{self, AnswerTable, Expectations},
    cores,
    flaw::{Flaw, typed},
    grid::{Expander, Variables},
    keys::Keys,
    validate::{self, Checks},
};
use crate::weight;

/// So many cells are expanded before their weight is added up.
pub const BATCH: usize = 256;
/// A heavier cell waits for its turn, so that a batch cannot take a file far past its limit.
const MAX_EARLY_WEIGHT: usize = 256 << 10;

/// A case, and its answers as they are written if some is missing.
pub type Expanded = (Case, Option<Expectations>);

pub struct Template<'a> {
    pub value: &'a Value,
    pub table: &'a AnswerTable,
    pub keys: Keys<'a>,
}

impl Template<'_> {
    /// Uses all cores, yet gives the cases and the first flaw that one core would.
    pub fn expand(&self, batch: &[Variables], checks: Checks, file: &mut Expander) -> Result<Vec<Expanded>, Flaw> {
        let Checks { is_rule, sql, takes_drafts, is_proven } = checks;
        let early = cores::attempt(batch, |variables| {
            let mut own = Expander::within(MAX_EARLY_WEIGHT);
            // `is_rule` cannot be shared between threads, so it is asked below.
            let checks = Checks { is_rule: &|_| true, sql, takes_drafts, is_proven };
            Some((self.cell(variables, checks, &mut own).ok()?, own))
        });
        let in_turn = |(variables, early): (&Variables, Option<(Expanded, Expander)>)| match early {
            Some((cell, own)) if cell.0.rules.iter().all(|id| is_rule(id)) && file.absorb(&own) => Ok(cell),
            _ => self.cell(variables, checks, file),
        };
        batch.iter().zip(early).map(in_turn).collect()
    }

    fn cell(&self, variables: &Variables, checks: Checks, expander: &mut Expander) -> Result<Expanded, Flaw> {
        let mut filled = expander.expand(self.value, variables).map_err(Flaw::new)?;
        let key = filled["id"].as_str().map_or(Ok(None), |id| self.keys.find(id));
        if let Some(key) = key.map_err(|flaw| flaw.under("answers"))? {
            answer(&mut filled, key, &self.table[key], expander).map_err(|flaw| flaw.under(key).under("answers"))?;
        }
        let draft = checks.takes_drafts.then(|| answers::stand_in(&mut filled)).flatten();
        let case = checked(&filled, checks, expander).map_err(|flaw| {
            if variables.is_empty() {
                return flaw;
            }
            // Positions in the expanded case need not be those in the file, so point at the template.
            Flaw::new(format!("in {}, {}: {}", filled["id"], flaw.path.join("."), flaw.message))
        })?;
        Ok((case, draft))
    }
}

fn answer(case: &mut Value, key: &str, entry: &Map<String, Value>, expander: &mut Expander) -> Result<(), Flaw> {
    if case["id"] == key {
        return answers::apply(case, entry.clone());
    }
    // Like a variable, one such entry is copied into many cells.
    let copy = entry.iter().map(|(slot, expect)| Ok((slot.clone(), expander.copy(expect)?)));
    answers::apply(case, copy.collect::<anyhow::Result<_>>().map_err(Flaw::new)?)
        .map_err(|flaw| Flaw { message: format!("in {}, {}", case["id"], flaw.message), ..flaw })
}

fn checked(value: &Value, checks: Checks, expander: &mut Expander) -> Result<Case, Flaw> {
    if checks.is_proven {
        return typed(value);
    }
    if !weight::has_light_texts(value) {
        let most = weight::MAX_DOCUMENT >> 20;
        return Err(Flaw::new(format!("a text holds so many values that it would take more than {most} MiB as JSON")));
    }
    for (position, step) in value["steps"].as_array().into_iter().flatten().enumerate() {
        expander.charge_series(step).map_err(|cause| Flaw::new(cause).under(position).under("steps"))?;
    }
    let checked = typed(value).and_then(|case| validate::case(&case, checks).map(|()| case));
    checked.map_err(|flaw| {
        let is_open = answers::expectations(value).iter().any(|(slot, expect)| answers::is_open(value, *slot, expect));
        let hint = if is_open { "; `regen` fills in an answer that is missing" } else { "" };
        Flaw { message: flaw.message + hint, ..flaw }
    })
}

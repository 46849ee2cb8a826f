//! From the cells of one template to checked cases.

use std::sync::Mutex;

use conformance_spec::model::Case;
use engines::size::Size;
use rayon::prelude::*;
use serde_json::{Map, Value};

use super::{
    answers::{self, AnswerTable, Expectations},
    flaw::{Flaw, typed},
    grid::{Expander, MAX_CASE, Variables},
    keys::Keys,
    validate::{self, Checks},
};

/// So many cells are expanded together.
pub const BATCH: usize = 256;
/// SQL is parsed recursively, so a worker needs as much stack as the main thread.
pub const STACK_BYTES: usize = 8 << 20;

/// A case, and its answers as they are written if some is missing.
pub type Expanded = (Case, Option<Expectations>);

pub struct Template<'a> {
    pub value: &'a Value,
    pub table: &'a AnswerTable,
    pub keys: Keys<'a>,
}

impl Template<'_> {
    /// Uses all cores, and gives the flaw of the first cell that has one.
    pub fn expand(&self, batch: &[Variables], checks: Checks, file: &Mutex<Size>) -> Result<Vec<Expanded>, Flaw> {
        let cell = |variables| {
            let mut expander = Expander::default();
            let cell = self.cell(variables, checks, &mut expander)?;
            expander.finish(file).map(|()| cell).map_err(Flaw::new)
        };
        // It fails if the pool is there already.
        let _ = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build_global();
        Vec::from_par_iter(batch.par_iter().map(cell)).into_iter().collect()
    }

    fn cell(&self, variables: &Variables, checks: Checks, expander: &mut Expander) -> Result<Expanded, Flaw> {
        let mut filled = expander.expand(self.value, variables).map_err(Flaw::new)?;
        let key = filled["id"].as_str().map_or(Ok(None), |id| self.keys.find(id));
        if let Some(key) = key.map_err(|flaw| flaw.under("answers"))? {
            answer(&mut filled, key, &self.table[key], expander).map_err(|flaw| flaw.under(key).under("answers"))?;
        }
        let draft = checks.takes_drafts.then(|| answers::stand_in(&mut filled)).flatten();
        answers::leave_rows_out(&mut filled);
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
    check_texts(value).map_err(Flaw::new)?;
    for (position, step) in value["steps"].as_array().into_iter().flatten().enumerate() {
        expander.charge_series(step).map_err(|cause| Flaw::new(cause).under(position).under("steps"))?;
    }
    let checked =
        typed(value).and_then(|case| validate::case(&case, checks).and(validate::labels(&case)).map(|()| case));
    checked.map_err(|flaw| {
        let is_open = answers::expectations(value).iter().any(|(slot, expect)| answers::is_open(value, *slot, expect));
        let hint = if is_open { "; `regen` fills in an answer that is missing" } else { "" };
        Flaw { message: flaw.message + hint, ..flaw }
    })
}

/// A text may be a JSON document, which is parsed in its turn.
fn check_texts(value: &Value) -> anyhow::Result<()> {
    match value {
        Value::String(text) => Size::of_text(text.as_bytes()).check(MAX_CASE, "a text has"),
        Value::Array(items) => items.iter().try_for_each(check_texts),
        Value::Object(fields) => fields.values().try_for_each(check_texts),
        _ => Ok(()),
    }
}

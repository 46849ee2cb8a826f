//! Histories with fewer steps.

use conformance_spec::model::{Query, QueryStep, Step, columns_after};

use super::{changed, without};
use crate::{oracle, trial::without_queries};

/// Earlier queries matter only where they fill a cache.
pub fn one_query(steps: &[Step]) -> Vec<Vec<Step>> {
    let Some((last, before)) = steps.split_last() else { return Vec::new() };
    let plain = [without_queries(before), vec![last.clone()]].concat();
    if plain.len() < steps.len() { vec![plain] } else { Vec::new() }
}

/// The history from the last step that made the table anew.
pub fn last_table(steps: &[Step]) -> Vec<Vec<Step>> {
    let from = |(position, step): (usize, &Step)| match step {
        Step::Overwrite(create) | Step::Recreate(create) => {
            Some([&[Step::Create(create.clone())], &steps[position + 1..]].concat())
        }
        _ => None,
    };
    steps.iter().enumerate().rev().filter_map(from).take(1).collect()
}

/// The same writes on the table itself, one after the other.
pub fn one_writer(steps: &[Step]) -> Vec<Vec<Step>> {
    let plain = |step: &Step| match step.inner() {
        Step::Open(_) | Step::Branch(_) | Step::Clone(_) => None,
        Step::Query(asked) => Some(Step::Query(changed(asked, |asked| asked.query.handle = None))),
        other => Some(other.clone().through(None)),
    };
    let plain: Vec<Step> = steps.iter().filter_map(plain).collect();
    if plain.len() < steps.len() { vec![plain] } else { Vec::new() }
}

/// Writes may only have brought the rows that matter. This starts from those rows, and keeps the builds and the query.
pub fn fresh_table(steps: &[Step]) -> Vec<Vec<Step>> {
    let [Step::Create(create), middle @ .., last] = steps else { return Vec::new() };
    let builds: Vec<Step> = middle.iter().filter(|step| matches!(step, Step::CreateIndex(_))).cloned().collect();
    let columns = columns_after(steps);
    let everything = asking(|query| query.select = columns.iter().map(|column| column.name.clone()).collect());
    match oracle::answered([&steps[..steps.len() - 1], &[everything]].concat()).pop() {
        Some(Step::Query(all)) if builds.len() < middle.len() => {
            let table =
                Step::Create(changed(create, |create| (create.columns, create.rows) = (columns, all.expect.rows)));
            vec![[&[table], builds.as_slice(), std::slice::from_ref(last)].concat()]
        }
        _ => Vec::new(),
    }
}

/// A write may have touched the wrong rows only because its filter finds them.
pub fn write_as_query(steps: &[Step]) -> Vec<Vec<Step>> {
    let ending_at = |(position, step): (usize, &Step)| {
        let filter = match step {
            Step::Delete(delete) => Some(delete.filter.clone()),
            Step::Update(update) => update.filter.clone(),
            _ => return None,
        };
        Some([&steps[..position], &[asking(|query| query.filter = filter)]].concat())
    };
    steps.iter().enumerate().filter_map(ending_at).collect()
}

fn asking(edit: impl FnOnce(&mut Query)) -> Step {
    Step::Query(QueryStep::new(changed(&Query::default(), edit)))
}

pub fn fewer_steps(steps: &[Step]) -> Vec<Vec<Step>> {
    (1..steps.len().saturating_sub(1)).rev().map(|position| without(steps, position)).collect()
}

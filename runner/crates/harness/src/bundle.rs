//! Real tables with their queries and right answers, for an implementation that only reads.

use std::{fs, path::Path};

use conformance_spec::model::{Case, Query, QueryStep, Step, TableVector, columns_after};

use crate::{
    drive::{self, Observation, Parties},
    record::Symptom,
};

/// Writes the table as it is at each run of queries in `case`, under `folder`. `name` starts the tables' names.
///
/// The observation is about the writing alone. It is unsupported if some table could not be written as the case asks.
pub fn write(case: &Case, folder: &Path, name: &str, parties: &mut Parties) -> (Vec<TableVector>, Observation) {
    if let Some(name) = case.needed_proposals().first() {
        let mut left_out = Observation::default();
        left_out.unsupported = Some(format!("`{name}` is not in the spec, so no rule binds a reader"));
        return (Vec::new(), left_out);
    }
    let is_query = |step: &Step| matches!(step, Step::Query(_));
    let (mut vectors, mut end) = (Vec::new(), 0);
    for run in case.steps.chunk_by(|a, b| is_query(a) == is_query(b)) {
        end += run.len();
        let queries: Vec<QueryStep> = run.iter().filter_map(standing_alone).collect();
        if queries.is_empty() {
            continue;
        }
        let table = format!("{name}-step-{}.lance", end - run.len() + 1);
        match write_table(&case.steps[..end], &queries, &folder.join(&table), parties) {
            Ok(writer_passes) => {
                let writer = parties.writer.adapter.release().to_string();
                let mut vector = TableVector::new(case, table, writer, writer_passes);
                (vector.columns, vector.queries) = (columns_after(&case.steps[..end]), queries);
                vectors.push(vector);
            }
            Err(observed) => {
                // The writer may have stopped before it made the folder.
                let _ = fs::remove_dir_all(folder.join(&table));
                return (vectors, *observed);
            }
        }
    }
    (vectors, Observation::default())
}

/// A query without what it expects in relation to an earlier one. `None` if its answer is not that of the newest version
/// alone, but depends on a handle, on another answer or on how a race ended.
fn standing_alone(step: &Step) -> Option<QueryStep> {
    let Step::Query(mut asked) = step.clone() else { return None };
    (asked.query.handle.is_none() && asked.expect.or.is_empty() && asked.expect.same_as.is_none()).then_some(())?;
    let still_used = std::mem::take(&mut asked.expect.still_uses);
    asked.expect.uses.extend(still_used);
    (asked.expect.same_scores, asked.expect.consistent) = (false, false);
    Some(asked)
}

/// Returns whether the writer passes the steps. Its wrong answer through an index is no reason to leave the table out,
/// but wrong rows in a scan are: no reader could then give the right answer.
fn write_table(
    history: &[Step],
    queries: &[QueryStep],
    table: &Path,
    parties: &mut Parties,
) -> Result<bool, Box<Observation>> {
    let mut steps = history.to_vec();
    let has_metric = history.iter().any(|step| matches!(step.inner(), Step::CreateIndex(it) if it.metric.is_some()));
    let needs_index = |query: &Query| {
        query.searches_text()
            || query.fast_search
            || query.duplicates.is_some()
            || query.nearest.as_ref().is_some_and(|it| has_metric && it.metric.is_none())
    };
    for asked in queries.iter().filter(|asked| !needs_index(&asked.query) && !asked.expect.may_be_refused) {
        let mut scan = QueryStep::new(asked.query.clone());
        (scan.query.scan, scan.expect.rows) = (true, asked.expect.rows.clone());
        (scan.query.route, scan.query.options) = Default::default();
        steps.push(Step::Query(scan));
    }
    for step in &mut steps {
        // Whether the writer's own reader uses the index says nothing about the table.
        if let Step::Query(asked) = step {
            asked.expect.uses.clear();
        }
    }
    let observed = drive::play(&steps, &steps, parties, table);
    let spoils_table = observed.problems.iter().find(|problem| {
        let step = problem.step.and_then(|number| history.get(number - 1));
        match step {
            Some(Step::Query(_)) => {
                !matches!(problem.symptom, Symptom::WrongAnswer | Symptom::Refusal | Symptom::Panic)
            }
            Some(Step::Segments(_) | Step::Layout(_)) => false,
            _ => true,
        }
    });
    let mut left_out = Observation::default();
    left_out.unsupported = spoils_table
        .map(|_| "the writer fails a write, or a scan of its own table".to_owned())
        .or(observed.unsupported);
    (left_out.error, left_out.stopped) = (observed.error, observed.stopped);
    if left_out.unsupported.is_some() || left_out.error.is_some() || left_out.stopped.is_some() {
        return Err(Box::new(left_out));
    }
    Ok(observed.problems.is_empty())
}

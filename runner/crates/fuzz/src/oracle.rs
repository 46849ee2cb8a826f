//! Takes the right answers to a history's queries from the reference.

use conformance_spec::model::{Answer, Engine, Query, QueryExpectation, Request, Row, Step};
use reference_impl::Reference;

/// The history with its expectations filled in. Steps that the reference refuses are left out, and so are queries
/// that have no one right answer.
pub fn answered(steps: Vec<Step>) -> Vec<Step> {
    let mut reference = Reference::default();
    let answer = |mut step: Step| {
        match &mut step {
            Step::Query(asked) => {
                asked.expect = QueryExpectation::default();
                asked.expect.rows = rows(&mut reference, &asked.query)?;
            }
            write => drop(reference.handle("", write.write_request()?).ok()?),
        }
        Some(step)
    };
    steps.into_iter().filter_map(answer).collect()
}

fn rows(reference: &mut Reference, query: &Query) -> Option<Vec<Row>> {
    // Any rows may fill a limit. Full-text scores depend on history, so that holds for `match` too.
    let mut whole = query.clone();
    whole.limit = None;
    whole.nearest.iter_mut().for_each(|nearest| nearest.k += 1);
    let result = reference.handle("", Request::Query { query: whole, explain: false }).ok()?;
    let Answer { mut rows, scores, .. } = serde_json::from_value(result).ok()?;
    if let Some((nearest, distances)) = query.nearest.as_ref().zip(scores) {
        let cuts_a_tie = distances.len() > nearest.k && distances[nearest.k - 1] == distances[nearest.k];
        rows.truncate(nearest.k);
        return (!cuts_a_tie).then_some(rows);
    }
    Some(rows)
}

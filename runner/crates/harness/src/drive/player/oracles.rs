//! Holds an engine to its own answers: to an earlier one, and to those of the same search in another form.

use conformance_spec::model::{Answer, Query, QueryExpectation, QueryStep, Request, Step};
use engines::RequestError;

use super::Player;
use crate::compare::{self, Comparison, alike::Alike};

/// So many neighbours stand for a search with no limit.
const ALL_NEIGHBOURS: usize = 1000;

impl Player<'_, '_> {
    /// The first answer under a label is the golden one of all later ones.
    pub(super) fn against_label(
        &mut self,
        label: &str,
        QueryStep { query, expect, .. }: &QueryStep,
        answer: &Answer,
        previous: Option<&Answer>,
    ) -> Comparison {
        let columns = &self.timeline.columns(query.handle.as_deref());
        let is_first = !self.memory.labelled.contains_key(label);
        let first = self.memory.labelled.entry(label.to_owned()).or_insert_with(|| answer.clone());
        let mut rows = QueryExpectation { rows: first.rows.clone(), same_scores: false, ..expect.clone() };
        if let Some([sure, found]) = (Alike { query, columns }).without_last_ties([first, answer])
            && sure.len() == found.len()
            && sure.iter().all(|row| found.contains(row))
        {
            rows.rows.clone_from(&answer.rows);
        }
        let found = compare::rows::compare(query, &rows, columns, answer, previous);
        let scores = expect.same_scores.then(|| Alike { query, columns }.has_scores_of(answer, first, "there"));
        let found = found.and(scores.unwrap_or(Comparison::Agrees));
        if is_first { found } else { found.because(&format!("against the first answer under `{label}`")) }
    }

    /// A search is best first, a limit is a part of the whole, and a search under a filter is the filtered search.
    pub(super) fn against_itself(
        &mut self,
        step: &Step,
        query: &Query,
        answer: &Answer,
    ) -> Result<Comparison, RequestError> {
        let columns = &self.timeline.columns(query.handle.as_deref());
        let (alike, mut wide) = (Alike { query, columns }, query.clone());
        let mut found = alike.is_best_first(answer);
        // Here the number of rows that are asked for decides which rows take part.
        if query.is_approximate() || query.hybrid.is_some() || (query.postfilter && query.nearest.is_some()) {
            return Ok(found);
        }
        (wide.limit, wide.offset) = (None, None);
        wide.nearest.iter_mut().for_each(|nearest| nearest.k = nearest.k.max(ALL_NEIGHBOURS));
        let mut ask = |query: &Query| self.ask(step, Request::Query { query: query.clone(), explain: false });
        let whole = if wide == *query { answer.clone() } else { ask(&wide)? };
        found = found.and(alike.is_part_of(answer, &whole));
        let Some(filter) = wide.filter.take() else { return Ok(found) };
        let (unfiltered, mut plain) = (ask(&wide)?, Query::default());
        if wide.nearest.is_some_and(|nearest| unfiltered.rows.len() >= nearest.k) {
            return Ok(found);
        }
        (plain.select, plain.handle) = (wide.select, wide.handle);
        let all = ask(&plain)?;
        plain.filter = Some(filter);
        Ok(found.and(alike.is_filtered(&whole, [&unfiltered, &ask(&plain)?, &all])))
    }
}

//! Queries: a filter, then ranking by text or by distance, then the page (QRY-6, SEA-7).

use conformance_spec::model::{Answer, Query};

use super::{Table, room, search::Search};
use crate::{Failure, Result, rules::ownership::Hit};

/// So many are too large for any reply, and the rest need not be counted.
const MAX_CELLS: usize = 2 << 20;

impl Table {
    pub fn query(&self, query: &Query) -> Result<Answer> {
        let (rules, mut search) = (&self.rules, Search::new(self));
        let select = if query.count { Vec::new() } else { self.schema.ids(&query.select)? };
        search.use_indexes = !query.scan;
        let truths = query.filter.as_ref().map(|sql| self.filter(sql)).transpose()?;
        let truths = truths.map(|filter| search.evaluate(&filter));
        let passes = |position: usize| truths.as_ref().map(|truths| truths[position] == Some(true));
        let (offset, limit) = (query.offset.unwrap_or(0), query.limit.unwrap_or(usize::MAX));

        let (positions, scores) = match self.hits(&mut search, query)? {
            Some(mut hits) => {
                hits.retain(|hit| passes(hit.row as usize).unwrap_or(true));
                let (top_k, k) = match &query.nearest {
                    Some(nearest) if nearest.approximate => (rules.approximate_top_k, nearest.k),
                    nearest => (rules.top_k, nearest.as_ref().map_or(usize::MAX, |nearest| nearest.k)),
                };
                let best = |n: usize| top_k(hits.clone(), n.min(k));
                let page = (rules.page)(&best, offset, limit);
                // A text hit's distance is its negated score, so that the best sorts first.
                let score = |hit: &Hit| if query.nearest.is_some() { hit.distance } else { -hit.distance } as f32;
                (page.iter().map(|hit| hit.row as usize).collect(), Some(page.iter().map(score).collect()))
            }
            None => {
                let is_selected = |position: usize| passes(position).unwrap_or(search.rows[position].is_live());
                let all = (0..search.rows.len()).collect();
                let first = (rules.filter_and_limit)(all, &is_selected, offset.saturating_add(limit));
                (first.into_iter().skip(offset).collect::<Vec<usize>>(), None)
            }
        };
        let cells = positions.iter().flat_map(|&position| select.iter().map(move |&column| (position, column)));
        let value = |position: usize, column| self.value(search.rows[position], column);
        self.make_room(cells.take(MAX_CELLS).map(|(position, column)| room::of_value(&value(position, column))).sum())?;
        let row = |position: usize| select.iter().map(|&column| value(position, column).to_cell()).collect();
        let (rows, scores) = match query.count {
            true => (vec![vec![positions.len().into()]], None),
            false => (positions.into_iter().map(row).collect(), scores),
        };
        Ok(Answer { rows, scores, indexes_used: Some(search.indexes_used.into_iter().collect()) })
    }

    /// `None` for a query that does not rank.
    fn hits(&self, search: &mut Search, query: &Query) -> Result<Option<Vec<Hit>>> {
        match (&query.text_match, &query.phrase, &query.nearest) {
            (None, None, None) => Ok(None),
            (Some(text_match), None, None) => self.text_hits(search, text_match, false).map(Some),
            (None, Some(phrase), None) => self.text_hits(search, &phrase.all_terms(), true).map(Some),
            (None, None, Some(nearest)) => self.vector_hits(search, nearest).map(Some),
            _ => Err(Failure::Unsupported("more than one of match, phrase and nearest".to_owned())),
        }
    }
}

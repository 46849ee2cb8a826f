//! Queries: a filter, then ranking by text or by distance, then the page (QRY-6, SEA-7).

use conformance_spec::model::{Answer, Query};

use super::{Table, room, search::Search};
use crate::{Failure, Result, rules::ownership::Hit, undefined};

/// So many are too large for any reply, and the rest need not be counted.
const MAX_CELLS: usize = 2 << 20;

impl Table {
    pub fn query(&self, query: &Query) -> Result<Answer> {
        let (rules, mut search) = (&self.rules, Search::new(self));
        let select = if query.count { Vec::new() } else { self.schema.ids(&query.select)? };
        search.use_indexes = !query.scan;
        let truths = query.filter.as_ref().map(|sql| self.filter(sql)).transpose()?;
        let truths = truths.map(|filter| search.evaluate(&filter));
        search.is_fast = query.fast_search;
        let fragments = Vec::from_iter(search.rows.iter().map(|row| row.fragment.id));
        let is_in_scope = |position: usize| (rules.is_in_scope)(fragments[position], query.fragments.as_deref());
        let passes = |position: usize| truths.as_ref().map(|truths| (rules.selects)(truths[position], query.route));
        let is_wanted = |hit: &Hit| passes(hit.row as usize).unwrap_or(true);
        let is_ranked = |hit: &Hit| is_in_scope(hit.row as usize) && (query.postfilter || is_wanted(hit));
        let (offset, limit) = (query.offset.unwrap_or(0), query.limit.unwrap_or(usize::MAX));

        let twins = query.duplicates.as_ref().map(|asked| self.duplicates(&mut search, asked)).transpose()?;
        let (positions, scores) = match self.hits(&mut search, query, &is_ranked)? {
            Some(mut hits) => {
                hits.retain(is_ranked);
                let (top_k, k) = match &query.nearest {
                    Some(nearest) if nearest.approximate => (rules.approximate_top_k, nearest.k),
                    nearest => (rules.top_k, nearest.as_ref().map_or(usize::MAX, |nearest| nearest.k)),
                };
                if query.postfilter {
                    let one_more = top_k(hits.clone(), k.saturating_add(1));
                    if one_more.len() > k && one_more[k - 1].distance == one_more[k].distance {
                        return Err(undefined("which of the rows that tie are among the `k` nearest"));
                    }
                    hits = top_k(hits, k).into_iter().filter(is_wanted).collect();
                }
                let best = |n: usize| top_k(hits.clone(), n.min(k));
                let page = (rules.page)(&best, offset, limit);
                // A text hit's distance is its negated score, so that the best sorts first.
                let score = |hit: &Hit| if query.nearest.is_some() { hit.distance } else { -hit.distance } as f32;
                (Vec::from_iter(page.iter().map(|hit| hit.row as usize)), Some(page.iter().map(score).collect()))
            }
            None => {
                let is_selected = |position: usize| {
                    query.duplicates.is_some()
                        || is_in_scope(position) && passes(position).unwrap_or(search.rows[position].is_live())
                };
                let all = twins.unwrap_or_else(|| (0..search.rows.len()).collect());
                let first = (rules.filter_and_limit)(all, &is_selected, offset.saturating_add(limit));
                ((rules.under_options)(first.into_iter().skip(offset).collect(), &query.options), None)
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
    fn hits(&self, search: &mut Search, query: &Query, is_ranked: &dyn Fn(&Hit) -> bool) -> Result<Option<Vec<Hit>>> {
        match (Vec::from_iter(query.texts()).as_slice(), &query.nearest, &query.hybrid) {
            ([], None, None) => Ok(None),
            ([text], None, None) => self.text_hits(search, text).map(Some),
            ([], Some(nearest), None) => self.vector_hits(search, nearest).map(Some),
            ([], None, Some(hybrid)) => self.hybrid_hits(search, hybrid, is_ranked).map(Some),
            _ => Err(Failure::Unsupported("more than one search".to_owned())),
        }
    }
}

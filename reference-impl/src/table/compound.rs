//! Searches that are made of others: compound full text, and hybrid search.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::model::{Hybrid, MultiMatch, Operator, TextMatch, TextQuery};

use super::{Table, search::Search};
use crate::{Result, not_modelled, rules::ownership::Hit, undefined};

const NEGATIVE_BOOST: f32 = 0.5;

/// By the position of each row that a query finds.
type Scored = BTreeMap<usize, f32>;

impl Table {
    pub(super) fn text_hits(&self, search: &mut Search, query: &TextQuery) -> Result<Vec<Hit>> {
        let (rules, rows) = (&self.rules, search.rows.len());
        let mut each = |queries: &[TextQuery]| -> Result<Vec<Scored>> {
            queries.iter().map(|query| Ok(self.scored(self.text_hits(search, query)?))).collect()
        };
        let of_row = |all: &[Scored], row: usize| Vec::from_iter(all.iter().map(|it| it.get(&row).copied()));
        match query {
            TextQuery::Match(asked) => self.term_hits(search, asked, None),
            TextQuery::Phrase(phrase) => self.term_hits(search, &phrase.all_terms(), Some(phrase.slop)),
            TextQuery::Boolean(clauses) => {
                let all = [each(&clauses.must)?, each(&clauses.should)?, each(&clauses.must_not)?];
                Ok(hits(rows, |row| {
                    let [must, should, must_not] = all.each_ref().map(|clauses| of_row(clauses, row));
                    (rules.matches_boolean)(&must, &should, &must_not).then(|| (rules.boolean_score)(&must, &should))
                }))
            }
            TextQuery::Boost(boost) => {
                let both = each(&[boost.positive.clone(), boost.negative.clone()])?;
                let factor = boost.negative_boost.unwrap_or(NEGATIVE_BOOST);
                Ok(hits(rows, |row| Some((rules.boost_score)(*both[0].get(&row)?, both[1].get(&row).copied(), factor))))
            }
            TextQuery::MultiMatch(asked) => {
                let columns = each(&Vec::from_iter(asked.by_column().into_iter().map(TextQuery::Match)))?;
                Ok(hits(rows, |row| (rules.best_column)(&of_row(&columns, row))))
            }
            TextQuery::CombinedFields(asked) => self.combined_hits(search, asked),
            _ => Err(not_modelled("such full-text query")),
        }
    }

    /// SEA-13 leaves the scores open, so all rows tie.
    fn combined_hits(&self, search: &mut Search, asked: &MultiMatch) -> Result<Vec<Hit>> {
        let mut holders: Vec<BTreeSet<usize>> = Vec::new();
        for word in &(self.rules.analyze_query)(&asked.text, None) {
            let (mut rows, mut is_term) = (BTreeSet::new(), false);
            for column in &asked.columns {
                is_term |= !(self.rules.analyze_query)(word, self.analyzer_of(search, column)?).is_empty();
                rows.extend(self.scored(self.term_hits(search, &TextMatch::new(column, word), None)?).into_keys());
            }
            holders.extend(is_term.then_some(rows));
        }
        Ok(hits(search.rows.len(), |row| {
            let held = holders.iter().filter(|rows| rows.contains(&row)).count();
            (self.rules.has_enough_terms)(asked.operator.unwrap_or(Operator::Or), held, holders.len()).then_some(1.0)
        }))
    }

    /// SEA-17. Only rows that pass the filter take a place.
    pub(super) fn hybrid_hits(
        &self,
        search: &mut Search,
        asked: &Hybrid,
        passes: &dyn Fn(&Hit) -> bool,
    ) -> Result<Vec<Hit>> {
        let sides = [self.term_hits(search, &asked.text_match, None)?, self.vector_hits(search, &asked.nearest)?];
        let k = asked.nearest.k;
        let mut best =
            sides.map(|side| (self.rules.top_k)(side.into_iter().filter(passes).collect(), k.saturating_add(1)));
        if best.iter().any(|side| side.windows(2).any(|pair| pair[0].distance == pair[1].distance)) {
            return Err(undefined("the places of rows that tie in a hybrid search"));
        }
        best.iter_mut().for_each(|side| side.truncate(k));
        Ok(hits(search.rows.len(), |row| {
            let places = best.each_ref().map(|side| Some(1 + side.iter().position(|hit| hit.row == row as u64)?));
            places.iter().any(Option::is_some).then(|| (self.rules.fused_score)(places))
        }))
    }

    /// Stale entries are masked in each part, or one could veto a row or add to its score.
    fn scored(&self, hits: Vec<Hit>) -> Scored {
        (self.rules.top_k)(hits, usize::MAX).iter().map(|hit| (hit.row as usize, -hit.distance as f32)).collect()
    }
}

fn hits(rows: usize, score: impl Fn(usize) -> Option<f32>) -> Vec<Hit> {
    (0..rows).filter_map(|row| Some(Hit { row: row as u64, distance: (-score(row)?).into(), owned: true })).collect()
}

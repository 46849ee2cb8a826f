//! Filters and searches.

use conformance_spec::model::{
    Boolean, Boost, ColumnType, Element, Metric, MultiMatch, Nearest, Operator, Phrase, QueryStep, Route, Step,
    TextMatch, TextQuery,
};
use reference_impl::rules::search::distance;
use serde_json::Value;

use super::{
    domain::{self, Domain},
    table::{KEY, SPARE, Table},
};
use crate::dice::Dice;

/// More than a small table has.
const ALL_ROWS: usize = 50;

/// Whether every route can spell a filter: it has no function, no pattern, no typed literal and no test of a truth.
pub fn is_plain(filter: &str) -> bool {
    let is_known = |word: &str| word.len() < 3 || ["AND", "NOT", "NULL"].contains(&word);
    let outside_texts = String::from_iter(filter.split('\'').step_by(2));
    !filter.contains(") IS")
        && !filter.contains("X'")
        && outside_texts.split(|c: char| !c.is_alphabetic()).all(is_known)
}

impl Table {
    pub fn on_ids(&self, dice: &mut Dice) -> String {
        match self.some_ids(dice).as_slice() {
            [a, b] => format!("{KEY} IN ({a}, {b})"),
            ids => format!("{KEY} {} {}", dice.pick(&["=", "=", "=", "<=", "<="]), ids[0]),
        }
    }

    pub fn filter(&self, depth: usize, dice: &mut Dice) -> String {
        match dice.between(0, 19) {
            0..=3 if depth > 0 => format!("NOT ({})", self.filter(depth - 1, dice)),
            4 if depth > 0 => {
                format!(
                    "({}) IS {}",
                    self.filter(depth - 1, dice),
                    dice.pick(&["NULL", "NOT TRUE", "FALSE", "NOT FALSE"])
                )
            }
            // With several columns, their indexes meet.
            chance if depth > 0 && (5..6 + 3 * self.domains.len()).contains(&chance) => {
                let (left, connective) = (self.filter(depth - 1, dice), dice.pick(&["AND", "OR"]));
                let right = match dice.between(0, 5) {
                    0 => format!("{SPARE} = 0"),
                    1 => self.on_ids(dice),
                    _ => self.filter(depth - 1, dice),
                };
                format!("({left}) {connective} ({right})")
            }
            _ => self.domains[dice.between(0, self.domains.len() - 1)].predicate(dice),
        }
    }

    pub fn query(&self, dice: &mut Dice) -> Step {
        let (domain, mut asked) = (&self.domains[dice.between(0, self.domains.len() - 1)], QueryStep::default());
        let query = &mut asked.query;
        if domain.is_prose && dice.percent(92) {
            query.set_text(Some(self.text(domain, 2, dice)));
        } else if domain.is_vector() {
            query.nearest = Some(self.nearest(domain, dice));
        } else {
            let ill_fitting = domain.ill_fitting_predicate(dice).filter(|_| dice.percent(35));
            asked.expect.may_be_refused = ill_fitting.is_some();
            query.filter = ill_fitting.or_else(|| dice.percent(97).then(|| self.filter(2, dice)));
        }
        if query.is_ranked() && dice.percent(25) {
            query.filter =
                Some(if dice.percent(60) { format!("NOT ({})", self.on_ids(dice)) } else { self.filter(1, dice) });
        }
        query.postfilter = query.searches_text() && query.filter.is_some() && dice.percent(15);
        asked.expect.consistent = query.is_ranked() && dice.percent(40);
        if !query.is_ranked() && !asked.expect.may_be_refused && query.filter.as_deref().is_some_and(is_plain) {
            query.route = dice.percent(15).then(|| dice.pick(&[Route::Sql, Route::Expression]));
        }
        // Pages add up only to an answer that is certain.
        let is_certain = query.nearest.as_ref().is_none_or(|nearest| nearest.k == ALL_ROWS && !nearest.approximate);
        match dice.between(0, 19) {
            _ if query.postfilter || query.route.is_some() => {}
            0..=2 if query.nearest.is_none() => query.limit = Some(dice.between(1, 3)),
            9..=11 if query.searches_text() => query.limit = Some(dice.between(1, 2)),
            3 | 4 if is_certain && self.is_small() => asked.page_size = Some(dice.between(1, 2)),
            5 if !query.is_ranked() => query.count = true,
            6..=8 => query.select.push(dice.pick(&[&domain.path(), SPARE]).to_owned()),
            _ => {}
        }
        Step::Query(asked)
    }

    /// A clause goes to any column of prose.
    fn text(&self, domain: &Domain, depth: usize, dice: &mut Dice) -> TextQuery {
        let prose = Vec::from_iter(self.domains.iter().filter(|it| it.is_prose));
        let clauses = |least, most, dice: &mut Dice| {
            Vec::from_iter((0..dice.between(least, most)).map(|_| self.text(dice.pick(&prose), depth - 1, dice)))
        };
        match dice.between(0, 9 * (3 - depth)) {
            _ if depth == 0 => self.terms(domain, dice),
            0 | 1 => {
                let mut boolean = Boolean::default();
                boolean.must = clauses(0, 2, dice);
                boolean.should = clauses(usize::from(boolean.must.is_empty()), 2, dice);
                boolean.must_not = clauses(0, 1, dice);
                TextQuery::Boolean(boolean)
            }
            2 => {
                let [positive, negative] = [domain, dice.pick(&prose)].map(|it| self.text(it, depth - 1, dice));
                TextQuery::Boost(Box::new(Boost::new(positive, negative)))
            }
            3 if dice.percent(50) => {
                let mut several = MultiMatch::default();
                (several.columns, several.text) =
                    (prose.iter().map(|it| it.path()).collect(), domain::words(dice, 1, 2));
                several.operator = dice.percent(40).then_some(Operator::And);
                TextQuery::MultiMatch(several)
            }
            _ => self.terms(domain, dice),
        }
    }

    fn terms(&self, domain: &Domain, dice: &mut Dice) -> TextQuery {
        let held = match domain.wanted(dice) {
            Value::Array(texts) => texts.first().cloned().unwrap_or_default(),
            text => text,
        };
        let held: Vec<&str> = held.as_str().unwrap_or_default().split_whitespace().collect();
        let text = match dice.between(0, 9) {
            _ if held.is_empty() => domain::words(dice, 1, 2),
            0 | 1 => format!("{} {}", dice.pick(&held), domain::words(dice, 1, 1)),
            2..=4 => dice.pick(&held).to_owned(),
            _ => dice.subset(&held).join(" "),
        };
        let has_positions = self.indexes.iter().any(|index| index.column == domain.path() && index.positions);
        let mut text_match = TextMatch::new(&domain.path(), &text);
        match dice.between(0, 9) {
            0..=3 if has_positions && domain.value_type == ColumnType::Utf8 => {
                let mut phrase = Phrase::new(&domain.path(), &text);
                // SEA-14 leaves open how slop is shared among several gaps.
                phrase.slop = if text.split(' ').count() == 2 { dice.pick(&[0, 0, 1, 2]) } else { 0 };
                return TextQuery::Phrase(phrase);
            }
            4 | 5 => text_match.operator = Some(Operator::And),
            // SEA-4 only recommends what becomes of a word that the analyzer would change.
            6 => (text_match.text, text_match.fuzziness) = (dice.pick(&["fox", "owl", "ox", "цапля"]).to_owned(), 1),
            _ => {}
        }
        TextQuery::Match(text_match)
    }

    fn nearest(&self, domain: &Domain, dice: &mut Dice) -> Nearest {
        let vector: Vec<f32> = serde_json::from_value(domain.wanted(dice)).unwrap_or_default();
        let mut nearest = Nearest::new(&domain.path(), vector, dice.pick(&[1, 2, 3, 5, ALL_ROWS]));
        nearest.metric = self.indexes.iter().find(|index| index.column == domain.path()).and_then(|index| index.metric);
        let (metric, from) =
            (nearest.metric.unwrap_or(Metric::L2), Vec::from_iter(nearest.vector.iter().map(|&it| it.into())));
        if matches!(domain.value_type, ColumnType::VectorOf(_, Element::Float64)) {
            (nearest.vectors, nearest.vector) = (nearest.targets(), Vec::new());
        }
        // A bound lies just beside the distance of some row.
        let bound = |dice: &mut Dice| {
            let to: Vec<f64> = serde_json::from_value(domain.wanted(dice)).unwrap_or_default();
            ((distance(metric, &from, &to) * 1000.0).round() + dice.pick(&[-2.0, 2.0, 2.0])) as f32 / 1000.0
        };
        match dice.between(0, 9) {
            0 | 1 => {
                let range = [dice.percent(40).then(|| bound(dice)), Some(bound(dice))];
                nearest.range = Some(range).filter(|[low, high]| low < high);
            }
            2 => nearest.approximate = true,
            _ => {}
        }
        nearest
    }
}

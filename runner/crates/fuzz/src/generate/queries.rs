//! Filters and searches.

use conformance_spec::model::{ColumnType, Nearest, Operator, Query, QueryStep, Step, TextMatch};
use serde_json::{Value, json};

use super::{
    domain::{self, Domain},
    table::{KEY, SPARE, Table},
};
use crate::dice::Dice;

impl Table {
    pub fn on_ids(&self, dice: &mut Dice) -> String {
        match self.some_ids(dice).as_slice() {
            [a, b] => format!("{KEY} IN ({a}, {b})"),
            ids => format!("{KEY} {} {}", dice.pick(&["=", "=", "=", "<=", "<="]), ids[0]),
        }
    }

    pub fn filter(&self, depth: usize, dice: &mut Dice) -> String {
        match dice.between(0, 9) {
            0 | 1 if depth > 0 => format!("NOT ({})", self.filter(depth - 1, dice)),
            2 | 3 if depth > 0 => {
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
        match domain.value_type {
            _ if domain.is_prose => self.search_text(domain, query, dice),
            ColumnType::Vector(_) => query.nearest = Some(self.nearest(domain, dice)),
            _ => {
                let ill_fitting = domain.ill_fitting_predicate(dice).filter(|_| dice.percent(20));
                asked.expect.may_be_refused = ill_fitting.is_some();
                query.filter = ill_fitting.or_else(|| dice.percent(97).then(|| self.filter(2, dice)));
            }
        }
        if query.is_ranked() && dice.percent(25) {
            query.filter =
                Some(if dice.percent(60) { format!("NOT ({})", self.on_ids(dice)) } else { self.filter(1, dice) });
        }
        match dice.between(0, 19) {
            0..=2 if query.nearest.is_none() => query.limit = Some(dice.between(1, 3)),
            3 | 4 if query.nearest.is_none() && self.is_small() => asked.page_size = Some(dice.between(1, 2)),
            5 if !query.is_ranked() => query.count = true,
            6..=8 => query.select.push(dice.pick(&[&domain.path(), SPARE]).to_owned()),
            _ => {}
        }
        Step::Query(asked)
    }

    fn search_text(&self, domain: &Domain, query: &mut Query, dice: &mut Dice) {
        let held = match domain.wanted(dice) {
            Value::Array(texts) => texts.first().cloned().unwrap_or_default(),
            text => text,
        };
        let held: Vec<&str> = held.as_str().unwrap_or_default().split_whitespace().collect();
        let text =
            if held.is_empty() || dice.percent(25) { domain::words(dice, 1, 3) } else { dice.subset(&held).join(" ") };
        let has_positions = self.indexes.iter().any(|index| index.column == domain.path() && index.positions);
        let mut text_match = TextMatch::new(&domain.path(), &text);
        match dice.between(0, 9) {
            0..=3 if has_positions && domain.value_type == ColumnType::Utf8 => {
                query.phrase = serde_json::from_value(json!({"column": domain.path(), "text": text})).ok();
                return;
            }
            4 | 5 => text_match.operator = Some(Operator::And),
            // SEA-4 only recommends what becomes of a word that the analyzer would change.
            6 => (text_match.text, text_match.fuzziness) = (dice.pick(&["fox", "owl", "ox", "цапля"]).to_owned(), 1),
            _ => {}
        }
        query.text_match = Some(text_match);
    }

    fn nearest(&self, domain: &Domain, dice: &mut Dice) -> Nearest {
        let vector = serde_json::from_value(domain.wanted(dice)).unwrap_or_default();
        let mut nearest = Nearest::new(&domain.path(), vector, dice.pick(&[1, 2, 3, 5, 20]));
        nearest.metric = self.indexes.iter().find(|index| index.column == domain.path()).and_then(|index| index.metric);
        let bounds = [0.0005, 0.015, 0.15, 10.5, 100.5, 400.5];
        nearest.range = dice
            .percent(15)
            .then(|| [dice.percent(50).then(|| dice.pick(&bounds[..4])), Some(dice.pick(&bounds[1..]))]);
        nearest.range = nearest.range.filter(|[low, high]| low < high);
        nearest
    }
}

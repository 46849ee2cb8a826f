//! Tells the failures that probably repeat a finding from those that are worth the time of shrinking.
//!
//! A failure that has all the ingredients of an earlier finding probably shows the same fault. Such failures get at most three
//! tenths of the time, most of it for those with an ingredient that was seldom looked into.

use std::collections::BTreeMap;

use conformance_spec::model::{QueryStep, Step};
use harness::record::{Symptom, Wrongness};

use crate::{
    finding::FoundFault,
    ingredients::{Role, STABLE_IDS},
    trial::Failing,
};

/// A feature is looked into again when it has been seen so many times as often. So a common fault does not take the
/// time of the rare ones that hide behind it.
const BACKOFF: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Likeness {
    /// No finding has only ingredients that it has too.
    None,
    /// Some have, but it has a feature that few of the shrunk failures had.
    Slight,
    Strong,
}

#[derive(Default)]
struct Count {
    seen: u32,
    shrunk: u32,
}

/// By feature, the failures that had it.
#[derive(Default)]
pub struct Lookalikes(BTreeMap<String, Count>);

impl Lookalikes {
    pub fn note<'a>(&mut self, failing: &Failing, mut findings: impl Iterator<Item = &'a FoundFault>) -> Likeness {
        let ingredients = failing.ingredients();
        let explains = |known: &FoundFault| match failing.problem.symptom {
            // Wrong rows explain damage too, but not the other way round.
            Symptom::WrongAnswer => {
                let is_asked_alike =
                    || known.cause.damage().is_none() && question(&known.case.steps) == question(&failing.steps);
                (failing.damage.is_some() || is_asked_alike()) && known.cause.may_explain(&ingredients)
            }
            _ => failing.has_error_like(&known.problem),
        };
        let mut has_rare_feature = false;
        for feature in features(failing) {
            let count = self.0.entry(feature).or_default();
            count.seen += 1;
            has_rare_feature |= count.seen >= BACKOFF.saturating_pow(count.shrunk);
        }
        match findings.any(explains) {
            false => Likeness::None,
            true if has_rare_feature => Likeness::Slight,
            true => Likeness::Strong,
        }
    }

    pub fn note_shrunk(&mut self, failing: &Failing) {
        features(failing).into_iter().for_each(|feature| self.0.entry(feature).or_default().shrunk += 1);
    }
}

/// Whether a history ends in a filter, in a vector search, in a full-text search. Each has its own code in an engine.
fn question(steps: &[Step]) -> Option<[bool; 3]> {
    let Some(Step::Query(QueryStep { query, .. })) = steps.last() else { return None };
    Some([query.filter.is_some() && !query.is_ranked(), query.nearest.is_some(), query.searches_text()])
}

/// Of wrong rows: each type of index, with how the rows differ and with each ingredient that may be needed.
fn features(failing: &Failing) -> Vec<String> {
    if failing.problem.symptom != Symptom::WrongAnswer {
        return Vec::new();
    }
    let ingredients = failing.ingredients();
    // A negation turns missing rows into extra ones.
    let wrongness = (Wrongness::of(&failing.problem), ingredients.has("negation"));
    let words = ingredients.in_roles(&[Role::Upheaval, Role::Setting, Role::Manner, Role::Nuance]);
    let details: Vec<String> = words.into_iter().map(str::to_owned).chain([format!("{wrongness:?}")]).collect();
    let ids = ingredients.has(STABLE_IDS);
    ingredients.indexes.iter().flat_map(|index| details.iter().map(move |it| format!("{index} {ids} {it}"))).collect()
}

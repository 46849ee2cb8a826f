//! Tells the failures that probably repeat a finding from those that are worth the time of shrinking.

use std::collections::{BTreeMap, BTreeSet};

use harness::record::Symptom;

use crate::{cause::Cause, finding::FoundFault, trial::Failing};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Likeness {
    /// No finding has only ingredients that it has too.
    None,
    /// Some have, but they have seldom met a failure that went wrong in this way.
    Slight,
    Strong,
}

/// How the rows differ from the right ones. A negation turns missing rows into extra ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Wrongness {
    lacks_rows: bool,
    has_other_rows: bool,
    repeats_rows: bool,
    is_negated: bool,
}

/// For each finding, how many failures it may explain, by their wrongness.
#[derive(Default)]
pub struct Lookalikes(BTreeMap<(Cause, Wrongness), u32>);

impl Lookalikes {
    pub fn note<'a>(&mut self, failing: &Failing, findings: impl Iterator<Item = &'a FoundFault>) -> Likeness {
        let ingredients = failing.ingredients();
        let [right, given] = [&failing.problem.expected, &failing.problem.actual].map(BTreeSet::from_iter);
        let wrongness = Wrongness {
            lacks_rows: !right.is_subset(&given),
            has_other_rows: !given.is_subset(&right),
            repeats_rows: given.len() < failing.problem.actual.len(),
            is_negated: ingredients.has("negation"),
        };
        let explains = |known: &&FoundFault| match failing.problem.symptom {
            // Wrong rows explain damage too, but not the other way round.
            Symptom::WrongAnswer => {
                (known.cause.damage().is_none() || failing.damage.is_some()) && known.cause.may_explain(&ingredients)
            }
            _ => failing.has_error_like(&known.problem),
        };
        let count = |known: &FoundFault| {
            let count = self.0.entry((known.cause.clone(), wrongness)).or_default();
            *count += 1;
            *count
        };
        match findings.filter(explains).map(count).max() {
            None => Likeness::None,
            // The gaps grow, so that a common fault does not take the time of the rare ones that hide behind others.
            Some(times) if times.is_power_of_two() && failing.problem.symptom == Symptom::WrongAnswer => {
                Likeness::Slight
            }
            Some(_) => Likeness::Strong,
        }
    }
}

//! After a `race`, one ending must explain everything. Were each answer judged alone, a table could pass with the rows
//! of one serial order and the indexes of another.

use std::collections::BTreeMap;

use conformance_spec::model::{Ending, RaceExpectation};

use super::Comparison;

/// The endings that nothing has ruled out, each with any reason why it has proved nothing.
#[derive(Clone, Default)]
pub struct Endings(BTreeMap<Ending, Option<String>>);

impl Endings {
    /// Starts from what the writer was told.
    pub fn start(&mut self, expect: &RaceExpectation, was_refused: bool) -> Comparison {
        let fitting = expect.endings.iter().filter(|ending| (**ending == Ending::Refused) == was_refused);
        self.0 = fitting.map(|&ending| (ending, None)).collect();
        if !self.0.is_empty() {
            return Comparison::Agrees;
        }
        let message = "the late write was acknowledged, but no serial order allows it";
        Comparison::differs(message, vec!["a refusal".to_owned()], vec!["success".to_owned()])
    }

    /// Holds one answer against what each ending expects: its entry in `or`, or else `usual`.
    pub fn narrow<E>(&mut self, usual: &E, or: &BTreeMap<Ending, E>, compare: impl Fn(&E) -> Comparison) -> Comparison {
        let (mut left, mut first_mismatch) = (BTreeMap::new(), None);
        for (&ending, doubt) in &self.0 {
            match compare(or.get(&ending).unwrap_or(usual)) {
                Comparison::Agrees => drop(left.insert(ending, doubt.clone())),
                Comparison::Inconclusive(why) => drop(left.insert(ending, doubt.clone().or(Some(why)))),
                Comparison::Differs(mismatch) => drop(first_mismatch.get_or_insert((ending, mismatch))),
            }
        }
        match first_mismatch {
            _ if self.0.is_empty() => compare(usual),
            Some((ending, mut mismatch)) if left.is_empty() => {
                let others = if self.0.len() > 1 { ", and no other serial order fits" } else { "" };
                mismatch.message += &format!(" (for the ending `{ending}`{others})");
                Comparison::Differs(mismatch)
            }
            _ => {
                let doubts: Option<Vec<String>> = left.values().cloned().collect();
                self.0 = left;
                doubts.and_then(|mut doubts| doubts.pop()).map_or(Comparison::Agrees, Comparison::Inconclusive)
            }
        }
    }
}

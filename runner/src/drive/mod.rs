//! Takes one case through an adapter, and collects what the comparisons find.

mod history;
mod manner;
mod plant;

use std::path::Path;

use conformance_spec::{
    case::{CallExpectation, Case, Step},
    function::Call,
    protocol::{Failure, Request},
};
pub use history::{Parties, play};

use crate::{
    adapter::{Peer, Trouble},
    compare::{self, Comparison, Mismatch},
    record::{Outcome, Problem, Symptom},
    text,
};

/// All that went wrong in one case, or that kept it from proving anything.
#[derive(Debug, Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    pub unsupported: Option<String>,
    pub error: Option<String>,
    /// Why the run cannot go on. The case then has no outcome.
    pub stopped: Option<String>,
}

impl Findings {
    /// A wrong answer stands, whatever else happened. A pass needs every step done as it was asked.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self { problems, .. } if !problems.is_empty() => Outcome::Fail,
            Self { error: Some(_), .. } | Self { stopped: Some(_), .. } => Outcome::Error,
            Self { unsupported: Some(_), .. } => Outcome::Unsupported,
            _ => Outcome::Pass,
        }
    }

    fn compared(&mut self, step: Option<usize>, action: &impl serde::Serialize, comparison: Comparison) {
        match comparison {
            Comparison::Agrees => {}
            Comparison::Inconclusive(why) => keep_first(&mut self.unsupported, why),
            Comparison::Differs(Mismatch { message, expected, actual }) => {
                let action = text::one_line(action);
                self.problems.push(Problem { step, action, symptom: Symptom::WrongAnswer, message, expected, actual });
            }
        }
    }

    fn troubled(&mut self, step: Option<usize>, action: &impl serde::Serialize, trouble: Trouble) {
        let message = trouble.to_string();
        let symptom = match trouble {
            Trouble::Failed(Failure::Refused(_)) => Symptom::Refusal,
            Trouble::Failed(Failure::Panicked(_)) => Symptom::Panic,
            Trouble::Died(_) => Symptom::Crash,
            Trouble::Hung(_) => Symptom::Hang,
            Trouble::Failed(Failure::Unsupported(why)) => return keep_first(&mut self.unsupported, why),
            Trouble::Failed(Failure::Error(_)) | Trouble::Garbled(_) | Trouble::Broken(_) => {
                return keep_first(&mut self.error, message);
            }
            Trouble::Stopped(why) => return self.stopped = Some(why),
        };
        let action = text::one_line(action);
        self.problems.push(Problem { step, action, symptom, message, expected: Vec::new(), actual: Vec::new() });
    }
}

fn keep_first(reason: &mut Option<String>, new: String) {
    reason.get_or_insert(new);
}

pub fn case(case: &Case, parties: &mut Parties) -> Findings {
    match case.call.as_ref().zip(case.expect.as_ref()) {
        Some((call, expect)) => {
            in_scratch(parties, |parties, table| self::call(call, expect, &mut parties.writer, table))
        }
        None => history(&case.steps, parties),
    }
}

pub fn history(steps: &[Step], parties: &mut Parties) -> Findings {
    in_scratch(parties, |parties, table| play(steps, steps, parties, table))
}

/// Lends `work` the path of a table that nobody else uses, and removes the table afterwards.
pub fn in_scratch(parties: &mut Parties, work: impl FnOnce(&mut Parties, &Path) -> Findings) -> Findings {
    let table = parties.writer.adapter.new_table();
    let findings = work(parties, &table);
    // Most adapters with private storage never make the folder.
    let _ = std::fs::remove_dir_all(&table);
    findings
}

fn call(call: &Call, expect: &CallExpectation, peer: &mut Peer, scratch: &Path) -> Findings {
    let mut findings = Findings::default();
    match (peer.send(scratch, Request::Call { call: call.clone() }), expect) {
        (Err(Trouble::Failed(Failure::Refused(_))), CallExpectation::Refusal(_)) => {}
        (Err(trouble), _) => findings.troubled(None, call, trouble),
        (Ok(result), _) => findings.compared(None, call, compare::call::compare(expect, &result)),
    }
    findings
}

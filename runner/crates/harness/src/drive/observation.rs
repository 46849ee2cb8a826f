//! What was seen of one case.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::{
    model::{Answer, Case, Failure, SegmentState, TableState},
    wording::clip,
};
use engines::RequestError;
use serde_json::Value;

use super::helped::Taken;
use crate::{
    compare::{Comparison, Mismatch, only_in},
    corpus,
    fingerprint::Fingerprint,
    record::{CaseResult, Outcome, Problem, Route, Symptom},
    text,
};

const MAX_DIFF_LINES: usize = 100;
const MAX_LINE_CHARS: usize = 1000;
const MAX_MESSAGE_CHARS: usize = 3000;
/// Past this, a case's later problems keep only the start of their message. The fingerprint still has them whole.
const MAX_SHOWN_BYTES: usize = 8 << 10;

/// What an implementation gave where a case expects something.
pub enum Seen {
    Result(Value),
    Refusal(String),
    Rows(Answer),
    /// The table, and the segments that the index had when the case last looked.
    Segments(TableState, Option<Vec<SegmentState>>),
}

/// All that went wrong in one case, or that kept it from proving anything.
#[derive(Default)]
pub struct Observation {
    pub problems: Vec<Problem>,
    /// By the position of its step, or `None` for a call. Empty unless the parties were asked to keep them.
    pub answers: BTreeMap<Option<usize>, Seen>,
    /// Whether some answer named an index that served it.
    pub has_used_index: bool,
    /// Whether any answer said which indexes it used, be it none.
    pub tells_of_indexes: bool,
    pub route: Option<Route>,
    /// Each write, and each query that a helper took.
    pub(crate) takers: Vec<Taken>,
    pub unsupported: Option<String>,
    pub error: Option<String>,
    /// Why the run cannot go on. The case then has no outcome.
    pub stopped: Option<String>,
    is_machine_at_fault: bool,
    fingerprint: Fingerprint,
    shown_bytes: usize,
}

impl Observation {
    pub fn of_error(why: String) -> Self {
        Self { error: Some(why), ..Self::default() }
    }

    /// A wrong answer stands, whatever else happened. A pass needs every step done as it was asked.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self { problems, .. } if !problems.is_empty() => Outcome::Fail,
            Self { error: Some(_), .. } | Self { stopped: Some(_), .. } => Outcome::Error,
            Self { unsupported: Some(_), .. } => Outcome::Unsupported,
            _ => Outcome::Pass,
        }
    }

    pub fn into_result(mut self, case: &Case) -> CaseResult {
        let outcome = self.outcome();
        let has_failed = outcome == Outcome::Fail;
        let also_broke = has_failed && self.error.is_some();
        // A known wrong answer must not hide that the rest of the case broke, or was not carried out.
        let reason = self.error.or(self.unsupported);
        reason.iter().for_each(|reason| self.fingerprint.add_error("", reason));
        CaseResult {
            id: case.id.clone(),
            rules: case.rules.clone(),
            outcome,
            digest: Some(corpus::digest(case)),
            fingerprint: has_failed.then(|| self.fingerprint.finish()),
            reason: reason.map(|reason| clip(&reason, MAX_MESSAGE_CHARS)),
            also_broke,
            route: self.route,
            helped: Vec::from_iter(BTreeSet::from_iter(
                self.takers.iter().filter(|it| it.by_helper).map(|it| it.op.to_owned()),
            )),
            known: None,
            fault: None,
            resembles: None,
            history: case.steps.iter().filter(|_| has_failed).map(text::one_line).collect(),
            problems: self.problems,
        }
    }

    pub(super) fn note_comparison(
        &mut self,
        step: Option<usize>,
        action: &impl serde::Serialize,
        comparison: Comparison,
    ) {
        match comparison {
            Comparison::Agrees => {}
            Comparison::Inconclusive(why) => keep_first(&mut self.unsupported, why),
            Comparison::Differs(mismatch) => self.add_problem(step, action, Symptom::WrongAnswer, mismatch),
        }
    }

    pub(super) fn note_error(&mut self, step: Option<usize>, action: &impl serde::Serialize, error: RequestError) {
        let message = error.to_string();
        let symptom = match error {
            RequestError::Failed(Failure::Refused(_), _) => Symptom::Refusal,
            RequestError::Failed(Failure::Panicked(_), _) => Symptom::Panic,
            RequestError::Died(_) => Symptom::Crash,
            RequestError::Hung(_) => Symptom::Hang,
            RequestError::Failed(Failure::Unsupported(why), _) => return keep_first(&mut self.unsupported, why),
            RequestError::Failed(Failure::Error(_), _) | RequestError::Garbled(_) | RequestError::Broken(_) => {
                return keep_first(&mut self.error, message);
            }
            // What else went wrong in the case may have had the same cause.
            RequestError::Machine(_) if self.is_machine_at_fault => return,
            RequestError::Machine(_) => {
                self.problems.clear();
                return (self.is_machine_at_fault, self.error) = (true, Some(message));
            }
            RequestError::Stopped(why) => return self.stopped = Some(why),
        };
        self.add_problem(step, action, symptom, Mismatch { message, expected: Vec::new(), actual: Vec::new() });
    }

    fn add_problem(&mut self, step: Option<usize>, action: &impl serde::Serialize, symptom: Symptom, seen: Mismatch) {
        if self.is_machine_at_fault {
            return;
        }
        let label = format!("{step:?} {symptom:?} ");
        if symptom == Symptom::WrongAnswer {
            self.fingerprint.add_answer(&label, &seen.actual);
        } else {
            self.fingerprint.add_error(&label, &seen.message);
        }
        let has_room = self.shown_bytes < MAX_SHOWN_BYTES;
        let message = clip(&seen.message, if has_room { MAX_MESSAGE_CHARS } else { 200 });
        self.shown_bytes += message.len();
        let is_long = seen.expected.len().max(seen.actual.len()) > MAX_DIFF_LINES;
        let mut shown = |side: &[String], other: &[String]| -> Vec<String> {
            let lines = only_in(side, if is_long { other } else { &[] }).map(|line| clip(line, MAX_LINE_CHARS));
            let mut bytes = 0;
            let fitting = lines.take(if has_room { MAX_DIFF_LINES } else { 0 }).take_while(|line| {
                bytes += line.len();
                bytes <= MAX_SHOWN_BYTES
            });
            let lines: Vec<String> = fitting.collect();
            self.shown_bytes += bytes;
            lines
        };
        let (expected, actual) = (shown(&seen.expected, &seen.actual), shown(&seen.actual, &seen.expected));
        self.problems.push(Problem { step, action: text::one_line(action), symptom, message, expected, actual });
    }
}

fn keep_first(reason: &mut Option<String>, new: String) {
    reason.get_or_insert(new);
}

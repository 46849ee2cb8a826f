//! What was seen of one case.

use std::collections::BTreeMap;

use conformance_spec::{
    model::{Answer, Case, Failure},
    wording::clip,
};

use crate::{
    adapter::RequestError,
    compare::{Comparison, Mismatch},
    corpus,
    record::{CaseResult, MAX_MESSAGE_CHARS, Outcome, Problem, Symptom, gist},
    text,
};

/// All that went wrong in one case, or that kept it from proving anything.
#[derive(Debug, Default)]
pub struct Observation {
    pub problems: Vec<Problem>,
    /// The answer to each query, by the number of its step.
    pub answers: BTreeMap<usize, Answer>,
    pub unsupported: Option<String>,
    pub error: Option<String>,
    /// Why the run cannot go on. The case then has no outcome.
    pub stopped: Option<String>,
}

impl Observation {
    /// A wrong answer stands, whatever else happened. A pass needs every step done as it was asked.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self { problems, .. } if !problems.is_empty() => Outcome::Fail,
            Self { error: Some(_), .. } | Self { stopped: Some(_), .. } => Outcome::Error,
            Self { unsupported: Some(_), .. } => Outcome::Unsupported,
            _ => Outcome::Pass,
        }
    }

    pub fn into_result(self, case: &Case) -> CaseResult {
        let outcome = self.outcome();
        let has_failed = outcome == Outcome::Fail;
        // A known wrong answer must not hide that the rest of the case broke, or was not carried out.
        let reason = self.error.or(self.unsupported);
        let essence: Vec<String> =
            self.problems.iter().map(Problem::essence).chain(reason.as_deref().map(gist)).collect();
        CaseResult {
            id: case.id.clone(),
            rules: case.rules.clone(),
            outcome,
            digest: Some(corpus::digest(case)),
            fingerprint: has_failed.then(|| text::digest(&essence.join("\n"))),
            reason: reason.map(|reason| clip(&reason, MAX_MESSAGE_CHARS)),
            known: None,
            history: case.steps.iter().filter(|_| has_failed).map(text::one_line).collect(),
            problems: self.problems.into_iter().map(Problem::abridged).collect(),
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
            Comparison::Differs(Mismatch { message, expected, actual }) => {
                let action = text::one_line(action);
                self.problems.push(Problem { step, action, symptom: Symptom::WrongAnswer, message, expected, actual });
            }
        }
    }

    pub(super) fn note_error(&mut self, step: Option<usize>, action: &impl serde::Serialize, error: RequestError) {
        let message = error.to_string();
        let symptom = match error {
            RequestError::Failed(Failure::Refused(_)) => Symptom::Refusal,
            RequestError::Failed(Failure::Panicked(_)) => Symptom::Panic,
            RequestError::Died(_) => Symptom::Crash,
            RequestError::Hung(_) => Symptom::Hang,
            RequestError::Failed(Failure::Unsupported(why)) => return keep_first(&mut self.unsupported, why),
            RequestError::Failed(Failure::Error(_)) | RequestError::Garbled(_) | RequestError::Broken(_) => {
                return keep_first(&mut self.error, message);
            }
            RequestError::Stopped(why) => return self.stopped = Some(why),
        };
        let action = text::one_line(action);
        self.problems.push(Problem { step, action, symptom, message, expected: Vec::new(), actual: Vec::new() });
    }
}

fn keep_first(reason: &mut Option<String>, new: String) {
    reason.get_or_insert(new);
}

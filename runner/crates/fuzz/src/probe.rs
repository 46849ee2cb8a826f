//! Asks the engine which types of index it builds, because an adapter does not list those of protocol 1.

use conformance_spec::model::{IndexType, Step};
use harness::{
    drive::Observation,
    record::{Outcome, Symptom},
};

use crate::{guide::Histories, scope::Scope, trial::Bench};

/// A build may be unsupported for its column or its settings, so one says little of its type.
const BUILDS_TO_GIVE_UP: usize = 12;

/// Empty if it builds none at all, or breaks. The search will meet that too, and say so.
pub fn unbuilt_types(scope: &Scope, bench: &mut Bench) -> Vec<IndexType> {
    let (usable, mut unbuilt) = (scope.usable_index_types(), Vec::new());
    for &index_type in &usable {
        match first_supported_build(index_type, scope, bench) {
            None => unbuilt.push(index_type),
            Some(observed) if is_broken(&observed) => return Vec::new(),
            Some(_) => {}
        }
    }
    if unbuilt == usable { Vec::new() } else { unbuilt }
}

fn first_supported_build(index_type: IndexType, scope: &Scope, bench: &mut Bench) -> Option<Observation> {
    let histories = Histories::new(0, Scope { index_types: vec![index_type], ..scope.clone() });
    let mut builds = histories.take(BUILDS_TO_GIVE_UP).filter_map(|steps| {
        let build = steps.iter().position(|step| matches!(step, Step::CreateIndex(_)))?;
        Some(bench.run(&steps[..=build], false).0)
    });
    builds.find(|observed| observed.outcome() != Outcome::Unsupported)
}

fn is_broken(observed: &Observation) -> bool {
    observed.outcome() == Outcome::Error || observed.problems.iter().any(|problem| problem.symptom == Symptom::Hang)
}

//! Function cases for an engine that has no `call`. A small real table poses the question, the engine acts on it, and the
//! answer is read from what it wrote or did.
//!
//! A route sees the call alone, and never what the case expects. It reads the call's bytes only to choose the files to
//! plant them on. A field that it cannot see is left out, and a case that expects it does not pass.
//!
//! | The case asks | The engine | The answer is |
//! |---|---|---|
//! | How details or a segment decode | Commits, or keeps the index up | What it encodes again. For a bare index, whether a query uses it. |
//! | Which details a build records | Builds a JSON index on the documents | The new segment's details. |
//! | Which type is recovered | Adds a delta, or answers each accessor | The delta's type, or the accessor that the index serves. A bitmap stands in for a target whose files hold no type. |
//! | What a rewrite records | Compacts, and merges | The rewritten details. |
//! | What the version gate does | Queries, compacts or merges | Whether the segment is used, kept or rewritten, with the case's versions moved onto the engine's real ceilings. |
//! | Which version is stamped | Builds or rewrites | The new version, where the engine really writes the case's versions. |
//!
//! Each route first checks on a plain table that the engine does act.

mod bench;
mod details;
mod gate;
mod recovery;
mod segment;

use std::path::Path;

use conformance_spec::model::{Call, CallExpectation, Failure};
use engines::{Peer, RequestError};
use serde_json::Value;

use super::Observation;
use crate::{
    compare::{self, Comparison},
    record::Route,
};
use bench::Bench;
pub(crate) use bench::Known;

/// What an engine did with the question.
enum Shown {
    Fields(Value),
    /// It raised where the question asked it to act.
    Raised(RequestError),
    /// It left the segment alone or declined as it may, which is how a table shows a refusal. It can also be this answer.
    SetAside(Option<Value>),
}

/// Each way in which the question was put, with its name.
type Showings = Result<Vec<(&'static str, Shown)>, RequestError>;

pub(super) fn take(
    call: &Call,
    expect: &CallExpectation,
    peer: &mut Peer,
    known: &mut Known,
    table: &Path,
) -> Observation {
    let (mut bench, mut observed) = (Bench::new(peer, known, table), Observation::default());
    let showings = show(call, &mut bench);
    let closed = bench.clear();
    match showings {
        Ok(showings) if !showings.is_empty() => {
            let mut route = Route { by: Vec::from_iter(showings.iter().map(|it| it.0.to_owned())), seen: Vec::new() };
            showings.into_iter().for_each(|(_, shown)| judge(call, expect, shown, &mut route.seen, &mut observed));
            route.seen.sort();
            route.seen.dedup();
            observed.route = Some(route);
        }
        Ok(_) => observed.note_error(None, call, RequestError::unsupported("the engine did not act on the segment")),
        Err(error) => observed.note_error(None, call, error),
    }
    closed.unwrap_or_else(|error| observed.note_error(None, call, error));
    observed
}

fn show(call: &Call, bench: &mut Bench) -> Showings {
    match call {
        Call::DecodeDetails { details } => details::decode(bench, details),
        Call::EncodeDetails { path, target, target_data_type } => {
            details::encode(bench, path, target, *target_data_type)
        }
        Call::TrainDetails { path, target, data_type, documents } => {
            details::train(bench, path, target, *data_type, documents)
        }
        Call::RewriteDetails { details, new_target, trained_on, documents } => {
            recovery::rewrite(bench, details, new_target, *trained_on, documents)
        }
        Call::RecoverType { details, trained_on, documents } => {
            recovery::recover(bench, details, *trained_on, documents)
        }
        Call::DecodeSegment { bytes } => segment::decode(bench, bytes),
        Call::Gate { scheme, operation, details, index_version, ceilings } => {
            bench.scheme = *scheme;
            gate::pass(bench, *operation, details, *index_version, ceilings)
        }
        Call::Ceiling { scheme, details } => {
            bench.scheme = *scheme;
            gate::ceiling(bench, details)
        }
        Call::Stamp { scheme, operation, wrapper_version, target_version, previous_version } => {
            bench.scheme = Some(*scheme);
            gate::stamp(bench, *operation, [*wrapper_version, *target_version], *previous_version)
        }
        _ => Err(RequestError::unsupported("the adapter takes no `call`, and no table shows this one")),
    }
}

fn judge(call: &Call, expect: &CallExpectation, shown: Shown, seen: &mut Vec<String>, observed: &mut Observation) {
    let comparison = match (shown, expect) {
        (
            Shown::SetAside(_) | Shown::Raised(RequestError::Failed(Failure::Refused(_), _)),
            CallExpectation::Refusal(_),
        ) => {
            return seen.push("refusal".to_owned());
        }
        (Shown::Raised(error), _) => return observed.note_error(None, call, error),
        (Shown::SetAside(None), _) => Comparison::Inconclusive("the engine declined to act, as it may".to_owned()),
        (Shown::Fields(fields) | Shown::SetAside(Some(fields)), _) => {
            compare::call::compare_seen(expect, &fields, seen)
        }
    };
    observed.note_comparison(None, call, comparison);
}

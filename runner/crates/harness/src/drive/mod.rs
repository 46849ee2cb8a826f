//! Takes one case through an adapter, and collects what the comparisons find.

mod as_asked;
mod copies;
mod folders;
mod helped;
mod observation;
mod parties;
mod plant;
mod player;
mod refusals;
mod route;

use std::path::Path;

use conformance_spec::model::{Call, CallExpectation, Case, Failure, Feature, Request, Step};
use engines::{Peer, RequestError};

use crate::{compare, corpus::race, record::Outcome};
pub use copies::Copies;
pub use observation::{Observation, Seen};
pub use parties::Parties;
pub use player::play;

pub fn case(case: &Case, parties: &mut Parties) -> Observation {
    if let Some(unsupported) = for_lack_of_a_proposal(case, parties) {
        return unsupported;
    }
    let mut observed = as_it_goes(case, parties);
    helped::settle(case, parties, &mut observed);
    observed
}

/// An engine may ignore a setting that it does not know, and then pass.
pub(crate) fn for_lack_of_a_proposal(case: &Case, parties: &Parties) -> Option<Observation> {
    let lacks = |peer: &Peer, name| {
        peer.adapter.hello.features.iter().all(|listed| listed.strip_prefix(Feature::PROPOSAL) != Some(name))
    };
    let mut needed = case.needed_proposals().into_iter();
    let name = needed.find(|&name| parties.reader.iter().chain([&parties.writer]).any(|peer| lacks(peer, name)))?;
    let why = format!("`{name}` is not in the spec, and the adapter lacks the feature `{}{name}`", Feature::PROPOSAL);
    let mut observed = Observation::default();
    observed.note_error(None, &(), RequestError::unsupported(why));
    Some(observed)
}

/// Whoever takes the steps.
pub(crate) fn as_it_goes(case: &Case, parties: &mut Parties) -> Observation {
    match case.call.as_ref().zip(case.expect.as_ref()) {
        Some((call, expect)) => in_scratch(parties, |parties, table| self::call(call, expect, parties, table)),
        // Each write of the reference is one step, so nothing can come inside it.
        None if race::overlaps(&case.steps) && parties.writer.adapter.hello.name != "reference" => {
            player::at_each_point(&case.steps, parties)
        }
        None => match parties.copies.clone() {
            Some(copies) => in_scratch(parties, |parties, table| copies.play(case, parties, table)),
            None => history(&case.steps, parties),
        },
    }
}

pub fn history(steps: &[Step], parties: &mut Parties) -> Observation {
    in_scratch(parties, |parties, table| play(steps, steps, parties, table))
}

/// Lends `work` the path of a table that nobody else uses, and removes the table afterwards.
pub fn in_scratch(parties: &mut Parties, work: impl FnOnce(&mut Parties, &Path) -> Observation) -> Observation {
    let table = parties.writer.adapter.new_table();
    parties.take_logged_sign();
    let mut observed = work(parties, &table);
    // On a machine in trouble an engine can go wrong in any way, and need not say why in its reply.
    let logged = parties.take_logged_sign().map(RequestError::Machine);
    let trouble = || logged.or_else(|| parties.writer.adapter.lack_of_room());
    if let Some(error) = (observed.outcome() != Outcome::Pass).then(trouble).flatten() {
        observed.note_error(None, &(), error);
    }
    // Most adapters with private storage never make the folder.
    let _ = std::fs::remove_dir_all(&table);
    observed
}

fn call(call: &Call, expect: &CallExpectation, parties: &mut Parties, scratch: &Path) -> Observation {
    if !parties.writer.adapter.takes("call") && parties.writer.writes_lance_tables() && !parties.keeps_answers {
        return route::take(call, expect, &mut parties.writer, &mut parties.known, scratch);
    }
    let mut observed = Observation::default();
    let reply = parties.writer.send(scratch, Request::Call { call: call.clone() });
    match &reply {
        _ if !parties.keeps_answers => {}
        Ok(result) => observed.answers.extend([(None, Seen::Result(result.clone()))]),
        Err(RequestError::Failed(Failure::Refused(why), _)) => {
            observed.answers.extend([(None, Seen::Refusal(why.clone()))])
        }
        Err(_) => {}
    }
    match (reply, expect) {
        (Err(RequestError::Failed(Failure::Refused(_), _)), CallExpectation::Refusal(_)) => {}
        (Err(error), _) => observed.note_error(None, call, error),
        (Ok(result), _) => observed.note_comparison(None, call, compare::call::compare(expect, &result)),
    }
    observed
}

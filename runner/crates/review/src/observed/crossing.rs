//! What one engine does with the table of another.
//!
//! No right answer is worked out. A row is wrong if both engines agree about it on their own tables, and one of them
//! answers otherwise on the other's. So a fault that both have on their own tables is no change.

use std::collections::BTreeSet;

use anyhow::Result;
use conformance_spec::{
    model::{Failure, Query},
    wording::count,
};
use engines::{Adapter, RequestError};

use super::{
    specimens::Specimen,
    stored::{Aspect, Difference},
    table::{Reply, Table, brief},
};

pub const CROSSINGS: [&str; 4] = ["New reads old", "New maintains old", "Old reads new", "Old maintains new"];
const ROWS_SHOWN: usize = 8;

/// From the mildest to the worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Fate {
    /// The writer builds no such table, or this has never worked.
    #[default]
    #[strum(serialize = "-")]
    NotAsked,
    /// Rightly, and nothing tells whether an index served.
    Answers,
    Uses,
    /// It scans, or leaves the index as it is.
    Hides,
    Refuses,
    Crashes,
    Deletes,
    Misreads,
}

#[derive(Default)]
pub struct Crossed {
    pub fate: Fate,
    pub evidence: Option<String>,
}

/// By the side, its answers on its own table. `None` if it has no such table.
type Own = [Option<Vec<Reply>>; 2];

/// In the order of [`CROSSINGS`], and then how the engines differ on their own tables.
pub fn cross(
    sides: [&Adapter; 2],
    tables: [Option<&[Table; 2]>; 2],
    specimen: &Specimen,
) -> Result<([Crossed; 4], Vec<Difference>)> {
    let (mut fresh, mut kept_up, mut crossed): (Own, Own, [Crossed; 4]) = Default::default();
    let mut keeps_index = [false; 2];
    let built = Vec::from_iter((0..2).filter_map(|side| Some((side, tables[side]?))));
    for &(side, [own, _]) in &built {
        fresh[side] = Some(own.ask(sides[side], &specimen.queries)?);
    }
    for &(writer, [own, _]) in &built {
        let replies = own.ask(sides[1 - writer], &specimen.queries)?;
        let mut read = judge(specimen, &fresh, [writer, 1 - writer], &replies);
        // Exact searches go by the vectors themselves, and would hide that the codes are misread.
        let (expected, found) = (own.hits(sides[writer], specimen)?, own.hits(sides[1 - writer], specimen)?);
        if found + specimen.guesses.len() / 2 < expected {
            let evidence = format!("{found} approximate searches find their row, and {expected} under its writer");
            read = Crossed { fate: Fate::Misreads, evidence: Some(evidence) };
        }
        crossed[2 * writer] = read;
    }
    for &(side, [own, _]) in &built {
        let is_kept_up = own.maintain(sides[side], specimen)?.is_ok();
        keeps_index[side] = !own.segments()?.is_empty();
        kept_up[side] = is_kept_up.then(|| own.ask(sides[side], &specimen.queries)).transpose()?;
    }
    for &(writer, [_, lent]) in &built {
        let (other, before) = (1 - writer, lent.segments()?);
        let (outcome, after) = (lent.maintain(sides[other], specimen)?, lent.segments()?);
        // What only the new engine cannot do, also with its own table, is a change.
        let cannot_anyway = built.iter().any(|&(side, _)| side <= writer && kept_up[side].is_none());
        crossed[2 * writer + 1] = match outcome {
            _ if after.is_empty() && keeps_index[writer] => Crossed { fate: Fate::Deletes, evidence: None },
            Err(error) if cannot_anyway || error.is_unsupported() => Crossed::default(),
            Err(error) => failed(&error),
            Ok(()) => {
                let by_other = judge(specimen, &kept_up, [writer, other], &lent.ask(sides[other], &specimen.queries)?);
                let by_writer = judge(specimen, &kept_up, [writer; 2], &lent.ask(sides[writer], &specimen.queries)?);
                let quiet = if before.is_empty() {
                    Fate::Answers
                } else if after == before {
                    Fate::Hides
                } else {
                    Fate::Uses
                };
                let worst =
                    [by_other, by_writer].into_iter().filter(|it| it.fate >= Fate::Refuses).max_by_key(|it| it.fate);
                worst.unwrap_or(Crossed { fate: quiet, evidence: None })
            }
        };
    }
    let drifts = [(&fresh, "an answer"), (&kept_up, "an answer after upkeep")];
    Ok((crossed, drifts.into_iter().filter_map(|(own, part)| drift(specimen, own, part)).take(1).collect()))
}

/// The first query on which the engines differ.
fn drift(specimen: &Specimen, own: &Own, part: &str) -> Option<Difference> {
    let [Some(old), Some(new)] = own else { return None };
    let differ = |(_, (old, new)): &(&Query, (&Reply, &Reply))| match (old, new) {
        (Ok(old), Ok(new)) => old.ids != new.ids,
        (Err(error), Ok(_)) | (Ok(_), Err(error)) => !error.is_unsupported(),
        (Err(_), Err(_)) => false,
    };
    let (query, (old, new)) = specimen.queries.iter().zip(old.iter().zip(new)).find(differ)?;
    let told = |reply: &Reply| {
        let outcome = reply.as_ref().map_or_else(brief, |found| count(found.ids.len(), "row"));
        Some(format!("{}: {outcome}", name_of(query)))
    };
    Some(Difference { aspect: Aspect::Answers, part: part.to_owned(), old: told(old), new: told(new) })
}

fn name_of(query: &Query) -> String {
    query.filter.as_deref().map_or("a search".to_owned(), |filter| format!("`{filter}`"))
}

fn failed(error: &RequestError) -> Crossed {
    let fate =
        if matches!(error, RequestError::Failed(Failure::Refused(_), _)) { Fate::Refuses } else { Fate::Crashes };
    Crossed { fate, evidence: Some(brief(error)) }
}

/// The worst of what the engine of side `reader` made of the queries on the table of `writer`. The old side is 0.
fn judge(specimen: &Specimen, own: &Own, [writer, reader]: [usize; 2], replies: &[Reply]) -> Crossed {
    let each = replies.iter().enumerate().map(|(number, reply)| {
        let usual = Vec::from_iter(own.iter().flatten().filter_map(|replies| replies[number].as_ref().ok()));
        let fails_anyway = reader == 0 && own[0].as_ref().is_some_and(|replies| replies[number].is_err());
        let (Ok(found), Some(first)) = (reply, usual.first()) else {
            let worked = own[writer].as_ref().is_some_and(|replies| replies[number].is_ok());
            let error = reply.as_ref().err().filter(|it| worked && !fails_anyway && !it.is_unsupported());
            return error.map(failed).unwrap_or_default();
        };
        let is_always_found = |id: &&i64| usual.iter().all(|it| it.ids.contains(id));
        let lost = Vec::from_iter(first.ids.difference(&found.ids).filter(is_always_found));
        let strays = Vec::from_iter(found.ids.iter().filter(|id| usual.iter().all(|it| !it.ids.contains(id))));
        if lost.is_empty() && strays.is_empty() {
            let is_ever_served = usual.iter().any(|it| it.uses_index == Some(true));
            let fate = match found.uses_index {
                Some(true) => Fate::Uses,
                Some(false) if is_ever_served => Fate::Hides,
                _ => Fate::Answers,
            };
            return Crossed { fate, evidence: None };
        }
        let asked = name_of(&specimen.queries[number]);
        let parts = [("loses", lost), ("wrongly finds", strays)].into_iter().filter(|(_, ids)| !ids.is_empty());
        let parts = parts.map(|(verb, ids)| {
            let cell = |id: &&i64| Some(specimen.cells.get(usize::try_from(**id).ok()?)?.to_string());
            let cells = Vec::from_iter(BTreeSet::from_iter(ids.iter().filter_map(cell)).into_iter().take(ROWS_SHOWN));
            format!("{verb} {}, such as {}", count(ids.len(), "row"), cells.join(", "))
        });
        Crossed { fate: Fate::Misreads, evidence: Some(format!("{asked} {}", Vec::from_iter(parts).join("; and "))) }
    });
    let mut all = Vec::from_iter(each);
    // An index need not serve every query that it served under the other engine.
    if all.iter().any(|it| it.fate == Fate::Uses) {
        all.retain(|it| it.fate != Fate::Hides);
    }
    all.into_iter().rev().max_by_key(|it| it.fate).unwrap_or_default()
}

//! What one engine does with the table of another.
//!
//! A fault that was there before is no change. So a row is misread only if it is right on the old engine's own table, and,
//! where the old engine is at work or the reference has no answer, on the new engine's own too.

use std::collections::BTreeSet;

use anyhow::Result;
use conformance_spec::{
    model::{Failure, Query},
    wording::{clip, count},
};
use engines::{Adapter, RequestError};

use super::{
    specimens::Specimen,
    stored::{Aspect, Difference},
    table::{Found, Reply, Table, brief, right_answers},
};

pub const CROSSINGS: [&str; 4] = ["New reads old", "New maintains old", "Old reads new", "Old maintains new"];
pub const OLD_READS_NEW: usize = 2;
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
    /// It showed when the table's writer came back to it, after the other's upkeep.
    pub is_of_writer: bool,
}

impl Crossed {
    fn new(fate: Fate, evidence: Option<String>) -> Self {
        Self { fate, evidence, is_of_writer: false }
    }
}

/// What an engine makes of its own table.
struct Own {
    replies: Vec<Reply>,
    hits: Result<usize, RequestError>,
}

/// The answers at one point of a specimen's life.
struct Owns {
    /// By the side, of which the old one is 0. `None` if it has no such table.
    of: [Option<Own>; 2],
    right: Vec<Option<Found>>,
}

impl Own {
    fn of(table: &Table, engine: &Adapter, specimen: &Specimen) -> Result<Self> {
        Ok(Self { replies: table.ask(engine, &specimen.queries)?, hits: table.hits(engine, specimen)? })
    }
}

/// In the order of [`CROSSINGS`], and then how the engines differ on their own tables.
pub fn cross(
    sides: [&Adapter; 2],
    tables: [Option<&[Table; 2]>; 2],
    specimen: &Specimen,
) -> Result<([Crossed; 4], Vec<Difference>)> {
    let [mut fresh, mut kept_up] = right_answers(specimen)?.map(|right| Owns { of: [None, None], right });
    let mut crossed: [Crossed; 4] = Default::default();
    let built = Vec::from_iter((0..2).filter_map(|side| Some((side, tables[side]?))));
    let read = |table: &Table, owns: &Owns, [writer, actor]: [usize; 2], reader: usize| {
        let exact = judge(specimen, owns, [writer, actor, reader], &table.ask(sides[reader], &specimen.queries)?);
        let approximate = judge_hits(specimen, owns, table.hits(sides[reader], specimen)?);
        anyhow::Ok(approximate.filter(|it| it.fate > exact.fate).unwrap_or(exact))
    };
    for &(side, [own, _]) in &built {
        fresh.of[side] = Some(Own::of(own, sides[side], specimen)?);
    }
    for &(writer, [own, _]) in &built {
        crossed[2 * writer] = read(own, &fresh, [writer, 1 - writer], 1 - writer)?;
    }
    // Why each side's upkeep of its own table went wrong. One that its adapter lacks is not known to.
    let mut mishaps = [None, None];
    for &(side, [own, _]) in &built {
        match own.maintain(sides[side], specimen)? {
            Err(error) => mishaps[side] = (!error.is_unsupported()).then(|| brief(&error)),
            Ok(()) if specimen.storage.is_some() && own.segments()?.is_empty() => {
                mishaps[side] = Some("the index is gone".to_owned());
            }
            Ok(()) => kept_up.of[side] = Some(Own::of(own, sides[side], specimen)?),
        }
    }
    for &(writer, [_, lent]) in &built {
        let (other, before) = (1 - writer, lent.segments()?);
        let (outcome, after) = (lent.maintain(sides[other], specimen)?, lent.segments()?);
        // What only the new engine cannot do, also with its own table, is a change.
        let fails_anyway = mishaps[..=writer].iter().any(Option::is_some);
        crossed[2 * writer + 1] = match outcome {
            _ if after.is_empty() && !before.is_empty() && mishaps[writer].is_none() => {
                Crossed::new(Fate::Deletes, None)
            }
            Err(error) if fails_anyway || error.is_unsupported() => Crossed::default(),
            Err(error) => failed(&error),
            Ok(()) => {
                let by_writer = Crossed { is_of_writer: true, ..read(lent, &kept_up, [writer, other], writer)? };
                let both = [by_writer, read(lent, &kept_up, [writer, other], other)?];
                let quiet = if after == before { Fate::Hides } else { Fate::Uses };
                let worst = both.into_iter().filter(|it| it.fate >= Fate::Refuses).max_by_key(|it| it.fate);
                worst.unwrap_or(Crossed::new(if before.is_empty() { Fate::Answers } else { quiet }, None))
            }
        };
    }

    let mut drifts = Vec::from_iter(drift(specimen, &fresh, "an answer"));
    let [old, new] = mishaps;
    let of_upkeep =
        |aspect| Some(Difference { aspect, part: "the upkeep".to_owned(), old: old.clone(), new: new.clone() });
    let later = match &kept_up.of {
        [Some(_), None] if new.is_some() => of_upkeep(Aspect::Regression),
        [None, Some(_)] if old.is_some() => of_upkeep(Aspect::Repair),
        _ => drift(specimen, &kept_up, "an answer after upkeep"),
    };
    drifts.extend(later.filter(|later| drifts.iter().all(|first| first.aspect != later.aspect)));
    Ok((crossed, drifts))
}

/// The worst query on which the engines differ.
fn drift(specimen: &Specimen, owns: &Owns, part: &str) -> Option<Difference> {
    let [Some(old), Some(new)] = &owns.of else { return None };
    let each = specimen.queries.iter().enumerate().filter_map(|(number, query)| {
        let replies = [&old.replies[number], &new.replies[number]];
        let is_right = |reply: &Reply| match (reply, &owns.right[number]) {
            (Ok(found), Some(right)) => Some(found.ids == right.ids && found.scores_apart(right).is_none()),
            (Ok(_), None) => None,
            (Err(_), _) => Some(false),
        };
        let mut scores = None;
        let aspect = match (replies, replies.map(is_right)) {
            ([Err(_), Err(_)], _) => return None,
            ([Err(error), _] | [_, Err(error)], _) if error.is_unsupported() => return None,
            (_, [Some(true) | None, Some(false)]) => Aspect::Regression,
            (_, [Some(false), Some(true) | None]) => Aspect::Repair,
            _ => Aspect::Answers,
        };
        if let [Ok(old), Ok(new)] = replies
            && old.ids == new.ids
        {
            scores = Some(<[f32; 2]>::from(old.scores_apart(new)?));
        }
        let [old, new] = [0, 1].map(|side| {
            let outcome = replies[side].as_ref().map_or_else(brief, |found| count(found.ids.len(), "row"));
            let score = scores.map_or(String::new(), |it| format!(", one with the score {:.2}", it[side]));
            Some(format!("{}: {outcome}{score}", name_of(query)))
        });
        Some(Difference { aspect, part: part.to_owned(), old, new })
    });
    each.min_by_key(|it| (it.aspect != Aspect::Regression, it.aspect == Aspect::Repair))
}

/// Exact searches go by the vectors themselves, and would hide that the codes are misread.
fn judge_hits(specimen: &Specimen, owns: &Owns, hits: Result<usize, RequestError>) -> Option<Crossed> {
    let usual = owns.of.iter().flatten().map(|own| own.hits.as_ref().ok().copied()).min()??;
    match hits {
        Err(error) => (!error.is_unsupported()).then(|| failed(&error)),
        Ok(hits) => (hits + specimen.guesses.len() / 4 <= usual && hits < usual).then(|| {
            Crossed::new(Fate::Misreads, Some(format!("{hits} approximate searches find their row, and not {usual}")))
        }),
    }
}

fn name_of(query: &Query) -> String {
    let text = query.text_match.as_ref().map(|it| &it.text).or(query.phrase.as_ref().map(|it| &it.text));
    let search = text.map_or("a vector search".to_owned(), |text| format!("a search for {:?}", clip(text, 40)));
    query.filter.as_deref().map_or(search, |filter| format!("`{filter}`"))
}

fn failed(error: &RequestError) -> Crossed {
    let fate =
        if matches!(error, RequestError::Failed(Failure::Refused(_), _)) { Fate::Refuses } else { Fate::Crashes };
    Crossed::new(fate, Some(brief(error)))
}

/// The worst of what `reader` made of the queries on the table of `writer`, when the turn was `actor`'s.
fn judge(specimen: &Specimen, owns: &Owns, [writer, actor, reader]: [usize; 3], replies: &[Reply]) -> Crossed {
    let each = replies.iter().enumerate().map(|(number, reply)| {
        let (own, right) = (&owns.of, owns.right[number].as_ref());
        let witnesses = if actor == 1 && right.is_some() && own[0].is_some() { &own[..1] } else { &own[..] };
        let usual = Vec::from_iter(witnesses.iter().flatten().filter_map(|own| own.replies[number].as_ref().ok()));
        let fails_anyway = reader == 0 && own[0].as_ref().is_some_and(|own| own.replies[number].is_err());
        let (Ok(found), Some(first)) = (reply, usual.first()) else {
            let worked = own[writer].as_ref().is_some_and(|own| own.replies[number].is_ok());
            let error = reply.as_ref().err().filter(|it| worked && !fails_anyway && !it.is_unsupported());
            return error.map(failed).unwrap_or_default();
        };
        let is_always_found = |id: &&i64| usual.iter().chain(&right).all(|it| it.ids.contains(id));
        let lost = Vec::from_iter(first.ids.difference(&found.ids).filter(is_always_found));
        let strays =
            Vec::from_iter(found.ids.iter().filter(|id| usual.iter().chain(&right).all(|it| !it.ids.contains(id))));
        if lost.is_empty() && strays.is_empty() {
            let is_ever_served = usual.iter().any(|it| it.uses_index == Some(true));
            let fate = match found.uses_index {
                Some(true) => Fate::Uses,
                Some(false) if is_ever_served => Fate::Hides,
                _ => Fate::Answers,
            };
            return Crossed::new(fate, None);
        }
        let asked = name_of(&specimen.queries[number]);
        let parts = [("loses", lost), ("wrongly finds", strays)].into_iter().filter(|(_, ids)| !ids.is_empty());
        let parts = parts.map(|(verb, ids)| {
            let cell = |id: &&i64| Some(specimen.cells.get(usize::try_from(**id).ok()?)?.to_string());
            let cells = Vec::from_iter(BTreeSet::from_iter(ids.iter().filter_map(cell)).into_iter().take(ROWS_SHOWN));
            format!("{verb} {}, such as {}", count(ids.len(), "row"), cells.join(", "))
        });
        Crossed::new(Fate::Misreads, Some(format!("{asked} {}", Vec::from_iter(parts).join("; and "))))
    });
    let mut all = Vec::from_iter(each);
    // An index need not serve every query that it served under the other engine.
    if all.iter().any(|it| it.fate == Fate::Uses) {
        all.retain(|it| it.fate != Fate::Hides);
    }
    all.into_iter().rev().max_by_key(|it| it.fate).unwrap_or_default()
}

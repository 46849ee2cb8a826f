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
    /// The same filters and vectors with no index.
    scanned: Vec<Reply>,
    hits: Result<usize, RequestError>,
}

/// By the side, of which the old one is 0. `None` if it has no such table.
type Owns = [Option<Own>; 2];

impl Own {
    fn of(table: &Table, engine: &Adapter, specimen: &Specimen) -> Result<Self> {
        let scan = |query: &Query| {
            let mut scan = query.clone();
            scan.scan = true;
            scan
        };
        let scans = Vec::from_iter(specimen.queries.iter().filter(|it| it.text_column().is_none()).map(scan));
        let (replies, scanned) = (table.ask(engine, &specimen.queries)?, table.ask(engine, &scans)?);
        Ok(Self { replies, scanned, hits: table.hits(engine, specimen)? })
    }

    /// `None` if nothing tells.
    fn is_right(&self, number: usize) -> Option<bool> {
        match &self.replies[number] {
            Ok(found) => Some(self.scanned.get(number)?.as_ref().ok()?.ids == found.ids),
            Err(_) => Some(false),
        }
    }
}

/// In the order of [`CROSSINGS`], and then how the engines differ on their own tables.
pub fn cross(
    sides: [&Adapter; 2],
    tables: [Option<&[Table; 2]>; 2],
    specimen: &Specimen,
) -> Result<([Crossed; 4], Vec<Difference>)> {
    let (mut fresh, mut kept_up, mut crossed): (Owns, Owns, [Crossed; 4]) = Default::default();
    let built = Vec::from_iter((0..2).filter_map(|side| Some((side, tables[side]?))));
    let read = |table: &Table, owns: &Owns, [writer, reader]: [usize; 2]| {
        let exact = judge(specimen, owns, [writer, reader], &table.ask(sides[reader], &specimen.queries)?);
        let approximate = judge_hits(specimen, owns, table.hits(sides[reader], specimen)?);
        anyhow::Ok(approximate.filter(|it| it.fate > exact.fate).unwrap_or(exact))
    };
    for &(side, [own, _]) in &built {
        fresh[side] = Some(Own::of(own, sides[side], specimen)?);
    }
    for &(writer, [own, _]) in &built {
        crossed[2 * writer] = read(own, &fresh, [writer, 1 - writer])?;
    }
    // Why each side's upkeep of its own table went wrong. One that its adapter lacks is not known to.
    let mut mishaps = [None, None];
    for &(side, [own, _]) in &built {
        match own.maintain(sides[side], specimen)? {
            Err(error) => mishaps[side] = (!error.is_unsupported()).then(|| brief(&error)),
            Ok(()) if specimen.storage.is_some() && own.segments()?.is_empty() => {
                mishaps[side] = Some("the index is gone".to_owned());
            }
            Ok(()) => kept_up[side] = Some(Own::of(own, sides[side], specimen)?),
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
                let by_writer = Crossed { is_of_writer: true, ..read(lent, &kept_up, [writer; 2])? };
                let both = [by_writer, read(lent, &kept_up, [writer, other])?];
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
    let later = match &kept_up {
        [Some(_), None] if new.is_some() => of_upkeep(Aspect::Regression),
        [None, Some(_)] if old.is_some() => of_upkeep(Aspect::Repair),
        _ => drift(specimen, &kept_up, "an answer after upkeep"),
    };
    drifts.extend(later.filter(|later| drifts.iter().all(|first| first.aspect != later.aspect)));
    Ok((crossed, drifts))
}

/// The worst query on which the engines differ.
fn drift(specimen: &Specimen, owns: &Owns, part: &str) -> Option<Difference> {
    let [Some(old), Some(new)] = owns else { return None };
    let each = specimen.queries.iter().enumerate().filter_map(|(number, query)| {
        let replies = [&old.replies[number], &new.replies[number]];
        let aspect = match (replies, old.is_right(number), new.is_right(number)) {
            ([Ok(old), Ok(new)], ..) if old.ids == new.ids => return None,
            ([Err(_), Err(_)], ..) => return None,
            ([Err(error), _] | [_, Err(error)], ..) if error.is_unsupported() => return None,
            (_, Some(true) | None, Some(false)) => Aspect::Regression,
            (_, Some(false), Some(true) | None) => Aspect::Repair,
            _ => Aspect::Answers,
        };
        let [old, new] = replies.map(|reply| {
            let outcome = reply.as_ref().map_or_else(brief, |found| count(found.ids.len(), "row"));
            Some(format!("{}: {outcome}", name_of(query)))
        });
        Some(Difference { aspect, part: part.to_owned(), old, new })
    });
    each.min_by_key(|it| (it.aspect != Aspect::Regression, it.aspect == Aspect::Repair))
}

/// Exact searches go by the vectors themselves, and would hide that the codes are misread.
fn judge_hits(specimen: &Specimen, owns: &Owns, hits: Result<usize, RequestError>) -> Option<Crossed> {
    let usual = owns.iter().flatten().map(|own| own.hits.as_ref().ok().copied()).min()??;
    match hits {
        Err(error) => (!error.is_unsupported()).then(|| failed(&error)),
        Ok(hits) => (hits + specimen.guesses.len() / 4 <= usual && hits < usual).then(|| {
            Crossed::new(Fate::Misreads, Some(format!("{hits} approximate searches find their row, and not {usual}")))
        }),
    }
}

fn name_of(query: &Query) -> String {
    query.filter.as_deref().map_or("a search".to_owned(), |filter| format!("`{filter}`"))
}

fn failed(error: &RequestError) -> Crossed {
    let fate =
        if matches!(error, RequestError::Failed(Failure::Refused(_), _)) { Fate::Refuses } else { Fate::Crashes };
    Crossed::new(fate, Some(brief(error)))
}

/// The worst of what the engine of side `reader` made of the queries on the table of `writer`.
fn judge(specimen: &Specimen, own: &Owns, [writer, reader]: [usize; 2], replies: &[Reply]) -> Crossed {
    let each = replies.iter().enumerate().map(|(number, reply)| {
        let usual = Vec::from_iter(own.iter().flatten().filter_map(|own| own.replies[number].as_ref().ok()));
        let fails_anyway = reader == 0 && own[0].as_ref().is_some_and(|own| own.replies[number].is_err());
        let (Ok(found), Some(first)) = (reply, usual.first()) else {
            let worked = own[writer].as_ref().is_some_and(|own| own.replies[number].is_ok());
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

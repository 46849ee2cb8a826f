//! The review of two engines by what they do. Nothing here is looked up in the catalogue of faults.
//!
//! Each engine builds every one of the `specimens`. `stored` compares what they wrote, `crossing` lets each read and
//! maintain the other's table, and `judge` makes changes of all that.
//!
//! Random training is no difference. Each engine builds each table twice, and what differs between those two is left out, as
//! are measured fractions and lists of numbers. A difference in a vector index must show in three trials.

mod crossing;
mod judge;
mod specimens;
mod stored;
mod table;
mod words;

use std::{collections::BTreeSet, sync::OnceLock};

use anyhow::{Result, anyhow, ensure};
use conformance_spec::{model::Storage, wording::count};
use engines::{Adapter, Limits};
use rayon::prelude::*;

pub use self::crossing::{CROSSINGS, Fate};
use self::{
    crossing::Crossed,
    specimens::Specimen,
    stored::{Aspect, Difference},
    table::{Table, Tried, brief},
};
use crate::{Review, protos::Protos};

/// What training leaves to chance must show so often, or it is no change.
const TRIALS_OF_A_TRAINED_INDEX: usize = 3;

/// Some specimens, and what becomes of them in each of the [`CROSSINGS`].
pub struct FateRow {
    pub indexes: String,
    pub fates: [Fate; 4],
}

/// All that was seen of one specimen.
struct Seen<'a> {
    specimen: &'a Specimen,
    differences: Vec<Difference>,
    crossed: [Crossed; 4],
    /// Why neither engine builds it, or its terms were not read.
    gap: Option<String>,
}

struct Bench<'a> {
    sides: [&'a Adapter; 2],
    /// This project's own, for the names of fields.
    protos: Protos,
    limits: Limits,
    pylance: OnceLock<Result<Adapter>>,
}

pub fn review(old: &Adapter, new: &Adapter, limits: Limits) -> Result<Review> {
    for side in [old, new] {
        ensure!(side.hello.storage == Storage::Lance, "{} keeps no Lance tables", side.release());
        ensure!(side.takes("create_index") && !side.needs_tables(), "{} builds no index by itself", side.release());
    }
    let bench = Bench { sides: [old, new], protos: Protos::built_in()?, limits, pylance: OnceLock::new() };
    let specimens = specimens::all();
    let seen: Vec<Seen> = specimens.par_iter().with_max_len(1).map(|it| bench.observe(it)).collect::<Result<_>>()?;

    let crossed = seen.iter().filter(|it| it.crossed.iter().any(|it| it.fate != Fate::NotAsked)).count();
    ensure!(crossed > 0, "neither engine built a table that the other could be asked about");
    let languages = seen.iter().filter(|it| it.specimen.queries.is_empty() && it.gap.is_none()).count();
    let mut scope = vec![format!(
        "Read and maintained {} that one engine or both had built. Compared the terms of {} too.",
        count(crossed, "table"),
        count(languages, "analyzer")
    )];
    for gap in BTreeSet::from_iter(seen.iter().flat_map(|it| &it.gap)) {
        let lacking = seen.iter().filter(|it| it.gap.as_ref() == Some(gap)).map(|it| it.specimen);
        scope.push(format!("Not compared in what they store: {}. {gap}", specimens::names(lacking)));
    }
    let another = if old.release() == new.release() { "another " } else { "" };
    let title = format!("{} to {another}{}", old.release().title(), new.release().title());
    Ok(Review { title, scope, changes: judge::changes(&seen)?, fates: judge::table(&seen), roots: [None, None] })
}

impl Bench<'_> {
    fn observe<'s>(&self, specimen: &'s Specimen) -> Result<Seen<'s>> {
        let mut seen = self.trial(specimen)?;
        for _ in 1..TRIALS_OF_A_TRAINED_INDEX {
            let is_quiet = seen.differences.is_empty() && seen.crossed.iter().all(|it| it.fate < Fate::Refuses);
            if is_quiet || !specimen.is_trained() {
                break;
            }
            let again = self.trial(specimen)?;
            seen.differences.retain(|it| again.differences.contains(it));
            for (first, again) in seen.crossed.iter_mut().zip(again.crossed).filter(|(a, b)| b.fate < a.fate) {
                *first = again;
            }
        }
        Ok(seen)
    }

    /// Each side builds two tables. What differs between those two is chance, and one is for each engine to maintain.
    fn trial<'s>(&self, specimen: &'s Specimen) -> Result<Seen<'s>> {
        let build = |side: &Adapter| -> Tried<[Table; 2]> {
            let (first, second) = (Table::build(side, specimen)?, Table::build(side, specimen)?);
            Ok(first.and_then(|first| Ok([first, second?])))
        };
        let built = [build(self.sides[0])?, build(self.sides[1])?];
        let mut seen = Seen { specimen, differences: Vec::new(), crossed: Default::default(), gap: None };
        match &built {
            [Ok(old), Ok(new)] => {
                let facts = |side: usize, tables| {
                    stored::steady_facts(tables, specimen, &self.protos, || self.decoder(self.sides[side]))
                };
                let (old, new) = (facts(0, old)?, facts(1, new)?);
                seen.differences = old.against(&new);
                seen.gap = old.unread_terms.or(new.unread_terms).map(|why| format!("Their terms were not read: {why}"));
            }
            [Err(why), Err(_)] => seen.gap = Some(format!("Neither engine builds that: {}", brief(why))),
            // That is a limit of the adapter, and says nothing about the engine.
            [Err(why), _] | [_, Err(why)] if why.is_unsupported() => {
                seen.gap = Some(format!(
                    "The {} engine does not build that: {}",
                    if built[0].is_err() { "old" } else { "new" },
                    brief(why)
                ));
            }
            _ => {
                let [old, new] = built.each_ref().map(|it| it.as_ref().err().map(brief));
                seen.differences.push(Difference { aspect: Aspect::Build, part: "the build".to_owned(), old, new });
            }
        }
        if !specimen.queries.is_empty() {
            let (crossed, drifts) = crossing::cross(self.sides, built.each_ref().map(|it| it.as_ref().ok()), specimen)?;
            seen.crossed = crossed;
            seen.differences.extend(drifts);
        }
        Ok(seen)
    }

    /// An engine whose file reader can show the terms that `side` has stored.
    fn decoder<'d>(&'d self, side: &'d Adapter) -> Result<&'d Adapter> {
        if side.takes("read_files") {
            return Ok(side);
        }
        let start = || Adapter::open(&audit::pool::newest_pylance()?.name(), self.limits);
        self.pylance.get_or_init(start).as_ref().map_err(|cause| anyhow!("{cause:#}"))
    }
}

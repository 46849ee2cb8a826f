//! A specimen as a real table, and what an engine can be asked to do with it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use anyhow::Result;
use audit::engine::Scratch;
use conformance_spec::{
    model::{self, Answer, Compact, Maintain, Optimize, Query, Request},
    wording::clip,
};
use engines::{Adapter, RequestError};
use reference_impl::Reference;
use table_files::{Location, manifest::ManifestFile};

use super::specimens::{INDEX, Recipe, Specimen};

/// A scratch table, which is removed when this is dropped.
pub struct Table {
    path: PathBuf,
    _scratch: Option<Scratch>,
}

impl Drop for Table {
    fn drop(&mut self) {
        // What is left goes with the adapter's scratch folder.
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// The outer error is the machine's or the runner's, and ends the review.
pub type Tried<T> = Result<Result<T, RequestError>>;

fn tried<T>(outcome: Result<T, RequestError>) -> Tried<T> {
    use RequestError::{Broken, Garbled, Machine, Stopped};
    match outcome {
        Err(error @ (Machine(_) | Broken(_) | Stopped(_) | Garbled(_))) => Err(error.into()),
        outcome => Ok(outcome),
    }
}

/// Without paths, which differ from table to table, and are of this machine.
pub fn brief(error: &RequestError) -> String {
    let text = error.to_string();
    let is_path = |word: &str| word.contains('/') && (word.contains(".lance") || word.contains(".rs:"));
    let words = text.lines().next().unwrap_or_default().split(' ');
    clip(&Vec::from_iter(words.map(|word| if is_path(word) { "PATH" } else { word })).join(" "), 200)
}

impl Table {
    pub fn build(engine: &Adapter, specimen: &Specimen) -> Tried<Self> {
        match &specimen.recipe {
            Recipe::Steps(steps) => {
                let table = Self { path: engine.new_table(), _scratch: None };
                Ok(table.write(engine, steps)?.map(|()| table))
            }
            Recipe::Analyzer { setting, texts } => {
                let own = |scratch: Scratch| Self { path: scratch.table.path().to_owned(), _scratch: Some(scratch) };
                tried(audit::terms::index(engine, *setting, texts).map(own))
            }
        }
    }

    pub fn location(&self) -> Location {
        Location::local(&self.path)
    }

    fn write(&self, engine: &Adapter, steps: &[Request]) -> Tried<()> {
        let mut peer = engine.peer();
        let written = steps.iter().try_for_each(|step| peer.send(&self.path, step.clone()).map(drop));
        tried(written.and(peer.close(&self.path)))
    }

    pub fn maintain(&self, engine: &Adapter, specimen: &Specimen) -> Tried<()> {
        let mut steps = specimen.changes();
        match engine.takes("optimize") {
            true => steps.extend([Request::Optimize(Optimize::default()), Request::Compact(Compact::default())]),
            false => steps.push(Request::Maintain(Maintain::default())),
        }
        self.write(engine, &steps)
    }

    pub fn ask<'q>(&self, engine: &Adapter, queries: impl IntoIterator<Item = &'q Query>) -> Result<Vec<Reply>> {
        let mut peer = engine.peer();
        let mut hang = None;
        let ask = |query: &Query| {
            // One time-out is long enough.
            if let Some(hang) = hang.clone() {
                return Ok(Err(hang));
            }
            let answer = peer.ask::<Answer>(&self.path, Request::Query { query: query.clone(), explain: true });
            hang = answer.as_ref().err().filter(|it| matches!(it, RequestError::Hung(_))).cloned();
            tried(answer.map(Found::of))
        };
        let replies = queries.into_iter().map(ask).collect();
        // An engine that cannot close has died, and holds nothing.
        let _ = tried(peer.close(&self.path))?;
        replies
    }

    /// How many of the approximate searches find their row.
    pub fn hits(&self, engine: &Adapter, specimen: &Specimen) -> Tried<usize> {
        let replies = self.ask(engine, specimen.guesses.iter().map(|(query, _)| query))?;
        let hit = |(reply, (_, id)): (Reply, &(Query, i64))| reply.map(|found| usize::from(found.ids.contains(id)));
        Ok(replies.into_iter().zip(&specimen.guesses).map(hit).sum())
    }

    pub fn segments(&self) -> Result<Vec<Option<Vec<u8>>>> {
        let segments = ManifestFile::latest(&self.location())?.segments.into_iter().filter(|it| it.name == INDEX);
        Ok(segments.map(|segment| segment.uuid.map(|it| it.uuid)).collect())
    }
}

pub struct Found {
    pub ids: BTreeSet<i64>,
    /// By id. Empty unless it is a search.
    pub scores: BTreeMap<i64, f32>,
    pub uses_index: Option<bool>,
}

impl Found {
    fn of(answer: Answer) -> Self {
        let ids = Vec::from_iter(answer.rows.iter().filter_map(|row| row.first()?.as_i64()));
        let scores = ids.iter().copied().zip(answer.scores.unwrap_or_default()).collect();
        let uses_index = answer.indexes_used.map(|names| names.iter().any(|name| name == INDEX));
        Self { ids: ids.into_iter().collect(), scores, uses_index }
    }

    /// A row that the two score apart by more than rounding does, with both scores.
    pub fn scores_apart(&self, other: &Self) -> Option<(f32, f32)> {
        let mut pairs = self.scores.iter().filter_map(|(id, &own)| Some((own, *other.scores.get(id)?)));
        pairs.find(|(a, b)| (a - b).abs() > 0.01 * a.abs().max(b.abs()).max(1.0))
    }
}

/// The reference's answers on the fresh table, and after the upkeep. A full-text search has none, since its terms may be
/// just what has changed.
pub fn right_answers(specimen: &Specimen) -> Result<[Vec<Option<Found>>; 2]> {
    let (mut reference, Recipe::Steps(steps)) = (Reference::default(), &specimen.recipe) else {
        return Ok(Default::default());
    };
    let mut answers_after = |steps: &[Request]| {
        for step in steps.iter().filter(|step| !matches!(step, Request::CreateIndex(_))) {
            model::answer(&mut reference, "t", step.clone())?;
        }
        let mut ask = |query: &Query| {
            let answer = model::answer(&mut reference, "t", Request::Query { query: query.clone(), explain: false })?;
            anyhow::Ok(Found::of(serde_json::from_value(answer)?))
        };
        specimen.queries.iter().map(|it| (!it.searches_text()).then(|| ask(it)).transpose()).collect::<Result<_>>()
    };
    Ok([answers_after(steps)?, answers_after(&specimen.changes())?])
}

pub type Reply = Result<Found, RequestError>;

//! A specimen as a real table, and what an engine can be asked to do with it.

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::Result;
use audit::engine::Scratch;
use conformance_spec::{
    model::{Answer, Append, Compact, Delete, Maintain, Optimize, Query, Request},
    wording::clip,
};
use engines::{Adapter, RequestError};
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
        let mut steps = vec![
            Request::Append(Append::new(specimen.quarter(3))),
            Request::Delete(Delete::new("id IN (9, 111)".to_owned())),
        ];
        match engine.takes("optimize") {
            true => steps.extend([Request::Optimize(Optimize::default()), Request::Compact(Compact::default())]),
            false => steps.push(Request::Maintain(Maintain::default())),
        }
        self.write(engine, &steps)
    }

    pub fn ask<'q>(&self, engine: &Adapter, queries: impl IntoIterator<Item = &'q Query>) -> Result<Vec<Reply>> {
        let mut peer = engine.peer();
        let ask = |query: &Query| {
            let answer = peer.ask::<Answer>(&self.path, Request::Query { query: query.clone(), explain: true });
            tried(answer.map(|answer| Found {
                ids: answer.rows.iter().filter_map(|row| row.first()?.as_i64()).collect(),
                uses_index: answer.indexes_used.map(|names| names.iter().any(|name| name == INDEX)),
            }))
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
    pub uses_index: Option<bool>,
}

pub type Reply = Result<Found, RequestError>;

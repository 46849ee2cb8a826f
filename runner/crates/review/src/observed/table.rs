//! A specimen as a real table, and what an engine can be asked to do with it.

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::Result;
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
}

impl Drop for Table {
    fn drop(&mut self) {
        // What is left goes with the adapter's scratch folder.
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// The outer error is the machine's or the runner's, and ends the review.
type Tried<T> = Result<Result<T, RequestError>>;

fn tried<T>(outcome: Result<T, RequestError>) -> Tried<T> {
    use RequestError::{Broken, Garbled, Machine, Stopped};
    match outcome {
        Err(error @ (Machine(_) | Broken(_) | Stopped(_) | Garbled(_))) => Err(error.into()),
        outcome => Ok(outcome),
    }
}

pub fn brief(error: &RequestError) -> String {
    clip(error.to_string().lines().next().unwrap_or_default(), 200)
}

impl Table {
    /// Or why the engine builds none.
    pub fn build(engine: &Adapter, specimen: &Specimen) -> Result<Result<Self, String>> {
        let table = Self { path: engine.new_table() };
        let built = match &specimen.recipe {
            Recipe::Steps(steps) => table.write(engine, steps)?,
            Recipe::Analyzer { setting, texts } => tried(audit::terms::index(engine, &table.path, *setting, texts))?,
        };
        Ok(built.map(|()| table).map_err(|error| brief(&error)))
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
    pub fn hits(&self, engine: &Adapter, specimen: &Specimen) -> Result<usize> {
        let replies = self.ask(engine, specimen.guesses.iter().map(|(query, _)| query))?;
        let is_hit = |(reply, (_, id)): &(&Reply, &(Query, i64))| reply.as_ref().map_or(true, |it| it.ids.contains(id));
        Ok(replies.iter().zip(&specimen.guesses).filter(is_hit).count())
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

//! The engine for which a table is judged. The pylance of the same Lance stands in for what it has no call for.

use std::{cell::Cell, rc::Rc, sync::Arc};

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::Schema;
use conformance_spec::{
    model::{Answer, Query},
    wire::file::Field,
};
use engines::{Release, RequestError};
use table_files::Location;

use crate::{
    engine::{Engine, Engines, Scratch, Snapshot, Who, brief},
    read::no_verdict::{unknown, unread},
    remedy::Place,
    settings::Settings,
    table::Table,
};

const HELPED: &str = ", helped by pylance";
pub const ROW_ID: &str = "_rowid";

pub struct Reader<'a> {
    engines: &'a dyn Engines,
    own: Rc<dyn Engine + 'a>,
    /// The one that could open the table.
    answering: Rc<dyn Engine + 'a>,
    at: Snapshot,
    /// Whether the stand-in has made terms.
    was_helped: Cell<bool>,
}

/// A query for the ids of at most `limit` rows.
pub fn ids(limit: usize) -> Query {
    let mut query = Query::default();
    (query.select, query.limit) = (vec![ROW_ID.to_owned()], Some(limit));
    query
}

impl<'a> Reader<'a> {
    pub fn new(engines: &'a dyn Engines, own: Rc<dyn Engine + 'a>, table: &Table) -> Self {
        let at = Snapshot { root: table.roots.own.clone(), place: Place::of(table), version: table.version };
        Self { engines, answering: own.clone(), own, at, was_helped: Cell::new(false) }
    }

    pub fn name(&self) -> String {
        let own = self.own.release();
        let helper = own.lance().filter(|_| self.was_helped.get() || !Rc::ptr_eq(&self.own, &self.answering));
        own.title() + &helper.map_or(String::new(), |lance| format!("{HELPED} {lance}"))
    }

    /// A [`Self::name`] without its helper.
    pub fn own_name(name: &str) -> String {
        name.split(HELPED).next().unwrap_or(name).to_owned()
    }

    /// Whether an answer lacks its scores only because one is no number.
    pub fn gives_scores(&self) -> bool {
        [engines::PYLANCE, "lancedb"].contains(&self.answering.release().engine.as_str())
    }

    pub fn release(&self) -> Release {
        self.own.release()
    }

    /// Reads a row of the table.
    pub fn open(&mut self, table: &Table) -> Result<(), RequestError> {
        let mut query = ids(1);
        // The ids alone would come from the manifest.
        let is_plain = |it: &&Field| {
            it.parent_id < 0
                && it.name.chars().all(|c| c.is_alphanumeric() || c == '_')
                && ["int32", "int64", "string", "double"].contains(&it.logical_type.as_str())
        };
        query.select.extend(table.manifest.fields.iter().find(is_plain).map(|field| field.name.clone()));
        match self.ask(query.clone(), false) {
            Err(error) if error.is_unsupported() => {
                self.answering = self.stand_in().ok_or(error)?;
                self.ask(query, false).map(drop)
            }
            answer => answer.map(drop),
        }
    }

    /// An error that may be the store's comes back as one that is not the engine's.
    pub fn ask(&self, query: Query, explain: bool) -> Result<Answer, RequestError> {
        self.ask_of(&*self.answering, query, explain)
    }

    /// The answer with no index. `None` if nothing here can turn one off.
    pub fn scan(&self, mut query: Query) -> Option<Result<Answer, RequestError>> {
        query.scan = true;
        match self.ask(query.clone(), false) {
            Err(error) if error.is_unsupported() => Some(self.ask_of(&*self.stand_in()?, query, false)),
            answer => Some(answer),
        }
    }

    pub fn ask_of(&self, engine: &dyn Engine, query: Query, explain: bool) -> Result<Answer, RequestError> {
        let answer = match engine.query(&self.at, query.clone(), explain) {
            // A store's trouble can take any form on its way through the engine, but it seldom lasts.
            Err(error)
                if error.is_the_engines()
                    && self.at.root.is_remote()
                    && !error.is_about_access(self.at.root.is_remote()) =>
            {
                engine.query(&self.at, query, explain)
            }
            answer => answer,
        };
        answer.map_err(|error| match error.is_the_engines() && error.is_about_access(self.at.root.is_remote()) {
            true => {
                RequestError::Broken(format!("{} could not get at a file: {}", engine.release().title(), brief(&error)))
            }
            false => error,
        })
    }

    /// Indexes one column in a scratch table.
    pub fn build(&self, rows: &[u8], index_type: &str, settings: &Settings) -> Result<ScratchIndex> {
        let built = match self.own.build(rows, index_type, settings) {
            Err(error) if error.is_unsupported() => {
                self.was_helped.set(true);
                self.stand_in().ok_or(error).and_then(|engine| engine.build(rows, index_type, settings))
            }
            built => built,
        };
        ScratchIndex::of(&*self.own, built)
    }

    fn stand_in(&self) -> Option<Rc<dyn Engine + 'a>> {
        self.engines.start(Who::Pylance(self.own.release().lance()?)).ok()
    }
}

pub struct ScratchIndex {
    pub folder: Location,
    _table: Scratch,
}

impl ScratchIndex {
    pub fn of(builder: &dyn Engine, built: Result<Scratch, RequestError>) -> Result<Self> {
        let table = built.map_err(|error| {
            let why = format!("{} built no such index over scratch rows: {}", builder.release().title(), brief(&error));
            if error.is_the_engines() || error.is_unsupported() { unknown(why) } else { unread(why) }
        })?;
        let folder = table.table.join("_indices").folders().and_then(|mut all| all.pop().context("there is no index"));
        Ok(Self { folder: folder.map_err(of_scratch)?, _table: table })
    }
}

/// What is wrong with a scratch index is no damage of the user's table.
pub fn of_scratch(cause: anyhow::Error) -> anyhow::Error {
    if cause.is::<crate::read::no_verdict::NoVerdict>() {
        cause
    } else {
        unknown(format!("of a scratch index: {cause:#}"))
    }
}

/// The Arrow stream of one column. `extension` names its type, if Arrow's own does not.
pub fn stream_of(column: ArrayRef, extension: Option<&str>) -> Result<Vec<u8>> {
    let marks = extension.map(|name| ("ARROW:extension:name".to_owned(), name.to_owned()));
    let field = arrow_schema::Field::new("c", column.data_type().clone(), true);
    let schema = Arc::new(Schema::new(vec![field.with_metadata(std::collections::HashMap::from_iter(marks))]));
    let mut writer = StreamWriter::try_new(Vec::new(), &schema)?;
    writer.write(&RecordBatch::try_new(schema, vec![column])?)?;
    Ok(writer.into_inner()?)
}

//! The reference's side of the adapter protocol.

use std::collections::HashMap;

use conformance_spec::model::{Answer, Engine, Feature, Hello, IndexList, Query, Request, Storage, TableState};
use serde_json::{Value, json};

use crate::{
    Failure, Result, calls, refused,
    rulebook::{Rulebook, SPEC},
    store::Store,
};

/// The reference implementation. Its tables live in memory, so their paths are only names.
pub struct Reference {
    #[doc(hidden)]
    pub rules: Rulebook,
    tables: HashMap<String, Store>,
}

impl Default for Reference {
    fn default() -> Self {
        Self { rules: SPEC, tables: HashMap::new() }
    }
}

impl Reference {
    pub fn query(&mut self, table: &str, query: &Query) -> Result<Answer> {
        self.table(table)?.read(query.handle.as_deref())?.query(query)
    }

    pub fn describe(&mut self, table: &str, handle: Option<&str>) -> Result<TableState> {
        Ok(self.table(table)?.newest(handle)?.describe())
    }

    fn table(&mut self, name: &str) -> Result<&mut Store> {
        let table = self.tables.get_mut(name).ok_or_else(|| refused("the table does not exist"))?;
        table.rules = self.rules;
        Ok(table)
    }
}

impl Engine for Reference {
    fn hello(&self) -> Hello {
        let features = Vec::from_iter(Feature::ALL.iter().copied().filter(|&it| it != Feature::StorageOptions));
        Hello::new("reference", env!("CARGO_PKG_VERSION"), Storage::Private, Request::OPS, &features)
    }

    fn handle(&mut self, table: &str, request: Request) -> Result<Value> {
        match request {
            Request::Hello { .. } => return Err(Failure::Error("the handshake is not a request to handle".to_owned())),
            Request::Call { call } => return Ok(json!(calls::answer(&self.rules, call)?)),
            Request::Query { query, explain: _ } => return Ok(json!(self.query(table, &query)?)),
            Request::Describe { handle } => return Ok(json!(self.describe(table, handle.as_deref())?)),
            Request::ListIndexes {} => {
                let names = self.describe(table, None)?.segments.into_iter().map(|segment| segment.index).collect();
                return Ok(json!(IndexList { names }));
            }
            Request::DescribeLayout {} => return Ok(json!(self.table(table)?.layout()?)),
            Request::Create(create) => drop(self.tables.insert(table.to_owned(), Store::create(self.rules, &create)?)),
            Request::Recreate(create) => self.table(table)?.recreate(&create)?,
            Request::Open(open) => self.table(table)?.open(&open)?,
            Request::Close {} => drop(self.tables.remove(table)),
            Request::SetMetadata { uuid, version, details } => {
                let newest = self.table(table)?.newest(None)?;
                newest.set_metadata(&uuid, version, details)?;
                newest.commit_as(newest.version);
            }
            write => self.table(table)?.write(&write)?,
        }
        Ok(Value::Null)
    }
}

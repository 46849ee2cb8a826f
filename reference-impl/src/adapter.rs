//! The reference's side of the adapter protocol.

use std::collections::HashMap;

use conformance_spec::model::{Engine, Feature, Hello, Request, Storage};
use serde_json::{Value, json};

use crate::{
    Failure, Result, calls, not_modelled, refused,
    rulebook::{Rulebook, SPEC},
    table::Table,
};

/// The reference implementation. Its tables live in memory, so their paths are only names.
pub struct Reference {
    #[doc(hidden)]
    pub rules: Rulebook,
    tables: HashMap<String, Table>,
}

impl Default for Reference {
    fn default() -> Self {
        Self { rules: SPEC, tables: HashMap::new() }
    }
}

impl Reference {
    fn table(&mut self, name: &str) -> Result<&mut Table> {
        let table = self.tables.get_mut(name).ok_or_else(|| refused("the table does not exist"))?;
        table.rules = self.rules;
        Ok(table)
    }
}

impl Engine for Reference {
    fn hello(&self) -> Hello {
        Hello::new("reference", env!("CARGO_PKG_VERSION"), Storage::Private, Request::OPS, Feature::ALL)
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn handle(&mut self, table: &str, request: Request) -> Result<Value> {
        match request {
            Request::Hello { .. } => return Err(Failure::Error("the handshake is not a request to handle".to_owned())),
            Request::Call { call } => return Ok(json!(calls::answer(&self.rules, call)?)),
            Request::Query { query, explain: _ } => return Ok(json!(self.table(table)?.query(&query)?)),
            Request::Describe {} => return Ok(json!(self.table(table)?.describe())),
            Request::Create(create) => drop(self.tables.insert(table.to_owned(), Table::create(self.rules, &create)?)),
            Request::Close {} => drop(self.tables.remove(table)),
            Request::Append(append) => self.table(table)?.append(&append.rows)?,
            Request::Delete(delete) => self.table(table)?.delete(&delete.filter)?,
            Request::Update(update) => self.table(table)?.update(&update)?,
            Request::MergeInsert(merge) => self.table(table)?.merge_insert(&merge)?,
            Request::RewriteColumns(rewrite) => self.table(table)?.rewrite_columns(&rewrite)?,
            Request::CreateIndex(create) => self.table(table)?.create_index(&create)?,
            Request::DropIndex(index) => self.table(table)?.drop_index(&index.name)?,
            Request::Optimize(optimize) => self.table(table)?.optimize(optimize.mode)?,
            Request::Compact(compact) => self.table(table)?.compact(compact.defer_remap)?,
            Request::SetMetadata { uuid, version, details } => {
                self.table(table)?.set_metadata(&uuid, version, details)?
            }
            _ => return Err(not_modelled(request.op())),
        }
        self.tables.get_mut(table).into_iter().for_each(Table::commit);
        Ok(Value::Null)
    }
}

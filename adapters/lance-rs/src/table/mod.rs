//! Table operations. Each makes the calls that the pylance adapter makes, so that the two agree.

mod alter;
mod cache;
mod duplicates;
mod handles;
mod history;
mod in_place;
pub mod index;
mod options;
mod query;
mod source;
mod text;
mod upkeep;
mod vector;
pub mod write;

use conformance_spec::model::Request;
use lance::Dataset;
use serde_json::{Value, json};

use self::handles::Handles;
use crate::fault::{Fault, Result};

/// What is kept of one table until it is closed.
pub struct Table {
    folder: String,
    handles: Handles,
    /// What queries with no handle share. Any other request drops it, so that it is never stale.
    reader: Option<Dataset>,
}

impl Table {
    pub fn new(folder: &str) -> Self {
        Self { folder: folder.to_owned(), handles: Handles::default(), reader: None }
    }

    pub async fn answer(&mut self, request: &Request) -> Result<Value> {
        if let Request::Query { query, explain } = request {
            let dataset = self.dataset_to_read(request.handle()).await?;
            return Ok(json!(query::run(dataset, query, *explain).await?));
        }
        self.reader = None;
        match (request, request.handle()) {
            (Request::Open(open), _) => self.handles.open(&self.folder, open).await?,
            (Request::Create(create), _) => write::create(&self.folder, create).await?,
            (Request::Recreate(create), _) => {
                if !create.keep_handles {
                    self.handles.close_all();
                }
                history::recreate(&self.folder, create).await?;
            }
            (_, None) => change(&self.folder, &mut cache::open(&self.folder).await?, request).await?,
            (_, Some(name)) => {
                // A refused write leaves the handle where it was, though Lance may have moved it part of the way.
                let held = self.handles.get(name)?;
                let mut moved = held.clone();
                change(&self.folder, &mut moved, request).await?;
                *held = moved;
            }
        }
        Ok(Value::Null)
    }

    async fn dataset_to_read(&mut self, handle: Option<&str>) -> Result<&Dataset> {
        Ok(match (handle, &mut self.reader) {
            (Some(name), _) => self.handles.get(name)?,
            (None, Some(reader)) => reader,
            (None, unopened) => unopened.insert(cache::open(&self.folder).await?),
        })
    }
}

/// Leaves `dataset` at the version that the request made.
#[deny(clippy::wildcard_enum_match_arm)]
async fn change(folder: &str, dataset: &mut Dataset, request: &Request) -> Result<()> {
    match request {
        Request::Append(append) => write::append(dataset, append).await,
        Request::Overwrite(create) => write::overwrite(dataset, create).await,
        Request::Delete(delete) => write::delete(dataset, delete).await,
        Request::Update(update) => write::update(dataset, update).await,
        Request::MergeInsert(merge) => write::merge_insert(dataset, merge).await,
        Request::RewriteColumns(patch) => in_place::rewrite_columns(dataset, patch).await,
        Request::ReplaceData(patch) => in_place::replace_data(dataset, patch).await,
        Request::Overlay(patch) => in_place::overlay(dataset, patch).await,
        Request::CreateIndex(create) => index::create(dataset, create).await,
        Request::DropIndex(drop) => index::drop(dataset, drop).await,
        Request::Optimize(optimize) => upkeep::optimize(dataset, optimize).await,
        Request::Compact(compact) => upkeep::compact(dataset, compact).await,
        Request::Cleanup(_) => upkeep::clean_up(dataset).await,
        Request::Maintain(_) => upkeep::maintain(dataset).await,
        Request::AddColumn(add) => alter::add(dataset, add).await,
        Request::DropColumn(drop) => alter::drop(dataset, drop).await,
        Request::RenameColumn(rename) => alter::rename(dataset, rename).await,
        Request::CastColumn(cast) => alter::cast(dataset, cast).await,
        Request::Restore(restore) => history::restore(dataset, restore).await,
        Request::Branch(fork) => history::branch(dataset, fork).await,
        Request::Tag(tag) => Ok(dataset.tags().create(&tag.name, dataset.version().version).await?),
        Request::Clone(fork) => history::shallow_clone(folder, dataset, fork).await,
        Request::Describe { .. } | Request::DescribeLayout {} | Request::SetMetadata { .. } => {
            Err(Fault::unsupported(format!("Lance has no `{}`", request.op())))
        }
        Request::ListIndexes {} => Err(Fault::unsupported("the adapter lists no indexes")),
        Request::ReadFiles { .. } | Request::QueryVersion { .. } | Request::BuildIndex(_) => {
            Err(Fault::unsupported("the adapter does not serve the audit"))
        }
        Request::Hello { .. }
        | Request::Create(_)
        | Request::Recreate(_)
        | Request::Open(_)
        | Request::Query { .. }
        | Request::Close {}
        | Request::Call { .. } => Err(Fault::adapter(format!("`{}` changes no open table", request.op()))),
        _ => Err(Fault::unsupported(format!("the adapter has no `{}`", request.op()))),
    }
}

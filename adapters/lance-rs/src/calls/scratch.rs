//! Real tables and index files for a call. Lance answers most questions only of an index that it has loaded.

use std::sync::Arc;

use conformance_spec::model::{ColumnType, DataType, Documents, IndexType};
use lance::{
    Dataset,
    cache::LanceCache,
    dataset::{WriteParams, index::LanceIndexStoreExt},
    deps::arrow_array::{ArrayRef, LargeBinaryArray, RecordBatch},
    index::{DatasetIndexExt, IndexParams},
};
use lance_index::scalar::{ScalarIndex, ScalarIndexParams, lance_format::LanceIndexStore, registry::VALUE_COLUMN_NAME};
use lance_table::format::IndexMetadata;
use prost_types::Any;
use serde_json::{Value, json};
use uuid::Uuid;

use super::registry::{self, PLUGINS};
use crate::{
    cells,
    fault::{Fault, Result},
};

pub struct Scratch<'a> {
    folder: &'a str,
}

/// The files of one segment.
pub struct Files {
    pub dataset: Dataset,
    pub segment: IndexMetadata,
}

impl<'a> Scratch<'a> {
    pub fn new(folder: &'a str) -> Self {
        Self { folder }
    }

    pub async fn table(&self, rows: RecordBatch, params: Option<WriteParams>) -> Result<Dataset> {
        if self.folder.is_empty() {
            return Err(Fault::adapter("the request names no scratch folder"));
        }
        let table = format!("{}/{}", self.folder, Uuid::new_v4());
        Dataset::write(cells::reader(rows), &table, params).await.map_err(Fault::adapter)
    }

    /// Builds a scalar index over `rows`, as a user does.
    pub async fn train(&self, rows: RecordBatch, params: &ScalarIndexParams) -> Result<Files> {
        self.train_as(lance_index::IndexType::Scalar, rows, params).await
    }

    pub async fn train_as(
        &self,
        kind: lance_index::IndexType,
        rows: RecordBatch,
        params: &dyn IndexParams,
    ) -> Result<Files> {
        let mut dataset = self.table(rows, None).await?;
        let segment = dataset.create_index(&[VALUE_COLUMN_NAME], kind, None, params, true).await?;
        Ok(Files { dataset, segment })
    }

    /// Trains the index that holds the entries of `details`: the innermost target, if they have one.
    pub async fn files_for(&self, details: &Any, data_type: DataType) -> Result<Files> {
        let bare = registry::innermost(details);
        // Details that name no plugin for their files are never followed that far, so any files will do.
        let storage = PLUGINS.get_plugin_by_details(&bare).is_ok().then(|| registry::type_of(&bare)).transpose()?;
        let params = match storage {
            None | Some(IndexType::Json) => ScalarIndexParams::default(),
            Some(_) => registry::params_to_match(&bare).map_err(Fault::in_set_up)?,
        };
        let rows = match storage {
            Some(IndexType::LabelList) => one_cell(ColumnType::list_of(ColumnType::Utf8), json!(["label"]))?,
            _ => one_value(data_type)?,
        };
        self.train(rows, &params).await.map_err(Fault::in_set_up)
    }

    /// Loads under JSON `details` a target that was trained on `trained_on`, or whose files hold no type.
    pub async fn wrapper(&self, details: &Any, trained_on: Option<DataType>) -> Result<(Files, Arc<dyn ScalarIndex>)> {
        let files = self.files_for(details, trained_on.unwrap_or(DataType::Utf8)).await?;
        let index = files.load_as(details).await?;
        if trained_on.is_none() && index.training_data_type().is_some() {
            return Err(Fault::unsupported("the files of this target always hold a type"));
        }
        Ok((files, index))
    }
}

impl Files {
    pub fn details(&self) -> Result<&Any> {
        self.segment.index_details.as_deref().ok_or_else(|| Fault::adapter("a new segment has no details"))
    }

    pub async fn load_as(&self, details: &Any) -> Result<Arc<dyn ScalarIndex>> {
        let store = LanceIndexStore::from_dataset_for_existing(&self.dataset, &self.segment).await;
        let store = Arc::new(store.map_err(Fault::adapter)?);
        let version = self.segment.index_version.try_into().map_err(Fault::adapter)?;
        let plugin = PLUGINS.get_plugin_by_details(details)?;
        Ok(plugin.load_index(store, details, version, None, &LanceCache::no_cache()).await?)
    }

    /// A place for the files of a rewritten segment.
    pub fn empty_store(&self) -> Result<LanceIndexStore> {
        LanceIndexStore::from_dataset_for_new(&self.dataset, &Uuid::new_v4()).map_err(Fault::adapter)
    }
}

pub fn json_column(documents: &Documents) -> Result<RecordBatch> {
    let rows: Vec<_> = documents.iter().map(|document| vec![json!(document)]).collect();
    cells::to_batch(vec![cells::json_field(VALUE_COLUMN_NAME)], &rows)
}

pub fn one_value(data_type: DataType) -> Result<RecordBatch> {
    match data_type {
        DataType::Boolean => one_cell(ColumnType::Bool, json!(true)),
        DataType::Int64 => one_cell(ColumnType::Int64, json!(1)),
        DataType::Float64 => one_cell(ColumnType::Float64, json!(1.5)),
        DataType::Utf8 => one_cell(ColumnType::Utf8, json!("text")),
        DataType::LargeBinary => {
            let bytes: ArrayRef = Arc::new(LargeBinaryArray::from_vec(vec![b"bytes"]));
            RecordBatch::try_from_iter_with_nullable([(VALUE_COLUMN_NAME, bytes, true)]).map_err(Fault::adapter)
        }
        _ => Err(Fault::unsupported(format!("the adapter knows no data type {data_type}"))),
    }
}

pub fn one_cell(column_type: ColumnType, cell: Value) -> Result<RecordBatch> {
    let field = cells::field(VALUE_COLUMN_NAME, &column_type)?;
    cells::to_batch(vec![field], &[vec![cell]])
}

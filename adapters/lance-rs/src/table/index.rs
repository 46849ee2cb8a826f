//! Operations that build and drop indexes.

use conformance_spec::model::{Analyzer, CreateIndex, DataType, DetailsType, DropIndex, IndexType};
use lance::{
    Dataset,
    deps::arrow_schema,
    index::{DatasetIndexExt, IndexParams},
};
use lance_index::scalar::{InvertedIndexParams, ScalarIndexParams};
use serde_json::{Map, Value, json};

use super::{text, vector};
use crate::fault::{Fault, Result};

pub async fn create(dataset: &mut Dataset, index: &CreateIndex) -> Result<()> {
    let (kind, params) = params(index, vector::vector_type(dataset, &index.column).as_ref())?;
    let (columns, name) = ([index.column.as_str()], &index.name);
    let Some(workers) = &index.fragments else {
        let builder = dataset.create_index_builder(&columns, kind, params.as_ref());
        builder.name(name.clone()).replace(true).train(index.train).await?;
        return Ok(());
    };
    let kind = segment_kind(index)?.unwrap_or(kind);
    let mut segments = Vec::new();
    for fragments in workers {
        let builder = dataset.create_index_builder(&columns, kind, params.as_ref());
        let mut builder = builder.name(name.clone()).replace(true).fragments(fragments.clone());
        segments.push(builder.execute_uncommitted().await?);
    }
    if index.merged {
        segments = vec![dataset.merge_existing_index_segments(segments).await?];
    }
    Ok(dataset.commit_existing_index_segments(name, &index.column, segments).await?)
}

/// The kind to name in a split build, where it is not that of a whole build.
fn segment_kind(index: &CreateIndex) -> Result<Option<lance_index::IndexType>> {
    // Any other way to build a bitmap over some fragments gives only a part, which needs a merge.
    match (index.index_type, index.target) {
        (IndexType::Bitmap, _) => Ok(Some(lance_index::IndexType::Bitmap)),
        (_, Some(IndexType::Bitmap)) => Err(Fault::unsupported("Lance builds no separate segments of this index")),
        _ => Ok(None),
    }
}

pub async fn drop(dataset: &mut Dataset, index: &DropIndex) -> Result<()> {
    Ok(dataset.drop_index(&index.name).await?)
}

/// `vector` is the type of the column's vectors, if it has any.
pub fn params(
    index: &CreateIndex,
    vector: Option<&arrow_schema::DataType>,
) -> Result<(lance_index::IndexType, Box<dyn IndexParams>)> {
    Ok(match index.index_type {
        kind if kind.details_type() == DetailsType::Vector => {
            (lance_index::IndexType::Vector, Box::new(vector::params(index, vector)?))
        }
        IndexType::Inverted => (lance_index::IndexType::Inverted, Box::new(text::params(index)?)),
        IndexType::Fm if index.options.keys().eq(["num_segments"]) => {
            (lance_index::IndexType::Fm, Box::new(ScalarIndexParams::new("fm".to_owned()).with_params(&index.options)))
        }
        _ if !index.options.is_empty() => {
            return Err(Fault::unsupported("the adapter has no option for such an index"));
        }
        IndexType::Json => {
            let wrapped = index.path.as_ref().zip(index.target);
            let (path, target) = wrapped.ok_or_else(|| Fault::adapter("a JSON index needs a path and a target"))?;
            let params = json_params(path, scalar_params(target, index.page_rows), index.data_type);
            (lance_index::IndexType::Scalar, Box::new(params))
        }
        bare => (lance_index::IndexType::Scalar, Box::new(scalar_params(bare, index.page_rows))),
    })
}

pub fn inverted_params(analyzer: Option<Analyzer>) -> InvertedIndexParams {
    let defaults = InvertedIndexParams::default();
    let Some(Analyzer { max_token_length, lower_case, stem, remove_stop_words, ascii_folding }) = analyzer else {
        return defaults;
    };
    defaults
        .max_token_length(max_token_length.map(|bytes| bytes as usize))
        .lower_case(lower_case)
        .stem(stem)
        .remove_stop_words(remove_stop_words)
        .ascii_folding(ascii_folding)
}

fn scalar_params(index_type: IndexType, page_rows: Option<u32>) -> ScalarIndexParams {
    let page = page_rows_key(index_type).zip(page_rows);
    let settings: Map<String, Value> = page.into_iter().map(|(key, rows)| (key.to_owned(), rows.into())).collect();
    ScalarIndexParams::new(plugin_name(index_type)).with_params(&settings)
}

pub fn json_params(path: &str, target: ScalarIndexParams, data_type: Option<DataType>) -> ScalarIndexParams {
    ScalarIndexParams::new(plugin_name(IndexType::Json)).with_params(&json!({
        "path": path,
        "target_index_type": target.index_type,
        "target_index_parameters": target.params,
        "target_data_type": data_type.map(data_type_name),
    }))
}

pub fn plugin_name(index_type: IndexType) -> String {
    index_type.name().replace('_', "")
}

pub fn page_rows_key(index_type: IndexType) -> Option<&'static str> {
    match index_type {
        IndexType::Btree => Some("zone_size"),
        IndexType::Zonemap => Some("rows_per_zone"),
        IndexType::Bloomfilter => Some("number_of_items"),
        _ => None,
    }
}

/// The name of a type in the parameters of a JSON index, and in Arrow.
pub fn data_type_name(data_type: DataType) -> &'static str {
    data_type.row().map_or(data_type.name(), |row| row.arrow)
}

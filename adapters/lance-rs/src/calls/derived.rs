//! What `derive_index_params` says of a real index that is loaded under the call's details.

use conformance_spec::model::{DataType, Documents, IndexType};
use lance_index::scalar::ScalarIndexParams;
use prost_types::Any;
use serde_json::{Value, json};

use super::{
    MIXED_TYPES,
    gate::Gate,
    registry,
    scratch::{Scratch, json_column},
};
use crate::{
    fault::{Fault, Result},
    table::index::{data_type_name, json_params, page_rows_key},
};

/// A build over arrays or objects ends so, and leaves no index to ask for the inferred type.
const NO_INDEX_TO_ASK: &str = "only scalar values are supported";

/// Lance's parameters, with those of a wrapper apart from those of the index that holds the entries.
struct Derived {
    path: Option<String>,
    data_type: Option<DataType>,
    storage: IndexType,
    settings: Value,
}

pub async fn rebuild_params(scratch: &Scratch<'_>, details: &Any) -> Result<Value> {
    Gate::new(scratch, details).await?.refuse_if_hidden().await?;
    if registry::is_vector(details) {
        return Err(Fault::unsupported("only a scalar index derives its parameters"));
    }
    let derive = async |trained_on| {
        let index = scratch.files_for(details, trained_on).await?.load_as(details).await?;
        Derived::read(&index.derive_index_params()?)
    };
    let derived = derive(DataType::Utf8).await?;
    // The call asks what the details say. A type that changes with the files does not come from the details.
    let data_type = match derived.data_type {
        Some(DataType::Utf8) => derive(DataType::Int64).await?.data_type.filter(|&other| other == DataType::Utf8),
        other => other,
    };
    // Lance also names the page size that the files have by default.
    let sets_page_rows = registry::rows_per_zone(&registry::innermost(details)).is_some();
    let setting = |key| derived.settings.get(key);
    let wrapped = derived.path.is_some();
    Ok(json!({
        "type": if wrapped { IndexType::Json } else { derived.storage },
        "path": derived.path,
        "target": wrapped.then_some(derived.storage),
        "data_type": data_type,
        "page_rows": page_rows_key(derived.storage).filter(|_| sets_page_rows).and_then(setting),
        "analyzer": (derived.storage == IndexType::Inverted).then(|| json!({
            "max_token_length": setting("max_token_length"),
            "lower_case": setting("lower_case"),
            "stem": setting("stem"),
            "remove_stop_words": setting("remove_stop_words"),
            "ascii_folding": setting("ascii_folding"),
        })),
    }))
}

/// The type that a rebuild would have: the one in the derived parameters, or else the one that training infers.
pub async fn recover_type(
    scratch: &Scratch<'_>,
    details: &Any,
    trained_on: Option<DataType>,
    documents: &Documents,
) -> Result<Value> {
    let (_, index) = scratch.wrapper(details, trained_on).await?;
    let derived = Derived::read(&index.derive_index_params()?)?;
    let path = derived.path.ok_or_else(|| Fault::unsupported("only a JSON index has a type to recover"))?;
    let data_type = match derived.data_type {
        Some(data_type) => data_type,
        None => inferred_type(scratch, &path, documents).await?,
    };
    Ok(json!({ "type": data_type }))
}

/// The wrapper infers before it trains any target, and a btree is the target that tells what it was given.
async fn inferred_type(scratch: &Scratch<'_>, path: &str, documents: &Documents) -> Result<DataType> {
    let built = scratch.train(json_column(documents)?, &json_params(path, ScalarIndexParams::default(), None)).await;
    let files =
        built.map_err(|fault| fault.unsupported_if_it_says(NO_INDEX_TO_ASK).unsupported_if_it_says(MIXED_TYPES))?;
    let trained_on = files.load_as(files.details()?).await?.training_data_type();
    data_type_named(&trained_on.ok_or_else(|| Fault::unsupported("a btree does not tell its type"))?.to_string())
}

impl Derived {
    fn read(params: &ScalarIndexParams) -> Result<Self> {
        let (index_type, settings) = (registry::type_named(&params.index_type)?, parse(params.params.as_deref())?);
        if index_type != IndexType::Json {
            return Ok(Self { path: None, data_type: None, storage: index_type, settings });
        }
        let text = |key| settings.get(key).and_then(Value::as_str);
        let required = |key| text(key).ok_or_else(|| Fault::adapter(format!("Lance's parameters have no `{key}`")));
        Ok(Self {
            path: Some(required("path")?.to_owned()),
            data_type: text("target_data_type").map(data_type_named).transpose()?,
            storage: registry::type_named(required("target_index_type")?)?,
            settings: parse(text("target_index_parameters"))?,
        })
    }
}

fn parse(settings: Option<&str>) -> Result<Value> {
    serde_json::from_str(settings.unwrap_or("{}")).map_err(Fault::adapter)
}

fn data_type_named(name: &str) -> Result<DataType> {
    let known = DataType::ALL.iter().copied().find(|&known| data_type_name(known) == name);
    known.ok_or_else(|| Fault::adapter(format!("the protocol has no name for the type {name}")))
}

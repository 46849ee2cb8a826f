//! Lance's index plugins, in the terms of the protocol.

use std::sync::{Arc, LazyLock};

use conformance_spec::model::IndexType;
use lance::index::scalar::IndexDetails;
use lance_index::{pb, pbold, registry::IndexPluginRegistry, scalar::ScalarIndexParams};
use prost::Message;
use prost_types::Any;
use serde_json::json;

use crate::{
    fault::{Fault, Result},
    table::index::plugin_name,
};

pub static PLUGINS: LazyLock<Arc<IndexPluginRegistry>> = LazyLock::new(IndexPluginRegistry::with_default_plugins);

pub fn is_vector(details: &Any) -> bool {
    IndexDetails(Arc::new(details.clone())).is_vector()
}

/// The type of the plugin that Lance hands these details to.
pub fn type_of(details: &Any) -> Result<IndexType> {
    type_named(PLUGINS.get_plugin_by_details(details)?.name())
}

pub fn type_named(name: &str) -> Result<IndexType> {
    let known = IndexType::ALL.iter().copied().find(|&known| plugin_name(known).eq_ignore_ascii_case(name));
    known.ok_or_else(|| Fault::unsupported(format!("the protocol has no name for the index type {name}")))
}

/// The target's details, if these are JSON details that have some.
pub fn target_of(details: &Any) -> Option<Any> {
    type_of(details).ok().filter(|&outer| outer == IndexType::Json)?;
    pb::JsonIndexDetails::decode(details.value.as_slice()).ok()?.target_details
}

/// The details inside all wrappers.
pub fn innermost(details: &Any) -> Any {
    let mut bare = details.clone();
    while let Some(target) = target_of(&bare) {
        bare = target;
    }
    bare
}

pub fn rows_per_zone(details: &Any) -> Option<u64> {
    type_of(details).ok().filter(|&index_type| index_type == IndexType::Zonemap)?;
    pbold::ZoneMapIndexDetails::decode(details.value.as_slice()).ok()?.rows_per_zone
}

/// Parameters that build a bare index whose files agree with `details`.
pub fn params_to_match(details: &Any) -> Result<ScalarIndexParams> {
    let index_type = type_of(details)?;
    let settings = match (index_type, rows_per_zone(details)) {
        (IndexType::Inverted, _) => PLUGINS.get_plugin_by_details(details)?.details_as_json(details)?,
        (_, Some(rows)) => json!({ "rows_per_zone": rows }),
        _ => json!({}),
    };
    Ok(ScalarIndexParams::new(plugin_name(index_type)).with_params(&settings))
}

//! Details and segment metadata, through Lance's own message types.

use conformance_spec::{
    model::{DetailsType, IndexType},
    wire::index::JsonIndexDetails,
};
use lance_index::{pb, pbold};
use lance_table::format::{self, IndexMetadata};
use prost::Message;
use prost_types::Any;
use serde_json::{Value, json};

use super::{
    gate::Gate,
    registry::{self, PLUGINS},
    scratch::Scratch,
};
use crate::fault::{Fault, Result};

pub async fn decode_details(scratch: &Scratch<'_>, details: &Any) -> Result<Value> {
    // Vector indexes have no plugin, so only the gate knows their URLs.
    if !PLUGINS.supports_details(details) {
        if !Gate::new(scratch, details).await?.admits(0).await? {
            return Ok(json!({ "type": "unknown" }));
        }
        if registry::is_vector(details) {
            return Ok(json!({ "type": DetailsType::Vector }));
        }
    }
    // The plugin decides what is malformed. A message type may refuse bytes that Lance never hands to it.
    PLUGINS.get_plugin_by_details(details)?.details_as_json(details)?;
    fields_of(details)
}

fn fields_of(details: &Any) -> Result<Value> {
    if PLUGINS.get_plugin_by_details(details).is_err() {
        return Ok(json!({ "type": "unknown" }));
    }
    let (index_type, bytes) = (registry::type_of(details)?, details.value.as_slice());
    Ok(match index_type {
        IndexType::Json => {
            let message = pb::JsonIndexDetails::decode(bytes).map_err(Fault::refused)?;
            // Field 4 survives this round trip only if the linked Lance declares it, under whatever name.
            let kept = JsonIndexDetails::decode(message.encode_to_vec().as_slice()).map_err(Fault::adapter)?;
            json!({
                "type": index_type,
                "path": message.path,
                "target": message.target_details.as_ref().map(fields_of).transpose()?,
                "target_data_type": message.target_data_type,
                "target_version": kept.target_index_version,
            })
        }
        IndexType::Zonemap => {
            let message = pbold::ZoneMapIndexDetails::decode(bytes).map_err(Fault::refused)?;
            json!({
                "type": index_type,
                "rows_per_zone": message.rows_per_zone,
                "use_seeds": message.use_seeds,
                "has_null_bitmap": message.has_null_bitmap,
            })
        }
        IndexType::Inverted => {
            let message = pbold::InvertedIndexDetails::decode(bytes).map_err(Fault::refused)?;
            json!({
                "type": index_type,
                "base_tokenizer": message.base_tokenizer,
                "language": message.language.trim_matches('"'),
                "with_position": message.with_position,
                "max_token_length": message.max_token_length,
                "lower_case": message.lower_case,
                "stem": message.stem,
                "remove_stop_words": message.remove_stop_words,
                "ascii_folding": message.ascii_folding,
            })
        }
        _ => json!({ "type": index_type }),
    })
}

#[allow(clippy::needless_update, reason = "later releases add fields")]
pub fn encode_details(path: String, target: Any, target_data_type: i32) -> Result<Value> {
    let message = pb::JsonIndexDetails { path, target_details: Some(target), target_data_type, ..Default::default() };
    Ok(json!({ "details": shown(&Any::from_msg(&message).map_err(Fault::refused)?) }))
}

pub fn details_to_json(details: &Any) -> Result<Value> {
    if registry::is_vector(details) {
        return Err(Fault::unsupported("Lance shows vector details only for an index of a table"));
    }
    Ok(PLUGINS.get_plugin_by_details(details)?.details_as_json(details)?)
}

pub fn decode_segment(bytes: &[u8]) -> Result<Value> {
    let message = format::pb::IndexMetadata::decode(bytes).map_err(Fault::refused)?;
    // Only the message tells an absent version from 0.
    let has_version = message.index_version.is_some();
    let segment = IndexMetadata::try_from(message)?;
    Ok(json!({
        "uuid": hex::encode(segment.uuid),
        "name": segment.name,
        "fields": segment.fields,
        "dataset_version": segment.dataset_version,
        "coverage": segment.fragment_bitmap.map(|coverage| coverage.iter().collect::<Vec<_>>()),
        "details": segment.index_details.as_deref().map(shown),
        "index_version": has_version.then_some(segment.index_version),
    }))
}

pub fn shown(details: &Any) -> conformance_spec::model::Any {
    details.clone().into()
}

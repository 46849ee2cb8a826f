//! What a `plant` step makes of one segment's metadata. Every implementation gets the same bytes.

use anyhow::{Context, Result};
use conformance_spec::{
    model::{Any, Plant, SegmentState},
    wire::index::JsonTargetDataType,
};
use prost::Message;
use prost_reflect::Value;
use table_files::patch::reflect;

/// False if the step only sets field 3 to a value that every reader knows.
pub fn may_hide(plant: &Plant) -> bool {
    let known = plant.target_data_type.filter(|&number| JsonTargetDataType::try_from(number).is_ok());
    *plant
        != Plant { index: plant.index.clone(), covering: plant.covering, target_data_type: known, ..Plant::default() }
}

pub fn apply(plant: &Plant, segment: &SegmentState) -> Result<(Option<i32>, Any)> {
    let mut details = segment.details.clone().context("the segment has no details to plant on")?;
    if plant.target_url.is_some() || plant.target_data_type.is_some() || plant.target_version.is_some() {
        let mut json = reflect("lance.index.pb.JsonIndexDetails", &details.value)?;
        if let Some(url) = &plant.target_url {
            let target = json.get_field_by_name_mut("target_details").and_then(Value::as_message_mut);
            target
                .context("the details have no target")?
                .try_set_field_by_name("type_url", Value::String(url.clone()))?;
        }
        if let Some(number) = plant.target_data_type {
            json.try_set_field_by_name("target_data_type", Value::EnumNumber(number))?;
        }
        if let Some(version) = plant.target_version {
            json.try_set_field_by_name("target_index_version", Value::U32(version))?;
        }
        details.value = json.encode_to_vec();
    }
    details.value.extend(&plant.append_bytes);
    details.type_url = plant.type_url.clone().unwrap_or(details.type_url);
    Ok((plant.version.or(segment.version), details))
}

//! A manifest with planted metadata.
//!
//! A manifest has no checksum, and other parts of the file are found by offset. So the file keeps its bytes, and a new
//! index section, manifest and footer follow them. Reflection keeps the fields that our .proto files do not declare.

use anyhow::{Context, Result};
use conformance_spec::{model::Any, wire};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, Value, prost_types};

use crate::{
    footer,
    manifest::{self, FOOTER_BYTES, ManifestFile},
};

/// Decodes one of the spec's messages so that it encodes again without loss.
pub fn reflect(message: &str, bytes: &[u8]) -> Result<DynamicMessage> {
    let descriptor = DescriptorPool::decode(wire::DESCRIPTORS)?.get_message_by_name(message);
    Ok(DynamicMessage::decode(descriptor.with_context(|| format!("there is no message {message}"))?, bytes)?)
}

/// The bytes of `file`, with another version and other details for one segment.
pub fn with_metadata(file: &ManifestFile, uuid: &str, version: Option<i32>, details: Any) -> Result<Vec<u8>> {
    let position = file.segments.iter().position(|segment| footer::uuid_of(segment).is_ok_and(|found| found == uuid));
    let (position, offset) = position.zip(file.manifest.index_section).context("the manifest lacks the segment")?;

    let mut section = reflect("lance.table.IndexSection", manifest::framed(&file.bytes, offset)?)?;
    let segments = section.get_field_by_name_mut("indices").and_then(Value::as_list_mut);
    let segment =
        segments.and_then(|list| list.get_mut(position)?.as_message_mut()).context("the segment is no message")?;
    let details = reflect("google.protobuf.Any", &prost_types::Any::from(details).encode_to_vec())?;
    segment.try_set_field_by_name("index_details", Value::Message(details))?;
    match version {
        Some(version) => segment.try_set_field_by_name("index_version", Value::I32(version))?,
        None => segment.clear_field_by_name("index_version"),
    }

    with_section(file, &section.encode_to_vec())
}

/// The bytes of `file`, with one segment whose `IndexMetadata` is just these bytes.
pub fn with_only_segment(file: &ManifestFile, segment: &[u8]) -> Result<Vec<u8>> {
    let mut section = Vec::new();
    prost::encoding::bytes::encode(1, &segment.to_vec(), &mut section);
    with_section(file, &section)
}

fn with_section(file: &ManifestFile, section: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = file.bytes.clone();
    let mut manifest = reflect("lance.table.Manifest", manifest::manifest_bytes(&file.bytes)?)?;
    manifest.try_set_field_by_name("index_section", Value::U64(append_framed(&mut bytes, section)?))?;
    let manifest_offset = append_framed(&mut bytes, &manifest.encode_to_vec())?;
    bytes.extend(manifest_offset.to_le_bytes());
    bytes.extend(&file.bytes[file.bytes.len() - (FOOTER_BYTES - 8)..]);
    Ok(bytes)
}

fn append_framed(file: &mut Vec<u8>, message: &[u8]) -> Result<u64> {
    let offset = file.len() as u64;
    file.extend(u32::try_from(message.len())?.to_le_bytes());
    file.extend(message);
    Ok(offset)
}

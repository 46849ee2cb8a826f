//! `spec/details.md`: the bytes that describe a segment.

use conformance_spec::{Any, DataType, IndexType, messages::table, table::Analyzer};
use prost::Message;
use serde::Serialize;
use serde_json::{Value, json};

use super::{details_type, index_type};
pub use crate::rules::details::{UNSPECIFIED, decode_coverage, encode_json, fresh_type, number_of, type_after_rewrite};
use crate::{Result, refused, rules::details as current};

/// Decoded details.
#[derive(Debug, Clone, PartialEq)]
pub enum Details {
    /// A type whose message has no field that the spec reads.
    Plain(IndexType),
    Zonemap(table::ZoneMapIndexDetails),
    Inverted(table::InvertedIndexDetails),
    Json(JsonDetails),
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct JsonDetails {
    pub path: String,
    pub target: Box<Details>,
    /// The raw number, so that an unknown value survives (DET-3).
    pub target_data_type: i32,
    pub target_version: Option<u32>,
}

impl Details {
    /// `None` for an unknown type.
    pub fn index_type(&self) -> Option<IndexType> {
        match self {
            Self::Plain(index_type) => Some(*index_type),
            Self::Zonemap(_) => Some(IndexType::Zonemap),
            Self::Inverted(_) => Some(IndexType::Inverted),
            Self::Json(_) => Some(IndexType::Json),
            Self::Unknown => None,
        }
    }

    /// The details of the index that holds the entries: the target's, under a wrapper.
    pub fn innermost(&self) -> &Self {
        match self {
            Self::Json(json) => &json.target,
            bare => bare,
        }
    }
}

/// What `create_index` needs to build the same index again.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RebuildParams {
    #[serde(rename = "type")]
    pub index_type: IndexType,
    pub path: Option<String>,
    pub target: Option<IndexType>,
    pub data_type: Option<DataType>,
    pub page_rows: Option<u64>,
    pub analyzer: Option<Analyzer>,
}

/// The URL that a writer uses for a type (DET-6).
pub fn type_url(index_type: IndexType) -> &'static str {
    details_type(index_type).traits().url
}

/// DET-6: the type that a URL names. Every vector index is [`IndexType::IvfFlat`] (VER-7).
pub fn identify(url: &str) -> Option<IndexType> {
    index_type(current::identify(url)?)
}

/// DET-1 to DET-5 and DET-9.
pub fn decode(details: &Any) -> Result<Details> {
    current::decode(details).map(released)
}

/// DET-11.
pub fn rebuild_params(details: &Details) -> Result<RebuildParams> {
    let params = current::rebuild_params(&to_current(details))?;
    Ok(RebuildParams {
        index_type: index_type(params.details_type).ok_or_else(|| refused("the index type is unknown"))?,
        target: params.target.and_then(index_type),
        path: params.path,
        data_type: params.data_type,
        page_rows: params.page_rows,
        analyzer: params.analyzer,
    })
}

/// DET-12.
pub fn to_json(details: &Details) -> Value {
    json!(current::show(&to_current(details)))
}

pub(super) fn released(details: current::Details) -> Details {
    match details {
        current::Details::Plain(plain) => index_type(plain).map_or(Details::Unknown, Details::Plain),
        current::Details::Zonemap(message) => Details::Zonemap(recode(&message)),
        current::Details::Inverted(message) => Details::Inverted(recode(&message)),
        current::Details::Json(current::JsonDetails { path, target, target_data_type, target_version }) => {
            Details::Json(JsonDetails { path, target: Box::new(released(*target)), target_data_type, target_version })
        }
        current::Details::Unknown => Details::Unknown,
    }
}

fn to_current(details: &Details) -> current::Details {
    match details.clone() {
        Details::Plain(plain) => current::Details::Plain(details_type(plain)),
        Details::Zonemap(message) => current::Details::Zonemap(recode(&message)),
        Details::Inverted(message) => current::Details::Inverted(recode(&message)),
        Details::Json(JsonDetails { path, target, target_data_type, target_version }) => {
            let target = Box::new(to_current(&target));
            current::Details::Json(current::JsonDetails { path, target, target_data_type, target_version })
        }
        Details::Unknown => current::Details::Unknown,
    }
}

/// One message as its other generation. They share their field numbers, so this cannot fail.
fn recode<M: Message + Default>(message: &impl Message) -> M {
    M::decode(message.encode_to_vec().as_slice()).unwrap_or_default()
}

//! `spec/details.md`: the bytes that describe a segment.

use conformance_spec::{
    Any, DataType, IndexType,
    messages::{index, table},
    table::Analyzer,
};
use prost::Message;
use roaring::RoaringBitmap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Result, recovery, refused};

/// Field 3 when it records nothing. An absent field decodes to the same number (DET-2).
pub const UNSPECIFIED: i32 = 0;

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

/// The URL that a writer uses for a type (DET-6).
pub fn type_url(index_type: IndexType) -> &'static str {
    match index_type {
        IndexType::Btree => "/lance.table.BTreeIndexDetails",
        IndexType::Bitmap => "/lance.table.BitmapIndexDetails",
        IndexType::LabelList => "/lance.table.LabelListIndexDetails",
        IndexType::Ngram => "/lance.table.NGramIndexDetails",
        IndexType::Zonemap => "/lance.table.ZoneMapIndexDetails",
        IndexType::Inverted => "/lance.table.InvertedIndexDetails",
        IndexType::Bloomfilter => "/lance.index.pb.BloomFilterIndexDetails",
        IndexType::Fm => "/lance.index.pb.FMIndexDetails",
        IndexType::Json => "/lance.index.pb.JsonIndexDetails",
        IndexType::IvfFlat => "/lance.index.pb.VectorIndexDetails",
    }
}

/// DET-6: the type that a URL names. Every vector index is [`IndexType::IvfFlat`] (VER-7).
pub fn identify(url: &str) -> Option<IndexType> {
    let (package, message) = url.rsplit('/').next()?.rsplit_once('.')?;
    if !["lance.table", "lance.index.pb"].iter().any(|known| known.eq_ignore_ascii_case(package)) {
        return None;
    }
    let has_message = |url: &str| url.rsplit('.').next().is_some_and(|name| name.eq_ignore_ascii_case(message));
    IndexType::ALL.iter().copied().find(|&index_type| has_message(type_url(index_type)))
}

/// DET-1 to DET-5 and DET-9.
pub fn decode(details: &Any) -> Result<Details> {
    let bytes = details.value.as_slice();
    Ok(match identify(&details.type_url) {
        None => Details::Unknown,
        Some(IndexType::Json) => Details::Json(decode_json(bytes)?),
        Some(IndexType::Zonemap) => Details::Zonemap(parse(bytes)?),
        Some(IndexType::Inverted) => Details::Inverted(parse(bytes)?),
        Some(plain) => {
            parse::<()>(bytes)?;
            Details::Plain(plain)
        }
    })
}

fn decode_json(bytes: &[u8]) -> Result<JsonDetails> {
    let message: index::JsonIndexDetails = parse(bytes)?;
    let target: Any = message.target_details.ok_or_else(|| refused("JSON details name no target"))?.into();
    if identify(&target.type_url) == Some(IndexType::Json) {
        return Err(refused("the target of a JSON index is another JSON index"));
    }
    Ok(JsonDetails {
        path: message.path,
        target: Box::new(decode(&target)?),
        target_data_type: message.target_data_type,
        target_version: message.target_index_version,
    })
}

fn parse<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(refused)
}

/// DET-1.
pub fn encode_json(path: &str, target: Any, target_data_type: i32, target_version: Option<u32>) -> Any {
    let message = index::JsonIndexDetails {
        path: path.to_owned(),
        target_details: Some(target.into()),
        target_data_type,
        target_index_version: target_version,
    };
    Any { type_url: type_url(IndexType::Json).to_owned(), value: message.encode_to_vec() }
}

/// DET-1: the number of a type in field 3.
pub fn number_of(data_type: DataType) -> i32 {
    let variant = match data_type {
        DataType::Boolean => index::JsonTargetDataType::Boolean,
        DataType::Int64 => index::JsonTargetDataType::Int64,
        DataType::Float64 => index::JsonTargetDataType::Float64,
        DataType::Utf8 => index::JsonTargetDataType::Utf8,
        DataType::LargeBinary => index::JsonTargetDataType::LargeBinary,
    };
    variant.into()
}

/// DET-7 and DET-13: the type that a fresh build trains on, and records.
pub fn fresh_type(requested: Option<DataType>, infer: &dyn Fn() -> DataType) -> Result<DataType> {
    match requested.unwrap_or_else(infer) {
        DataType::LargeBinary => Err(refused("no query can use an index over arrays or objects")),
        data_type => Ok(data_type),
    }
}

/// DET-8, REC-6 and REC-7: field 3 after a rewrite. The rows are no argument, because a guess is never recorded.
pub fn type_after_rewrite(recorded: i32, target_answer: Option<DataType>) -> i32 {
    match (recorded, target_answer) {
        (UNSPECIFIED, Some(answer)) => number_of(answer),
        _ => recorded,
    }
}

/// DET-10: the set in a `fragment_bitmap`, or `None` when the coverage is unknown.
pub fn decode_coverage(bytes: &[u8]) -> Result<Option<RoaringBitmap>> {
    if bytes.is_empty() {
        return Ok(None);
    }
    let coverage = RoaringBitmap::deserialize_from(bytes);
    coverage.map(Some).map_err(|cause| refused(format!("the coverage is no roaring bitmap: {cause}")))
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

/// DET-11.
pub fn rebuild_params(details: &Details) -> Result<RebuildParams> {
    let index_type = details.index_type().ok_or_else(|| refused("the index type is unknown"))?;
    let bare = RebuildParams { index_type, path: None, target: None, data_type: None, page_rows: None, analyzer: None };
    Ok(match details {
        Details::Zonemap(zonemap) => RebuildParams { page_rows: zonemap.rows_per_zone, ..bare },
        Details::Inverted(inverted) => RebuildParams { analyzer: Some(analyzer_of(inverted)), ..bare },
        Details::Json(json) => {
            let target = rebuild_params(&json.target)?;
            RebuildParams {
                index_type,
                path: Some(json.path.clone()),
                target: Some(target.index_type),
                data_type: recovery::recorded_type(json.target_data_type)?,
                ..target
            }
        }
        Details::Plain(_) | Details::Unknown => bare,
    })
}

fn analyzer_of(details: &table::InvertedIndexDetails) -> Analyzer {
    // Details from before these fields existed say nothing, which is not "all off" (DET-9).
    if details.base_tokenizer.is_none() {
        return Analyzer::default();
    }
    Analyzer {
        max_token_length: details.max_token_length,
        lower_case: details.lower_case,
        stem: details.stem,
        remove_stop_words: details.remove_stop_words,
        ascii_folding: details.ascii_folding,
    }
}

/// DET-12.
pub fn to_json(details: &Details) -> Value {
    match details {
        Details::Plain(_) | Details::Unknown => json!({}),
        Details::Zonemap(zonemap) => json!({ "rows_per_zone": zonemap.rows_per_zone }),
        Details::Inverted(inverted) => json!({
            "base_tokenizer": inverted.base_tokenizer,
            "language": inverted.language.trim_matches('"'),
            "with_position": inverted.with_position,
            "max_token_length": inverted.max_token_length,
            "lower_case": inverted.lower_case,
            "stem": inverted.stem,
            "remove_stop_words": inverted.remove_stop_words,
            "ascii_folding": inverted.ascii_folding,
        }),
        Details::Json(json) => {
            let mut shown = json!({ "path": json.path, "target_details": to_json(&json.target) });
            match recovery::recorded_type(json.target_data_type) {
                Ok(None) => {}
                Ok(Some(known)) => shown["target_data_type"] = known.name().into(),
                Err(_) => shown["target_data_type"] = json.target_data_type.into(),
            }
            shown
        }
    }
}

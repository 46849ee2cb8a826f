//! `spec/details.md`: the bytes that describe a segment.

use conformance_spec::{
    model::{
        Analyzer, Any, DataType, DecodedDetails, DetailsFields, DetailsType, NameOrNumber, RebuildParams, ShownDetails,
    },
    wire::{index, table},
};
use prost::Message;
use roaring::RoaringBitmap;

use crate::{Result, refused};

/// Field 3 when it records nothing. An absent field decodes to the same number (DET-2).
pub const UNSPECIFIED: i32 = 0;

/// Decoded details.
#[derive(Debug, Clone, PartialEq)]
pub enum Details {
    /// A type whose message has no field that the spec reads.
    Plain(DetailsType),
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
    pub fn details_type(&self) -> Option<DetailsType> {
        match self {
            Self::Plain(details_type) => Some(*details_type),
            Self::Zonemap(_) => Some(DetailsType::Zonemap),
            Self::Inverted(_) => Some(DetailsType::Inverted),
            Self::Json(_) => Some(DetailsType::Json),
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

/// DET-6: the type that a URL names.
pub fn identify(url: &str) -> Option<DetailsType> {
    let (package, message) = url.rsplit('/').next()?.rsplit_once('.')?;
    if !["lance.table", "lance.index.pb"].iter().any(|known| known.eq_ignore_ascii_case(package)) {
        return None;
    }
    let has_message = |url: &str| url.rsplit('.').next().is_some_and(|name| name.eq_ignore_ascii_case(message));
    DetailsType::ALL.iter().copied().find(|known| has_message(known.traits().url))
}

/// DET-1 to DET-5 and DET-9.
pub fn decode(details: &Any) -> Result<Details> {
    let bytes = details.value.as_slice();
    Ok(match identify(&details.type_url) {
        None => Details::Unknown,
        Some(DetailsType::Json) => Details::Json(decode_json(bytes)?),
        Some(DetailsType::Zonemap) => Details::Zonemap(parse(bytes)?),
        Some(DetailsType::Inverted) => Details::Inverted(parse(bytes)?),
        Some(plain) => {
            parse::<()>(bytes)?;
            Details::Plain(plain)
        }
    })
}

fn decode_json(bytes: &[u8]) -> Result<JsonDetails> {
    let message: index::JsonIndexDetails = parse(bytes)?;
    let target: Any = message.target_details.ok_or_else(|| refused("JSON details name no target"))?.into();
    if identify(&target.type_url) == Some(DetailsType::Json) {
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
    Any { type_url: DetailsType::Json.traits().url.to_owned(), value: message.encode_to_vec() }
}

/// DET-1: the number of a type in field 3. A type of a proposal has none yet.
pub fn number_of(data_type: DataType) -> i32 {
    data_type.row().map_or_else(DataType::next_unknown_number, |row| row.number)
}

/// REC-5: the type in field 3, or `None` for UNSPECIFIED. An unknown value is refused.
pub fn recorded_type(number: i32) -> Result<Option<DataType>> {
    match DataType::ALL.iter().copied().find(|&known| number_of(known) == number) {
        None if number != UNSPECIFIED => Err(refused(format!("target_data_type {number} is unknown"))),
        known => Ok(known),
    }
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

/// DET-9: the details of an index that wraps no other.
pub fn encode_bare(params: &RebuildParams) -> Any {
    let storage = params.storage();
    let value = if storage == DetailsType::Zonemap {
        table::ZoneMapIndexDetails { rows_per_zone: params.page_rows, use_seeds: None, has_null_bitmap: None }
            .encode_to_vec()
    } else if storage == DetailsType::Inverted {
        let Analyzer { max_token_length, lower_case, stem, remove_stop_words, ascii_folding } =
            params.analyzer.unwrap_or_default();
        let details = table::InvertedIndexDetails {
            base_tokenizer: Some("simple".to_owned()),
            language: "\"English\"".to_owned(),
            with_position: false,
            max_token_length,
            lower_case,
            stem,
            remove_stop_words,
            ascii_folding,
            ..Default::default()
        };
        details.encode_to_vec()
    } else {
        Vec::new()
    };
    Any { type_url: storage.traits().url.to_owned(), value }
}

/// DET-11.
pub fn rebuild_params(details: &Details) -> Result<RebuildParams> {
    let details_type = details.details_type().ok_or_else(|| refused("the index type is unknown"))?;
    let mut params = RebuildParams::new(details_type);
    match details {
        Details::Zonemap(zonemap) => params.page_rows = zonemap.rows_per_zone,
        Details::Inverted(inverted) => params.analyzer = Some(analyzer_of(inverted)),
        Details::Json(json) => {
            params = rebuild_params(&json.target)?;
            (params.details_type, params.target) = (details_type, Some(params.details_type));
            (params.path, params.data_type) = (Some(json.path.clone()), recorded_type(json.target_data_type)?);
        }
        Details::Plain(_) | Details::Unknown => {}
    }
    Ok(params)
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
pub fn show(details: &Details) -> ShownDetails {
    let json = match details {
        Details::Json(json) => json,
        Details::Zonemap(zonemap) => return ShownDetails::Zonemap { rows_per_zone: zonemap.rows_per_zone },
        bare => return ShownDetails::Bare(fields_of(bare)),
    };
    let target_data_type = match recorded_type(json.target_data_type) {
        Ok(known) => known.map(NameOrNumber::Name),
        Err(_) => Some(NameOrNumber::Number(json.target_data_type)),
    };
    ShownDetails::Json { path: json.path.clone(), target_details: Box::new(show(&json.target)), target_data_type }
}

impl From<&Details> for DecodedDetails {
    fn from(details: &Details) -> Self {
        match (details, details.details_type()) {
            (Details::Json(json), _) => Self::Json {
                path: json.path.clone(),
                target: Some(Box::new((&*json.target).into())),
                target_data_type: json.target_data_type,
                target_version: json.target_version,
            },
            (bare, Some(details_type)) => Self::Bare { details_type, fields: fields_of(bare) },
            (_, None) => Self::Unknown,
        }
    }
}

fn fields_of(bare: &Details) -> DetailsFields {
    match bare {
        Details::Plain(_) | Details::Json(_) | Details::Unknown => DetailsFields::None {},
        Details::Zonemap(zonemap) => DetailsFields::Zonemap {
            rows_per_zone: zonemap.rows_per_zone,
            use_seeds: zonemap.use_seeds,
            has_null_bitmap: zonemap.has_null_bitmap,
        },
        Details::Inverted(inverted) => DetailsFields::Inverted {
            base_tokenizer: inverted.base_tokenizer.clone(),
            language: inverted.language.trim_matches('"').to_owned(),
            with_position: inverted.with_position,
            max_token_length: inverted.max_token_length,
            lower_case: inverted.lower_case,
            stem: inverted.stem,
            remove_stop_words: inverted.remove_stop_words,
            ascii_folding: inverted.ascii_folding,
        },
    }
}

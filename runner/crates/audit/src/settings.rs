//! The settings that a segment shows, in its files or else in its details, by the names that pylance takes.

use conformance_spec::{
    model::DetailsType,
    wire::{
        index::{VectorIndexDetails, vector_index_details::Compression},
        table::{InvertedIndexDetails, inverted_index_details::DocumentGranularity},
    },
};
use prost::Message;
use reference_impl::rules::{details::Details, layout};
use serde_json::{Map, Value, json};
use table_files::footer::LanceFile;

use crate::table::Segment;

pub type Settings = Map<String, Value>;

/// The key of a vector index's type, such as `IVF_PQ`. It is absent if nothing tells the type.
pub const VECTOR_TYPE: &str = "index_type";

const NGRAM_SETTINGS: [&str; 3] = ["min_ngram_length", "max_ngram_length", "prefix_only"];
const CODE_SETTINGS: [&str; 4] = ["split_identifiers", "split_on_numerics", "preserve_original", "index_operators"];

/// Under a JSON wrapper, the target's. Some are left out at their defaults, because older releases do not take them.
pub fn of(segment: &Segment) -> Settings {
    let number = |file: &str, key: &str| footer(segment, file)?.number(key);
    let unless = |number: Option<u64>, default: u64| number.filter(|&number| number != default);
    let settings = match (segment.storage, segment.decoded().map(Details::innermost)) {
        (Some(DetailsType::Btree), _) => json!({"zone_size": unless(number("page_lookup.lance", "batch_size"), 4096)}),
        (Some(DetailsType::Rtree), _) => json!({"page_size": unless(number("page_data.lance", "page_size"), 4096)}),
        (Some(DetailsType::Zonemap), details) => {
            let details = if let Some(Details::Zonemap(details)) = details { *details } else { Default::default() };
            let rows = number("zonemap.lance", "rows_per_zone").or(details.rows_per_zone);
            json!({"rows_per_zone": rows, "use_seeds": details.use_seeds})
        }
        (Some(DetailsType::Bloomfilter), _) => {
            let probability =
                || footer(segment, "bloomfilter.lance")?.text("bloomfilter_probability")?.parse::<f64>().ok();
            json!({"number_of_items": number("bloomfilter.lance", "bloomfilter_item"), "probability": probability()})
        }
        (Some(DetailsType::Vector), _) => vector(segment),
        (Some(DetailsType::Inverted), Some(Details::Inverted(details))) => return full_text(segment, details),
        (Some(DetailsType::Inverted), _) => return full_text(segment, &InvertedIndexDetails::default()),
        _ => json!({}),
    };
    object(settings).into_iter().filter(|(_, value)| !value.is_null()).collect()
}

fn footer(segment: &Segment, file: &str) -> Option<LanceFile> {
    LanceFile::open(&segment.folder.join(file)).ok()?
}

fn json_in(footer: Option<&LanceFile>, key: &str) -> Value {
    footer.and_then(|footer| serde_json::from_str(footer.text(key)?).ok()).unwrap_or_default()
}

fn object(value: Value) -> Settings {
    if let Value::Object(fields) = value { fields } else { Settings::new() }
}

/// LAY-24: only the files have custom stop words, and only the details the granularity.
fn full_text(segment: &Segment, details: &InvertedIndexDetails) -> Settings {
    let mut settings = object(json_in(footer(segment, "metadata.lance").as_ref(), "params"));
    if settings.is_empty() && !details.language.is_empty() {
        let code = details.code_config.unwrap_or_default();
        settings = object(json!({
            "base_tokenizer": details.base_tokenizer.as_deref().unwrap_or("simple"),
            "language": details.language.trim_matches('"'),
            "with_position": details.with_position,
            "max_token_length": details.max_token_length,
            "lower_case": details.lower_case,
            "stem": details.stem,
            "remove_stop_words": details.remove_stop_words,
            "ascii_folding": details.ascii_folding,
            "min_ngram_length": details.min_ngram_length,
            "max_ngram_length": details.max_ngram_length,
            "prefix_only": details.prefix_only,
            "block_size": details.block_size,
            "split_identifiers": code.split_identifiers,
            "split_on_numerics": code.split_on_numerics.unwrap_or(true),
            "preserve_original": code.preserve_original.unwrap_or(true),
            "index_operators": code.index_operators,
        }));
    }
    let tokenizer = settings.get("base_tokenizer").cloned().unwrap_or_default();
    settings.retain(|name, value| match name.as_str() {
        // It follows from the column's type.
        "lance_tokenizer" => false,
        "max_token_length" => true,
        "block_size" => !value.is_null() && *value != 128,
        name if NGRAM_SETTINGS.contains(&name) => tokenizer == "ngram",
        name if CODE_SETTINGS.contains(&name) => tokenizer == "code",
        _ => !value.is_null(),
    });
    // Only a pin for older readers, or a merge of what they built, gives a release that records it the first format.
    if details.posting_format_version == Some(1) {
        settings.insert("format_version".to_owned(), 1.into());
    }
    if details.document_granularity() == DocumentGranularity::ListElement {
        settings.insert("document_granularity".to_owned(), "list_element".into());
    }
    settings
}

/// LAY-26 to LAY-28. Older releases have empty details.
fn vector(segment: &Segment) -> Value {
    let bytes = segment.metadata.index_details.as_ref().map(|any| any.value.as_slice()).filter(|it| !it.is_empty());
    let details = bytes.and_then(|bytes| VectorIndexDetails::decode(bytes).ok());
    let (index, storage) = (footer(segment, "index.idx"), footer(segment, "auxiliary.idx"));
    // These keys hold a list of JSON texts.
    let first = |footer: &Option<LanceFile>, key: &str| {
        let texts = json_in(footer.as_ref(), key);
        let mut parts =
            texts.as_array().into_iter().flatten().filter_map(|text| serde_json::from_str(text.as_str()?).ok());
        parts.next().unwrap_or(Value::Null)
    };
    let (about, codes, graph) =
        (json_in(index.as_ref(), "lance:index"), first(&storage, "storage_metadata"), first(&index, "lance:hnsw"));
    let partitions = || layout::partitions(&index.as_ref()?.buffer("lance:ivf").ok()??).ok();

    let mut settings = object(details.as_ref().map(vector_details).unwrap_or_default());
    let from_files = object(json!({
        VECTOR_TYPE: about["type"],
        "metric": about["distance_type"],
        "num_partitions": partitions().map(|all| all.len()).filter(|&count| count > 0),
        "num_sub_vectors": codes["num_sub_vectors"],
        "num_bits": codes.get("nbits").or(codes.get("num_bits")),
        "m": graph["params"]["m"],
        "ef_construction": graph["params"]["ef_construction"],
        "max_level": graph["params"]["max_level"],
    }));
    settings.extend(from_files.into_iter().filter(|(_, value)| !value.is_null()));
    let is_scalar_quantized =
        settings.get(VECTOR_TYPE).and_then(Value::as_str).is_some_and(|kind| kind.ends_with("SQ"));
    settings.retain(|name, value| match name.as_str() {
        "num_bits" => !is_scalar_quantized,
        "max_level" => *value != 7,
        "max_iters" => *value != 50,
        "sample_rate" => *value != 256,
        _ => true,
    });
    settings.into()
}

fn vector_details(details: &VectorIndexDetails) -> Value {
    let hint = |name: &str| details.runtime_hints.get(name)?.parse::<u64>().ok();
    let (codes, bits, sub_vectors) = match details.compression {
        Some(Compression::Pq(pq)) => ("PQ", Some(pq.num_bits), Some(pq.num_sub_vectors)),
        Some(Compression::Rq(rq)) => ("RQ", Some(rq.num_bits), None),
        Some(Compression::Sq(_)) => ("SQ", None, None),
        Some(Compression::Flat(_)) | None => ("FLAT", None, None),
    };
    let graph = details.hnsw_index_config;
    json!({
        VECTOR_TYPE: format!("IVF_{}{codes}", if graph.is_some() { "HNSW_" } else { "" }),
        "metric": details.metric_type().as_str_name().to_lowercase(),
        "target_partition_size": Some(details.target_partition_size).filter(|&rows| rows > 0),
        "num_bits": bits,
        "num_sub_vectors": sub_vectors,
        "m": graph.map(|graph| graph.max_connections),
        "ef_construction": graph.map(|graph| graph.construction_ef),
        "max_level": graph.map(|graph| graph.max_level),
        "max_iters": hint("lance.ivf.max_iters"),
        "sample_rate": hint("lance.ivf.sample_rate"),
    })
}

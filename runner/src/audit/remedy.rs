//! The pylance calls that mend a finding. Each is one line of Python that needs only `import lance`.

use conformance_spec::{DataType, IndexType};
use reference_impl::{
    details::{self, Details},
    recovery,
};
use serde_json::{Value, json};

use super::{
    releases::Release,
    settings::{FullTextExtras, VectorSettings},
    table::{Index, Segment, Table},
};

/// A JSON string is a Python string too, and no text can break out of it.
fn literal(text: &str) -> String {
    Value::from(text).to_string()
}

fn dataset(table: &Table) -> String {
    format!("lance.dataset({})", literal(&table.root.to_string_lossy()))
}

pub fn drop_index(table: &Table, index: &Index) -> String {
    format!("{}.drop_index({})", dataset(table), literal(&index.name))
}

/// For an index that is sound, but too new for releases up to `last`.
pub fn for_older_reader(table: &Table, index: &Index, last: Release) -> String {
    let next = last + 1;
    format!(
        "{}  # then build it with the older release; or keep it, and use only Lance {next} or later",
        drop_index(table, index)
    )
}

/// Builds the whole index again from the rows, with the settings that its metadata shows.
pub fn rebuild(table: &Table, index: &Index) -> String {
    let segment = index.segments.iter().find(|segment| segment.storage.is_some());
    // Current releases no longer wrap a full-text index.
    let segment = segment.filter(|segment| segment.json().is_none() || segment.storage != Some(IndexType::Inverted));
    let Some((segment, column)) = segment.zip(index.column.as_ref()) else {
        return drop_index(table, index) + "  # then create it again, if you need it";
    };
    let (method, arguments, comment) = match segment.storage {
        Some(IndexType::IvfFlat) => match index.segments.iter().find_map(VectorSettings::of) {
            Some(settings) => {
                ("create_index", vector_arguments(&settings), "  # add any tuning that you built it with")
            }
            None => {
                ("create_index", "\"IVF_FLAT\"".to_owned(), "  # its files do not tell the type and metric: give yours")
            }
        },
        Some(IndexType::Inverted) => ("create_scalar_index", full_text_arguments(segment), ""),
        _ => ("create_scalar_index", scalar_config(index, segment), ""),
    };
    let (column, name) = (literal(&column.name()), literal(&index.name));
    format!("{}.{method}({column}, {arguments}, name={name}, replace=True){comment}", dataset(table))
}

fn vector_arguments(settings: &VectorSettings) -> String {
    let sub_vectors = settings.sub_vectors.map_or(String::new(), |count| format!(", num_sub_vectors={count}"));
    format!("{}, metric={}{sub_vectors}", literal(&settings.kind), literal(&settings.distance_type))
}

fn full_text_arguments(segment: &Segment) -> String {
    let mut settings = match segment.decoded() {
        Some(decoded @ Details::Inverted(analyzer)) if !analyzer.language.is_empty() => details::to_json(decoded),
        _ => json!({}),
    };
    if settings["base_tokenizer"] == "ngram" {
        let extras = FullTextExtras::of(&segment.metadata);
        settings["min_ngram_length"] = extras.min_ngram_length.into();
        settings["max_ngram_length"] = extras.max_ngram_length.into();
        settings["prefix_only"] = extras.prefix_only.into();
    }
    let argument = |(name, value): (&String, &Value)| match value {
        Value::Null if name == "base_tokenizer" => String::new(),
        Value::Null => format!(", {name}=None"),
        Value::Bool(is_on) => format!(", {name}={}", if *is_on { "True" } else { "False" }),
        other => format!(", {name}={other}"),
    };
    "\"INVERTED\"".to_owned() + &settings.as_object().into_iter().flatten().map(argument).collect::<String>()
}

fn scalar_config(index: &Index, segment: &Segment) -> String {
    let storage = segment.storage.map_or("", IndexType::name);
    let params = segment.decoded().and_then(|decoded| details::rebuild_params(decoded.innermost()).ok());
    let settings = params.and_then(|params| params.page_rows).map(|rows| json!({ "rows_per_zone": rows }));
    let config = |kind: &str, settings: Value| format!("lance.indices.IndexConfig({}, {settings})", literal(kind));
    let plugin = storage.replace('_', "");
    let Some(wrapper) = segment.json() else {
        return match settings {
            None if segment.storage != Some(IndexType::Fm) => literal(&storage.to_uppercase()),
            settings => config(&plugin, settings.unwrap_or_else(|| json!({}))),
        };
    };
    let mut wrapped = json!({ "target_index_type": plugin, "path": wrapper.path });
    if let Some(settings) = settings {
        wrapped["target_index_parameters"] = settings.to_string().into();
    }
    if let Some(data_type) = agreed_type(index) {
        wrapped["target_data_type"] = data_type.into();
    }
    config("json", wrapped)
}

/// DET-11: a rebuild must not guess again. But where the segments are at odds, the rows have to decide.
fn agreed_type(index: &Index) -> Option<&'static str> {
    let told = |segment: &Segment| {
        let recorded = segment.json().and_then(|json| recovery::recorded_type(json.target_data_type).ok()?);
        segment.type_in_files().or(recorded)
    };
    let types: Vec<DataType> = index.segments.iter().filter_map(told).collect();
    match types.first().filter(|_| recovery::types_agree(&types))? {
        DataType::Boolean => Some("Boolean"),
        DataType::Int64 => Some("Int64"),
        DataType::Float64 => Some("Float64"),
        DataType::Utf8 => Some("Utf8"),
        DataType::LargeBinary => None,
    }
}

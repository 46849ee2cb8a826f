//! A step as a call of LanceDB. There is none where a setting would be lost.

use audit::{
    releases::Major,
    remedy::{Build, Settings, Step, VECTOR_TYPE},
};
use conformance_spec::model::DetailsType;

use super::{keywords, plugin, text};
use crate::render::remedy::literal::python;

/// The Lance in the oldest LanceDB that was seen to take `config=` and `branch=`, and in the first with `ScalarPlugin`.
const CONFIGS_FROM: Major = 12;
const PLUGINS_FROM: Major = 15;

/// pylance's name, LanceDB's, and the first Lance with which LanceDB is known to take it.
const SETTINGS: [(&str, &str, Major); 27] = [
    ("base_tokenizer", "base_tokenizer", 0),
    ("language", "language", 0),
    ("with_position", "with_position", 0),
    ("max_token_length", "max_token_length", 0),
    ("lower_case", "lower_case", 0),
    ("stem", "stem", 0),
    ("remove_stop_words", "remove_stop_words", 0),
    ("ascii_folding", "ascii_folding", 0),
    ("min_ngram_length", "ngram_min_length", 0),
    ("max_ngram_length", "ngram_max_length", 0),
    ("prefix_only", "prefix_only", 0),
    ("block_size", "block_size", CONFIGS_FROM),
    ("custom_stop_words", "custom_stop_words", CONFIGS_FROM),
    ("document_granularity", "document_granularity", CONFIGS_FROM),
    ("split_identifiers", "split_identifiers", PLUGINS_FROM),
    ("split_on_numerics", "split_on_numerics", PLUGINS_FROM),
    ("preserve_original", "preserve_original", PLUGINS_FROM),
    ("index_operators", "index_operators", PLUGINS_FROM),
    ("metric", "distance_type", 0),
    ("num_partitions", "num_partitions", 0),
    ("target_partition_size", "target_partition_size", 0),
    ("num_sub_vectors", "num_sub_vectors", 0),
    ("num_bits", "num_bits", 0),
    ("m", "m", 0),
    ("ef_construction", "ef_construction", 0),
    ("max_iters", "max_iterations", 0),
    ("sample_rate", "sample_rate", 0),
];

pub fn call(step: &Step) -> Option<String> {
    let (database, name) = step.table.uri.strip_suffix(".lance")?.rsplit_once('/')?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let branch = step.table.branch.as_ref().map(|branch| format!(", branch={}", text(branch)));
    if !is_name || (branch.is_some() && step.release < CONFIGS_FROM) {
        return None;
    }
    let table = format!(
        "lancedb.connect({}).open_table({}{})",
        text(&step.table.for_writers(database)),
        text(name),
        branch.unwrap_or_default()
    );
    let index = text(&step.index);
    Some(match &step.build {
        None => format!("{table}.drop_index({index})"),
        Some(build) if step.release < CONFIGS_FROM => {
            format!("{table}.{}, name={index}, replace=True)", older_call(build, step.release)?)
        }
        Some(build) => {
            let (column, config) = (text(&build.column), config(build, step.release)?);
            format!("{table}.create_index({column}, config=lancedb.index.{config}, name={index}, replace=True)")
        }
    })
}

fn renamed(build: &Build, release: Major) -> Option<Settings> {
    let rename = |(name, value): (&String, &serde_json::Value)| {
        let (_, own, _) = SETTINGS.iter().find(|(theirs, _, from)| theirs == name && *from <= release)?;
        Some(((*own).to_owned(), value.clone()))
    };
    // LanceDB heeds the size of a partition only without their number. Up to 14, a size is recorded only if it was given.
    let is_by_size = release < PLUGINS_FROM && build.settings.contains_key("target_partition_size");
    let is_left_out = |name: &str| name == VECTOR_TYPE || (is_by_size && name == "num_partitions");
    build.settings.iter().filter(|(name, _)| !is_left_out(name)).map(rename).collect()
}

/// LanceDB's own classes refuse some types of column that Lance indexes.
fn takes_column(build: &Build) -> bool {
    let is = |starts: &[&str]| starts.iter().any(|start| build.column_type.starts_with(start));
    let is_common = is(&["int", "uint", "string", "bool"]);
    match build.storage {
        DetailsType::Btree => is_common || is(&["float", "double", "date", "timestamp"]),
        DetailsType::Bitmap => is_common,
        _ => true,
    }
}

fn config(build: &Build, release: Major) -> Option<String> {
    let is_plain = build.wrapper.is_none() && build.settings.is_empty() && takes_column(build);
    let class = match build.storage {
        DetailsType::Btree if is_plain => "BTree",
        DetailsType::Bitmap if is_plain => "Bitmap",
        DetailsType::LabelList if is_plain => "LabelList",
        DetailsType::Fm if is_plain => "Fm",
        DetailsType::Inverted => "FTS",
        DetailsType::Vector => match build.settings.get(VECTOR_TYPE)?.as_str()? {
            "IVF_FLAT" => "IvfFlat",
            "IVF_PQ" => "IvfPq",
            "IVF_SQ" => "IvfSq",
            "IVF_RQ" => "IvfRq",
            "IVF_HNSW_FLAT" => "HnswFlat",
            "IVF_HNSW_PQ" => "HnswPq",
            "IVF_HNSW_SQ" => "HnswSq",
            _ => return None,
        },
        _ => {
            let (name, parameters) = plugin(build);
            return (release >= PLUGINS_FROM)
                .then(|| format!("ScalarPlugin({}, {})", text(&name), python(&parameters)));
        }
    };
    Some(format!("{class}({})", keywords(&renamed(build, release)?, "lancedb.query").trim_start_matches(", ")))
}

fn older_call(build: &Build, release: Major) -> Option<String> {
    let (column, mut settings) = (text(&build.column), renamed(build, release)?);
    match build.storage {
        // It takes a path for the name of a column.
        _ if build.column.contains('.') || build.wrapper.is_some() || !takes_column(build) => None,
        DetailsType::Btree | DetailsType::Bitmap | DetailsType::LabelList => {
            Some(format!("create_scalar_index({column}, index_type={}", text(&build.storage.name().to_uppercase())))
        }
        DetailsType::Inverted => {
            Some(format!("create_fts_index({column}, use_tantivy=False{}", keywords(&settings, "")))
        }
        DetailsType::Vector => {
            let kind =
                build.settings.get(VECTOR_TYPE).filter(|kind| **kind != "IVF_HNSW_FLAT" && **kind != "IVF_HNSW_RQ")?;
            let metric = settings.remove("distance_type")?;
            settings.extend([("metric".to_owned(), metric), (VECTOR_TYPE.to_owned(), kind.clone())]);
            Some(format!("create_index(vector_column_name={column}{}", keywords(&settings, "")))
        }
        _ => None,
    }
}

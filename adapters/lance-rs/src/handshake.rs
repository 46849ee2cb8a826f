//! What the adapter says that it takes. Both lists name what is carried out, so that they never grow by themselves.

use conformance_spec::model::{Feature, Hello, Storage};

use crate::overlays;

/// No request of private storage is here: the runner reads and patches the manifest of a real table itself.
const OPS: &str = "
    create append delete update merge_insert rewrite_columns replace_data
    create_index drop_index optimize compact maintain
    add_column drop_column rename_column cast_column
    overwrite recreate restore cleanup branch clone tag
    open query close call
";

/// Shapes and R-trees need Lance's `geo` feature, and this release cannot repack. Routes, hybrid search and the
/// write-ahead log belong to the clients.
const FEATURES: &[Feature] = &[
    Feature::Handles,
    Feature::TableCopies,
    Feature::ListColumns,
    Feature::IntegerColumns,
    Feature::Float32Columns,
    Feature::DecimalColumns,
    Feature::LargeUtf8Columns,
    Feature::DictionaryColumns,
    Feature::BinaryColumns,
    Feature::DateColumns,
    Feature::TimestampColumns,
    Feature::StructColumns,
    Feature::AppendColumns,
    Feature::MergeDelete,
    Feature::Positions,
    Feature::Partitions,
    Feature::IndexMetric,
    Feature::IvfPq,
    Feature::IvfSq,
    Feature::IvfRq,
    Feature::IvfHnswSq,
    Feature::RowLimits,
    Feature::Retrain,
    Feature::CompactionSize,
    Feature::Exclude,
    Feature::BinaryCopy,
    Feature::Offset,
    Feature::Count,
    Feature::Phrase,
    Feature::Operator,
    Feature::Fuzziness,
    Feature::NearestMetric,
    Feature::Range,
    Feature::Approximate,
    Feature::Utf8ViewColumns,
    Feature::NullColumns,
    Feature::VectorElements,
    Feature::PrimaryKey,
    Feature::KeepHandles,
    Feature::Prewarm,
    Feature::SourceTypes,
    Feature::IvfHnswFlat,
    Feature::IvfHnswPq,
    Feature::Tokenizer,
    Feature::Merged,
    Feature::Options,
    Feature::Boolean,
    Feature::Boost,
    Feature::MultiMatch,
    Feature::CombinedFields,
    Feature::Postfilter,
    Feature::Fragments,
    Feature::FastSearch,
    Feature::Duplicates,
    Feature::FuzzySettings,
    Feature::MatchBoost,
    Feature::Slop,
    Feature::Vectors,
];

pub fn hello() -> Hello {
    let ops: Vec<&str> = OPS.split_whitespace().chain(overlays::are_allowed().then_some("overlay")).collect();
    let mut hello = Hello::new("lance-rs", env!("LANCE_VERSION"), Storage::Lance, &ops, FEATURES);
    hello.lance = Some(hello.version.clone());
    hello
}

//! The arguments and results of the calls about fragment reuse and about files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::named::named_enum;

/// A row's fragment, and its offset there.
pub type Address = (u32, u32);

/// Bytes, in hex.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Hex(
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub Vec<u8>,
);

/// A root that files may lie under, from the manifest's `base_paths`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct BasePath {
    pub id: u32,
    pub path: String,
    pub is_dataset_root: bool,
}

/// What a `stable_partition.lance` holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RowMap {
    pub labels: Vec<Option<u16>>,
    /// The global buffer with the running counts.
    pub counts: Hex,
}

/// What decides whether a reuse version is still needed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ReuseVersion {
    pub dataset_version: u64,
    pub sources: Vec<u32>,
    /// The fragments that their rows went to, in this version and in later ones.
    pub successors: Vec<u32>,
}

/// A segment's coverage as it is stored, and the table version that it was built from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DatedCoverage {
    pub dataset_version: u64,
    pub coverage: Vec<u32>,
}

/// One group of a reuse version, or one transition.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct DecodedRewrite {
    /// Of the reuse version. Null for a transition.
    pub dataset_version: Option<u64>,
    pub sources: Vec<u32>,
    pub destinations: Vec<u32>,
    /// Ascending. Null for a stable partition.
    pub survivors: Option<Vec<Address>>,
    /// The path of a stable partition's row map, from its root. Otherwise null.
    pub row_map: Option<String>,
}

/// A value that a bloom filter hashes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HashedValue {
    Int64(i64),
    Float64(f64),
    Utf8(String),
}

/// The fields of `InvertedIndexDetails` from 9 on, with what an absent one stands for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct TextSettings {
    pub min_ngram_length: u32,
    pub max_ngram_length: u32,
    pub prefix_only: bool,
    pub block_size: u32,
    /// Null if the details have none.
    pub code: Option<CodeSettings>,
    /// Whether each element of a list is a document, and not each row.
    pub per_element: bool,
    pub posting_format_version: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct CodeSettings {
    pub split_identifiers: bool,
    pub split_on_numerics: bool,
    pub preserve_original: bool,
    pub index_operators: bool,
}

/// The fields of `VectorIndexDetails` that say what the files hold. One that does not apply, or is unset, is null.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct VectorSettings {
    pub metric: StoredMetric,
    pub target_partition_size: Option<u64>,
    /// `max_connections`, `construction_ef` and `max_level`.
    pub hnsw: Option<(u32, u32, u32)>,
    pub compression: Option<Compression>,
    pub num_bits: Option<u32>,
    pub num_sub_vectors: Option<u32>,
    /// For `rq`: whether the rotation is a stored matrix.
    pub rotates_by_matrix: Option<bool>,
}

named_enum! {
    /// The distance that a vector index was built for.
    #[derive(Default)]
    StoredMetric {
        #[default]
        L2 = "l2",
        Cosine = "cosine",
        Dot = "dot",
        Hamming = "hamming",
    }
}

named_enum! {
    /// How a vector index keeps its vectors.
    Compression {
        Flat = "flat",
        Product = "pq",
        Scalar = "sq",
        Rabit = "rq",
    }
}

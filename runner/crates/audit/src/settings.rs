//! Settings of a segment that no rule uses, but that a rebuild must repeat.

use conformance_spec::wire::table::IndexMetadata;
use prost::Message;
use serde::Deserialize;
use serde_json::Value;
use table_files::footer;

use crate::table::Segment;

/// More fields of `InvertedIndexDetails`.
#[derive(Message)]
pub struct FullTextExtras {
    #[prost(uint32, tag = "9")]
    pub min_ngram_length: u32,
    #[prost(uint32, tag = "10")]
    pub max_ngram_length: u32,
    #[prost(bool, tag = "11")]
    pub prefix_only: bool,
    /// It came in the same release as the new stemmer, so it dates a segment whose history is gone.
    #[prost(uint32, optional, tag = "15")]
    pub posting_format_version: Option<u32>,
}

impl FullTextExtras {
    pub fn of(segment: &IndexMetadata) -> Self {
        segment.index_details.as_ref().and_then(|any| Self::decode(any.value.as_slice()).ok()).unwrap_or_default()
    }
}

/// What the footers of a vector index say.
#[derive(Debug, Clone, Deserialize)]
pub struct VectorSettings {
    /// Such as `IVF_PQ`.
    #[serde(rename = "type")]
    pub kind: String,
    pub distance_type: String,
    #[serde(skip)]
    pub sub_vectors: Option<u64>,
}

impl VectorSettings {
    /// `None` for the legacy layout, and for files that cannot be read.
    pub(crate) fn of(segment: &Segment) -> Option<Self> {
        let entry =
            |file: &str, key: &str| footer::schema(&segment.folder.as_ref()?.join(file)).ok()??.metadata.remove(key);
        let sub_vectors = || {
            let parts: Vec<String> = serde_json::from_slice(&entry("auxiliary.idx", "storage_metadata")?).ok()?;
            serde_json::from_str::<Value>(parts.first()?).ok()?.get("num_sub_vectors")?.as_u64()
        };
        Some(Self { sub_vectors: sub_vectors(), ..serde_json::from_slice(&entry("index.idx", "lance:index")?).ok()? })
    }
}

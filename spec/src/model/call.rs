//! Calls that ask for one decision. They reach versions and coverages that no real table can.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Address, Analyzer, Any, BasePath, Commit, DataType, DatedCoverage, DetailsType, HashedValue, Hex, ReuseVersion,
    RowMap, Scheme,
};
use crate::named::named_enum;

/// One decision. Its result is the [`CallResult`](super::CallResult) of the same name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "fn", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Call {
    /// `type` (an index type, or "unknown") and the message's fields. For `json`: `path`, `target` (decoded
    /// likewise), `target_data_type` (the number) and `target_version`. An absent optional field is null.
    DecodeDetails { details: Any },
    /// `details`: a `JsonIndexDetails` with these fields.
    EncodeDetails { path: String, target: Any, target_data_type: i32 },
    /// The details as DET-12 shows them.
    DetailsToJson { details: Any },
    /// An `IndexMetadata` as `uuid`, `name`, `fields`, `dataset_version`, `coverage`, `details` and
    /// `index_version`; the last three are null when absent.
    DecodeSegment {
        #[serde(with = "hex")]
        #[schemars(with = "String")]
        bytes: Vec<u8>,
    },
    /// `details` of a fresh JSON index over `documents`. `data_type` is the type that the user asked for.
    TrainDetails { path: String, target: Any, data_type: Option<DataType>, documents: Documents },
    /// `details` after a remap or update, which gave the target the details `new_target`.
    RewriteDetails {
        details: Any,
        new_target: Any,
        /// The type that the target's files hold. Null: they hold none.
        trained_on: Option<DataType>,
        documents: Documents,
    },
    /// The fields of the `create_index` that rebuilds this index: `type`, `path`, `target`, `data_type`,
    /// `page_rows` and `analyzer`, each null where the details do not set it.
    RebuildParams { details: Any },
    /// `type`: the type of a JSON index, by the recovery order.
    RecoverType {
        details: Any,
        /// The type that the target's files hold. Null: they hold none.
        trained_on: Option<DataType>,
        documents: Documents,
    },
    /// `index_version` and `target_version` (field 4, or null) of a wrapped segment that is being written.
    Stamp {
        scheme: Scheme,
        operation: WriteOperation,
        wrapper_version: i32,
        /// The version of the target files that this operation wrote.
        target_version: i32,
        /// The `index_version` of the segment that a remap or update replaces.
        previous_version: Option<i32>,
    },
    /// `action`: "use" or "skip" on load; "rewrite" or "keep" on optimize and compaction.
    Gate {
        /// Null: the implementation's own.
        scheme: Option<Scheme>,
        operation: ReadOperation,
        details: Any,
        index_version: Option<i32>,
        /// The highest readable version of each type. A type that is not listed is unknown to the reader.
        ceilings: BTreeMap<DetailsType, i32>,
    },
    /// `ceiling`: the highest `index_version` that the implementation itself accepts with these details.
    Ceiling { scheme: Option<Scheme>, details: Any },
    /// `rows` that the segments contribute, ascending, and the fragments to `scan`. With `k`, only the rows of
    /// the `k` lowest values.
    Mask { live_rows: Vec<LiveRow>, segments: Vec<SegmentEntries>, k: Option<usize> },
    /// `coverage` and `entries` (ascending by row) of the one segment that replaces `segments`.
    MergeSegments { live_rows: Vec<LiveRow>, segments: Vec<SegmentEntries> },
    /// `fragments` that more than one segment of an index claims.
    Overlap { coverages: Vec<Vec<u32>> },
    /// `coverage` of a segment over `column`, after columns of `fragments` were rewritten in place.
    CoverageAfterRewrite { coverage: Vec<u32>, column: String, rewritten_columns: Vec<String>, fragments: Vec<u32> },
    /// `conflict`: what the `late` commit does about one that came `between`.
    Conflict { late: Commit, between: Commit, stable_row_ids: bool },
    /// `exact`: whether a reader that masks by the union is safe with this new segment (OWN-8).
    DeltaIsExact {
        /// The table version that each remaining older segment was built from.
        older_built_at: Vec<u64>,
        /// The table version that first inserted each row of the new segment.
        inserted_at: Vec<u64>,
    },
    /// `tokens` of `text`. A null `analyzer` is the bare tokenizer.
    Analyze { text: String, analyzer: Option<Analyzer> },
    /// `score` of a row of `length` tokens, among `rows` rows of `total_length` tokens together.
    Bm25 { rows: u64, total_length: u64, length: u32, terms: Vec<TermCounts> },
    /// `rewrites`: the groups of all reuse versions and then the transitions, each as they are listed.
    DecodeReuse {
        /// A `FragmentReuseIndexDetails`.
        details: Hex,
        index_version: i32,
        /// What the folder of the reuse index holds, by path.
        #[serde(default)]
        files: BTreeMap<String, Hex>,
    },
    /// `addresses` after all rewrites of a reuse index, each null if its row was deleted.
    TranslateAddresses {
        /// A `FragmentReuseIndexDetails` with inline content.
        details: Hex,
        index_version: i32,
        /// By the path from their root.
        #[serde(default)]
        row_maps: BTreeMap<String, RowMap>,
        addresses: Vec<Address>,
    },
    /// `inline`: whether a writer keeps reuse content of this size in the details.
    PlaceReuse { content_bytes: u64 },
    /// `may_trim`: whether these segments can do without this reuse version.
    TrimReuse { version: ReuseVersion, segments: Vec<DatedCoverage> },
    /// The bits that fragment reuse sets among the `reader_flags` and the `writer_flags`, ascending.
    ReuseFlags {
        stable_row_ids: bool,
        /// Of the reuse index. Null: the table has none.
        index_version: Option<i32>,
    },
    /// The `names` of the segments in a manifest file, as they are listed.
    ReadIndexSection { manifest: Hex },
    /// The `folder` of a segment's files.
    LocateSegment { root: String, uuid: Hex, base_id: Option<u32>, base_paths: Vec<BasePath> },
    /// The `columns` that a segment is keyed on. `schema` has the id and the name of each field.
    KeyColumns { schema: Vec<(i32, String)>, fields: Vec<i32> },
    /// `values` as `page_data.lance` holds them, and the `min` and `max` of each of the `pages`.
    BtreePages { values: Vec<i64>, batch_size: usize },
    /// The `tokens` under which an ngram index lists a text, ascending.
    TrigramTokens { text: String },
    /// The `filter` of so many blocks that holds these values.
    BuildBloom { blocks: u32, values: Vec<HashedValue> },
    /// For each value, whether the filter `may_hold` it.
    ProbeBloom { filter: Hex, values: Vec<HashedValue> },
    /// The `bytes` of a filter for so many distinct values, with this probability of a false candidate.
    SizeBloom { items: u64, probability: f64 },
    /// The settings in an `InvertedIndexDetails` that DET-9 leaves out.
    DecodeTextSettings { details: Hex },
    /// The settings in a `VectorIndexDetails`.
    DecodeVectorSettings { details: Hex },
    /// The `partitions` of an `IVF` message, each as its first row and its length.
    DecodePartitions { ivf: Hex },
}

/// The cells of a JSON column, in row order: JSON text, or null.
pub type Documents = Vec<Option<String>>;

named_enum! {
    /// An operation that writes a segment.
    WriteOperation {
        Train = "train",
        Remap = "remap",
        Update = "update",
    }
}

named_enum! {
    /// An operation that would read a segment.
    ReadOperation {
        Load = "load",
        Optimize = "optimize",
        Compact = "compact",
    }
}

/// A row that is not deleted, and the fragment that holds it now.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LiveRow {
    pub row: u64,
    pub fragment: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SegmentEntries {
    pub coverage: Vec<u32>,
    /// Pairs of a row and the value that the segment holds for it.
    pub entries: Vec<(u64, i64)>,
}

/// One term of a query.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TermCounts {
    /// Occurrences in the scored row.
    pub tf: u32,
    /// Rows that hold the term.
    pub df: u64,
}

//! Calls that ask for one decision. They reach versions and coverages that no real table can.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Analyzer, Any, Commit, DataType, DetailsType, Documents, LiveRow, ReadOperation, Scheme, SegmentEntries,
    TermCounts, WriteOperation,
};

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
}

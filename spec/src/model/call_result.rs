//! What each call gives.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Address, Analyzer, Any, Conflict, DataType, DecodedRewrite, DetailsType, Hex, TextSettings, VectorSettings,
};
use crate::named::named_enum;

/// The result of the call of the same name. A reply holds its fields alone; the schema puts them under the call's name.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(!untagged, rename_all = "snake_case")]
pub enum CallResult {
    DecodeDetails(DecodedDetails),
    EncodeDetails {
        details: Any,
    },
    DetailsToJson(ShownDetails),
    DecodeSegment {
        /// In hex.
        uuid: String,
        name: String,
        fields: Vec<i32>,
        dataset_version: u64,
        /// Null: unknown.
        coverage: Option<Vec<u32>>,
        details: Option<Any>,
        index_version: Option<i32>,
    },
    TrainDetails {
        details: Any,
    },
    RewriteDetails {
        details: Any,
    },
    RebuildParams(RebuildParams),
    RecoverType {
        #[serde(rename = "type")]
        data_type: DataType,
    },
    Stamp {
        index_version: i32,
        target_version: Option<u32>,
    },
    Gate {
        action: GateAction,
    },
    Ceiling {
        ceiling: i32,
    },
    Mask {
        rows: Vec<u64>,
        scan: Vec<u32>,
    },
    MergeSegments {
        coverage: Vec<u32>,
        entries: Vec<(u64, i64)>,
    },
    Overlap {
        fragments: Vec<u32>,
    },
    CoverageAfterRewrite {
        coverage: Vec<u32>,
    },
    Conflict {
        conflict: Conflict,
    },
    DeltaIsExact {
        exact: bool,
    },
    Analyze {
        tokens: Vec<String>,
    },
    Bm25 {
        score: f32,
    },
    DecodeReuse {
        rewrites: Vec<DecodedRewrite>,
    },
    TranslateAddresses {
        addresses: Vec<Option<Address>>,
    },
    PlaceReuse {
        inline: bool,
    },
    TrimReuse {
        may_trim: bool,
    },
    ReuseFlags {
        reader_flags: Vec<u32>,
        writer_flags: Vec<u32>,
    },
    ReadIndexSection {
        names: Vec<String>,
    },
    LocateSegment {
        folder: String,
    },
    KeyColumns {
        columns: Vec<String>,
    },
    BtreePages {
        values: Vec<i64>,
        pages: Vec<(i64, i64)>,
    },
    TrigramTokens {
        tokens: Vec<u32>,
    },
    BuildBloom {
        filter: Hex,
    },
    ProbeBloom {
        may_hold: Vec<bool>,
    },
    SizeBloom {
        bytes: u64,
    },
    DecodeTextSettings(TextSettings),
    DecodeVectorSettings(VectorSettings),
    DecodePartitions {
        partitions: Vec<(u64, u32)>,
    },
}

named_enum! {
    /// `use` or `skip` on load; `rewrite` or `keep` on optimize and compaction.
    GateAction {
        Use = "use",
        Skip = "skip",
        Rewrite = "rewrite",
        Keep = "keep",
    }
}

/// Details, field by field.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum DecodedDetails {
    Json {
        path: String,
        /// Null if the message has none.
        target: Option<Box<DecodedDetails>>,
        target_data_type: i32,
        target_version: Option<u32>,
    },
    Unknown,
    #[serde(untagged)]
    Bare {
        #[serde(rename = "type")]
        details_type: DetailsType,
        #[serde(flatten)]
        fields: DetailsFields,
    },
}

/// The fields of an index that wraps no other. An optional field that is absent is null.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum DetailsFields {
    Inverted {
        base_tokenizer: Option<String>,
        /// Without the quotes that are stored around it.
        language: String,
        with_position: bool,
        max_token_length: Option<u32>,
        lower_case: bool,
        stem: bool,
        remove_stop_words: bool,
        ascii_folding: bool,
    },
    Zonemap {
        rows_per_zone: Option<u64>,
        use_seeds: Option<bool>,
        has_null_bitmap: Option<bool>,
    },
    None {},
}

/// Details as DET-12 shows them.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ShownDetails {
    Json {
        path: String,
        target_details: Box<ShownDetails>,
        #[serde(skip_serializing_if = "Option::is_none")]
        target_data_type: Option<NameOrNumber>,
    },
    /// Of a zonemap only the size is shown.
    Zonemap {
        rows_per_zone: Option<u64>,
    },
    Bare(DetailsFields),
}

/// A known type by its name, or an unknown one by its number.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum NameOrNumber {
    Name(DataType),
    Number(i32),
}

/// What `create_index` needs to build the same index again. A field that the details do not set is null.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct RebuildParams {
    #[serde(rename = "type")]
    pub details_type: DetailsType,
    pub path: Option<String>,
    pub target: Option<DetailsType>,
    pub data_type: Option<DataType>,
    pub page_rows: Option<u64>,
    pub analyzer: Option<Analyzer>,
}

impl RebuildParams {
    /// An index with no settings.
    pub fn new(details_type: DetailsType) -> Self {
        Self { details_type, path: None, target: None, data_type: None, page_rows: None, analyzer: None }
    }

    /// The type that holds the entries: the target, under a wrapper.
    pub fn storage(&self) -> DetailsType {
        self.target.unwrap_or(self.details_type)
    }
}

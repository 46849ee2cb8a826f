//! The shape and traits of every type of `conformance-spec`, but for its messages.

use std::{collections::BTreeMap, error::Error};

use conformance_spec::{Any, ColumnType, DataType, IndexType, Row, Scheme, case, function, protocol, rules, table};
use serde_json::{Map, Value};

use crate::{Plain, Wire};

#[test]
fn terms() {
    fields!(Any { type_url: String, value: Vec<u8> } Wire + Default + Eq);
    variants!(ColumnType { Int64, Float64, Utf8, Bool, Json, Utf8List, Vector(u16) } Wire + Copy + Eq);
    named!(IndexType {
        Btree = "btree", Bitmap = "bitmap", LabelList = "label_list", Ngram = "ngram", Zonemap = "zonemap",
        Bloomfilter = "bloomfilter", Fm = "fm", Inverted = "inverted", IvfFlat = "ivf_flat", Json = "json",
    });
    named!(DataType {
        Boolean = "boolean", Int64 = "int64", Float64 = "float64", Utf8 = "utf8", LargeBinary = "large_binary",
    });
    named!(Scheme { MaxStamp = "max-stamp", TargetVersion = "target-version" });
}

#[test]
fn case() {
    fields!(case::Case {
        format: u32, id: String, why: String, rules: Vec<String>, source: String, link: Option<String>,
        frozen: Option<case::Frozen>, steps: Vec<case::Step>, call: Option<function::Call>,
        expect: Option<case::CallExpectation>,
    } Wire + Default);
    fields!(case::Frozen { table: String, writer: String, binds_reader: bool } Wire);
    variants!(case::CallExpectation { Result(Map<String, Value>), AtLeast(Map<String, Value>), Refusal(String) } Wire);
    variants!(case::Step {
        Create(table::Create), Append(table::Append), Delete(table::Delete), Update(table::Update),
        MergeInsert(table::MergeInsert), RewriteColumns(table::RewriteColumns), CreateIndex(table::CreateIndex),
        DropIndex(table::DropIndex), Optimize(table::Optimize), Compact(table::Compact), Query(case::QueryStep),
        Segments(case::SegmentsStep), Plant(case::Plant), Attempt { step: Box<case::Step>, must_refuse: bool },
        SwapRoles {},
    } Wire);
    fields!(case::QueryStep { query: table::Query, expect: case::QueryExpectation } Wire + Default);
    fields!(case::QueryExpectation {
        rows: Vec<Row>, scores: Option<Vec<f32>>, same_scores: bool, uses: Vec<String>, still_uses: Vec<String>,
        avoids: Vec<String>,
    } Wire + Default);
    fields!(case::SegmentsStep { index: String, expect: case::SegmentsExpectation } Wire + Default);
    fields!(case::SegmentsExpectation {
        count: Option<usize>, covered: Option<Vec<u32>>, disjoint: bool, index_type: Option<IndexType>,
        path: Option<String>, target: Option<IndexType>, target_data_type: Option<Vec<i32>>,
        trained_type: Option<DataType>, one_trained_type: bool, records_version_of: Option<case::VersionRecord>,
        kept: bool, rewritten: bool,
    } Wire + Default);
    fields!(case::VersionRecord { index: String, scheme: Option<Scheme> } Wire);
    fields!(case::Plant {
        index: String, covering: Option<u32>, version: Option<i32>, type_url: Option<String>,
        target_url: Option<String>, target_data_type: Option<i32>, target_version: Option<u32>, append_bytes: Vec<u8>,
        undo: bool,
    } Wire + Default);
}

#[test]
fn function() {
    variants!(function::Call {
        DecodeDetails { details: Any }, EncodeDetails { path: String, target: Any, target_data_type: i32 },
        DetailsToJson { details: Any }, DecodeSegment { bytes: Vec<u8> },
        TrainDetails { path: String, target: Any, data_type: Option<DataType>, documents: function::Documents },
        RewriteDetails { details: Any, new_target: Any, trained_on: Option<DataType>, documents: function::Documents },
        RebuildParams { details: Any },
        RecoverType { details: Any, trained_on: Option<DataType>, documents: function::Documents },
        Stamp {
            scheme: Scheme, operation: function::WriteOperation, wrapper_version: i32, target_version: i32,
            previous_version: Option<i32>,
        },
        Gate {
            scheme: Option<Scheme>, operation: function::ReadOperation, details: Any, index_version: Option<i32>,
            ceilings: BTreeMap<IndexType, i32>,
        },
        Ceiling { scheme: Option<Scheme>, details: Any },
        Mask { live_rows: Vec<function::LiveRow>, segments: Vec<function::SegmentEntries>, k: Option<usize> },
        MergeSegments { live_rows: Vec<function::LiveRow>, segments: Vec<function::SegmentEntries> },
        Overlap { coverages: Vec<Vec<u32>> },
        CoverageAfterRewrite { coverage: Vec<u32>, column: String, rewritten_columns: Vec<String>, fragments: Vec<u32> },
        DeltaIsExact { older_built_at: Vec<u64>, inserted_at: Vec<u64> },
        Analyze { text: String, analyzer: Option<table::Analyzer> },
        Bm25 { rows: u64, total_length: u64, length: u32, terms: Vec<function::TermCounts> },
    } Wire);
    fields!(function::LiveRow { row: u64, fragment: u32 } Wire + Copy);
    fields!(function::SegmentEntries { coverage: Vec<u32>, entries: Vec<(u64, i64)> } Wire);
    fields!(function::TermCounts { tf: u32, df: u64 } Wire + Copy);
    named!(function::WriteOperation { Train = "train", Remap = "remap", Update = "update" });
    named!(function::ReadOperation { Load = "load", Optimize = "optimize", Compact = "compact" });
}

#[test]
fn protocol() {
    fields!(protocol::RequestLine { seq: u64, table: String, request: protocol::Request } Wire);
    variants!(protocol::Request {
        Hello { protocol: u32 }, Create(table::Create), Append(table::Append), Delete(table::Delete),
        Update(table::Update), MergeInsert(table::MergeInsert), RewriteColumns(table::RewriteColumns),
        CreateIndex(table::CreateIndex), DropIndex(table::DropIndex), Optimize(table::Optimize),
        Compact(table::Compact), Query { query: table::Query, explain: bool }, Describe {},
        SetMetadata { uuid: String, version: Option<i32>, details: Any }, Close {}, Call { call: function::Call },
    } Wire);
    fields!(protocol::ReplyLine { seq: u64, reply: protocol::Reply } Wire);
    variants!(protocol::Reply { Ok { result: Value }, Failed(protocol::Failure) } Wire);
    variants!(protocol::Failure {
        Refused(String), Panicked(String), Unsupported(String), Error(String),
    } Wire + Eq + Error);
    fields!(protocol::Hello {
        protocol: u32, name: String, version: String, storage: protocol::Storage, ops: Vec<String>,
    } Wire);
    fields!(protocol::Answer {
        rows: Vec<Row>, scores: Option<Vec<f32>>, indexes_used: Option<Vec<String>>,
    } Wire + Default);
    fields!(protocol::TableState {
        fragments: Vec<protocol::FragmentState>, segments: Vec<protocol::SegmentState>, remap_pending: bool,
    } Wire + Default);
    fields!(protocol::FragmentState { id: u32, live_rows: u64 } Wire);
    fields!(protocol::SegmentState {
        index: String, uuid: String, coverage: Vec<u32>, version: Option<i32>, details: Option<Any>,
        trained_type: Option<DataType>,
    } Wire);
    named!(protocol::Storage { Lance = "lance", Private = "private" });
}

#[test]
fn rules() {
    fields!(rules::Rule<'static> {
        id: &'static str, title: &'static str, level: rules::Level, profile: rules::Profile, standing: rules::Standing,
        text: &'static str,
    } Plain + Eq);
    named!(rules::Level { Must = "MUST", Should = "SHOULD" });
    named!(rules::Profile { Core = "core", MaxStamp = "max-stamp", TargetVersion = "target-version" });
    named!(rules::Standing { Published = "published", Proposed = "proposed", Observed = "observed", Ours = "ours" });
}

#[test]
fn table() {
    fields!(table::Create {
        columns: Vec<table::Column>, rows: Vec<Row>, stable_row_ids: bool, rows_per_fragment: Option<usize>,
        stamping: Option<Scheme>, file_version: Option<String>,
    } Wire + Default);
    fields!(table::Column { name: String, column_type: ColumnType } Wire);
    fields!(table::Append { rows: Vec<Row> } Wire + Default);
    fields!(table::Delete { filter: String } Wire + Default);
    fields!(table::Update { set: BTreeMap<String, String>, filter: Option<String> } Wire + Default);
    fields!(table::MergeInsert {
        on: Vec<String>, columns: Vec<String>, rows: Vec<Row>, insert: bool, in_place: Option<bool>,
    } Wire + Default);
    fields!(table::RewriteColumns { columns: Vec<String>, rows: Vec<Row> } Wire + Default);
    fields!(table::CreateIndex {
        name: String, column: String, index_type: IndexType, train: bool, path: Option<String>,
        target: Option<IndexType>, data_type: Option<DataType>, page_rows: Option<u32>,
        analyzer: Option<table::Analyzer>, fragments: Option<Vec<Vec<u32>>>,
    } Wire);
    fields!(table::Analyzer {
        max_token_length: Option<u32>, lower_case: bool, stem: bool, remove_stop_words: bool, ascii_folding: bool,
    } Wire + Copy + Eq + Default);
    fields!(table::DropIndex { name: String } Wire + Default);
    fields!(table::Optimize { mode: table::OptimizeMode } Wire);
    fields!(table::Compact { defer_remap: bool } Wire + Default);
    fields!(table::Query {
        filter: Option<String>, text_match: Option<table::TextMatch>, nearest: Option<table::Nearest>,
        limit: Option<usize>, select: Vec<String>, scan: bool,
    } Wire + Default);
    fields!(table::TextMatch { column: String, text: String } Wire);
    fields!(table::Nearest { column: String, vector: Vec<f32>, k: usize } Wire);
    named!(table::OptimizeMode { Default = "default", Delta = "delta", Merge = "merge" });
}

//! Every protobuf message, oneof and enum, with the accessors that prost derives.

use std::{collections::HashMap, hash::Hash};

use conformance_spec::messages::{DESCRIPTORS, file, index, table};
use prost::Message;
use prost_types::{Any, FileDescriptorSet};

use crate::{Plain, Proto};

/// An enum whose variants have these numbers, and these names in the .proto file.
macro_rules! numbered {
    ($type:ty { $($variant:ident = $number:literal $name:literal),+ $(,)? }) => {{
        variants!($type { $($variant),+ } Plain + Copy + Default + Ord + Hash);
        let _: fn(&$type) -> &'static str = <$type>::as_str_name;
        let _: fn(&str) -> Option<$type> = <$type>::from_str_name;
        let _: fn(i32) -> bool = <$type>::is_valid;
        let _: fn(i32) -> Option<$type> = <$type>::from_i32;
        for (variant, number, name) in [$((<$type>::$variant, $number, $name)),+] {
            assert_eq!((variant as i32, i32::from(variant), variant.as_str_name()), (number, number, name));
            assert_eq!((<$type>::try_from(number).ok(), <$type>::from_str_name(name)), (Some(variant), Some(variant)));
        }
    }};
}

#[test]
fn descriptors() {
    let bytes: &'static [u8] = DESCRIPTORS;
    let files = FileDescriptorSet::decode(bytes).unwrap().file;
    assert!(files.iter().flat_map(|file| &file.message_type).any(|message| message.name() == "JsonIndexDetails"));
}

#[test]
fn file() {
    fields!(file::FileDescriptor { schema: Option<file::Schema>, length: u64 } Proto);
    fields!(file::Schema { fields: Vec<file::Field>, metadata: HashMap<String, Vec<u8>> } Proto);
    fields!(file::Field {
        name: String, id: i32, parent_id: i32, logical_type: String, nullable: bool, metadata: HashMap<String, Vec<u8>>,
    } Proto);
}

#[test]
fn index() {
    fields!(index::JsonIndexDetails {
        path: String, target_details: Option<Any>, target_data_type: i32, target_index_version: Option<u32>,
    } Proto + Eq + Hash);
    let _: fn(&index::JsonIndexDetails) -> index::JsonTargetDataType = index::JsonIndexDetails::target_data_type;
    let _: fn(&mut index::JsonIndexDetails, index::JsonTargetDataType) = index::JsonIndexDetails::set_target_data_type;
    let _: fn(&index::JsonIndexDetails) -> u32 = index::JsonIndexDetails::target_index_version;
    fields!(index::BloomFilterIndexDetails {} Proto + Copy + Eq + Hash);
    fields!(index::FmIndexDetails {} Proto + Copy + Eq + Hash);
    fields!(index::VectorIndexDetails {} Proto + Copy + Eq + Hash);
    numbered!(index::JsonTargetDataType {
        Unspecified = 0 "JSON_TARGET_DATA_TYPE_UNSPECIFIED", Boolean = 1 "JSON_TARGET_DATA_TYPE_BOOLEAN",
        Int64 = 2 "JSON_TARGET_DATA_TYPE_INT64", Float64 = 3 "JSON_TARGET_DATA_TYPE_FLOAT64",
        Utf8 = 4 "JSON_TARGET_DATA_TYPE_UTF8", LargeBinary = 5 "JSON_TARGET_DATA_TYPE_LARGE_BINARY",
    });
}

#[test]
fn table() {
    fields!(table::Manifest {
        fields: Vec<file::Field>, fragments: Vec<table::DataFragment>, version: u64, index_section: Option<u64>,
        reader_feature_flags: u64, writer_feature_flags: u64, max_fragment_id: Option<u32>, transaction_file: String,
        writer_version: Option<table::manifest::WriterVersion>, next_row_id: u64,
    } Proto);
    let _: fn(&table::Manifest) -> u64 = table::Manifest::index_section;
    let _: fn(&table::Manifest) -> u32 = table::Manifest::max_fragment_id;
    fields!(table::manifest::WriterVersion { library: String, version: String } Proto + Eq + Hash);
    fields!(table::ManifestOutline {
        index_section: Option<u64>, transaction_file: String, writer_version: Option<table::manifest::WriterVersion>,
        early_transaction_section: Option<u64>, transaction_section: Option<u64>,
    } Proto + Eq + Hash);
    let _: fn(&table::ManifestOutline) -> u64 = table::ManifestOutline::index_section;
    let _: fn(&table::ManifestOutline) -> u64 = table::ManifestOutline::early_transaction_section;
    let _: fn(&table::ManifestOutline) -> u64 = table::ManifestOutline::transaction_section;
    fields!(table::Transaction { operation: Option<table::transaction::Operation> } Proto);
    fields!(table::transaction::Rewrite {
        groups: Vec<table::transaction::rewrite::Group>,
        rewritten_indices: Vec<table::transaction::rewrite::RemappedSegment>,
    } Proto);
    fields!(table::transaction::rewrite::Group {
        old_fragments: Vec<table::FragmentId>, new_fragments: Vec<table::FragmentId>,
    } Proto);
    fields!(table::transaction::rewrite::RemappedSegment {
        old_id: Option<table::Uuid>, new_id: Option<table::Uuid>,
    } Proto + Eq + Hash);
    fields!(table::transaction::Restore { version: u64 } Proto + Copy + Eq + Hash);
    variants!(table::transaction::Operation {
        Rewrite(table::transaction::Rewrite), Restore(table::transaction::Restore),
    } Plain);
    fields!(table::FragmentId { id: u64 } Proto + Copy + Eq + Hash);
    fields!(table::FragmentReuseIndexDetails { content: Option<table::fragment_reuse_index_details::Content> } Proto);
    fields!(table::fragment_reuse_index_details::InlineContent {
        versions: Vec<table::fragment_reuse_index_details::Version>, transitions: Vec<Vec<u8>>,
    } Proto);
    fields!(table::fragment_reuse_index_details::Version {
        groups: Vec<table::fragment_reuse_index_details::Group>,
    } Proto);
    fields!(table::fragment_reuse_index_details::Group {
        old_fragments: Vec<table::FragmentId>, new_fragments: Vec<table::FragmentId>,
    } Proto);
    fields!(table::fragment_reuse_index_details::ExternalFile {
        path: String, offset: u64, size: u64,
    } Proto + Eq + Hash);
    variants!(table::fragment_reuse_index_details::Content {
        Inline(table::fragment_reuse_index_details::InlineContent),
        External(table::fragment_reuse_index_details::ExternalFile),
    } Plain);
    fields!(table::DataFragment {
        id: u64, files: Vec<table::DataFile>, deletion_file: Option<table::DeletionFile>, physical_rows: u64,
        row_id_sequence: Option<table::data_fragment::RowIdSequence>,
        last_updated_at_version_sequence: Option<table::data_fragment::LastUpdatedAtVersionSequence>,
        created_at_version_sequence: Option<table::data_fragment::CreatedAtVersionSequence>,
    } Proto);
    variants!(table::data_fragment::RowIdSequence { InlineRowIds(Vec<u8>) } Plain + Eq + Hash);
    variants!(table::data_fragment::LastUpdatedAtVersionSequence {
        InlineLastUpdatedAtVersions(Vec<u8>),
    } Plain + Eq + Hash);
    variants!(table::data_fragment::CreatedAtVersionSequence { InlineCreatedAtVersions(Vec<u8>) } Plain + Eq + Hash);
    fields!(table::DataFile { path: String, fields: Vec<i32> } Proto + Eq + Hash);
    fields!(table::DeletionFile {
        file_type: i32, read_version: u64, id: u64, num_deleted_rows: u64, base_id: Option<u32>,
    } Proto + Copy + Eq + Hash);
    let _: fn(&table::DeletionFile) -> table::deletion_file::DeletionFileType = table::DeletionFile::file_type;
    let _: fn(&mut table::DeletionFile, table::deletion_file::DeletionFileType) = table::DeletionFile::set_file_type;
    let _: fn(&table::DeletionFile) -> u32 = table::DeletionFile::base_id;
    numbered!(table::deletion_file::DeletionFileType { ArrowArray = 0 "ARROW_ARRAY", Bitmap = 1 "BITMAP" });
    fields!(table::IndexSection { indices: Vec<table::IndexMetadata> } Proto);
    fields!(table::IndexMetadata {
        uuid: Option<table::Uuid>, fields: Vec<i32>, name: String, dataset_version: u64, fragment_bitmap: Vec<u8>,
        index_details: Option<Any>, index_version: Option<i32>, created_at: Option<u64>, base_id: Option<u32>,
        files: Vec<table::IndexFile>,
    } Proto);
    let _: fn(&table::IndexMetadata) -> i32 = table::IndexMetadata::index_version;
    let _: fn(&table::IndexMetadata) -> u64 = table::IndexMetadata::created_at;
    let _: fn(&table::IndexMetadata) -> u32 = table::IndexMetadata::base_id;
    fields!(table::IndexFile { path: String, size_bytes: u64 } Proto + Eq + Hash);
    fields!(table::Uuid { uuid: Vec<u8> } Proto + Eq + Hash);
    fields!(table::RowIdSequence { segments: Vec<table::U64Segment> } Proto);
    fields!(table::U64Segment { segment: Option<table::u64_segment::Segment> } Proto + Eq + Hash);
    fields!(table::u64_segment::Range { start: u64, end: u64 } Proto + Copy + Eq + Hash);
    fields!(table::u64_segment::RangeWithHoles {
        start: u64, end: u64, holes: Option<table::EncodedU64Array>,
    } Proto + Eq + Hash);
    fields!(table::u64_segment::RangeWithBitmap { start: u64, end: u64, bitmap: Vec<u8> } Proto + Eq + Hash);
    variants!(table::u64_segment::Segment {
        Range(table::u64_segment::Range), RangeWithHoles(table::u64_segment::RangeWithHoles),
        RangeWithBitmap(table::u64_segment::RangeWithBitmap), SortedArray(table::EncodedU64Array),
        Array(table::EncodedU64Array),
    } Plain + Eq + Hash);
    fields!(table::EncodedU64Array { array: Option<table::encoded_u64_array::Array> } Proto + Eq + Hash);
    fields!(table::encoded_u64_array::U16Array { base: u64, offsets: Vec<u8> } Proto + Eq + Hash);
    fields!(table::encoded_u64_array::U32Array { base: u64, offsets: Vec<u8> } Proto + Eq + Hash);
    fields!(table::encoded_u64_array::U64Array { values: Vec<u8> } Proto + Eq + Hash);
    variants!(table::encoded_u64_array::Array {
        U16Array(table::encoded_u64_array::U16Array), U32Array(table::encoded_u64_array::U32Array),
        U64Array(table::encoded_u64_array::U64Array),
    } Plain + Eq + Hash);
    fields!(table::RowDatasetVersionSequence { runs: Vec<table::RowDatasetVersionRun> } Proto);
    fields!(table::RowDatasetVersionRun { span: Option<table::U64Segment>, version: u64 } Proto + Eq + Hash);
    fields!(table::BTreeIndexDetails {} Proto + Copy + Eq + Hash);
    fields!(table::BitmapIndexDetails {} Proto + Copy + Eq + Hash);
    fields!(table::LabelListIndexDetails {} Proto + Copy + Eq + Hash);
    fields!(table::NGramIndexDetails {} Proto + Copy + Eq + Hash);
    fields!(table::ZoneMapIndexDetails { rows_per_zone: Option<u64> } Proto + Copy + Eq + Hash);
    let _: fn(&table::ZoneMapIndexDetails) -> u64 = table::ZoneMapIndexDetails::rows_per_zone;
    fields!(table::InvertedIndexDetails {
        base_tokenizer: Option<String>, language: String, with_position: bool, max_token_length: Option<u32>,
        lower_case: bool, stem: bool, remove_stop_words: bool, ascii_folding: bool,
    } Proto + Eq + Hash);
    let _: fn(&table::InvertedIndexDetails) -> &str = table::InvertedIndexDetails::base_tokenizer;
    let _: fn(&table::InvertedIndexDetails) -> u32 = table::InvertedIndexDetails::max_token_length;
}

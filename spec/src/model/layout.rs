//! The `layout` step, and what it looks at: the folders and files of segments, and the fragment reuse history.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Address, Any};
use crate::is_default;

/// Asserts on how one index is stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LayoutStep {
    pub index: String,
    pub expect: LayoutExpectation,
}

/// Every field that is given must hold, and the index must exist.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LayoutExpectation {
    /// The columns that every segment's `fields` name, in order.
    pub keys: Option<Vec<String>>,
    /// For each segment, how many table versions ago it was built from. Ascending.
    pub ages: Option<Vec<u64>>,
    /// Every segment's `created_at` is within a quarter of an hour of now.
    pub created_now: bool,
    /// Every segment has files in the folder of its uuid.
    pub has_folder: bool,
    /// Every segment that lists files lists those of its folder, with their sizes.
    pub lists_its_files: bool,
    /// No segment has a uuid that any index had at an earlier `layout` step.
    pub new_uuids: bool,
    /// Each folder that an earlier `layout` step saw, and that is still there, has the same files with the same bytes.
    pub unchanged: bool,
    /// Every segment's files have the names, columns and metadata keys of this other index's.
    pub files_like: Option<String>,
    /// Every segment has these files. A `*` in a name stands for any text, and at least one file must match.
    pub files: BTreeMap<String, FileExpectation>,
    /// The partitions that `metadata.lance` lists are those that have files, and each has all three.
    pub lists_its_partitions: bool,
    /// For each reuse version of the table, oldest first, the old addresses of the rows that it moved.
    pub reuse: Option<Vec<Vec<Address>>>,
    /// Whether bit 9 is set, in both words of the table's feature flags.
    pub stable_reuse_flag: Option<bool>,
}

/// What holds of the files of one segment that match a name.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FileExpectation {
    /// Each as `name: type`, in this order. A file may have more.
    pub columns: Vec<String>,
    pub since: Option<LaterColumns>,
    /// Of all matching files together.
    pub rows: Option<u64>,
    /// A string is the very text. Anything else is compared with the text as JSON, and an object may have more keys.
    pub metadata: BTreeMap<String, Value>,
    /// Likewise, but a key may be absent.
    pub optional_metadata: BTreeMap<String, Value>,
    /// Keys whose numbers add up to this over all matching files, unless one of them lacks the key.
    pub totals: BTreeMap<String, u64>,
    /// The addresses in the null bitmap. If the file has none and the details claim none, the case is unsupported.
    pub null_rows: Option<Vec<Address>>,
    /// The partitions of the file's `IVF` message follow each other, from its first row to its last.
    pub partitions_in_order: bool,
}

/// Columns that a file has from some `index_version` on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LaterColumns {
    pub version: i32,
    pub columns: Vec<String>,
}

/// The result of `describe_layout`: what the runner would read if the table were stored as Lance stores it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TableLayout {
    pub version: u64,
    pub reader_flags: u64,
    pub writer_flags: u64,
    /// Without the fragment reuse index.
    pub segments: Vec<SegmentLayout>,
    /// By the path from the table's root, such as `_indices/UUID`, and then by the path from there.
    pub folders: BTreeMap<String, BTreeMap<String, FileLayout>>,
    /// For each reuse version, oldest first, the old addresses of the rows that it moved, ascending.
    pub reuse: Vec<Vec<Address>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SegmentLayout {
    pub index: String,
    /// In lower case, with hyphens.
    pub uuid: String,
    /// The columns that `fields` name.
    pub keys: Vec<String>,
    pub dataset_version: u64,
    pub created_at: Option<u64>,
    pub version: Option<i32>,
    pub details: Option<Any>,
    /// The `files` of its metadata: each path with its size.
    pub listed: BTreeMap<String, u64>,
}

/// A file that is no Lance file has only a size and a digest.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileLayout {
    pub size: u64,
    /// Any text that changes when the file's bytes do.
    pub digest: String,
    pub rows: u64,
    /// Each as `name: type`, with Lance's name of the type, or `list<TYPE>`.
    pub columns: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    /// What the buffer under `null_bitmap` holds, ascending.
    pub null_rows: Option<Vec<Address>>,
    /// The first row and the length of each partition, from the buffer under `lance:ivf`.
    pub partitions: Option<Vec<(u64, u32)>>,
}

impl LayoutStep {
    /// Every index that the step names.
    pub fn indexes(&self) -> impl Iterator<Item = &String> {
        self.expect.files_like.iter().chain([&self.index])
    }
}

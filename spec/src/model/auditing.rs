//! The requests of the audit. No case sends them, and none changes a user's table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Some columns of one Lance file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileRead {
    pub uri: String,
    #[serde(flatten)]
    pub columns: FileColumns,
    /// The first, and the one after the last. Absent: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<[u64; 2]>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum FileColumns {
    /// By their names in the file's own schema.
    Columns(Vec<String>),
    /// The field of a data file that holds this column of the file, and its path in the table's schema.
    Field { column: i32, names: Vec<String> },
}

/// A line ahead of the reply to `read_files`. So many bytes follow it: an Arrow stream with the next rows of one file.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PartLine {
    /// The number of the file, from 0.
    pub part: usize,
    pub size: u64,
}

/// One version of a table, or of a branch of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Version {
    pub version: u64,
    pub branch: Option<String>,
}

/// Writes a scratch table, and indexes its one column. The type and the settings are named as in pylance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildIndex {
    /// The path of a file with an Arrow stream.
    pub rows: String,
    pub index_type: String,
    pub settings: Map<String, Value>,
}

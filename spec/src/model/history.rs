//! Operations on the versions of a table, and on the handles that hold one.
//!
//! Versions count from 1. A write makes one, and a compaction two, as in Lance. A step with nothing to do may make none.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::operation::operation;

/// Opens the table. The handle is kept, with its caches, to the end of the case. It stays at its version until it
/// writes, or until it is opened again: it then moves, and keeps its caches.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Open {
    pub handle: String,
    /// Absent: the newest.
    pub version: Option<u64>,
    pub branch: Option<String>,
    /// Open the clone of this name.
    pub clone: Option<String>,
    /// Open the version that has this tag.
    pub tag: Option<String>,
    /// Handles that name one session share their caches.
    pub session: Option<String>,
    /// Load these indexes into the caches at once.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub prewarm: Vec<String>,
}

operation! {
    /// Commits an old version again, as the newest.
    #[derive(Default)]
    Restore {
        /// Absent: the version that `handle` is at.
        pub version: Option<u64>,
    }
}

operation! {
    /// Removes all versions but the newest and those with a tag, and the files that only they need.
    #[derive(Default)]
    Cleanup {}
}

operation! {
    /// Starts a branch, or a shallow clone, that shares the table's files, or tags the version. `open` reaches each by its
    /// name.
    #[derive(Default)]
    Fork {
        /// Letters, digits, `-` and `_`.
        pub name: String,
    }
}

impl Fork {
    /// Where the clone of this name goes. The runner removes that folder with the table.
    pub fn clone_path(table: &str, name: &str) -> String {
        format!("{}/{name}", Self::clones_folder(table))
    }

    pub fn clones_folder(table: &str) -> String {
        format!("{table}.clones")
    }
}

//! Two writers: what a commit did, and how a late one can end.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::{is_default, named::named_enum};

/// How a write from a stale handle ends (COM-1): `refused`, or in one serial order with the writes that came between.
/// It then stands `first`, `last`, or with `after-N` behind N of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub enum Ending {
    Last,
    After(usize),
    Refused,
}

impl JsonSchema for Ending {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Ending".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": "^(last|first|after-[1-9][0-9]*|refused)$"})
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Last => f.write_str("last"),
            Self::After(0) => f.write_str("first"),
            Self::After(writes) => write!(f, "after-{writes}"),
            Self::Refused => f.write_str("refused"),
        }
    }
}

impl FromStr for Ending {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let after = text.strip_prefix("after-").and_then(|writes| writes.parse().ok()).map(Self::After);
        let known = [Self::Last, Self::After(0), Self::Refused].into_iter().chain(after);
        let unknown = || format!("`{}` is none of last, first, after-N, refused", crate::wording::clip(text, 100));
        known.into_iter().find(|ending| ending.to_string() == text).ok_or_else(unknown)
    }
}

named_enum! {
    /// The kinds of transaction that Lance has. `merge` adds or casts a column, and `project` drops or renames one.
    #[non_exhaustive]
    CommitKind {
        Append = "append",
        Delete = "delete",
        Update = "update",
        DataReplacement = "data_replacement",
        Overlay = "overlay",
        CreateIndex = "create_index",
        Rewrite = "rewrite",
        Merge = "merge",
        Project = "project",
        Overwrite = "overwrite",
        Restore = "restore",
        UpdateMemWalState = "update_mem_wal_state",
    }
}

/// As much of a transaction as decides its conflicts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Commit {
    pub kind: CommitKind,
    /// The older fragments that it changes or removes, or that its new segments cover.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fragments: Vec<u32>,
    /// The ids of the fields that it replaces, or that its new segments are over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Vec<u32>,
    /// It writes the fragment reuse index, as a compaction does that defers its remap.
    #[serde(default, skip_serializing_if = "is_default")]
    pub writes_reuse_index: bool,
}

impl Commit {
    pub fn new(kind: CommitKind) -> Self {
        Self { kind, fragments: Vec::new(), fields: Vec::new(), writes_reuse_index: false }
    }
}

named_enum! {
    /// What a late commit does about one that came between: it goes ahead, it first takes in the other's changes, it is
    /// refused but can be done again on the newest version, or it is refused for good.
    Conflict {
        None = "none",
        Rebase = "rebase",
        Retry = "retry",
        Incompatible = "incompatible",
    }
}

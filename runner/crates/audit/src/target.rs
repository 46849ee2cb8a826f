//! The version of a table that is audited.

use table_files::{Location, locate::Tag};

use crate::verdict::TableReport;

#[derive(Clone)]
pub struct Target {
    /// The folder of the table, or of a branch.
    pub root: Location,
    /// `None` for whichever is the newest.
    pub version: Option<u64>,
    pub role: Role,
}

#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The one that writers build on. Only it can be mended.
    Newest,
    Tagged(String),
    Older,
}

impl Role {
    pub fn tag(&self) -> Option<&str> {
        if let Self::Tagged(name) = self { Some(name) } else { None }
    }
}

impl Target {
    pub fn newest(root: Location) -> Self {
        Self { root, version: None, role: Role::Newest }
    }

    pub fn tagged(Tag { name, version, table }: Tag) -> Self {
        Self { root: table, version: Some(version), role: Role::Tagged(name) }
    }

    pub fn tag(&self) -> Option<&str> {
        self.role.tag()
    }

    pub fn unreadable(&self, errors: Vec<String>) -> TableReport {
        TableReport { tag: self.tag().map(str::to_owned), ..TableReport::unreadable(self.root.to_string(), errors) }
    }
}

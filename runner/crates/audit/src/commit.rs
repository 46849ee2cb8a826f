//! What made one version of a table.

use anyhow::Result;
use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use conformance_spec::wire::table::{Transaction, transaction::Operation};
use serde::{Deserialize, Serialize};
use table_files::{Location, manifest::Outline};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Commit {
    pub version: u64,
    /// In UTC, such as `2026-03-01T12:00:00Z`.
    pub time: Option<String>,
    /// By Lance's name, such as `create_index`.
    pub operation: Option<String>,
    /// Such as `lance 4.0.0`. LanceDB signs with the Lance inside it.
    pub writer: Option<String>,
}

impl Commit {
    pub(crate) fn read(root: &Location, version: u64, manifest: &Location) -> Result<Self> {
        let outline = Outline::read(manifest)?;
        let time = outline.manifest.timestamp.and_then(|time| timestamp_s_to_datetime(time.seconds));
        Ok(Self {
            version,
            time: time.map(|time| format!("{}T{}Z", time.date(), time.time())),
            operation: outline.transaction(root)?.as_ref().and_then(operation).map(str::to_owned),
            writer: outline.manifest.writer_version.map(|writer| format!("{} {}", writer.library, writer.version)),
        })
    }
}

pub(crate) fn operation(transaction: &Transaction) -> Option<&'static str> {
    Some(match transaction.operation.as_ref()? {
        Operation::Append(_) => "append",
        Operation::Delete(_) => "delete",
        Operation::Overwrite(_) => "overwrite",
        Operation::CreateIndex(_) => "create_index",
        Operation::Rewrite(_) => "rewrite",
        Operation::Merge(_) => "merge",
        Operation::Restore(_) => "restore",
        Operation::ReserveFragments(_) => "reserve_fragments",
        Operation::Update(_) => "update",
        Operation::Project(_) => "project",
        Operation::UpdateConfig(_) => "update_config",
        Operation::DataReplacement(_) => "data_replacement",
        Operation::UpdateMemWalState(_) => "update_mem_wal_state",
        Operation::Clone(_) => "clone",
        Operation::UpdateBases(_) => "update_bases",
        Operation::DataOverlay(_) => "data_overlay",
    })
}

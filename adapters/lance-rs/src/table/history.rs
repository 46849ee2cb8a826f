//! Operations that go back in a table's history, fork it, or start it again.

use std::{fs, io::ErrorKind};

use conformance_spec::model::{Create, Fork, Restore};
use lance::Dataset;

use super::write;
use crate::fault::{Fault, Result};

pub async fn recreate(table: &str, create: &Create) -> Result<()> {
    fs::remove_dir_all(table).map_err(Fault::adapter)?;
    match fs::remove_dir_all(Fork::clones_folder(table)) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Fault::adapter(cause)),
        _ => write::create(table, create).await,
    }
}

pub async fn restore(dataset: &mut Dataset, restore: &Restore) -> Result<()> {
    let Some(version) = restore.version else { return Ok(dataset.restore().await?) };
    dataset.checkout_version(version).await?.restore().await?;
    Ok(dataset.checkout_latest().await?)
}

pub async fn branch(dataset: &mut Dataset, fork: &Fork) -> Result<()> {
    dataset.create_branch(&fork.name, dataset.version().version, None).await?;
    Ok(())
}

pub async fn shallow_clone(table: &str, dataset: &mut Dataset, fork: &Fork) -> Result<()> {
    dataset.shallow_clone(&Fork::clone_path(table, &fork.name), dataset.version().version, None).await?;
    Ok(())
}

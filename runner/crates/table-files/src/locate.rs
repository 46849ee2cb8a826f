//! From what a user typed to the folders of tables.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{Kind, Location, bounded::BoundedFile, is_missing, remote};

const RESERVED: &str = ".lance-reserved";

/// A table's folder, or a place that may hide tables and why it cannot be looked into.
pub type Found = Result<Location, (String, anyhow::Error)>;

/// What a path or a URI names, whether or not it is there.
pub fn place(given: &Path) -> Result<Location> {
    let uri = given.to_str().filter(|text| text.contains("://") && Location::local(given).kind().is_err());
    match uri.map(|uri| (uri, uri.strip_prefix("file://"))) {
        None => Ok(Location::local(given)),
        Some((_, Some(path))) if Location::local(path).kind().is_ok() => Ok(Location::local(path)),
        Some((_, Some(path))) => Ok(Location::local(&*percent_decode_str(path).decode_utf8_lossy())),
        Some((uri, None)) => remote::locate(uri),
    }
}

/// The folder that a path or a URI names.
pub fn folder(given: &Path) -> Result<Location> {
    let folder = place(given)?;
    ensure!(folder.kind()? == Kind::Folder, "{folder}: is a file; give the table's folder, which holds `_versions`");
    Ok(folder)
}

pub fn is_table(folder: &Location) -> Result<bool> {
    let is_table = folder.join("_versions").is(Kind::Folder);
    folder.take_failed_reads().pop().map_or(Ok(is_table), |cause| Err(anyhow!(cause)))
}

/// The table that is given, or all tables below it, in the order of their names.
pub fn tables(given: &Path) -> Vec<Found> {
    let find = || {
        let root = folder(given).map_err(|cause| match given.with_extension("lance") {
            table if Location::local(&table).is(Kind::Folder) => {
                anyhow!("{cause:#}; did you mean {}?", table.display())
            }
            _ => cause,
        })?;
        let found = if is_table(&root)? { vec![Ok(root.clone())] } else { tables_below(&root)? };
        ensure!(!found.is_empty(), "{root}: is no Lance table and holds none: no folder has `_versions`");
        Ok(found)
    };
    find().unwrap_or_else(|cause| vec![Err((remote::bare_url(&given.to_string_lossy()), cause))])
}

fn tables_below(folder: &Location) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for entry in folder.folders()? {
        // One that has lost its `_versions` must be reported, not passed over.
        let is_named_so = entry.path().extension().is_some_and(|extension| extension == "lance");
        let look = || match is_table(&entry)? {
            false if is_only_declared(&entry) => Ok(Vec::new()),
            false if !is_named_so => tables_below(&entry),
            _ => Ok(vec![Ok(entry.clone())]),
        };
        found.extend(look().unwrap_or_else(|cause| vec![Err((entry.to_string(), cause))]));
        entry.take_failed_reads();
    }
    Ok(found)
}

/// A namespace keeps the name of a table that is yet to be written by a folder with one file.
fn is_only_declared(folder: &Location) -> bool {
    folder.join(RESERVED).is(Kind::File) && folder.list().is_ok_and(|entries| entries.len() == 1)
}

/// A version that someone has named, and that no cleanup takes.
#[derive(Clone)]
pub struct Tag {
    pub name: String,
    pub version: u64,
    /// The folder of the table, or of the branch that has the version.
    pub table: Location,
}

pub fn tags(table: &Location) -> Result<Vec<Tag>> {
    let tag = |(name, file): (String, Location)| {
        let read = || {
            let fields: Value = serde_json::from_slice(&BoundedFile::open(&file)?.read_all()?)?;
            let table = fields["branch"].as_str().map_or(Ok(table.clone()), |name| table.join("tree").inside(name))?;
            anyhow::Ok(Tag { name, version: fields["version"].as_u64().context("it names no version")?, table })
        };
        read().with_context(|| file.to_string())
    };
    references(table, "tags")?.into_iter().map(tag).collect()
}

/// The folders of a table's branches. Each has versions of its own.
pub fn branches(table: &Location) -> Result<Vec<Location>> {
    references(table, "branches")?.iter().map(|(name, _)| table.join("tree").inside(name)).collect()
}

/// Each with its name.
fn references(table: &Location, kind: &str) -> Result<Vec<(String, Location)>> {
    let files = match table.join("_refs").join(kind).list() {
        Err(cause) if is_missing(&cause) => Vec::new(),
        listed => listed?,
    };
    let name =
        |file: &Location| Some(percent_decode_str(file.name().strip_suffix(".json")?).decode_utf8_lossy().into());
    Ok(files.into_iter().filter_map(|file| Some((name(&file)?, file))).collect())
}

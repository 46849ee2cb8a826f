//! From what a user typed to the folders of tables.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{Kind, Location};

/// The folder that a path or a `file://` URI names.
pub fn folder(given: &Path) -> Result<Location> {
    let uri = given.to_str().and_then(|text| text.split_once("://")).filter(|_| Location::local(given).kind().is_err());
    ensure!(
        uri.is_none_or(|(scheme, _)| scheme == "file"),
        "{}: only local folders are read. Copy the table's `_versions`, `_transactions`, `_indices` and `_deletions` \
         into one folder, and give that. Only --deep needs `data` too",
        given.display()
    );
    let folder = Location::local(uri.map_or(given, |(_, rest)| Path::new(rest)));
    ensure!(folder.kind()? == Kind::Folder, "{folder}: is a file; give the table's folder, which holds `_versions`");
    Ok(folder)
}

pub fn is_table(folder: &Location) -> bool {
    folder.join("_versions").is(Kind::Folder)
}

/// The table at `root`, or all tables below it, in the order of their names.
pub fn tables(root: &Location) -> Result<Vec<Location>> {
    let found = if is_table(root) { vec![root.clone()] } else { tables_below(root)? };
    ensure!(!found.is_empty(), "{root}: is no Lance table and holds none: no folder has `_versions`");
    Ok(found)
}

fn tables_below(folder: &Location) -> Result<Vec<Location>> {
    let mut found = Vec::new();
    for entry in folder.list()? {
        // One that has lost its `_versions` must be reported, not passed over.
        let is_named_so = entry.path().extension().is_some_and(|extension| extension == "lance");
        match entry.kind()? {
            Kind::Folder if is_named_so || is_table(&entry) => found.push(entry),
            Kind::Folder => found.extend(tables_below(&entry)?),
            Kind::File => {}
        }
    }
    Ok(found)
}

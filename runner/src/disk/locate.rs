//! From what a user typed to the folders of tables.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

/// The folder that a path or a `file://` URI names.
pub fn local(given: &Path) -> Result<PathBuf> {
    let uri = given.to_str().and_then(|text| text.split_once("://")).filter(|_| !given.exists());
    let path = uri.map_or(given, |(_, rest)| Path::new(rest));
    ensure!(
        uri.is_none_or(|(scheme, _)| scheme == "file"),
        "{}: only local folders are read. Copy the table's `_versions`, `_transactions`, `_indices` and `_deletions` \
         into one folder, and give that. Only --deep needs `data` too",
        given.display()
    );
    let metadata = path.metadata().with_context(|| path.display().to_string())?;
    ensure!(metadata.is_dir(), "{}: is a file; give the table's folder, which holds `_versions`", path.display());
    Ok(path.to_owned())
}

/// The table at `given`, or all tables below it, in the order of their names.
pub fn tables(given: &Path) -> Result<Vec<PathBuf>> {
    let root = local(given)?;
    let mut found = Vec::new();
    let mut walk = WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry?;
        let is_named_so = entry.depth() > 0 && entry.path().extension().is_some_and(|extension| extension == "lance");
        // One that has lost its `_versions` must be reported, not passed over.
        if entry.file_type().is_dir() && (is_named_so || entry.path().join("_versions").is_dir()) {
            found.push(entry.into_path());
            walk.skip_current_dir();
        }
    }
    ensure!(!found.is_empty(), "{}: is no Lance table and holds none: no folder has `_versions`", root.display());
    Ok(found)
}

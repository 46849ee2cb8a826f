//! Missing and truncated index files.

use anyhow::{Context, Result, ensure};
use conformance_spec::model::DetailsType;
use table_files::{Location, footer::LanceFile};

use crate::{CheckId, finding::Finding, subject::Subject, table::Segment};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    let check = |segment: &Segment| match segment.metadata.files.as_slice() {
        [] if segment.covered().is_some_and(|ids| ids.is_empty()) => Ok(()),
        [] => check_unlisted(&segment.folder, segment.storage),
        _ => check_listed(&segment.folder, segment),
    };
    let damaged = Vec::from_iter(subject.index.segments.iter().filter_map(|it| Some((it.label(), check(it).err()?))));
    if let Some((label, cause)) = damaged.first() {
        let message = format!("Segment {label} has a missing or damaged file, so queries that use it fail: {cause:#}.");
        let finding = Finding::error(CheckId::DamagedFile, "QRY-1", message);
        findings.push(Finding { files: Some(damaged.len() as u64), ..finding });
    }
    Ok(())
}

fn check_listed(folder: &Location, segment: &Segment) -> Result<()> {
    let paths = segment.metadata.files.iter().map(|file| folder.inside(&file.path)).collect::<Result<Vec<_>>>()?;
    Location::prefetch(&paths);
    for (file, path) in segment.metadata.files.iter().zip(&paths) {
        let size = path.open().with_context(|| path.to_string())?.size;
        let listed = file.size_bytes;
        ensure!(listed == 0 || size == listed, "{}: has {size} bytes, and the manifest says {listed}", path);
        check_footer(path)?;
    }
    Ok(())
}

/// Older manifests list no files, so the type says which to expect.
fn check_unlisted(folder: &Location, storage: Option<DetailsType>) -> Result<()> {
    let paths = folder.list()?;
    ensure!(!paths.is_empty(), "{}: is empty", folder);
    Location::prefetch(&paths);
    paths.iter().try_for_each(check_footer)?;
    let endings: &[&str] = match storage {
        // Only the legacy layout has everything in one file.
        Some(DetailsType::Vector) if LanceFile::open(&folder.join("index.idx"))?.is_some() => &["auxiliary.idx"],
        other => other.map_or(&[], |storage| storage.traits().files),
    };
    let count = |ending: &str| paths.iter().filter(|path| path.name().ends_with(ending)).count();
    // A full-text index has all three files for each of its parts, and may have no part.
    let is_in_parts = storage == Some(DetailsType::Inverted);
    let parts = endings.iter().map(|ending| count(ending)).max().filter(|_| is_in_parts).unwrap_or(1);
    for ending in endings {
        ensure!(count(ending) >= parts, "{}: lacks a `{ending}`", folder);
    }
    Ok(())
}

fn check_footer(path: &Location) -> Result<()> {
    if path.path().extension().is_some_and(|extension| extension == "lance" || extension == "idx") {
        LanceFile::open(path)?;
    }
    Ok(())
}

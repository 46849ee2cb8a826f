//! Missing and truncated index files.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use conformance_spec::IndexType;

use super::Subject;
use crate::{
    audit::{finding::Finding, table::Segment},
    disk::{bounded, footer},
};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    for segment in &subject.index.segments {
        let label = segment.label();
        let Some(folder) = &segment.folder else {
            let finding = Finding::unchecked(
                "files-elsewhere",
                "QRY-1",
                &format!("the files of segment {label}"),
                "they lie under another table's root",
            );
            findings.push(finding.mended_by("# audit the table that this one was cloned or branched from"));
            continue;
        };
        let is_untrained = segment.covered().is_some_and(|ids| ids.is_empty());
        let outcome = match segment.metadata.files.as_slice() {
            [] if is_untrained => Ok(()),
            [] => check_unlisted(folder, segment.storage),
            _ => check_listed(folder, segment),
        };
        if let Err(cause) = outcome {
            let message =
                format!("Segment {label} has a missing or damaged file, so queries that use it fail: {cause:#}.");
            findings.push(Finding::error("damaged-file", "QRY-1", message));
        }
    }
    Ok(())
}

fn check_listed(folder: &Path, segment: &Segment) -> Result<()> {
    for file in &segment.metadata.files {
        let path = bounded::inside(folder, &file.path)?;
        let size = fs::metadata(&path).with_context(|| path.display().to_string())?.len();
        let listed = file.size_bytes;
        ensure!(listed == 0 || size == listed, "{}: has {size} bytes, and the manifest says {listed}", path.display());
        check_footer(&path)?;
    }
    Ok(())
}

/// Older manifests list no files, so the type says which to expect.
fn check_unlisted(folder: &Path, storage: Option<IndexType>) -> Result<()> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let paths: Vec<_> = entries.with_context(|| folder.display().to_string())?;
    ensure!(!paths.is_empty(), "{}: is empty", folder.display());
    paths.iter().map(AsRef::as_ref).try_for_each(check_footer)?;
    let endings: &[&str] = match storage {
        Some(IndexType::Btree) => &["page_lookup.lance", "page_data.lance"],
        Some(IndexType::Bitmap | IndexType::LabelList) => &["bitmap_page_lookup.lance"],
        Some(IndexType::Ngram) => &["ngram_postings.lance"],
        Some(IndexType::Zonemap) => &["zonemap.lance"],
        Some(IndexType::Bloomfilter) => &["bloomfilter.lance"],
        Some(IndexType::Inverted) => &["tokens.lance", "invert.lance", "docs.lance"],
        Some(IndexType::IvfFlat) if footer::schema(&folder.join("index.idx"))?.is_some() => &["auxiliary.idx"],
        _ => &[],
    };
    let count = |ending: &str| paths.iter().filter(|path| path.to_string_lossy().ends_with(ending)).count();
    // A full-text index has all three files for each of its parts, and may have no part.
    let is_in_parts = storage == Some(IndexType::Inverted);
    let parts = endings.iter().map(|ending| count(ending)).max().filter(|_| is_in_parts).unwrap_or(1);
    for ending in endings {
        ensure!(count(ending) >= parts, "{}: lacks a `{ending}`", folder.display());
    }
    Ok(())
}

fn check_footer(path: &Path) -> Result<()> {
    if path.extension().is_some_and(|extension| extension == "lance" || extension == "idx") {
        footer::schema(path)?;
    }
    Ok(())
}

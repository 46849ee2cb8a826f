//! Manifest files: which versions a table has, and what one of them says.

use std::{collections::BTreeMap, ffi::OsStr};

use anyhow::{Context, Result, ensure};
use conformance_spec::wire::table::{IndexMetadata, IndexSection, Manifest, ManifestOutline, Transaction};
use prost::Message;

use crate::{
    Kind, Listing, Location,
    bounded::{BoundedFile, MAGIC},
};

/// An offset of 8 bytes, two version numbers of 2 bytes, and the magic.
pub const FOOTER_BYTES: usize = 16;

/// In `reader_feature_flags`.
pub const STABLE_ROW_IDS_FLAG: u64 = 1 << 1;

/// What one request lists.
const LISTED_VERSIONS: usize = 1000;

/// The version that the last writer noted as the newest. It may be stale, but it did exist.
pub fn hinted_version(table: &Location) -> Option<u64> {
    let hint = BoundedFile::open(&table.join("_versions").join("latest_version_hint.json")).ok()?.read_all().ok()?;
    serde_json::from_slice::<serde_json::Value>(&hint).ok()?["version"].as_u64()
}

/// The manifest file of each version, or on a remote store of the newest ones.
pub fn versions(table: &Location) -> Result<BTreeMap<u64, Location>> {
    manifests(table).map(BTreeMap::from_iter)
}

/// The manifest of a version, which may be older than all that were `listed`.
pub fn of_version(table: &Location, listed: &BTreeMap<u64, Location>, version: u64) -> Option<Location> {
    let unlisted = || {
        Some(table.join("_versions").join(format!("{:020}.manifest", u64::MAX - version)))
            .filter(|it| it.is(Kind::File))
    };
    listed.get(&version).cloned().or_else(unlisted)
}

/// Whether the name of a manifest has 20 digits, which count down.
pub fn counts_down(name: &OsStr) -> bool {
    name.to_string_lossy().find(".manifest") == Some(u64::MAX.to_string().len())
}

/// The same as they are listed. A version can have a file by each of the two ways of naming them.
pub fn manifests(table: &Location) -> Result<Vec<(u64, Location)>> {
    committed(table, LISTED_VERSIONS)
}

/// The manifest file of every version, however many there are.
pub fn all_versions(table: &Location) -> Result<BTreeMap<u64, Location>> {
    committed(table, usize::MAX).map(BTreeMap::from_iter)
}

/// A version that has a manifest, and that the table's commit store does not know.
pub fn uncommitted(table: &Location) -> Result<Option<u64>> {
    let Some(listed) = table.commit_table().map(|_| listed(table, LISTED_VERSIONS)).transpose()? else {
        return Ok(None);
    };
    // A writer commits before its manifest gets its name, so the store is asked second.
    let newest = table.newest_commit()?.map(|(version, _)| version);
    Ok(listed.into_iter().map(|(version, _)| version).filter(|&it| newest.is_some_and(|newest| it > newest)).max())
}

fn committed(table: &Location, enough: usize) -> Result<Vec<(u64, Location)>> {
    let mut found = listed(table, enough)?;
    if let Some((newest, manifest)) = table.newest_commit()? {
        found.retain(|(version, _)| *version < newest);
        found.push((newest, manifest));
    }
    Ok(found)
}

fn listed(table: &Location, enough: usize) -> Result<Vec<(u64, Location)>> {
    let folder = table.join("_versions");
    let Listing { mut names, is_whole, .. } = folder.first_files(enough)?;
    // Then a store that lists in order gives the newest first.
    if !(is_whole || (names.is_sorted() && names.iter().all(|name| counts_down(name)))) {
        names = folder.first_files(usize::MAX)?.names;
    }
    let mut found = Vec::new();
    for name in names {
        let (path, name) = (folder.join(&name), name.to_string_lossy());
        let stem = name.strip_suffix(".manifest");
        // A detached version starts with `d`, and is no number.
        if let Some((digits, number)) = stem.and_then(|stem| Some((stem.len(), stem.parse::<u64>().ok()?))) {
            found.push((if digits == 20 { u64::MAX - number } else { number }, path));
        }
    }
    Ok(found)
}

pub struct ManifestFile {
    pub path: Location,
    pub bytes: Vec<u8>,
    pub manifest: Manifest,
    pub segments: Vec<IndexMetadata>,
}

impl ManifestFile {
    pub fn latest(table: &Location) -> Result<Self> {
        let newest = versions(table)?.pop_last().with_context(|| format!("{table}: has no manifest"))?;
        Self::read(&newest.1)
    }

    pub fn read(path: &Location) -> Result<Self> {
        let read = || {
            let mut file = BoundedFile::open(path)?;
            // The footer first, so that a large file of something else is not read.
            file.footer(FOOTER_BYTES as u64)?;
            let bytes = file.read_all()?;
            let manifest = Manifest::decode(manifest_bytes(&bytes)?)?;
            let section = manifest.index_section.map(|offset| framed(&bytes, offset)).transpose()?;
            let segments = IndexSection::decode(section.unwrap_or_default())?.indices;
            anyhow::Ok(Self { path: path.to_owned(), bytes, manifest, segments })
        };
        read().with_context(|| path.to_string())
    }
}

/// A version without its fragments. Searches through a table's history read many of these.
pub struct Outline {
    path: Location,
    pub manifest: ManifestOutline,
    pub segments: Vec<IndexMetadata>,
}

impl Outline {
    pub fn read(path: &Location) -> Result<Self> {
        let read = || {
            let mut file = BoundedFile::open(path)?;
            let offset = u64::from_le_bytes(file.footer(FOOTER_BYTES as u64)?[..8].try_into()?);
            let manifest: ManifestOutline = file.framed(offset)?;
            let section = manifest.index_section.map(|offset| file.framed::<IndexSection>(offset)).transpose()?;
            anyhow::Ok(Self { path: path.to_owned(), manifest, segments: section.unwrap_or_default().indices })
        };
        read().with_context(|| path.to_string())
    }

    /// The commit that made this version, unless it is in a file that the table no longer has.
    pub fn transaction(&self, table: &Location) -> Result<Option<Transaction>> {
        let in_manifest = || self.path.to_string();
        if let Some(offset) = self.manifest.transaction_section.or(self.manifest.early_transaction_section) {
            return BoundedFile::open(&self.path)
                .and_then(|mut file| file.framed(offset))
                .map(Some)
                .with_context(in_manifest);
        }
        if self.manifest.transaction_file.is_empty() {
            return Ok(None);
        }
        let path = table.join("_transactions").inside(&self.manifest.transaction_file).with_context(in_manifest)?;
        let read = || anyhow::Ok(Transaction::decode(BoundedFile::open(&path)?.read_all()?.as_slice())?);
        path.is(Kind::File).then(read).transpose().with_context(|| path.to_string())
    }
}

/// The encoded `Manifest` that a file's footer points at.
pub fn manifest_bytes(file: &[u8]) -> Result<&[u8]> {
    let footer = file.last_chunk::<FOOTER_BYTES>().context("the file is too short for a manifest")?;
    ensure!(footer.ends_with(MAGIC), "the file does not end in LANC: it is truncated, or no manifest");
    framed(file, u64::from_le_bytes(footer[..8].try_into()?))
}

/// The message at `offset`, which its length precedes.
pub fn framed(file: &[u8], offset: u64) -> Result<&[u8]> {
    let message = || {
        let (length, rest) = file.get(usize::try_from(offset).ok()?..)?.split_first_chunk()?;
        rest.get(..usize::try_from(u32::from_le_bytes(*length)).ok()?)
    };
    message().with_context(|| format!("the message at offset {offset} runs past the end of the file"))
}

/// The commit that was made on top of a version, as far as a file of its own still tells.
pub fn transaction_after(table: &Location, version: u64) -> Option<Transaction> {
    let mut files = table.join("_transactions").list().ok()?;
    files.retain(|file| file.name().starts_with(&format!("{version}-")));
    let [file] = &files[..] else { return None };
    Transaction::decode(BoundedFile::open(file).ok()?.read_all().ok()?.as_slice()).ok()
}

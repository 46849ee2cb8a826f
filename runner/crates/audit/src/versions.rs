//! Where a segment came from, as far as the versions that are still kept tell.
//!
//! Coverage shrinks and moves while a segment's files stay. So only the version that first lists a segment says which
//! rows it has entries for, and which release wrote them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use anyhow::{Context, Result};
use conformance_spec::wire::table::{IndexMetadata, InvertedIndexDetails, transaction::Operation};
use prost::Message;
use reference_impl::rules::details;
use roaring::RoaringBitmap;
use table_files::{
    Location,
    compactions::{self, Group},
    manifest::{ManifestFile, Outline},
    state::FRAGMENT_REUSE_INDEX,
};

use crate::{
    finding::Evidence,
    releases::{Known, Major},
    table::{self, Fragments, Table, TooManyRequests},
};

/// A table that is optimized after each write has as many generations as versions. Older ones count as not kept.
pub const MAX_GENERATIONS: usize = 256;

/// Each index looks at the same few, and at the version that built it.
const KEPT_OUTLINES: usize = 64;

/// A segment in the oldest kept version that lists it.
pub struct Birth {
    pub version: u64,
    pub metadata: IndexMetadata,
    pub coverage: RoaringBitmap,
    /// Whether this is the version that committed it.
    pub is_commit: bool,
    /// The writer of this version.
    pub writer: Option<Major>,
    pub origin: Origin,
}

/// The segments in a variant are as the version before listed them.
pub enum Origin {
    Built,
    Remapped(Box<IndexMetadata>, Vec<Group>),
    Merged(Vec<IndexMetadata>),
    /// Older releases commit a merge and a rebuild alike.
    MergedOrRebuilt(Vec<IndexMetadata>),
    Unknown,
}

/// A segment whose entries may live on in another, and how sure that is.
pub type Ancestor = (Rc<Birth>, Evidence);

pub struct KeptVersions<'a> {
    table: &'a Table,
    known: &'a Known,
    births: RefCell<BTreeMap<Vec<u8>, Rc<Birth>>>,
    outlines: RefCell<BTreeMap<u64, Rc<Outline>>>,
    /// Only the last, since each can be as large as the table's manifest.
    last_fragments: RefCell<Option<(u64, Rc<Fragments>)>>,
}

impl<'a> KeptVersions<'a> {
    pub fn new(table: &'a Table, known: &'a Known) -> Self {
        Self {
            table,
            known,
            births: RefCell::default(),
            outlines: RefCell::default(),
            last_fragments: RefCell::default(),
        }
    }

    pub fn fragments_at(&self, version: u64) -> Result<Rc<Fragments>> {
        let mut last = self.last_fragments.borrow_mut();
        if let Some((_, fragments)) = last.as_ref().filter(|(kept, _)| *kept == version) {
            return Ok(fragments.clone());
        }
        let path = self.path_of(version)?;
        let fragments = Fragments::new(ManifestFile::read(path)?.manifest.fragments);
        let fragments = Rc::new(fragments.with_context(|| path.to_string())?);
        Ok(last.insert((version, fragments)).1.clone())
    }

    /// `segment` must be listed in version `listed_at`.
    pub fn birth(&self, segment: &IndexMetadata, listed_at: u64) -> Result<Rc<Birth>> {
        let key = segment.uuid.clone().unwrap_or_default().uuid;
        if let Some(birth) = self.births.borrow().get(&key).filter(|birth| birth.version <= listed_at) {
            return Ok(birth.clone());
        }
        let birth = Rc::new(self.find_birth(segment, listed_at)?);
        self.births.borrow_mut().insert(key, birth.clone());
        Ok(birth)
    }

    /// The segment itself, then those that it was remapped or merged from, as far as they can be traced.
    pub fn ancestry(&self, segment: &IndexMetadata) -> Result<Vec<Ancestor>> {
        let mut found = Vec::new();
        let mut waiting = VecDeque::from([(segment.clone(), self.table.version, Evidence::Shown)]);
        while let Some((segment, listed_at, evidence)) = waiting.pop_front() {
            if found.len() == MAX_GENERATIONS {
                break;
            }
            let birth = match self.birth(&segment, listed_at) {
                Err(cause) if cause.is::<TooManyRequests>() => break,
                birth => birth?,
            };
            let (parents, inherited) = match &birth.origin {
                Origin::Built | Origin::Unknown => (&[][..], evidence),
                Origin::Remapped(parent, _) => (std::slice::from_ref(&**parent), evidence),
                Origin::Merged(parents) => (&parents[..], evidence),
                Origin::MergedOrRebuilt(parents) => (&parents[..], Evidence::Suggested),
            };
            waiting.extend(parents.iter().map(|parent| (parent.clone(), birth.version - 1, inherited)));
            found.push((birth, evidence));
        }
        Ok(found)
    }

    fn outline(&self, version: u64) -> Result<Rc<Outline>> {
        let mut outlines = self.outlines.borrow_mut();
        if let Some(outline) = outlines.get(&version) {
            return Ok(outline.clone());
        }
        if outlines.len() == KEPT_OUTLINES {
            outlines.clear();
        }
        let outline = Rc::new(Outline::read(self.path_of(version)?)?);
        Ok(outlines.entry(version).or_insert(outline).clone())
    }

    fn path_of(&self, version: u64) -> Result<&Location> {
        let path = self.table.versions.get(&version).with_context(|| format!("version {version} is not kept"))?;
        self.table.allow(path)?;
        Ok(path)
    }

    fn find_birth(&self, segment: &IndexMetadata, mut listed_at: u64) -> Result<Birth> {
        loop {
            let version = self.first_listing(segment, listed_at)?;
            let outline = self.outline(version)?;
            let transaction = outline.transaction(&self.table.roots.own)?;
            let operation = transaction.as_ref().map(|transaction| transaction.operation.as_ref());
            // A restore lists the segment anew, with coverage that may already have shrunk.
            let restored = match operation {
                Some(Some(Operation::Restore(restore))) => Some(restore.version),
                _ => None,
            };
            if let Some(restored) = restored.filter(|old| *old < version && self.table.versions.contains_key(old)) {
                listed_at = restored;
                continue;
            }
            let metadata = listing(&outline, segment).unwrap_or(segment).clone();
            let before = version.checked_sub(1).filter(|before| self.table.versions.contains_key(before));
            let before = before.map(|before| self.outline(before)).transpose()?;
            let follows_build = version.checked_sub(1) == Some(metadata.dataset_version);
            let mut birth = Birth {
                version,
                coverage: details::decode_coverage(&metadata.fragment_bitmap)?.unwrap_or_default(),
                metadata,
                is_commit: restored.is_none() && (before.is_some() || follows_build),
                writer: table::lance_version(outline.manifest.writer_version.as_ref()).map(|numbers| numbers[0]),
                origin: Origin::Unknown,
            };
            if birth.is_commit {
                birth.origin = self.origin(&birth, &outline, before.as_deref(), operation)?;
            }
            return Ok(birth);
        }
    }

    /// A search by halves. It first tries the version after the one that the segment was built from, which is usual.
    fn first_listing(&self, segment: &IndexMetadata, listed_at: u64) -> Result<u64> {
        let earlier = self.table.versions.range(..listed_at).filter(|(kept, _)| **kept > segment.dataset_version);
        let earlier: Vec<_> = earlier.collect();
        let (mut low, mut high, mut probe) = (0, earlier.len(), 0);
        while low < high {
            if listing(&*self.outline(*earlier[probe].0)?, segment).is_some() {
                high = probe;
            } else {
                low = probe + 1;
            }
            probe = low.midpoint(high);
        }
        Ok(earlier.get(low).map_or(listed_at, |(version, _)| **version))
    }

    /// `operation` is `None` if the transaction is not kept.
    fn origin(
        &self,
        birth: &Birth,
        outline: &Outline,
        before: Option<&Outline>,
        operation: Option<Option<&Operation>>,
    ) -> Result<Origin> {
        let segment = &birth.metadata;
        let tells_merges = birth.writer.is_some_and(|writer| self.known.tell_merges_from_rebuilds.contains(writer));
        let siblings = before.iter().flat_map(|before| &before.segments).filter(|other| other.name == segment.name);
        let (kept, replaced): (Vec<_>, Vec<_>) = siblings.cloned().partition(|other| listing(outline, other).is_some());
        if let Some(Some(Operation::Rewrite(rewrite))) = operation {
            let remap = rewrite.rewritten_indices.iter().find(|remap| remap.new_id == segment.uuid);
            let parent = remap.and_then(|remap| replaced.into_iter().find(|other| other.uuid == remap.old_id));
            let groups = compactions::of_commit(rewrite)?;
            return Ok(parent.map_or(Origin::Unknown, |parent| Origin::Remapped(Box::new(parent), groups)));
        }
        let is_remap_pending = outline.segments.iter().any(|other| other.name == FRAGMENT_REUSE_INDEX);
        let keeps_old_version = replaced.iter().any(|other| other.dataset_version >= segment.dataset_version);
        Ok(match before {
            None if tells_merges && !is_remap_pending => Origin::Built,
            None => Origin::Unknown,
            Some(_) if replaced.is_empty() => Origin::Built,
            // Without its transaction, a merge looks like a remap.
            Some(_) if keeps_old_version && operation.is_none() => Origin::Unknown,
            Some(_) if keeps_old_version => Origin::Merged(replaced),
            // A rebuild replaces all segments, so this may be a deferred remap that is made up for.
            Some(_) if is_remap_pending && !kept.is_empty() => Origin::Unknown,
            Some(_) if tells_merges => Origin::Built,
            Some(_) => Origin::MergedOrRebuilt(replaced),
        })
    }
}

/// The field came in the same release as the new stemmer, so it dates a segment whose history is gone.
pub fn has_old_stems(segment: &IndexMetadata) -> bool {
    let details = segment.index_details.as_ref().map(|any| InvertedIndexDetails::decode(any.value.as_slice()));
    details.and_then(|details| details.ok()?.posting_format_version).is_none()
}

fn listing<'a>(outline: &'a Outline, segment: &IndexMetadata) -> Option<&'a IndexMetadata> {
    outline.segments.iter().find(|listed| listed.uuid == segment.uuid)
}

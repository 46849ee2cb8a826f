//! One version of a table, with its segments decoded and gathered into indexes.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    model::{Any, DataType, DetailsType},
    wire::{
        file::Field,
        table::{
            DataFile, DataFragment, IndexMetadata, Manifest, fragment_reuse_index_details::InlineContent,
            manifest::WriterVersion,
        },
    },
};
use reference_impl::rules::details::{self, Details, JsonDetails};
use roaring::RoaringBitmap;
use table_files::{
    Kind, Location, Roots,
    compactions::{self, Group},
    deletions, footer,
    manifest::{self, ManifestFile},
    state::FRAGMENT_REUSE_INDEX,
};

pub use crate::column::Column;
use crate::releases::{self, Major, Wrapping};

pub const SYSTEM_INDEXES: [&str; 2] = [FRAGMENT_REUSE_INDEX, "__lance_mem_wal"];
/// The older manifests and the deletion files that the checks of history may fetch from a remote store: so many for the
/// table, and so many more for each segment.
const REMOTE_FILES: (usize, usize) = (12, 4);

#[derive(Debug, thiserror::Error)]
#[error("the metadata that would tell takes too many requests")]
pub struct TooManyRequests;

#[derive(Debug, thiserror::Error)]
#[error("a deletion file cannot be read")]
pub struct BadDeletions;

/// The fragments of one version.
pub struct Fragments {
    /// By rising id.
    pub all: Vec<DataFragment>,
    pub ids: RoaringBitmap,
    /// Ids that occur twice, as some old writers left them.
    pub repeated: RoaringBitmap,
}

impl Fragments {
    pub fn new(mut all: Vec<DataFragment>) -> Result<Self> {
        let (mut ids, mut repeated) = (RoaringBitmap::new(), RoaringBitmap::new());
        for fragment in &all {
            let id = u32::try_from(fragment.id).context("a fragment id has over 32 bits")?;
            ensure!(fragment.physical_rows <= u32::MAX.into(), "fragment {id} claims {} rows", fragment.physical_rows);
            if !ids.insert(id) {
                repeated.insert(id);
            }
        }
        all.sort_unstable_by_key(|fragment| fragment.id);
        all.dedup_by_key(|fragment| fragment.id);
        Ok(Self { all, ids, repeated })
    }

    pub fn get(&self, id: u32) -> Option<&DataFragment> {
        self.all.get(self.all.binary_search_by_key(&id.into(), |fragment| fragment.id).ok()?)
    }

    pub fn among<'a>(&'a self, ids: &'a RoaringBitmap) -> impl Iterator<Item = (u32, &'a DataFragment)> {
        // A garbled coverage can hold billions of ids.
        (ids & &self.ids).into_iter().filter_map(|id| Some((id, self.get(id)?)))
    }

    /// The lowest id that is not in use. No fragment below it can have come from a compaction, which retires lower ids.
    pub fn first_gap(&self) -> u32 {
        (0..).zip(&self.ids).find(|(expected, id)| expected != id).map_or(u32::MAX, |(expected, _)| expected)
    }
}

pub struct Table {
    pub roots: Roots,
    pub version: u64,
    /// A later version that the table names as its newest, and does not have.
    pub lost_version: Option<u64>,
    pub has_mixed_names: bool,
    /// The manifest of each version that is kept, up to this one.
    pub versions: BTreeMap<u64, Location>,
    /// Its fragments are moved to `fragments`.
    pub manifest: Manifest,
    pub fragments: Fragments,
    pub indexes: Vec<Index>,
    /// The compactions whose remap is deferred, or why they could not be read.
    pub deferred: Result<Vec<Group>>,
    pub reuse: InlineContent,
    /// Whether that lies in a file under the root of another table.
    pub is_reuse_elsewhere: bool,
    segments: usize,
    fetched: RefCell<BTreeSet<String>>,
}

pub struct Index {
    pub name: String,
    /// That of its first segment in the manifest.
    pub place: usize,
    /// `None` if the schema lacks the field.
    pub column: Option<Column>,
    /// Never empty.
    pub segments: Vec<Segment>,
}

pub struct Segment {
    pub metadata: IndexMetadata,
    pub uuid: String,
    pub folder: Location,
    /// `Ok(None)` in tables from before details existed.
    pub details: Result<Option<Details>, String>,
    /// The type that holds the entries: the target's, under a wrapper.
    pub storage: Option<DetailsType>,
    /// The current fragments that it covers. `Ok(None)` if that is not recorded.
    pub coverage: Result<Option<RoaringBitmap>, String>,
}

impl Table {
    /// Reads `version`, or the newest.
    pub fn open(root: &Location, version: Option<u64>) -> Result<Self> {
        // Before the listing, so that a commit between the two does no harm.
        let hinted = manifest::hinted_version(root);
        let manifests = manifest::manifests(root)?;
        let namings =
            BTreeSet::from_iter(manifests.iter().map(|(_, path)| manifest::counts_down(path.name().as_ref())));
        let mut versions = BTreeMap::from_iter(manifests);
        let kept = versions.keys().next().zip(versions.keys().next_back());
        let (&oldest, &newest) = kept.with_context(|| format!("{}: has no manifest", root))?;
        let version = version.unwrap_or(newest);
        let path = manifest::of_version(root, &versions, version).with_context(|| {
            format!("{}: has no version {version}; the oldest kept is {oldest}, the newest {newest}", root)
        })?;
        versions.retain(|&kept, _| kept < version);
        versions.insert(version, path.clone());
        let ManifestFile { mut manifest, segments, .. } = ManifestFile::read(&path)?;
        let decode = || {
            ensure!(manifest.version == version, "the manifest says that it is version {}", manifest.version);
            let fragments = Fragments::new(std::mem::take(&mut manifest.fragments))?;
            let reuse = segments.iter().find(|segment| segment.name == FRAGMENT_REUSE_INDEX);
            let (roots, mut content) = (Roots::new(root, &manifest), InlineContent::default());
            let deferred = reuse.map_or(Ok(Vec::new()), |reuse| {
                content = compactions::reuse_content(&roots, reuse)?;
                compactions::deferred(&content, reuse.index_version)
            });
            let mut table = Self {
                roots,
                version,
                lost_version: hinted.filter(|&hinted| hinted > newest),
                has_mixed_names: namings.len() > 1,
                versions,
                manifest,
                fragments,
                indexes: Vec::new(),
                deferred,
                reuse: content,
                is_reuse_elsewhere: reuse
                    .is_some_and(|reuse| reuse.base_id.is_some() && compactions::is_in_a_file(reuse)),
                segments: segments.len(),
                fetched: RefCell::default(),
            };
            let mut by_name = BTreeMap::<String, (usize, Vec<Segment>)>::new();
            for (place, metadata) in
                segments.into_iter().filter(|it| !SYSTEM_INDEXES.contains(&it.name.as_str())).enumerate()
            {
                by_name.entry(metadata.name.clone()).or_insert((place, Vec::new())).1.push(table.segment(metadata)?);
            }
            for (name, (place, segments)) in by_name {
                let key = segments.first().and_then(|segment| segment.metadata.fields.first());
                let column = key.and_then(|&id| Column::find(&table.manifest.fields, id));
                table.indexes.push(Index { name, place, column, segments });
            }
            Ok(table)
        };
        decode().with_context(|| path.to_string())
    }

    fn segment(&self, metadata: IndexMetadata) -> Result<Segment> {
        let (uuid, folder) = (footer::uuid_of(&metadata)?, self.roots.segment_folder(&metadata)?);
        for file in &metadata.files {
            folder.inside(&file.path).with_context(|| format!("a file of the index `{}`", metadata.name))?;
        }
        let details = metadata.index_details.clone().map(|any| details::decode(&Any::from(any))).transpose();
        let storage = match &details {
            Ok(Some(details)) => details.innermost().details_type(),
            Ok(None) => self.type_by_files(&metadata, &folder),
            Err(_) => None,
        };
        let coverage = details::decode_coverage(&metadata.fragment_bitmap).map(|stored| {
            stored.map(|stored| compactions::coverage_after(stored, self.deferred_groups()) & &self.fragments.ids)
        });
        Ok(Segment {
            uuid,
            folder,
            details: details.map_err(|cause| cause.to_string()),
            storage,
            coverage: coverage.map_err(|cause| cause.to_string()),
            metadata,
        })
    }

    fn type_by_files(&self, metadata: &IndexMetadata, folder: &Location) -> Option<DetailsType> {
        let is_told =
            |known: &&DetailsType| known.traits().telling_file.is_some_and(|file| folder.join(file).is(Kind::File));
        let &index_type = DetailsType::ALL.iter().find(is_told)?;
        let is_over_lists = |field: &Field| metadata.fields.contains(&field.id) && field.logical_type.ends_with("list");
        // A label list keeps its entries in a bitmap's file.
        let is_label_list = index_type == DetailsType::Bitmap && self.manifest.fields.iter().any(is_over_lists);
        Some(if is_label_list { DetailsType::LabelList } else { index_type })
    }

    /// Counts a file that a check of history is about to read, so that its requests grow only with the segments.
    pub fn allow(&self, file: &Location) -> Result<(), TooManyRequests> {
        let (mut fetched, name) = (self.fetched.borrow_mut(), file.to_string());
        if !file.is_remote() || fetched.contains(&name) {
            return Ok(());
        }
        if fetched.len() >= REMOTE_FILES.0 + REMOTE_FILES.1 * self.segments {
            return Err(TooManyRequests);
        }
        fetched.insert(name);
        Ok(())
    }

    pub fn deleted(&self, fragment: &DataFragment) -> Result<RoaringBitmap> {
        deletions::location(&self.roots, fragment)?.map_or(Ok(()), |file| self.allow(&file))?;
        deletions::read(&self.roots, fragment).context(BadDeletions)
    }

    /// The release that wrote this version, if it is Lance.
    pub fn writer(&self) -> Option<Major> {
        lance_version(self.manifest.writer_version.as_ref()).map(|numbers| numbers[0])
    }

    pub fn data_files(&self) -> impl Iterator<Item = &DataFile> {
        self.fragments.all.iter().flat_map(|fragment| {
            fragment.files.iter().chain(fragment.overlays.iter().filter_map(|overlay| overlay.data_file.as_ref()))
        })
    }

    pub fn deferred_groups(&self) -> &[Group] {
        self.deferred.as_deref().unwrap_or_default()
    }

    pub fn has_stable_row_ids(&self) -> bool {
        self.manifest.reader_feature_flags & table_files::manifest::STABLE_ROW_IDS_FLAG != 0
    }

    /// `None` in tables so old that they record no row counts.
    pub fn live_rows(&self, ids: &RoaringBitmap) -> Result<Option<u64>> {
        let live = |(_, fragment): (u32, &DataFragment)| {
            let deleted = match &fragment.deletion_file {
                Some(file) if file.num_deleted_rows == 0 => self.deleted(fragment)?.len(),
                file => file.as_ref().map_or(0, |file| file.num_deleted_rows),
            };
            Ok((fragment.physical_rows > 0).then(|| fragment.physical_rows.saturating_sub(deleted)))
        };
        self.fragments.among(ids).map(live).sum()
    }
}

/// The numbers of a writer's version, if it is Lance. Writers too old to name themselves give `[0]`.
pub fn lance_version(writer: Option<&WriterVersion>) -> Option<Vec<u32>> {
    match writer {
        None => Some(vec![0]),
        Some(writer) if writer.library == "lance" => {
            Some(releases::numbers_of(&writer.version)).filter(|numbers| !numbers.is_empty())
        }
        Some(_) => None,
    }
}

impl Index {
    /// One for each segment, empty where it is not known.
    pub fn coverages(&self) -> Vec<RoaringBitmap> {
        self.segments.iter().map(|segment| segment.covered().cloned().unwrap_or_default()).collect()
    }
}

impl Segment {
    /// The start of the uuid, which is enough to find the folder.
    pub fn label(&self) -> &str {
        &self.uuid[..8]
    }

    pub fn version(&self) -> i32 {
        self.metadata.index_version.unwrap_or(0)
    }

    pub fn covered(&self) -> Option<&RoaringBitmap> {
        self.coverage.as_ref().ok()?.as_ref()
    }

    pub fn decoded(&self) -> Option<&Details> {
        self.details.as_ref().ok()?.as_ref()
    }

    pub fn json(&self) -> Option<&JsonDetails> {
        match self.decoded()? {
            Details::Json(json) => Some(json),
            _ => None,
        }
    }

    pub fn wrapping(&self) -> Wrapping {
        if self.json().is_some() { Wrapping::Json } else { Wrapping::Bare }
    }

    /// That of its files, or else the one that its details record.
    pub fn told_type(&self) -> Option<DataType> {
        self.type_in_files().or_else(|| details::recorded_type(self.json()?.target_data_type).ok()?)
    }

    /// REC-2: the type in the target's files. A file that cannot be read gives none; the check of files reports it.
    pub fn type_in_files(&self) -> Option<DataType> {
        self.storage.filter(|&storage| reference_impl::rules::recovery::target_answers(storage))?;
        footer::trained_type(&self.folder).ok()?
    }
}

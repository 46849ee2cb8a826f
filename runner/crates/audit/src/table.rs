//! One version of a table, with its segments decoded and gathered into indexes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    model::{Any, DataType, DetailsType},
    wire::{
        file::Field,
        table::{DataFragment, IndexMetadata, Manifest, manifest::WriterVersion},
    },
};
use reference_impl::rules::details::{self, Details, JsonDetails};
use roaring::RoaringBitmap;
use table_files::{
    Kind, Location,
    compactions::{self, Group},
    deletions, footer,
    manifest::{self, ManifestFile},
    state::FRAGMENT_REUSE_INDEX,
};

use crate::releases::{self, Wrapping};

const SYSTEM_INDEX_PREFIX: &str = "__lance_";

/// The fragments of one version.
pub struct Fragments {
    pub by_id: BTreeMap<u32, DataFragment>,
    pub ids: RoaringBitmap,
    /// Ids that occur twice, as some old writers left them.
    pub repeated: RoaringBitmap,
}

impl Fragments {
    pub fn new(fragments: Vec<DataFragment>) -> Result<Self> {
        let (mut pairs, mut ids, mut repeated) = (Vec::new(), RoaringBitmap::new(), RoaringBitmap::new());
        for fragment in fragments {
            let id = u32::try_from(fragment.id).context("a fragment id has over 32 bits")?;
            ensure!(fragment.physical_rows <= u32::MAX.into(), "fragment {id} claims {} rows", fragment.physical_rows);
            if !ids.insert(id) {
                repeated.insert(id);
            }
            pairs.push((id, fragment));
        }
        Ok(Self { by_id: pairs.into_iter().collect(), ids, repeated })
    }

    pub fn among<'a>(&'a self, ids: &'a RoaringBitmap) -> impl Iterator<Item = (u32, &'a DataFragment)> {
        // A garbled coverage can hold billions of ids.
        (ids & &self.ids).into_iter().filter_map(|id| Some((id, self.by_id.get(&id)?)))
    }

    /// The lowest id that is not in use. No fragment below it can have come from a compaction, which retires lower ids.
    pub fn first_gap(&self) -> u32 {
        (0..).zip(&self.ids).find(|(expected, id)| expected != id).map_or(u32::MAX, |(expected, _)| expected)
    }
}

pub struct Table {
    pub root: Location,
    pub version: u64,
    /// The manifest of each version that is kept, up to this one.
    pub versions: BTreeMap<u64, Location>,
    /// Its fragments are moved to `fragments`.
    pub manifest: Manifest,
    pub fragments: Fragments,
    pub indexes: Vec<Index>,
    /// The compactions whose remap is deferred, or why they could not be read.
    pub deferred: Result<Vec<Group>>,
}

pub struct Index {
    pub name: String,
    /// `None` if the schema lacks the field.
    pub column: Option<Column>,
    /// Never empty.
    pub segments: Vec<Segment>,
}

pub struct Column {
    /// The names from the top-level column down to the field.
    pub path: Vec<String>,
    pub field: Field,
    /// The ids of the field and of all below it.
    pub field_ids: Vec<i32>,
}

pub struct Segment {
    pub metadata: IndexMetadata,
    pub uuid: String,
    /// `None` if the files lie under another table's root.
    pub folder: Option<Location>,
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
        let mut versions = manifest::versions(root)?;
        let kept = versions.keys().next().zip(versions.keys().next_back());
        let (&oldest, &newest) = kept.with_context(|| format!("{}: has no manifest", root))?;
        let version = version.unwrap_or(newest);
        let path = versions.get(&version).cloned().with_context(|| {
            format!("{}: has no version {version}; the oldest kept is {oldest}, the newest {newest}", root)
        })?;
        versions.retain(|&kept, _| kept <= version);
        let ManifestFile { mut manifest, segments, .. } = ManifestFile::read(&path)?;
        let decode = || {
            ensure!(manifest.version == version, "the manifest says that it is version {}", manifest.version);
            let fragments = Fragments::new(std::mem::take(&mut manifest.fragments))?;
            let reuse = segments.iter().find(|segment| segment.name == FRAGMENT_REUSE_INDEX);
            let deferred = reuse.map_or(Ok(Vec::new()), |reuse| compactions::deferred(root, reuse));
            let mut table =
                Self { root: root.to_owned(), version, versions, manifest, fragments, indexes: Vec::new(), deferred };
            let mut by_name = BTreeMap::<String, Vec<Segment>>::new();
            for metadata in segments.into_iter().filter(|segment| !segment.name.starts_with(SYSTEM_INDEX_PREFIX)) {
                by_name.entry(metadata.name.clone()).or_default().push(table.segment(metadata)?);
            }
            for (name, segments) in by_name {
                let key = segments.first().and_then(|segment| segment.metadata.fields.first());
                let column = key.and_then(|&id| Column::find(&table.manifest.fields, id));
                table.indexes.push(Index { name, column, segments });
            }
            Ok(table)
        };
        decode().with_context(|| path.to_string())
    }

    fn segment(&self, metadata: IndexMetadata) -> Result<Segment> {
        let (uuid, folder) = (footer::uuid_of(&metadata)?, footer::folder_of(&self.root, &metadata)?);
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
            folder: metadata.base_id.is_none().then_some(folder),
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
                Some(file) if file.num_deleted_rows == 0 => deletions::read(&self.root, fragment)?.len(),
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

impl Column {
    fn find(schema: &[Field], id: i32) -> Option<Self> {
        // Parents come before their children, so a garbled schema cannot make these loops endless.
        let position = schema.iter().position(|field| field.id == id)?;
        let field = schema[position].clone();
        let (mut path, mut parent) = (vec![field.name.clone()], field.parent_id);
        for above in schema[..position].iter().rev() {
            if above.id == parent {
                path.insert(0, above.name.clone());
                parent = above.parent_id;
            }
        }
        let mut field_ids = vec![id];
        for below in &schema[position + 1..] {
            if field_ids.contains(&below.parent_id) {
                field_ids.push(below.id);
            }
        }
        Some(Self { path, field, field_ids })
    }

    /// The name as pylance's calls take it.
    pub fn name(&self) -> String {
        let needs_quotes = |part: &str| self.path.len() > 1 && part.contains(['.', '`']);
        let parts = self.path.iter().map(|part| if needs_quotes(part) { quoted(part) } else { part.clone() });
        parts.collect::<Vec<_>>().join(".")
    }

    /// The name in a filter.
    pub fn identifier(&self) -> String {
        self.path.iter().map(|part| quoted(part)).collect::<Vec<_>>().join(".")
    }

    /// The data files of a fragment that hold the column.
    pub fn files_in<'a>(&self, fragment: &'a DataFragment) -> Vec<&'a str> {
        let holding = fragment.files.iter().filter(|file| file.fields.iter().any(|id| self.field_ids.contains(id)));
        holding.map(|file| file.path.as_str()).collect()
    }

    /// Whether the column lies in a file that was added after another lost a field, as a rewrite in place leaves it.
    pub fn looks_rewritten_in(&self, fragment: &DataFragment) -> bool {
        let mut later = fragment.files.iter().skip_while(|file| file.fields.iter().all(|&id| id >= 0)).skip(1);
        later.any(|file| file.fields.iter().any(|id| self.field_ids.contains(id)))
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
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

    /// REC-2: the type in the target's files. A file that cannot be read gives none; the check of files reports it.
    pub fn type_in_files(&self) -> Option<DataType> {
        self.storage.filter(|&storage| reference_impl::rules::recovery::target_answers(storage))?;
        footer::trained_type(self.folder.as_ref()?).ok()?
    }
}

//! What `describe_layout` would answer for a Lance table.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hasher},
};

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    model::{Address, Any, FileLayout, SegmentLayout, TableLayout},
    wire::{
        file::Field,
        index::Ivf,
        table::{
            IndexMetadata,
            fragment_reuse_index_details::{InlineContent, transition::Mapping},
        },
    },
};
use prost::Message;
use roaring::RoaringTreemap;

use crate::{
    Kind, Location, Roots, bounded::BoundedFile, compactions, footer, manifest::ManifestFile, row_sets,
    state::FRAGMENT_REUSE_INDEX,
};

/// A few bytes of a bitmap can stand for more addresses than memory holds. No case has that many rows.
const MAX_ADDRESSES: u64 = 1 << 22;
/// Deeper types would only exhaust the stack, and a schema could make a field its own parent.
const MAX_NESTING: usize = 8;

pub fn read(table: &Location) -> Result<TableLayout> {
    let ManifestFile { manifest, segments, .. } = ManifestFile::latest(table)?;
    let (reader_flags, writer_flags) = (manifest.reader_feature_flags, manifest.writer_feature_flags);
    let mut layout = TableLayout { version: manifest.version, reader_flags, writer_flags, ..Default::default() };
    for segment in &segments {
        if segment.name == FRAGMENT_REUSE_INDEX {
            let moved = compactions::reuse_content(&Roots::new(table, &manifest), segment)
                .and_then(|content| moved_rows(&content));
            layout.reuse = moved.context("the fragment reuse index")?;
        } else {
            layout.segments.push(segment_layout(segment, &manifest.fields)?);
        }
    }
    // Also the folders of segments that were replaced, since older versions of the table still use them.
    let indexes = table.join("_indices");
    for folder in if indexes.is(Kind::Folder) { indexes.list()? } else { Vec::new() } {
        if folder.is(Kind::Folder) {
            layout.folders.insert(format!("_indices/{}", folder.name()), files_below(&folder, "")?);
        }
    }
    Ok(layout)
}

fn segment_layout(segment: &IndexMetadata, schema: &[Field]) -> Result<SegmentLayout> {
    let name = |id: &i32| schema.iter().find(|field| field.id == *id).map(|field| field.name.clone());
    let mut layout = SegmentLayout::default();
    (layout.index, layout.uuid) = (segment.name.clone(), footer::uuid_of(segment)?);
    layout.keys = segment.fields.iter().map(|id| name(id).unwrap_or_else(|| format!("unknown field {id}"))).collect();
    (layout.dataset_version, layout.created_at) = (segment.dataset_version, segment.created_at);
    (layout.version, layout.details) = (segment.index_version, segment.index_details.clone().map(Any::from));
    layout.listed = segment.files.iter().map(|file| (file.path.clone(), file.size_bytes)).collect();
    Ok(layout)
}

/// A transition counts as a version of its own.
fn moved_rows(content: &InlineContent) -> Result<Vec<Vec<Address>>> {
    let versions =
        content.versions.iter().map(|it| it.groups.iter().map(|group| &group.changed_row_addrs).collect::<Vec<_>>());
    let transitions = content.transitions.iter().map(|transition| match &transition.mapping {
        Some(Mapping::OrderedCompaction(ordered)) => vec![&ordered.changed_row_addrs],
        Some(Mapping::StablePartition(_)) | None => Vec::new(),
    });
    let union = |treemaps: Vec<&Vec<u8>>| {
        let mut all = RoaringTreemap::new();
        for bytes in treemaps {
            all |= RoaringTreemap::deserialize_from(bytes.as_slice()).context("its survivors are no treemap")?;
        }
        addresses(&all)
    };
    versions.chain(transitions).map(union).collect()
}

fn addresses(rows: &RoaringTreemap) -> Result<Vec<Address>> {
    ensure!(rows.len() <= MAX_ADDRESSES, "{} addresses are too many to list", rows.len());
    Ok(rows.iter().map(|address| ((address >> 32) as u32, address as u32)).collect())
}

fn files_below(folder: &Location, prefix: &str) -> Result<BTreeMap<String, FileLayout>> {
    let mut files = BTreeMap::new();
    for entry in folder.list()? {
        let path = format!("{prefix}{}", entry.name());
        match entry.kind()? {
            Kind::Folder => files.extend(files_below(&entry, &format!("{path}/"))?),
            Kind::File => drop(files.insert(path, file_layout(&entry).with_context(|| entry.to_string())?)),
        }
    }
    Ok(files)
}

/// What does not parse is left out. A segment may hold any files, and a case says which of them must parse.
fn file_layout(path: &Location) -> Result<FileLayout> {
    let (mut file, mut layout, mut hasher) = (BoundedFile::open(path)?, FileLayout::default(), DefaultHasher::new());
    let bytes = file.read_all()?;
    hasher.write(&bytes);
    (layout.size, layout.digest) = (bytes.len() as u64, format!("{:016x}", hasher.finish()));
    let Ok(Some(descriptor)) = footer::descriptor(&mut file) else { return Ok(layout) };
    let schema = descriptor.schema.unwrap_or_default();
    let columns = schema.fields.iter().filter(|field| field.parent_id < 0);
    layout.rows = descriptor.length;
    layout.columns = columns.map(|field| format!("{}: {}", field.name, type_name(field, &schema.fields, 0))).collect();
    layout.metadata =
        schema.metadata.into_iter().map(|(key, value)| (key, String::from_utf8_lossy(&value).into_owned())).collect();
    let mut buffer = |key: &str| footer::global_buffer(&mut file, layout.metadata.get(key)?.parse().ok()?).ok();
    let (nulls, ivf) = (buffer("null_bitmap"), buffer("lance:ivf"));
    layout.null_rows = nulls.and_then(|bytes| addresses(&row_sets::decode(&bytes).ok()?).ok());
    let ivf =
        ivf.and_then(|bytes| Ivf::decode(bytes.as_slice()).ok()).filter(|it| it.offsets.len() == it.lengths.len());
    layout.partitions = ivf.map(|ivf| ivf.offsets.into_iter().zip(ivf.lengths).collect());
    Ok(layout)
}

fn type_name(field: &Field, all: &[Field], depth: usize) -> String {
    let item = all.iter().find(|child| child.parent_id == field.id && field.logical_type == "list");
    match item.filter(|_| depth < MAX_NESTING) {
        Some(item) => format!("list<{}>", type_name(item, all, depth + 1)),
        None => field.logical_type.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_its_own_item_has_a_name() {
        let field = Field { logical_type: "list".to_owned(), ..Field::default() };
        assert!(type_name(&field, std::slice::from_ref(&field), 0).starts_with("list<list<"));
    }
}

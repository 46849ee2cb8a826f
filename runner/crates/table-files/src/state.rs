//! What `describe` would answer for a Lance table.

use anyhow::{Context, Result};
use conformance_spec::{
    model::{Any, FragmentState, SegmentState, TableState},
    wire::table::{DataFragment, IndexMetadata},
};
use roaring::RoaringBitmap;

use crate::{Location, footer, manifest::ManifestFile};

/// The system index that holds deferred remaps.
pub const FRAGMENT_REUSE_INDEX: &str = "__lance_frag_reuse";

pub fn read(table: &Location) -> Result<TableState> {
    let file = ManifestFile::latest(table)?;
    let (reuse, segments): (Vec<_>, Vec<_>) =
        file.segments.iter().partition(|segment| segment.name == FRAGMENT_REUSE_INDEX);
    Ok(TableState {
        fragments: file.manifest.fragments.iter().map(fragment_state).collect::<Result<_>>()?,
        segments: segments.into_iter().map(|segment| segment_state(table, segment)).collect::<Result<_>>()?,
        remap_pending: !reuse.is_empty(),
    })
}

fn fragment_state(fragment: &DataFragment) -> Result<FragmentState> {
    let deleted = fragment.deletion_file.as_ref().map_or(0, |file| file.num_deleted_rows);
    Ok(FragmentState { id: fragment.id.try_into()?, live_rows: fragment.physical_rows.saturating_sub(deleted) })
}

fn segment_state(table: &Location, segment: &IndexMetadata) -> Result<SegmentState> {
    let coverage = match segment.fragment_bitmap.as_slice() {
        [] => RoaringBitmap::new(),
        bytes => {
            RoaringBitmap::deserialize_from(bytes).with_context(|| format!("the coverage of `{}`", segment.name))?
        }
    };
    Ok(SegmentState {
        index: segment.name.clone(),
        uuid: footer::uuid_of(segment)?,
        coverage: coverage.iter().collect(),
        version: segment.index_version,
        details: segment.index_details.clone().map(Any::from),
        trained_type: footer::trained_type(&table.join("_indices").join(footer::uuid_of(segment)?))?,
    })
}

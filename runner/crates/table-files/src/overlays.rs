//! Overlays: files with new values for some cells of a fragment.

use anyhow::{Context, Result};
use conformance_spec::wire::table::{DataFile, DataFragment, data_overlay_file::Coverage};
use roaring::RoaringBitmap;

pub struct Overlay<'a> {
    pub file: &'a DataFile,
    /// The file has one value for each, in this order.
    pub offsets: RoaringBitmap,
    pub version: u64,
}

/// Those that hold one of these fields, newest first.
pub fn of_fields<'a>(fragment: &'a DataFragment, field_ids: &[i32]) -> Result<Vec<Overlay<'a>>> {
    let mut found = Vec::new();
    for overlay in &fragment.overlays {
        let Some(file) = &overlay.data_file else { continue };
        let Some(position) = file.fields.iter().position(|id| field_ids.contains(id)) else { continue };
        let bytes = match &overlay.coverage {
            Some(Coverage::SharedOffsetBitmap(bytes)) => Some(bytes),
            Some(Coverage::FieldCoverage(each)) => each.offset_bitmaps.get(position),
            None => None,
        };
        let offsets = bytes.and_then(|bytes| RoaringBitmap::deserialize_from(bytes.as_slice()).ok());
        let offsets =
            offsets.with_context(|| format!("an overlay of fragment {} has no valid offsets", fragment.id))?;
        found.push(Overlay { file, offsets, version: overlay.committed_version });
    }
    found.sort_by_key(|overlay| overlay.version);
    found.reverse();
    Ok(found)
}

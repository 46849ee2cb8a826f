//! Deletion files: the offsets of a fragment's deleted rows.
//!
//! Arrow's own reader allocates whatever length a file declares, and panics on some garbled ones. So the one column is
//! read here, through Arrow's verified metadata.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use arrow_ipc::{Block, CompressionType};
use conformance_spec::wire::table::{DataFragment, deletion_file::DeletionFileType};
use roaring::RoaringBitmap;

use crate::{Location, Roots, bounded::BoundedFile, roots::DELETIONS};

const ARROW_MAGIC: &[u8] = b"ARROW1";
/// Lance changes to a bitmap long before this.
const MAX_ARROW_ROWS: usize = 16 << 20;

pub fn read(roots: &Roots, fragment: &DataFragment) -> Result<RoaringBitmap> {
    let Some(file) = &fragment.deletion_file else { return Ok(RoaringBitmap::new()) };
    let Some(path) = location(roots, fragment)? else {
        let deleted = RoaringBitmap::deserialize_from(file.inline_offsets());
        return deleted.with_context(|| format!("the deletions of fragment {}", fragment.id));
    };
    let read = || {
        let bytes = BoundedFile::open(&path)?.read_all()?;
        match file.file_type() {
            DeletionFileType::ArrowArray => from_arrow(&bytes),
            DeletionFileType::Bitmap => Ok(RoaringBitmap::deserialize_from(bytes.as_slice())?),
        }
    };
    read().with_context(|| path.to_string())
}

/// `None` if the fragment has no deletions, or the manifest holds them.
pub fn location(roots: &Roots, fragment: &DataFragment) -> Result<Option<Location>> {
    let Some(file) = fragment.deletion_file.as_ref().filter(|file| file.inline_offsets.is_none()) else {
        return Ok(None);
    };
    let extension = match DeletionFileType::try_from(file.file_type) {
        Ok(DeletionFileType::ArrowArray) => "arrow",
        Ok(DeletionFileType::Bitmap) => "bin",
        Err(_) => bail!("the deletions of fragment {} have the unknown format {}", fragment.id, file.file_type),
    };
    let name = format!("{}-{}-{}.{extension}", fragment.id, file.read_version, file.id);
    Ok(Some(roots.folder(file.base_id, DELETIONS)?.join(name)))
}

fn from_arrow(file: &[u8]) -> Result<RoaringBitmap> {
    let footer = || {
        let (rest, length) = file.strip_suffix(ARROW_MAGIC)?.split_last_chunk()?;
        rest.get(rest.len().checked_sub(usize::try_from(i32::from_le_bytes(*length)).ok()?)?..)
    };
    let footer = footer().context("the file has no Arrow footer: it is truncated, or no Arrow file")?;
    let footer = arrow_ipc::root_as_footer(footer).ok().context("the Arrow footer is garbled")?;
    let column = footer.schema().and_then(|schema| schema.fields()?.iter().next()?.type_as_int());
    ensure!(column.is_some_and(|column| column.bitWidth() == 32), "the first column is not of 32-bit integers");
    let (mut deleted, mut room) = (RoaringBitmap::new(), MAX_ARROW_ROWS);
    for block in footer.recordBatches().into_iter().flatten() {
        let values = values_of(file, block, room)?;
        room -= values.len() / 4;
        deleted.extend(values.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    }
    Ok(deleted)
}

/// The bytes of the values in one record batch.
fn values_of(file: &[u8], block: &Block, max_rows: usize) -> Result<Vec<u8>> {
    let locate = || {
        let message = slice(file, block.offset(), block.metaDataLength().into())?;
        // The length comes first, after a marker in all but the oldest files.
        let message = message.strip_prefix(&[0xff; 4]).unwrap_or(message).get(4..)?;
        let batch = arrow_ipc::root_as_message(message).ok()?.header_as_record_batch()?;
        let body = slice(file, block.offset().checked_add(block.metaDataLength().into())?, block.bodyLength())?;
        // The first buffer is the validity bitmap.
        let buffer = batch.buffers()?.iter().nth(1)?;
        let rows = usize::try_from(batch.length()).ok().filter(|&rows| rows <= max_rows)?;
        Some((rows * 4, batch.compression().map(|how| how.codec()), slice(body, buffer.offset(), buffer.length())?))
    };
    let (size, codec, stored) = locate().context("a record batch is garbled, or runs past the end of the file")?;
    let source: Box<dyn Read> = match (codec, stored.split_first_chunk()) {
        (None, _) | (_, None) => Box::new(stored),
        (Some(_), Some((length, plain))) if i64::from_le_bytes(*length) == -1 => Box::new(plain),
        (Some(CompressionType::ZSTD), Some((_, packed))) => Box::new(zstd::Decoder::with_buffer(packed)?),
        (Some(other), _) => bail!("the compression {other:?} is not one that Lance writes"),
    };
    let mut values = Vec::new();
    source.take(size as u64).read_to_end(&mut values)?;
    ensure!(values.len() == size, "a record batch holds fewer values than it declares");
    Ok(values)
}

fn slice(bytes: &[u8], start: i64, length: i64) -> Option<&[u8]> {
    bytes.get(usize::try_from(start).ok()?..)?.get(..usize::try_from(length).ok()?)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
    use arrow_ipc::writer::{FileWriter, IpcWriteOptions};
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::seeded;

    fn to_arrow(offsets: &[u32], is_compressed: bool) -> Vec<u8> {
        let column: ArrayRef = Arc::new(UInt32Array::from(offsets.to_vec()));
        let batch = RecordBatch::try_from_iter([("row_id", column)]).unwrap();
        let codec = is_compressed.then_some(CompressionType::ZSTD);
        let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
        let mut writer = FileWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
        writer.write(&batch).unwrap();
        writer.into_inner().unwrap()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn reads_what_arrow_writes(offsets in vec(0..300u32, 0..400), is_compressed: bool) {
            let read = from_arrow(&to_arrow(&offsets, is_compressed)).unwrap();
            prop_assert_eq!(read, offsets.into_iter().collect::<RoaringBitmap>());
        }

        #[test]
        fn a_truncated_file_is_refused(cut: prop::sample::Index) {
            let file = to_arrow(&[5, 1, 9], true);
            prop_assert!(from_arrow(&file[..cut.index(file.len())]).is_err());
        }

        #[test]
        fn a_garbled_file_yields_no_more_than_it_holds(changes in vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
            let mut file = to_arrow(&[7; 200], true);
            for (position, byte) in changes {
                *position.get_mut(&mut file) = byte;
            }
            prop_assert!(from_arrow(&file).map_or(0, |deleted| deleted.len()) <= 200);
        }
    }
}

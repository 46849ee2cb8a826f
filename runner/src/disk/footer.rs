//! The schema at the end of an index file, which tells the type that a segment was trained on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    DataType,
    messages::{
        file::{FileDescriptor, Schema},
        table::IndexMetadata,
    },
};
use prost::Message;

use super::bounded::BoundedFile;

const FOOTER_BYTES: u64 = 40;
/// The end that all layouts share: an offset, two version numbers and the magic.
const SHORT_FOOTER_BYTES: u64 = 16;
const MAX_SCHEMA_BYTES: u64 = 64 << 20;

/// The files that keep a segment's type, and the column that has it (REC-8, REC-9).
const TYPED_COLUMNS: [(&str, &str); 3] =
    [("page_lookup.lance", "min"), ("zonemap.lance", "min"), ("bitmap_page_lookup.lance", "keys")];

/// A segment's uuid, as the name of its folder spells it.
pub fn uuid_of(segment: &IndexMetadata) -> Result<String> {
    let uuid = segment.uuid.as_ref().filter(|uuid| uuid.uuid.len() == 16);
    let hex =
        hex::encode(&uuid.with_context(|| format!("a segment of `{}` has no uuid of 16 bytes", segment.name))?.uuid);
    Ok([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
}

pub fn folder_of(table: &Path, segment: &IndexMetadata) -> Result<PathBuf> {
    Ok(table.join("_indices").join(uuid_of(segment)?))
}

/// `None` if the files keep no type, or one that a JSON index cannot have.
pub fn trained_type(segment_folder: &Path) -> Result<Option<DataType>> {
    let mut present = TYPED_COLUMNS.iter().map(|(file, column)| (segment_folder.join(file), column));
    let Some((path, column)) = present.find(|(path, _)| path.is_file()) else { return Ok(None) };
    let fields = schema(&path)?.unwrap_or_default().fields;
    Ok(fields.iter().find(|field| field.name == *column).and_then(|field| match field.logical_type.as_str() {
        "bool" => Some(DataType::Boolean),
        "int64" => Some(DataType::Int64),
        "double" => Some(DataType::Float64),
        "string" => Some(DataType::Utf8),
        "large_binary" => Some(DataType::LargeBinary),
        _ => None,
    }))
}

/// Fails unless the file ends as a Lance file does. The schema is `None` in the legacy layout, which no JSON index has.
pub fn schema(path: &Path) -> Result<Option<Schema>> {
    let read = || {
        let mut file = BoundedFile::open(path)?;
        if matches!(file.footer(SHORT_FOOTER_BYTES)?[8..12], [0, 0, 0..=2, 0]) {
            return Ok(None);
        }
        let number = |bytes: &[u8]| bytes.try_into().map(u64::from_le_bytes);
        let buffer_table = number(&file.footer(FOOTER_BYTES)?[16..24])?;
        let first_buffer = file.read(buffer_table, 16)?;
        let (position, size) = (number(&first_buffer[..8])?, number(&first_buffer[8..])?);
        ensure!(size <= MAX_SCHEMA_BYTES, "the footer gives the schema a length of {size} bytes");
        Ok(Some(FileDescriptor::decode(file.read(position, size)?.as_slice())?.schema.unwrap_or_default()))
    };
    read().with_context(|| path.display().to_string())
}

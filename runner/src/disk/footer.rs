//! The schema at the end of an index file, which tells the type that a segment was trained on.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    DataType,
    messages::{
        file::{Field, FileDescriptor},
        table::IndexMetadata,
    },
};
use prost::Message;

use super::manifest::MAGIC;

const FOOTER_BYTES: u64 = 40;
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
    let fields = fields(&path).with_context(|| path.display().to_string())?;
    Ok(fields.iter().find(|field| field.name == *column).and_then(|field| match field.logical_type.as_str() {
        "bool" => Some(DataType::Boolean),
        "int64" => Some(DataType::Int64),
        "double" => Some(DataType::Float64),
        "string" => Some(DataType::Utf8),
        "large_binary" => Some(DataType::LargeBinary),
        _ => None,
    }))
}

/// Empty for a file in the legacy layout, which no JSON index has.
fn fields(path: &Path) -> Result<Vec<Field>> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut read = |position: u64, size: u64| {
        let fits = position.checked_add(size).is_some_and(|end| end <= length) && size <= MAX_SCHEMA_BYTES;
        ensure!(fits, "{size} bytes at offset {position} lie past the end of the file");
        let mut bytes = vec![0; usize::try_from(size)?];
        file.seek(SeekFrom::Start(position))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    };
    let number = |bytes: &[u8]| bytes.try_into().map(u64::from_le_bytes);
    let footer = read(length.saturating_sub(FOOTER_BYTES), FOOTER_BYTES)?;
    ensure!(footer.ends_with(MAGIC), "the file does not end in LANC: it is truncated, or no Lance file");
    if matches!(footer[32..36], [0, 0, 0..=2, 0]) {
        return Ok(Vec::new());
    }
    let first_buffer = read(number(&footer[16..24])?, 16)?;
    let descriptor = read(number(&first_buffer[..8])?, number(&first_buffer[8..])?)?;
    Ok(FileDescriptor::decode(descriptor.as_slice())?.schema.unwrap_or_default().fields)
}

//! The end of a Lance file: its schema, which tells the type that a segment was trained on, and its global buffers.

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    model::{DataType, DetailsType},
    wire::{
        file::{FileDescriptor, Schema},
        table::IndexMetadata,
    },
};
use prost::Message;
use uuid::Uuid;

use crate::{Kind, Location, bounded::BoundedFile};

const FOOTER_BYTES: u64 = 40;
/// The end that all layouts share: an offset, two version numbers and the magic.
const SHORT_FOOTER_BYTES: u64 = 16;
const MAX_BUFFER_BYTES: u64 = 512 << 20;

/// A segment's uuid, as the name of its folder spells it.
pub fn uuid_of(segment: &IndexMetadata) -> Result<String> {
    let uuid = segment.uuid.as_ref().and_then(|uuid| Uuid::from_slice(&uuid.uuid).ok());
    Ok(uuid.with_context(|| format!("a segment of `{}` has no uuid of 16 bytes", segment.name))?.to_string())
}

/// `None` if the files keep no type, or one that a JSON index cannot have.
pub fn trained_type(segment_folder: &Location) -> Result<Option<DataType>> {
    let typed_columns = DetailsType::ALL.iter().filter_map(|known| known.traits().typed_column);
    let mut present = typed_columns.map(|(file, column)| (segment_folder.join(file), column));
    let Some((path, column)) = present.find(|(path, _)| path.is(Kind::File)) else { return Ok(None) };
    let fields = LanceFile::open(&path)?.map(|file| file.schema.fields).unwrap_or_default();
    let field = fields.iter().find(|field| field.name == column);
    Ok(field.and_then(|field| DataType::find(|row| row.in_files == field.logical_type)).map(|row| row.data_type))
}

/// A Lance file, with what its end says.
pub struct LanceFile {
    pub path: Location,
    pub schema: Schema,
    pub rows: u64,
    pub file_bytes: u64,
}

impl LanceFile {
    /// `None` in the legacy layout. Fails unless all that the footer points at lies within the file.
    pub fn open(path: &Location) -> Result<Option<Self>> {
        let read = || {
            let mut file = BoundedFile::open(path)?;
            let Some(FileDescriptor { schema, length }) = descriptor(&mut file)? else { return Ok(None) };
            check_columns(&mut file)?;
            let schema = schema.unwrap_or_default();
            anyhow::Ok(Some(Self { path: path.clone(), schema, rows: length, file_bytes: file.length }))
        };
        read().with_context(|| path.to_string())
    }

    pub fn has(&self, column: &str) -> bool {
        self.schema.fields.iter().any(|field| field.name == column)
    }

    /// The value of a key of the schema's metadata.
    pub fn text(&self, key: &str) -> Option<&str> {
        std::str::from_utf8(self.schema.metadata.get(key)?).ok()
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.text(key)?.parse().ok()
    }

    pub fn needed_text(&self, key: &str) -> Result<&str> {
        self.text(key).with_context(|| format!("{}: has no `{key}`", self.path))
    }

    pub fn needed_number(&self, key: &str) -> Result<u64> {
        self.number(key).with_context(|| format!("{}: has no number `{key}`", self.path))
    }

    /// The global buffer whose number is the value of `key`, if there is such a key.
    pub fn buffer(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let read = |number: &str| global_buffer(&mut BoundedFile::open(&self.path)?, number.parse()?);
        self.text(key).map(read).transpose().with_context(|| format!("{}: `{key}`", self.path))
    }

    pub fn numbered_buffer(&self, number: u64) -> Result<Vec<u8>> {
        let read = || global_buffer(&mut BoundedFile::open(&self.path)?, number.try_into()?);
        read().with_context(|| self.path.to_string())
    }
}

/// The footer starts with where the columns' metadata lies, and where the table of its parts does.
fn check_columns(file: &mut BoundedFile) -> Result<()> {
    let footer = file.footer(FOOTER_BYTES)?;
    let numbers = |bytes: &[u8]| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect::<Vec<_>>();
    let (offsets, columns) = (numbers(&footer[..24]), u32::from_le_bytes(footer[28..32].try_into()?));
    ensure!(offsets.is_sorted(), "the footer points past the end of the file");
    let is_within = |part: &[u64]| part[0] >= offsets[0] && part[0].saturating_add(part[1]) <= offsets[1];
    let parts = numbers(&file.read(offsets[1], 16 * u64::from(columns))?);
    ensure!(parts.chunks(2).all(is_within), "the footer puts a column outside the file's metadata");
    Ok(())
}

/// The schema and the number of rows. `None` in the legacy layout.
pub(crate) fn descriptor(file: &mut BoundedFile) -> Result<Option<FileDescriptor>> {
    if matches!(file.footer(SHORT_FOOTER_BYTES)?[8..12], [0, 0, 0..=2, 0]) {
        return Ok(None);
    }
    Ok(Some(FileDescriptor::decode(global_buffer(file, 0)?.as_slice())?))
}

/// Buffer 0 is the descriptor, so those that a schema's metadata names count from 1.
pub(crate) fn global_buffer(file: &mut BoundedFile, index: u32) -> Result<Vec<u8>> {
    let number = |bytes: &[u8]| bytes.try_into().map(u64::from_le_bytes);
    let footer = file.footer(FOOTER_BYTES)?;
    let count = u32::from_le_bytes(footer[24..28].try_into()?);
    ensure!(index == 0 || index < count, "the file has no global buffer {index}");
    let entry = file.read(number(&footer[16..24])?.saturating_add(16 * u64::from(index)), 16)?;
    let (position, size) = (number(&entry[..8])?, number(&entry[8..])?);
    let name = if index == 0 { "the schema" } else { "a global buffer" };
    ensure!(size <= MAX_BUFFER_BYTES, "the footer gives {name} a length of {size} bytes");
    file.read(position, size)
}

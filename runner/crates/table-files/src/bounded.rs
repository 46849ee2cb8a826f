//! Reads that trust no length, offset or path that a table gives.

use anyhow::{Result, ensure};
use prost::Message;

use crate::{Location, Object};

pub const MAGIC: &[u8] = b"LANC";

/// Protobuf's own limit on a message.
const MAX_READ_BYTES: u64 = 2 << 30;

/// A file from which nothing is read, or allocated for, past its end.
pub struct BoundedFile {
    file: Object,
    pub length: u64,
}

impl BoundedFile {
    pub fn open(path: &Location) -> Result<Self> {
        let file = path.open()?;
        Ok(Self { length: file.size, file })
    }

    pub fn read(&mut self, position: u64, size: u64) -> Result<Vec<u8>> {
        let fits = position.checked_add(size).is_some_and(|end| end <= self.length);
        ensure!(fits, "{size} bytes at offset {position} lie past the end of the file");
        ensure!(size <= MAX_READ_BYTES, "{size} bytes are too many for metadata");
        let mut bytes = vec![0; usize::try_from(size)?];
        (self.file.read_at)(position, &mut bytes)?;
        Ok(bytes)
    }

    pub fn read_all(&mut self) -> Result<Vec<u8>> {
        self.read(0, self.length)
    }

    /// The last `size` bytes, which must end in Lance's magic.
    pub fn footer(&mut self, size: u64) -> Result<Vec<u8>> {
        ensure!(self.length >= size, "the file is too short for a footer: it is truncated, or no Lance file");
        let footer = self.read(self.length - size, size)?;
        ensure!(footer.ends_with(MAGIC), "the file does not end in LANC: it is truncated, or no Lance file");
        Ok(footer)
    }

    /// The message at `offset`, which its length precedes.
    pub fn framed<M: Message + Default>(&mut self, offset: u64) -> Result<M> {
        let length = u32::from_le_bytes(self.read(offset, 4)?.as_slice().try_into()?);
        Ok(M::decode(self.read(offset + 4, length.into())?.as_slice())?)
    }
}

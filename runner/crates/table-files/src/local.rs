//! The local disk as a store. No other part of this crate, or of the audit, touches the file system.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::store::{Kind, Location, Object, Store};

struct Disk;

impl Location {
    pub fn local(path: impl Into<PathBuf>) -> Self {
        Self::new(Arc::new(Disk), path)
    }
}

impl Store for Disk {
    fn kind(&self, path: &Path) -> io::Result<Kind> {
        Ok(if fs::metadata(path)?.is_dir() { Kind::Folder } else { Kind::File })
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        // A walk through such a link would never end. A path with `..` may pass through one folder twice by design.
        if folder.is_symlink() && folder.file_name().is_some() {
            let target = folder.canonicalize()?;
            let mut above =
                folder.ancestors().skip(1).take_while(|path| path.file_name().is_some() || *path == Path::new("."));
            if above.any(|path| path.canonicalize().is_ok_and(|path| path == target)) {
                return Err(io::Error::other("it is a link to a folder that holds it"));
            }
        }
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    fn open(&self, path: &Path) -> io::Result<Object> {
        let metadata = fs::metadata(path)?;
        // Opening a pipe would wait for ever.
        if !metadata.is_file() {
            return Err(io::Error::new(io::ErrorKind::IsADirectory, "it is not a regular file"));
        }
        let mut file = File::open(path)?;
        let read_at = move |position, buffer: &mut [u8]| {
            file.seek(SeekFrom::Start(position))?;
            file.read_exact(buffer)
        };
        Ok(Object { size: metadata.len(), read_at: Box::new(read_at) })
    }

    fn uri(&self, path: &Path) -> io::Result<PathBuf> {
        std::path::absolute(path)
    }
}

//! The one interface through which tables are read.

use std::{
    ffi::OsString,
    fmt, io,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};

/// A place that holds tables. It offers no way to write.
pub trait Store: Send + Sync {
    fn kind(&self, path: &Path) -> io::Result<Kind>;

    /// The names in a folder, in any order.
    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>>;

    fn open(&self, path: &Path) -> io::Result<Box<dyn Object>>;

    /// What an engine in another working folder must be given to find `path`.
    fn uri(&self, path: &Path) -> io::Result<PathBuf>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
}

/// An open file.
pub trait Object {
    fn size(&self) -> u64;

    /// Fills `buffer` with the bytes from `position` on.
    fn read_at(&mut self, position: u64, buffer: &mut [u8]) -> io::Result<()>;
}

/// A file or folder in a store. It shows as the user would write it.
#[derive(Clone)]
pub struct Location {
    store: Arc<dyn Store>,
    path: PathBuf,
}

impl Location {
    pub fn new(store: Arc<dyn Store>, path: impl Into<PathBuf>) -> Self {
        Self { store, path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// For a name of our own. One that a table gives goes through [`Self::inside`].
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self::new(self.store.clone(), self.path.join(name))
    }

    /// What lies at `relative`, unless that is outside this folder.
    pub fn inside(&self, relative: &str) -> Result<Self> {
        let descends = Path::new(relative).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(descends && !relative.is_empty(), "the path `{relative}` leaves its folder in the table");
        Ok(self.join(relative))
    }

    pub fn kind(&self) -> Result<Kind> {
        self.store.kind(&self.path).with_context(|| self.to_string())
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.store.kind(&self.path).is_ok_and(|found| found == kind)
    }

    /// What a folder holds, in the order of the names.
    pub fn list(&self) -> Result<Vec<Self>> {
        let mut names = self.store.list(&self.path).with_context(|| self.to_string())?;
        names.sort();
        Ok(names.into_iter().map(|name| self.join(name)).collect())
    }

    pub fn open(&self) -> io::Result<Box<dyn Object>> {
        self.store.open(&self.path)
    }

    pub fn uri(&self) -> Result<PathBuf> {
        self.store.uri(&self.path).with_context(|| self.to_string())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

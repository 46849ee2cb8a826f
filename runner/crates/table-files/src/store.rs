//! The one interface through which tables are read.

use std::{
    ffi::OsString,
    fmt, io,
    path::{Component, Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use anyhow::{Context, Result, ensure};

static IS_INTERRUPTED: OnceLock<fn() -> bool> = OnceLock::new();

/// Once `is_interrupted` says so, every read fails, also one that is under way.
pub fn stop_when(is_interrupted: fn() -> bool) {
    IS_INTERRUPTED.get_or_init(|| is_interrupted);
}

pub(crate) fn unless_interrupted() -> io::Result<()> {
    if IS_INTERRUPTED.get().is_some_and(|is_so| is_so()) { Err(io::Error::other("interrupted")) } else { Ok(()) }
}

/// A place that holds tables. It offers no way to write.
///
/// An error of a kind that [`is_absence`] names says that nothing is there. Any other says nothing about the table.
pub trait Store: Send + Sync {
    fn kind(&self, path: &Path) -> io::Result<Kind>;

    /// The names in a folder, in any order.
    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>>;

    fn open(&self, path: &Path) -> io::Result<Object>;

    /// What an engine in another working folder must be given to find `path`.
    fn uri(&self, path: &Path) -> io::Result<PathBuf>;

    /// The DynamoDB table in which writers commit, if they do.
    fn commit_table(&self) -> Option<&str> {
        None
    }

    /// The newest version of a table that is committed there, with its manifest.
    fn newest_commit(&self, _table: &Path) -> io::Result<Option<(u64, PathBuf)>> {
        Ok(None)
    }

    /// Whether each call is a request. Such a store has cheaper ways to do what follows.
    fn is_remote(&self) -> bool {
        false
    }

    fn is(&self, path: &Path, kind: Kind) -> io::Result<bool> {
        Ok(self.kind(path)? == kind)
    }

    /// The names in a folder, but for those that are known to be files.
    fn folders(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let mut names = self.list(folder)?;
        names.retain(|name| !matches!(self.kind(&folder.join(name)), Ok(Kind::File)));
        Ok(names)
    }

    /// The files in a folder, or at least `_enough` of them.
    fn first_files(&self, folder: &Path, _enough: usize) -> io::Result<Listing> {
        Ok(Listing { names: self.list(folder)?, sizes: Vec::new(), is_whole: true })
    }

    /// Says that these files are about to be opened.
    fn prefetch(&self, _paths: &[&Path]) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
}

pub struct Listing {
    /// In the store's order.
    pub names: Vec<OsString>,
    /// One for each name, if the store gives them with the names.
    pub sizes: Vec<u64>,
    pub is_whole: bool,
}

/// An open file.
pub struct Object {
    pub size: u64,
    pub read_at: Box<ReadAt>,
}

/// Fills a buffer with the bytes from a position on.
type ReadAt = dyn FnMut(u64, &mut [u8]) -> io::Result<()>;

fn is_absence(error: &io::Error) -> bool {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | IsADirectory)
}

/// Whether the cause of an error is that a file or folder is not there.
pub fn is_missing(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(is_absence)
}

/// A file or folder in a store. It shows as the user would write it.
#[derive(Clone)]
pub struct Location {
    store: Arc<dyn Store>,
    path: PathBuf,
    /// Shared by all locations that are reached from one.
    failed_reads: Arc<Mutex<Vec<String>>>,
}

impl Location {
    pub fn new(store: Arc<dyn Store>, path: impl Into<PathBuf>) -> Self {
        Self { store, path: path.into(), failed_reads: Arc::default() }
    }

    /// The same place, whose failed reads are counted apart from those of others.
    pub fn apart(&self) -> Self {
        Self::new(self.store.clone(), &self.path)
    }

    /// `other`, with its failed reads counted among this one's.
    pub(crate) fn reaching(&self, other: Self) -> Self {
        Self { failed_reads: self.failed_reads.clone(), ..other }
    }

    /// The reads that were refused or broke off since this was last asked, here or at a location reached from here.
    /// Whatever was concluded meanwhile may rest on one of them.
    pub fn take_failed_reads(&self) -> Vec<String> {
        std::mem::take(&mut self.failed_reads.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn has_failed_reads(&self) -> bool {
        !self.failed_reads.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    pub fn note_failed_read(&self, cause: impl fmt::Display) {
        self.failed_reads.lock().unwrap_or_else(PoisonError::into_inner).push(format!("{self}: {cause}"));
    }

    fn watch<T>(&self, read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        // Each request to a store that has stalled would be waited for anew.
        if self.is_remote() && self.has_failed_reads() {
            return Err(io::Error::other("an earlier read has failed"));
        }
        let outcome = unless_interrupted().and_then(|()| read());
        if let Some(cause) = outcome.as_ref().err().filter(|cause| !is_absence(cause)) {
            self.note_failed_read(cause);
        }
        outcome
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_remote(&self) -> bool {
        self.store.is_remote()
    }

    /// For a name of our own. One that a table gives goes through [`Self::inside`].
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self { store: self.store.clone(), path: self.path.join(name), failed_reads: self.failed_reads.clone() }
    }

    /// What lies at `relative`, unless that is outside this folder.
    pub fn inside(&self, relative: &str) -> Result<Self> {
        let descends = Path::new(relative).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(descends && !relative.is_empty(), "the path `{relative}` leaves its folder in the table");
        Ok(self.join(relative))
    }

    pub fn kind(&self) -> Result<Kind> {
        self.watch(|| self.store.kind(&self.path)).with_context(|| self.to_string())
    }

    pub fn is(&self, kind: Kind) -> bool {
        self.watch(|| self.store.is(&self.path, kind)).unwrap_or(false)
    }

    /// What a folder holds, in the order of the names.
    pub fn list(&self) -> Result<Vec<Self>> {
        self.sorted(|| self.store.list(&self.path))
    }

    /// The same without the files. What cannot be looked at stays in.
    pub fn folders(&self) -> Result<Vec<Self>> {
        self.sorted(|| self.store.folders(&self.path))
    }

    fn sorted(&self, names: impl FnOnce() -> io::Result<Vec<OsString>>) -> Result<Vec<Self>> {
        let mut names = self.watch(names).with_context(|| self.to_string())?;
        names.sort();
        Ok(names.into_iter().map(|name| self.join(name)).collect())
    }

    /// A remote store stops after `enough` names.
    pub fn first_files(&self, enough: usize) -> Result<Listing> {
        self.watch(|| self.store.first_files(&self.path, enough)).with_context(|| self.to_string())
    }

    pub fn open(&self) -> io::Result<Object> {
        let (Object { size, mut read_at }, location) = (self.watch(|| self.store.open(&self.path))?, self.clone());
        Ok(Object { size, read_at: Box::new(move |position, buffer| location.watch(|| read_at(position, buffer))) })
    }

    /// Lets remote stores fetch at once what is about to be opened in turn.
    pub fn prefetch(files: &[Self]) {
        for run in files.chunk_by(|a, b| Arc::ptr_eq(&a.store, &b.store)) {
            // A file that is not there is met again by whoever opens it.
            let _ = run[0].watch(|| run[0].store.prefetch(&run.iter().map(Self::path).collect::<Vec<_>>()));
        }
    }

    pub fn commit_table(&self) -> Option<&str> {
        self.store.commit_table()
    }

    pub fn newest_commit(&self) -> Result<Option<(u64, Self)>> {
        let newest = self.watch(|| self.store.newest_commit(&self.path)).with_context(|| self.to_string())?;
        Ok(newest.map(|(version, path)| (version, Self { path, ..self.clone() })))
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

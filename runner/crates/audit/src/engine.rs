//! The real engines that the full check needs. They are offered no way to write to a user's table.

use std::{
    fs,
    ops::{Deref, Range},
    path::PathBuf,
    rc::Rc,
};

use anyhow::Context;
use conformance_spec::{
    model::{Answer, BuildIndex, FileColumns, FileRead, Query, Request, Version},
    wording::clip,
};
use engines::{Adapter, Release, RequestError};
use table_files::{Location, manifest, without_secrets};

use crate::{remedy::Place, settings::Settings};

/// Starts each engine when it is first needed.
pub trait Engines {
    fn start(&self, who: Who) -> Result<Rc<dyn Engine + '_>, RequestError>;
}

#[derive(Clone, Copy)]
pub enum Who<'a> {
    /// A pylance whose plain file reader decodes data and index files.
    Decoder,
    /// The reader that the user has named.
    Reader,
    /// The pylance of this version of Lance.
    Pylance(&'a str),
}

pub trait Engine {
    fn release(&self) -> Release;

    /// Gives `take` the number of a file with each of its batches, as an Arrow stream, until `take` returns false.
    /// Each file begins with no bytes at all. `take` may send further requests.
    fn read(&self, files: &[FileRequest], take: &mut dyn FnMut(usize, Vec<u8>) -> bool) -> Result<(), RequestError>;

    fn query(&self, at: &Snapshot, query: Query, explain: bool) -> Result<Answer, RequestError>;

    /// Writes a scratch table from an Arrow stream of one column, and indexes that. The names are pylance's.
    fn build(&self, rows: &[u8], index_type: &str, settings: &Settings) -> Result<Scratch, RequestError>;
}

/// One version of a table or of a branch.
pub struct Snapshot {
    pub root: Location,
    pub place: Place,
    pub version: u64,
}

/// A table that is removed when this is dropped.
pub struct Scratch {
    pub table: Location,
    folder: PathBuf,
}

pub struct FileRequest {
    pub file: Location,
    pub columns: FileColumns,
    /// `None` for all.
    pub rows: Option<Range<u64>>,
}

/// On one line, and fit to be shown.
pub(crate) fn brief(error: &RequestError) -> String {
    clip(&without_secrets(&error.to_string()), 300)
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What is left goes with the adapter's scratch folder.
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Each request takes an idle process of the adapter, or starts another.
impl<A: Deref<Target = Adapter>> Engine for A {
    fn release(&self) -> Release {
        Adapter::release(self)
    }

    fn read(&self, files: &[FileRequest], take: &mut dyn FnMut(usize, Vec<u8>) -> bool) -> Result<(), RequestError> {
        let ask = |FileRequest { file, columns, rows }: &FileRequest| {
            let uri = file.uri()?.to_str().with_context(|| format!("{file}: the path is not UTF-8"))?.to_owned();
            Ok(FileRead { uri, columns: columns.clone(), rows: rows.as_ref().map(|rows| [rows.start, rows.end]) })
        };
        let files = files.iter().map(ask).collect::<anyhow::Result<_>>()?;
        self.peer().begin("", Request::ReadFiles { files })?.stream(take)
    }

    fn query(&self, at: &Snapshot, query: Query, explain: bool) -> Result<Answer, RequestError> {
        let (mut peer, version) = (self.peer(), Version { version: at.version, branch: at.place.branch.clone() });
        let request = Request::QueryVersion { at: version, query: query.clone(), explain };
        if self.takes(request.op()) {
            return peer.ask(&at.place.uri, request);
        }
        // Any other adapter answers for the newest version, so that must be ours until it has answered.
        let uri = at.root.uri()?;
        let answer = peer.ask(&uri, Request::Query { query, explain });
        peer.close(&uri)?;
        let is_newest = manifest::versions(&at.root)?.keys().next_back() == Some(&at.version);
        if is_newest { answer } else { Err(RequestError::unsupported("it opens only the newest version")) }
    }

    fn build(&self, rows: &[u8], index_type: &str, settings: &Settings) -> Result<Scratch, RequestError> {
        let folder = self.new_table().with_extension("");
        let (file, table) = (folder.join("rows.arrow"), folder.join("scratch.lance"));
        let scratch = Scratch { table: Location::local(&table), folder };
        fs::create_dir(&scratch.folder)
            .and_then(|()| fs::write(&file, rows))
            .with_context(|| file.display().to_string())?;
        let (rows, settings) = (file.display().to_string(), settings.clone().into_iter().collect());
        self.peer()
            .send(&table, Request::BuildIndex(BuildIndex { rows, index_type: index_type.to_owned(), settings }))?;
        Ok(scratch)
    }
}

//! The rows of Lance files. An engine's plain file reader decodes them, and judges nothing.

use std::{cell::RefCell, collections::BTreeSet, ops::Range, slice};

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use conformance_spec::model::{Failure, FileColumns};
use engines::RequestError;
use table_files::{Location, footer::LanceFile};

use super::{
    cells::Cells,
    no_verdict::{unknown, unread},
};
use crate::engine::{Engine, FileRequest, brief};

pub fn index_file(path: &Location) -> Result<LanceFile> {
    let legacy = || unknown("its files have the legacy layout, which Lance's plain file reader does not read");
    LanceFile::open(path)?.ok_or_else(legacy)
}

pub struct Files<'a> {
    pub decoder: &'a dyn Engine,
    /// A decoder that is older than the table's writer may fail on a sound file.
    pub is_outdated: bool,
    /// Hears how many more rows were read.
    pub on_rows: &'a dyn Fn(u64),
    /// The columns that were read whole, by their files.
    pub decoded: RefCell<BTreeSet<(String, String)>>,
}

impl Files<'_> {
    /// For files that are not the user's.
    pub fn of_scratch(&self) -> Self {
        Self { on_rows: &|_| {}, decoded: RefCell::default(), ..*self }
    }

    /// Visits the columns of an index file, a batch at a time, with the number of the batch's first row.
    pub fn scan<const N: usize>(
        &self,
        file: &LanceFile,
        columns: [&'static str; N],
        visit: impl FnMut(u64, [Cells; N], usize) -> Result<()>,
    ) -> Result<()> {
        self.scan_parts(file, columns, slice::from_ref(&(0..file.rows)), visit)
    }

    /// The same for ranges that follow each other. No batch has rows of two.
    pub fn scan_parts<const N: usize>(
        &self,
        file: &LanceFile,
        columns: [&'static str; N],
        parts: &[Range<u64>],
        mut visit: impl FnMut(u64, [Cells; N], usize) -> Result<()>,
    ) -> Result<()> {
        if let Some(absent) = columns.iter().find(|column| !file.has(column)) {
            bail!("{}: has no column `{absent}`", file.path);
        }
        let (mut start, end) = parts.first().zip(parts.last()).map_or((0, 0), |(first, last)| (first.start, last.end));
        if (start, end) == (0, file.rows) {
            self.decoded.borrow_mut().extend(columns.map(|column| (file.path.to_string(), column.to_owned())));
        }
        let mut names = Vec::from(columns.map(str::to_owned));
        names.dedup();
        let request = |rows: &Range<u64>| FileRequest {
            file: file.path.clone(),
            columns: FileColumns::Columns(names.clone()),
            rows: Some(rows.clone()),
        };
        self.each(&Vec::from_iter(parts.iter().map(request)), &mut |_, batch| {
            let column = |name: &&str| Cells::of(&batch.column_by_name(name).context("a column is lacking")?.to_data());
            let cells: Vec<Cells> = columns.iter().map(column).collect::<Result<_>>()?;
            visit(start, cells.try_into().ok().context("a column is lacking")?, batch.num_rows())?;
            start += batch.num_rows() as u64;
            Ok(())
        })?;
        ensure!(start == end, "{}: has {start} rows where {end} are needed", file.path);
        Ok(())
    }

    /// Decodes the columns of a segment's files that no comparison has read, since a query fails on those too.
    pub fn decode_the_rest(&self, folder: &Location) -> Result<()> {
        let (decoded, mut requests) = (self.decoded.take(), Vec::new());
        for file in
            folder.list()?.into_iter().filter(|file| [".lance", ".idx"].iter().any(|it| file.name().ends_with(it)))
        {
            let Some(opened) = LanceFile::open(&file)?.filter(|opened| opened.rows > 0) else { continue };
            let columns = opened.schema.fields.into_iter().filter(|field| field.parent_id < 0).map(|field| field.name);
            let rest: Vec<String> =
                columns.filter(|name| !decoded.contains(&(file.to_string(), name.clone()))).collect();
            requests.extend((!rest.is_empty()).then_some(FileRequest {
                file,
                columns: FileColumns::Columns(rest),
                rows: None,
            }));
        }
        self.each(&requests, &mut |_, _| Ok(()))
    }

    /// Visits the batches of each file in turn.
    pub fn each(&self, files: &[FileRequest], visit: &mut dyn FnMut(usize, &RecordBatch) -> Result<()>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let (mut current, mut outcome, on_rows) = (0, anyhow::Ok(()), self.on_rows);
        let mut take = |number: usize, bytes: Vec<u8>| {
            let file = &files.get(number).ok_or_else(|| unread("the adapter sent a file that was not asked for"))?.file;
            let (mut decoder, mut buffer) = (StreamDecoder::new(), Buffer::from_vec(bytes));
            let garbled = |cause| unread(format!("the adapter sent no Arrow stream for {file}: {cause}"));
            while let Some(batch) = decoder.decode(&mut buffer).map_err(garbled)? {
                on_rows(batch.num_rows() as u64);
                visit(number, &batch).with_context(|| file.to_string())?;
            }
            Ok(())
        };
        let read = self.decoder.read(files, &mut |number, bytes| {
            current = number;
            outcome = take(number, bytes);
            outcome.is_ok()
        });
        outcome?;
        match (read, files.get(current)) {
            (Err(error), Some(request)) => Err(self.explain(error, &request.file)),
            (Err(error), None) => bail!(unread(error)),
            (Ok(()), _) => Ok(()),
        }
    }

    /// Only a file that we can reach, and that a current Lance cannot decode, is damaged.
    fn explain(&self, error: RequestError, file: &Location) -> anyhow::Error {
        let said = brief(&error);
        let is_about_access = error.is_about_access(file.is_remote());
        match (error, LanceFile::open(file)) {
            (RequestError::Stopped(why), _) => unread(why),
            (_, Err(cause)) => cause,
            (RequestError::Failed(Failure::Unsupported(_), _), _) => unknown(format!("of {file}: {said}")),
            (RequestError::Failed(Failure::Refused(_) | Failure::Panicked(_), _), _)
                if !is_about_access && !self.is_outdated =>
            {
                anyhow!("{file}: Lance's file reader cannot decode it ({said})")
            }
            _ => unread(format!("{file}: Lance's file reader failed: {said}")),
        }
    }
}

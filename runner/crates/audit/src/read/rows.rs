//! The live rows of a table: how entries name them, and what they hold.

use std::{cell::OnceCell, collections::BTreeMap, ops::Range};

use anyhow::{Context, Result, ensure};
use conformance_spec::{
    model::{DataType, FileColumns},
    wire::table::{DataFile, DataFragment},
};
use reference_impl::rules::reuse;
use roaring::{MultiOps, RoaringBitmap, RoaringTreemap};
use table_files::{
    Location, deletions, overlays,
    row_ids::{self, IdRun},
};

use super::{cells::Cells, files::Files, json, no_verdict::unknown};
use crate::{
    engine::FileRequest,
    finding::{EXAMPLES, ExampleRow},
    releases::Naming,
    table::{Column, Table},
};

/// The ids of this many rows are in memory at once, while their files are read by one request.
const ROWS_IN_A_REQUEST: u64 = 4 << 20;
/// A request for each of more scattered rows, or of nearer ones, costs more than the rows between them.
const MOST_SPANS: usize = 512;
const GAP_IN_A_SPAN: u32 = 512;
/// For a column that no file holds.
const NULLS_IN_A_BATCH: u32 = 1 << 16;

/// What an index holds of each row.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub column: &'a Column,
    pub naming: Naming,
    /// Under a JSON wrapper: the path, and the type that values are converted to.
    pub json: Option<(&'a str, DataType)>,
}

/// Some live rows of one fragment, by rising offset.
pub struct Batch<'a> {
    pub fragment: u32,
    pub cells: Cells,
    pub rows: &'a [Row],
    /// The cells of which the spec does not say for sure what an index holds.
    pub doubtful: RoaringBitmap,
}

pub type Visit<'a> = &'a mut dyn FnMut(&Batch) -> Result<()>;

#[derive(Clone, Copy)]
pub struct Row {
    /// Its place in the batch's cells.
    pub at: u32,
    pub offset: u32,
    pub name: u64,
}

/// The live rows by one way of naming them.
pub struct Census {
    by_fragment: BTreeMap<u32, RoaringTreemap>,
    pub all: RoaringTreemap,
    /// The rows that a deletion file still names.
    pub hidden: RoaringTreemap,
}

impl Census {
    pub fn within(&self, fragments: &RoaringBitmap) -> RoaringTreemap {
        self.by_fragment.iter().filter(|(id, _)| fragments.contains(**id)).map(|(_, names)| names).union()
    }

    /// The fragments that have one of these rows.
    pub fn holding(&self, names: &RoaringTreemap) -> RoaringBitmap {
        self.by_fragment.iter().filter(|(_, own)| !own.is_disjoint(names)).map(|(&id, _)| id).collect()
    }
}

/// What the checks of one table share.
pub struct Reading<'a> {
    pub table: &'a Table,
    pub files: Files<'a>,
    deleted: OnceCell<BTreeMap<u32, RoaringBitmap>>,
    /// By id, and by address.
    censuses: [OnceCell<Census>; 2],
}

/// The values of a fragment that one file has.
struct Piece<'a> {
    fragment: u32,
    runs: &'a [IdRun],
    /// The offset of each value that is still to come.
    offsets: Box<dyn Iterator<Item = u32>>,
    /// Deleted, or overlaid by another piece.
    hidden: RoaringBitmap,
}

impl<'a> Reading<'a> {
    pub fn new(table: &'a Table, files: Files<'a>) -> Self {
        Self { table, files, deleted: OnceCell::new(), censuses: Default::default() }
    }

    fn deleted(&self) -> Result<&BTreeMap<u32, RoaringBitmap>> {
        if let Some(deleted) = self.deleted.get() {
            return Ok(deleted);
        }
        let table = self.table;
        let fragments: Vec<_> =
            table.fragments.among(&table.fragments.ids).filter(|(_, it)| it.deletion_file.is_some()).collect();
        let mut deleted = BTreeMap::new();
        for some in fragments.chunks(256) {
            let files = some.iter().filter_map(|(_, fragment)| deletions::location(&table.roots, fragment).transpose());
            Location::prefetch(&files.collect::<Result<Vec<_>>>()?);
            for &(id, fragment) in some {
                deleted.insert(id, deletions::read(&table.roots, fragment)?);
            }
        }
        Ok(self.deleted.get_or_init(|| deleted))
    }

    pub fn census(&self, naming: Naming) -> Result<&Census> {
        let kept = &self.censuses[usize::from(naming == Naming::ByAddress && self.table.has_stable_row_ids())];
        if let Some(census) = kept.get() {
            return Ok(census);
        }
        let deleted = self.deleted()?;
        let (mut by_fragment, mut hidden) = (BTreeMap::new(), RoaringTreemap::new());
        for (id, fragment) in self.table.fragments.among(&self.table.fragments.ids) {
            let (runs, mut live) = (self.runs(fragment, naming)?, RoaringBitmap::new());
            live.insert_range(0..fragment.physical_rows as u32);
            if let Some(deleted) = deleted.get(&id) {
                live -= deleted;
                hidden |= names_at(&runs, deleted);
            }
            by_fragment.insert(id, names_at(&runs, &live));
        }
        Ok(kept.get_or_init(|| Census { all: by_fragment.values().union(), by_fragment, hidden }))
    }

    /// OWN-11: the rows whose cell was overlaid after `version`.
    pub fn overlaid_after(&self, source: Source, version: u64) -> Result<RoaringTreemap> {
        let mut names = RoaringTreemap::new();
        for fragment in self.table.fragments.all.iter() {
            for overlay in
                overlays::of_fields(fragment, &source.column.field_ids)?.iter().filter(|it| it.version > version)
            {
                names |= names_at(&self.runs(fragment, source.naming)?, &overlay.offsets);
            }
        }
        Ok(names)
    }

    fn runs(&self, fragment: &DataFragment, naming: Naming) -> Result<Vec<IdRun>> {
        if fragment.physical_rows == 0 {
            return Err(unknown("the table is too old to record how many rows its fragments have"));
        }
        if naming == Naming::ByAddress || !self.table.has_stable_row_ids() {
            let first = reuse::pack((fragment.id as u32, 0));
            return Ok(vec![IdRun { offset: 0, ids: first..first + fragment.physical_rows }]);
        }
        if !row_ids::are_spilled(fragment) {
            return row_ids::ids(fragment);
        }
        let file = fragment.files.iter().find(|file| file.fields.contains(&row_ids::SPILLED_FIELD));
        let file = file.with_context(|| format!("no file of fragment {} has its row ids", fragment.id))?;
        let request =
            self.request(file, &[row_ids::SPILLED_FIELD], vec!["_rowid".to_owned()], 0..fragment.physical_rows)?;
        let (mut runs, mut offset) = (Vec::<IdRun>::new(), 0);
        self.files.each(&[request], &mut |_, batch| {
            let ids = Cells::of(&batch.column(0).to_data())?;
            for id in (0..batch.num_rows()).map(|row| ids.number(row)) {
                match runs.last_mut() {
                    Some(last) if last.ids.end == id => last.ids.end = id.saturating_add(1),
                    _ => runs.push(IdRun { offset, ids: id..id.saturating_add(1) }),
                }
                offset += 1;
            }
            Ok(())
        })?;
        ensure!(u64::from(offset) == fragment.physical_rows, "fragment {} has too few row ids", fragment.id);
        Ok(runs)
    }

    fn request(&self, file: &DataFile, field_ids: &[i32], names: Vec<String>, rows: Range<u64>) -> Result<FileRequest> {
        if (file.file_major_version, file.file_minor_version) <= (0, 2) {
            return Err(unknown(
                "the table's data has the legacy layout, which Lance's plain file reader does not read",
            ));
        }
        let columns = file.fields.iter().zip(&file.column_indices);
        let column =
            columns.filter(|(id, column)| field_ids.contains(id) && **column >= 0).map(|(_, &column)| column).min();
        let column =
            column.ok_or_else(|| unknown(format!("the manifest does not say where `{}` has the column", file.path)))?;
        Ok(FileRequest {
            file: self.table.roots.data_file(file)?,
            columns: FileColumns::Field { column, names },
            rows: Some(rows),
        })
    }

    /// Visits each live row of these fragments once, in no order.
    pub fn each(&self, source: Source, fragments: &RoaringBitmap, visit: Visit) -> Result<()> {
        let whole = self.table.fragments.among(fragments).map(|(_, it)| (it, 0..it.physical_rows as u32));
        self.each_within(source, whole, visit)
    }

    /// Visits these rows, and some that lie between them.
    pub fn each_named(&self, source: Source, names: &RoaringTreemap, visit: Visit) -> Result<()> {
        let (holding, mut stretches) = (self.census(source.naming)?.holding(names), Vec::new());
        for (_, fragment) in self.table.fragments.among(&holding) {
            let mut spans = Vec::<Range<u32>>::new();
            for run in self.runs(fragment, source.naming)? {
                let [before, through] =
                    [run.ids.start, run.ids.end].map(|id| id.checked_sub(1).map_or(0, |id| names.rank(id)));
                let is_few = through - before <= MOST_SPANS as u64;
                let ranks = if is_few {
                    Vec::from_iter((before..through).map(|it| [it, it]))
                } else {
                    vec![[before, through - 1]]
                };
                for [first, last] in ranks {
                    let [first, last] = [first, last]
                        .map(|rank| run.offset + (names.select(rank).unwrap_or(run.ids.start) - run.ids.start) as u32);
                    match spans.last_mut() {
                        Some(span) if first <= span.end + GAP_IN_A_SPAN => span.end = last + 1,
                        _ => spans.push(first..last + 1),
                    }
                }
            }
            if let [first, .., last] = &spans[..]
                && spans.len() > MOST_SPANS
            {
                spans = std::iter::once(first.start..last.end).collect();
            }
            stretches.extend(spans.into_iter().map(|span| (fragment, span)));
        }
        self.each_within(source, stretches, visit)
    }

    /// Visits the live rows at some offsets of each fragment.
    pub fn each_within<'f>(
        &self,
        source: Source,
        stretches: impl IntoIterator<Item = (&'f DataFragment, Range<u32>)>,
        visit: Visit,
    ) -> Result<()> {
        let (mut some, mut rows) = (Vec::new(), 0);
        for (fragment, offsets) in stretches {
            some.push((fragment, offsets, self.runs(fragment, source.naming)?));
            rows += fragment.physical_rows;
            if rows >= ROWS_IN_A_REQUEST {
                self.each_of(source, &some, visit)?;
                (some, rows) = (Vec::new(), 0);
            }
        }
        self.each_of(source, &some, visit)
    }

    fn each_of(
        &self,
        source: Source,
        stretches: &[(&DataFragment, Range<u32>, Vec<IdRun>)],
        visit: Visit,
    ) -> Result<()> {
        let (column, mut requests, mut pieces, mut rows) = (source.column, Vec::new(), Vec::new(), Vec::new());
        for (fragment, wanted, runs) in stretches {
            let id = fragment.id as u32;
            let mut hidden = self.deleted()?.get(&id).cloned().unwrap_or_default();
            for overlay in overlays::of_fields(fragment, &column.field_ids)? {
                let all = 0..overlay.offsets.len();
                requests.push(self.request(overlay.file, &column.field_ids, column.path.clone(), all)?);
                hidden.extend(overlay.offsets.iter().filter(|offset| !wanted.contains(offset)));
                let offsets = Box::new(overlay.offsets.clone().into_iter());
                pieces.push(Piece { fragment: id, runs, offsets, hidden: hidden.clone() });
                hidden |= overlay.offsets;
            }
            let mut base = Piece { fragment: id, runs, offsets: Box::new(wanted.clone()), hidden };
            match column.stored_in(fragment).map_err(unknown)? {
                Some((file, ids)) => {
                    requests.push(self.request(
                        file,
                        ids,
                        column.path.clone(),
                        wanted.start.into()..wanted.end.into(),
                    )?);
                    pieces.push(base);
                }
                None => wanted.clone().step_by(NULLS_IN_A_BATCH as usize).try_for_each(|_| {
                    base.take(NULLS_IN_A_BATCH as usize, &mut rows);
                    visit(&Batch { fragment: id, cells: Cells::NULLS, rows: &rows, doubtful: RoaringBitmap::new() })
                })?,
            }
        }
        self.files.each(&requests, &mut |number, batch| {
            let cells = Cells::of(&batch.column(0).to_data())?.descend(&column.path[1..])?;
            let (cells, doubtful) = match source.json {
                Some((path, data_type)) => json::values_at(&cells, batch.num_rows(), path, data_type)?,
                None => (cells, RoaringBitmap::new()),
            };
            pieces[number].take(batch.num_rows(), &mut rows);
            visit(&Batch { fragment: pieces[number].fragment, cells, rows: &rows, doubtful })
        })?;
        for (piece, request) in pieces.iter_mut().zip(&requests) {
            ensure!(piece.offsets.next().is_none(), "{}: has fewer rows than the manifest says", request.file);
        }
        Ok(())
    }

    /// The first few of these rows, with both their ids and their addresses.
    pub fn examples(&self, naming: Naming, names: &RoaringTreemap) -> Result<Vec<ExampleRow>> {
        let (census, deleted, mut examples) = (self.census(naming)?, self.deleted()?, Vec::new());
        for name in names.iter().take(EXAMPLES) {
            let found = census.by_fragment.iter().find(|(_, own)| own.contains(name));
            let Some((id, fragment)) = found.and_then(|(id, _)| Some((id, self.table.fragments.get(*id)?))) else {
                continue;
            };
            let runs = self.runs(fragment, Naming::ById)?;
            let is_live = |offset: &u32| deleted.get(id).is_none_or(|deleted| !deleted.contains(*offset));
            let offset = match naming {
                Naming::ByAddress => Some(name as u32),
                Naming::ById => {
                    let holding = runs.iter().filter(|run| run.ids.contains(&name));
                    holding.map(|run| run.offsets_of(&(name..name)).start).find(is_live)
                }
            };
            let place =
                offset.and_then(|offset| Some((offset, runs.iter().find(|run| run.offsets().contains(&offset))?)));
            examples.extend(place.map(|(offset, run)| ExampleRow {
                row_id: run.id_at(offset),
                fragment: Some(*id),
                offset: Some(offset),
                name,
                ..ExampleRow::default()
            }));
        }
        Ok(examples)
    }
}

impl Piece<'_> {
    /// The rows of the next `count` values.
    fn take(&mut self, count: usize, rows: &mut Vec<Row>) {
        rows.clear();
        let is_whole = self.hidden.is_empty();
        for (at, offset) in (0..count as u32).zip(&mut self.offsets) {
            while self.runs.first().is_some_and(|run| run.offsets().end <= offset) {
                self.runs = &self.runs[1..];
            }
            if let Some(run) = self.runs.first().filter(|_| is_whole || !self.hidden.contains(offset)) {
                rows.push(Row { at, offset, name: run.id_at(offset) });
            }
        }
    }
}

fn names_at(runs: &[IdRun], offsets: &RoaringBitmap) -> RoaringTreemap {
    let mut names = RoaringTreemap::new();
    for run in runs {
        let mut rows = offsets.range(run.offsets());
        while let Some(stretch) = rows.next_range() {
            names.insert_range(run.id_at(*stretch.start())..=run.id_at(*stretch.end()));
        }
    }
    names
}

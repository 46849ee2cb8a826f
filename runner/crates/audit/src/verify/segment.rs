//! Verifies one segment, whatever its type.

use anyhow::Result;
use conformance_spec::model::{DataType, DetailsType};
use reference_impl::rules::details;
use roaring::RoaringTreemap;
use table_files::Location;

use super::{
    btree::Btree,
    cells::Cells,
    contents::{Contents, Remark},
    files::{Files, IndexFile},
    fm::Fm,
    ledger::{Books, Entries, Expected, Key, Ledger, Leeway, RowKeys, Tally},
    moves::Moves,
    no_verdict::unknown,
    rows::{Census, Rows, Source},
    rtree::Rtree,
    sets::{self, Bitmap, LabelList, Ngram, NullRows},
    text::Partitions,
    vectors::Vectors,
    zones::Zones,
};
use crate::{
    checks::Subject,
    table::{Column, Segment},
};

/// What was found in a segment. Rows have the names that its entries use.
#[derive(Default)]
pub struct Outcome {
    pub tally: Tally,
    pub remarks: Vec<Remark>,
    pub owned_rows: u64,
    /// Whether some entry reaches its row only through a deferred remap.
    pub is_translated: bool,
    /// Under a JSON wrapper: the rows with a value of another type than the segment's, if none has one of that type.
    pub mistyped: u64,
    /// Whether a deferred remap drops the row of some entry.
    pub loses_entries: bool,
    /// Where nothing tells the type of a JSON index: those with which its entries are right.
    pub fitting_types: Vec<DataType>,
}

pub struct Comparison<'a> {
    pub subject: &'a Subject<'a>,
    pub segment: &'a Segment,
    pub column: &'a Column,
    pub rows: &'a Rows<'a>,
    pub census: &'a Census,
    pub moves: &'a Moves,
    pub judges_strays: bool,
    pub lists_gone: bool,
}

impl Comparison<'_> {
    pub fn run(&self, files: &mut Files) -> Result<Outcome> {
        let segment = self.segment;
        let storage = segment.storage.ok_or_else(|| unknown("its type is unknown"))?;
        let covered = segment.covered().ok_or_else(|| unknown("its coverage is unknown"))?;
        let folder = &segment.folder;
        // A wrapper's stamp is its own, or its target's.
        let ceilings = self.subject.known.ceilings(self.subject.known.newest);
        let own =
            [Some(storage), segment.json().map(|_| DetailsType::Json)].into_iter().filter_map(|it| ceilings.get(&it?));
        if own.max().is_some_and(|&ceiling| ceiling < segment.version()) {
            return Err(unknown(format!("its version {} is newer than any that is known", segment.version())));
        }
        if covered.is_empty() && segment.metadata.files.is_empty() && !folder.is(table_files::Kind::Folder) {
            return Ok(Outcome::default());
        }
        let (mut best, mut fitting_types) = (None::<Outcome>, Vec::new());
        for json in self.json_types(storage) {
            let source = Source { column: self.column, naming: self.subject.naming(segment), json };
            let overlaid = self.rows.overlaid_after(files, source, segment.metadata.dataset_version)?;
            let owned = self.census.within(covered) - &overlaid;
            let unowned = self.census.within(&(&self.subject.table.fragments.ids - covered)) - &overlaid;
            let outcome = Outcome {
                owned_rows: owned.len(),
                mistyped: self.mistyped(files, source)?,
                ..self.compare(files, storage, folder, source, [&owned, &unowned])?
            };
            let faults = |outcome: &Outcome| {
                outcome.tally.wrong.len() + outcome.tally.doubtful.len() + outcome.tally.missing.len()
            };
            fitting_types.extend(json.filter(|_| faults(&outcome) == 0).map(|(_, data_type)| data_type));
            best = best.into_iter().chain([outcome]).min_by_key(faults);
        }
        files.decode_the_rest(folder)?;
        Ok(Outcome { fitting_types, ..best.unwrap_or_default() })
    }

    /// A build that finds no value takes the type to be text (REC-4), whatever comes later. Only a btree then fails.
    fn mistyped(&self, files: &mut Files, source: Source) -> Result<u64> {
        let (mut others, mut has_text) = (0, false);
        let is_text =
            matches!(source.json, Some((_, DataType::Utf8))) && self.segment.storage == Some(DetailsType::Btree);
        for id in self
            .subject
            .table
            .fragments
            .ids
            .iter()
            .filter(|_| is_text && self.subject.minds(self.subject.known.ignore_json_types))
        {
            self.rows.each(files, source, &[id].into(), &mut |batch| {
                for row in batch.rows.iter().filter(|row| !batch.cells.is_null(row.at as usize)) {
                    others += u64::from(batch.doubtful.contains(row.at));
                    has_text |= !batch.doubtful.contains(row.at);
                }
            })?;
            if has_text {
                return Ok(0);
            }
        }
        Ok(others)
    }

    /// REC-1 and REC-2. Where nothing tells the type, the one that fits best is taken.
    fn json_types(&self, storage: DetailsType) -> Vec<Option<(&str, DataType)>> {
        let Some(json) = self.segment.json() else { return vec![None] };
        let told = self.segment.type_in_files().or(details::recorded_type(json.target_data_type).ok().flatten());
        let types = match told {
            Some(data_type) => vec![data_type],
            None if storage == DetailsType::Bloomfilter => vec![DataType::Utf8, DataType::Int64, DataType::Float64],
            None => vec![DataType::Utf8],
        };
        types.into_iter().map(|data_type| Some((json.path.as_str(), data_type))).collect()
    }

    fn compare(
        &self,
        files: &mut Files,
        storage: DetailsType,
        folder: &Location,
        source: Source,
        live: [&RoaringTreemap; 2],
    ) -> Result<Outcome> {
        let mut contents: Box<dyn Contents> = match storage {
            DetailsType::Btree => Box::new(Btree::open(files, folder)?),
            DetailsType::Bitmap => Box::new(Bitmap::open(folder)?),
            DetailsType::LabelList => Box::new(LabelList::open(folder)?),
            DetailsType::Ngram => Box::new(Ngram::open(folder)?),
            DetailsType::Fm => Box::new(Fm::open(folder)?),
            DetailsType::Rtree => return self.compare_tree(files, folder, source, live),
            DetailsType::Vector => Box::new(Vectors::open(folder, self.column)?),
            DetailsType::Inverted => {
                Partitions::open(folder)?.contents(self.column, self.subject.known, self.subject.audience.oldest)
            }
            DetailsType::Zonemap | DetailsType::Bloomfilter => {
                return self.compare_zones(
                    files,
                    &IndexFile::open(folder.join(storage.traits().files[0]))?,
                    source,
                    live,
                );
            }
            _ => return Err(unknown(format!("the entries of a {storage} index are not read"))),
        };
        self.balance(files, &mut *contents, source, live)
    }

    /// The reader rechecks the shapes that it finds, so only a stray among the NULL rows can do harm.
    fn compare_tree(
        &self,
        files: &mut Files,
        folder: &Location,
        source: Source,
        live: [&RoaringTreemap; 2],
    ) -> Result<Outcome> {
        let mut tree = Rtree::open(files, folder, self.column)?;
        let mut outcome = self.balance(files, &mut tree, source, live)?;
        outcome.tally.strays &= &tree.nulls;
        Ok(outcome)
    }

    fn compare_zones(
        &self,
        files: &mut Files,
        file: &IndexFile,
        source: Source,
        live: [&RoaringTreemap; 2],
    ) -> Result<Outcome> {
        let (zones, is_translated) =
            Zones { file, rows: self.rows, source, moves: self.moves }.check(files, live[0])?;
        let nulls =
            sets::row_set_at(file, "null_bitmap")?.map(|rows| self.balance(files, &mut NullRows(rows), source, live));
        let mut tally = nulls.transpose()?.unwrap_or_default().tally;
        tally.entries += zones.entries;
        tally.wrong |= zones.wrong;
        tally.missing |= zones.missing;
        tally.doubtful |= zones.doubtful;
        Ok(Outcome { tally, is_translated, ..Outcome::default() })
    }

    fn balance(
        &self,
        files: &mut Files,
        contents: &mut dyn Contents,
        source: Source,
        [owned, unowned]: [&RoaringTreemap; 2],
    ) -> Result<Outcome> {
        let (policy, judges_strays) = (contents.policy(), self.judges_strays && !contents.minds_repeats());
        let mut books = Sides { comparison: self, files, contents, source, is_translated: false, loses_entries: false };
        let mut tally =
            Ledger { books: &mut books, policy, judges_strays, lists_gone: self.lists_gone }.balance(owned, unowned)?;
        tally.gone -= &self.census.hidden;
        Ok(Outcome {
            tally,
            is_translated: books.is_translated,
            loses_entries: books.loses_entries,
            remarks: books.contents.remarks(),
            ..Outcome::default()
        })
    }
}

struct Sides<'a, 'b> {
    comparison: &'a Comparison<'a>,
    files: &'a mut Files<'b>,
    contents: &'a mut dyn Contents,
    source: Source<'a>,
    is_translated: bool,
    loses_entries: bool,
}

impl Books for Sides<'_, '_> {
    fn entries(&mut self, take: Entries) -> Result<()> {
        let moves = self.comparison.moves;
        if self.comparison.subject.table.deferred_groups().is_empty() {
            return self.contents.entries(self.files, take);
        }
        self.contents.entries(self.files, &mut |stored, key| {
            let name = moves.follow(stored).unwrap_or(u64::MAX);
            self.loses_entries |= name == u64::MAX;
            let is_owned = take(name, key);
            self.is_translated |= is_owned && name != stored;
            is_owned
        })
    }

    fn rows(&mut self, names: &RoaringTreemap, take: Expected) -> Result<()> {
        let (Comparison { rows, census, .. }, mut keys) = (self.comparison, Vec::new());
        rows.each(self.files, self.source, &census.holding(names), &mut |batch| {
            let mut row = OneRow {
                contents: self.contents,
                cells: &batch.cells,
                doubtful: &batch.doubtful,
                at: 0,
                keys: &mut keys,
            };
            for next in batch.rows {
                row.at = next.at;
                take(next.name, &mut row);
            }
        })
    }
}

struct OneRow<'a> {
    contents: &'a mut dyn Contents,
    cells: &'a Cells,
    doubtful: &'a roaring::RoaringBitmap,
    at: u32,
    keys: &'a mut Vec<Key>,
}

impl RowKeys for OneRow<'_> {
    fn keys(&mut self) -> &[Key] {
        self.keys.clear();
        self.contents.expected(self.cells, self.at as usize, self.keys);
        self.keys
    }

    fn leeway(&mut self) -> Leeway {
        if self.doubtful.contains(self.at) { Leeway::Doubt } else { self.contents.leeway(self.cells, self.at as usize) }
    }
}

//! Compares one segment with the rows, whatever its type.

use anyhow::Result;
use conformance_spec::model::{DataType, DetailsType};
use reference_impl::rules::details;
use roaring::RoaringTreemap;
use table_files::footer::LanceFile;

use super::{
    btree::Btree,
    contents::{Contents, Remark},
    fm::Fm,
    ledger::{Books, Entries, Expected, Key, Ledger, Leeway, Policy, RowKeys, Tally},
    rtree::Rtree,
    sets::{self, Bitmap, LabelList, Ngram, NullRows},
    side::Side,
    text::Text,
    vectors,
    zones::Zones,
};
use crate::{
    read::{cells::Cells, files::index_file, no_verdict::unknown, rows::Source},
    reader::Reader,
    subject::Subject,
    table::Segment,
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
    pub vectors: Option<vectors::Seen>,
}

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub subject: &'a Subject<'a>,
    pub segment: &'a Segment,
    pub side: &'a Side<'a>,
    pub reader: &'a Reader<'a>,
}

impl Comparison<'_> {
    pub fn run(&self) -> Result<Outcome> {
        let (segment, Side { reading, census, .. }) = (self.segment, self.side);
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
            let source = Source { json, ..self.side.source };
            let overlaid = reading.rows()?.overlaid_after(&reading.files, source, segment.metadata.dataset_version)?;
            let owned = census.within(covered) - &overlaid;
            let unowned = census.within(&(&self.subject.table.fragments.ids - covered)) - &overlaid;
            let side = self.side.with(source);
            let compared = Comparison { side: &side, ..*self }.compare(storage, [&owned, &unowned])?;
            let (is_translated, loses_entries) = (side.is_translated.get(), side.loses_entries.get());
            let outcome = Outcome {
                owned_rows: owned.len(),
                mistyped: self.mistyped(source)?,
                is_translated,
                loses_entries,
                ..compared
            };
            let faults = |outcome: &Outcome| {
                outcome.tally.wrong.len() + outcome.tally.doubtful.len() + outcome.tally.missing.len()
            };
            fitting_types.extend(json.filter(|_| faults(&outcome) == 0).map(|(_, data_type)| data_type));
            best = best.into_iter().chain([outcome]).min_by_key(faults);
        }
        reading.files.decode_the_rest(folder)?;
        Ok(Outcome { fitting_types, ..best.unwrap_or_default() })
    }

    /// A build that finds no value takes the type to be text (REC-4), whatever comes later. Only a btree then fails.
    fn mistyped(&self, source: Source) -> Result<u64> {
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
            self.side.with(source).each(&[id].into(), &mut |batch| {
                for row in batch.rows.iter().filter(|row| !batch.cells.is_null(row.at as usize)) {
                    others += u64::from(batch.doubtful.contains(row.at));
                    has_text |= !batch.doubtful.contains(row.at);
                }
                Ok(())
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

    /// `live` has the rows that the segment owns, and the others.
    fn compare(&self, storage: DetailsType, live: [&RoaringTreemap; 2]) -> Result<Outcome> {
        let (side, files, folder) = (self.side, &self.side.reading.files, &self.segment.folder);
        match storage {
            DetailsType::Btree => self.by_cells(&mut Btree::open(files, folder)?, live),
            DetailsType::Bitmap => self.by_cells(&mut Bitmap::open(folder)?, live),
            DetailsType::LabelList => self.by_cells(&mut LabelList::open(folder)?, live),
            DetailsType::Ngram => self.by_cells(&mut Ngram::open(folder)?, live),
            DetailsType::Fm => self.by_cells(&mut Fm::open(folder)?, live),
            DetailsType::Rtree => {
                let mut tree = Rtree::open(files, folder)?;
                let mut outcome = self.by_cells(&mut tree, live)?;
                // The reader rechecks the shapes that it finds, so only a stray among the NULL rows can do harm.
                outcome.tally.strays &= &tree.nulls;
                Ok(outcome)
            }
            DetailsType::Zonemap | DetailsType::Bloomfilter => {
                self.by_zones(&index_file(&folder.join(storage.traits().files[0]))?, live)
            }
            DetailsType::Inverted => {
                let mut text = Text::open(self.subject, self.segment, side, self.reader)?;
                let policy = text.policy();
                Ok(Outcome {
                    tally: self.balance(&mut text, policy, false, live)?,
                    remarks: text.remarks(),
                    ..Outcome::default()
                })
            }
            DetailsType::Vector => {
                let (mut tally, remarks, seen) = vectors::compare(folder, side, live)?;
                tally.gone -= &side.census.hidden;
                Ok(Outcome { tally, remarks, vectors: Some(seen), ..Outcome::default() })
            }
            _ => Err(unknown(format!("the entries of a {storage} index are not read"))),
        }
    }

    fn by_zones(&self, file: &LanceFile, live: [&RoaringTreemap; 2]) -> Result<Outcome> {
        let zones = Zones { file, side: self.side }.check(&self.side.reading.files, live[0])?;
        let nulls = sets::row_set_at(file, "null_bitmap")?.map(|rows| self.by_cells(&mut NullRows(rows), live));
        let mut tally = nulls.transpose()?.unwrap_or_default().tally;
        tally.entries += zones.entries;
        tally.wrong |= zones.wrong;
        tally.missing |= zones.missing;
        tally.doubtful |= zones.doubtful;
        Ok(Outcome { tally, ..Outcome::default() })
    }

    fn by_cells(&self, contents: &mut dyn Contents, live: [&RoaringTreemap; 2]) -> Result<Outcome> {
        let are_revived = self.subject.reviving(self.segment).into_iter().flatten().any(|it| self.subject.minds(it));
        let (policy, judges_strays) = (contents.policy(), are_revived && !contents.minds_repeats());
        let tally = self.balance(&mut ByCells { side: self.side, contents }, policy, judges_strays, live)?;
        Ok(Outcome { tally, remarks: contents.remarks(), ..Outcome::default() })
    }

    fn balance(
        &self,
        books: &mut dyn Books,
        policy: Policy,
        judges_strays: bool,
        [owned, unowned]: [&RoaringTreemap; 2],
    ) -> Result<Tally> {
        let mut tally =
            Ledger { books, policy, judges_strays, lists_gone: self.side.lists_gone }.balance(owned, unowned)?;
        tally.gone -= &self.side.census.hidden;
        Ok(tally)
    }
}

struct ByCells<'a> {
    side: &'a Side<'a>,
    contents: &'a mut dyn Contents,
}

impl Books for ByCells<'_> {
    fn entries(&mut self, take: Entries) -> Result<()> {
        self.side.following_moves(take, |take| self.contents.entries(&self.side.reading.files, take))
    }

    fn rows(&mut self, names: &RoaringTreemap, take: Expected) -> Result<()> {
        let mut keys = Vec::new();
        self.side.each(&self.side.census.holding(names), &mut |batch| {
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
            Ok(())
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

//! Compares one segment with the rows, whatever its type.

use anyhow::Result;
use conformance_spec::model::{DataType, DetailsType};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use table_files::footer::LanceFile;

use super::{
    btree::Btree,
    contents::{Contents, Remark},
    fm::Fm,
    ledger::{Books, Entries, Expected, Key, Ledger, Leeway, RowKeys, Tally},
    rtree::Rtree,
    sets::{self, Bitmap, LabelList, Ngram, NullRows},
    share::Share,
    side::Side,
    text::Text,
    vectors,
    zones::Zones,
};
use crate::{
    read::{cells::Cells, files::index_file, no_verdict::unknown, rows::Source},
    table::Segment,
};

/// What was found in a segment. Rows have the names that its entries use.
#[derive(Clone, Default, Serialize, Deserialize)]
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

impl Outcome {
    /// Takes in that of the next share.
    pub fn join(&mut self, other: Self) {
        self.tally.join(other.tally);
        self.remarks.iter_mut().zip(other.remarks).for_each(|(own, more)| own.join(more));
        self.vectors.iter_mut().zip(other.vectors).for_each(|(own, more)| own.join(more));
    }
}

/// Whether its rows can be compared in several shares. Of the other types, the entries are most of the work, or all rows
/// together decide how they are read.
pub fn is_divisible(segment: &Segment) -> bool {
    use DetailsType::*;
    segment.json().is_none() && matches!(segment.storage, Some(Btree | Bitmap | LabelList | Ngram | Inverted | Vector))
}

/// Compares share `number` of `shares`.
pub fn compare(side: &Side, [number, shares]: [u64; 2]) -> Result<Outcome> {
    let &Side { subject, segment, reading, census, .. } = side;
    let storage = segment.storage.ok_or_else(|| unknown("its type is unknown"))?;
    let covered = segment.covered().ok_or_else(|| unknown("its coverage is unknown"))?;
    let folder = &segment.folder;
    // A wrapper's stamp is its own, or its target's.
    let ceilings = subject.known.ceilings(subject.known.newest);
    let own =
        [Some(storage), segment.json().map(|_| DetailsType::Json)].into_iter().filter_map(|it| ceilings.get(&it?));
    if own.max().is_some_and(|&ceiling| ceiling < segment.version()) {
        return Err(unknown(format!("its version {} is newer than any that is known", segment.version())));
    }
    if covered.is_empty() && segment.metadata.files.is_empty() && !folder.is(table_files::Kind::Folder) {
        return Ok(Outcome::default());
    }
    let (mut best, mut fitting_types) = (None::<Outcome>, Vec::new());
    for json in json_types(segment, storage) {
        let source = Source { json, ..side.source };
        let overlaid = reading.overlaid_after(source, segment.metadata.dataset_version)?;
        let owned = census.within(covered) - &overlaid;
        let unowned = census.within(&(&subject.table.fragments.ids - covered)) - &overlaid;
        let side = Side { share: Share::new(&owned, number, shares), ..side.with(source) };
        let mut outcome = by_type(&side, storage, [&owned, &unowned])?;
        outcome.tally.gone -= &census.hidden;
        (outcome.is_translated, outcome.loses_entries) = (side.is_translated.get(), side.loses_entries.get());
        (outcome.owned_rows, outcome.mistyped) = (owned.len(), mistyped(&side)?);
        let faults =
            |outcome: &Outcome| outcome.tally.wrong.len() + outcome.tally.doubtful.len() + outcome.tally.missing.len();
        fitting_types.extend(json.filter(|_| faults(&outcome) == 0).map(|(_, data_type)| data_type));
        best = best.into_iter().chain([outcome]).min_by_key(faults);
    }
    if number == 0 {
        reading.files.decode_the_rest(folder)?;
    }
    Ok(Outcome { fitting_types, ..best.unwrap_or_default() })
}

/// A build that finds no value takes the type to be text (REC-4), whatever comes later. Only a btree then fails.
fn mistyped(side: &Side) -> Result<u64> {
    let (subject, mut others, mut has_text) = (side.subject, 0, false);
    let is_text =
        matches!(side.source.json, Some((_, DataType::Utf8))) && side.segment.storage == Some(DetailsType::Btree);
    for id in subject.table.fragments.ids.iter().filter(|_| is_text && subject.minds(subject.known.ignore_json_types)) {
        side.each(&[id].into(), &mut |batch| {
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
fn json_types(segment: &Segment, storage: DetailsType) -> Vec<Option<(&str, DataType)>> {
    let Some(json) = segment.json() else { return vec![None] };
    let types = match segment.told_type() {
        Some(data_type) => vec![data_type],
        None if storage == DetailsType::Bloomfilter => vec![DataType::Utf8, DataType::Int64, DataType::Float64],
        None => vec![DataType::Utf8],
    };
    types.into_iter().map(|data_type| Some((json.path.as_str(), data_type))).collect()
}

/// `live` has the rows that the segment owns, and the others.
fn by_type(side: &Side, storage: DetailsType, live: [&RoaringTreemap; 2]) -> Result<Outcome> {
    let (files, folder) = (&side.reading.files, &side.segment.folder);
    let only_file = || index_file(&folder.join(storage.traits().files[0]));
    match storage {
        DetailsType::Btree => by_cells(side, &mut Btree::open(files, folder)?, live),
        DetailsType::Bitmap => by_cells(side, &mut Bitmap(only_file()?), live),
        DetailsType::LabelList => by_cells(side, &mut LabelList::of(only_file()?)?, live),
        DetailsType::Ngram => by_cells(side, &mut Ngram(only_file()?), live),
        DetailsType::Fm => by_cells(side, &mut Fm::open(folder)?, live),
        DetailsType::Rtree => {
            let mut tree = Rtree::open(files, folder)?;
            let mut outcome = by_cells(side, &mut tree, live)?;
            // The reader rechecks the shapes that it finds, so only a stray among the NULL rows can do harm.
            outcome.tally.strays &= &tree.nulls;
            Ok(outcome)
        }
        DetailsType::Zonemap | DetailsType::Bloomfilter => by_zones(side, &only_file()?, live),
        DetailsType::Inverted => {
            let (mut text, lists_gone) = (Text::open(side)?, side.lists_gone);
            let tally =
                Ledger { policy: text.policy(), books: &mut text, judges_strays: false, lists_gone, share: side.share }
                    .balance(live)?;
            Ok(Outcome { tally, remarks: text.remarks(), ..Outcome::default() })
        }
        DetailsType::Vector => {
            let (tally, seen) = vectors::compare(side, live)?;
            Ok(Outcome { tally, vectors: Some(seen), ..Outcome::default() })
        }
        _ => Err(unknown(format!("the entries of a {storage} index are not read"))),
    }
}

fn by_zones(side: &Side, file: &LanceFile, live: [&RoaringTreemap; 2]) -> Result<Outcome> {
    let zones = Zones { file, side }.check(live[0])?;
    let nulls = sets::row_set_at(file, "null_bitmap")?.map(|rows| by_cells(side, &mut NullRows(rows), live));
    let mut tally = nulls.transpose()?.unwrap_or_default().tally;
    tally.entries += zones.entries;
    tally.wrong |= zones.wrong;
    tally.missing |= zones.missing;
    tally.doubtful |= zones.doubtful;
    Ok(Outcome { tally, ..Outcome::default() })
}

fn by_cells(side: &Side, contents: &mut dyn Contents, live: [&RoaringTreemap; 2]) -> Result<Outcome> {
    let are_revived = side.subject.reviving(side.segment).into_iter().flatten().any(|it| side.subject.minds(it));
    let (policy, judges_strays) = (contents.policy(), are_revived && !contents.minds_repeats());
    let books = &mut ByCells { side, contents };
    let tally =
        Ledger { books, policy, judges_strays, lists_gone: side.lists_gone, share: side.share }.balance(live)?;
    Ok(Outcome { tally, remarks: contents.remarks(), ..Outcome::default() })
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
        self.side.each_named(names, &mut |batch| {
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

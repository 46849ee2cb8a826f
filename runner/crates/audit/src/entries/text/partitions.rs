//! LAY-22 and LAY-23: the postings of a full-text segment, a block at a time.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use fst::Streamer;
use roaring::{RoaringBitmap, RoaringTreemap};
use rustc_hash::FxHashMap;
use table_files::{Kind, Location, footer::LanceFile};

use super::{
    bounds::{Impacts, Scorer},
    postings::{self, Codec, PositionCodec},
};
use crate::{
    read::{
        cells::{Cell, Cells},
        files::{Files, index_file},
        no_verdict::unknown,
    },
    settings::Settings,
};

/// The first lists of a file are often the longest, so its rows are asked for by their lengths.
const POSTINGS_IN_A_REQUEST: u64 = 2 << 20;
/// After the impacts of each block come those of each group of so many.
const BLOCKS_IN_A_GROUP: usize = 32;

pub struct Partitions {
    folder: Location,
    numbers: Vec<u64>,
}

#[derive(Clone, Copy)]
pub struct Document {
    pub name: u64,
    /// Its place in the row's list, where each element is a document.
    pub element: u32,
    length: u32,
}

/// Some postings of one term.
#[derive(Default)]
pub struct Block {
    numbers: Vec<u32>,
    frequencies: Vec<u32>,
    /// Empty in an index without them.
    positions: Vec<u32>,
}

impl Block {
    /// Each posting's document, frequency and positions.
    pub fn postings<'a>(&'a self, documents: &'a [Document]) -> impl Iterator<Item = (Document, u32, &'a [u32])> {
        let mut positions = &self.positions[..];
        self.numbers.iter().zip(&self.frequencies).map(move |(&number, &frequency)| {
            (documents[number as usize], frequency, positions.split_off(..frequency as usize).unwrap_or_default())
        })
    }
}

/// What bears on scores, by the stored names of rows.
#[derive(Default)]
pub struct Scoring {
    /// Where the stored length is not the number of terms: by how much. Some tokenizers count a place only once.
    pub excess: FxHashMap<u64, i64>,
    /// A bound is below their score.
    pub unbounded: RoaringTreemap,
}

type Visit<'a> = &'a mut dyn FnMut(&[u8], &Block, &[Document]);

impl Partitions {
    pub fn open(files: &Files, folder: &Location) -> Result<Self> {
        if folder.join("invert.lance").is(Kind::File) {
            return Err(unknown("the layout is from before full-text indexes had partitions"));
        }
        let metadata = index_file(&folder.join("metadata.lance"))?;
        let garbled = || format!("{}: its partitions or its settings are garbled", metadata.path);
        if metadata.has("deleted_fragments") {
            files.scan(&metadata, ["deleted_fragments"], |_, [sets], rows| {
                let decode = |at| RoaringBitmap::deserialize_from(sets.bytes(at)).map(drop);
                (0..rows).try_for_each(decode).context("its set of deleted fragments is garbled")
            })?;
        }
        let numbers = serde_json::from_str(metadata.needed_text("partitions")?).with_context(garbled)?;
        serde_json::from_str::<Settings>(metadata.needed_text("params")?).with_context(garbled)?;
        Ok(Self { folder: folder.clone(), numbers })
    }

    fn file(&self, number: u64, name: &str) -> Result<LanceFile> {
        index_file(&self.folder.join(format!("part_{number}_{name}.lance")))
    }

    pub fn each_term(&self, files: &Files, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.numbers.iter().try_for_each(|&number| self.dictionary(files, number, &mut |term, _| visit(term)))
    }

    pub fn each_block(&self, files: &Files, visit: Visit) -> Result<Scoring> {
        let mut scoring = Scoring::default();
        for &number in &self.numbers {
            let (file, documents) = (self.file(number, "invert")?, self.documents(files, number)?);
            let (mut spellings, mut terms) = (Vec::new(), Vec::new());
            self.dictionary(files, number, &mut |term, list| {
                terms.push((list, spellings.len()..spellings.len() + term.len()));
                spellings.extend(term);
            })?;
            terms.sort_unstable_by_key(|(list, _)| *list);
            ensure!(terms.last().is_none_or(|(list, _)| *list < file.rows), "{}: a term has no list", file.path);
            let (mut lists, mut terms) = (Lists::new(&file, &documents)?, terms.into_iter().peekable());
            files.scan_parts(&file, lists.columns(), &by_length(files, &file)?, |first, columns, rows| {
                while let Some((list, spelling)) = terms.next_if(|(list, _)| *list < first + rows as u64) {
                    let visit = &mut |block: &Block| visit(&spellings[spelling.clone()], block, &documents);
                    lists
                        .walk(&columns, (list - first) as usize, &mut scoring, visit)
                        .context("a posting list is garbled")?;
                }
                Ok(())
            })?;
            for (document, sum) in documents.iter().zip(lists.lengths).filter(|(document, sum)| document.length != *sum)
            {
                *scoring.excess.entry(document.name).or_default() += i64::from(document.length) - i64::from(sum);
            }
        }
        Ok(scoring)
    }

    fn documents(&self, files: &Files, number: u64) -> Result<Vec<Document>> {
        let (file, mut documents) = (self.file(number, "docs")?, Vec::new());
        // An element of a list within a list has several numbers, and is told by its terms alone.
        let has_elements = file.has("_doc_index_0") && !file.has("_doc_index_1");
        let columns = ["_rowid", "_num_tokens", if has_elements { "_doc_index_0" } else { "_num_tokens" }];
        files.scan(&file, columns, |_, [names, lengths, elements], rows| {
            documents.extend((0..rows).map(|at| Document {
                name: names.number(at),
                element: if has_elements { elements.number(at) as u32 } else { 0 },
                length: lengths.number(at) as u32,
            }));
            Ok(())
        })?;
        let total = documents.iter().map(|document| u64::from(document.length)).sum::<u64>().to_string();
        ensure!(file.text("total_tokens").is_none_or(|it| it == total), "{}: its lengths do not add up", file.path);
        Ok(documents)
    }

    /// Visits each term, with the number of its posting list.
    fn dictionary(&self, files: &Files, number: u64, visit: &mut dyn FnMut(&[u8], u64)) -> Result<()> {
        let file = self.file(number, "tokens")?;
        if file.has("_token") {
            return files.scan(&file, ["_token", "_token_id"], |_, [words, lists], rows| {
                (0..rows).for_each(|at| visit(words.bytes(at), lists.number(at)));
                Ok(())
            });
        }
        files.scan(&file, ["_token_fst_bytes"], |_, [automata], rows| {
            for at in 0..rows {
                let map = fst::Map::new(automata.bytes(at))?;
                // Its checksum. A garbled automaton would make the walk panic.
                map.as_fst().verify()?;
                let mut words = map.stream();
                while let Some((word, list)) = words.next() {
                    visit(word, list);
                }
            }
            Ok(())
        })
    }
}

fn by_length(files: &Files, file: &LanceFile) -> Result<Vec<Range<u64>>> {
    let (mut parts, mut start, mut postings) = (Vec::new(), 0, 0u64);
    // A small file is not worth a second request.
    if file.file_bytes > POSTINGS_IN_A_REQUEST {
        files.scan(file, ["_length"], |first, [lengths], rows| {
            for (at, end) in (0..rows).zip(first + 1..) {
                postings = postings.saturating_add(lengths.number(at));
                if postings >= POSTINGS_IN_A_REQUEST {
                    parts.push(start..end);
                    (start, postings) = (end, 0);
                }
            }
            Ok(())
        })?;
    }
    parts.push(start..file.rows);
    Ok(parts)
}

#[derive(Clone, Copy)]
enum Positions {
    None,
    OfEachPosting,
    OfEachBlock(PositionCodec),
}

/// Decodes the lists of one file.
struct Lists<'a> {
    documents: &'a [Document],
    codec: Codec,
    positions: Positions,
    has_impacts: bool,
    scorer: Scorer,
    /// For each document, the sum of its frequencies so far.
    lengths: Vec<u32>,
    block: Block,
    impacts: Impacts,
}

impl<'a> Lists<'a> {
    fn new(file: &LanceFile, documents: &'a [Document]) -> Result<Self> {
        let strange = || unknown("the posting lists have an unknown encoding");
        let codec = match (file.text("posting_block_size"), file.text("posting_tail_codec")) {
            (size @ (None | Some("128" | "256")), tail @ (None | Some("fixed32_v1" | "varint_delta_v1"))) => {
                Codec { has_long_blocks: size == Some("256"), has_varint_tail: tail == Some("varint_delta_v1") }
            }
            _ => return Err(strange()),
        };
        let positions = match file.text("positions_codec") {
            _ if file.has("_position") => Positions::OfEachPosting,
            _ if !file.has("_compressed_position") => Positions::None,
            Some("packed_delta_v1") => Positions::OfEachBlock(PositionCodec::Packed),
            None | Some("varint_doc_delta_v2") => Positions::OfEachBlock(PositionCodec::Varints),
            Some(_) => return Err(strange()),
        };
        let total: u64 = documents.iter().map(|document| u64::from(document.length)).sum();
        let scorer = Scorer { documents: documents.len() as f32, mean_length: total as f32 / documents.len() as f32 };
        let (has_impacts, lengths, (block, impacts)) =
            (file.has("_impacts"), vec![0; documents.len()], Default::default());
        Ok(Self { documents, codec, positions, has_impacts, scorer, lengths, block, impacts })
    }

    /// One that the file lacks repeats the one before.
    fn columns(&self) -> [&'static str; 6] {
        let impacts = if self.has_impacts { "_impacts" } else { "_max_score" };
        let [positions, starts] = match self.positions {
            Positions::None => [impacts; 2],
            Positions::OfEachPosting => ["_position"; 2],
            Positions::OfEachBlock(_) => ["_compressed_position", "_position_block_offset"],
        };
        ["_posting", "_length", "_max_score", impacts, positions, starts]
    }

    fn walk(
        &mut self,
        columns: &[Cells; 6],
        at: usize,
        scoring: &mut Scoring,
        visit: &mut dyn FnMut(&Block),
    ) -> Option<()> {
        let [lists, lengths, best_scores, impacts, positions, starts] = columns;
        let (Cell::Float(best), length, (blocks, range)) =
            (best_scores.get(at), lengths.number(at) as usize, lists.items(at)?)
        else {
            return None;
        };
        let (mut left, mut last) = (length, None);
        for (number, bytes) in range.clone().map(|item| blocks.bytes(item)).enumerate() {
            if left == 0 {
                break;
            }
            let Block { numbers, frequencies, positions: places } = &mut self.block;
            [&mut *numbers, frequencies, places].into_iter().for_each(Vec::clear);
            self.codec.decode(bytes, left, numbers, frequencies)?;
            for (&document, &frequency) in numbers.iter().zip(&*frequencies) {
                let sum =
                    self.lengths.get_mut(document as usize).filter(|_| last.replace(document) < Some(document))?;
                *sum = sum.wrapping_add(frequency);
            }
            match self.positions {
                Positions::None => {}
                Positions::OfEachPosting => {
                    let (own, all) = positions.items(at).filter(|(_, all)| all.len() == length)?;
                    for (&frequency, posting) in frequencies.iter().zip(all.end - left..) {
                        let (parts, some) = own.items(posting)?;
                        postings::own_positions(some.map(|part| parts.bytes(part)), frequency, places)?;
                    }
                }
                Positions::OfEachBlock(codec) => {
                    let (stream, (starts, all)) = (positions.bytes(at), starts.items(at)?);
                    let start =
                        |number| all.clone().nth(number).map_or(stream.len(), |item| starts.number(item) as usize);
                    codec.decode(stream.get(start(number)..start(number + 1))?, frequencies, places)?;
                }
            }
            let postings =
                || frequencies.iter().zip(&*numbers).map(|(&tf, &it)| (tf, self.documents[it as usize].length));
            let own = bytes.first_chunk().filter(|_| !self.codec.has_long_blocks).map(|it| f32::from_le_bytes(*it));
            let mut is_bounded =
                self.scorer.is_bounded(own.map_or(best as f32, |own| own.min(best as f32)), length, postings());
            if let Some((entries, all)) = impacts.items(at).filter(|_| self.has_impacts) {
                let is_last_of_group = (number + 1) % BLOCKS_IN_A_GROUP == 0 || number + 1 == range.len();
                for (entry, ends_here) in [(number, true), (range.len() + number / BLOCKS_IN_A_GROUP, is_last_of_group)]
                {
                    self.impacts.read(entries.bytes(all.clone().nth(entry)?))?;
                    is_bounded &= self.impacts.outdo(postings()) && (!ends_here || last == Some(self.impacts.last));
                }
            }
            if !is_bounded {
                scoring.unbounded.extend(numbers.iter().map(|&number| self.documents[number as usize].name));
            }
            left -= numbers.len();
            visit(&self.block);
        }
        (left == 0).then_some(())
    }
}

//! LAY-22 to LAY-24: a full-text segment has each term that the reader makes of a row, as often and at the same places.
//!
//! To have the reader index every row again would take as long as the build. So where a tokenizer only splits, the first
//! look does the splitting, and asks the reader once for each word. What then differs is asked again as whole texts.

pub mod analyzer;
mod bounds;
mod partitions;
mod postings;

use analyzer::{Analyzer, Form, Texts, Token};
use anyhow::Result;
pub use partitions::Partitions;
use roaring::RoaringTreemap;
use rustc_hash::{FxHashMap, FxHashSet};
use twox_hash::XxHash64;

use super::{
    contents::Remark,
    ledger::{Books, Entries, Expected, Key, Leeway, Policy, RowKeys},
    side::Side,
};
use crate::{CheckId, settings, versions::has_old_stems};

/// So much waits before the reader is asked: bytes of whole texts, or words.
const WAITING: usize = 4 << 20;
const REMEMBERED_WORDS: usize = 2 << 20;

pub struct Text<'a> {
    side: &'a Side<'a>,
    partitions: Partitions,
    analyzer: Analyzer<'a>,
    /// Whether a character ends a word, for as long as the reader is asked word by word.
    splitter: Option<Splitter>,
    /// Whether another release than the reader's may have made the terms.
    may_be_foreign: bool,
    /// Those of the reader's terms that look like a stop word.
    made: FxHashSet<u64>,
    /// The stored terms that the reader drops from every query. Looked for once something differs.
    unasked: Option<FxHashMap<u64, String>>,
    /// By how much a row's stored length differs from its number of terms.
    excess: FxHashMap<u64, i64>,
    miscounted: RoaringTreemap,
    unbounded: RoaringTreemap,
}

#[derive(Clone, Copy)]
enum Splitter {
    AtSigns,
    AtSpaces,
}

/// Rows that wait for the reader's terms.
struct Waiting {
    /// Each row's name, the end of its words, and whether its cell was understood.
    rows: Vec<(u64, usize, bool)>,
    /// Whole cells, or words that are new.
    texts: Texts,
    /// By their numbers in `terms`.
    words: Vec<u32>,
    numbers: FxHashMap<u64, u32>,
    terms: Vec<Option<u64>>,
}

struct RowTerms(Vec<Key>, bool);

impl RowKeys for RowTerms {
    fn keys(&mut self) -> &[Key] {
        &self.0
    }

    fn leeway(&mut self) -> Leeway {
        if self.1 { Leeway::None } else { Leeway::Doubt }
    }
}

fn may_be_stop_word(term: &[u8]) -> bool {
    term.len() <= 24 && !term.iter().any(u8::is_ascii_digit)
}

impl<'a> Text<'a> {
    pub fn open(side: &'a Side<'a>) -> Result<Self> {
        let (&Side { subject, segment, reader, .. }, files) = (side, &side.reading.files);
        let (partitions, analyzer) =
            (Partitions::open(files, &segment.folder)?, Analyzer { reader, files, settings: settings::of(segment) });
        let splitter = match analyzer.tokenizer() {
            _ if Form::of(side.source.column) != Form::Text || subject.is_beyond_catalogue => None,
            "simple" => Some(Splitter::AtSigns),
            "whitespace" => Some(Splitter::AtSpaces),
            _ => None,
        };
        // It only chooses the finding's name, so a history that cannot be read is as good as none.
        let ancestors = subject.history.ancestry(&segment.metadata).unwrap_or_default();
        let may_be_foreign = has_old_stems(&segment.metadata) == subject.minds(subject.known.new_stemmer)
            || ancestors.iter().any(|(birth, _)| birth.writer != Some(subject.reader));
        Ok(Self {
            side,
            partitions,
            analyzer,
            splitter,
            may_be_foreign,
            made: FxHashSet::default(),
            unasked: None,
            excess: FxHashMap::default(),
            miscounted: RoaringTreemap::new(),
            unbounded: RoaringTreemap::new(),
        })
    }

    pub fn policy(&self) -> Policy {
        Policy { is_kin: self.may_be_foreign.then_some(analyzer::is_kin), ..Policy::default() }
    }

    pub fn remarks(self) -> Vec<Remark> {
        let unsound = |check, what, rows| Remark::unsound(check, "LAY-23", what, rows);
        vec![
            unsound(
                CheckId::WrongLengths,
                "the stored length is not that of the text, so scores are wrong",
                self.miscounted,
            ),
            unsound(
                CheckId::WrongBounds,
                "a stored bound is below the score, so a search with a limit can skip them",
                self.unbounded,
            ),
            Remark::StopWords(self.unasked.unwrap_or_default().into_values().collect()),
        ]
    }

    fn settle(&mut self, waiting: &mut Waiting, take: Expected) -> Result<()> {
        let (has_positions, new) = (self.analyzer.has("with_position"), waiting.texts.count());
        let analysis = self.analyzer.analyze(
            &mut waiting.texts,
            has_positions && self.splitter.is_none(),
            &mut |spelling, term| {
                self.made.extend(may_be_stop_word(spelling).then_some(term));
            },
        )?;
        let (mut of_texts, mut row, mut start) = (analysis.by_text(), RowTerms(Vec::new(), true), 0);
        if self.splitter.is_some() {
            waiting.terms.extend(of_texts.by_ref().take(new).map(|tokens| tokens.first().map(|token| token.term)));
        }
        for (number, (name, end, is_understood)) in (0..).zip(waiting.rows.drain(..)) {
            if self
                .excess
                .get(&name)
                .is_some_and(|by| self.splitter.is_some() || analysis.excess.get(&number) != Some(by))
            {
                self.miscounted.insert(name);
            }
            row.0.clear();
            if self.splitter.is_some() {
                let terms = waiting.words[start..end].iter().map(|&word| waiting.terms[word as usize]);
                let key = |(term, position): (Option<u64>, u32)| {
                    Some(analyzer::placed(term?, 0, position * u32::from(has_positions)))
                };
                row.0.extend(terms.zip(0..).filter_map(key).map(Key::once));
            } else {
                let key =
                    |it: &Token| Key { hash: analyzer::placed(it.term, it.element, it.position), count: it.count };
                row.0.extend(of_texts.next().unwrap_or_default().iter().map(key));
            }
            (row.1, start) = (is_understood, end);
            take(name, &mut row);
        }
        waiting.words.clear();
        if waiting.terms.len() > REMEMBERED_WORDS {
            (waiting.numbers, waiting.terms) = Default::default();
        }
        Ok(())
    }

    /// Those of the stored terms that no row gives, and of which the reader makes nothing.
    fn find_unasked(&self) -> Result<FxHashMap<u64, String>> {
        let (mut words, mut texts) = (FxHashMap::default(), Texts::new(Form::Text));
        if self.analyzer.has("remove_stop_words") {
            self.partitions.each_term(self.analyzer.files, &mut |term| {
                let hash =
                    Some(analyzer::hash(term)).filter(|hash| may_be_stop_word(term) && !self.made.contains(hash));
                words.extend(hash.map(|hash| (hash, String::from_utf8_lossy(term).into_owned())));
            })?;
        }
        let words = Vec::from_iter(words);
        words.iter().for_each(|(_, word)| texts.add(word));
        let analysis = self.analyzer.analyze(&mut texts, false, &mut |_, _| {})?;
        Ok(words
            .into_iter()
            .zip(analysis.by_text())
            .filter(|(_, tokens)| tokens.is_empty())
            .map(|(word, _)| word)
            .collect())
    }
}

impl Waiting {
    fn add_word(&mut self, word: &str) {
        let number = *self.numbers.entry(XxHash64::oneshot(0, word.as_bytes())).or_insert_with(|| {
            self.texts.add(word);
            (self.terms.len() + self.texts.count() - 1) as u32
        });
        self.words.push(number);
    }
}

impl Books for Text<'_> {
    fn entries(&mut self, take: Entries) -> Result<()> {
        self.side.following_moves(take, |take| {
            let scoring = self.partitions.each_block(self.analyzer.files, &mut |spelling, block, documents| {
                let term = analyzer::hash(spelling);
                if self.unasked.as_ref().is_some_and(|unasked| unasked.contains_key(&term)) {
                    return;
                }
                for (document, count, positions) in block.postings(documents) {
                    let hash = |position| analyzer::placed(term, document.element, position);
                    if positions.is_empty() {
                        take(document.name, Key { hash: hash(0), count });
                    }
                    positions.iter().for_each(|&position| _ = take(document.name, Key::once(hash(position))));
                }
            })?;
            self.excess =
                scoring.excess.into_iter().filter_map(|(name, by)| Some((self.side.moves.follow(name)?, by))).collect();
            self.unbounded = scoring.unbounded;
            Ok(())
        })
    }

    fn rows(&mut self, names: &RoaringTreemap, take: Expected) -> Result<()> {
        let (side, (rows, words, numbers, terms)) = (self.side, Default::default());
        let mut waiting = Waiting { rows, texts: Texts::new(Form::of(side.source.column)), words, numbers, terms };
        // Each byte can begin several n-grams.
        let room = if self.analyzer.tokenizer() == "ngram" { WAITING / 4 } else { WAITING * 2 };
        side.each_named(names, &mut |batch| {
            for row in batch.rows.iter().filter(|row| names.contains(row.name)) {
                let (at, mut is_understood) = (row.at as usize, true);
                let text = || str::from_utf8(batch.cells.bytes(at)).unwrap_or_default();
                match self.splitter {
                    Some(Splitter::AtSigns) => {
                        reference_impl::rules::analyzer::tokens(text()).for_each(|word| waiting.add_word(word))
                    }
                    Some(Splitter::AtSpaces) => text().split_ascii_whitespace().for_each(|word| waiting.add_word(word)),
                    None => is_understood = waiting.texts.add_cell(&batch.cells, at),
                }
                waiting.rows.push((row.name, waiting.words.len(), is_understood));
                if waiting.texts.bytes() > room || waiting.words.len() + 4 * waiting.rows.len() > 2 * WAITING {
                    self.settle(&mut waiting, take)?;
                }
            }
            Ok(())
        })?;
        self.settle(&mut waiting, take)
    }

    fn reconsider(&mut self) -> Result<bool> {
        let found = if self.unasked.is_none() { Some(self.find_unasked()?) } else { None };
        let is_worth_a_look = found.is_some_and(|found| !self.unasked.insert(found).is_empty());
        self.splitter.take_if(|_| !is_worth_a_look);
        Ok(is_worth_a_look)
    }
}

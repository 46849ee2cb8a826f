//! LAY-22 to LAY-24: a full-text segment has each term of each row, as often as the row has it.
//!
//! With an analyzer that the reference lacks, it has at least one document for each row with words.

use anyhow::{Context, Result, ensure};
use fst::Streamer;
use reference_impl::rules::analyzer;
use rustc_hash::FxHashSet;
use serde_json::{Map, Value};
use table_files::Location;

use super::{
    cells::Cells,
    contents::{Contents, Remark},
    files::{Files, IndexFile},
    ledger::{self, Entries, Key, Leeway, Policy},
    no_verdict::unknown,
    postings::Codec,
    terms::{self, Terms},
};
use crate::{
    releases::{Known, Release},
    table::Column,
};

/// A shorter word may be a stop word, and in the dictionary only as another word's stem.
const TELLING_WORD_BYTES: usize = 6;

/// The three files of each partition.
pub struct Partitions {
    folder: Location,
    numbers: Vec<u64>,
    settings: Map<String, Value>,
}

impl Partitions {
    pub fn open(folder: &Location) -> Result<Self> {
        if folder.join("invert.lance").is(table_files::Kind::File) {
            return Err(unknown("it has the layout from before full-text indexes had partitions"));
        }
        let metadata = IndexFile::open(folder.join("metadata.lance"))?;
        let json = |key: &str| metadata.footer.text(key).with_context(|| format!("{}: has no `{key}`", metadata.path));
        let garbled = || format!("{}: its partitions or its settings are garbled", metadata.path);
        let numbers = serde_json::from_str(json("partitions")?).with_context(garbled)?;
        Ok(Self {
            folder: folder.clone(),
            numbers,
            settings: serde_json::from_str(json("params")?).with_context(garbled)?,
        })
    }

    pub fn contents(self, column: &Column, known: &Known, reader: Release) -> Box<dyn Contents> {
        let is_in_lists = column.field_ids.len() > 1 || column.lies_in_list;
        let is = |name: &str, values: &[&str]| {
            self.settings.get(name).and_then(Value::as_str).is_some_and(|it| values.contains(&it))
        };
        // Some releases join the elements of a list with spaces, which only these tokenizers keep.
        let keeps_spaces = is("base_tokenizer", &["raw", "ngram"]);
        let is_prose = !is("lance_tokenizer", &["json"]) && !keeps_spaces;
        match Terms::of(&self.settings, known.analyses(), reader).filter(|_| !(is_in_lists && keeps_spaces)) {
            Some(terms) => Box::new(Text { partitions: self, lacking: vec![0; terms.analyses.len()], terms, looks: 0 }),
            None => Box::new(Documents { partitions: self, dictionary: FxHashSet::default(), is_in_lists, is_prose }),
        }
    }

    fn file(&self, number: u64, name: &str) -> Result<IndexFile> {
        IndexFile::open(self.folder.join(format!("part_{number}_{name}.lance")))
    }

    /// Visits each document's row, and its number of terms.
    fn documents(&self, files: &mut Files, number: u64, visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
        files.scan(&self.file(number, "docs")?, ["_rowid", "_num_tokens"], None, |_, [names, lengths], rows| {
            (0..rows).for_each(|at| visit(names.number(at), lengths.number(at)));
            Ok(())
        })
    }

    /// Visits the hash of each term, with the number of its posting list.
    fn dictionary(&self, files: &mut Files, number: u64, visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
        let file = self.file(number, "tokens")?;
        if file.has("_token") {
            return files.scan(&file, ["_token", "_token_id"], None, |_, [words, lists], rows| {
                (0..rows).for_each(|at| visit(terms::hash(words.bytes(at)), lists.number(at)));
                Ok(())
            });
        }
        files.scan(&file, ["_token_fst_bytes"], None, |_, [automata], rows| {
            for at in 0..rows {
                let map = fst::Map::new(automata.bytes(at))?;
                // Its checksum. A garbled automaton would make the walk panic.
                map.as_fst().verify()?;
                let mut words = map.stream();
                while let Some((word, list)) = words.next() {
                    visit(terms::hash(word), list);
                }
            }
            Ok(())
        })
    }
}

struct Text {
    partitions: Partitions,
    terms: Terms,
    /// For each analysis, the rows in which it asks for a term that the reader's does not give.
    lacking: Vec<u64>,
    looks: usize,
}

impl Text {
    fn postings(&self, files: &mut Files, number: u64, take: Entries) -> Result<()> {
        let file = self.partitions.file(number, "invert")?;
        let (mut names, mut terms) = (Vec::new(), Vec::new());
        self.partitions.documents(files, number, &mut |name, _| names.push(name))?;
        self.partitions.dictionary(files, number, &mut |term, list| terms.push((list, term)))?;
        terms.retain(|&(_, term)| self.terms.is_asked(term));
        terms.sort_unstable();
        let codec = match (file.footer.text("posting_block_size"), file.footer.text("posting_tail_codec")) {
            (size @ (None | Some("128" | "256")), tail @ (None | Some("fixed32_v1" | "varint_delta_v1"))) => {
                Codec { has_long_blocks: size == Some("256"), has_varint_tail: tail == Some("varint_delta_v1") }
            }
            _ => return Err(unknown("its posting lists have an unknown encoding")),
        };
        let (mut terms, mut documents, mut frequencies) = (terms.into_iter().peekable(), Vec::new(), Vec::new());
        files.scan(&file, ["_posting", "_length"], None, |first, [lists, lengths], rows| {
            while let Some((list, term)) = terms.next_if(|&(list, _)| list < first + rows as u64) {
                let at = (list - first) as usize;
                let (mut left, (blocks, range)) =
                    (lengths.number(at) as usize, lists.items(at).context("a list is NULL")?);
                for block in range {
                    documents.clear();
                    frequencies.clear();
                    let decoded =
                        (left > 0).then(|| codec.decode(blocks.bytes(block), left, &mut documents, &mut frequencies));
                    ensure!(decoded != Some(None), "a posting list is garbled");
                    for (&document, &count) in documents.iter().zip(&frequencies) {
                        take(
                            *names.get(document as usize).context("a posting names no document")?,
                            Key { hash: term, count },
                        );
                    }
                    left -= documents.len();
                }
                ensure!(left == 0, "a posting list is shorter than its length");
            }
            Ok(())
        })?;
        ensure!(terms.next().is_none(), "{}: a term has no posting list", file.path);
        Ok(())
    }

    fn each_token(&mut self, cells: &Cells, at: usize, visit: &mut dyn FnMut(&[Option<u64>])) {
        cells.leaves(at, &mut |texts, at| self.terms.each(&String::from_utf8_lossy(texts.bytes(at)), visit));
    }
}

impl Contents for Text {
    fn entries(&mut self, files: &mut Files, take: Entries) -> Result<()> {
        self.looks += 1;
        self.partitions.numbers.iter().try_for_each(|&number| self.postings(files, number, take))
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        let mut others = Vec::new();
        self.each_token(cells, at, &mut |terms| {
            keys.extend(terms[0].map(Key::once));
            others.extend(
                terms
                    .iter()
                    .enumerate()
                    .filter(|(_, term)| **term != terms[0])
                    .filter_map(|(by, term)| Some((by, (*term)?))),
            );
        });
        others.retain(|&(_, term)| self.looks == 1 && !keys.contains(&Key::once(term)));
        for (by, lacking) in self.lacking.iter_mut().enumerate() {
            *lacking += u64::from(others.iter().any(|&(own, _)| own == by));
        }
        keys.retain(|key| self.terms.is_asked(key.hash));
    }

    fn leeway(&mut self, cells: &Cells, at: usize) -> Leeway {
        let mut is_agreed = true;
        cells.leaves(at, &mut |texts, at| is_agreed &= self.terms.is_agreed(&String::from_utf8_lossy(texts.bytes(at))));
        let mut by_analysis = vec![Vec::new(); self.terms.analyses.len()];
        self.each_token(cells, at, &mut |terms| {
            by_analysis.iter_mut().zip(terms).for_each(|(all, term)| all.extend(term))
        });
        let digest = |terms: &Vec<u64>| {
            ledger::digest(terms.iter().copied().filter(|&it| self.terms.is_asked(it)).map(Key::once))
        };
        let mut digests: Vec<u64> = by_analysis.iter().map(digest).collect();
        digests.dedup();
        match digests.len() {
            2.. => Leeway::Foreign(digests),
            _ if is_agreed => Leeway::None,
            _ => Leeway::Doubt,
        }
    }

    fn minds_repeats(&self) -> bool {
        true
    }

    fn remarks(&mut self) -> Vec<Remark> {
        let others =
            self.terms.analyses.iter().zip(&self.lacking).skip(1).map(|(analysis, &rows)| Remark::OtherTerms {
                readers: analysis.releases,
                by_stemmer: self.terms.stems() && analysis.has_old_stemmer != self.terms.analyses[0].has_old_stemmer,
                rows,
            });
        let has_positions = self.partitions.settings.get("with_position") == Some(&Value::Bool(true));
        others.chain(has_positions.then_some(Remark::NotCompared("the positions of terms"))).collect()
    }
}

struct Documents {
    partitions: Partitions,
    dictionary: FxHashSet<u64>,
    /// Then a row may have a document for each element.
    is_in_lists: bool,
    is_prose: bool,
}

impl Contents for Documents {
    fn entries(&mut self, files: &mut Files, take: Entries) -> Result<()> {
        let is_first_look = self.dictionary.is_empty();
        for &number in &self.partitions.numbers {
            self.partitions.documents(files, number, &mut |name, length| {
                if length > 0 {
                    take(name, Key::once(0));
                }
            })?;
            if is_first_look {
                self.partitions.dictionary(files, number, &mut |term, _| self.dictionary.extend([term]))?;
            }
        }
        Ok(())
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        let mut has_text = false;
        cells.leaves(at, &mut |texts, at| has_text |= !texts.bytes(at).is_empty());
        keys.extend(has_text.then_some(Key::once(0)));
    }

    /// A row without a document may have only stop words, unless one of its words is a term of other rows.
    fn leeway(&mut self, cells: &Cells, at: usize) -> Leeway {
        let is_term =
            |word: &str| word.len() >= TELLING_WORD_BYTES && self.dictionary.contains(&terms::hash(word.as_bytes()));
        let mut has_term = false;
        cells.leaves(at, &mut |texts, at| {
            has_term |= analyzer::tokens(&String::from_utf8_lossy(texts.bytes(at))).any(is_term)
        });
        if has_term && self.is_prose { Leeway::None } else { Leeway::Absence }
    }

    fn policy(&self) -> Policy {
        Policy { allows_extra: self.is_in_lists, ..Policy::default() }
    }

    fn minds_repeats(&self) -> bool {
        true
    }

    fn remarks(&mut self) -> Vec<Remark> {
        vec![Remark::ValuesNotCompared("the terms, since the reference lacks this analyzer")]
    }
}

//! The terms that the reader makes of texts. It indexes them in a scratch table, with the settings of a segment.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{
    ArrayRef,
    builder::{ArrayBuilder, ListBuilder, StringBuilder},
};
use rustc_hash::FxHashMap;
use serde_json::Value;
use twox_hash::XxHash64;

use super::partitions::Partitions;
use crate::{
    read::{cells::Cells, files::Files, json},
    reader::{self, Reader},
    settings::Settings,
    table::Column,
};

/// The bits of a term's hash that depend only on its first letters.
const KIN_BITS: u32 = 12;

/// A term where a text has it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token {
    /// The number of the text.
    pub text: u32,
    pub element: u32,
    /// Without positions, 0.
    pub position: u32,
    pub term: u64,
    pub count: u32,
}

pub fn hash(term: &[u8]) -> u64 {
    XxHash64::oneshot(0, &term[..term.len().min(2)]) << (64 - KIN_BITS) | XxHash64::oneshot(0, term) >> KIN_BITS
}

/// The hash of a term at one place of a row.
pub fn placed(term: u64, element: u32, position: u32) -> u64 {
    term ^ crate::read::cells::mix(u64::from(element) << 32 | u64::from(position)) >> KIN_BITS
}

/// Stemmers differ only in the ends of words.
pub fn is_kin(a: u64, b: u64) -> bool {
    (a ^ b).leading_zeros() >= KIN_BITS
}

/// What a cell of a column is to the analyzer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Text,
    List,
    Json,
}

impl Form {
    pub fn of(column: &Column) -> Self {
        match column.field.logical_type.as_str() {
            "json" => Self::Json,
            _ if column.field_ids.len() > 1 || column.lies_in_list => Self::List,
            _ => Self::Text,
        }
    }
}

/// Cells that are waiting to be analyzed.
pub struct Texts {
    form: Form,
    lists: ListBuilder<StringBuilder>,
}

impl Texts {
    pub fn new(form: Form) -> Self {
        Self { form, lists: ListBuilder::new(StringBuilder::new()) }
    }

    pub fn count(&self) -> usize {
        self.lists.len()
    }

    pub fn bytes(&self) -> usize {
        self.lists.values_ref().values_slice().len() + 8 * self.count()
    }

    pub fn add(&mut self, text: &str) {
        self.lists.values().append_value(text);
        self.lists.append(true);
    }

    /// False for a document that JSON has no text for.
    pub fn add_cell(&mut self, cells: &Cells, at: usize) -> bool {
        let mut is_understood = true;
        if self.form == Form::Json {
            let text = json::text_of(cells.bytes(at));
            is_understood = text.is_some() || cells.is_null(at);
            self.lists.values().append_option(text);
        } else if self.form == Form::Text || !cells.is_null(at) {
            add_leaves(cells, at, self.lists.values());
        }
        self.lists.append(true);
        is_understood
    }
}

/// A NULL element keeps its place.
fn add_leaves(cells: &Cells, at: usize, texts: &mut StringBuilder) {
    match cells.items(at) {
        Some((items, range)) => range.for_each(|item| add_leaves(items, item, texts)),
        None => texts.append_option((!cells.is_null(at)).then(|| String::from_utf8_lossy(cells.bytes(at)))),
    }
}

pub struct Analyzer<'a> {
    pub reader: &'a Reader<'a>,
    pub files: &'a Files<'a>,
    pub settings: Settings,
}

impl Analyzer<'_> {
    pub fn has(&self, setting: &str) -> bool {
        self.settings.get(setting) == Some(&Value::Bool(true))
    }

    pub fn tokenizer(&self) -> &str {
        self.settings.get("base_tokenizer").and_then(Value::as_str).unwrap_or("simple")
    }

    /// `texts` is left empty. `on_term` hears each term's spelling.
    pub fn analyze(
        &self,
        texts: &mut Texts,
        has_positions: bool,
        on_term: &mut dyn FnMut(&[u8], u64),
    ) -> Result<Analysis> {
        let (lists, mut settings, mut tokens) = (texts.lists.finish(), self.settings.clone(), Vec::new());
        if lists.values().null_count() == lists.values().len() {
            return Ok(Analysis::default());
        }
        settings.insert("with_position".to_owned(), has_positions.into());
        // These say how postings are stored, and not every reader's calls take them.
        settings.retain(|name, _| !["block_size", "format_version"].contains(&name.as_str()));
        if texts.form != Form::List {
            settings.remove("document_granularity");
        }
        let column: ArrayRef = if texts.form == Form::List { Arc::new(lists) } else { lists.values().clone() };
        let rows = reader::stream_of(column, (texts.form == Form::Json).then_some("arrow.json"))?;
        let index = self.reader.build(&rows, "INVERTED", &settings)?;
        let files = self.files.of_scratch();
        let mut read = || {
            Partitions::open(&files, &index.folder)?.each_block(&files, &mut |spelling, block, documents| {
                let term = hash(spelling);
                on_term(spelling, term);
                for (document, count, positions) in block.postings(documents) {
                    let token =
                        Token { text: document.name as u32, element: document.element, position: 0, term, count };
                    tokens.extend(positions.iter().map(|&position| Token { position, count: 1, ..token }));
                    tokens.extend(positions.is_empty().then_some(token));
                }
            })
        };
        let excess = read().map_err(reader::of_scratch)?.excess;
        rayon::slice::ParallelSliceMut::par_sort_unstable(&mut tokens[..]);
        Ok(Analysis { tokens, excess })
    }
}

#[derive(Default)]
pub struct Analysis {
    /// In the order of the texts.
    tokens: Vec<Token>,
    /// As in [`super::partitions::Scoring`], by the number of a text.
    pub excess: FxHashMap<u64, i64>,
}

impl Analysis {
    /// The tokens of each text in turn, without end.
    pub fn by_text(&self) -> impl Iterator<Item = &[Token]> {
        let mut tokens = &self.tokens[..];
        (0..).map(move |text| {
            let count = tokens.iter().take_while(|token| token.text == text).count();
            tokens.split_off(..count).unwrap_or_default()
        })
    }
}

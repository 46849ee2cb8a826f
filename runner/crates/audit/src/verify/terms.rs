//! The terms that each release makes of a text (ANA-5), by the settings that a segment records (LAY-24).

use std::collections::BTreeSet;

use conformance_spec::model::Analyzer;
use reference_impl::rules::analyzer;
use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value};

use super::{cells::Cell, folding};
use crate::releases::{Analysis, Release};

/// Tokens whose terms are remembered. Stemming costs far more than looking up.
const REMEMBERED_TOKENS: usize = 1 << 19;

enum Tokenizer {
    Simple,
    Whitespace,
    Raw,
    Ngram { shortest: usize, longest: usize, is_prefix_only: bool },
}

pub struct Terms {
    tokenizer: Tokenizer,
    stages: Analyzer,
    custom_stop_words: Option<BTreeSet<String>>,
    /// The reader's comes first.
    pub analyses: Vec<Analysis>,
    /// The reader's stop words. It never asks for them, so it does not matter whether the segment has them.
    unasked: FxHashSet<u64>,
    /// A token's term by each of the analyses.
    remembered: FxHashMap<String, Box<[Option<u64>]>>,
}

pub fn hash(term: &[u8]) -> u64 {
    Cell::Bytes(term).hash()
}

impl Terms {
    /// `None` for a tokenizer or a language that the reference does not have.
    pub fn of(settings: &Map<String, Value>, mut analyses: Vec<Analysis>, reader: Release) -> Option<Self> {
        let (flag, number) = (|name: &str| settings.get(name)?.as_bool(), |name: &str| settings.get(name)?.as_u64());
        let tokenizer = match settings.get("base_tokenizer")?.as_str()? {
            _ if settings.get("lance_tokenizer").and_then(Value::as_str).is_some_and(|kind| kind != "text") => {
                return None;
            }
            "simple" => Tokenizer::Simple,
            "whitespace" => Tokenizer::Whitespace,
            "raw" => Tokenizer::Raw,
            "ngram" => Tokenizer::Ngram {
                shortest: number("min_ngram_length")?.max(1) as usize,
                longest: number("max_ngram_length")? as usize,
                is_prefix_only: flag("prefix_only")?,
            },
            _ => return None,
        };
        let stages = Analyzer {
            max_token_length: number("max_token_length").and_then(|length| length.try_into().ok()),
            lower_case: flag("lower_case")?,
            stem: flag("stem")?,
            remove_stop_words: flag("remove_stop_words")?,
            ascii_folding: flag("ascii_folding")?,
        };
        let custom_stop_words: Option<BTreeSet<String>> =
            serde_json::from_value(settings.get("custom_stop_words").cloned().unwrap_or_default()).ok()?;
        let needs_language = stages.stem || (stages.remove_stop_words && custom_stop_words.is_none());
        if needs_language && settings.get("language")? != "English" {
            return None;
        }
        analyses.sort_by_key(|analysis| !analysis.releases.contains(reader));
        let stop_words = custom_stop_words.as_ref().unwrap_or(&analyses.first()?.stop_words);
        let unasked =
            stop_words.iter().filter(|_| stages.remove_stop_words).map(|word| hash(word.as_bytes())).collect();
        Some(Self { tokenizer, stages, custom_stop_words, analyses, unasked, remembered: FxHashMap::default() })
    }

    pub fn stems(&self) -> bool {
        self.stages.stem
    }

    pub fn is_asked(&self, term: u64) -> bool {
        !self.unasked.contains(&term)
    }

    /// Whether all releases split and fold this text as the reference does.
    pub fn is_agreed(&self, text: &str) -> bool {
        let is_dropped = |character: char| matches!(self.tokenizer, Tokenizer::Simple) && !character.is_alphanumeric();
        !self.stages.ascii_folding
            || text.chars().all(|character| folding::is_agreed(character) || is_dropped(character))
    }

    /// Visits each token of a text, with its term by each of the analyses.
    pub fn each(&mut self, text: &str, visit: &mut dyn FnMut(&[Option<u64>])) {
        let tokens: Box<dyn Iterator<Item = &str>> = match self.tokenizer {
            Tokenizer::Simple => Box::new(analyzer::tokens(text)),
            Tokenizer::Whitespace => Box::new(text.split_ascii_whitespace()),
            Tokenizer::Raw => Box::new(std::iter::once(text)),
            Tokenizer::Ngram { shortest, longest, is_prefix_only } => {
                let starts = text.char_indices().take(if is_prefix_only { 1 } else { usize::MAX });
                Box::new(starts.map(|(start, _)| &text[start..]).flat_map(move |rest| {
                    let ends = rest.char_indices().map(|(place, character)| place + character.len_utf8());
                    ends.take(longest).skip(shortest - 1).map(|end| &rest[..end])
                }))
            }
        };
        for token in tokens {
            match self.remembered.get(token) {
                Some(terms) => visit(terms),
                None => {
                    let terms: Box<[_]> = self.analyses.iter().map(|analysis| self.term(token, analysis)).collect();
                    visit(&terms);
                    self.remember(token, terms);
                }
            }
        }
    }

    fn remember(&mut self, token: &str, terms: Box<[Option<u64>]>) {
        if self.remembered.len() >= REMEMBERED_TOKENS {
            self.remembered.clear();
        }
        if token.len() < 64 {
            self.remembered.insert(token.to_owned(), terms);
        }
    }

    fn term(&self, token: &str, analysis: &Analysis) -> Option<u64> {
        let stem = |word: &str| match analysis.has_old_stemmer {
            true => Stemmer::create(Algorithm::English).stem(word).into_owned(),
            false => analyzer::stem(word),
        };
        let stop_words = self.custom_stop_words.as_ref().unwrap_or(&analysis.stop_words);
        analyzer::term_of(token, self.stages, &stem, &|word| stop_words.contains(word))
            .map(|term| hash(term.as_bytes()))
    }
}

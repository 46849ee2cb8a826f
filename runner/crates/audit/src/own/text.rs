//! The rows that full-text queries match. The reader makes the terms of each row anew, so any language will do.

use std::collections::BTreeMap;

use anyhow::Result;
use conformance_spec::model::{MultiMatch, Operator, Phrase, TextMatch, TextQuery};
use reference_impl::rules::search;
use roaring::{MultiOps, RoaringTreemap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::rows::Bounds;
use crate::{
    entries::text::analyzer::{self, Analyzer, Form, Texts, Token},
    read::{Reading, no_verdict::unknown, rows::Source},
    releases::Naming,
    table::Column,
};

const BYTES_AT_A_TIME: usize = 4 << 20;
const DEFAULT_EXPANSIONS: u32 = 50;

/// What the rows of one column have of the queries' texts.
#[derive(Default)]
pub struct Postings {
    /// Whether the tokenizer only splits. Others can put several terms at one place.
    is_plain: bool,
    is_list: bool,
    tokens: BTreeMap<String, Vec<Token>>,
    rows: FxHashMap<u64, RoaringTreemap>,
    phrases: BTreeMap<String, RoaringTreemap>,
    /// For each word of a fuzzy query, the terms within two edits.
    near: BTreeMap<String, BTreeMap<String, u64>>,
}

/// The matches and the phrases that a query consists of.
fn leaves(query: &TextQuery) -> Vec<(TextMatch, bool)> {
    let of_part = |part: &TextQuery| match part {
        TextQuery::Match(it) => vec![(it.clone(), false)],
        TextQuery::Phrase(it) => vec![(it.all_terms(), true)],
        TextQuery::MultiMatch(it) | TextQuery::CombinedFields(it) => {
            it.by_column().into_iter().map(|it| (it, false)).collect()
        }
        _ => Vec::new(),
    };
    query.parts().into_iter().flat_map(of_part).collect()
}

impl Postings {
    pub fn of(reading: &Reading, column: &Column, analyzer: &Analyzer, queries: &[TextQuery]) -> Result<Self> {
        let (form, has_positions) = (Form::of(column), analyzer.has("with_position"));
        if form == Form::Json {
            return Err(unknown("a search in JSON has no model here"));
        }
        let is_plain = ["simple", "whitespace", "raw"].contains(&analyzer.tokenizer());
        let (mut found, mut texts) =
            (Self { is_plain, is_list: form == Form::List, ..Self::default() }, Texts::new(Form::Text));
        for (leaf, is_phrase) in queries.iter().flat_map(leaves).filter(|(it, _)| it.column == column.name()) {
            for word in search::fuzzy_terms(&leaf.text).into_iter().filter(|_| leaf.is_fuzzy()) {
                found.tokens.entry(word.clone()).or_default();
                found.near.entry(word).or_default();
            }
            found.phrases.extend(is_phrase.then(|| (leaf.text.clone(), RoaringTreemap::new())));
            found.tokens.entry(leaf.text).or_default();
        }
        found.tokens.keys().for_each(|text| texts.add(text));
        let analysis = analyzer.analyze(&mut texts, has_positions, &mut |_, _| {})?;
        found.tokens.values_mut().zip(analysis.by_text()).for_each(|(own, tokens)| *own = tokens.to_vec());
        found.rows = found.tokens.values().flatten().map(|token| (token.term, RoaringTreemap::new())).collect();

        let (mut texts, mut names) = (Texts::new(form), Vec::new());
        reading.each(
            Source { column, naming: Naming::ById, json: None },
            &reading.table.fragments.ids,
            &mut |batch| {
                for row in batch.rows {
                    texts.add_cell(&batch.cells, row.at as usize);
                    names.push(row.name);
                    if texts.bytes() > BYTES_AT_A_TIME {
                        found.take_in(analyzer, &mut texts, &std::mem::take(&mut names))?;
                    }
                }
                Ok(())
            },
        )?;
        found.take_in(analyzer, &mut texts, &names)?;
        Ok(found)
    }

    fn take_in(&mut self, analyzer: &Analyzer, texts: &mut Texts, names: &[u64]) -> Result<()> {
        let (has_positions, mut seen) =
            (analyzer.has("with_position") && !self.phrases.is_empty(), FxHashSet::default());
        let analysis = analyzer.analyze(texts, has_positions, &mut |spelling, term| {
            for (word, near) in self.near.iter_mut().take(if seen.insert(term) { usize::MAX } else { 0 }) {
                let spelling = String::from_utf8_lossy(spelling);
                if spelling.chars().count().abs_diff(word.chars().count()) <= 2
                    && search::is_within_edits(&spelling, word, 2)
                {
                    near.insert(spelling.into_owned(), term);
                    self.rows.entry(term).or_default();
                }
            }
        })?;
        for (&name, tokens) in names.iter().zip(analysis.by_text()) {
            tokens
                .iter()
                .for_each(|token| self.rows.get_mut(&token.term).into_iter().for_each(|rows| _ = rows.insert(name)));
            for (text, rows) in self.phrases.iter_mut().filter(|_| has_positions) {
                rows.extend(holds_phrase(tokens, &self.tokens[text]).then_some(name));
            }
        }
        Ok(())
    }

    fn exactly(&self, query: &TextMatch) -> Bounds {
        let of_terms = self.tokens[&query.text].iter().map(|token| Bounds::exactly(self.rows[&token.term].clone()));
        self.joined(of_terms.collect(), query.operator)
    }

    fn fuzzily(&self, query: &TextMatch) -> Result<Bounds> {
        let words = search::fuzzy_terms(&query.text);
        let edits = |word: &str| if query.auto_fuzziness { search::auto_fuzziness(word) } else { query.fuzziness };
        let near = |word: &String| {
            let is_near = |term: &str| {
                search::is_within_edits(term, word, edits(word))
                    && search::keeps_prefix(term, word, query.prefix_length.unwrap_or(0))
            };
            Vec::from_iter(self.near[word].iter().filter(|(term, _)| is_near(term)).map(|(_, term)| &self.rows[term]))
        };
        let is_capped = words.iter().map(|word| near(word).len()).sum::<usize>()
            > query.max_expansions.unwrap_or(DEFAULT_EXPANSIONS) as usize;
        // SEA-4 is no MUST, so a word that the analyzer changes decides nothing.
        let is_left_alone =
            |word: &String| matches!(&self.tokens[word][..], [only] if only.term == analyzer::hash(word.as_bytes()));
        if !self.is_plain || !words.iter().all(is_left_alone) {
            return Err(unknown(
                "the analyzer changes a word of the fuzzy search, and releases differ on what follows",
            ));
        }
        let of_word = |word: &String| {
            let (all, own) = (near(word).union(), &self.rows[&analyzer::hash(word.as_bytes())]);
            Bounds { must: if is_capped { own.clone() } else { all.clone() }, may: all }
        };
        Ok(self.joined(words.iter().map(of_word).collect(), query.operator))
    }

    fn joined(&self, terms: Vec<Bounds>, operator: Option<Operator>) -> Bounds {
        let any = terms.iter().fold(Bounds::default(), Bounds::or);
        let all = terms.iter().fold(any.clone(), Bounds::and);
        match operator {
            Some(Operator::And) if self.is_plain && !self.is_list => all,
            Some(Operator::And) if self.is_plain => Bounds { must: RoaringTreemap::new(), ..all },
            Some(Operator::And) => Bounds { must: all.must, may: any.may },
            _ => any,
        }
    }

    fn phrase(&self, query: &Phrase) -> Bounds {
        let (exact, loose) = (self.phrases[&query.text].clone(), self.exactly(&query.all_terms()).may);
        match self.is_plain && !self.is_list {
            true if query.slop == 0 => Bounds::exactly(exact),
            true => Bounds { must: exact, may: loose },
            false => Bounds { must: RoaringTreemap::new(), may: loose },
        }
    }
}

/// SEA-2.
fn holds_phrase(row: &[Token], phrase: &[Token]) -> bool {
    let Some(first) = phrase.first() else { return false };
    row.iter().filter(|start| start.term == first.term).any(|start| {
        let has = |wanted: &Token| {
            row.iter()
                .any(|it| (it.term, it.position + first.position) == (wanted.term, start.position + wanted.position))
        };
        phrase.iter().all(has)
    })
}

/// SEA-11 and SEA-13. `columns` has all that the query names.
pub fn matching(query: &TextQuery, columns: &BTreeMap<String, &Postings>) -> Result<Bounds> {
    let any = |queries: &[TextQuery]| {
        queries.iter().try_fold(Bounds::default(), |all, it| anyhow::Ok(all.or(&matching(it, columns)?)))
    };
    let in_any_column = |query: &MultiMatch| {
        query.by_column().iter().fold(Bounds::default(), |all, it| all.or(&columns[&it.column].exactly(it)))
    };
    Ok(match query {
        TextQuery::Match(it) if it.is_fuzzy() => columns[&it.column].fuzzily(it)?,
        TextQuery::Match(it) => columns[&it.column].exactly(it),
        TextQuery::Phrase(it) => columns[&it.column].phrase(it),
        TextQuery::Boost(it) => matching(&it.positive, columns)?,
        TextQuery::MultiMatch(it) => in_any_column(it),
        TextQuery::CombinedFields(it) => {
            let mut any_term = it.clone();
            any_term.operator = None;
            Bounds { must: in_any_column(it).must, may: in_any_column(&any_term).may }
        }
        TextQuery::Boolean(it) => {
            let found = any(if it.must.is_empty() { &it.should } else { &it.must })?;
            it.must
                .iter()
                .try_fold(found, |all, it| anyhow::Ok(all.and(&matching(it, columns)?)))?
                .without(&any(&it.must_not)?)
        }
        _ => return Err(unknown("such a search has no model here")),
    })
}

//! Full-text searches for words of sampled rows. The reader's own terms of those rows say which should be found.

use std::collections::BTreeSet;

use anyhow::Result;
use conformance_spec::{
    model::{Phrase, Query, TextMatch},
    wording::clip,
};
use serde_json::{Value, json};

use super::asker::{Asker, Truth, of_no_row};
use crate::{
    entries::text::analyzer::{Analyzer, Form, Texts, Token},
    read::{
        json,
        sample::{Sample, Sampled, spread},
    },
    reader,
    table::Column,
};

const WORDS: usize = 8;
const PHRASES: usize = 3;
/// Of the sample, so much is analyzed.
const TEXT_BYTES: usize = 1 << 20;
/// Scripts with no spaces have longer ones. The terms of the cut word are the reader's too.
const MOST_WORD_CHARS: usize = 200;

/// A query, and a cell that has the same terms.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Search {
    text: String,
    cell: String,
    is_phrase: bool,
}

pub fn check(asker: &mut Asker, column: &Column, analyzer: &Analyzer, sample: &Sample) -> Result<()> {
    let (form, all) = (Form::of(column), Vec::from_iter(sample.rows.iter().filter(|row| !row.cells.is_null(row.at))));
    let mut bytes = 0;
    all.iter().for_each(|row| row.cells.leaves(row.at, &mut |cells, at| bytes += cells.bytes(at).len()));
    let rows = spread(&all, (all.len() * asker.many(TEXT_BYTES) / bytes.max(1)).max(2));
    let (searches, mut texts) = (searches(asker, analyzer, form, &rows), Texts::new(form));
    searches.iter().for_each(|search| texts.add(&search.cell));
    let understood = Vec::from_iter(rows.iter().map(|row| texts.add_cell(&row.cells, row.at)));
    let analysis = match analyzer.analyze(&mut texts, analyzer.has("with_position"), &mut |_, _| {}) {
        Ok(analysis) => analysis,
        // A reader that builds no index with these settings may not search with them either.
        Err(cause) => {
            for search in searches.iter().take(1) {
                asker.search(&[query(column, search, 1)], &format!("a search for \"{}\"", clip(&search.text, 80)))?;
            }
            return Err(cause);
        }
    };
    let of_texts = Vec::from_iter(analysis.by_text().take(searches.len() + rows.len()));
    let (of_searches, of_rows) = of_texts.split_at(searches.len());

    if of_rows.iter().any(|tokens| !tokens.is_empty()) {
        asker.note_value(false);
    }
    let is_by_element = analyzer.settings.contains_key("document_granularity");
    // Releases differ in what a phrase makes of a stop word.
    for (search, &wanted) in
        searches.iter().zip(of_searches).filter(|(it, wanted)| wanted.len() > usize::from(it.is_phrase))
    {
        let holds = |tokens: &[Token]| match search.is_phrase {
            false => tokens.iter().any(|token| wanted.iter().any(|it| it.term == token.term)),
            true => tokens.windows(2).any(|two| {
                (two[0].term, two[1].term, two[1].position - two[0].position)
                    == (wanted[0].term, wanted[1].term, wanted[1].position - wanted[0].position)
            }),
        };
        let outcomes = rows.iter().zip(of_rows).zip(&understood);
        let truth = Truth::of(outcomes.map(|((row, tokens), is_known)| (row.name, is_known.then(|| holds(tokens)))));
        let shown =
            format!("a search for {}\"{}\"", if search.is_phrase { "the phrase " } else { "" }, clip(&search.text, 80));
        let Some(hits) = asker.search(&[query(column, search, asker.most_hits())], &shown)? else { continue };
        asker.enter(&shown, asker.difference(&hits, &truth, is_by_element), None);
        // With a limit the reader skips what cannot be among the best, and dead entries can take places.
        if !search.is_phrase && (1..asker.most_hits()).contains(&hits.len()) {
            let limit = hits.len().min(10);
            let Some(best) = asker.search(&[query(column, search, limit)], &shown)? else { continue };
            let is_right = best.len() == limit && best.iter().all(|hit| hits.contains(hit));
            let how = || of_no_row(format!("with a limit of {limit} gave {} of its {} rows", best.len(), hits.len()));
            asker.enter(&shown, (!is_right).then(how), None);
        }
    }
    Ok(())
}

fn query(column: &Column, search: &Search, limit: usize) -> Query {
    let mut query = reader::ids(limit);
    if search.is_phrase {
        query.phrase = Some(Phrase::new(&column.name(), &search.text));
    } else {
        query.text_match = Some(TextMatch::new(&column.name(), &search.text));
    }
    query
}

fn searches(asker: &Asker, analyzer: &Analyzer, form: Form, rows: &[&Sampled]) -> Vec<Search> {
    let (mut words, mut phrases) = (BTreeSet::new(), Vec::new());
    let plain = |text: &str, is_phrase| Search { text: text.to_owned(), cell: text.to_owned(), is_phrase };
    let has_phrases =
        form == Form::Text && analyzer.has("with_position") && ["simple", "whitespace"].contains(&analyzer.tokenizer());
    for row in spread(rows, asker.many(4 * WORDS)) {
        row.cells.leaves(row.at, &mut |cells, at| {
            if form == Form::Json {
                let document = json::text_of(cells.bytes(at)).and_then(|text| serde_json::from_str(&text).ok());
                let search = |(text, cell): (String, Value)| Search { text, cell: cell.to_string(), is_phrase: false };
                return words.extend(document.and_then(|it| first_value(&it, "")).map(search));
            }
            let text = String::from_utf8_lossy(cells.bytes(at));
            let own = if analyzer.tokenizer() == "raw" { vec![&*text] } else { text.split_whitespace().collect() };
            words.extend(own.iter().map(|word| plain(&String::from_iter(word.chars().take(MOST_WORD_CHARS)), false)));
            let pair = own
                .windows(2)
                .find(|two| has_phrases && two.iter().all(|word| word.chars().all(char::is_alphanumeric)));
            phrases.extend(pair.map(|two| plain(&two.join(" "), true)));
        });
    }
    [spread(&Vec::from_iter(words), asker.many(WORDS)), spread(&phrases, asker.many(PHRASES))].concat()
}

/// A search in JSON is for a path, a type and a value. Gives one, and a document that has only that.
fn first_value(value: &Value, path: &str) -> Option<(String, Value)> {
    match value {
        Value::Object(fields) => fields.iter().filter(|(key, _)| !key.contains([',', ';'])).find_map(|(key, value)| {
            let (search, inner) =
                first_value(value, &if path.is_empty() { key.clone() } else { format!("{path}.{key}") })?;
            Some((search, json!({ key: inner })))
        }),
        Value::Array(items) => items.iter().find_map(|item| first_value(item, path)),
        Value::String(text) => {
            let word = text.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty())?;
            Some((format!("{path},str,{word}"), word.into()))
        }
        Value::Number(number) => Some((format!("{path},number,{number}"), value.clone())),
        Value::Bool(holds) => Some((format!("{path},bool,{holds}"), value.clone())),
        Value::Null => None,
    }
}

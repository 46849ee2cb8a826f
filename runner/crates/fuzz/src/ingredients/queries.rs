//! The ingredients of a query.

use conformance_spec::model::{Operator, QueryStep, Step, TextQuery};
use reference_impl::rules::analyzer;
use serde_json::Value;

use super::{Ingredients, NO_TEXT_INDEX, Role::*, builds, with_text_index};

/// The length of the pieces that an index keeps of a text.
const GRAM: usize = 3;

pub(super) fn note(all: &mut Ingredients, QueryStep { query, page_size, expect, .. }: &QueryStep, history: &[Step]) {
    all.add_if(page_size.is_some(), "pages", Setting);
    all.add_if(query.count, "count", Setting);
    all.add_if(query.scan, "scan", Setting);
    all.add_if(expect.may_be_refused, "odd-literal", Setting);
    all.add_if(query.limit.is_some(), "limit", Lesser);
    all.add_if(query.is_ranked(), "ranking", Lesser);
    all.add_if(query.is_ranked() && query.filter.is_some(), "prefilter", Manner);
    all.add_if(query.searches_text(), "full-text", Background);
    all.add_if(query.text_columns().iter().any(|it| !with_text_index(history).contains(it)), NO_TEXT_INDEX, Manner);
    all.add_if(expect.consistent, "order", Setting);
    all.add_if(query.postfilter, "postfilter", Setting);
    all.add_if(query.text_match.is_some() && !expect.includes.is_empty(), "best-first", Manner);
    query.route.iter().for_each(|route| all.add(route.name(), Setting));
    query.texts().for_each(|text| text.parts().into_iter().for_each(|part| note_text(all, part)));
    if let Some(nearest) = &query.nearest {
        all.add_if(nearest.range.is_some(), "range", Setting);
        all.add_if(nearest.approximate, "approximate", Setting);
    }
    if let Some(filter) = &query.filter {
        note_filter(all, filter, history);
    }
}

fn note_text(all: &mut Ingredients, text: &TextQuery) {
    match text {
        TextQuery::Phrase(phrase) => {
            all.add("phrase", Setting);
            all.add_if(phrase.slop > 0, "slop", Setting);
            all.add_if(phrase.text.contains(' '), "several-words", Nuance);
            let has_stop_word = analyzer::tokens(&phrase.text).any(|word| analyzer::stop_words().contains(word));
            all.add_if(has_stop_word, "stop-word", Nuance);
        }
        TextQuery::Match(text_match) => {
            all.add_if(text_match.operator == Some(Operator::And), "all-terms", Setting);
            all.add_if(text_match.fuzziness > 0, "fuzzy", Setting);
            all.add_if(text_match.fuzziness > 0 && !text_match.text.is_ascii(), "beyond-ascii", Nuance);
        }
        TextQuery::Boolean(_) => all.add("boolean", Setting),
        TextQuery::Boost(_) => all.add("boost", Setting),
        _ => all.add("several-columns", Setting),
    }
}

pub(super) fn note_filter(all: &mut Ingredients, filter: &str, history: &[Step]) {
    note_needles(all, filter);
    note_accessors(all, filter, history);
    let forms: [(&[&str], _, _); 12] = [
        (&["NOT", "!=", "<>"], "negation", Lesser),
        (&["NULL"], "null-test", Lesser),
        (&["starts_with(", " LIKE "], "prefix", Lesser),
        (&["st_"], "spatial", Lesser),
        (&[" LIKE "], "like", Nuance),
        (&[" IN ("], "in-list", Nuance),
        (&[" TRUE", " FALSE"], "truth-test", Nuance),
        (&["[]"], "empty-list", Nuance),
        (&["json_extract("], "extract", Nuance),
        (&["st_contains(st_", "st_within(st_"], "shape-first", Nuance),
        (&["timestamp '16", "timestamp '24"], "far-instant", Nuance),
        (&["array_has_all("], "all-labels", Background),
    ];
    for (marks, word, role) in forms {
        all.add_if(marks.iter().any(|mark| filter.contains(mark)), word, role);
    }
    let has_and = filter.matches(" AND ").count() > filter.matches(" BETWEEN ").count();
    all.add_if(has_and || filter.contains(" OR "), "connective", Lesser);
    all.add_if(filter.split(|c: char| !c.is_ascii_digit() && c != '.').any(|number| number == "0.0"), "zero", Nuance);
    all.add_if(filter.replace("st_contains(", "").contains("contains("), "substring", Lesser);
    all.add_if(filter.contains(['<', '>']) || filter.contains("BETWEEN"), "inequality", Background);
}

/// The texts that are last arguments of calls of `function`.
fn last_arguments<'a>(filter: &'a str, function: &'a str) -> impl Iterator<Item = &'a str> {
    filter.split(function).skip(1).filter_map(|call| {
        // The first argument may be a call with a text of its own.
        let rest = if call.starts_with("json_") { call.split_once("')")?.1 } else { call };
        Some(rest.split_once(", '")?.1.split_once("')")?.0)
    })
}

fn note_needles(all: &mut Ingredients, filter: &str) {
    for needle in last_arguments(filter, "contains(") {
        let longest_word = needle.split(|c: char| !c.is_alphanumeric()).map(|word| word.chars().count()).max();
        match needle.chars().count() {
            0 => all.add("empty-needle", Nuance),
            1..GRAM => all.add("short-needle", Nuance),
            _ => all.add_if(longest_word < Some(GRAM), "punctuation", Nuance),
        }
    }
    all.add_if(last_arguments(filter, "starts_with(").any(|prefix| prefix.contains(['_', '%'])), "wildcard", Nuance);
}

fn note_accessors(all: &mut Ingredients, filter: &str, history: &[Step]) {
    type Fits = fn(&Value) -> bool;
    let accessors: [(&str, Fits); 4] = [
        ("json_get_int(", Value::is_i64),
        ("json_get_float(", Value::is_f64),
        ("json_get_bool(", Value::is_boolean),
        ("json_get_string(", Value::is_string),
    ];
    for (accessor, fits) in accessors {
        for key in last_arguments(filter, accessor) {
            all.add_if(key.contains(['.', '$']), "key-like-path", Nuance);
            all.add_if(key.parse::<usize>().is_ok(), "key-like-position", Nuance);
            all.add_if(
                builds(history).next().is_some() && !values_under(key, history).all(|it| fits(&it)),
                "other-accessor",
                Nuance,
            );
        }
    }
}

/// The scalars under a key, in the documents that the table starts with.
fn values_under(key: &str, history: &[Step]) -> impl Iterator<Item = Value> {
    let rows = if let Some(Step::Create(create)) = history.first() { &create.rows[..] } else { &[] };
    let documents =
        rows.iter().flatten().filter_map(|cell| cell.as_str().filter(|it| it.starts_with('{'))?.parse().ok());
    documents
        .filter_map(move |mut document: Value| Some(document.get_mut(key)?.take()))
        .filter(|value| !value.is_null() && !value.is_object() && !value.is_array())
}

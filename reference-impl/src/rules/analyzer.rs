//! `spec/analyzer.md`: terms and scores.

use std::{collections::BTreeSet, sync::LazyLock};

use conformance_spec::model::{Analyzer, TermCounts};
use frostem::{Algorithm, Stemmer};

use crate::text::fold;

pub const K1: f32 = 1.2;
pub const B: f32 = 0.75;

/// ANA-5: the words that every release drops.
const STOP_WORDS: &str = "a an and are as at be but by for if in into is it of on or such that the their then there \
                          these they this to was will with";

/// ANA-8.
const FURTHER_STOP_WORDS: &str = "\
    about above after again against all am any because been before being below between both can did do does doing \
    down during each few from further had has have having he her here hers herself him himself his how i its itself \
    just me more most my myself now off once only other our ours ourselves out over own re same she should so some \
    than theirs them themselves those through too under until up very we were what when where which while who whom \
    why you your yours yourself yourselves";

static ALL_STOP_WORDS: LazyLock<BTreeSet<&str>> =
    LazyLock::new(|| STOP_WORDS.split(' ').chain(FURTHER_STOP_WORDS.split(' ')).collect());

/// ANA-5, or with no analyzer ANA-4. Rows and queries both come through here (ANA-2, ANA-7).
pub fn analyze(text: &str, analyzer: Option<Analyzer>) -> Vec<String> {
    match analyzer {
        None => tokens(text).map(str::to_owned).collect(),
        Some(analyzer) => tokens(text)
            .filter_map(|token| term_of(token, analyzer, &stem, &|word| stop_words().contains(word)))
            .collect(),
    }
}

/// Stage 1 of ANA-5.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|token| !token.is_empty())
}

/// Stage 4.
pub fn stem(word: &str) -> String {
    Stemmer::new(Algorithm::English).stem(word).into_owned()
}

/// Stage 5.
pub fn stop_words() -> &'static BTreeSet<&'static str> {
    &ALL_STOP_WORDS
}

/// Stages 2 to 6. Releases differ in stages 4 and 5 (ANA-7, ANA-8), so those are given.
pub fn term_of(
    token: &str,
    analyzer: Analyzer,
    stem: &dyn Fn(&str) -> String,
    is_stop_word: &dyn Fn(&str) -> bool,
) -> Option<String> {
    if analyzer.max_token_length.is_some_and(|bound| token.len() >= bound as usize) {
        return None;
    }
    // `str::to_lowercase` would give a final sigma its own form.
    let mut term =
        if analyzer.lower_case { token.chars().flat_map(char::to_lowercase).collect() } else { token.to_owned() };
    if analyzer.stem {
        term = stem(&term);
    }
    if analyzer.remove_stop_words && is_stop_word(&term) {
        return None;
    }
    Some(if analyzer.ascii_folding && !term.is_ascii() { term.chars().map(fold).collect() } else { term })
}

/// ANA-6: the score of a row of `length` terms, among `rows` rows with `total_length` terms together.
pub fn bm25(rows: u64, total_length: u64, length: u32, terms: &[TermCounts]) -> f32 {
    let (rows, length) = (rows as f32, length as f32);
    let average = total_length as f32 / rows;
    let norm = K1 * ((1.0 - B) + (B * length) / average);
    terms.iter().fold(0.0, |score, term| {
        let (tf, df) = (term.tf as f32, term.df as f32);
        let idf = (((rows - df) + 0.5) / (df + 0.5) + 1.0).ln();
        score + idf * (((K1 + 1.0) * tf) / (tf + norm))
    })
}

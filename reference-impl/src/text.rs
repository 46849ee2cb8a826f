//! ANA-5, character by character: folding, and the characters whose terms the spec leaves open.

use std::sync::LazyLock;

use conformance_spec::model::Analyzer;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use crate::{Result, undefined};

/// Letters that Unicode does not decompose, and their spelling in ASCII.
const SPELLINGS: &str = "Æ=AE æ=ae Ð=D ð=d Đ=D đ=d Ħ=H ħ=h ı=i ĸ=k Ł=L ł=l Ŋ=N ŋ=n Œ=OE œ=oe Ø=O ø=o ẞ=SS ß=ss Þ=TH þ=th \
                         Ŧ=T ŧ=t";

/// What a toolchain says of these depends on its own version of Unicode.
static NOT_IN_UNICODE_16: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\P{Age=16.0}").ok());

/// Stage 6, for one character.
pub(crate) fn fold(character: char) -> String {
    let spelling = |part: char| match part.is_ascii() {
        true => Some(part.to_string()),
        false => SPELLINGS.split(' ').find_map(|pair| pair.strip_prefix(part)?.strip_prefix('=')).map(str::to_owned),
    };
    let folded: String = character.nfkd().filter_map(spelling).collect();
    if folded.is_empty() { character.to_string() } else { folded }
}

/// Fails if the spec does not say which terms a text has.
pub(crate) fn check(text: &str, analyzer: Option<Analyzer>) -> Result<()> {
    if text.is_ascii() {
        return Ok(());
    }
    let too_new = NOT_IN_UNICODE_16.as_ref().and_then(|pattern| pattern.find(text)?.as_str().chars().next());
    let folds_to_no_word = |c: &char| !c.is_ascii() && c.is_alphanumeric() && !fold(*c).contains(char::is_alphanumeric);
    let lost = analyzer.filter(|analyzer| analyzer.ascii_folding).and_then(|_| text.chars().find(folds_to_no_word));
    too_new.or(lost).map_or(Ok(()), |c| Err(undefined(format!("the terms of a text with U+{:04X}", u32::from(c)))))
}

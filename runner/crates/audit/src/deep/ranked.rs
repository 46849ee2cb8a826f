//! Full-text and vector search. No scan gives the same answer, so each hit is held against its own row.

use std::collections::BTreeSet;

use conformance_spec::model::{Analyzer, Answer, Nearest, TextMatch};
use reference_impl::rules::{
    analyzer::{analyze, stem},
    details::{self, Details},
};
use serde_json::Value;

use super::{Probe, id_and_cell, spread};
use crate::{NoAnswer, settings, table::Segment};

const MAX_HITS: usize = 2000;
const NEIGHBOURS: usize = 100;
/// Stemmers differ most on words this long.
const LONG_WORD_LETTERS: usize = 9;
/// Stemmers differ in what they cut from the end of a word, so hits are judged by the start.
const STEM_LETTERS: usize = 3;

impl Probe<'_> {
    /// The hits, unless one comes twice.
    fn distinct_hits(&mut self, answer: Answer, shown: &str) -> Option<Vec<(Value, Value)>> {
        let (hits, mut seen): (Vec<_>, _) =
            (answer.rows.into_iter().filter_map(id_and_cell).collect(), BTreeSet::new());
        if let Some((id, _)) = hits.iter().find(|(id, _)| !seen.insert(id.to_string())) {
            self.wrong.push(("OWN-2", format!("{shown} gave _rowid {id} twice")));
            return None;
        }
        Some(hits)
    }

    pub(super) fn check_full_text(&mut self, segment: &Segment, sample: &[(Value, Value)]) -> Result<(), NoAnswer> {
        let analyzer = simple_analyzer(segment);
        if analyzer.is_none() {
            self.left_out = Some("with its analyzer only rows that come twice can be told".to_owned());
        }
        let custom =
            settings::of(segment).remove("custom_stop_words").and_then(|words| serde_json::from_value(words).ok());
        let mut stop_words: BTreeSet<String> = custom.unwrap_or_default();
        stop_words.extend(self.known.analyses().into_iter().flat_map(|analysis| analysis.stop_words));
        for (word, source) in words_to_ask(sample) {
            let shown = format!("a search for \"{word}\"");
            let mut query = self.ids_and_cells();
            (query.text_match, query.limit) = (Some(TextMatch::new(&self.column.name(), &word)), Some(MAX_HITS));
            let Some(answer) = self.ask_index(query, &shown)? else { continue };
            let (Some(hits), Some(_)) = (self.distinct_hits(answer, &shown), analyzer) else { continue };
            let starts = |text: &str| -> BTreeSet<String> {
                let terms = analyze(text, analyzer.map(|analyzer| Analyzer { remove_stop_words: false, ..analyzer }));
                terms.iter().map(|term| term.chars().take(STEM_LETTERS).collect()).collect()
            };
            let forms = [word.to_lowercase(), stem(&word.to_lowercase())];
            let (wanted, is_never_stopped) = (starts(&word), !forms.iter().any(|form| stop_words.contains(form)));
            if let Some((id, _)) = hits.iter().find(|(_, cell)| starts(&text_of(cell)).is_disjoint(&wanted)) {
                self.wrong.push(("OWN-2", format!("{shown} gave _rowid {id}, which does not hold the word")));
            } else if (is_never_stopped || !hits.is_empty())
                && hits.len() < MAX_HITS
                && hits.iter().all(|(id, _)| id != source)
            {
                self.wrong.push(("ANA-7", format!("{shown} missed _rowid {source}, which holds the word")));
            }
        }
        Ok(())
    }

    pub(super) fn check_nearest(&mut self, segment: &Segment, sample: &[(Value, Value)]) -> Result<(), NoAnswer> {
        let settings = Value::from(settings::of(segment));
        let is_exact = settings[settings::VECTOR_TYPE] == "IVF_FLAT"
            && settings["metric"] == "l2"
            && self.column.field.logical_type.starts_with("fixed_size_list:float:");
        if !is_exact {
            self.left_out = Some("its distances are approximate, so only rows that come twice can be told".to_owned());
        }
        for (source, cell) in spread(sample) {
            let Some(vector) = floats(&cell) else { continue };
            let shown = format!("a search near _rowid {source}");
            let mut query = self.ids_and_cells();
            query.nearest = Some(Nearest::new(&self.column.name(), vector.clone(), NEIGHBOURS));
            let Some(mut answer) = self.ask_index(query, &shown)? else {
                continue;
            };
            let scores = answer.scores.take().filter(|_| is_exact).unwrap_or_default();
            for ((id, cell), told) in self.distinct_hits(answer, &shown).unwrap_or_default().iter().zip(scores) {
                let Some(row) = floats(cell) else { continue };
                let real: f32 = row.iter().zip(&vector).map(|(a, b)| (a - b).powi(2)).sum();
                // Rounding grows with the vectors' lengths, in whatever order the terms are added.
                let tolerance = 1e-3 * real + 1e-5 * row.iter().chain(&vector).map(|a| a * a).sum::<f32>();
                if (told - real).abs() > tolerance {
                    self.wrong
                        .push(("OWN-2", format!("{shown} put _rowid {id} at distance {told}, and it is at {real}")));
                    break;
                }
            }
        }
        Ok(())
    }
}

/// The analyzer, if it is one that the reference has (ANA-5).
fn simple_analyzer(segment: &Segment) -> Option<Analyzer> {
    let decoded @ Details::Inverted(settings) = segment.decoded()? else { return None };
    let is_simple = settings.base_tokenizer.as_deref() == Some("simple") && settings.max_token_length == Some(40);
    details::rebuild_params(decoded)
        .ok()?
        .analyzer
        .filter(|_| is_simple && settings.language.trim_matches('"') == "English")
}

fn text_of(cell: &Value) -> String {
    match cell {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

/// Plain words, each with a row that holds it. Half are long ones, on which stemmers differ most.
fn words_to_ask(sample: &[(Value, Value)]) -> Vec<(String, &Value)> {
    let mut words = std::collections::BTreeMap::new();
    for (id, cell) in sample {
        let is_plain =
            |word: &String| word.len() >= STEM_LETTERS && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        words.extend(
            analyze(&text_of(cell), None)
                .into_iter()
                .filter(is_plain)
                .filter(|word| word.len() < 40)
                .map(|word| (word, id)),
        );
    }
    let (long, short): (Vec<_>, Vec<_>) = words.into_iter().partition(|(word, _)| word.len() >= LONG_WORD_LETTERS);
    [spread(&long), spread(&short)].concat()
}

fn floats(cell: &Value) -> Option<Vec<f32>> {
    cell.as_array()?.iter().map(|number| Some(number.as_f64()? as f32)).collect()
}

//! The rows that a `match` or a `phrase` finds, with their scores.

use std::{collections::BTreeSet, rc::Rc};

use conformance_spec::model::{Analyzer, Cells, DetailsType, Keeps, Operator, TermCounts, TextMatch};

use super::{
    Table, room,
    search::{Search, Sources},
    segment::{Key, Terms},
};
use crate::{Result, refused, rulebook::Score, rules::ownership::Hit, text, undefined, value::Value};

const MAX_EXPANSIONS: u32 = 50;

/// A row's text, as a segment or the scan has it.
struct Document {
    position: usize,
    held: Rc<Terms>,
    owned: bool,
    score: Score,
}

impl Table {
    /// With a `slop` it is a phrase.
    pub(super) fn term_hits(&self, search: &mut Search, asked: &TextMatch, slop: Option<u32>) -> Result<Vec<Hit>> {
        let (rules, field, is_phrase) = (&self.rules, self.schema.field(&asked.column)?, slop.is_some());
        let (column, is_json) = (field.id, field.column_type.cells() == Cells::Document);
        let (sources, analyzer) = (self.text_sources(search, &asked.column)?, self.analyzer_of(search, &asked.column)?);
        if is_phrase && sources.tuning.is_some_and(|tuning| !tuning.positions) {
            return Err(refused("a phrase needs an index with positions"));
        }
        if is_json && (analyzer.is_none() || is_phrase || asked.is_fuzzy()) {
            return Err(undefined("a search of documents with no index, by a phrase, or with edits"));
        }
        let texts = sources.to_scan.iter().map(|&position| search.rows[position].cell(column));
        self.make_room(texts.map(|text| room::of_entry(Keeps::Terms, text)).sum())?;
        let cells = search.rows.iter().filter(|row| row.is_live()).flat_map(|row| (rules.texts_of)(row.cell(column)));
        cells.chain([asked.text.as_str()]).try_for_each(|text| text::check(text, analyzer))?;

        let indexed = sources.claims.iter().filter_map(|claim| {
            let Key::Terms(held) = claim.key else { return None };
            let (position, owned) = (claim.position, claim.owned);
            Some(Document { position, held: held.clone(), owned, score: rules.score_indexed })
        });
        let analyze = if is_json { rules.document_terms } else { rules.analyze_scanned };
        let scanned = sources.to_scan.iter().filter(|_| !search.is_fast).map(|&position| {
            let held = Terms::of(rules, search.rows[position].cell(column), analyze, analyzer, is_phrase);
            Document { position, held: held.into(), owned: true, score: rules.score_scanned }
        });
        let documents: Vec<Document> = indexed.chain(scanned).collect();
        let mut wanted = Terms::of(rules, &Value::Text(asked.text.clone()), rules.analyze_query, analyzer, is_phrase);
        if is_json {
            wanted.terms = (rules.triple_terms)(&asked.text, analyzer)?;
        } else if asked.is_fuzzy() {
            wanted.terms = (rules.fuzzy_terms)(&asked.text);
        }
        let forms = Vec::from_iter(wanted.terms.iter().map(|term| self.forms_of(term, asked, &documents)));

        let tf =
            |held: &Terms, forms: &[&str]| held.terms.iter().filter(|it| forms.contains(&it.as_str())).count() as u32;
        let corpus = || documents.iter().filter(|row| row.owned && !row.held.terms.is_empty()).map(|row| &row.held);
        let (rows, total_length) = (corpus().count() as u64, corpus().map(|held| held.terms.len() as u64).sum());
        let df = Vec::from_iter(forms.iter().map(|forms| corpus().filter(|held| tf(held, forms) > 0).count() as u64));
        let hit = |Document { position, held, owned, score }: &Document| {
            let counts = forms.iter().zip(&df).map(|(forms, &df)| TermCounts { tf: tf(held, forms), df });
            let counts: Vec<TermCounts> = counts.filter(|counts| counts.tf > 0).collect();
            let matches = (rules.has_enough_terms)(asked.operator.unwrap_or(Operator::Or), counts.len(), df.len())
                && slop.is_none_or(|slop| (rules.holds_phrase)(&held.placed(), &wanted.placed(), slop));
            let score = score(rows, total_length, held.terms.len() as u32, &counts) * asked.boost.unwrap_or(1.0);
            matches.then_some(Hit { row: *position as u64, distance: (-score).into(), owned: *owned })
        };
        Ok(documents.iter().filter_map(hit).collect())
    }

    /// The terms of the rows that count as this one of the query (SEA-3, SEA-15).
    fn forms_of<'a>(&self, wanted: &'a str, asked: &TextMatch, documents: &'a [Document]) -> Vec<&'a str> {
        if !asked.is_fuzzy() {
            return vec![wanted];
        }
        let rules = &self.rules;
        let edits = if asked.auto_fuzziness { (rules.auto_fuzziness)(wanted) } else { asked.fuzziness };
        let is_near = |term: &&str| {
            (rules.is_within_edits)(term, wanted, edits)
                && (rules.keeps_prefix)(term, wanted, asked.prefix_length.unwrap_or(0))
        };
        let terms = BTreeSet::from_iter(documents.iter().flat_map(|it| &it.held.terms).map(String::as_str));
        (rules.expansions)(terms.into_iter().filter(is_near).collect(), asked.max_expansions.unwrap_or(MAX_EXPANSIONS))
    }

    fn text_sources<'a>(&self, search: &mut Search<'a>, column: &str) -> Result<Sources<'a>> {
        let field = self.schema.field(column)?;
        if !DetailsType::Inverted.traits().holds.includes(&field.column_type) {
            return Err(refused(format!("`{column}` is no utf8 column")));
        }
        Ok(search.sources(field.id, |_, details| details.details_type() == Some(DetailsType::Inverted)))
    }

    /// ANA-2: the segment's analyzer, whether or not it covers anything.
    pub(super) fn analyzer_of(&self, search: &mut Search, column: &str) -> Result<Option<Analyzer>> {
        let details = self.text_sources(search, column)?.details;
        Ok(details.as_ref().map(self.rules.rebuild_params).transpose()?.and_then(|params| params.analyzer))
    }
}

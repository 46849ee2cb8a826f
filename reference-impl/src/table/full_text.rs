//! The rows that a `match` or a `phrase` finds, with their scores.

use std::rc::Rc;

use conformance_spec::model::{DetailsType, Keeps, Operator, TermCounts, TextMatch};

use super::{
    Table, room,
    search::Search,
    segment::{Key, Terms},
};
use crate::{Result, refused, rulebook::Score, rules::ownership::Hit, text, value::Value};

/// A row's text, as a segment or the scan has it.
struct Document {
    position: usize,
    held: Rc<Terms>,
    owned: bool,
    score: Score,
}

impl Table {
    pub(super) fn text_hits(&self, search: &mut Search, asked: &TextMatch, is_phrase: bool) -> Result<Vec<Hit>> {
        let (rules, field) = (&self.rules, self.schema.field(&asked.column)?);
        let column = field.id;
        if !DetailsType::Inverted.traits().holds.includes(&field.column_type) {
            return Err(refused(format!("`{}` is no utf8 column", asked.column)));
        }
        let sources = search.sources(column, |_, details| details.details_type() == Some(DetailsType::Inverted));
        if is_phrase && sources.tuning.is_some_and(|tuning| !tuning.positions) {
            return Err(refused("a phrase needs an index with positions"));
        }
        let texts = sources.to_scan.iter().map(|&position| search.rows[position].cell(column));
        self.make_room(texts.map(|text| room::of_entry(Keeps::Terms, text)).sum())?;
        // ANA-2: the segment's analyzer, whether or not it covers anything.
        let analyzer =
            sources.details.as_ref().map(rules.rebuild_params).transpose()?.and_then(|params| params.analyzer);
        let cells = search.rows.iter().filter(|row| row.is_live()).flat_map(|row| (rules.texts_of)(row.cell(column)));
        cells.chain([asked.text.as_str()]).try_for_each(|text| text::check(text, analyzer))?;

        let indexed = sources.claims.iter().filter_map(|claim| {
            let Key::Terms(held) = claim.key else { return None };
            let (position, owned) = (claim.position, claim.owned);
            Some(Document { position, held: held.clone(), owned, score: rules.score_indexed })
        });
        let scanned = sources.to_scan.iter().map(|&position| {
            let held = Terms::of(rules, search.rows[position].cell(column), rules.analyze_scanned, analyzer, is_phrase);
            Document { position, held: held.into(), owned: true, score: rules.score_scanned }
        });
        let documents: Vec<Document> = indexed.chain(scanned).collect();
        let mut wanted = Terms::of(rules, &Value::Text(asked.text.clone()), rules.analyze_query, analyzer, is_phrase);
        if asked.fuzziness > 0 {
            wanted.terms = (rules.fuzzy_terms)(&asked.text);
        }

        let tf = |held: &Terms, term: &str| {
            held.terms.iter().filter(|held| (rules.is_within_edits)(held, term, asked.fuzziness)).count() as u32
        };
        let corpus = || documents.iter().filter(|row| row.owned && !row.held.terms.is_empty()).map(|row| &row.held);
        let (rows, total_length) = (corpus().count() as u64, corpus().map(|held| held.terms.len() as u64).sum());
        let df = |term: &String| corpus().filter(|held| tf(held, term) > 0).count() as u64;
        let df: Vec<u64> = wanted.terms.iter().map(df).collect();
        let hit = |Document { position, held, owned, score }: &Document| {
            let counts = wanted.terms.iter().zip(&df).map(|(term, &df)| TermCounts { tf: tf(held, term), df });
            let counts: Vec<TermCounts> = counts.filter(|counts| counts.tf > 0).collect();
            let matches = (rules.has_enough_terms)(asked.operator.unwrap_or(Operator::Or), counts.len(), df.len())
                && (!is_phrase || (rules.holds_phrase)(&held.placed(), &wanted.placed()));
            let score = score(rows, total_length, held.terms.len() as u32, &counts);
            matches.then_some(Hit { row: *position as u64, distance: (-score).into(), owned: *owned })
        };
        Ok(documents.iter().filter_map(hit).collect())
    }
}

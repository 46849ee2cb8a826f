//! Queries: a filter, then ranking by text or by distance, then the limit (QRY-6).

use conformance_spec::model::{Answer, Cells, DetailsType, Keeps, Nearest, Query, TermCounts, TextMatch};

use super::{Table, room, search::Search, segment::Key};
use crate::{Failure, Result, refused, rulebook::Score, rules::ownership::Hit, text, value::Value};

/// So many are too large for any reply, and the rest need not be counted.
const MAX_CELLS: usize = 2 << 20;

/// A row's text, as a segment or the scan has it.
struct Document {
    position: usize,
    terms: Vec<String>,
    owned: bool,
    score: Score,
}

impl Table {
    pub fn query(&self, query: &Query) -> Result<Answer> {
        let select = self.schema.ids(&query.select)?;
        let mut search = Search::new(self);
        search.use_indexes = !query.scan;
        let truths = query.filter.as_ref().map(|sql| self.filter(sql)).transpose()?;
        let truths = truths.map(|filter| search.evaluate(&filter));
        let limit = query.limit.unwrap_or(usize::MAX);

        let ranked = match (&query.text_match, &query.nearest) {
            (Some(_), Some(_)) => return Err(Failure::Unsupported("both match and nearest".to_owned())),
            (Some(text_match), None) => Some((self.text_hits(&mut search, text_match)?, limit)),
            (None, Some(nearest)) => Some((self.vector_hits(&mut search, nearest)?, limit.min(nearest.k))),
            (None, None) => None,
        };
        let passes = |position: usize| truths.as_ref().map(|truths| truths[position] == Some(true));
        let (positions, scores): (Vec<usize>, _) = match ranked {
            Some((mut hits, k)) => {
                hits.retain(|hit| passes(hit.row as usize).unwrap_or(true));
                let best = (self.rules.top_k)(hits, k);
                let scores = best.iter().map(|hit| hit.distance.abs() as f32).collect();
                (best.iter().map(|hit| hit.row as usize).collect(), Some(scores))
            }
            None => {
                let is_selected = |position: usize| passes(position).unwrap_or(search.rows[position].is_live());
                ((self.rules.filter_and_limit)((0..search.rows.len()).collect(), &is_selected, limit), None)
            }
        };
        let cells = positions.iter().flat_map(|&position| select.iter().map(move |&column| (position, column)));
        self.make_room(
            cells.take(MAX_CELLS).map(|(position, column)| room::of_value(search.rows[position].cell(column))).sum(),
        )?;
        let row = |position: usize| select.iter().map(|&column| search.rows[position].cell(column).to_cell()).collect();
        let rows = positions.into_iter().map(row).collect();
        Ok(Answer { rows, scores, indexes_used: Some(search.indexes_used.into_iter().collect()) })
    }

    /// A hit's distance is its negated score, so that the best sorts first.
    fn text_hits(&self, search: &mut Search, text_match: &TextMatch) -> Result<Vec<Hit>> {
        let (rules, field) = (&self.rules, self.schema.field(&text_match.column)?);
        let column = field.id;
        if !DetailsType::Inverted.traits().holds.includes(&field.column_type) {
            return Err(refused(format!("`{}` is no utf8 column", text_match.column)));
        }
        let sources = search.sources(column, |_, details| details.details_type() == Some(DetailsType::Inverted));
        let texts = sources.to_scan.iter().map(|&position| search.rows[position].cell(column));
        self.make_room(texts.map(|text| room::of_entry(Keeps::Terms, text)).sum())?;
        // ANA-2: the segment's analyzer, whether or not it covers anything.
        let analyzer =
            sources.details.as_ref().map(rules.rebuild_params).transpose()?.and_then(|params| params.analyzer);
        let cells = search.rows.iter().filter(|row| row.is_live()).filter_map(|row| row.cell(column).as_text());
        cells.chain([text_match.text.as_str()]).try_for_each(|text| text::check(text, analyzer))?;
        let indexed = sources.claims.iter().filter_map(|claim| match claim.key {
            Key::Terms(terms) => Some(Document {
                position: claim.position,
                terms: terms.clone(),
                owned: claim.owned,
                score: rules.score_indexed,
            }),
            _ => None,
        });
        let scanned = sources.to_scan.iter().filter_map(|&position| {
            let terms = (rules.analyze_scanned)(search.rows[position].cell(column).as_text()?, analyzer);
            Some(Document { position, terms, owned: true, score: rules.score_scanned })
        });
        let documents: Vec<Document> = indexed.chain(scanned).collect();

        let corpus = || documents.iter().filter(|row| row.owned && !row.terms.is_empty()).map(|row| &row.terms);
        let (rows, total_length) = (corpus().count() as u64, corpus().map(|terms| terms.len() as u64).sum());
        let wanted = (rules.analyze_query)(&text_match.text, analyzer);
        let df: Vec<u64> =
            wanted.iter().map(|term| corpus().filter(|terms| terms.contains(term)).count() as u64).collect();
        let hit = |Document { position, terms, owned, score }: &Document| {
            let tf = |term| terms.iter().filter(|held| *held == term).count() as u32;
            let counts = wanted.iter().zip(&df).map(|(term, &df)| TermCounts { tf: tf(term), df });
            let counts: Vec<TermCounts> = counts.filter(|counts| counts.tf > 0).collect();
            let score = score(rows, total_length, terms.len() as u32, &counts);
            (!counts.is_empty()).then_some(Hit { row: *position as u64, distance: (-score).into(), owned: *owned })
        };
        Ok(documents.iter().filter_map(hit).collect())
    }

    fn vector_hits(&self, search: &mut Search, nearest: &Nearest) -> Result<Vec<Hit>> {
        let field = self.schema.field(&nearest.column)?;
        let column = field.id;
        if field.column_type.cells() != Cells::Vector(nearest.vector.len()) {
            return Err(refused(format!("`{}` is no vector<{}> column", nearest.column, nearest.vector.len())));
        }
        let use_indexes = search.use_indexes;
        let sources =
            search.sources(column, |_, details| use_indexes && details.details_type() == Some(DetailsType::Vector));
        let hit = |position: usize, value: &Value, owned: bool| {
            let components = value.as_list()?.iter().filter_map(Value::as_float);
            let distance = components.zip(&nearest.vector).map(|(a, &b)| (a - f64::from(b)).powi(2)).sum();
            Some(Hit { row: position as u64, distance, owned })
        };
        let indexed = sources.claims.iter().filter_map(|claim| match claim.key {
            Key::Exact(value) => hit(claim.position, value, claim.owned),
            _ => None,
        });
        let scanned =
            sources.to_scan.iter().filter_map(|&position| hit(position, search.rows[position].cell(column), true));
        Ok(indexed.chain(scanned).collect())
    }
}

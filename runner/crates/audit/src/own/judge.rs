//! Asks the reader one of the user's queries, and compares its answer with the right one.

use conformance_spec::{
    model::{Hybrid, Query, TextQuery},
    wording::count,
};
use reference_impl::rules::search::fused_score;
use roaring::RoaringTreemap;

use super::{
    nearest::Search,
    query::OwnQuery,
    rows::{Bounds, Mistake, Page, Ranking, check_set},
};
use crate::{
    answers::{Reply, reply},
    read::{Reading, no_verdict::unknown},
    reader::{ROW_ID, Reader},
    table::Column,
    verdict::QueryReport,
};

/// Limit: Rows that are compared of one answer to your query, beyond which a filter's are also counted.
pub const MOST_ROWS: usize = 1 << 18;
/// Limit: Pages that are asked of your query with a `page_size`.
const MOST_PAGES: usize = 20;

/// What ends the check of a query.
pub enum Stop {
    Wrong(Mistake),
    NoVerdict(anyhow::Error),
}

impl From<Mistake> for Stop {
    fn from(mistake: Mistake) -> Self {
        Self::Wrong(mistake)
    }
}

impl From<anyhow::Error> for Stop {
    fn from(cause: anyhow::Error) -> Self {
        Self::NoVerdict(cause)
    }
}

/// A vector search, with what decides how much it owes.
pub struct Vectors<'a> {
    pub search: &'a Search<'a>,
    pub column: &'a Column,
    /// Whether the adapter can make it exact, which it cannot through a graph.
    pub can_be_exact: bool,
}

pub struct Judge<'a> {
    pub reading: &'a Reading<'a>,
    pub reader: &'a Reader<'a>,
    pub own: &'a OwnQuery,
    pub min_recall: Option<f64>,
    /// The live rows that pass its filter.
    pub passing: &'a RoaringTreemap,
    pub report: &'a mut QueryReport,
}

struct Hits {
    rows: Vec<u64>,
    scores: Option<Vec<f32>>,
    page: Page,
}

impl Hits {
    /// By the reader's own scores, of which the higher is the better unless `sign` is negative.
    fn ranking(&self, sign: f32) -> Result<Ranking, Stop> {
        let scores = self.scores.as_deref().or(self.rows.is_empty().then_some(&[]));
        let scores = scores.ok_or_else(|| unknown("the reader gives no scores"))?;
        // Of a row that comes several times, the first.
        Ok(Ranking::by_scores(self.rows.iter().zip(scores).rev().map(|(&row, score)| (row, sign * score))))
    }
}

fn ask(reader: &Reader, mut query: Query) -> Result<Hits, Stop> {
    query.select = vec![ROW_ID.to_owned()];
    let limit = query.limit.unwrap_or(MOST_ROWS).min(MOST_ROWS);
    let page = Page { offset: query.offset.unwrap_or(0), limit };
    query.limit = (!query.count).then_some(limit).filter(|_| query.nearest.is_none() || query.limit.is_some());
    let answer = reader.ask(query, false);
    let scores = answer.as_ref().ok().and_then(|it| it.scores.clone());
    match reply(answer)? {
        Reply::Rows(rows) => Ok(Hits { rows, scores, page }),
        Reply::Raised(why) => Err(Mistake { has_raised: true, ..Mistake::plain(format!("raised: {why}")) }.into()),
        Reply::Unsupported(why) => Err(unknown(format!("{} has no call for it: {why}", reader.name())).into()),
    }
}

impl Judge<'_> {
    /// As the user would, and so page by page if it has pages.
    pub fn ask_as_given(&mut self) -> Result<(), Stop> {
        self.answer().map(drop)
    }

    fn answer(&mut self) -> Result<Hits, Stop> {
        let mut query = self.own.query.clone();
        if let Some(hybrid) = &query.hybrid {
            query.limit = query.limit.or(Some(hybrid.nearest.k.saturating_sub(query.offset.unwrap_or(0))));
        }
        query.limit = query.limit.or(self.own.page_size);
        let mut hits = ask(self.reader, query.clone())?;
        let most = self.own.nearest().map_or(MOST_ROWS, |it| it.k);
        for _ in (1..MOST_PAGES).filter(|_| self.own.page_size.is_some()) {
            if hits.rows.len() == hits.page.limit && hits.page.limit < most {
                query.offset = Some(hits.page.limit);
                let next = ask(self.reader, query.clone())?;
                hits.rows.extend(next.rows);
                hits.scores = hits.scores.zip(next.scores).map(|(some, more)| [some, more].concat());
                hits.page.limit += next.page.limit;
            }
        }
        self.report.rows = if query.count { hits.rows.first().copied() } else { Some(hits.rows.len() as u64) };
        let wants_more = self.own.query.limit.is_none_or(|limit| limit > hits.rows.len());
        let is_cut = hits.rows.len() == hits.page.limit
            && wants_more
            && hits.rows.len() < self.own.nearest().map_or(usize::MAX, |it| it.k);
        self.report.rows_compared = is_cut.then_some(hits.rows.len());
        self.report.given.page = if query.is_ranked() { hits.rows.clone() } else { Vec::new() };
        Ok(hits)
    }

    pub fn filter(&mut self) -> Result<(), Stop> {
        let (mut query, hits) = (self.own.query.clone(), self.answer()?);
        let mut counted = hits.rows.first().filter(|_| query.count).copied();
        if !query.count {
            check_set(&hits.rows, &Bounds::exactly(self.passing.clone()), hits.page, false)?;
            if hits.rows.len() >= MOST_ROWS && query.limit.or(query.offset).is_none() {
                query.count = true;
                counted = ask(self.reader, query)?.rows.first().copied();
                self.report.rows = counted;
            }
        }
        match counted.filter(|&rows| rows != self.passing.len()) {
            Some(rows) => {
                Err(Mistake::plain(format!("counted {}, and not {}", count(rows as usize, "row"), self.passing.len()))
                    .into())
            }
            None => Ok(()),
        }
    }

    /// All its rows are compared with `matching`, and the page with the reader's own scores of all.
    pub fn text(&mut self, text: &TextQuery, matching: Bounds, may_repeat: bool) -> Result<(), Stop> {
        let hits = self.answer()?;
        let (whole, bounds) = self.whole_text(text, matching, may_repeat)?;
        check_set(&hits.rows, &bounds, hits.page, may_repeat)?;
        if may_repeat || hits.page.offset + hits.rows.len() > whole.rows.len() {
            return Ok(());
        }
        Ok(whole.ranking(1.0)?.check_page(&hits.rows, hits.page)?)
    }

    fn whole_text(&mut self, text: &TextQuery, matching: Bounds, may_repeat: bool) -> Result<(Hits, Bounds), Stop> {
        let (mut query, bounds) = (self.own.query.clone(), matching.and(&Bounds::exactly(self.passing.clone())));
        (query.hybrid, query.limit, query.offset) = (None, None, None);
        query.set_text(Some(text.clone()));
        let whole = ask(self.reader, query)?;
        self.report.given.selected = (whole.rows.len() < MOST_ROWS).then(|| whole.rows.iter().collect());
        let is_cut = self.own.query.limit.or(self.own.page_size).is_some() || self.own.query.hybrid.is_some();
        let with_no_limit =
            |it: Mistake| Mistake { what: format!("{}{}", if is_cut { "with no limit " } else { "" }, it.what), ..it };
        check_set(&whole.rows, &bounds, whole.page, may_repeat).map_err(with_no_limit)?;
        Ok((whole, bounds))
    }

    pub fn nearest(&mut self, vectors: &Vectors) -> Result<(), Stop> {
        let hits = self.answer()?;
        self.check_nearest(&self.own.query, &hits, vectors)
    }

    /// SEA-9, and SEA-8 if the search is exact.
    fn check_nearest(&mut self, query: &Query, hits: &Hits, vectors: &Vectors) -> Result<(), Stop> {
        let (Some(nearest), Vectors { search, column, can_be_exact }) = (&query.nearest, vectors) else {
            return Ok(());
        };
        let page = Page { limit: hits.page.limit.min(nearest.k.saturating_sub(hits.page.offset)), ..hits.page };
        check_set(&hits.rows, &Bounds { must: RoaringTreemap::new(), may: self.passing.clone() }, page, false)?;
        let (distances, nulls) = search.distances(self.reading, column, &hits.rows.iter().collect())?;
        Mistake::of_rows(hits.rows.len(), vec![("extra", nulls)])?;
        let best = Vec::from_iter(search.best.iter().take(nearest.k).filter(|it| self.passing.contains(it.1)).copied());
        let wanted = Vec::from_iter(best.iter().skip(page.offset).take(page.limit));
        if let Some(last) = wanted.last() {
            let found = distances.values().filter(|&&it| it <= search.blur(last.0)[1]).count();
            self.report.recall = Some(found.min(wanted.len()) as f64 / wanted.len() as f64);
        }
        match &hits.scores {
            None if distances.len() == hits.rows.len() && !distances.is_empty() && self.reader.gives_scores() => {
                return Err(Mistake::plain("gave a distance that is no finite number".to_owned()).into());
            }
            Some(_) => hits.ranking(-1.0)?.check_page(&hits.rows, Page { offset: 0, ..page })?,
            None => {}
        }
        let ends_in_a_tie = search
            .best
            .get(nearest.k)
            .is_some_and(|next| search.blur(next.0)[0] <= search.blur(search.best[nearest.k - 1].0)[1]);
        let wants_exact = query.scan || (!nearest.approximate && nearest.options.is_empty());
        let is_open = search.is_blurred || (query.postfilter && ends_in_a_tie) || distances.len() < hits.rows.len();
        if !wants_exact || !(query.scan || *can_be_exact) || is_open {
            let is_narrowed = query.filter.is_some() || nearest.range.is_some() || page.offset > 0;
            let lost = wanted.iter().filter(|_| hits.rows.is_empty() && !is_narrowed).map(|it| it.1);
            Mistake::of_rows(0, vec![("missing", lost.collect())])?;
            return self.check_recall(wants_exact);
        }
        let outside = distances.iter().filter(|(_, distance)| !search.is_in_range(**distance)).map(|(&row, _)| row);
        Mistake::of_rows(hits.rows.len(), vec![("extra", outside.collect())])?;
        let spare = search.best.get(nearest.k).filter(|_| !query.postfilter).copied();
        let all = best.iter().copied().chain(spare).chain(distances.iter().map(|(&row, &distance)| (distance, row)));
        let ranking = Ranking::new(
            all.map(|(distance, row)| (row, search.blur(distance)))
                .map(|(row, [least, most])| (row, [-most, -least]))
                .collect(),
        );
        ranking.check_page(&hits.rows, page)?;
        match hits.rows.len() == wanted.len() {
            true => Ok(()),
            false => {
                Err(Mistake::plain(format!("gave {}, and not {}", count(hits.rows.len(), "row"), wanted.len())).into())
            }
        }
    }

    /// Of a search that may miss rows.
    fn check_recall(&self, wants_exact: bool) -> Result<(), Stop> {
        match (self.report.recall, self.min_recall) {
            (Some(recall), Some(least)) if recall < least => {
                Err(Mistake::plain(format!("has a recall of {recall:.2}, below {least}")).into())
            }
            (Some(recall), _) if wants_exact && recall < 1.0 => Err(unknown(format!(
                "its recall is {recall:.2}, and no exact answer can be demanded of it; add \"approximate\": true"
            ))
            .into()),
            _ => Ok(()),
        }
    }

    /// SEA-17. Each half is asked alone and judged, and the reader's own places in those are then fused.
    pub fn hybrid(&mut self, hybrid: &Hybrid, matching: Bounds, vectors: &Vectors) -> Result<(), Stop> {
        let (hits, k) = (self.answer()?, hybrid.nearest.k);
        let (by_text, _) = self.whole_text(&TextQuery::Match(hybrid.text_match.clone()), matching, false)?;
        let mut half = self.own.query.clone();
        (half.hybrid, half.limit, half.offset, half.nearest) = (None, None, None, Some(hybrid.nearest.clone()));
        let mut near = ask(self.reader, half.clone())?;
        self.check_nearest(&half, &near, vectors)?;
        let least = near.rows.len().max(by_text.rows.len().min(k));

        // Rows that tie with the last could have come in its place.
        half.nearest.iter_mut().for_each(|it| it.k = (4 * k + 100).min(MOST_ROWS));
        let (more, last) = (ask(self.reader, half)?, near.scores.iter().flatten().last().copied());
        for (&row, &distance) in more.rows.iter().zip(more.scores.iter().flatten()) {
            if last.is_some_and(|last| (distance - last).abs() <= 1e-4 * last.abs()) && !near.rows.contains(&row) {
                near.rows.push(row);
                near.scores.iter_mut().for_each(|scores| scores.push(distance));
            }
        }
        let halves = [by_text.ranking(1.0)?, near.ranking(-1.0)?];
        let scores = |row: u64| {
            [1, 0].map(|end| {
                fused_score(halves.each_ref().map(|it| Some(it.places(row)?[end] + 1).filter(|&place| place <= k)))
            })
        };
        let fused = halves
            .iter()
            .flat_map(|it| it.scores.keys())
            .map(|&row| (row, scores(row)))
            .filter(|(_, [_, most])| *most > 0.0);
        let ranking = Ranking::new(
            fused.map(|(row, [least, most])| (row, [least * (1.0 - 1e-5), most * (1.0 + 1e-5)])).collect(),
        );
        check_set(
            &hits.rows,
            &Bounds { must: RoaringTreemap::new(), may: ranking.scores.keys().collect() },
            hits.page,
            false,
        )?;
        ranking.check_page(&hits.rows, hits.page)?;
        let due = least.saturating_sub(hits.page.offset).min(hits.page.limit);
        if hits.rows.len() >= due {
            Ok(())
        } else {
            Err(Mistake::plain(format!("gave {}, and not {due}", count(hits.rows.len(), "row"))).into())
        }
    }
}

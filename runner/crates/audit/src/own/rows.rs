//! The rows that an answer may have, and how one differs from them.

use conformance_spec::wording::count;
use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;

/// Where the spec leaves a row open, it is in `may` alone.
#[derive(Clone, Default)]
pub struct Bounds {
    pub must: RoaringTreemap,
    pub may: RoaringTreemap,
}

impl Bounds {
    pub fn exactly(rows: RoaringTreemap) -> Self {
        Self { must: rows.clone(), may: rows }
    }

    pub fn and(self, other: &Self) -> Self {
        Self { must: self.must & &other.must, may: self.may & &other.may }
    }

    pub fn or(self, other: &Self) -> Self {
        Self { must: self.must | &other.must, may: self.may | &other.may }
    }

    pub fn without(self, other: &Self) -> Self {
        Self { must: self.must - &other.may, may: self.may - &other.must }
    }
}

/// The part of a whole answer that was asked for.
#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

/// What is wrong with an answer.
#[derive(Default)]
pub struct Mistake {
    pub what: String,
    /// By what is the matter with them.
    pub rows: Vec<(&'static str, RoaringTreemap)>,
    pub has_raised: bool,
}

impl Mistake {
    pub fn plain(what: String) -> Self {
        Self { what, ..Self::default() }
    }

    pub fn of_rows(hits: usize, mut rows: Vec<(&'static str, RoaringTreemap)>) -> Result<(), Self> {
        rows.retain(|(_, rows)| !rows.is_empty());
        let parts = Vec::from_iter(rows.iter().map(|(how, rows)| format!("{} {how}", rows.len())));
        let what = format!("gave {}: {}", count(hits, "row"), parts.join(", "));
        if rows.is_empty() { Ok(()) } else { Err(Self { what, rows, has_raised: false }) }
    }
}

/// Whichever rows a page has, they are among `bounds`, each once, and as many as there should be.
pub fn check_set(hits: &[u64], bounds: &Bounds, page: Page, may_repeat: bool) -> Result<(), Mistake> {
    let (mut given, mut twice) = (RoaringTreemap::new(), RoaringTreemap::new());
    twice.extend(hits.iter().copied().filter(|&hit| !given.insert(hit) && !may_repeat));
    let is_whole = page.offset == 0 && hits.len() < page.limit;
    let missing = if is_whole { &bounds.must - &given } else { RoaringTreemap::new() };
    Mistake::of_rows(hits.len(), vec![("missing", missing), ("extra", given - &bounds.may), ("twice", twice)])?;
    let [least, most] =
        [&bounds.must, &bounds.may].map(|rows| (rows.len() as usize).saturating_sub(page.offset).min(page.limit));
    match (least..=if may_repeat { page.limit } else { most }).contains(&hits.len()) {
        true => Ok(()),
        false => Err(Mistake::plain(format!("gave {}, and not {least}", count(hits.len(), "row")))),
    }
}

/// The least and the greatest score that each row of a whole answer can have.
pub struct Ranking {
    pub scores: FxHashMap<u64, [f32; 2]>,
    lows: Vec<f32>,
    highs: Vec<f32>,
}

impl Ranking {
    pub fn new(scores: FxHashMap<u64, [f32; 2]>) -> Self {
        let [lows, highs] = [0, 1].map(|end| {
            let mut ends = Vec::from_iter(scores.values().map(|it| it[end]));
            ends.sort_by(|a, b| b.total_cmp(a));
            ends
        });
        Self { scores, lows, highs }
    }

    /// Scores that differ only by rounding are a tie.
    pub fn by_scores(scored: impl Iterator<Item = (u64, f32)>) -> Self {
        Self::new(
            scored
                .map(|(row, score)| (row, [-1.0, 1.0].map(|sign| score + sign * (1e-4 * score.abs() + 1e-6))))
                .collect(),
        )
    }

    /// The first and the last place that a row can have, from 0.
    pub fn places(&self, row: u64) -> Option<[usize; 2]> {
        let [low, high] = *self.scores.get(&row)?;
        Some([
            self.lows.partition_point(|&it| it > high),
            self.highs.partition_point(|&it| it >= low).saturating_sub(1),
        ])
    }

    /// SEA-6 and SEA-7.
    pub fn check_page(&self, hits: &[u64], page: Page) -> Result<(), Mistake> {
        let is_astray = |&(place, hit): &(usize, u64)| {
            self.places(hit).is_none_or(|[first, last]| !(first..=last).contains(&place))
        };
        let astray =
            RoaringTreemap::from_iter((page.offset..).zip(hits.iter().copied()).filter(is_astray).map(|it| it.1));
        let is_due = |row: &u64| {
            self.places(*row).is_some_and(|[first, last]| page.offset <= first && last - page.offset < page.limit)
        };
        let missing =
            RoaringTreemap::from_iter(self.scores.keys().copied().filter(is_due)) - RoaringTreemap::from_iter(hits);
        Mistake::of_rows(hits.len(), vec![("missing", missing), ("out of place", astray)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Page = Page { offset: 0, limit: 100 };

    fn said(outcome: Result<(), Mistake>) -> String {
        outcome.err().map_or("right".to_owned(), |it| it.what)
    }

    #[test]
    fn an_open_row_may_come_or_not() {
        let bounds = Bounds { must: [1, 2].into(), may: [1, 2, 3].into() };
        for (hits, page, wanted) in [
            (&[1, 2][..], ALL, "right"),
            (&[3, 1, 2], ALL, "right"),
            (&[1, 4, 4], ALL, "gave 3 rows: 1 missing, 1 extra, 1 twice"),
            (&[3], Page { offset: 0, limit: 1 }, "right"),
            (&[], Page { offset: 1, limit: 5 }, "gave 0 rows, and not 1"),
        ] {
            assert_eq!(said(check_set(hits, &bounds, page, false)), wanted);
        }
    }

    #[test]
    fn only_a_tie_may_change_a_page() {
        let ranking = Ranking::by_scores([(1, 9.0), (2, 5.0), (3, 5.0), (4, 1.0)].into_iter());
        for (hits, offset, wanted) in [
            ([1, 2], 0, "right"),
            ([1, 3], 0, "right"),
            ([2, 4], 2, "right"),
            ([2, 3], 0, "gave 2 rows: 1 missing, 1 out of place"),
            ([1, 2], 1, "gave 2 rows: 1 missing, 1 out of place"),
        ] {
            assert_eq!(said(ranking.check_page(&hits, Page { offset, limit: 2 })), wanted);
        }
    }
}

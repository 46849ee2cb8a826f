//! Two answers of one engine that must agree. This needs no golden answer, and so no model.
//!
//! Scores stand only in the messages. Their last bits differ between machines, and would be part of the fingerprint.

use std::collections::HashSet;

use conformance_spec::model::{Answer, Column, Query, Row};

use super::{
    Comparison, only_in,
    rows::{line, most_rows, multisets, types_of, with_scores},
};

/// Sums in another order, and other instructions, change a score by less than this part of it, or of 1.
const ROUNDING: f32 = 1e-4;

pub struct Alike<'a> {
    pub query: &'a Query,
    pub columns: &'a [Column],
}

impl Alike<'_> {
    /// SEA-6.
    pub fn is_best_first(&self, answer: &Answer) -> Comparison {
        let Some(scores) = self.scores(answer) else { return no_scores() };
        let is_worse = |a: f32, b: f32| !is_close(a, b) && (a > b) == self.query.nearest.is_some();
        match scores.windows(2).find(|pair| is_worse(pair[0], pair[1])) {
            Some(pair) => {
                self.differs(format!("the rows are not best first: {} stands before {}", pair[0], pair[1]), answer)
            }
            None => Comparison::Agrees,
        }
    }

    /// SEA-6 and SEA-7: `page` has the scores that stand at its place in `whole`, and its rows have them there too.
    pub fn is_part_of(&self, page: &Answer, whole: &Answer) -> Comparison {
        let (Some(own), Some(mut all)) = (self.scores(page), self.scores(whole)) else { return no_scores() };
        all.sort_by(|a, b| if self.query.nearest.is_some() { a.total_cmp(b) } else { b.total_cmp(a) });
        let best = all.into_iter().skip(self.query.offset.unwrap_or(0)).take(most_rows(self.query));
        let best = Vec::from_iter(best);
        if own.len() == best.len() && own.iter().zip(&best).all(|(a, b)| is_close(*a, *b)) {
            return self.has_scores_of(page, whole, "with no limit");
        }
        self.differs(format!("the limit keeps the scores {own:?}, but with no limit the best are {best:?}"), page)
    }

    /// Each row of `answer` has the score that it has in `other`, which was asked as `how` says.
    pub fn has_scores_of(&self, answer: &Answer, other: &Answer, how: &str) -> Comparison {
        let (Some(own), Some(others)) = (self.scores(answer), self.scores(other)) else { return no_scores() };
        let others = with_scores(self.lines(other), &others);
        let is_there = |(row, score): &(String, f32)| {
            let twins = others[others.partition_point(|it| it.0 < *row)..].iter().take_while(|it| it.0 == *row);
            twins.into_iter().any(|it| is_close(it.1, *score))
        };
        match with_scores(self.lines(answer), &own).into_iter().find(|scored| !is_there(scored)) {
            Some((row, score)) => self.differs(format!("{row} has the score {score}, but not {how}"), answer),
            None => Comparison::Agrees,
        }
    }

    /// QRY-6: `filtered` has those of `unfiltered` that are in `passing`. Of `all` rows, some may look alike. If one of
    /// those passes and another does not, they tell nothing.
    pub fn is_filtered(&self, filtered: &Answer, [unfiltered, passing, all]: [&Answer; 3]) -> Comparison {
        let (passing, all) = (self.lines(passing), self.lines(all));
        let (failing, passing) = (HashSet::<_>::from_iter(only_in(&all, &passing)), HashSet::<_>::from_iter(&passing));
        let kept = |answer, keeps: &dyn Fn(&String) -> bool| self.lines(answer).into_iter().filter(keeps).collect();
        let expected = kept(unfiltered, &|row| !failing.contains(row));
        multisets(expected, kept(filtered, &|row| !(failing.contains(row) && passing.contains(row))), usize::MAX)
            .because("against the search with no filter, filtered afterwards")
    }

    /// The rows of two searches for `k` neighbours, but for those that tie for the last place, where any will do.
    pub fn without_last_ties(&self, answers: [&Answer; 2]) -> Option<[Vec<Row>; 2]> {
        let (k, [Some(own), Some(other)]) = (self.query.nearest.as_ref()?.k, answers.map(|it| self.scores(it))) else {
            return None;
        };
        let last = *own.last().filter(|_| own.len() == k && other.len() == k)?;
        let sure = |answer: &Answer, scores: &[f32]| {
            answer
                .rows
                .iter()
                .zip(scores)
                .filter(|(_, score)| !is_close(**score, last))
                .map(|it| it.0.clone())
                .collect()
        };
        Some([sure(answers[0], &own), sure(answers[1], &other)])
    }

    fn lines(&self, answer: &Answer) -> Vec<String> {
        let types = types_of(self.query, self.columns);
        answer.rows.iter().map(|row| line(row, &types)).collect()
    }

    fn scores(&self, answer: &Answer) -> Option<Vec<f32>> {
        let none = answer.rows.is_empty().then(Vec::new);
        answer.scores.clone().filter(|scores| scores.len() == answer.rows.len()).or(none)
    }

    /// Rows that tie may change from run to run, so only their number is shown.
    fn differs(&self, message: String, answer: &Answer) -> Comparison {
        let rows = conformance_spec::wording::count(answer.rows.len(), "row");
        Comparison::differs(message, vec!["answers that agree".to_owned()], vec![format!("{rows} that do not")])
    }
}

fn is_close(a: f32, b: f32) -> bool {
    (a - b).abs() <= ROUNDING * a.abs().max(b.abs()).max(1.0)
}

fn no_scores() -> Comparison {
    Comparison::Inconclusive("the adapter reports no scores".to_owned())
}

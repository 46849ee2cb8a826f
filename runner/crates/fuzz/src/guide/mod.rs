//! Chooses the histories that an engine gets to see. The reference runs hundreds in the time that Lance takes for one.
//!
//! The histories take turns at four aims, and of many drafts the one goes on that serves its aim best. Nothing that the
//! engine does has any part in that, so a seed always gives the same histories.
//!
//! | Share | The draft that goes on |
//! |---|---|
//! | 1/3 | Reaches the least tried state of an index, or pair of writes. |
//! | 1/3 | Has a query that would notice one kind of mistake, as a reference with that mistake built in shows. Among those, it has the index, change and upkeep that were least tried for that mistake. |
//! | 1/6 | Has the two racing writes that have met least. |
//! | 1/6 | Has the least tried index and column type, at most two writes, and many queries. |
//!
//! Queries ask mostly for the values that changed rows held before and hold now. The generator knows no particular fault.

mod mistakes;
mod traits;

use std::{cmp::Reverse, sync::Arc};

use conformance_spec::model::{Case, QueryStep, Step};
use harness::corpus;
use mistakes::{MISTAKES, Mistake, STALE_COVERAGE};
use reference_impl::filter;
use traits::Tally;

use crate::{
    dice::Dice,
    generate::{self, Draft, Plan},
    oracle,
    scope::{Op, Scope},
};

#[derive(Clone, Copy)]
enum Aim {
    /// A state of an index, or an order of writes, that has been tried least.
    State,
    /// A query that would notice one kind of mistake.
    Mistake,
    /// Two writes that have met least.
    Race,
    /// Many queries over an index that is fresh, or nearly so. They cost little beside a write.
    Queries,
}

const TURNS: [Aim; 6] = [Aim::State, Aim::Mistake, Aim::Queries, Aim::State, Aim::Mistake, Aim::Race];
/// So many drafts compete where the least tried one goes on.
const DRAFTS: usize = 5;
const DRAFTS_OF_A_RACE: usize = 12;
const DRAFTS_FOR_A_MISTAKE: usize = 30;
const QUERIES: usize = 6;
const MANY_QUERIES: usize = 16;
/// At most so many of the queries are chosen for noticing. The others are for the faults of queries themselves.
const NOTICING_QUERIES: usize = 3;
/// Histories get one write longer after each so many. A short one is quick to shrink, and explains many long ones.
const HISTORIES_OF_A_LENGTH: usize = 60;
const MOST_WRITES: usize = 6;
const MOST_WRITES_FOR_A_MISTAKE: usize = 4;
/// After so many drafts in a row that come to nothing, the scope is taken to allow no history.
const FUTILE_DRAFTS: usize = 2000;

/// The histories of a seed, with the reference's answers.
pub struct Histories {
    seed: u64,
    scope: Arc<Scope>,
    drafts_made: u64,
    chosen: usize,
    mistakes_aimed_at: usize,
    tried: Tally,
    /// The occasions of all drafts for a mistake, also of those that did not go on.
    drawn: Tally,
}

/// A draft with the reference's answers.
struct Answered {
    steps: Vec<Step>,
    /// Twice as many as will be asked.
    queries: Vec<Step>,
    /// They come last, and are always asked.
    closing: Vec<Step>,
}

impl Histories {
    pub fn new(seed: u64, scope: Scope) -> Self {
        let (tried, drawn) = Default::default();
        Self { seed, scope: Arc::new(scope), drafts_made: 0, chosen: 0, mistakes_aimed_at: 0, tried, drawn }
    }

    fn draft<'a>(&mut self, scope: &'a Scope, plan: Plan) -> Option<Draft<'a>> {
        (0..FUTILE_DRAFTS).find_map(|_| {
            self.drafts_made += 1;
            generate::draft(Dice::new(self.seed, self.drafts_made), scope, plan)
        })
    }

    fn choose(&mut self) -> Option<Vec<Step>> {
        let (scope, aim) = (Arc::clone(&self.scope), TURNS[self.chosen % TURNS.len()]);
        let most_writes = MOST_WRITES.min(2 + self.chosen / HISTORIES_OF_A_LENGTH);
        self.chosen += 1;
        let mistake = self.mistakes_aimed_at % MISTAKES.len();
        let Mistake { occasions, index_type, .. } = MISTAKES[mistake];
        self.mistakes_aimed_at += usize::from(matches!(aim, Aim::Mistake));
        let (draft, queries) = match (aim, scope.narrowed_to(occasions, index_type)) {
            (Aim::Mistake, Some(narrow)) => return self.noticing(mistake, &narrow),
            (Aim::Queries, _) => {
                (self.least_tried(&scope, Plan::Writes(0, 1), DRAFTS, traits::of_values)?, MANY_QUERIES)
            }
            (Aim::Race, _) if scope.usable_ops().contains(&Op::Race) => {
                (self.least_tried(&scope, Plan::Plot(Op::Race), DRAFTS_OF_A_RACE, traits::of_race)?, QUERIES)
            }
            _ => (self.least_tried(&scope, Plan::Any(most_writes), DRAFTS, traits::of_state)?, QUERIES),
        };
        let answered = Answered::of(draft, queries);
        let worths = answered.worths();
        Some(self.with_best_queries(answered, worths, queries))
    }

    fn least_tried<'a>(
        &mut self,
        scope: &'a Scope,
        plan: Plan,
        count: usize,
        traits_of: fn(&Draft) -> Vec<String>,
    ) -> Option<Draft<'a>> {
        let drafts: Vec<Draft> = (0..count).map(|_| self.draft(scope, plan)).collect::<Option<_>>()?;
        let drafts = drafts.into_iter().map(|draft| (traits_of(&draft), draft));
        let (traits, best) = drafts.max_by_key(|(traits, _)| self.tried.novelty(traits))?;
        self.tried.note(traits);
        Some(best)
    }

    /// Of the drafts that would notice the mistake, the one with the least tried occasion for it. Or else of all.
    fn noticing(&mut self, mistake: usize, scope: &Scope) -> Option<Vec<Step>> {
        let upkeep = MISTAKES[mistake].upkeep.filter(|op| scope.ops.contains(op));
        let plan = match (scope.ops.iter().find(|op| op.is_plot()), upkeep) {
            (Some(&plot), _) => Plan::Plot(plot),
            (None, Some(upkeep)) => Plan::EndingIn(MOST_WRITES_FOR_A_MISTAKE - 1, upkeep),
            (None, None) => Plan::Writes(2, MOST_WRITES_FOR_A_MISTAKE),
        };
        let mut drafts = Vec::new();
        for _ in 0..DRAFTS_FOR_A_MISTAKE {
            let draft = self.draft(scope, plan)?;
            let traits = traits::of_occasion(mistake, &draft);
            self.drawn.note(traits.clone());
            drafts.push((traits, draft));
        }
        // What is seldom drawn may not come again.
        drafts.sort_by_cached_key(|(traits, _)| (self.tried.whole_novelty(traits), self.drawn.whole_novelty(traits)));
        let mut played = drafts.into_iter().rev().map(|(traits, draft)| {
            let answered = Answered::of(draft, QUERIES);
            (MISTAKES[mistake].is_noticed(&answered.steps, &answered.queries), traits, answered)
        });
        let first = played.next()?;
        let (noticed, traits, answered) =
            if first.0.contains(&true) { first } else { played.find(|it| it.0.contains(&true)).unwrap_or(first) };
        self.tried.note(traits);
        Some(self.with_best_queries(answered, noticed.into_iter().map(usize::from).collect(), QUERIES))
    }

    fn with_best_queries(&mut self, answered: Answered, worths: Vec<usize>, count: usize) -> Vec<Step> {
        let Answered { mut steps, queries, closing } = answered;
        let asked = |(worth, step)| if let Step::Query(asked) = step { Some((worth, asked)) } else { None };
        let mut queries: Vec<(usize, QueryStep)> = worths.into_iter().zip(queries).filter_map(asked).collect();
        queries.sort_by_key(|(worth, _)| Reverse(*worth));
        let noticing = queries.iter().take(NOTICING_QUERIES).filter(|(worth, _)| *worth > 0).count();
        let mut others: Vec<(Vec<String>, QueryStep)> =
            queries.drain(noticing..).map(|(_, asked)| (traits::of_query(&asked, &steps), asked)).collect();
        steps.extend(queries.into_iter().map(|(_, asked)| Step::Query(asked)));
        for _ in noticing..count {
            let Some(rarest) = (0..others.len()).max_by_key(|&at| self.tried.novelty(&others[at].0)) else { break };
            let (traits, asked) = others.remove(rarest);
            self.tried.note(traits);
            steps.push(Step::Query(asked));
        }
        [steps, closing].concat()
    }
}

impl Iterator for Histories {
    type Item = Vec<Step>;

    fn next(&mut self) -> Option<Vec<Step>> {
        self.scope.obstacle().is_none().then_some(())?;
        for _ in 0..FUTILE_DRAFTS {
            let case = Case::of_steps("history", self.choose()?);
            if corpus::is_valid(&case, filter::check) {
                return Some(case.steps);
            }
        }
        None
    }
}

impl Answered {
    fn of(mut draft: Draft, queries: usize) -> Self {
        let (queries, closing) = (draft.queries(2 * queries), draft.closing());
        let closes = |step: &Step| closing.iter().any(|own| is_same_check(own, step));
        let mut steps = oracle::answered([draft.steps(), &queries, &closing].concat());
        let end_of_writes = steps.iter().rposition(|it| !matches!(it, Step::Query(_) | Step::Segments(_)));
        let (closing, queries) =
            steps.split_off(end_of_writes.map_or(0, |last| last + 1)).into_iter().partition(closes);
        Self { steps, queries, closing }
    }

    /// For each query, how many kinds of mistake would change its answer.
    fn worths(&self) -> Vec<usize> {
        if corpus::race::position(&self.steps).is_some() {
            // A query whose answer depends on how the race has ended would notice a lost commit.
            let is_about_race = |query: &Step| matches!(query, Step::Query(asked) if !asked.expect.or.is_empty());
            return self.queries.iter().map(|query| is_about_race(query).into()).collect();
        }
        let each = Vec::from_iter(
            MISTAKES.iter().chain([&STALE_COVERAGE]).map(|it| it.is_noticed(&self.steps, &self.queries)),
        );
        (0..self.queries.len()).map(|at| each.iter().filter(|noticed| noticed[at]).count()).collect()
    }
}

fn is_same_check(one: &Step, other: &Step) -> bool {
    match (one, other) {
        (Step::Query(one), Step::Query(other)) => one.query == other.query,
        (Step::Segments(_), Step::Segments(_)) => true,
        _ => false,
    }
}

//! Chooses the histories that an engine gets to see. The reference runs hundreds in the time that Lance takes for one.
//!
//! Of a few drafts, the one that reaches the least tried state goes on, and of its queries those that would notice a
//! mistake. Nothing that the engine does has any part in that, so a seed always gives the same histories.

use std::collections::HashMap;

use conformance_spec::model::{Case, Step, TableState};
use harness::corpus;
use reference_impl::{
    Reference, filter,
    rulebook::{Rulebook, SPEC},
    rules::ownership,
};

use crate::{
    cause,
    dice::Dice,
    generate::{self, Draft},
    oracle,
    scope::Scope,
};

const DRAFTS: usize = 3;
const DRAFTED_QUERIES: usize = 8;
const QUERIES: usize = 4;
/// So many of the queries are chosen for noticing. The others stay random, for the faults of queries themselves.
const NOTICING_QUERIES: usize = 2;
/// A draft that would notice a mistake wins against one whose state was tried this many times less often.
const WORTH_OF_NOTICING: u32 = 4;
/// After so many drafts in a row that come to nothing, the scope is taken to allow no history.
const FUTILE_DRAFTS: usize = 2000;

/// The worth of noticing a mistake that few histories show.
const SUBTLE: usize = 2;
/// Kinds of mistake, as the mutants of the spec's rules make them. None is a particular fault of any release.
const MISTAKES: [(usize, Rulebook); 2] = [
    // Stale entries are kept and served (OWN-2, OWN-5, OWN-6, OWN-11).
    (
        SUBTLE,
        Rulebook {
            owns: |all, _, place| (0..all.len()).any(|any| ownership::owns(all, any, place)),
            merge_keeps: |_, _, place| !place.deleted,
            coverage_after_rewrite: |coverage, _, _, _| coverage.clone(),
            coverage_for_reading: |all, _, _| all.clone(),
            ..SPEC
        },
    ),
    // Deleted and moved rows are not followed (OWN-1, QRY-5).
    (
        1,
        Rulebook { owns: |all, own, place| all[own].contains(place.fragment), translate: |address, _| address, ..SPEC },
    ),
];

/// The histories of a seed, with the reference's answers.
pub struct Histories {
    seed: u64,
    scope: Scope,
    drafts_made: u64,
    /// How many of the histories so far had each trait.
    tried: HashMap<String, u32>,
}

impl Histories {
    pub fn new(seed: u64, scope: Scope) -> Self {
        Self { seed, scope, drafts_made: 0, tried: HashMap::new() }
    }

    fn draft(&mut self) -> Option<Draft> {
        (0..FUTILE_DRAFTS).find_map(|_| {
            self.drafts_made += 1;
            generate::draft(Dice::new(self.seed, self.drafts_made), &self.scope, DRAFTED_QUERIES)
        })
    }

    /// In whole numbers, which are the same on every machine.
    fn novelty(&self, traits: &[String]) -> u32 {
        let mut each: Vec<u32> = traits.iter().map(|name| 100_000 / (1 + self.tried.get(name).unwrap_or(&0))).collect();
        // Only the rarest count, or the longest history would always win.
        each.sort_unstable();
        each.iter().rev().take(2).sum()
    }

    fn choose(&mut self) -> Option<Vec<Step>> {
        let drafts: Vec<Draft> = (0..DRAFTS).map(|_| self.draft()).collect::<Option<_>>()?;
        let rated = drafts.into_iter().map(|draft| {
            let (traits, (steps, would_notice)) = (traits(&draft), with_best_queries(draft));
            (self.novelty(&traits) * if would_notice { WORTH_OF_NOTICING } else { 1 }, traits, steps)
        });
        let (_, traits, best) = rated.max_by_key(|(worth, ..)| *worth)?;
        traits.into_iter().for_each(|name| *self.tried.entry(name).or_default() += 1);
        Some(best)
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

/// For each kind of index: the state that it ends in, and each write together with the one before it.
fn traits(Draft { steps, state, .. }: &Draft) -> Vec<String> {
    let ids = cause::stable_ids(steps).unwrap_or("addresses");
    let writes: Vec<&str> =
        steps.iter().skip(1).filter(|step| step.inner().is_write()).map(cause::name_of_write).collect();
    let mut traits = Vec::new();
    for (name, kind) in steps.iter().filter_map(|step| {
        if let Step::CreateIndex(index) = step { Some((&index.name, cause::index_of(step)?)) } else { None }
    }) {
        traits.push(format!("{kind} {ids} {:?}", shape(state, name)));
        traits.extend(writes.windows(2).map(|pair| format!("{kind} {ids} {pair:?}")));
    }
    traits.sort();
    traits.dedup();
    traits
}

/// How many segments an index has, and whether one is idle, a fragment is uncovered, and a remap is pending.
fn shape(state: &TableState, index: &str) -> (usize, [bool; 3]) {
    let segments = || state.segments.iter().filter(|segment| segment.index == index);
    let has_idle = segments().any(|segment| state.fragments.iter().all(|it| !segment.coverage.contains(&it.id)));
    let has_uncovered = state.fragments.iter().any(|it| segments().all(|segment| !segment.coverage.contains(&it.id)));
    (segments().count().min(3), [has_idle, has_uncovered, state.remap_pending])
}

/// Also says whether one of them would notice a stale entry or a lost commit.
fn with_best_queries(Draft { steps, queries, .. }: Draft) -> (Vec<Step>, bool) {
    let mut steps = oracle::answered([steps, queries].concat());
    let end_of_writes = steps.iter().rposition(|step| !matches!(step, Step::Query(_))).map_or(0, |last| last + 1);
    let mut queries = steps.split_off(end_of_writes);
    // A query whose answer depends on how a race has ended would notice a lost commit.
    let is_about_race = |query: &Step| matches!(query, Step::Query(asked) if !asked.expect.or.is_empty());
    let mut noticed: Vec<usize> = queries.iter().map(|query| is_about_race(query).into()).collect();
    let is_changed =
        |step: &Step| step.is_write() && !matches!(step, Step::Create(_) | Step::CreateIndex(_) | Step::Append(_));
    let can_go_wrong = steps.iter().any(is_changed) && !steps.iter().any(|step| matches!(step, Step::Race { .. }));
    noticed.iter_mut().for_each(|worth| *worth *= SUBTLE);
    for (worth, rules) in MISTAKES.into_iter().filter(|_| can_go_wrong) {
        let mut mistaken = Reference::default();
        mistaken.rules = rules;
        steps
            .iter()
            .filter(|step| !matches!(step, Step::Query(_)))
            .for_each(|step| drop(oracle::answer(&mut mistaken, step)));
        for (query, noticed) in queries.iter().zip(&mut noticed) {
            *noticed += worth
                * usize::from(
                    oracle::answer(&mut mistaken, query).is_none_or(|other| sorted_rows(&other) != sorted_rows(query)),
                );
        }
    }
    let would_notice = noticed.iter().any(|&worth| worth >= SUBTLE);
    let mut order: Vec<usize> = (0..queries.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(noticed[at]));
    order.truncate(NOTICING_QUERIES);
    order.sort_unstable();
    let best: Vec<Step> = order.into_iter().rev().map(|at| queries.remove(at)).collect();
    steps.extend(best.into_iter().chain(queries).take(QUERIES));
    (steps, would_notice)
}

fn sorted_rows(query: &Step) -> Vec<String> {
    let Step::Query(asked) = query else { return Vec::new() };
    let mut rows: Vec<String> = asked.expect.rows.iter().map(|row| format!("{row:?}")).collect();
    rows.sort_unstable();
    rows
}

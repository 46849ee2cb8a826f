//! Chooses the histories that an engine gets to see. The reference runs hundreds in the time that Lance takes for one.
//!
//! Of a few drafts, the one that reaches the least tried state goes on. Of its queries, those go on that would notice a
//! mistake, or ask what has been asked least. Nothing that the engine does has any part in that, so a seed always gives
//! the same histories.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use conformance_spec::model::{Case, DetailsType, QueryStep, Step, TableState};
use harness::corpus;
use reference_impl::{
    filter,
    rulebook::{Rulebook, SPEC},
    rules::ownership,
};

use crate::{
    dice::Dice,
    generate::{self, Draft},
    ingredients::{self, Ingredients, Role, STABLE_IDS, name_of_write},
    oracle::{self, Oracle},
    scope::Scope,
};

const DRAFTS: usize = 5;
/// Only so many of the drafts get their queries answered, which is the costly part.
const FINALISTS: usize = 2;
const DRAFTED_QUERIES: usize = 16;
const QUERIES: usize = 7;
/// At most so many of the queries are chosen for noticing. The others are for the faults of queries themselves.
const NOTICING_QUERIES: usize = 3;
/// A draft that would notice a mistake wins against one whose state was tried this many times less often.
const WORTH_OF_NOTICING: u32 = 4;
/// Histories get one write longer after each so many. A short one is quick to shrink, and explains many long ones.
const HISTORIES_OF_A_LENGTH: usize = 60;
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
    scope: Arc<Scope>,
    drafts_made: u64,
    chosen: usize,
    /// How many of the histories so far had each trait.
    tried: HashMap<String, u32>,
}

/// A draft with the reference's answers.
struct Finalist {
    steps: Vec<Step>,
    /// Each with the worth of the mistakes that it would notice.
    queries: Vec<(usize, QueryStep)>,
    /// They come last, and are always asked.
    closing: Vec<Step>,
}

impl Histories {
    pub fn new(seed: u64, scope: Scope) -> Self {
        Self { seed, scope: Arc::new(scope), drafts_made: 0, chosen: 0, tried: HashMap::new() }
    }

    fn draft<'a>(&mut self, scope: &'a Scope) -> Option<Draft<'a>> {
        let most_writes = 2 + self.chosen / HISTORIES_OF_A_LENGTH;
        (0..FUTILE_DRAFTS).find_map(|_| {
            self.drafts_made += 1;
            generate::draft(Dice::new(self.seed, self.drafts_made), scope, most_writes)
        })
    }

    /// In whole numbers, which are the same on every machine.
    fn novelty(&self, traits: &[String]) -> u32 {
        let mut each: Vec<u32> = traits.iter().map(|name| 100_000 / (1 + self.tried.get(name).unwrap_or(&0))).collect();
        // Only the rarest count, or the longest history would always win.
        each.sort_unstable();
        each.iter().rev().take(2).sum()
    }

    fn note(&mut self, traits: Vec<String>) {
        traits.into_iter().for_each(|name| *self.tried.entry(name).or_default() += 1);
    }

    fn choose(&mut self) -> Option<Vec<Step>> {
        let scope = Arc::clone(&self.scope);
        let drafts: Vec<Draft> = (0..DRAFTS).map(|_| self.draft(&scope)).collect::<Option<_>>()?;
        let mut drafts: Vec<(Vec<String>, Draft)> = drafts.into_iter().map(|draft| (traits(&draft), draft)).collect();
        drafts.sort_by_cached_key(|(traits, _)| Reverse(self.novelty(traits)));
        let finalists = drafts.into_iter().take(FINALISTS).map(|(traits, draft)| (traits, Finalist::of(draft)));
        let worth = |(traits, finalist): &(Vec<String>, Finalist)| {
            let would_notice = finalist.queries.iter().any(|(worth, _)| *worth >= SUBTLE);
            self.novelty(traits) * if would_notice { WORTH_OF_NOTICING } else { 1 }
        };
        let (traits, best) = finalists.max_by_key(worth)?;
        self.note(traits);
        self.chosen += 1;
        Some(self.with_best_queries(best))
    }

    fn with_best_queries(&mut self, Finalist { mut steps, mut queries, closing }: Finalist) -> Vec<Step> {
        queries.sort_by_key(|(worth, _)| Reverse(*worth));
        let noticing = queries.iter().take(NOTICING_QUERIES).filter(|(worth, _)| *worth > 0).count();
        let mut others: Vec<(Vec<String>, QueryStep)> =
            queries.drain(noticing..).map(|(_, asked)| (traits_of_query(&asked, &steps), asked)).collect();
        steps.extend(queries.into_iter().map(|(_, asked)| Step::Query(asked)));
        for _ in noticing..QUERIES {
            let Some(rarest) = (0..others.len()).max_by_key(|&at| self.novelty(&others[at].0)) else { break };
            let (traits, asked) = others.remove(rarest);
            self.note(traits);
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

/// The kinds of index, with all quantized ones as one: they are slow to build, and much alike.
fn kinds(steps: &[Step]) -> impl Iterator<Item = (&str, String)> {
    ingredients::builds(steps).map(|index| match index.index_type.details_type() {
        DetailsType::Vector if index.index_type.feature().is_some() => (index.name.as_str(), "quantized".to_owned()),
        _ => (index.name.as_str(), ingredients::kind_of(index)),
    })
}

/// For each kind of index: the state that it ends in, and each write together with the one before it. For a race: the
/// late write with each that overtook it.
fn traits(draft: &Draft) -> Vec<String> {
    let (steps, state) = (draft.steps(), &draft.state);
    let ids = matches!(steps.first(), Some(Step::Create(create)) if create.stable_row_ids).then_some(STABLE_IDS);
    let writes: Vec<&str> = steps.iter().skip(1).filter(|step| step.inner().is_write()).map(name_of_write).collect();
    let mut traits = Vec::new();
    for (name, kind) in kinds(steps) {
        traits.push(format!("{kind} {ids:?} {:?}", shape(state, name)));
        traits.extend(writes.windows(2).map(|pair| format!("{kind} {ids:?} {pair:?}")));
    }
    if let Some(race) = corpus::race::position(steps) {
        let between = corpus::race::came_between(steps, race).unwrap_or_default();
        traits.extend(
            between.iter().map(|&at| format!("{} after {}", name_of_write(&steps[race]), name_of_write(&steps[at]))),
        );
    }
    traits.sort();
    traits.dedup();
    traits
}

/// For each kind of index: each ingredient of the query, and all together. Whether rows are found counts too.
fn traits_of_query(asked: &QueryStep, history: &[Step]) -> Vec<String> {
    let (own, finds_rows) = (Ingredients::of_query(asked, history), !asked.expect.rows.is_empty());
    let all = own.in_roles(&[Role::Lesser, Role::Nuance]).join(" ");
    let words: Vec<String> = own.words().map(str::to_owned).chain([all]).collect();
    kinds(history)
        .flat_map(|(_, kind)| words.iter().map(move |word| format!("{kind} asked {word} {finds_rows}")))
        .collect()
}

/// How many segments an index has, and whether one is idle, a fragment is uncovered, and a remap is pending.
fn shape(state: &TableState, index: &str) -> (usize, [bool; 3]) {
    let segments = || state.segments.iter().filter(|segment| segment.index == index);
    let has_idle = segments().any(|segment| state.fragments.iter().all(|it| !segment.coverage.contains(&it.id)));
    let has_uncovered = state.fragments.iter().any(|it| segments().all(|segment| !segment.coverage.contains(&it.id)));
    (segments().count().min(3), [has_idle, has_uncovered, state.remap_pending])
}

impl Finalist {
    fn of(mut draft: Draft) -> Self {
        let (queries, closing) = (draft.queries(DRAFTED_QUERIES), draft.closing());
        let closes = |step: &Step| closing.iter().any(|own| is_same_check(own, step));
        let mut steps = oracle::answered([draft.steps(), &queries, &closing].concat());
        let end_of_writes = steps.iter().rposition(|it| !matches!(it, Step::Query(_) | Step::Segments(_)));
        let (closing, queries): (Vec<Step>, Vec<Step>) =
            steps.split_off(end_of_writes.map_or(0, |last| last + 1)).into_iter().partition(closes);
        let worths = noticed(&steps, &queries);
        let asked = |(worth, step)| if let Step::Query(asked) = step { Some((worth, asked)) } else { None };
        Self { steps, queries: worths.into_iter().zip(queries).filter_map(asked).collect(), closing }
    }
}

fn is_same_check(one: &Step, other: &Step) -> bool {
    match (one, other) {
        (Step::Query(one), Step::Query(other)) => one.query == other.query,
        (Step::Segments(_), Step::Segments(_)) => true,
        _ => false,
    }
}

/// For each query, the worth of the mistakes that would change its answer.
fn noticed(steps: &[Step], queries: &[Step]) -> Vec<usize> {
    if corpus::race::position(steps).is_some() {
        // A query whose answer depends on how the race has ended would notice a lost commit.
        let is_about_race = |query: &Step| matches!(query, Step::Query(asked) if !asked.expect.or.is_empty());
        return queries.iter().map(|query| if is_about_race(query) { SUBTLE } else { 0 }).collect();
    }
    let mut worths = vec![0; queries.len()];
    let is_change =
        |step: &Step| step.is_write() && !matches!(step, Step::Create(_) | Step::CreateIndex(_) | Step::Append(_));
    for (worth, rules) in MISTAKES.into_iter().filter(|_| steps.iter().any(is_change)) {
        let mut mistaken = Oracle::with_rules(rules);
        steps.iter().filter(|step| !matches!(step, Step::Query(_))).for_each(|step| drop(mistaken.answer(step)));
        for (query, sum) in queries.iter().zip(&mut worths) {
            let differs = mistaken.answer(query).is_none_or(|other| sorted_rows(&other) != sorted_rows(query));
            *sum += if differs { worth } else { 0 };
        }
    }
    worths
}

fn sorted_rows(query: &Step) -> Vec<String> {
    let Step::Query(asked) = query else { return Vec::new() };
    let mut rows: Vec<String> = asked.expect.rows.iter().map(|row| format!("{row:?}")).collect();
    rows.sort_unstable();
    rows
}

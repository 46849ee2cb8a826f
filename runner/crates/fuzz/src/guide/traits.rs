//! What histories and queries are told apart by, so that the least tried can go first.

use std::collections::{BTreeSet, HashMap};

use conformance_spec::model::{DetailsType, QueryStep, Step, TableState};
use harness::corpus::race;

use crate::{
    generate::Draft,
    ingredients::{self, Ingredients, Role, STABLE_IDS, name_of_write},
};

/// How many of the histories so far had each trait.
#[derive(Default)]
pub struct Tally(HashMap<String, u32>);

impl Tally {
    /// In whole numbers, which are the same on every machine.
    fn rarity(&self, name: &str) -> u32 {
        100_000 / (1 + self.0.get(name).unwrap_or(&0))
    }

    /// For lists that all have one length.
    pub fn whole_novelty(&self, traits: &[String]) -> u32 {
        traits.iter().map(|name| self.rarity(name)).sum()
    }

    pub fn novelty(&self, traits: &[String]) -> u32 {
        let mut each: Vec<u32> = traits.iter().map(|name| self.rarity(name)).collect();
        // Only the rarest count, or the longest history would always win.
        each.sort_unstable();
        each.iter().rev().take(2).sum()
    }

    pub fn note(&mut self, traits: Vec<String>) {
        BTreeSet::from_iter(traits).into_iter().for_each(|name| *self.0.entry(name).or_default() += 1);
    }
}

/// The kinds of index, with all quantized ones as one: they are slow to build, and much alike.
fn kinds(steps: &[Step]) -> impl Iterator<Item = (&str, String)> {
    ingredients::builds(steps).map(|index| match index.index_type.details_type() {
        DetailsType::Vector if index.index_type.feature().is_some() => (index.name.as_str(), "quantized".to_owned()),
        _ => (index.name.as_str(), ingredients::kind_of(index)),
    })
}

fn has_stable_ids(steps: &[Step]) -> bool {
    matches!(steps.first(), Some(Step::Create(create)) if create.stable_row_ids)
}

/// For each kind of index: the state that it ends in, and each write together with the one before it.
pub fn of_state(draft: &Draft) -> Vec<String> {
    let steps = draft.steps();
    let ids = has_stable_ids(steps).then_some(STABLE_IDS);
    let writes: Vec<&str> = steps.iter().skip(1).filter(|step| step.inner().is_write()).map(name_of_write).collect();
    let mut traits = BTreeSet::from_iter(of_race(draft));
    for (name, kind) in kinds(steps) {
        traits.insert(format!("{kind} {ids:?} {:?}", shape(&draft.state, name)));
        traits.extend(writes.windows(2).map(|pair| format!("{kind} {ids:?} {pair:?}")));
    }
    Vec::from_iter(traits)
}

/// How many segments an index has, and whether one is idle, a fragment is uncovered, and a remap is pending.
fn shape(state: &TableState, index: &str) -> (usize, [bool; 3]) {
    let segments = || state.segments.iter().filter(|segment| segment.index == index);
    let has_idle = segments().any(|segment| state.fragments.iter().all(|it| !segment.coverage.contains(&it.id)));
    let has_uncovered = state.fragments.iter().any(|it| segments().all(|segment| !segment.coverage.contains(&it.id)));
    (segments().count().min(3), [has_idle, has_uncovered, state.remap_pending])
}

/// What gives a history the occasion for one of `MISTAKES`: its first index, how rows first changed, and the upkeep.
pub fn of_occasion(mistake: usize, draft: &Draft) -> Vec<String> {
    let (mut change, mut upkeep, mut has_work) = (None, [None; 2], true);
    for step in draft.steps().iter().filter(|step| step.is_write()) {
        let kind = kind_of_upkeep(step);
        if kind.is_some() && has_work {
            upkeep = [upkeep[1], kind];
        }
        change = change.or(kind_of_change(step));
        has_work = kind.is_none();
    }
    let steps = draft.steps();
    let index = kinds(steps).next().map(|(_, kind)| if kind.starts_with("json") { "json".to_owned() } else { kind });
    let ids = has_stable_ids(steps);
    let last = upkeep[1];
    let parts = [
        format!("{index:?} {change:?}"),
        format!("{index:?} {last:?} {ids}"),
        format!("{index:?} {change:?} {last:?}"),
        format!("{upkeep:?} {ids}"),
    ];
    parts.map(|part| format!("mistake {mistake} {part}")).into()
}

fn kind_of_change(step: &Step) -> Option<&'static str> {
    match name_of_write(step) {
        "rewrite" | "replace_data" | "in-place" => Some("in-place"),
        name @ ("update" | "overlay" | "delete") => Some(name),
        _ => None,
    }
}

fn kind_of_upkeep(step: &Step) -> Option<&'static str> {
    match step {
        Step::Optimize(optimize) if optimize.max_rows_per_task.is_some() => Some("tasks"),
        Step::Optimize(_) | Step::Compact(_) | Step::Maintain(_) => Some(name_of_write(step)),
        _ => None,
    }
}

/// The late write, with the first that overtook it, and whether the record of that may be gone.
pub fn of_race(draft: &Draft) -> Vec<String> {
    let steps = draft.steps();
    let pair = race::position(steps).and_then(|late| Some((late, *race::came_between(steps, late).ok()?.first()?)));
    let Some((late, first)) = pair else { return Vec::new() };
    let is_forgotten = matches!(steps[late - 1], Step::Cleanup(_));
    vec![format!("{} after {} {is_forgotten}", name_of_write(&steps[late]), name_of_write(&steps[first]))]
}

/// The first kind of index, with each ingredient of its table.
pub fn of_values(draft: &Draft) -> Vec<String> {
    let (table, kind) = (Ingredients::of(&draft.steps()[..1]), kinds(draft.steps()).next().map(|(_, kind)| kind));
    vec![format!("{kind:?} over {:?}", Vec::from_iter(table.words().filter(|word| *word != STABLE_IDS)))]
}

/// For each kind of index: each ingredient of the query, and all together. Whether rows are found counts too.
pub fn of_query(asked: &QueryStep, history: &[Step]) -> Vec<String> {
    let (own, finds_rows) = (Ingredients::of_query(asked, history), !asked.expect.rows.is_empty());
    let all = own.in_roles(&[Role::Lesser, Role::Nuance]).join(" ");
    let words: Vec<String> = own.words().map(str::to_owned).chain([all]).collect();
    kinds(history)
        .flat_map(|(_, kind)| words.iter().map(move |word| format!("{kind} asked {word} {finds_rows}")))
        .collect()
}

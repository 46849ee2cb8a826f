//! Takes the right answers to a history's queries from the reference.

use std::{cmp::Ordering, collections::BTreeMap};

use conformance_spec::model::{
    Analyzer, Answer, CreateIndex, Ending, Engine, Query, QueryExpectation, QueryStep, Request, Row,
    SegmentsExpectation, Step,
};
use harness::corpus::race;
use reference_impl::{Reference, rulebook::Rulebook, rules::analyzer::analyze};

/// Distances that differ by less may come out in either order.
const ROUNDING: f32 = 1e-4;

/// The history with its expectations filled in. Steps that the reference refuses are left out, and so are queries
/// that have no one right answer. It is empty if its race makes no sense.
pub fn answered(steps: Vec<Step>) -> Vec<Step> {
    match race::position(&steps) {
        None => play(&steps).into_iter().flatten().collect(),
        Some(race) => raced(&steps, race).unwrap_or_default(),
    }
}

/// Each step with its answer, or `None`.
fn play(steps: &[Step]) -> Vec<Option<Step>> {
    let mut oracle = Oracle::default();
    steps.iter().map(|step| oracle.answer(step)).collect()
}

#[derive(Default)]
pub struct Oracle {
    reference: Reference,
    /// Those of all builds so far.
    analyzers: Vec<Analyzer>,
    /// The last build under each name.
    builds: BTreeMap<String, CreateIndex>,
    /// How many steps so far may have changed what a text finds.
    changes: usize,
    /// There have only been a `create` and whole builds, so that ANA-6 defines the scores.
    is_fresh: bool,
}

impl Oracle {
    pub fn with_rules(rules: Rulebook) -> Self {
        let mut oracle = Self::default();
        oracle.reference.rules = rules;
        oracle
    }

    pub fn answer(&mut self, step: &Step) -> Option<Step> {
        let mut step = step.clone();
        self.follow(&step);
        match &mut step {
            Step::Query(asked) => {
                let QueryExpectation { may_be_refused, consistent, .. } = asked.expect;
                let consistent = consistent && asked.query.is_ranked();
                asked.expect = QueryExpectation { may_be_refused, consistent, ..self.expectation(asked, consistent)? };
            }
            // How many segments there are is the engine's choice.
            Step::Segments(check) => {
                let state = self.reference.describe("", None).ok()?;
                check.expect = SegmentsExpectation::default();
                match state.segments.iter().any(|segment| segment.index == check.index) {
                    true => check.expect.disjoint = true,
                    false => check.expect.count = Some(0),
                }
            }
            Step::Open(open) => drop(self.reference.handle("", Request::Open(open.clone())).ok()?),
            Step::Attempt { step, .. } => drop(self.reference.handle("", step.write_request()?)),
            write => drop(self.reference.handle("", write.inner().write_request()?).ok()?),
        }
        Some(step)
    }

    fn follow(&mut self, step: &Step) {
        match step.inner() {
            Step::Query(_) | Step::Segments(_) => {}
            Step::CreateIndex(index) => {
                let exists = self
                    .reference
                    .describe("", step.handle())
                    .is_ok_and(|state| state.segments.iter().any(|it| it.index == index.name));
                let is_rebuild =
                    self.builds.insert(index.name.clone(), index.clone()).as_ref() == Some(index) && exists;
                self.changes += usize::from(!is_rebuild);
                self.is_fresh &= index.train && index.fragments.is_none();
                self.analyzers.push(index.analyzer.unwrap_or_default());
            }
            other => (self.changes, self.is_fresh) = (self.changes + 1, matches!(other, Step::Create(_))),
        }
    }

    /// With `is_ranked`, it also has the order and the scores, as far as the spec defines them.
    fn expectation(
        &mut self,
        QueryStep { query, page_size, .. }: &QueryStep,
        is_ranked: bool,
    ) -> Option<QueryExpectation> {
        let (mut expect, is_whole) = (rows(&mut self.reference, query)?, query.limit.or(*page_size).is_none());
        if query.searches_text() && self.builds.values().any(|index| !index.tokenizer.is_empty()) {
            let label = format!("{} after {}", harness::text::digest(&format!("{query:?}")), self.changes);
            return is_whole.then(|| QueryExpectation { same_as: Some(label), ..QueryExpectation::default() });
        }
        expect.includes = self.best_texts(query).unwrap_or(expect.includes);
        if is_ranked && is_whole && !query.is_approximate() {
            let Answer { rows, scores, indexes_used } = self.reference.query("", query).ok()?;
            let has_ties = scores.as_ref()?.windows(2).any(|pair| pair[1] - pair[0] < ROUNDING);
            let is_one_word = query.text_match.as_ref().is_some_and(|it| !it.is_fuzzy() && !it.text.contains(' '));
            expect.in_order = query.nearest.is_some() && !has_ties && rows == expect.rows;
            expect.scores =
                scores.filter(|_| self.is_fresh && is_one_word && indexes_used.is_some_and(|it| !it.is_empty()));
        }
        Some(expect)
    }

    /// Whether its own answer to a query with a limit lacks a row that the query must include.
    pub fn leaves_out_a_best_row(&mut self, query: &Step) -> bool {
        let Step::Query(asked) = query else { return false };
        if asked.query.limit.is_none() || asked.expect.includes.is_empty() {
            return false;
        }
        self.reference
            .query("", &asked.query)
            .is_ok_and(|Answer { rows, .. }| asked.expect.includes.iter().any(|best| !rows.contains(best)))
    }

    /// SEA-6: the rows that a limit keeps under any statistics, because they beat all but a few of the others.
    fn best_texts(&mut self, query: &Query) -> Option<Vec<Row>> {
        let wanted = query.text_match.as_ref().filter(|it| it.fuzziness == 0)?;
        let (limit, mut with_text) = (query.limit?, query.clone());
        with_text.select.push(wanted.column.clone());
        let rows = rows(&mut self.reference, &with_text)?.rows;
        let texts: Vec<&str> = rows.iter().map(|row| row.last()?.as_str()).collect::<Option<_>>()?;
        // Which analyzer is in force is not followed, so it must hold of each, and of a search with no index.
        let analyzers = || self.analyzers.iter().copied().map(Some).chain([None]);
        let is_best = |own: &str| {
            texts.iter().filter(|other| !analyzers().all(|it| beats(own, other, &wanted.text, it))).count() <= limit
        };
        let best = rows.iter().zip(&texts).filter(|(_, text)| texts.len() > limit && is_best(text));
        Some(best.map(|(row, _)| row[..row.len() - 1].to_vec()).collect())
    }
}

/// Whether a text holds each term at least as often as another, is no longer, and differs in one of these.
fn beats(own: &str, other: &str, query: &str, analyzer: Option<Analyzer>) -> bool {
    let [own, other, terms] = [own, other, query].map(|text| analyze(text, analyzer));
    let count = |text: &[String], term: &String| text.iter().filter(|it| *it == term).count();
    let by_term = terms.iter().map(|term| count(&own, term).cmp(&count(&other, term)));
    let orders: Vec<Ordering> = by_term.chain([other.len().cmp(&own.len())]).collect();
    orders.contains(&Ordering::Greater) && !orders.contains(&Ordering::Less)
}

fn rows(engine: &mut Reference, query: &Query) -> Option<QueryExpectation> {
    // Any rows may fill a limit. Full-text scores depend on history, so that holds for `match` too.
    let mut whole = query.offset.is_none().then(|| query.clone())?;
    whole.limit = None;
    whole
        .nearest
        .iter_mut()
        .for_each(|nearest| (nearest.k, nearest.range, nearest.approximate) = (10_000, None, false));
    let (Answer { rows, scores, .. }, mut expect) = (engine.query("", &whole).ok()?, QueryExpectation::default());
    // SEA-9: an approximate search may return any live row that passes the filter.
    let Some(nearest) = query.nearest.as_ref().filter(|nearest| !nearest.approximate) else {
        expect.rows = rows;
        return Some(expect);
    };
    let ([low, high], distances) = (nearest.range.unwrap_or_default(), scores?);
    let is_close = |a: f32, b: f32| (a - b).abs() < ROUNDING;
    if distances.iter().any(|&distance| low.into_iter().chain(high).any(|bound| is_close(bound, distance))) {
        return None;
    }
    let is_within = |distance: f32| low.is_none_or(|low| low <= distance) && high.is_none_or(|high| distance < high);
    let hits: Vec<_> = rows.into_iter().zip(distances).filter(|(_, distance)| is_within(*distance)).collect();
    let last = hits.get(nearest.k - 1).map_or(f32::INFINITY, |hit| hit.1);
    let possible = || hits.iter().filter(|hit| hit.1 < last || is_close(hit.1, last));
    expect.rows = possible().map(|hit| hit.0.clone()).collect();
    if expect.rows.len() > nearest.k {
        expect.includes = possible().filter(|hit| !is_close(hit.1, last)).map(|hit| hit.0.clone()).collect();
    }
    Some(expect)
}

/// COM-1: the answers are those of the serial orders.
fn raced(steps: &[Step], race: usize) -> Option<Vec<Step>> {
    let mut by_ending = BTreeMap::<Ending, Vec<Option<Step>>>::new();
    for (ending, order) in race::serial_orders(steps, race).ok()? {
        let played = play(&order);
        let is_done = |at: usize| played[at].is_some() || matches!(order[at], Step::Query(_));
        if (0..=race).all(is_done) {
            // A later write must be possible however the race has ended.
            (race + 1..order.len()).all(is_done).then_some(())?;
            by_ending.insert(ending, played);
        }
    }
    let mut answered: Vec<Step> = by_ending.get(&Ending::Refused)?[..race].iter().flatten().cloned().collect();
    let mut late = steps[race].clone();
    if let Step::Race { expect, .. } = &mut late {
        expect.endings = by_ending.keys().copied().collect();
    }
    answered.push(late);
    let merged = |at: usize| {
        let mut each = by_ending.iter().map(|(&ending, played)| Some((ending, played[at].clone()?)));
        let (_, first) = each.next()??;
        let mut usual = first.clone();
        // As text, because `==` takes -0.0 for 0.0, and the comparison of rows does not.
        let differs = |other: &Step| format!("{other:?}") != format!("{first:?}");
        for (ending, other) in each.collect::<Option<Vec<_>>>()?.into_iter().filter(|(_, other)| differs(other)) {
            match (&mut usual, other) {
                (Step::Query(usual), Step::Query(other)) => drop(usual.expect.or.insert(ending, other.expect)),
                (Step::Segments(usual), Step::Segments(other)) => drop(usual.expect.or.insert(ending, other.expect)),
                _ => {}
            }
        }
        Some(usual)
    };
    answered.extend((race + 1..steps.len()).filter_map(merged));
    Some(answered)
}

//! Which known fault a finding of the fuzzer is, if any, and where it began.
//!
//! It is a known fault only if it fails in that fault's way, and on that fault's releases. If two faults fit, it is
//! neither: two faults must never share one excuse.
//!
//! 1. It fails in the fault's way. An error has one of the fault's texts. For wrong rows, the history meets one of the
//!    fault's recipes, which names each write that the history needs, and each option of those or of its query. Appends,
//!    deletes, drops of an index, untrained builds and limits are not counted, because they often only set the scene. Indexes,
//!    stable row ids and file settings count only where the fault's entry speaks of them.
//! 2. It ends where one of the fault's cases ends: it shows on that case's last release, and not on the next. If there is no
//!    next release, it must show on the oldest release of that case that can take it, and on the last before the engine's, so
//!    that a regression is new. Where the case starts in a later release than its fault, that test holds only for the case's own
//!    types of index. For a fault of LanceDB alone, the pylance of the same Lance must be right.
//! 3. It does not show on the release before the fault's first, unless another fault of that time explains it, or that release
//!    fails in other ways all the cases with which the fault begins.
//! 4. It was not shrunk from another fault. Shrinking keeps any wrong rows, so it can turn a new fault into a known one. If the
//!    pylance of the same Lance shows the finding, the unshrunk histories are played there too. One that is right there, and
//!    always fails on the engine, makes the finding new. On a measured release of pylance itself, this tells nothing.
//!
//! Some faults show only now and then, so a release counts as right only after 4 plays, or 20 if the finding is unsteady.

use std::collections::{BTreeMap, BTreeSet};

use catalogue::{Catalogue, Fault, Recipe, RowIds, Trial};
use conformance_spec::model::Case;
use engines::{PYLANCE, Release};
use harness::{
    corpus::Corpus,
    record::{Outcome, Symptom},
};

use crate::{
    finding::{FoundFault, Showing},
    ingredients::{Ingredients, STABLE_IDS},
};

/// Plays on a release of pylance.
pub trait Replay {
    fn finding(&mut self, release: &Release) -> Showing;
    /// One of those that are built in.
    fn case(&mut self, id: &str, release: &Release) -> Option<Outcome>;
}

#[derive(Default)]
pub struct Triage<'a> {
    pub fault: Option<&'a Fault>,
    /// The faults that fail in its way, if it is none of them.
    pub resembles: Vec<&'a Fault>,
    pub beginning: Beginning<'a>,
    /// Of a finding that is new: the first later release that is right.
    pub mended_in: Option<&'a Release>,
    /// A history with some other fault, which was shrunk into the one that it resembles.
    pub stray: Option<Case>,
}

/// Of a finding that is new.
#[derive(Default)]
pub enum Beginning<'a> {
    /// It could not be tried on pylance.
    #[default]
    Unknown,
    /// It shows only if one release writes and another reads.
    BetweenReleases,
    /// This is the newest measured pylance with no newer a Lance than the engine's, and it is right.
    After(&'a Release),
    /// The oldest that shows it, and the one before that if it is right.
    In(&'a Release, Option<&'a Release>),
}

pub struct Judge<'a> {
    catalogue: &'a Catalogue,
    expected: Vec<&'a Fault>,
    /// Those of pylance, oldest first.
    releases: Vec<&'a Release>,
    /// The position among those of the one with the engine's Lance, or else of the last before it.
    own: Option<usize>,
}

/// By the position of a release, what one finding does there.
struct Trace<'a> {
    releases: &'a [&'a Release],
    replay: &'a mut dyn Replay,
    seen: BTreeMap<usize, Showing>,
}

impl Trace<'_> {
    fn on(&mut self, at: usize) -> &Showing {
        let play = || self.releases.get(at).map_or(Showing::Unclear, |release| self.replay.finding(release));
        self.seen.entry(at).or_insert_with(play)
    }

    /// `None` if the release cannot take it, or fails it in another way.
    fn shows(&mut self, at: usize) -> Option<bool> {
        match self.on(at) {
            Showing::Alike => Some(true),
            Showing::Right => Some(false),
            Showing::Raises(_) | Showing::Unclear => None,
        }
    }

    /// Whether it shows on the oldest of these releases that can take it, and has not just come back in `own`.
    fn has_lasted(&mut self, first: usize, own: usize, last: usize) -> bool {
        (first..=last).find_map(|at| self.shows(at)) == Some(true)
            && (first..own).rev().find_map(|at| self.shows(at)) != Some(false)
    }

    /// A later release may raise for a fault where an earlier one gave wrong rows.
    fn shows_or_raises_for(&mut self, fault: &Fault, at: usize) -> bool {
        match self.on(at) {
            Showing::Raises(message) => fault.says.iter().any(|text| message.contains(text)),
            showing => *showing == Showing::Alike,
        }
    }
}

impl<'a> Judge<'a> {
    pub fn new(catalogue: &'a Catalogue, party: &Release) -> Self {
        let expected = catalogue.faults.iter().filter(|it| it.is_expected_of(party, &catalogue.releases)).collect();
        let (releases, major) = (catalogue.releases.of_engine(PYLANCE), party.major());
        let own = releases.iter().rposition(|release| release.major() <= major);
        Self { catalogue, expected, releases, own }
    }

    pub fn triage(&self, finding: &FoundFault, replay: &mut dyn Replay) -> Triage<'a> {
        let trace = &mut Trace { releases: &self.releases, replay, seen: BTreeMap::new() };
        let resembles = self.resembled(finding);
        let fitting: Vec<&Fault> =
            resembles.iter().copied().filter(|fault| self.has_releases_of(fault, finding, trace)).collect();
        match fitting[..] {
            [fault] => Triage { fault: Some(fault), ..Triage::default() },
            _ => {
                let beginning = self.beginning(trace);
                let mended_in = matches!(beginning, Beginning::In(..)).then(|| self.mend(trace)).flatten();
                Triage { resembles, beginning, mended_in, ..Triage::default() }
            }
        }
    }

    /// The pylance with the engine's Lance, or else the last before it.
    pub fn own_release(&self) -> Option<&'a Release> {
        Some(self.releases[self.own?])
    }

    /// No release shows such a finding by itself, so there are no releases to compare.
    pub fn triage_between_releases(&self, finding: &FoundFault) -> Triage<'a> {
        let mut resembles = self.resembled(finding);
        resembles.retain(|fault| fault.seen.cases(Trial::Frozen).next().is_some());
        Triage { resembles, beginning: Beginning::BetweenReleases, ..Triage::default() }
    }

    fn resembled(&self, finding: &FoundFault) -> Vec<&'a Fault> {
        let ingredients = finding.ingredients();
        self.expected.iter().copied().filter(|fault| fails_alike(fault, finding, &ingredients)).collect()
    }

    /// A fault can be mended for one type of index before another, so the releases of any of its cases will do.
    fn has_releases_of(&self, fault: &Fault, finding: &FoundFault, trace: &mut Trace) -> bool {
        let Some(own) = self.own else { return false };
        // What pylance shows only between two releases has no span, and does not explain what one does by itself.
        let is_mended = self.spans(fault).map(|(_, (_, last))| last).max().is_some_and(|newest| newest < own);
        // The engine has it, and the pylance of the same Lance does not.
        if fault.engine.is_some() || is_mended {
            return trace.shows(own) == Some(false);
        }
        let began = self.first_release(fault);
        let ends_alike = |(case, (first, last)): (&str, (usize, usize))| {
            // One mend for both ties them together, though the form of a history decides how far back it fails. With no
            // mend yet, only the beginning can tell a regression from an old fault. That a fault has reached one type of
            // index late is no excuse for a regression in another.
            (own <= last && trace.shows_or_raises_for(fault, last))
                && !trace.shows_or_raises_for(fault, last + 1)
                && (trace.shows(last + 1) == Some(false)
                    || (trace.has_lasted(first, own, last) && (Some(first) == began || has_index_of(case, finding))))
        };
        self.spans(fault).any(ends_alike) && !self.is_older_than(fault, finding, trace)
    }

    /// Before a fault began, only another fault of that time may give the same failure.
    fn is_older_than(&self, fault: &Fault, finding: &FoundFault, trace: &mut Trace) -> bool {
        let Some(before) = self.first_release(fault).and_then(|first| first.checked_sub(1)) else { return false };
        trace.shows(before) == Some(true)
            && !self.is_explained_on(before, finding)
            && !self.may_be_hidden_on(before, fault, trace)
    }

    /// Whether a release fails, in some other way, each case that shows the fault on the next.
    fn may_be_hidden_on(&self, release: usize, fault: &Fault, trace: &mut Trace) -> bool {
        let mut cases = self.spans(fault).filter(|&(_, (first, _))| first == release + 1);
        cases.all(|(case, _)| trace.replay.case(case, self.releases[release]) == Some(Outcome::Fail))
    }

    fn first_release(&self, fault: &Fault) -> Option<usize> {
        self.spans(fault).map(|(_, (first, _))| first).min()
    }

    /// For each case of a fault, the positions of the first and the last release that show it there.
    fn spans<'f>(&self, fault: &'f Fault) -> impl Iterator<Item = (&'f str, (usize, usize))> {
        let span = |(_, case, failing): (Trial, &'f str, BTreeSet<&String>)| {
            let has_it = |release: &&Release| failing.contains(&release.name());
            Some((case, self.releases.iter().position(has_it).zip(self.releases.iter().rposition(has_it))?))
        };
        fault.seen.by_case().filter(|(trial, ..)| *trial == Trial::Whole).filter_map(span)
    }

    fn is_explained_on(&self, release: usize, finding: &FoundFault) -> bool {
        let is_there =
            |fault: &Fault| fault.releases(&self.catalogue.releases).contains(&self.releases[release].name());
        let ingredients = finding.ingredients();
        self.catalogue.faults.iter().any(|fault| may_cause(fault, finding, &ingredients) && is_there(fault))
    }

    fn mend(&self, trace: &mut Trace) -> Option<&'a Release> {
        (self.own? + 1..self.releases.len()).find(|&at| trace.shows(at) == Some(false)).map(|at| self.releases[at])
    }

    /// It goes back for as long as no release is right, because a fault can be mended and come back.
    fn beginning(&self, trace: &mut Trace) -> Beginning<'a> {
        let Some(own) = self.own else { return Beginning::Unknown };
        let mut oldest = None;
        for at in (0..=own).rev() {
            match (trace.shows(at), oldest) {
                (Some(true), _) => oldest = Some(at),
                (Some(false), None) => return Beginning::After(self.releases[at]),
                (Some(false), Some(first)) => return Beginning::In(self.releases[first], Some(self.releases[at])),
                (None, None) => break,
                (None, Some(_)) => {}
            }
        }
        oldest.map_or(Beginning::Unknown, |first| Beginning::In(self.releases[first], None))
    }
}

/// Whether a built-in case and a finding share a type of index, or neither has any.
fn has_index_of(case: &str, finding: &FoundFault) -> bool {
    let (of_finding, case) = (finding.ingredients().index_types, Corpus::built_in_case(case));
    let of_case = case.map(|case| Ingredients::of(&case.steps).index_types);
    of_case.is_some_and(|of_case| of_case == of_finding || !of_case.is_disjoint(&of_finding))
}

pub(super) fn fails_alike(fault: &Fault, finding: &FoundFault, ingredients: &Ingredients) -> bool {
    let telling: Vec<&str> = ingredients.telling().into_iter().chain(finding.cause.telling_damage()).collect();
    let names_all = |recipe: &Recipe| telling.iter().all(|it| recipe.words().any(|word| word == *it));
    match finding.problem.symptom {
        Symptom::WrongAnswer => recipes_met(fault, ingredients).any(names_all),
        _ => may_cause(fault, finding, ingredients),
    }
}

/// Whether the finding has all that the fault needs, or an error with one of its texts.
fn may_cause(fault: &Fault, finding: &FoundFault, ingredients: &Ingredients) -> bool {
    let has_recipe = recipes_met(fault, ingredients).next().is_some();
    let has_one_of = |texts: &[String]| texts.iter().any(|text| finding.problem.message.contains(text));
    match finding.problem.symptom {
        Symptom::WrongAnswer => has_recipe,
        _ => {
            (has_one_of(&fault.says) && has_table_for(fault, ingredients))
                || (has_one_of(&fault.fuzz_says) && has_recipe)
        }
    }
}

fn recipes_met<'a>(fault: &'a Fault, history: &'a Ingredients) -> impl Iterator<Item = &'a Recipe> {
    fault
        .fuzz_needs
        .iter()
        .filter(move |recipe| has_table_for(fault, history) && recipe.is_met(|word| history.has(word)))
}

fn has_table_for(Fault { needs, .. }: &Fault, history: &Ingredients) -> bool {
    needs.row_ids.is_none_or(|ids| (ids == RowIds::Stable) == history.has(STABLE_IDS))
        && (needs.indexes.is_empty() || needs.indexes.iter().any(|it| history.index_types.contains(it)))
}

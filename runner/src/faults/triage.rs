//! Which known fault a finding of the fuzzer is, if any, and where it began.
//!
//! It is a known fault only if it fails in that fault's way, and on that fault's releases. If two faults fit, it is
//! neither: two faults must never share one excuse.

use std::collections::{BTreeMap, BTreeSet};

use catalogue::{Catalogue, Fault, PYLANCE, Party, Recipe, Release, RowIds, Trial};
use fuzz::{FoundFault, Ingredients, STABLE_IDS, Showing};
use harness::record::Symptom;

/// Plays on a release of pylance.
pub trait Replay {
    fn finding(&mut self, release: &Release) -> Showing;
    /// Whether a built-in case passes. `None` if it could not be played.
    fn passes(&mut self, case: &str, release: &Release) -> Option<bool>;
}

#[derive(Default)]
pub struct Triage<'a> {
    pub fault: Option<&'a Fault>,
    /// The faults that fail in its way, if it is none of them.
    pub resembles: Vec<&'a Fault>,
    pub beginning: Beginning<'a>,
    /// Of a finding that is new: the first later release that is right.
    pub mended_in: Option<&'a Release>,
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

    /// A later release may raise for a fault where an earlier one gave wrong rows.
    fn shows_or_raises_for(&mut self, fault: &Fault, at: usize) -> bool {
        match self.on(at) {
            Showing::Raises(message) => fault.says.iter().any(|text| message.contains(text)),
            showing => *showing == Showing::Alike,
        }
    }
}

impl<'a> Judge<'a> {
    pub fn new(catalogue: &'a Catalogue, party: Party) -> Self {
        let expected = catalogue.faults.iter().filter(|it| it.is_expected_of(party, &catalogue.releases)).collect();
        let (releases, major) = (catalogue.releases.of_engine(PYLANCE), party.lance.and_then(catalogue::major_of));
        let own = releases.iter().rposition(|release| Some(release.major()) <= major);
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
                Triage { fault: None, resembles, beginning, mended_in }
            }
        }
    }

    /// No release shows such a finding by itself, so there are no releases to compare.
    pub fn triage_between_releases(&self, finding: &FoundFault) -> Triage<'a> {
        let mut resembles = self.resembled(finding);
        resembles.retain(|fault| fault.seen.cases(Trial::Frozen).next().is_some());
        Triage { resembles, beginning: Beginning::BetweenReleases, ..Triage::default() }
    }

    fn resembled(&self, finding: &FoundFault) -> Vec<&'a Fault> {
        let ingredients = finding.ingredients();
        // Wrong rows go with wrong entries, but say nothing of a file that is garbled.
        let damage = finding.cause.damage().filter(|check| !check.ends_with("-entries"));
        let telling: Vec<&str> = ingredients.telling().into_iter().chain(damage).collect();
        let names_all = |recipe: &Recipe| telling.iter().all(|it| recipe.words().any(|word| word == *it));
        let fails_alike = |fault: &&Fault| match finding.problem.symptom {
            Symptom::WrongAnswer => recipes_met(fault, &ingredients).any(names_all),
            _ => may_cause(fault, finding, &ingredients),
        };
        self.expected.iter().copied().filter(fails_alike).collect()
    }

    /// A fault can be mended for one type of index before another, so the releases of any of its cases will do.
    fn has_releases_of(&self, fault: &Fault, finding: &FoundFault, trace: &mut Trace) -> bool {
        let Some(own) = self.own else { return false };
        // What shows only between two releases does not explain what one does by itself.
        if fault.seen.cases(Trial::Whole).next().is_none() {
            return false;
        }
        let spans = BTreeSet::from_iter(self.spans(fault).map(|(_, span)| span));
        // The engine has it, and the pylance of the same Lance does not.
        if fault.engine.is_some() || spans.iter().all(|&(_, last)| last < own) {
            return trace.shows(own) != Some(true);
        }
        let ends_alike = |&(first, last): &(usize, usize)| {
            // One mend for both ties them together, though the form of a history decides how far back it fails. With no
            // mend yet, only the beginning can tell a regression from an old fault.
            (own <= last && trace.shows_or_raises_for(fault, last))
                && match trace.shows(last + 1) {
                    Some(is_still_there) => !is_still_there,
                    None => (first..=last).find_map(|at| trace.shows(at)) == Some(true),
                }
        };
        spans.iter().any(ends_alike) && !self.is_older_than(fault, finding, trace)
    }

    /// Before a fault began, only another fault of that time may give the same failure.
    fn is_older_than(&self, fault: &Fault, finding: &FoundFault, trace: &mut Trace) -> bool {
        let Some(first) = self.spans(fault).map(|(_, (first, _))| first).min().filter(|&first| first > 0) else {
            return false;
        };
        let before = first - 1;
        // A release that passes none of the fault's first cases may have it too.
        let mut first_cases = self.spans(fault).filter(|(_, span)| span.0 == first);
        trace.shows(before) == Some(true)
            && !self.is_explained_on(before, finding)
            && first_cases.any(|(case, _)| trace.replay.passes(case, self.releases[before]) != Some(false))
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

#[cfg(test)]
mod tests {
    use std::{ops::RangeInclusive, time::Duration};

    use conformance_spec::model::{Case, Step};
    use fuzz::Cause;
    use harness::record::Problem;
    use serde_json::{Value, json};

    use super::*;

    fn finding(middle: Value, filter: &str, symptom: Symptom, message: &str) -> FoundFault {
        let columns = json!([{"name": "id", "type": "int64"}, {"name": "v", "type": "int64"}]);
        let mut steps = vec![json!({"op": "create", "columns": columns, "rows": [[1, 1]], "stable_row_ids": true})];
        steps.extend(middle.as_array().unwrap().clone());
        steps.push(json!({"op": "query", "where": filter, "expect": {"rows": []}}));
        let steps: Vec<Step> = serde_json::from_value(steps.into()).unwrap();
        let (step, action, expected, actual) = Default::default();
        let problem = Problem { step, action, symptom, message: message.to_owned(), expected, actual };
        FoundFault {
            cause: Cause::of(&Ingredients::of(&steps), &problem, None),
            case: Case::of_steps("found", steps),
            problem,
            diagnosis: String::new(),
            is_steady: true,
            histories: 1,
            origin: String::new(),
            found_after: Duration::ZERO,
        }
    }

    fn stale_delta(last_write: Option<Value>, symptom: Symptom) -> FoundFault {
        let steps = [
            json!({"op": "create_index", "name": "v_idx", "column": "v", "type": "btree"}),
            json!({"op": "update", "set": {"v": "2"}}),
            json!({"op": "optimize", "mode": "delta"}),
        ];
        finding(steps.into_iter().chain(last_write).collect(), "v = 1", symptom, "something else")
    }

    struct Releases<'a> {
        by_major: &'a dyn Fn(u32) -> Showing,
        cases_pass: Option<bool>,
    }

    impl Replay for Releases<'_> {
        fn finding(&mut self, release: &Release) -> Showing {
            (self.by_major)(release.major())
        }

        fn passes(&mut self, _: &str, _: &Release) -> Option<bool> {
            self.cases_pass
        }
    }

    fn triage_on(version: &str, finding: &FoundFault, mut releases: Releases) -> Triage<'static> {
        let party = Party { engine: PYLANCE, version, lance: Some(version) };
        Judge::new(Catalogue::built_in().unwrap(), party).triage(finding, &mut releases)
    }

    fn alike_if(shows: bool) -> Showing {
        if shows { Showing::Alike } else { Showing::Right }
    }

    /// On pylance 13, of a finding that shows on these major releases.
    fn triage(finding: &FoundFault, majors: RangeInclusive<u32>) -> Triage<'static> {
        let by_major = &|major| alike_if(majors.contains(&major));
        triage_on("13.0.0", finding, Releases { by_major, cases_pass: Some(true) })
    }

    fn fault(finding: &FoundFault, majors: RangeInclusive<u32>) -> Option<&'static str> {
        triage(finding, majors).fault.map(|fault| fault.id.as_str())
    }

    #[test]
    fn a_finding_is_the_fault_that_fails_alike_on_the_same_releases() {
        assert_eq!(fault(&stale_delta(None, Symptom::WrongAnswer), 8..=13), Some("delta-revives-old-entries"));
    }

    #[test]
    fn one_that_outlasts_the_fault_is_new_and_is_traced_to_its_beginning() {
        let triage = triage(&stale_delta(None, Symptom::WrongAnswer), 12..=15);
        assert!(triage.fault.is_none() && triage.resembles.iter().any(|it| it.id == "delta-revives-old-entries"));
        assert!(
            matches!(triage.beginning, Beginning::In(first, Some(before)) if (first.major(), before.major()) == (12, 11))
        );
    }

    #[test]
    fn one_that_needs_more_or_fails_in_another_way_is_new() {
        assert_eq!(fault(&stale_delta(Some(json!({"op": "cleanup"})), Symptom::WrongAnswer), 8..=13), None);
        let panic = triage(&stale_delta(None, Symptom::Panic), 8..=13);
        assert!(panic.fault.is_none() && panic.mended_in.is_some_and(|release| release.major() == 14));
    }

    #[test]
    fn a_regression_does_not_hide_behind_a_fault_that_is_still_there() {
        let lists = finding(json!([]), "(v IN (0, 3)) AND (v NOT IN (3, NULL))", Symptom::WrongAnswer, "");
        assert_eq!(fault(&lists, 1..=15), Some("in-lists-ignore-null"));
        assert_eq!(fault(&lists, 13..=15), None);
        let by_major = &|major| if major == 1 { Showing::Unclear } else { alike_if(major == 15) };
        assert!(triage_on("15.0.0", &lists, Releases { by_major, cases_pass: Some(true) }).fault.is_none());
    }

    #[test]
    fn one_that_is_older_than_the_fault_is_new_unless_that_release_passes_none_of_its_cases() {
        let steps = json!([
            {"op": "create_index", "name": "v_idx", "column": "v", "type": "label_list"},
            {"op": "update", "set": {"v": "2"}},
            {"op": "optimize", "mode": "delta"},
        ]);
        let (older, by_major) = (finding(steps, "v = 1", Symptom::WrongAnswer, ""), &|major| alike_if(major < 15));
        let is_known = |cases_pass| triage_on("13.0.0", &older, Releases { by_major, cases_pass }).fault.is_some();
        assert_eq!([Some(true), None, Some(false)].map(is_known), [false, false, true]);
    }

    #[test]
    fn the_last_release_of_a_fault_may_raise_but_only_with_the_faults_own_text() {
        let steps = json!([
            {"op": "create_index", "name": "v_idx", "column": "v", "type": "ivf_hnsw_sq"},
            {"op": "compact", "defer_remap": true},
        ]);
        let mut graph = finding(steps, "v = 1", Symptom::WrongAnswer, "");
        let Step::Create(create) = &mut graph.case.steps[0] else { panic!("a case starts with its table") };
        create.stable_row_ids = false;
        let is_known = |message: &str| {
            let raises = || Showing::Raises(message.to_owned());
            let by_major = &|major| if major == 14 { raises() } else { alike_if((8..14).contains(&major)) };
            triage_on("13.0.0", &graph, Releases { by_major, cases_pass: Some(true) }).fault.is_some()
        };
        assert_eq!(["2 nodes but its vector storage has 1", "out of bounds"].map(is_known), [true, false]);
    }

    #[test]
    fn a_fault_between_releases_excuses_nothing_on_one() {
        let build = json!([{"op": "create_index", "name": "v_idx", "column": "v", "type": "label_list"}]);
        assert_eq!(fault(&finding(build, "NOT (array_has(v, 1))", Symptom::WrongAnswer, ""), 1..=15), None);
    }

    #[test]
    fn a_draft_is_a_catalogue_entry_whose_recipe_fits_its_finding() {
        let finding = stale_delta(None, Symptom::WrongAnswer);
        let text = crate::render::fuzz::draft(&finding, &triage(&finding, 12..=15));
        let draft: Fault = toml::from_str(text.split("[measured]").next().unwrap()).unwrap();
        assert_eq!(recipes_met(&draft, &finding.ingredients()).count(), 1);
    }
}

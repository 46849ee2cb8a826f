//! Which known fault a finding of the fuzzer is, if any, and where it began.
//!
//! It is a known fault only if it fails in that fault's way, and on that fault's releases. If two faults fit, it is
//! neither: two faults must never share one excuse.

use std::collections::{BTreeMap, BTreeSet};

use catalogue::{Catalogue, Fault, PYLANCE, Party, Recipe, Release, RowIds, Trial};
use fuzz::{FoundFault, Ingredients, STABLE_IDS};
use harness::record::Symptom;

/// Whether the finding shows on a release of pylance. `None` if that cannot be told.
pub type Replay<'a> = &'a mut dyn FnMut(&Release) -> Option<bool>;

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

/// By the position of a release, what the finding does there.
type Shows<'a> = &'a mut dyn FnMut(usize) -> Option<bool>;

impl<'a> Judge<'a> {
    pub fn new(catalogue: &'a Catalogue, party: Party) -> Self {
        let expected = catalogue.faults.iter().filter(|it| it.is_expected_of(party, &catalogue.releases)).collect();
        let (releases, major) = (catalogue.releases.of_engine(PYLANCE), party.lance.and_then(catalogue::major_of));
        let own = releases.iter().rposition(|release| Some(release.major()) <= major);
        Self { catalogue, expected, releases, own }
    }

    pub fn triage(&self, finding: &FoundFault, replay: Replay) -> Triage<'a> {
        let mut seen = BTreeMap::new();
        let mut shows = |at: usize| *seen.entry(at).or_insert_with(|| replay(self.releases.get(at)?));
        let resembles = self.resembled(finding);
        let fitting: Vec<&Fault> =
            resembles.iter().copied().filter(|fault| self.has_releases_of(fault, finding, &mut shows)).collect();
        match fitting[..] {
            [fault] => Triage { fault: Some(fault), ..Triage::default() },
            _ => {
                let beginning = self.beginning(&mut shows);
                let mended_in = matches!(beginning, Beginning::In(..)).then(|| self.mend(&mut shows)).flatten();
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
    fn has_releases_of(&self, fault: &Fault, finding: &FoundFault, shows: Shows) -> bool {
        let Some(own) = self.own else { return false };
        // What shows only between two releases does not explain what one does by itself.
        if fault.seen.cases(Trial::Whole).next().is_none() {
            return false;
        }
        let spans = self.spans(fault);
        // The engine has it, and the pylance of the same Lance does not.
        if fault.engine.is_some() || spans.iter().all(|&(_, last)| last < own) {
            return shows(own) != Some(true);
        }
        let ends_alike = |&(first, last): &(usize, usize)| {
            // One mend for both ties them together, though the form of a history decides how far back it fails. With no
            // mend yet, only the beginning can tell a regression from an old fault.
            (own <= last && shows(last) == Some(true))
                && match shows(last + 1) {
                    Some(is_still_there) => !is_still_there,
                    None => (first..=last).find_map(&mut *shows) == Some(true),
                }
        };
        // Before the fault began, only another fault of that time may give the same failure.
        let before = spans.first().and_then(|(first, _)| first.checked_sub(1));
        spans.iter().any(ends_alike)
            && before.is_none_or(|before| shows(before) != Some(true) || self.is_explained_on(before, finding))
    }

    /// For each case of a fault, the positions of the first and the last release that show it there.
    fn spans(&self, fault: &Fault) -> BTreeSet<(usize, usize)> {
        let span = |(_, _, failing): (Trial, &str, BTreeSet<&String>)| {
            let has_it = |release: &&Release| failing.contains(&release.name());
            self.releases.iter().position(has_it).zip(self.releases.iter().rposition(has_it))
        };
        fault.seen.by_case().filter(|(trial, ..)| *trial == Trial::Whole).filter_map(span).collect()
    }

    fn is_explained_on(&self, release: usize, finding: &FoundFault) -> bool {
        let is_there =
            |fault: &Fault| fault.releases(&self.catalogue.releases).contains(&self.releases[release].name());
        let ingredients = finding.ingredients();
        self.catalogue.faults.iter().any(|fault| may_cause(fault, finding, &ingredients) && is_there(fault))
    }

    fn mend(&self, shows: Shows) -> Option<&'a Release> {
        (self.own? + 1..self.releases.len()).find(|&at| shows(at) == Some(false)).map(|at| self.releases[at])
    }

    /// It goes back for as long as no release is right, because a fault can be mended and come back.
    fn beginning(&self, shows: Shows) -> Beginning<'a> {
        let Some(own) = self.own else { return Beginning::Unknown };
        let mut oldest = None;
        for at in (0..=own).rev() {
            match (shows(at), oldest) {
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

    /// On pylance 13, of a finding that shows on these major releases.
    fn triage(finding: &FoundFault, majors: RangeInclusive<u32>) -> Triage<'static> {
        let party = Party { engine: PYLANCE, version: "13.0.0", lance: Some("13.0.0") };
        Judge::new(Catalogue::built_in().unwrap(), party).triage(finding, &mut |it| Some(majors.contains(&it.major())))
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
        let party = Party { engine: PYLANCE, version: "15.0.0", lance: Some("15.0.0") };
        let mut oldest_cannot_tell = |it: &Release| (it.major() > 1).then_some(it.major() == 15);
        let judge = Judge::new(Catalogue::built_in().unwrap(), party);
        assert!(judge.triage(&lists, &mut oldest_cannot_tell).fault.is_none());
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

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
            _ => Triage { fault: None, resembles, beginning: self.beginning(&mut shows) },
        }
    }

    /// No release shows such a finding by itself, so there are no releases to compare.
    pub fn triage_between_releases(&self, finding: &FoundFault) -> Triage<'a> {
        let mut resembles = self.resembled(finding);
        resembles.retain(|fault| fault.seen.cases(Trial::Frozen).next().is_some());
        Triage { fault: None, resembles, beginning: Beginning::BetweenReleases }
    }

    fn resembled(&self, finding: &FoundFault) -> Vec<&'a Fault> {
        let ingredients = finding.ingredients();
        let names_all = |recipe: &Recipe| ingredients.telling().iter().all(|it| recipe.words().any(|word| word == *it));
        let fails_alike = |fault: &&Fault| match finding.problem.symptom {
            Symptom::WrongAnswer => recipes_met(fault, &ingredients).any(names_all),
            _ => may_cause(fault, finding),
        };
        self.expected.iter().copied().filter(fails_alike).collect()
    }

    /// A fault can be mended for one type of index before another, so the releases of any of its cases will do.
    fn has_releases_of(&self, fault: &Fault, finding: &FoundFault, shows: Shows) -> bool {
        let Some(own) = self.own else { return false };
        if fault.engine.is_some() {
            return shows(own) != Some(true);
        }
        let spans = self.spans(fault);
        let ends_alike = |&(first, last): &(usize, usize)| {
            // One mend for both ties them together, though the form of a history decides how far back it fails. With no
            // mend yet, only the beginning can tell a regression from an old fault.
            (own <= last && shows(last) == Some(true))
                && match shows(last + 1) {
                    Some(is_still_there) => !is_still_there,
                    None => shows(first) != Some(false),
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
        fault.seen.by_case().filter_map(span).collect()
    }

    fn is_explained_on(&self, release: usize, finding: &FoundFault) -> bool {
        let is_there =
            |fault: &Fault| fault.releases(&self.catalogue.releases).contains(&self.releases[release].name());
        self.catalogue.faults.iter().any(|fault| may_cause(fault, finding) && is_there(fault))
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
fn may_cause(fault: &Fault, finding: &FoundFault) -> bool {
    let ingredients = finding.ingredients();
    let has_recipe = recipes_met(fault, &ingredients).next().is_some();
    let has_one_of = |texts: &[String]| texts.iter().any(|text| finding.problem.message.contains(text));
    match finding.problem.symptom {
        Symptom::WrongAnswer => has_recipe,
        _ => {
            (has_one_of(&fault.says) && has_table_for(fault, &ingredients))
                || (has_one_of(&fault.fuzz_says) && has_recipe)
        }
    }
}

pub fn recipes_met<'a>(fault: &'a Fault, history: &'a Ingredients) -> impl Iterator<Item = &'a Recipe> {
    fault
        .fuzz_needs
        .iter()
        .filter(move |recipe| has_table_for(fault, history) && recipe.is_met(|word| history.has(word)))
}

fn has_table_for(Fault { needs, .. }: &Fault, history: &Ingredients) -> bool {
    needs.row_ids.is_none_or(|ids| (ids == RowIds::Stable) == history.has(STABLE_IDS))
        && (needs.indexes.is_empty() || needs.indexes.iter().any(|it| history.index_types.contains(it)))
}

//! Which known fault a finding of the fuzzer is, if any, and where it began.
//!
//! It is a known fault only if it fails in that fault's way, and on that fault's releases. If two faults fit, it is
//! neither: two faults must never share one excuse.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use catalogue::{Catalogue, Fault, Kind, PYLANCE, Party, Release, RowIds, Trial};
use conformance_spec::model::Step;
use fuzz::{Cause, FoundFault};
use harness::{corpus::Corpus, record::Symptom};

/// Whether a finding shows on a release. `None` if that cannot be told.
pub type Replay<'a> = &'a mut dyn FnMut(&FoundFault, &Release) -> Option<bool>;

#[derive(Default)]
pub struct Triage<'a> {
    pub fault: Option<&'a Fault>,
    /// The faults that fail in its way, if it is none of them.
    pub resembles: Vec<&'a Fault>,
    /// The oldest release of pylance that shows a new one, and the last before that which does not.
    pub since: Option<(&'a Release, Option<&'a Release>)>,
}

pub struct Judge<'a> {
    catalogue: &'a Catalogue,
    expected: Vec<&'a Fault>,
    /// Those of pylance, up to the one with the engine's Lance. Oldest first.
    so_far: Vec<&'a Release>,
    corpus: Corpus,
}

impl<'a> Judge<'a> {
    pub fn new(catalogue: &'a Catalogue, party: Party) -> Result<Self> {
        let expected: Vec<&Fault> =
            catalogue.faults.iter().filter(|it| it.is_expected_of(party, &catalogue.releases)).collect();
        let cases: BTreeSet<&str> = expected.iter().flat_map(|fault| fault.seen.cases(Trial::Whole)).collect();
        let major = party.lance.and_then(|lance| catalogue::numbers_of(lance).first().copied());
        let mut so_far = catalogue.releases.of_engine(PYLANCE);
        so_far.retain(|release| Some(release.major()) <= major);
        Ok(Self {
            catalogue,
            expected,
            so_far,
            corpus: Corpus::built_in_part(|outline| cases.contains(outline.id.as_str()))?,
        })
    }

    pub fn triage(&self, finding: &FoundFault, replay: Replay) -> Triage<'a> {
        let mut seen = BTreeMap::new();
        let mut shows = |release: &Release| *seen.entry(release.name()).or_insert_with(|| replay(finding, release));
        let resembles: Vec<&Fault> =
            self.expected.iter().copied().filter(|fault| self.fails_like(finding, fault)).collect();
        let fitting: Vec<&Fault> =
            resembles.iter().copied().filter(|fault| self.has_releases_of(fault, &mut shows)).collect();
        match fitting[..] {
            [fault] => Triage { fault: Some(fault), ..Triage::default() },
            _ => Triage { fault: None, resembles, since: self.beginning(&mut shows) },
        }
    }

    fn fails_like(&self, finding: &FoundFault, fault: &Fault) -> bool {
        let steps = &finding.case.steps;
        if fault.fuzz_causes.contains(&finding.cause.to_string()) {
            return true;
        } else if finding.problem.symptom != Symptom::WrongAnswer {
            return fault.says.iter().any(|text| finding.problem.message.contains(text));
        }
        let has_stable_ids = matches!(steps.first(), Some(Step::Create(create)) if create.stable_row_ids);
        let has_its_needs = fault.needs.row_ids.is_none_or(|ids| (ids == RowIds::Stable) == has_stable_ids)
            && (fault.needs.indexes.is_empty()
                || Cause::index_types(steps).iter().any(|it| fault.needs.indexes.contains(it)));
        let cases: Vec<&[Step]> =
            fault.seen.cases(Trial::Whole).filter_map(|id| Some(&self.corpus.find(id)?.case.steps[..])).collect();
        // The finding is shrunk and the cases are not. So one of them has all that it needs, and it has what all do.
        let shared = cases.iter().map(|case| Cause::upheavals(case)).reduce(|all, one| &all & &one).unwrap_or_default();
        !matches!(fault.kind, Kind::Error | Kind::Metadata)
            && has_its_needs
            && cases.iter().any(|case| Cause::is_suspected(&finding.cause, case))
            && shared.is_subset(&Cause::upheavals(steps))
    }

    /// It must show on the fault's last release and not on the next, nor be absent from its first.
    fn has_releases_of(&self, fault: &Fault, shows: &mut dyn FnMut(&Release) -> Option<bool>) -> bool {
        let (all, having) = (self.catalogue.releases.of_engine(PYLANCE), fault.releases(&self.catalogue.releases));
        let has_it = |release: &&Release| having.contains(&release.name());
        let Some((first, last)) = all.iter().position(has_it).zip(all.iter().rposition(has_it)) else {
            // It is an engine's own, which pylance must not have.
            return self.so_far.last().is_some_and(|release| shows(release) != Some(true));
        };
        shows(all[last]) == Some(true)
            && all.get(last + 1).is_none_or(|next| shows(next) != Some(true))
            && shows(all[first]) != Some(false)
    }

    /// A search by halves, which takes the fault to be in every release from its first on.
    fn beginning(&self, shows: &mut dyn FnMut(&Release) -> Option<bool>) -> Option<(&'a Release, Option<&'a Release>)> {
        (shows(self.so_far.last()?) == Some(true)).then_some(())?;
        let first = self.so_far.partition_point(|release| shows(release) != Some(true));
        let before =
            first.checked_sub(1).map(|before| self.so_far[before]).filter(|release| shows(release) == Some(false));
        Some((self.so_far.get(first)?, before))
    }
}

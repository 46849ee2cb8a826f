//! What was measured of one fault.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

/// How a case was taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trial {
    /// From its first step.
    Whole,
    /// From its frozen table.
    Frozen,
    /// From its first step, with no other engine, by a release that is otherwise measured on another's tables.
    Alone,
}

impl Trial {
    /// The trials whose failures are alike if their fingerprints are.
    pub(crate) fn and_its_like(self) -> &'static [Self] {
        if self == Self::Frozen { &[Self::Frozen] } else { &[Self::Whole, Self::Alone] }
    }
}

/// By fingerprint, the names of the releases that failed so.
pub(crate) type Ways = BTreeMap<String, BTreeSet<String>>;

/// By how a case was taken, and its id.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sightings(pub(crate) BTreeMap<(Trial, String), Ways>);

impl Sightings {
    pub fn cases(&self, trial: Trial) -> impl Iterator<Item = &str> {
        self.0.keys().filter(move |(own, _)| *own == trial).map(|(_, case)| case.as_str())
    }

    /// Each case with the releases that showed the fault in it, in whichever way.
    pub fn by_case(&self) -> impl Iterator<Item = (Trial, &str, BTreeSet<&String>)> {
        self.0.iter().map(|((trial, case), ways)| (*trial, case.as_str(), ways.values().flatten().collect()))
    }

    /// The cases with a fingerprint that was added by hand, and that no release has been seen to give yet.
    pub fn awaited(&self) -> impl Iterator<Item = (Trial, &str)> {
        let awaited = self.0.iter().filter(|(_, ways)| ways.values().any(BTreeSet::is_empty));
        awaited.map(|((trial, case), _)| (*trial, case.as_str()))
    }

    pub(crate) fn ways(&self, trial: Trial, case: &str) -> Option<&Ways> {
        self.0.get(&(trial, case.to_owned()))
    }

    pub(crate) fn add(&mut self, trial: Trial, case: &str, fingerprint: &str, release: &str) {
        let ways = self.0.entry((trial, case.to_owned())).or_default();
        ways.entry(fingerprint.to_owned()).or_default().insert(release.to_owned());
    }

    /// Takes a release off a case. A fingerprint that only it had goes too, but one that awaits its first stays.
    pub(crate) fn remove(&mut self, trial: Trial, case: &str, release: &str) {
        let Entry::Occupied(mut ways) = self.0.entry((trial, case.to_owned())) else { return };
        ways.get_mut().retain(|_, releases| !(releases.remove(release) && releases.is_empty()));
        if ways.get().is_empty() {
            ways.remove();
        }
    }
}

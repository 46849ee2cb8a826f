//! The few cases that tell whether an engine has a fault.

use std::collections::BTreeSet;

use crate::{fault::Fault, sightings::Trial};

impl Fault {
    /// Cases that together show the fault on each measured release that has it.
    pub fn probes(&self) -> Vec<(Trial, &str)> {
        let cases: Vec<_> = self.seen.by_case().collect();
        let mut unshown: BTreeSet<&String> = cases.iter().flat_map(|(_, _, releases)| releases).copied().collect();
        let mut probes = Vec::new();
        // Of those that show as much, the one with the shortest id is likely the plainest.
        while let Some((trial, case, releases)) = (cases.iter().filter(|it| !it.2.is_disjoint(&unshown)))
            .min_by_key(|(_, case, releases)| (self.varies(case), unshown.difference(releases).count(), case.len()))
        {
            unshown.retain(|release| !releases.contains(release));
            probes.push((*trial, *case));
        }
        probes
    }
}

//! One fault. `faults/README.md` describes each field.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::model::IndexType;
use engines::{PYLANCE, Release};
use harness::record::Wrongness;
use serde::{Deserialize, Serialize};

use crate::{
    recipe::Recipe,
    releases::Releases,
    sightings::{Sightings, Trial, Ways},
};

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    LostData,
    WrongRows,
    Error,
    Metadata,
    DesignDifference,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// The name of its file.
    #[serde(skip)]
    pub id: String,
    pub title: String,
    pub kind: Kind,
    /// Whose it is, if not Lance's.
    pub engine: Option<String>,
    /// `None` if it has not been traced.
    pub cause: Option<String>,
    pub needs: Needs,
    pub outlives_upgrade: bool,
    pub workaround: String,
    pub link: Option<String>,
    /// An error with one of these texts is this fault, in whichever case.
    #[serde(default)]
    pub says: Vec<String>,
    /// Patterns of the cases in which it gives other wrong answers from run to run.
    #[serde(default)]
    pub varies_in: Vec<String>,
    #[serde(default)]
    pub varies_as: VariesAs,
    /// By case, the fingerprints that it has only when one release writes and another reads.
    #[serde(default)]
    pub between_releases: BTreeMap<String, Vec<String>>,
    /// The shipped baselines list these.
    #[serde(default)]
    pub fuzz_causes: Vec<String>,
    /// A finding of wrong rows or entries meets one of these.
    #[serde(default)]
    pub fuzz_needs: Vec<Recipe>,
    /// As `says`, but too common to tell the fault by, unless one of `fuzz_needs` is met too.
    #[serde(default)]
    pub fuzz_says: Vec<String>,
    /// Each is an operation whose commit leaves its damage, and the audit's name for that, as in `rewrite missing-entries`.
    #[serde(default)]
    pub left_by: Vec<String>,
    /// A user's query that it gives wrong rows meets one of these.
    #[serde(default)]
    pub query_needs: Vec<Recipe>,
    /// By the path of a fact of the audit.
    #[serde(default)]
    pub audit: BTreeMap<String, AuditFact>,
    #[serde(skip)]
    pub seen: Sightings,
    /// The part of its file that `measure` leaves alone.
    #[serde(skip)]
    pub(crate) description: String,
}

/// The ways in which a case of `varies_in` is known to fail, beside the errors of `says`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VariesAs {
    pub rows: Vec<Wrongness>,
    /// The right rows may come in a wrong order.
    #[serde(default)]
    pub order: bool,
    /// A text of each error or panic.
    #[serde(default)]
    pub errors: Vec<String>,
}

impl Default for VariesAs {
    fn default() -> Self {
        Self { rows: vec![Wrongness::Missing, Wrongness::Extra, Wrongness::Doubled], order: false, errors: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Needs {
    /// One of these. Empty if any will do, or none is needed.
    #[serde(default)]
    pub indexes: Vec<IndexType>,
    pub row_ids: Option<RowIds>,
    /// One of each list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub table: Vec<Vec<Trait>>,
    pub workload: String,
}

/// A kind of column, or something else that a table or its engine has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trait {
    Bool,
    NarrowInteger,
    Uint64,
    Float,
    Text,
    Dictionary,
    Timestamp,
    TimeZone,
    Null,
    Json,
    List,
    Struct,
    Shape,
    Vector,
    Float16Vector,
    Float64Vector,
    ByteVector,
    /// One with more than small letters, digits and `_`, or one that Lance uses itself.
    OddName,
    PrimaryKey,
    Cosine,
    DeferredRemap,
    Overlay,
    /// A call that only pylance has.
    PylanceCall,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowIds {
    Stable,
    Addresses,
}

/// A run of releases that the audit knows. It ends with the last that shows the fault in one of `cases`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuditFact {
    /// A pattern of case ids.
    pub cases: String,
    /// Absent for the oldest. It is given, because an old release may be unable to take the cases, and have the fault.
    pub from: Option<u32>,
}

impl Fault {
    /// The names of the measured releases that have it.
    pub fn releases(&self, measured: &Releases) -> BTreeSet<String> {
        self.releases_in("", measured)
    }

    /// The same, as far as the cases that fit a pattern show.
    pub fn releases_in(&self, pattern: &str, measured: &Releases) -> BTreeSet<String> {
        let mut names = BTreeSet::<&String>::new();
        for (_, _, failing) in self.seen.by_case().filter(|(_, case, _)| fits(pattern, case)) {
            // A reader is not to blame for a case that its writer fails alone.
            let writer = |name: &str| measured.writers.get(name);
            names.extend(failing.iter().filter(|name| writer(name).is_none_or(|writer| !failing.contains(writer))));
        }
        names.into_iter().cloned().collect()
    }

    pub fn varies(&self, case: &str) -> bool {
        self.varies_in.iter().any(|pattern| fits(pattern, case))
    }

    pub fn is_said_in(&self, error: &str) -> bool {
        self.says.iter().any(|text| error.contains(text))
    }

    pub fn is_expected_of(&self, party: &Release, measured: &Releases) -> bool {
        let seen_on = self.releases(measured);
        self.stand_ins(party, measured).iter().any(|name| seen_on.contains(name))
    }

    /// Whether a pass of this case speaks against the fault. A fault can be half fixed, so where it is expected, only a
    /// case that shows it on such a release does.
    pub fn is_tested_by(&self, trial: Trial, case: &str, party: &Release, measured: &Releases) -> bool {
        let stand_ins = self.stand_ins(party, measured);
        let shows_it = |ways: &Ways| ways.values().flatten().any(|name| stand_ins.contains(name));
        self.seen.ways(trial, case).is_some_and(|ways| shows_it(ways) || !self.is_expected_of(party, measured))
    }

    /// The measured releases that speak for a party: itself or its neighbours, and likewise the Lance inside it.
    fn stand_ins(&self, party: &Release, measured: &Releases) -> Vec<String> {
        let mut releases = measured.around(&party.engine, &party.version);
        if let Some(lance) = party.lance().filter(|_| self.engine.is_none()) {
            // A neighbour may have a much older Lance.
            releases.retain(|release| release.major() == party.major());
            releases.extend(measured.around(PYLANCE, lance));
        }
        releases.into_iter().map(Release::name).collect()
    }
}

/// Whether a case's id starts like a pattern, in which `*` stands for one whole part.
pub(crate) fn fits(pattern: &str, case: &str) -> bool {
    let (mut wanted, mut parts) = (pattern.split('/').peekable(), case.split('/'));
    while let Some(part) = wanted.next() {
        let is_last = wanted.peek().is_none();
        if !parts.next().is_some_and(|own| part == "*" || part == own || (is_last && part.is_empty())) {
            return false;
        }
    }
    true
}

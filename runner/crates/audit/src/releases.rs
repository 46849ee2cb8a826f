//! What is known of Lance's releases. The facts are in `releases.json`, and nowhere else.
//!
//! A release is its major version. `checks/audit_grid.py` holds them against a real release. Where one was not
//! measured (2, 5 and 6), it is taken to have the faults of both its neighbours.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result};
use conformance_spec::model::DetailsType;
use reference_impl::rules::version::Ceilings;
use serde::{Deserialize, Serialize};

pub type Release = u32;

/// The oldest release of which anything was measured.
pub const OLDEST: Release = 1;

/// An unbroken run of releases. An absent end is open.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Releases {
    pub from: Option<Release>,
    pub to: Option<Release>,
}

impl Releases {
    pub fn contains(self, release: Release) -> bool {
        self.from.is_none_or(|from| from <= release) && self.to.is_none_or(|to| release <= to)
    }
}

impl fmt::Display for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.from, self.to) {
            (None, None) => write!(f, "every release"),
            (None, Some(to)) => write!(f, "Lance up to {to}"),
            (Some(from), None) => write!(f, "Lance {from} and later"),
            (Some(from), Some(to)) if from == to => write!(f, "Lance {from}"),
            (Some(from), Some(to)) => write!(f, "Lance {from} to {to}"),
        }
    }
}

/// How a segment's entries name rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Naming {
    #[serde(rename = "by_id")]
    ById,
    #[serde(rename = "by_address")]
    ByAddress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wrapping {
    Bare,
    Json,
}

/// A key that is absent from a map means that no release has the fault.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct TypeFacts {
    /// The ceiling, from each release that raised it. Earlier releases do not know the type.
    pub ceiling_from: BTreeMap<Release, i32>,
    /// The lowest `index_version` that any release gives the bare index.
    pub lowest_version: i32,
    /// From this `index_version`, entries name addresses even in a table with stable ids.
    pub names_addresses_from_version: Option<i32>,
    pub knows_null_lists_from_version: Option<i32>,
    /// They mask by the union of coverage (OWN-2). Types that recheck their hits have none.
    pub readers_reviving_stale: BTreeMap<Naming, Releases>,
    /// They serve stale entries even for rows that no segment covers (OWN-7).
    pub readers_masking_nothing: BTreeMap<Naming, Releases>,
    /// OWN-6.
    pub writers_merging_stale: BTreeMap<Naming, Releases>,
    pub writers_not_sorting_json: Option<Releases>,
    /// QRY-4, in tables with stable ids.
    pub readers_taking_addresses_for_ids: BTreeMap<Wrapping, Releases>,
    /// QRY-5, in tables with stable ids.
    pub writers_compacting_without_remap: BTreeMap<Wrapping, Releases>,
    /// QRY-2, however new the index is.
    pub readers_returning_nulls_under_not: Option<Releases>,
    /// QRY-5, after a deferred remap.
    pub readers_not_translating: Option<Releases>,
    pub readers_trusting_unremapped: BTreeMap<Wrapping, Releases>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Known {
    pub newest: Release,
    pub types: BTreeMap<DetailsType, TypeFacts>,
    pub delete_newer_versions: Releases,
    pub delete_unknown_types: Releases,
    pub abort_on_unknown_targets: Releases,
    /// Their merged segments keep the table version of the oldest source.
    pub tell_merges_from_rebuilds: Releases,
    pub record_json_types: Releases,
    pub old_stemmer: Releases,
    pub new_stemmer: Releases,
    pub coverage_is_right_from: Vec<u32>,
    /// Bits that change nothing that the checks read, or whose effect they notice where it occurs.
    pub harmless_reader_flags: Vec<u32>,
    pub reader_flag_names: BTreeMap<u32, String>,
}

impl Known {
    pub fn load() -> Result<Self> {
        serde_json::from_str(include_str!("releases.json")).context("releases.json")
    }

    pub fn ceilings(&self, release: Release) -> Ceilings {
        let ceiling = |facts: &TypeFacts| facts.ceiling_from.range(..=release).next_back().map(|(_, &ceiling)| ceiling);
        self.types.iter().filter_map(|(&index_type, facts)| Some((index_type, ceiling(facts)?))).collect()
    }

    /// The run from `first` to `last`, left open where it reaches the end of what is known.
    pub fn span(&self, first: Release, last: Release) -> Releases {
        Releases { from: (first > OLDEST).then_some(first), to: (last < self.newest).then_some(last) }
    }
}

/// The numbers at the start of a version such as `13.0.0` or `0.8.14-beta.1`.
pub fn numbers_of(version: &str) -> Vec<u32> {
    version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect()
}

//! What is known of Lance's releases. It all comes from the catalogue: the runs of releases from its faults, and the
//! rest from `faults/releases/format.toml`.
//!
//! A release is its major version. `checks/audit_grid.py` holds the facts against a real release.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result};
pub use catalogue::numbers_of;
use catalogue::{Catalogue, PYLANCE};
use conformance_spec::model::DetailsType;
use reference_impl::rules::version::Ceilings;
use serde::{Deserialize, Serialize};
use serde_json::json;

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
    pub new_stemmer: Releases,
    pub coverage_is_right_from: Vec<u32>,
    /// Bits that change nothing that the checks read, or whose effect they notice where it occurs.
    pub harmless_reader_flags: Vec<u32>,
    pub reader_flag_names: BTreeMap<u32, String>,
}

impl Known {
    pub fn load() -> Result<Self> {
        Self::of(Catalogue::built_in()?)
    }

    pub fn of(catalogue: &Catalogue) -> Result<Self> {
        let measured = &catalogue.releases;
        let newest = measured.newest(PYLANCE).context("no release of pylance was measured")?.major();
        let mut facts = catalogue.format.clone();
        facts["newest"] = json!(newest);
        for fault in &catalogue.faults {
            for (path, fact) in &fault.audit {
                let having = fault.releases_in(&fact.cases, measured);
                let last = measured.of_engine(PYLANCE).into_iter().rfind(|release| having.contains(&release.name()));
                let last = last.with_context(|| format!("{}: no release shows it in `{}`", fault.id, fact.cases))?;
                // A major release that was never published is taken to have the faults of the one before it.
                let next = measured.of_engine(PYLANCE).into_iter().map(|it| it.major()).find(|&it| it > last.major());
                let place = path
                    .split('.')
                    .try_fold(&mut facts, |facts, key| (facts.is_object() || facts.is_null()).then(|| &mut facts[key]));
                let place = place.filter(|place| place.is_null());
                *place.with_context(|| format!("{}: the audit's fact `{path}` is given twice", fault.id))? =
                    json!(Releases { from: fact.from, to: next.map(|next| next - 1) });
            }
        }
        serde_json::from_value(facts).context("the audit's facts in faults/")
    }

    /// The releases before [`Self::new_stemmer`].
    pub fn old_stemmer(&self) -> Releases {
        Releases { from: None, to: self.new_stemmer.from.map(|first| first.saturating_sub(1)) }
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

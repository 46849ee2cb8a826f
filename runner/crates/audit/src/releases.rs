//! What is known of Lance's releases. It all comes from the catalogue: the runs of releases from its faults, and the
//! rest from `faults/releases/format.toml`.
//!
//! A release is its major version. `checks/verify.py` holds the facts against real releases.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result};
use catalogue::Catalogue;
use conformance_spec::model::DetailsType;
use engines::PYLANCE;
pub use engines::numbers_of;
use reference_impl::rules::version::Ceilings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub type Major = u32;

pub const DIGEST: &str = "faults/releases/audit.json";

/// The oldest release of which anything was measured.
pub const OLDEST: Major = 1;

/// An unbroken run of releases. An absent end is open.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Releases {
    pub from: Option<Major>,
    pub to: Option<Major>,
}

impl Releases {
    pub fn only(release: Major) -> Self {
        Self { from: Some(release), to: Some(release) }
    }

    pub fn contains(self, release: Major) -> bool {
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Naming {
    ById,
    ByAddress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Wrapping {
    Bare,
    Json,
}

/// A key that is absent from a map means that no release has the fault.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct TypeFacts {
    /// The ceiling, from each release that raised it. Earlier releases do not know the type.
    pub ceiling_from: BTreeMap<Major, i32>,
    /// The `index_version` that a build writes, from each release that raised it.
    pub written_from: BTreeMap<Major, i32>,
    pub written_with_stable_ids_from: BTreeMap<Major, i32>,
    /// The lowest `index_version` that any release gives the bare index.
    pub lowest_version: i32,
    /// From this `index_version`, entries name addresses even in a table with stable ids.
    pub names_addresses_from_version: Option<i32>,
    pub knows_null_lists_from_version: Option<i32>,
    /// They mask by the union of coverage (OWN-2). Of a type that rechecks its hits, only the NULL rows.
    pub readers_reviving_stale: BTreeMap<Naming, Releases>,
    /// The last release that searches a segment that covers nothing. Absent if none does.
    pub idle_segments_are_searched_to: Option<Major>,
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
    /// Of a segment that does not record NULL lists.
    pub readers_returning_null_lists: Releases,
    /// OWN-3: an entry whose row is gone takes a place among the best hits.
    pub readers_counting_dead: BTreeMap<Naming, Releases>,
    /// After a deferred remap that drops a deleted row.
    pub readers_not_translating_graphs: Option<Releases>,
    pub readers_raising_on_repeats: Option<Releases>,
    pub readers_raising_on_lost_fragments: Option<Releases>,
    /// Their optimize raises when it has to merge such an index under a JSON wrapper.
    pub writers_refusing_json_merge: Option<Releases>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Known {
    pub newest: Major,
    pub types: BTreeMap<DetailsType, TypeFacts>,
    pub delete_newer_versions: Releases,
    pub delete_unknown_types: Releases,
    pub abort_on_unknown_targets: Releases,
    /// Their merged segments keep the table version of the oldest source.
    pub tell_merges_from_rebuilds: Releases,
    pub record_json_types: Releases,
    pub miss_reuse_files_of_clones: Releases,
    /// They answer an accessor of any type from a JSON index.
    pub ignore_json_types: Releases,
    pub new_stemmer: Releases,
    pub coverage_is_right_from: Vec<u32>,
    /// Bits that change nothing that the checks read, or whose effect they notice where it occurs.
    pub harmless_reader_flags: Vec<u32>,
    pub reader_flag_names: BTreeMap<u32, String>,
    /// By its bit, the first release that opens a table with that flag. Every release knows those that are not listed.
    pub flags_from: BTreeMap<u32, Major>,
    /// By its bit, the variable without which even a release that knows the flag refuses the table.
    #[serde(default)]
    pub switches: BTreeMap<u32, String>,
    pub flag_of_stable_addresses: u32,
    /// The first release that reads a data file's format, such as `2.2`.
    pub file_formats_from: BTreeMap<String, Major>,
    /// The newest format of data files that some release reads.
    pub last_file_format: (u32, u32),
    /// Older releases misread the RQ codes of this one and of later ones.
    #[serde(default)]
    pub reads_later_rq_from: Major,
    /// From this version of LanceDB, the folder of a Tantivy index makes full-text searches and builds raise.
    pub lancedb_refuses_tantivy_from: Vec<u32>,
    /// By the Lance inside, the newest LanceDB that was measured.
    #[serde(default)]
    pub lancedb_with: BTreeMap<Major, String>,
    /// The id of the fault that each fact comes from, by the fact's path.
    pub sources: BTreeMap<String, String>,
}

impl Known {
    /// From the digest that `measure` writes. To parse the catalogue would take longer than most audits.
    pub fn load() -> Result<Self> {
        serde_json::from_str(include_str!("../../../../faults/releases/audit.json")).context(DIGEST)
    }

    /// What [`DIGEST`] should hold.
    pub fn digest(catalogue: &Catalogue) -> Result<Value> {
        let measured = &catalogue.releases;
        let newest = measured.newest(PYLANCE).context("no release of pylance was measured")?.major();
        let mut facts = catalogue.format.clone();
        facts["newest"] = json!(newest);
        let lancedb = measured.of_engine("lancedb").into_iter().filter_map(|it| Some((it.major()?, &it.version)));
        facts["lancedb_with"] = json!(BTreeMap::from_iter(lancedb));
        for fault in &catalogue.faults {
            for (path, fact) in &fault.audit {
                let having = fault.releases_in(&fact.cases, measured);
                let last = measured.of_engine(PYLANCE).into_iter().rfind(|release| having.contains(&release.name()));
                let last = last.with_context(|| format!("{}: no release shows it in `{}`", fault.id, fact.cases))?;
                // A major release that was never published is taken to have the faults of the one before it.
                let next = measured
                    .of_engine(PYLANCE)
                    .into_iter()
                    .filter_map(|it| it.major())
                    .find(|&it| Some(it) > last.major());
                let place = path
                    .split('.')
                    .try_fold(&mut facts, |facts, key| (facts.is_object() || facts.is_null()).then(|| &mut facts[key]));
                let place = place.filter(|place| place.is_null());
                *place.with_context(|| format!("{}: the audit's fact `{path}` is given twice", fault.id))? =
                    json!(Releases { from: fact.from, to: next.map(|next| next - 1) });
            }
        }
        let sources = catalogue.faults.iter().flat_map(|fault| fault.audit.keys().map(|path| (path, &fault.id)));
        facts["sources"] = json!(sources.collect::<BTreeMap<_, _>>());
        serde_json::from_value::<Self>(facts.clone()).context("the audit's facts in faults/")?;
        Ok(facts)
    }

    /// Whether no release opens or writes a table with this flag.
    pub fn unknown_flag(&self, bit: u32) -> bool {
        !self.flags_from.contains_key(&bit)
            && !self.harmless_reader_flags.contains(&bit)
            && !self.reader_flag_names.contains_key(&bit)
    }

    /// The releases before [`Self::new_stemmer`].
    pub fn old_stemmer(&self) -> Releases {
        Releases { from: None, to: self.new_stemmer.from.map(|first| first.saturating_sub(1)) }
    }

    /// The `index_version` of an index that `release` builds.
    pub fn written_version(&self, index_type: DetailsType, has_stable_ids: bool, release: Major) -> i32 {
        let Some(facts) = self.types.get(&index_type) else { return 0 };
        let raised =
            facts.written_from.iter().chain(facts.written_with_stable_ids_from.iter().filter(|_| has_stable_ids));
        raised.filter(|(from, _)| **from <= release).map(|(_, &version)| version).fold(facts.lowest_version, i32::max)
    }

    pub fn ceilings(&self, release: Major) -> Ceilings {
        let ceiling = |facts: &TypeFacts| facts.ceiling_from.range(..=release).next_back().map(|(_, &ceiling)| ceiling);
        self.types.iter().filter_map(|(&index_type, facts)| Some((index_type, ceiling(facts)?))).collect()
    }

    /// The run from `first` to `last`, left open where it reaches the end of what is known.
    pub fn span(&self, first: Major, last: Major) -> Releases {
        Releases { from: (first > OLDEST).then_some(first), to: (last < self.newest).then_some(last) }
    }
}

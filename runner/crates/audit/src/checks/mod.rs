//! The checks that need only metadata. Each adds its findings about one index.

mod coverage;
mod damage;
mod details;
mod files;
mod readers;
mod stale;

use anyhow::Result;
use conformance_spec::model::DetailsType;
use reference_impl::rules::query;

use super::{
    finding::Finding,
    releases::{Known, Naming, Release, TypeFacts},
    table::{Index, Segment, Table},
    versions::KeptVersions,
};
use crate::CheckId;

pub struct Check {
    pub name: CheckId,
    pub rule: &'static str,
    /// What it looks for, to tell the user when it cannot run.
    pub subject: &'static str,
    /// It means nothing unless the table's fragments and coverage are understood.
    pub needs_coverage: bool,
    pub run: fn(&Subject, &mut Vec<Finding>) -> Result<()>,
}

pub const ALL: &[Check] = &[
    Check { name: CheckId::Files, rule: "QRY-1", subject: "index files", needs_coverage: false, run: files::check },
    Check { name: CheckId::Details, rule: "DET-5", subject: "details", needs_coverage: false, run: details::check },
    Check { name: CheckId::Readers, rule: "VER-1", subject: "versions", needs_coverage: false, run: readers::check },
    Check { name: CheckId::Coverage, rule: "OWN-4", subject: "coverage", needs_coverage: true, run: coverage::check },
    Check { name: CheckId::Stale, rule: "OWN-2", subject: "stale entries", needs_coverage: true, run: stale::check },
    Check { name: CheckId::Damage, rule: "QRY-1", subject: "known damage", needs_coverage: true, run: damage::check },
];

/// One index, and all that a check may ask about it.
pub struct Subject<'a> {
    pub table: &'a Table,
    pub index: &'a Index,
    pub history: &'a KeptVersions<'a>,
    pub known: &'a Known,
    /// The oldest release whose faults as a reader are of interest.
    pub oldest_reader: Release,
}

impl Subject<'_> {
    /// The segments of a known type that cover something.
    fn active_segments(&self) -> impl Iterator<Item = (&Segment, &TypeFacts)> {
        let covering = self.index.segments.iter().filter(|segment| segment.covered().is_none_or(|ids| !ids.is_empty()));
        covering.filter_map(|segment| Some((segment, self.facts(segment)?)))
    }

    fn facts(&self, segment: &Segment) -> Option<&TypeFacts> {
        self.known.types.get(&segment.storage?)
    }

    /// QRY-4, and the later formats that name addresses in every table.
    fn naming(&self, segment: &Segment) -> Naming {
        let has_moved_to_addresses = |index_type: DetailsType| {
            let from = self.known.types.get(&index_type).and_then(|facts| facts.names_addresses_from_version);
            from.is_some_and(|from| segment.version() >= from)
        };
        let names_addresses = segment.storage.is_some_and(|storage| {
            query::names_addresses(storage, self.table.has_stable_row_ids()) || has_moved_to_addresses(storage)
        });
        let is_wrapped_so = segment.json().is_some() && has_moved_to_addresses(DetailsType::Json);
        if names_addresses || is_wrapped_so { Naming::ByAddress } else { Naming::ById }
    }
}

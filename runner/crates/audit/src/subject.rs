//! The index that is being checked, with what is known of its type in the reader's release.

use conformance_spec::model::DetailsType;
use reference_impl::rules::query;

use crate::{
    CheckId,
    releases::{Known, Major, Naming, OLDEST, Releases, TypeFacts},
    remedy::{Mender, Remedy},
    table::{Index, Segment, Table},
    versions::KeptVersions,
};

/// One index, and all that a check may ask about it.
pub struct Subject<'a> {
    pub table: &'a Table,
    pub index: &'a Index,
    pub history: &'a KeptVersions<'a>,
    pub known: &'a Known,
    /// The release for which it is judged.
    pub reader: Major,
    /// Whether that only stands for a later one.
    pub is_beyond_catalogue: bool,
    pub mender: Mender<'a>,
}

impl Subject<'_> {
    pub fn minds(&self, readers: Releases) -> bool {
        readers.contains(self.reader)
    }

    /// The readers that serve an entry for a row that another segment covers, and those that do if none covers it.
    pub fn reviving(&self, segment: &Segment) -> [Option<Releases>; 2] {
        let (Some(facts), naming) = (self.facts(segment), self.naming(segment)) else { return [None; 2] };
        let is_idle = segment.covered().is_some_and(|ids| ids.is_empty());
        let searching = |readers: Releases| {
            let Some(last) = facts.idle_segments_are_searched_to.filter(|_| is_idle) else {
                return (!is_idle).then_some(readers);
            };
            Some(Releases { to: Some(readers.to.map_or(last, |to| to.min(last))), ..readers })
        };
        [&facts.readers_reviving_stale, &facts.readers_masking_nothing].map(|readers| searching(*readers.get(&naming)?))
    }

    /// The readers of a ranked index that do not always hold its hits against the live rows.
    pub fn counting_dead(&self, segment: &Segment) -> Option<Releases> {
        let facts = self.facts(segment)?;
        let is_idle = segment.covered().is_some_and(|ids| ids.is_empty());
        let is_searched = !is_idle || facts.idle_segments_are_searched_to.is_some_and(|last| self.reader <= last);
        let shares_mask = self.reviving(segment)[0].is_some_and(|readers| self.minds(readers));
        facts
            .readers_counting_dead
            .get(&Naming::ById)
            .copied()
            .filter(|_| is_searched && (self.naming(segment) == Naming::ById || shares_mask))
    }

    /// For an index whose entries are sound. The release that has built them would only build the same again.
    pub fn rebuild_in_hope(&self) -> Remedy {
        let builder =
            |it: &Segment| self.history.birth(&it.metadata, self.table.version).ok().filter(|it| it.is_commit)?.writer;
        let may_not_help = self.index.segments.iter().all(|it| builder(it) == Some(self.reader));
        Remedy { may_not_help, ..self.mender.rebuild_for(self.reader) }
    }

    /// The first release that records NULL lists must run it.
    pub fn rebuild_with_null_lists(&self) -> Remedy {
        let facts = self.known.types.get(&DetailsType::LabelList);
        let first = facts.and_then(|facts| facts.written_from.keys().next().copied());
        self.mender.rebuild_for(self.reader.max(first.unwrap_or(OLDEST)))
    }

    /// The rows are to decide the type of a JSON index anew.
    pub fn rebuild_with_new_type(&self) -> Remedy {
        let mut remedy = self.mender.rebuild_for(self.reader);
        for wrapper in remedy.steps.iter_mut().filter_map(|step| step.build.as_mut()?.wrapper.as_mut()) {
            wrapper.data_type = None;
        }
        remedy
    }

    /// The id of the fault from which a kind of finding is known.
    pub fn fault(&self, check: CheckId) -> Option<String> {
        let segment = self.index.segments.iter().find(|segment| segment.storage.is_some())?;
        let (of_type, naming, wrapping) =
            (format!("types.{}", segment.storage?.name()), self.naming(segment), segment.wrapping());
        let path = match check {
            CheckId::AddressesReadAsIds => format!("{of_type}.readers_taking_addresses_for_ids.{wrapping}"),
            CheckId::BlocksOptimize => format!("{of_type}.writers_refusing_json_merge"),
            CheckId::DeadEntries => format!("{of_type}.readers_counting_dead.{naming}"),
            CheckId::DeletedByReader => "delete_newer_versions".to_owned(),
            CheckId::MergedStale => format!("{of_type}.writers_merging_stale.{naming}"),
            CheckId::Mistyped => "ignore_json_types".to_owned(),
            CheckId::NotRemapped => format!("{of_type}.writers_compacting_without_remap.{wrapping}"),
            CheckId::NullElements => return Some("vector-with-null-element".to_owned()),
            CheckId::NullLists => format!("{of_type}.readers_returning_null_lists"),
            CheckId::NullsUnderNot => format!("{of_type}.readers_returning_nulls_under_not"),
            CheckId::OtherStemmer => "new_stemmer".to_owned(),
            CheckId::RemapNotApplied if segment.storage == Some(DetailsType::Vector) => {
                format!("{of_type}.readers_not_translating_graphs")
            }
            CheckId::RemapNotApplied => format!("{of_type}.readers_not_translating"),
            CheckId::ReuseElsewhere => "miss_reuse_files_of_clones".to_owned(),
            CheckId::StaleEntries => format!("{of_type}.readers_reviving_stale.{naming}"),
            CheckId::StaleUncovered => format!("{of_type}.readers_masking_nothing.{naming}"),
            CheckId::UnknownTarget => "abort_on_unknown_targets".to_owned(),
            CheckId::UnsortedPages if segment.json().is_some() => format!("{of_type}.writers_not_sorting_json"),
            _ => return None,
        };
        self.known.sources.get(&path).cloned()
    }

    /// The segments of a known type that cover something.
    pub fn active_segments(&self) -> impl Iterator<Item = (&Segment, &TypeFacts)> {
        let covering = self.index.segments.iter().filter(|segment| segment.covered().is_none_or(|ids| !ids.is_empty()));
        covering.filter_map(|segment| Some((segment, self.facts(segment)?)))
    }

    pub fn facts(&self, segment: &Segment) -> Option<&TypeFacts> {
        self.known.types.get(&segment.storage?)
    }

    /// QRY-4, and the later formats that name addresses in every table.
    pub fn naming(&self, segment: &Segment) -> Naming {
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

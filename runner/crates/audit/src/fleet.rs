//! Several engines that use the same tables.

use conformance_spec::model::{DetailsType, IndexType};

use crate::{
    CheckId, Named,
    finding::{Finding, Severity},
    profile::{IndexProfile, Profile},
    releases::Known,
    remedy::{Remedy, Step},
    verdict::{Status, TableReport},
};

/// What `reader` makes of an index once `writer` has built or optimized it, if that is any harm.
pub fn clash(known: &Known, table: &Profile, index: &IndexProfile, [writer, reader]: [&Named; 2]) -> Option<String> {
    let (own, other) = (reader.major, writer.major);
    let is_too_new = |index_type| {
        known
            .ceilings(own)
            .get(&index_type)
            .is_some_and(|&ceiling| ceiling < known.written_version(index_type, table.has_stable_ids, other))
    };
    let (writer, reader) = (writer.release.title(), reader.release.title());
    if is_too_new(index.storage) || (index.is_wrapped && is_too_new(DetailsType::Json)) {
        let is_flagged = table.has_stable_ids
            && known
                .flags_from
                .get(&known.flag_of_stable_addresses)
                .is_some_and(|from| (own + 1..=other).contains(from))
            && (index.is_wrapped
                || known.types.get(&index.storage).is_some_and(|it| !it.written_with_stable_ids_from.is_empty()));
        let fate = match (known.delete_newer_versions.contains(own), is_flagged) {
            (true, true) => "refuses to append, and deletes the index at its next delete, update or upsert",
            (true, false) => "deletes it at its next write",
            (false, true) => "hides it, and refuses to write to the table",
            (false, false) => "hides it",
        };
        Some(format!("Once {writer} has rebuilt or optimized it, it can be too new for {reader}, which then {fate}."))
    } else if index.types.contains(&IndexType::IvfRq) && (own + 1..=other).contains(&known.reads_later_rq_from) {
        Some(format!("Once {writer} has rebuilt it, {reader} misreads its codes, and finds wrong rows."))
    } else if index.types.contains(&IndexType::IvfRq)
        && (other + 1..=own).contains(&known.reads_later_rq_from)
        && index.settings.get("num_bits").and_then(|bits| bits.as_u64()) > Some(1)
    {
        Some(format!("Once {writer} has rebuilt it, {reader} raises on its codes of more than one bit."))
    } else if index.stems() && known.new_stemmer.contains(own) != known.new_stemmer.contains(other) {
        Some(format!(
            "Once {writer} has rebuilt or optimized it, {reader} may find nothing for some words until it rebuilds it."
        ))
    } else {
        None
    }
}

/// One report of those of each reader, which come oldest first. A finding keeps the remedy of the oldest that it affects.
pub fn join(known: &Known, readers: &[Named], reports: Vec<TableReport>) -> Option<TableReport> {
    let mut all = reports.into_iter().reduce(take_in)?;
    let pairs =
        Vec::from_iter(readers.iter().rev().flat_map(|writer| readers.iter().map(move |reader| [writer, reader])));
    for index in &all.profile.indexes {
        let clashes =
            Vec::from_iter(pairs.iter().filter_map(|&pair| Some((pair, clash(known, &all.profile, index, pair)?))));
        let Some((_, message)) = clashes.first() else { continue };
        let harmless = readers.iter().find(|it| clashes.iter().all(|([writer, _], _)| writer.release != it.release));
        let advice = harmless.map_or_else(
            || {
                format!(
                    "no one build serves all these readers: move them to one release{}",
                    if index.stems() { ", or build with stem=False" } else { "" }
                )
            },
            |it| format!("let only {} build and optimize it, until the readers before it are gone", it.release.title()),
        );
        for finding in all.findings.iter_mut().filter(|it| it.index.as_ref() == Some(&index.name)) {
            // A rebuild for the one would move the harm to the other.
            let harms =
                |step: &Step| step.build.is_some() && clashes.iter().any(|([it, _], _)| it.major == step.release);
            if (finding.check == CheckId::OtherStemmer && harmless.is_none()) || finding.steps().iter().any(harms) {
                finding.remedy = Some(Remedy::advice(&advice));
            }
        }
        let mut harmed = Vec::from_iter(clashes.iter().map(|([_, reader], _)| reader.release.title()));
        harmed.sort();
        harmed.dedup();
        let finding = Finding::error(CheckId::MixedFleet, "VER-5", message)
            .rated(Severity::Warning)
            .mended_by(Remedy::advice(&advice));
        let finding = Finding { table: all.table.clone(), index: Some(index.name.clone()), readers: harmed, ..finding };
        all.findings.extend(all.tag.is_none().then_some(finding));
    }
    all.findings.sort_by_key(|finding| finding.severity);
    all.verdict = all.verdict.min(all.full_verdict());
    Some(all)
}

fn take_in(mut all: TableReport, next: TableReport) -> TableReport {
    all.verdict = all.verdict.min(next.verdict);
    all.errors.extend(Vec::from_iter(next.errors.into_iter().filter(|error| !all.errors.contains(error))));
    all.reader = all.reader.into_iter().chain(next.reader).reduce(|some, more| format!("{some} and {more}"));
    all.queries = all.queries.into_iter().chain(next.queries).reduce(|some, more| some + more);
    all.verified = all.verified.or(next.verified);
    all.own_queries.extend(next.own_queries);
    all.reader_faults.extend(next.reader_faults);
    for index in next.checks {
        let Some(known) = all.checks.iter_mut().find(|known| known.name == index.name) else {
            all.checks.push(index);
            continue;
        };
        for (aspect, status) in index.aspects {
            let own = known.aspects.entry(aspect).or_insert(Status::Sound);
            if *own == Status::Sound || status == Status::Wrong {
                *own = status;
            }
        }
        let (own, more) = (&mut known.figures, index.figures);
        (own.entries, own.rows, own.queries) =
            (own.entries.max(more.entries), own.rows.max(more.rows), own.queries + more.queries);
        own.recall = own.recall.into_iter().chain(more.recall).reduce(f64::min);
    }
    for finding in next.findings {
        let is_same = |it: &&mut Finding| {
            (&it.index, it.check, it.line, &it.message)
                == (&finding.index, finding.check, finding.line, &finding.message)
        };
        match all.findings.iter_mut().find(is_same) {
            Some(known) => known.readers.extend(finding.readers),
            None => all.findings.push(finding),
        }
    }
    all
}

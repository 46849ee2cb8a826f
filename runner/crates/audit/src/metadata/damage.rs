//! Damage that a writer left in a segment's files. It outlives an upgrade, and passes on through merges and remaps.

use anyhow::Result;
use conformance_spec::model::DetailsType;
use reference_impl::rules::details::{Details, decode_coverage};
use table_files::compactions;

use super::stale;
use crate::{
    CheckId,
    finding::{Evidence, Finding},
    metadata::exposure::{Exposure, Search},
    releases::{Releases, TypeFacts},
    subject::Subject,
    table::Segment,
    versions::{Ancestor, Birth, Origin, has_old_stems},
};

pub fn check(subject: &Subject, findings: &mut Vec<Finding>) -> Result<()> {
    for (segment, facts) in subject.active_segments() {
        findings.extend(null_lists(subject, segment, facts));
        // The other types keep nothing from a writer that is known to be wrong.
        if facts.writers_merging_stale.is_empty() {
            continue;
        }
        let ancestors = subject.history.ancestry(&segment.metadata)?;
        let lineage = Lineage { subject, segment, facts, ancestors };
        findings.extend(lineage.unsorted_json().into_iter().chain(lineage.stemmer()).chain(lineage.merged_stale()?));
    }
    Ok(())
}

fn null_lists(subject: &Subject, segment: &Segment, facts: &TypeFacts) -> Option<Finding> {
    let is_nullable = subject.index.column.as_ref()?.field.nullable;
    (is_nullable && segment.version() < facts.knows_null_lists_from_version?).then(|| {
        let message = format!(
            "Segment {} has version {}, which does not record NULL lists. A negated filter returns any row whose list \
             is NULL.",
            segment.label(),
            segment.version()
        );
        let finding = Finding::error(CheckId::NullLists, "QRY-2", message);
        finding.affecting(facts.readers_returning_null_lists).mended_by(subject.rebuild_with_null_lists())
    })
}

struct Lineage<'a> {
    subject: &'a Subject<'a>,
    segment: &'a Segment,
    facts: &'a TypeFacts,
    ancestors: Vec<Ancestor>,
}

impl Lineage<'_> {
    /// The best evidence that entries come from a segment that passes `test`.
    fn descends_from(&self, test: impl Fn(&Birth) -> bool) -> Option<Evidence> {
        self.ancestors.iter().filter(|(birth, _)| test(birth)).map(|&(_, evidence)| evidence).min()
    }

    fn unsorted_json(&self) -> Option<Finding> {
        let writers = self.facts.writers_not_sorting_json.filter(|_| self.segment.json().is_some())?;
        let evidence = self.descends_from(|birth| was_written_by(birth, writers))?;
        let message = format!(
            "Segment {} {} pages from {writers}, which did not sort a JSON btree's values. Queries miss rows.",
            self.segment.label(),
            has(evidence)
        );
        Some(Finding::error(CheckId::UnsortedPages, "QRY-1", message).with_evidence(evidence))
    }

    fn stemmer(&self) -> Option<Finding> {
        let (known, label) = (self.subject.known, self.segment.label());
        // The oldest details are empty or absent, and do not say whether words were stemmed.
        let analyzer = match self.segment.decoded() {
            Some(Details::Inverted(details)) => Some(details).filter(|details| !details.language.is_empty()),
            None if self.segment.storage == Some(DetailsType::Inverted) => None,
            _ => return None,
        };
        if analyzer.is_some_and(|analyzer| !analyzer.stem) {
            return None;
        }
        let is_english = analyzer.is_some_and(|analyzer| analyzer.language.trim_matches('"') == "English");
        let at_best = if is_english { Evidence::Shown } else { Evidence::Suggested };
        let finding = |evidence: Evidence, stemmer: Releases| {
            let message = format!(
                "Segment {label} {} words that were stemmed by {stemmer}. The reader stems some differently, such as \
                 \"university\", and finds nothing for those.",
                has(evidence)
            );
            Finding::error(CheckId::OtherStemmer, "ANA-7", message).with_evidence(evidence)
        };
        Some(match self.descends_from(|birth| has_old_stems(&birth.metadata)) {
            Some(evidence) => finding(evidence.max(at_best), known.old_stemmer()).affecting(known.new_stemmer),
            None => finding(at_best, known.new_stemmer).affecting(known.old_stemmer()),
        })
    }

    /// OWN-6.
    fn merged_stale(&self) -> Result<Option<Finding>> {
        let (table, history, label) = (self.subject.table, self.subject.history, self.segment.label());
        let naming = self.subject.naming(self.segment);
        let Some(&writers) = self.facts.writers_merging_stale.get(&naming) else { return Ok(None) };
        for (birth, inherited) in self.ancestors.iter().filter(|(birth, _)| was_written_by(birth, writers)) {
            let (sources, evidence) = match &birth.origin {
                Origin::Merged(sources) => (sources, *inherited),
                Origin::MergedOrRebuilt(sources) => (sources, Evidence::Suggested),
                _ => continue,
            };
            let (fragments, mut exposure) = (history.fragments_at(birth.version)?, Exposure::default());
            for source in sources {
                let owned = decode_coverage(&source.fragment_bitmap)?.unwrap_or_default();
                let unowned = &birth.coverage - compactions::coverage_after(owned, table.deferred_groups());
                let search = Search { table, history, fragments: &fragments, unowned: &unowned };
                search.run(source, birth.version - 1, naming, &mut exposure)?;
            }
            let exposed = exposure.live(table, &fragments)?;
            if !exposed.rows.is_empty() {
                let doubt =
                    if evidence == Evidence::Shown { "" } else { " A rebuild, which is sound, leaves the same trace." };
                let message = format!(
                    "Segment {label} {} stale entries for {}: version {} took in older segments, and {writers} kept \
                     such entries in a merge. The rows still match their old values.{doubt}",
                    has(evidence),
                    stale::describe(&exposed),
                    birth.version
                );
                let finding = Finding::error(CheckId::MergedStale, "OWN-6", message).with_evidence(evidence);
                return Ok(Some(stale::with_rows(finding, exposed)));
            }
        }
        Ok(None)
    }
}

/// If the commit itself is not kept, the writer of a later version is taken to be no older.
fn was_written_by(birth: &Birth, writers: Releases) -> bool {
    birth.writer.is_some_and(|writer| writers.contains(writer))
}

fn has(evidence: Evidence) -> &'static str {
    if evidence == Evidence::Shown { "has" } else { "may have" }
}

//! From what was found in the segments of an index to findings, each with the readers that it affects.

use std::collections::BTreeSet;

use anyhow::Result;
use conformance_spec::{
    model::{DataType, IndexType},
    wording::count,
};
use reference_impl::rules::{details, ownership};
use roaring::{MultiOps, RoaringTreemap};

use super::{contents::Remark, held, ledger::Tally, segment::Outcome, side::Side};
use crate::{
    CheckId,
    finding::{EXAMPLES, Evidence, Finding, Severity},
    read::{
        examples,
        rows::{Census, Source},
    },
    releases::{Naming, Releases},
    remedy::Remedy,
    subject::Subject,
    table::Segment,
    versions::has_old_stems,
};

const STOP_WORDS_SHOWN: usize = 5;

/// One finding, as it grows segment by segment.
struct Entry {
    /// Its message says what is the matter with the rows, and the segments and the count are put in front.
    finding: Finding,
    labels: Vec<String>,
    rows: u64,
    /// How many more rows it may be about.
    uncounted: u64,
}

pub struct Report<'a> {
    subject: &'a Subject<'a>,
    shows_values: bool,
    entries: Vec<Entry>,
    stop_words: BTreeSet<String>,
    null_lists: u64,
    /// The types that fit all segments of a JSON index.
    shared_types: Option<Vec<DataType>>,
}

impl<'a> Report<'a> {
    pub fn new(subject: &'a Subject<'a>, shows_values: bool) -> Self {
        Self {
            subject,
            shows_values,
            entries: Vec::new(),
            stop_words: BTreeSet::new(),
            null_lists: 0,
            shared_types: None,
        }
    }

    pub fn add(&mut self, side: &Side, outcome: Outcome) -> Result<()> {
        let &Side { segment, census, moves, .. } = side;
        let Outcome { tally, remarks, is_translated, owned_rows, mistyped, loses_entries, fitting_types, .. } = outcome;
        if !fitting_types.is_empty() && owned_rows > 0 {
            self.shared_types.get_or_insert_with(|| fitting_types.clone()).retain(|it| fitting_types.contains(it));
        }
        let mut found = self.of_entries(segment, &tally, census);
        for remark in remarks {
            match remark {
                Remark::Repeated(rows) => {
                    let readers = self.subject.facts(segment).and_then(|facts| facts.readers_raising_on_repeats);
                    let message =
                        "a page has two entries. The rows are gone or moved, but a query that meets both raises";
                    if let Some(readers) = readers.filter(|_| rows > 0) {
                        let finding = Finding::error(CheckId::RepeatedEntries, "QRY-1", message).affecting(readers);
                        self.enter(segment, finding, rows, 0);
                    }
                }
                Remark::NullElements(rows) => {
                    let message = "the vector has a NULL inside, so that a scan and the index differ on the row";
                    let remedy = Remedy::advice("fill in what is NULL, or make the whole cell NULL");
                    found.push((Finding::error(CheckId::NullElements, "SEA-18", message).mended_by(remedy), rows));
                }
                Remark::NullLists(rows) => self.null_lists += rows,
                Remark::StopWords(words) => self.stop_words.extend(words),
                Remark::Unsound { check, rule, what, rows } => {
                    let rows =
                        rows.iter().filter_map(|stored| moves.follow(stored)).filter(|&name| census.all.contains(name));
                    found.push((Finding::error(check, rule, what), rows.collect()));
                }
            }
        }
        found.retain(|(finding, rows)| !rows.is_empty() && self.subject.minds(finding.releases));
        for (finding, rows) in &mut found {
            finding.examples = side.reading.examples(side.source.naming, rows)?;
        }
        if self.shows_values {
            let source =
                Source { json: segment.json().map(|json| json.path.as_str()).zip(segment.told_type()), ..side.source };
            found
                .iter_mut()
                .try_for_each(|(it, _)| examples::describe(side.reading, &mut it.examples, Some(source)))?;
            held::describe(
                &side.with(source),
                &mut Vec::from_iter(found.iter_mut().flat_map(|(it, _)| &mut it.examples)),
            )?;
        }
        for (finding, rows) in found {
            self.enter(segment, finding, rows.len(), tally.uncounted);
        }

        let Some(facts) = self.subject.facts(segment) else { return Ok(()) };
        if let Some(readers) = facts.readers_not_translating.filter(|_| is_translated) {
            let message = "the entries may need a remap that a compaction deferred. The reader does not apply it to this type, and loses rows";
            let finding = Finding::error(CheckId::RemapNotApplied, "QRY-5", message).affecting(readers);
            self.enter(segment, finding, owned_rows, 0);
        }
        let has_graph = self.subject.mender.profile.is_some_and(|index| index.types.contains(&IndexType::IvfHnswSq));
        if let Some(readers) = facts.readers_not_translating_graphs.filter(|_| has_graph && loses_entries) {
            let message = "the graph still has rows that a compaction with a deferred remap has dropped. The reader raises, or finds wrong rows";
            let finding = Finding::error(CheckId::RemapNotApplied, "QRY-5", message).affecting(readers);
            self.enter(segment, finding, owned_rows, 0);
        }
        if mistyped > 0 {
            let message = "the value is no text, though the index is of texts and no row has one. A filter by the values' own type raises, or gets wrong rows";
            let finding =
                Finding::error(CheckId::Mistyped, "QRY-7", message).affecting(self.subject.known.ignore_json_types);
            self.enter(segment, finding.mended_by(self.subject.rebuild_with_new_type()), mistyped, 0);
        }
        if let Some((finding, rows)) = self.of_gone(segment, &tally.gone) {
            self.enter(segment, finding, rows, 0);
        }
        Ok(())
    }

    /// Such readers build their mask from the stored coverage, and build none if that shows no need.
    fn of_gone(&self, segment: &Segment, gone: &RoaringTreemap) -> Option<(Finding, u64)> {
        let (subject, fragments) = (self.subject, &self.subject.table.fragments);
        let shares_mask = subject.reviving(segment)[0].is_some_and(|readers| subject.minds(readers));
        let masked = subject.index.segments.iter().filter(|it| shares_mask || it.uuid == segment.uuid);
        let stored = masked.filter_map(|it| details::decode_coverage(&it.metadata.fragment_bitmap).ok()?).union();
        let sees_deletions =
            !stored.is_subset(&fragments.ids) || fragments.among(&stored).any(|(_, it)| it.deletion_file.is_some());
        let heeds_coverage = subject.reviving(segment)[1].is_none_or(|readers| !subject.minds(readers));
        let sees_uncovered = heeds_coverage && !fragments.ids.is_subset(&stored);
        let (rows, is_masked) = match subject.naming(segment) {
            Naming::ById => (gone.len(), sees_deletions || sees_uncovered),
            // With deletions, the mask only names what to leave out.
            Naming::ByAddress => {
                let is_forgotten = |id: u32| id != u32::MAX && !stored.contains(id) && !fragments.ids.contains(id);
                (
                    gone.bitmaps().filter(|(id, _)| is_forgotten(*id)).map(|(_, rows)| rows.len()).sum(),
                    sees_uncovered && !sees_deletions,
                )
            }
        };
        let (severity, when) =
            if is_masked { (Severity::Note, "After more upkeep they can") } else { (Severity::Error, "They") };
        let message = format!(
            "entries are left, though the rows are gone. {when} take places among the best hits, so a search returns too few"
        );
        let finding = Finding::error(CheckId::DeadEntries, "OWN-3", message).affecting(subject.counting_dead(segment)?);
        (rows > 0).then(|| (finding.rated(severity), rows))
    }

    fn of_entries(&self, segment: &Segment, tally: &Tally, census: &Census) -> Vec<(Finding, RoaringTreemap)> {
        let subject = self.subject;
        let damage =
            |check, message: &str, rows: &RoaringTreemap| (Finding::error(check, "QRY-1", message), rows.clone());
        let mut found = vec![
            damage(CheckId::MissingEntries, "there is no entry, so queries lose those rows", &tally.missing),
            damage(CheckId::WrongEntries, "an entry has a value that the row does not have", &tally.wrong),
            damage(
                CheckId::DoubledEntries,
                "there is more than one entry, so a row can come twice, or by an old value",
                &tally.doubled,
            ),
        ];
        let message =
            "the entries are not as expected, but releases differ on such values. Compare those rows with a scan";
        found.push((
            Finding::error(CheckId::DoubtfulEntries, "QRY-1", message).with_evidence(Evidence::Suggested),
            tally.doubtful.clone(),
        ));
        let message = "another release made the terms, with its own stemmer or stop words. The reader asks for others, and finds nothing";
        let finding = Finding::error(CheckId::OtherStemmer, "ANA-7", message);
        let stemmer =
            [subject.known.new_stemmer, subject.known.old_stemmer()].into_iter().find(|it| subject.minds(*it));
        let is_by_stemmer = has_old_stems(&segment.metadata) == subject.minds(subject.known.new_stemmer);
        let readers = stemmer.filter(|_| is_by_stemmer).unwrap_or(Releases::only(subject.reader));
        found.push((finding.affecting(readers), tally.foreign.clone()));

        let stale = &tally.strays - &tally.unchanged;
        let uncovered = census.within(&ownership::uncovered(&subject.table.fragments.ids, &subject.index.coverages()));
        let [under_delta, under_none] = self.subject.reviving(segment);
        for (readers, check, rule, owner, rows) in [
            (under_delta, CheckId::StaleEntries, "OWN-2", "a delta", &stale - &uncovered),
            (under_none, CheckId::StaleUncovered, "OWN-7", "no segment", stale & uncovered),
        ] {
            let effect = "Such a row can match its old value, miss a negation, or come twice";
            let message = format!("old entries are left, though {owner} covers them now. {effect}");
            found.extend(readers.map(|readers| (Finding::error(check, rule, message).affecting(readers), rows)));
        }
        found
    }

    fn enter(&mut self, segment: &Segment, finding: Finding, rows: u64, uncounted: u64) {
        let (label, is_same) =
            (segment.label().to_owned(), |it: &Finding| (it.check, it.releases) == (finding.check, finding.releases));
        let Some(entry) = self.entries.iter_mut().find(|entry| is_same(&entry.finding)) else {
            return self.entries.push(Entry { finding, labels: vec![label], rows, uncounted });
        };
        entry.rows += rows;
        entry.finding.examples.extend(finding.examples);
        entry.finding.examples.truncate(EXAMPLES);
        entry.labels.push(label);
        entry.uncounted += uncounted;
    }

    pub fn findings(self) -> Vec<Finding> {
        let worded = |Entry { finding, labels, rows, uncounted }| {
            let segments = match &labels[..] {
                [one] => format!("segment {one}"),
                several => count(several.len(), "segment"),
            };
            let at_least = if uncounted > 0 { "at least " } else { "" };
            let message = format!("For {at_least}{} of {segments}, {}.", count(rows as usize, "row"), finding.message);
            Finding { message, rows: Some(rows), rows_at_most: (uncounted > 0).then(|| rows + uncounted), ..finding }
        };
        let mut findings: Vec<Finding> = self.entries.into_iter().map(worded).collect();
        if self.shared_types.is_some_and(|types| types.is_empty()) {
            let message = "The entries of the segments have different types, so queries lose rows or fail.";
            findings.push(
                Finding::error(CheckId::TypesDisagree, "REC-11", message)
                    .mended_by(self.subject.rebuild_with_new_type()),
            );
        }
        if self.null_lists > 0 {
            let message = "The index does not record NULL lists, and has such rows. A negated filter returns them.";
            let finding =
                Finding::error(CheckId::NullLists, "QRY-2", message).mended_by(self.subject.rebuild_with_null_lists());
            findings.push(Finding { rows: Some(self.null_lists), ..finding });
        }
        if !self.stop_words.is_empty() {
            let some = Vec::from_iter(self.stop_words.iter().take(STOP_WORDS_SHOWN).map(|word| format!("\"{word}\"")));
            let message = format!(
                "The index has {} that the reader drops from a query as stop words, such as {}. A search for those finds \
                 nothing, also after a rebuild.",
                count(self.stop_words.len(), "term"),
                some.join(", ")
            );
            let finding = Finding::error(CheckId::OtherStopWords, "ANA-8", message).rated(Severity::Note);
            let remedy =
                Remedy::advice("to search for them, build with remove_stop_words=False or with custom_stop_words");
            findings.push(finding.affecting(Releases::only(self.subject.reader)).mended_by(remedy));
        }
        findings.retain(|finding| self.subject.minds(finding.releases));
        findings
    }
}

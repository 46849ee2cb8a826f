//! The full check of one index: its entries, and the reader's answers.

use anyhow::Result;
use conformance_spec::model::DetailsType;

use crate::{
    Aspect, CheckId,
    answers::{self, Asker, nearest::Searches},
    engine::Engine,
    entries::{self, text::analyzer::Analyzer, vectors},
    finding::Finding,
    metadata,
    read::{
        Reading,
        no_verdict::NoVerdict,
        rows::{Batch, Source},
        sample::Sample,
    },
    reader::Reader,
    releases::Naming,
    settings,
    subject::Subject,
    table::{Column, Index, Segment},
    verdict::{Checklist, Figures},
};

/// How much the reader is asked.
#[derive(Clone, Copy)]
pub struct Asking {
    pub is_deep: bool,
    pub min_recall: Option<f64>,
}

pub struct Full<'a> {
    pub reading: &'a Reading<'a>,
    pub reader: &'a Reader<'a>,
    pub asking: Option<Asking>,
}

impl Full<'_> {
    /// Fails only where the store or an engine does.
    pub fn check(&self, subject: &Subject, column: &Column, checklist: &mut Checklist) -> Result<()> {
        let entries = entries::Check { subject, column, reading: self.reading, reader: self.reader };
        let Some(asking) = self.asking else { return entries.run(&mut |_| {}, checklist).map(drop) };
        let segment =
            subject.index.segments.iter().find(|it| it.storage.is_some()).unwrap_or(&subject.index.segments[0]);
        if let Some(first) = searched_instead(subject, segment) {
            let message =
                format!("A search takes `{}`, the first such index of this column, and never this one.", first.name);
            checklist.add(Finding::remark(CheckId::UnusedIndex, "QRY-1", message));
            checklist.done(&[Aspect::Answers]);
            return entries.run(&mut |_| {}, checklist).map(drop);
        }
        let source = Source { column, naming: Naming::ById, json: answers::filters::json_source(segment) };
        let prepare = || {
            let asker = Asker::new(subject, self.reader, self.reading.census(Naming::ById)?, asking.is_deep);
            let sample = Sample::of(self.reading, subject.index, source, asker.sampled_rows() as u64)?;
            anyhow::Ok((asker, sample))
        };
        let (mut asker, sample) = match prepare() {
            Ok(prepared) => prepared,
            Err(cause) => {
                return entries
                    .run(&mut |_| {}, checklist)
                    .and_then(|_| leave_open(Err(cause), Aspect::Answers, checklist));
            }
        };
        let asked = match segment.storage {
            Some(DetailsType::Vector) => self.check_vectors(&entries, &mut asker, source, &sample, checklist),
            Some(DetailsType::Inverted) if segment.json().is_none() => {
                entries.run(&mut |_| {}, checklist)?;
                let settings = subject.mender.profile.map_or_else(|| settings::of(segment), |it| it.settings.clone());
                answers::text::check(
                    &mut asker,
                    column,
                    &Analyzer { reader: self.reader, files: &self.reading.files, settings },
                    &sample,
                )
            }
            _ => {
                let mut has_nulls = false;
                entries.run(
                    &mut |batch: &Batch| {
                        has_nulls |= batch.cells.may_have_nulls()
                            && batch.rows.iter().any(|row| batch.cells.is_null(row.at as usize))
                    },
                    checklist,
                )?;
                answers::filters::check(&mut asker, column, segment, &sample).map(|has_negated_null| {
                    // Where no query has shown what the reader does with them, the catalogue says it.
                    let known = metadata::check_negation(subject);
                    known.into_iter().filter(|_| has_nulls && !has_negated_null).for_each(|it| checklist.add(it));
                })
            }
        };
        leave_open(asked, Aspect::Answers, checklist)?;
        asker.close(checklist);
        let floor = asking.min_recall.filter(|_| segment.storage == Some(DetailsType::Vector));
        if let Some(finding) = floor.and_then(|floor| below_floor(subject, floor, &checklist.figures)) {
            checklist.add(finding);
        }
        Ok(())
    }

    fn check_vectors(
        &self,
        entries: &entries::Check,
        asker: &mut Asker,
        source: Source,
        sample: &Sample,
        checklist: &mut Checklist,
    ) -> Result<()> {
        let (subject, column) = (entries.subject, entries.column);
        let space = vectors::space_of(column, subject.mender.profile.map(|it| &it.settings));
        let mut searches = space.and_then(|space| Searches::ask(asker, column, space, sample));
        let is_by_id = !subject.table.has_stable_row_ids()
            || subject.index.segments.iter().all(|it| subject.naming(it) == Naming::ById);
        let trained = entries
            .run(&mut |batch| searches.iter_mut().filter(|_| is_by_id).for_each(|it| it.see(batch)), checklist)?;
        let builder: &dyn Engine = self.reading.files.decoder;
        let quality = vectors::quality::check(&trained, sample, builder)
            .map(|found| found.into_iter().for_each(|it| checklist.add(it)));
        leave_open(quality, Aspect::Structure, checklist)?;
        checklist.figures.recall = searches?.finish(asker, self.reading, source, &trained)?;
        Ok(())
    }
}

/// A search names a column, and at most a metric or a granularity.
fn searched_instead<'a>(subject: &Subject<'a>, segment: &Segment) -> Option<&'a Index> {
    let kind = |segment: &Segment| {
        let storage = segment.storage.filter(|it| [DetailsType::Vector, DetailsType::Inverted].contains(it))?;
        let settings = segment.json().is_none().then(|| settings::of(segment))?;
        Some((storage, ["metric", "document_granularity"].map(|it| settings.get(it).cloned())))
    };
    let own = kind(segment)?;
    let earlier = subject.table.indexes.iter().filter(|other| other.place < subject.index.place);
    let same_column = earlier.filter(|other| other.segments[0].metadata.fields == segment.metadata.fields);
    same_column.filter(|other| kind(&other.segments[0]).as_ref() == Some(&own)).min_by_key(|other| other.place)
}

fn below_floor(subject: &Subject, floor: f64, figures: &Figures) -> Option<Finding> {
    let Some(recall) = figures.recall else {
        let why = "no search near a sampled row was answered";
        return (figures.entries > 0).then(|| Finding::unchecked(CheckId::LowRecall, "SEA-9", "the recall", why));
    };
    let missed = (100.0 * (1.0 - recall)).ceil() as u64;
    let message = format!(
        "The reader's default search for ten rows misses {missed} in 100. That is a recall of {recall:.2}, and \
         --min-recall is {floor}."
    );
    let remedy = subject.mender.rebuild_for(subject.reader);
    let remedy = remedy.and("if it stays low, use finer codes, or search with a refine_factor");
    let finding = Finding::error(CheckId::LowRecall, "SEA-9", message).mended_by(remedy);
    (recall < floor).then_some(Finding { rows: Some(missed), ..finding })
}

/// Passes on only what is the trouble of the store or of an engine.
fn leave_open(outcome: Result<()>, aspect: Aspect, checklist: &mut Checklist) -> Result<()> {
    match outcome {
        Err(cause) if !matches!(cause.downcast_ref(), Some(NoVerdict::Unread(_))) => {
            checklist.skip(
                if aspect == Aspect::Answers { CheckId::Answers } else { CheckId::NotVerified },
                &[aspect],
                &format!("{cause:#}"),
            );
            Ok(())
        }
        outcome => outcome,
    }
}

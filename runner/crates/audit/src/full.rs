//! The full check of one index: its entries, and the reader's answers.

use anyhow::{Context, Result};
use conformance_spec::model::DetailsType;

use crate::{
    Aspect, CheckId,
    answers::{
        self, Asker,
        nearest::{Neighbours, Searches},
    },
    engine::Engine,
    entries::{self, text::analyzer::Analyzer, vectors},
    finding::Finding,
    metadata,
    parts::{self, Done, Part, Trouble},
    read::{
        Reading,
        no_verdict::NoVerdict,
        rows::{Batch, Source},
        sample::Sample,
    },
    reader::Reader,
    releases::Naming,
    remedy::Remedy,
    settings,
    subject::Subject,
    table::{Column, Index, Segment},
    verdict::{Checklist, Figures},
};

/// How much the reader is asked.
#[derive(Clone, Copy, Default)]
pub struct Asking {
    pub is_deep: bool,
    pub min_recall: Option<f64>,
}

#[derive(Clone, Copy)]
pub struct Full<'a> {
    pub reading: &'a Reading<'a>,
    pub reader: &'a Reader<'a>,
    pub asking: Option<Asking>,
    pub done: &'a [Done],
    pub shows_values: bool,
}

impl Full<'_> {
    /// Fails only where the store or an engine does.
    pub fn check(&self, subject: &Subject, column: &Column, checklist: &mut Checklist) -> Result<()> {
        let (joined, Self { reading, reader, shows_values, .. }) = (|uuid: &str| parts::joined(self.done, uuid), *self);
        let entries = entries::Check { subject, column, reading, reader, done: &joined, shows_values };
        let Some(asking) = self.asking else { return entries.run(&mut |_| {}, checklist).map(drop) };
        let segment = typical(subject.index);
        if let Some(first) = searched_instead(subject, segment) {
            let message =
                format!("A search takes `{}`, the first such index of this column, and never this one.", first.name);
            checklist.add(Finding::remark(CheckId::UnusedIndex, "QRY-1", message));
            checklist.done(&[Aspect::Answers]);
            return entries.run(&mut |_| {}, checklist).map(drop);
        }
        let source = Source { column, naming: Naming::ById, json: answers::filters::json_source(segment) };
        let (mut asker, sample) = match self.prepare(subject, source, asking) {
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
                let mut has_nulls = self.done_for(subject).any(|it| it.has_nulls);
                entries.run(&mut |batch| has_nulls |= holds_null(batch), checklist)?;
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

    /// What [`Self::check`] needs to know of the rows of one part.
    pub fn part(&self, subject: &Subject, column: &Column, part: &Part) -> Result<Done> {
        let segment =
            subject.index.segments.iter().find(|it| it.uuid == part.segment).context("there is no such segment")?;
        let Self { reading, reader, .. } = *self;
        let entries = entries::Check { subject, column, reading, reader, done: &|_| None, shows_values: false };
        // Whatever keeps the searches from being made, the check of the whole meets it too.
        let searches = || {
            let (asker, sample) =
                self.prepare(subject, Source { column, naming: Naming::ById, json: None }, self.asking?).ok()?;
            Some(Searches::of(&asker, space_of(subject, column).ok()?, &sample))
        };
        let is_searched = segment.storage == Some(DetailsType::Vector) && is_by_id(subject);
        let (mut searches, mut has_nulls) = (is_searched.then(searches).flatten(), false);
        let outcome = entries.share(segment, [part.number, part.of], &mut |batch| {
            has_nulls |= holds_null(batch);
            searches.iter_mut().for_each(|it| it.see(batch));
        });
        let outcome = match outcome {
            Ok(outcome) => Ok(outcome),
            Err(cause) => Err(Trouble::of(cause)?),
        };
        let neighbours = searches.map_or_else(Neighbours::default, |it| it.neighbours);
        Ok(Done { part: part.clone(), outcome, has_nulls, neighbours })
    }

    fn done_for(&self, subject: &Subject) -> impl Iterator<Item = &Done> {
        self.done.iter().filter(|it| it.part.index == subject.index.name)
    }

    fn prepare<'s>(&'s self, subject: &'s Subject, source: Source, asking: Asking) -> Result<(Asker<'s>, Sample)> {
        let asker = Asker::new(subject, self.reader, self.reading.census(Naming::ById)?, asking.is_deep);
        let sample = Sample::of(self.reading, subject.index, source, asker.sampled_rows() as u64)?;
        Ok((asker, sample))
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
        let mut searches =
            space_of(subject, column).and_then(|space| Searches::of(asker, space, sample).ask(asker, column));
        searches.iter_mut().for_each(|all| self.done_for(subject).for_each(|it| all.neighbours.join(&it.neighbours)));
        let is_by_id = is_by_id(subject);
        let trained = entries
            .run(&mut |batch| searches.iter_mut().filter(|_| is_by_id).for_each(|it| it.see(batch)), checklist)?;
        let builder: &dyn Engine = self.reading.files.decoder;
        let quality = vectors::quality::check(&trained, sample, builder)
            .map(|found| found.into_iter().for_each(|it| checklist.add(it)));
        leave_open(quality, Aspect::Structure, checklist)?;
        let (recall, nearest) = searches?.finish(asker, self.reading, source, &trained)?;
        checklist.figures.recall = recall;
        // A row that is left out as a repeat costs no recall.
        if is_by_id && recall.is_some_and(|it| it < 0.75) {
            wanted_but_cut_off(subject, &trained, &nearest).into_iter().for_each(|it| checklist.add(it));
        }
        Ok(())
    }
}

fn typical(index: &Index) -> &Segment {
    index.segments.iter().find(|it| it.storage.is_some()).unwrap_or(&index.segments[0])
}

fn holds_null(batch: &Batch) -> bool {
    batch.cells.may_have_nulls() && batch.rows.iter().any(|row| batch.cells.is_null(row.at as usize))
}

fn space_of(subject: &Subject, column: &Column) -> Result<vectors::space::Space> {
    vectors::space_of(column, subject.mender.profile.map(|it| &it.settings))
}

/// Whether the comparison of entries names rows as answers do.
fn is_by_id(subject: &Subject) -> bool {
    !subject.table.has_stable_row_ids() || subject.index.segments.iter().all(|it| subject.naming(it) == Naming::ById)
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

/// Under dot a sound graph leaves out short vectors, but not those that are nearest to the searches.
fn wanted_but_cut_off(subject: &Subject, trained: &[vectors::Trained], nearest: &[u64]) -> Option<Finding> {
    let lost = nearest.iter().filter(|&&row| trained.iter().any(|it| it.cut_off.contains(row))).count();
    let message = format!(
        "No path of the graph leads to {lost} of the {} rows that are nearest to the sampled searches.",
        nearest.len()
    );
    let remedy = subject.rebuild_in_hope().and("if it stays so, use a newer release, or an index with no graph");
    (4 * lost > nearest.len()).then(|| Finding::error(CheckId::BrokenGraph, "SEA-9", message).mended_by(remedy))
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
    let remedy = Remedy { may_not_help: true, ..subject.mender.rebuild_for(subject.reader) };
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

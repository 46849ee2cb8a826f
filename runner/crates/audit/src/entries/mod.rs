//! Compares every entry of every segment with the rows, with no history and no sampling.
//!
//! `side` gives the table's side, and one module for each type of index the segment's. `ledger` compares the two, and
//! `report` says what that means for the reader.
//!
//! | Type | Compared |
//! |---|---|
//! | btree | Each value, the order, the bounds of pages, and which pages have NULLs |
//! | bitmap, label_list | Each value or label, and the NULL rows |
//! | zonemap, bloomfilter | That each row's zone admits its value, and the NULL rows |
//! | ngram | That each row has all its trigrams |
//! | fm | Each text, as it is recovered from the index |
//! | R-tree | Each envelope, the inner nodes, and the NULL rows |
//! | inverted | Each term of each row with its count and positions, each length, and the stored bounds on scores |
//! | Vectors | Each vector, or its code by the stored quantizer, and the partition that it lies in |
//! | HNSW graphs | That each node and neighbour exists, what can be reached, and that neighbours are near |
//!
//! The same holds under a JSON wrapper. Lance's plain file reader decodes the files, and all judging is done here.

mod btree;
mod contents;
mod fm;
mod folding;
mod held;
mod ledger;
mod moves;
mod report;
mod rtree;
mod segment;
mod sets;
mod share;
mod side;
#[cfg(test)]
mod tests;
pub mod text;
pub mod vectors;
mod zones;

use std::cell::{Cell, RefCell};

use anyhow::Result;
use moves::Moves;
use report::Report;
pub use segment::{Outcome, is_divisible};
use share::Share;
use side::{Side, Tap};

use crate::{
    Aspect, CheckId,
    finding::Finding,
    read::{
        Reading,
        no_verdict::NoVerdict,
        rows::{Batch, Source},
    },
    reader::Reader,
    remedy::Remedy,
    subject::Subject,
    table::{Column, Segment},
    verdict::Checklist,
};

pub const ASPECTS: &[Aspect] = &[Aspect::Rows, Aspect::Values, Aspect::Structure];

#[derive(Clone, Copy)]
pub struct Check<'a> {
    pub subject: &'a Subject<'a>,
    pub column: &'a Column,
    pub reading: &'a Reading<'a>,
    pub reader: &'a Reader<'a>,
    /// What other processes have compared, by the uuid of its segment.
    pub done: &'a dyn Fn(&str) -> Option<Result<Outcome>>,
    pub shows_values: bool,
}

impl Check<'_> {
    /// Gives the models of a vector index's segments. Fails only where the store or an engine does.
    pub fn run(&self, tap: &mut dyn FnMut(&Batch), checklist: &mut Checklist) -> Result<Vec<vectors::Trained<'_>>> {
        let (mut report, mut models, mut troubles) =
            (Report::new(self.subject, self.shows_values), Vec::new(), Vec::new());
        let tap = RefCell::new(tap);
        for segment in &self.subject.index.segments {
            match self.compare(segment, &|batch| tap.borrow_mut()(batch), &mut report, checklist) {
                Ok(trained) => models.extend(trained),
                Err(cause) => troubles.push((segment, cause)),
            }
        }
        if self.reading.table.roots.own.has_failed_reads() {
            return Ok(Vec::new());
        }
        for finding in report.findings() {
            // The metadata may have shown this already, and its finding names the type of each segment.
            if finding.check != CheckId::TypesDisagree || checklist.errors().all(|known| known.check != finding.check) {
                checklist.add(finding);
            }
        }
        let files = Some(troubles.iter().filter(|(_, cause)| !cause.is::<NoVerdict>()).count() as u64);
        for (segment, cause) in troubles {
            let label = segment.label();
            match cause.downcast_ref() {
                Some(NoVerdict::Unread(_)) => return Err(cause),
                Some(NoVerdict::Unknown(why)) => {
                    checklist.skip(CheckId::NotVerified, ASPECTS, &format!("in segment {label}, {why}"))
                }
                None => {
                    let message =
                        format!("Segment {label} needs a missing or damaged file, so queries fail: {cause:#}.");
                    let is_own = message.contains(&segment.folder.to_string());
                    let finding = Finding { files, ..Finding::error(CheckId::DamagedFile, "QRY-1", message) };
                    if checklist.errors().all(|known| known.check != finding.check || known.files < files) {
                        checklist.add(if is_own { finding } else { finding.mended_by(Remedy::restore()) });
                    }
                    checklist.skip(CheckId::NotVerified, ASPECTS, "a file is damaged");
                }
            }
        }
        checklist.done(ASPECTS);
        Ok(models)
    }

    /// One of several shares of a segment's rows.
    pub fn share(&self, segment: &Segment, share: [u64; 2], tap: &mut dyn FnMut(&Batch)) -> Result<Outcome> {
        let (tap, moves) = (RefCell::new(tap), Moves::of(&self.subject.table.reuse)?);
        segment::compare(&self.side(segment, &moves, &|batch| tap.borrow_mut()(batch))?, share)
    }

    fn side<'s>(&'s self, segment: &'s Segment, moves: &'s Moves, tap: Tap<'s>) -> Result<Side<'s>> {
        let (Self { subject, column, reading, reader, .. }, naming) = (*self, self.subject.naming(segment));
        Ok(Side {
            subject,
            segment,
            reader,
            reading,
            source: Source { column, naming, json: None },
            census: reading.census(naming)?,
            moves,
            share: Share::WHOLE,
            tap,
            lists_gone: subject.counting_dead(segment).is_some_and(|readers| subject.minds(readers)),
            is_translated: Cell::new(false),
            loses_entries: Cell::new(false),
        })
    }

    fn compare<'s>(
        &self,
        segment: &'s Segment,
        tap: Tap,
        report: &mut Report,
        checklist: &mut Checklist,
    ) -> Result<Option<vectors::Trained<'s>>> {
        let moves = Moves::of(&self.subject.table.reuse)?;
        let side = self.side(segment, &moves, tap)?;
        let mut outcome = (self.done)(&segment.uuid).unwrap_or_else(|| segment::compare(&side, [0, 1]))?;
        let (figures, mut trained) = (&mut checklist.figures, None);
        figures.entries += outcome.tally.entries;
        figures.rows += outcome.owned_rows;
        if let Some((seen, covered)) = outcome.vectors.take().zip(segment.covered()) {
            *figures.misplaced.get_or_insert(0) += seen.misplaced;
            figures.unreachable =
                seen.unreachable().map(|more| more + figures.unreachable.unwrap_or(0)).or(figures.unreachable);
            let model = vectors::Model::open(&segment.folder, vectors::space_of(self.column, None)?)?;
            let model = &trained.insert(vectors::Trained { segment, model, cut_off: seen.cut_off() }).model;
            let owned = side.census.within(covered)
                - self.reading.overlaid_after(side.source, segment.metadata.dataset_version)?;
            outcome.remarks = seen.remarks(model, &outcome.tally, owned);
        }
        report.add(&side, outcome)?;
        Ok(trained)
    }
}

//! `--verify`: every entry of every segment against the rows, with no history and no sampling.
//!
//! `files` gets the columns of Lance files from an engine. `rows` gives the table's side, and one module for each type
//! of index the segment's. `ledger` compares the two, and `report` says what that means for which readers.

mod btree;
mod cells;
mod contents;
mod files;
mod fm;
mod folding;
mod json;
mod ledger;
mod moves;
mod no_verdict;
mod postings;
mod report;
mod rows;
mod rtree;
mod segment;
mod sets;
mod terms;
mod text;
mod vectors;
mod zones;

use std::collections::{BTreeMap, btree_map::Entry};

use anyhow::{Result, bail};
use files::Files;
pub use files::{Columns, FileReader, FileRequest};
use moves::Moves;
use no_verdict::NoVerdict;
use report::Report;
use rows::{Census, Rows};
use segment::Comparison;

use crate::{
    CheckId,
    checks::Subject,
    finding::{Finding, Severity, Verified},
    releases::Naming,
    remedy::Remedy,
    table::{Column, Segment, Table},
};

/// What the indexes of one table share.
pub struct Verifier<'a> {
    files: Files<'a>,
    table: &'a Table,
    shared: Option<(Rows<'a>, Moves)>,
    censuses: BTreeMap<Naming, Census>,
    pub verified: Verified,
}

impl<'a> Verifier<'a> {
    pub fn new(reader: &'a mut dyn FileReader, table: &'a Table, on_rows: &'a dyn Fn(u64)) -> Self {
        let is_outdated = reader.release().zip(table.writer()).is_none_or(|(reader, writer)| reader < writer);
        let files = Files { reader, is_outdated, on_rows, decoded: Default::default() };
        Self { files, table, shared: None, censuses: BTreeMap::new(), verified: Verified::default() }
    }

    /// Adds what the entries show, and takes away the doubts that they settle. Fails only if the audit must stop.
    /// What could not be read is left among the table's failed reads. Without `has_rows`, a data file is known to be bad.
    pub fn check(&mut self, subject: &Subject, has_rows: bool, findings: &mut Vec<Finding>) -> Result<()> {
        let Some(column) = &subject.index.column else { return Ok(()) };
        let (mut report, mut troubles) = (Report::new(subject), Vec::new());
        for segment in &subject.index.segments {
            let Err(cause) = self.compare(subject, segment, column, &mut report) else { continue };
            let label = segment.label();
            troubles.push(match cause.downcast_ref() {
                Some(NoVerdict::Stopped(why)) => bail!("{why}"),
                Some(NoVerdict::Unread(why)) => {
                    self.table.roots.own.note_failed_read(why);
                    return Ok(());
                }
                Some(NoVerdict::Unknown(why)) => {
                    let finding = Finding::unchecked(
                        CheckId::NotVerified,
                        "QRY-1",
                        &format!("the entries of segment {label}"),
                        why,
                    );
                    finding.mended_by(Remedy::advice(
                        "compare answers instead: lance-conformance audit --deep --adapter pylance",
                    ))
                }
                None => {
                    let message =
                        format!("Segment {label} needs a missing or damaged file, so queries fail: {cause:#}.");
                    let is_own = message.contains(&segment.folder.to_string());
                    let finding = Finding::error(CheckId::DamagedFile, "QRY-1", message);
                    match (is_own, has_rows) {
                        (true, _) => finding,
                        (false, true) => finding.mended_by(Remedy::restore()),
                        (false, false) => {
                            let what = format!("the entries of segment {label}");
                            Finding::unchecked(CheckId::NotVerified, "QRY-1", &what, "not all rows can be read")
                                .mended_by(Remedy::NONE)
                        }
                    }
                }
            });
        }
        if troubles.is_empty() {
            findings.retain(|finding| !report.settles(finding));
            // A fault of queries and risks of later releases, which leave every entry sound.
            let is_moot = |it: &&mut Finding| {
                matches!(it.check, CheckId::NullsUnderNot | CheckId::NoRecordedType | CheckId::StampedBelowTarget)
            };
            findings.iter_mut().filter(is_moot).for_each(|it| it.severity = Severity::Note);
            self.verified.indexes += 1;
        }
        troubles.dedup_by_key(|trouble| trouble.check);
        // The plain audit may have met the same file.
        troubles.retain(|trouble| {
            trouble.check != CheckId::DamagedFile || findings.iter().all(|it| it.check != trouble.check)
        });
        findings.extend(troubles.into_iter().chain(report.findings()));
        Ok(())
    }

    fn compare(&mut self, subject: &Subject, segment: &Segment, column: &Column, report: &mut Report) -> Result<()> {
        let (table, naming) = (self.table, subject.naming(segment));
        let (rows, moves) = match &mut self.shared {
            Some(shared) => shared,
            unread => unread.insert((Rows::of(table)?, Moves::of(&table.reuse)?)),
        };
        let census = match self.censuses.entry(naming) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(rows.census(&mut self.files, naming)?),
        };
        let judges_strays = report.minds_strays(segment);
        let lists_gone = subject.counting_dead(segment).is_some_and(|readers| subject.minds(readers));
        let outcome = Comparison { subject, segment, column, rows, census, moves, judges_strays, lists_gone }
            .run(&mut self.files)?;
        self.verified.entries += outcome.tally.entries;
        self.verified.rows += outcome.owned_rows;
        report.add(segment, outcome, census, moves, &mut |names| rows.examples(&mut self.files, census, naming, names))
    }
}

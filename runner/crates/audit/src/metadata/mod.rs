//! The checks that need only metadata. Each adds its findings about one index.
//!
//! Metadata does not show which values changed. So a rewritten fragment counts whole, a row counts even if it kept its value, and
//! every JSON btree from Lance 9 or earlier counts as unsorted. Up to Lance 9 a merge and a rebuild look alike.

mod coverage;
mod damage;
mod details;
mod exposure;
mod files;
mod readers;
mod stale;
mod traces;

use anyhow::Result;
use table_files::row_ids::Spilled;

use crate::{CheckId, finding::Finding, subject::Subject, table::TooManyRequests, verdict::Checklist};
pub use readers::check_negation;

pub struct Check {
    name: CheckId,
    rule: &'static str,
    /// What it looks for, to tell the user when it cannot run.
    what: &'static str,
    run: fn(&Subject, &mut Vec<Finding>) -> Result<()>,
}

pub const OF_FORM: &[Check] = &[
    Check { name: CheckId::Files, rule: "QRY-1", what: "index files", run: files::check },
    Check { name: CheckId::Details, rule: "DET-5", what: "details", run: details::check },
    Check { name: CheckId::Readers, rule: "VER-1", what: "versions", run: readers::check },
];

/// It means nothing unless the table's fragments and coverage are understood.
pub const OF_COVERAGE: &[Check] =
    &[Check { name: CheckId::Coverage, rule: "OWN-4", what: "coverage", run: coverage::check }];

/// What the history tells of the entries. They run only where the entries themselves are not compared.
pub const OF_HISTORY: &[Check] = &[
    Check { name: CheckId::Coverage, rule: "OWN-5", what: "the history of coverage", run: coverage::check_history },
    Check { name: CheckId::Damage, rule: "QRY-1", what: "known damage", run: damage::check },
    // Last, because it reads the most.
    Check { name: CheckId::Stale, rule: "OWN-2", what: "stale entries", run: stale::check },
];

/// Fails where a file of the table is garbled, so that the table cannot be audited.
pub fn run(checks: &[Check], subject: &Subject, checklist: &mut Checklist) -> Result<()> {
    for check in checks {
        let mut findings = Vec::new();
        let outcome = (check.run)(subject, &mut findings);
        // What was concluded from a read that failed says nothing about the table.
        if subject.table.roots.own.has_failed_reads() {
            break;
        }
        findings.into_iter().filter(|it| subject.minds(it.releases)).for_each(|it| checklist.add(it));
        let Err(cause) = outcome else { continue };
        checklist.add(Finding::unchecked(check.name, check.rule, check.what, format!("of {cause:#}")));
        // An older version that a cleanup has just taken, or a deletion file that the table's own check reports.
        let is_gone = table_files::is_missing(&cause) || cause.is::<crate::table::BadDeletions>();
        if !is_gone && !cause.is::<TooManyRequests>() && !cause.is::<Spilled>() {
            return Err(cause);
        }
    }
    Ok(())
}

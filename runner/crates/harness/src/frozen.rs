//! Frozen tables: what a real release left on disk after the steps before a case's first query.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use conformance_spec::model::{Case, Step};
use engines::Adapter;

use crate::{
    corpus::{Corpus, Entry},
    drive::{self, Observation, Parties},
    output,
    record::{CaseResult, Outcome},
};

/// The steps that the writer took, and those that are left for a reader.
fn split(case: &Case) -> (&[Step], &[Step]) {
    case.steps.split_at(case.steps.iter().position(|step| matches!(step, Step::Query(_))).unwrap_or(case.steps.len()))
}

/// Runs the rest of the case on a scratch copy of its frozen table.
pub fn read(corpus: &Corpus, entry: &Entry, parties: &mut Parties) -> Observation {
    if let Some(unsupported) = drive::for_lack_of_a_proposal(&entry.case, parties) {
        return unsupported;
    }
    let mut observed = drive::in_scratch(parties, |parties, table| match copy(corpus, entry, table) {
        Ok(()) => drive::play(&entry.case.steps, split(&entry.case).1, parties, table),
        Err(cause) => Observation::of_error(format!("{cause:#}")),
    });
    if entry.case.frozen.as_ref().is_some_and(|frozen| !frozen.binds_reader) && observed.error.is_none() {
        let seen = if std::mem::take(&mut observed.problems).is_empty() { "right" } else { "wrong" };
        observed.unsupported =
            Some(format!("not graded, as the damage is the writer's; this reader's answers are {seen}"));
    }
    observed
}

fn copy(corpus: &Corpus, entry: &Entry, table: &Path) -> Result<()> {
    for (relative, content) in corpus.frozen_files(entry)? {
        let path = table.join(relative);
        fs::create_dir_all(path.parent().unwrap_or(table))?;
        fs::write(&path, content).with_context(|| path.display().to_string())?;
    }
    Ok(())
}

/// Lets `writer` take the case's steps up to its first query, and keeps the table at `destination`. If it did not
/// take them as asked, nothing is kept, and the result says why.
pub fn make(case: &Case, writer: &Adapter, destination: &Path) -> Result<Option<CaseResult>> {
    ensure!(!destination.exists(), "{}: exists already; remove it to write it anew", destination.display());
    let destination = std::path::absolute(destination)?;
    let staging = output::staging_beside(&destination)?;
    let (table, steps) = (staging.path().join("table.lance"), split(case).0);
    let mut parties = Parties::new(writer, None);
    let observed = drive::for_lack_of_a_proposal(case, &parties)
        .unwrap_or_else(|| drive::play(steps, steps, &mut parties, &table));
    if observed.outcome() != Outcome::Pass {
        return Ok(Some(observed.into_result(case)));
    }
    fs::rename(&table, &destination).with_context(|| destination.display().to_string())?;
    Ok(None)
}

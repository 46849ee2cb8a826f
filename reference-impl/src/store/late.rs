//! A write through a handle that other writers have left behind (`spec/commit.md`).

use conformance_spec::model::{CommitKind, Conflict, Request};

use super::{History, Store, write::Staged};
use crate::{Result, refused, table::Table};

impl Store {
    /// Turns what was staged on `held` into a successor of the newest version, or refuses it.
    pub(super) fn catch_up(
        &self,
        history: &History,
        held: &Table,
        request: &Request,
        staged: Staged,
    ) -> Result<Staged> {
        let (staged, commit) = staged;
        if held.version + 1 < history.cleaned_up_to {
            return Err(refused("the commits that came between were cleaned up"));
        }
        let between = history.commits.range(held.version + 1..).map(|(_, between)| between);
        let conflict = between.map(|between| (self.rules.conflict)(&commit, between, held.stable_row_ids)).max();
        let tries_again = matches!(request, Request::Delete(_) | Request::Update(_) | Request::MergeInsert(_));
        match conflict {
            Some(Conflict::Incompatible) => return Err(refused("the table was replaced after the handle read it")),
            Some(Conflict::Retry) if !tries_again => return Err(refused("another commit changed the same fragments")),
            _ => {}
        }
        let base = history.at((self.rules.redone_on)(held.version, history.newest.version))?;
        match request {
            // Segments are not built twice, so only their metadata can make up for what came between.
            _ if commit.kind == CommitKind::CreateIndex => {
                let mut table = history.newest.clone();
                table.rules = self.rules;
                table.take_over_segments(held, &staged, matches!(request, Request::Optimize(_)))?;
                Ok((table, commit))
            }
            Request::Restore(_) => Ok((staged, commit)),
            Request::Append(append) => {
                let mut append = append.clone();
                append.columns.get_or_insert_with(|| held.column_names());
                self.stage(history, base, &Request::Append(append))
            }
            _ => self.stage(history, base, request),
        }
    }
}

//! From a request to a new version.

use conformance_spec::model::{Commit, CommitKind, Compact, Line, Optimize, OptimizeMode, Request};

use super::{History, Store, too_large};
use crate::{Result, not_modelled, refused, table::Table};

/// A version that is not committed yet, and what its transaction did.
pub(super) type Staged = (Table, Commit);

impl Store {
    pub fn write(&mut self, request: &Request) -> Result<()> {
        let handle = request.handle();
        let opened_on = handle.and_then(|name| self.handles.get(name)).map(|held| held.incarnation);
        if opened_on.is_some_and(|opened_on| !(self.rules.may_write)(opened_on, self.incarnation)) {
            return Err(refused("the handle's table was removed"));
        }
        match request {
            Request::Tag(tag) => return self.tag(handle, &tag.name),
            Request::Cleanup(_) => return self.clean_up(handle),
            Request::Branch(fork) => return self.fork(handle, Line::Branch(fork.name.clone())),
            Request::Clone(fork) => return self.fork(handle, Line::Clone(fork.name.clone())),
            Request::Maintain(_) => {
                let (mut compact, mut optimize) = (Compact::default(), Optimize::new(OptimizeMode::Default));
                (compact.handle, optimize.handle) = (handle.map(str::to_owned), handle.map(str::to_owned));
                self.write(&Request::Compact(compact))?;
                self.write(&Request::Optimize(optimize))?;
                return self.clean_up(handle);
            }
            _ => {}
        }
        let line = (self.rules.line_written)(&self.line(handle)?);
        let history = self.history(&line)?;
        let held = handle.and_then(|name| self.handles.get(name)).map_or(&history.newest, |held| &held.table);
        let staged = self.stage(history, held, request)?;
        // Upkeep that finds nothing to do commits nothing.
        if matches!(request, Request::Optimize(_) | Request::Compact(_)) && staged.0.has_files_of(held) {
            return Ok(());
        }
        let is_late = held.version != history.newest.version;
        let staged = if is_late { self.catch_up(history, held, request, staged)? } else { staged };
        self.publish(&line, staged)?;
        let newest = self.history(&line)?.newest.clone();
        handle.and_then(|name| self.handles.get_mut(name)).into_iter().for_each(|held| held.table = newest.clone());
        Ok(())
    }

    /// Carries the request out on a copy of `base`.
    #[deny(clippy::wildcard_enum_match_arm)]
    pub(super) fn stage(&self, history: &History, base: &Table, request: &Request) -> Result<Staged> {
        let mut table = base.clone();
        table.rules = self.rules;
        table.take_counters_from(&history.newest);
        let (outcome, kind) = match request {
            Request::Append(append) => (table.append(append), CommitKind::Append),
            Request::Delete(delete) => (table.delete(delete), CommitKind::Delete),
            Request::Update(update) => (table.update(update), CommitKind::Update),
            Request::MergeInsert(merge) => (table.merge_insert(merge), CommitKind::Update),
            Request::RewriteColumns(rewrite) => (table.rewrite_columns(rewrite), CommitKind::Update),
            Request::ReplaceData(rewrite) => (table.rewrite_columns(rewrite), CommitKind::DataReplacement),
            Request::Overlay(overlay) => (table.overlay(overlay), CommitKind::Overlay),
            Request::CreateIndex(create) => (table.create_index(create), CommitKind::CreateIndex),
            Request::DropIndex(index) => (table.drop_index(&index.name), CommitKind::CreateIndex),
            Request::Optimize(optimize) => (table.optimize(optimize), CommitKind::CreateIndex),
            Request::Compact(compact) => (table.compact(compact), CommitKind::Rewrite),
            Request::AddColumn(add) => (table.add_column(add), CommitKind::Merge),
            Request::CastColumn(cast) => (table.cast_column(cast), CommitKind::Merge),
            Request::DropColumn(drop) => (table.drop_column(&drop.column), CommitKind::Project),
            Request::RenameColumn(rename) => (table.rename_column(rename), CommitKind::Project),
            Request::Overwrite(create) => (table.overwrite(create), CommitKind::Overwrite),
            Request::Restore(restore) => {
                let version = restore.version.unwrap_or(base.version);
                let indexed = history.at((self.rules.segments_restored)(version, history.newest.version))?;
                table.restore(history.at(version)?, indexed);
                (Ok(()), CommitKind::Restore)
            }
            Request::Hello { .. }
            | Request::Create(_)
            | Request::Recreate(_)
            | Request::Maintain(_)
            | Request::Cleanup(_)
            | Request::Branch(_)
            | Request::Clone(_)
            | Request::Tag(_)
            | Request::Open(_)
            | Request::Query { .. }
            | Request::QueryVersion { .. }
            | Request::Describe { .. }
            | Request::ListIndexes { .. }
            | Request::ReadFiles { .. }
            | Request::BuildIndex(_)
            | Request::DescribeLayout {}
            | Request::SetMetadata { .. }
            | Request::Close {}
            | Request::Call { .. } => return Err(refused(format!("`{}` makes no version", request.op()))),
            _ => return Err(not_modelled(request.op())),
        };
        outcome?;
        let commit = table.commit_since(base, kind);
        Ok((table, commit))
    }

    fn publish(&mut self, line: &Line, (mut table, commit): Staged) -> Result<()> {
        let bytes = self.history(line)?.newest.bytes();
        let has_room = self.charge(bytes);
        let history = self.history_mut(line)?;
        // Lance first reserves the ids of a compaction's fragments, in a version of its own.
        let reservation = (commit.kind == CommitKind::Rewrite).then(|| Commit::new(CommitKind::Append));
        if let Some(reservation) = reservation {
            history.older.extend(has_room.then(|| (history.newest.version, history.newest.clone())));
            history.newest.version += 1;
            history.commits.insert(history.newest.version, reservation);
        }
        table.commit_as(history.newest.version + 1);
        history.commits.insert(table.version, commit);
        let previous = std::mem::replace(&mut history.newest, table);
        history.older.extend(has_room.then_some((previous.version, previous)));
        Ok(())
    }

    fn fork(&mut self, handle: Option<&str>, line: Line) -> Result<()> {
        if self.lines.contains_key(&line) {
            return Err(refused("that name is taken"));
        }
        let (parent, table) = (self.line(handle)?, self.read(handle)?.clone());
        self.history(&parent)?.at(table.version)?;
        self.charge(table.bytes()).then_some(()).ok_or_else(too_large)?;
        let start = (parent, table.version);
        self.lines.insert(line, History::new(table, Some(start)));
        Ok(())
    }

    fn tag(&mut self, handle: Option<&str>, name: &str) -> Result<()> {
        let version = self.read(handle)?.version;
        self.history(&Line::Main)?.at(version)?;
        if self.tags.contains_key(name) {
            return Err(refused("that name is taken"));
        }
        self.tags.insert(name.to_owned(), version);
        Ok(())
    }

    fn clean_up(&mut self, handle: Option<&str>) -> Result<()> {
        let (line, outlives) = (self.line(handle)?, self.rules.outlives_cleanup);
        let starts = self.lines.values().filter_map(|history| history.parent.as_ref());
        let forked = starts.filter(|(parent, _)| *parent == line).map(|(_, version)| version);
        let forked: Vec<u64> = forked.chain(self.tags.values().filter(|_| line == Line::Main)).copied().collect();
        let history = self.history_mut(&line)?;
        let newest = history.newest.version;
        history.older.retain(|&version, _| outlives(version, newest, &forked));
        history.commits.retain(|&version, _| outlives(version, newest, &forked));
        history.cleaned_up_to = newest;
        Ok(())
    }
}

//! All that is kept for one table path: its versions, branches and clones, and the handles and sessions on them.

mod late;
mod write;

use std::collections::BTreeMap;

use conformance_spec::model::{Commit, CommitKind, Create, Line, Open, TableLayout};

use crate::{
    Failure, Result, refused,
    rulebook::Rulebook,
    rules::time::VersionKey,
    table::{MAX_BYTES, Table},
};

/// Versions share most of their rows, so this overstates the memory.
const MAX_COPIED_BYTES: usize = 4 * MAX_BYTES;

pub(crate) struct Store {
    pub rules: Rulebook,
    incarnation: u64,
    lines: BTreeMap<Line, History>,
    handles: BTreeMap<String, Handle>,
    /// Versions of the table itself.
    tags: BTreeMap<String, u64>,
    sessions: BTreeMap<String, BTreeMap<VersionKey, Table>>,
    /// Of all old versions, handles and forks together.
    copied_bytes: usize,
}

#[derive(Clone)]
struct History {
    newest: Table,
    /// By version. A cleanup removes them.
    older: BTreeMap<u64, Table>,
    /// What made each version, since the last cleanup.
    commits: BTreeMap<u64, Commit>,
    /// The oldest version whose commit a late writer can still be checked against.
    cleaned_up_to: u64,
    /// The version whose files a branch or clone shares.
    parent: Option<(Line, u64)>,
}

struct Handle {
    incarnation: u64,
    line: Line,
    table: Table,
}

impl History {
    fn new(newest: Table, parent: Option<(Line, u64)>) -> Self {
        let commits = BTreeMap::from([(newest.version, Commit::new(CommitKind::Overwrite))]);
        Self { cleaned_up_to: 0, newest, older: BTreeMap::new(), commits, parent }
    }

    fn at(&self, version: u64) -> Result<&Table> {
        let found = if version == self.newest.version { Some(&self.newest) } else { self.older.get(&version) };
        found.ok_or_else(|| match self.commits.contains_key(&version) {
            true => too_large(),
            false => refused(format!("the table has no version {version}")),
        })
    }
}

fn too_large() -> Failure {
    Failure::Unsupported("the table's history is too large for the reference".to_owned())
}

impl Store {
    pub fn create(rules: Rulebook, create: &Create) -> Result<Self> {
        let lines = BTreeMap::from([(Line::Main, History::new(Table::create(rules, create)?, None))]);
        let (handles, tags, sessions) = Default::default();
        Ok(Self { rules, incarnation: 0, lines, handles, tags, sessions, copied_bytes: 0 })
    }

    /// Sessions outlast the table, and handles only if asked.
    pub fn recreate(&mut self, create: &Create) -> Result<()> {
        let fresh = Self::create(self.rules, create)?;
        self.handles.retain(|_, _| create.keep_handles);
        (self.lines, self.tags, self.incarnation) = (fresh.lines, fresh.tags, self.incarnation + 1);
        Ok(())
    }

    pub fn open(&mut self, open: &Open) -> Result<()> {
        let line = Line::from(open);
        let history = self.history(&line)?;
        let tagged =
            open.tag.as_ref().map(|tag| self.tags.get(tag).ok_or_else(|| refused("the table has no such tag")));
        let mut table =
            history.at(tagged.transpose()?.copied().or(open.version).unwrap_or(history.newest.version))?.clone();
        self.charge(table.bytes()).then_some(()).ok_or_else(too_large)?;
        if let Some(session) = &open.session {
            let key = VersionKey { incarnation: self.incarnation, line: line.clone(), version: table.version };
            let cache = self.sessions.entry(session.clone()).or_default();
            table = cache.entry((self.rules.cache_key)(key)).or_insert(table).clone();
        }
        self.handles.insert(open.handle.clone(), Handle { incarnation: self.incarnation, line, table });
        Ok(())
    }

    /// The version that a query reads.
    pub fn read(&mut self, handle: Option<&str>) -> Result<&mut Table> {
        let (rules, line) = (self.rules, self.line(handle)?);
        let newest = self.history(&line)?.newest.version;
        let is_held = |held: &Handle| (rules.version_read)(held.table.version, newest) == held.table.version;
        let Some(name) = handle.filter(|&name| self.handles.get(name).is_some_and(is_held)) else {
            return self.newest(handle);
        };
        let table = &mut self.handles.get_mut(name).ok_or_else(|| no_handle(name))?.table;
        table.rules = rules;
        Ok(table)
    }

    /// The newest version of the line that a handle is on.
    pub fn newest(&mut self, handle: Option<&str>) -> Result<&mut Table> {
        let (rules, line) = (self.rules, self.line(handle)?);
        let table = &mut self.history_mut(&line)?.newest;
        table.rules = rules;
        Ok(table)
    }

    /// The newest version, beside the folders of replaced segments that older versions still use.
    pub fn layout(&mut self) -> Result<TableLayout> {
        let mut layout = self.newest(None)?.layout()?;
        self.history(&Line::Main)?.older.values().rev().for_each(|older| older.add_folders(&mut layout));
        Ok(layout)
    }

    fn line(&self, handle: Option<&str>) -> Result<Line> {
        handle.map_or(Ok(Line::Main), |name| Ok(self.handles.get(name).ok_or_else(|| no_handle(name))?.line.clone()))
    }

    fn history(&self, line: &Line) -> Result<&History> {
        let history = self.lines.get(line).ok_or_else(no_line)?;
        if let Some((parent, version)) = &history.parent {
            self.history(parent)?.at(*version)?;
        }
        Ok(history)
    }

    fn history_mut(&mut self, line: &Line) -> Result<&mut History> {
        self.lines.get_mut(line).ok_or_else(no_line)
    }

    /// Whether there is room for one more copy of a version.
    fn charge(&mut self, bytes: usize) -> bool {
        self.copied_bytes = self.copied_bytes.saturating_add(bytes);
        self.copied_bytes <= MAX_COPIED_BYTES
    }
}

fn no_handle(name: &str) -> Failure {
    refused(format!("no handle `{name}` is open"))
}

fn no_line() -> Failure {
    refused("the table has no such branch or clone")
}

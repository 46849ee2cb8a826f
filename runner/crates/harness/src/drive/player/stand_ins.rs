//! Writes that an engine declines, done another way: as several appends, or by a helper.

use std::collections::BTreeMap;

use conformance_spec::model::{Append, Create, ErrorKind, Failure, Feature, Line, Request, Step};
use engines::RequestError;

use super::{Memory, Player, writes::COMMON_FILE_VERSION};
use crate::drive::{helped::Taken, refusals::Scene};

/// A case counts one version for a `create` or an `overwrite`, however many commits it took.
#[derive(Clone, Default)]
pub(super) struct Numbering {
    /// The case's version, and how many more commits it took.
    extra: Vec<(u64, u64)>,
    /// The last version that a branch or a clone shares with the table.
    shared: BTreeMap<Line, u64>,
}

impl Numbering {
    fn shared(&self, line: &Line, version: u64) -> u64 {
        self.shared.get(line).map_or(version, |&last| last.min(version))
    }

    fn stored(&self, line: &Line, version: u64) -> u64 {
        let earlier = self.extra.iter().filter(|(at, _)| *at <= self.shared(line, version));
        version.saturating_add(earlier.map(|(_, commits)| commits).sum())
    }
}

impl Player<'_, '_> {
    /// Gives a request the stored version in place of the case's, and notes what later ones need for that.
    pub(super) fn renumber(&mut self, request: &mut Request) {
        let (line, version) = (self.timeline.line(request.handle()), self.timeline.version(request.handle()));
        let numbering = &mut self.memory.numbering;
        let shared = numbering.shared(&line, version);
        match request {
            Request::Open(open) => open.version = open.version.map(|it| numbering.stored(&Line::from(&*open), it)),
            Request::Restore(restore) => restore.version = restore.version.map(|it| numbering.stored(&line, it)),
            Request::Branch(fork) => _ = numbering.shared.insert(Line::Branch(fork.name.clone()), shared),
            Request::Clone(fork) => _ = numbering.shared.insert(Line::Clone(fork.name.clone()), shared),
            Request::Recreate(_) => *numbering = Numbering::default(),
            _ => {}
        }
    }

    /// Writes the first fragment as asked, and each other by an append. `None` if the request has no fragments to make.
    pub(super) fn by_appends(&mut self, request: &Request) -> Option<Result<(), RequestError>> {
        let (create, first_as): (_, fn(Create) -> Request) = match request {
            Request::Create(create) => (create, Request::Create),
            Request::Overwrite(create) => (create, Request::Overwrite),
            Request::Recreate(create) => (create, Request::Recreate),
            _ => return None,
        };
        // Through a stale handle, only the first commit would be late.
        let size = create.rows_per_fragment.filter(|&size| size > 0 && create.handle.is_none())?;
        let (mut first, mut parts) = (create.clone(), create.rows.chunks(size).map(<[_]>::to_vec));
        (first.rows, first.rows_per_fragment) = (parts.next().unwrap_or_default(), None);
        let version = if matches!(request, Request::Overwrite(_)) { self.timeline.version(None) + 1 } else { 1 };
        let (table, commits) = (self.table, parts.len() as u64);
        if commits > 0 && !self.peer(false).adapter.takes("append") {
            return None;
        }
        if let Err(error) = self.peer(false).send(table, first_as(first)) {
            return Some(Err(error));
        }
        self.memory.numbering.extra.push((version, commits));
        let appended =
            parts.try_for_each(|rows| self.peer(false).send(table, Request::Append(Append::new(rows))).map(drop));
        // A case that asks for no append does not fail by one, and no helper can take over half a step.
        self.memory.is_half_done = appended.is_err();
        Some(appended.map_err(|error| match error {
            RequestError::Failed(Failure::Refused(why) | Failure::Unsupported(why), _) => {
                RequestError::unsupported(format!("the engine declined the append that makes a second fragment\n{why}"))
            }
            other => other,
        }))
    }

    /// A helper can give the table a feature that the engine rightly refuses.
    pub(super) fn excused_by_help(&self, error: RequestError) -> RequestError {
        let is_excused = error.is(ErrorKind::TooNew) && self.memory.takers.iter().any(|it| it.by_helper);
        if is_excused { RequestError::unsupported(format!("the helper's table is too new\n{error}")) } else { error }
    }

    /// `None` if there is no helper, or it cannot step in. The engine must let go of the table first, which would cost it its
    /// handles. One that relies only on the files need not, unless it may have kept the table for its next query.
    pub(super) fn by_helper(
        &mut self,
        step: &Step,
        mut request: Request,
        may_be_excused: bool,
    ) -> Option<Result<(), RequestError>> {
        let Memory { has_handles, has_just_queried, is_half_done, .. } = self.memory;
        let relies_on_files =
            self.parties.writer.adapter.hello.require(Feature::TableCopies).is_ok() && !has_just_queried;
        let is_own = matches!(request, Request::Open(_)) || request.handle().is_some();
        let may_keep_handles = relies_on_files && !matches!(request, Request::Recreate(_));
        let is_free = !is_own && !is_half_done && (!has_handles || may_keep_handles);
        let (table, helper) = (self.table, self.parties.helper.as_mut().filter(|_| is_free)?);
        let (helper, engine) = (&mut helper.writer, &mut self.parties.writer);
        let is_one_lance = helper.adapter.release().major() == engine.adapter.release().major();
        if let (Request::Create(create) | Request::Overwrite(create) | Request::Recreate(create), false) =
            (&mut request, is_one_lance)
        {
            create.file_version.get_or_insert_with(|| COMMON_FILE_VERSION.to_owned());
        }
        self.memory.takers.push(Taken { op: request.op(), by_helper: true });
        self.memory.is_written_here &= is_one_lance;
        let scene = Scene { hello: &helper.adapter.hello, step, is_own_table: is_one_lance, may_be_excused };
        let closed = if has_handles { Ok(()) } else { engine.close(table) };
        let written = closed.and_then(|()| helper.send(table, request).map_err(|error| scene.judge(error)));
        let of_both = |error| match error {
            RequestError::Failed(Failure::Unsupported(why), _) => {
                RequestError::unsupported(format!("the helper declines the step too: {why}"))
            }
            other => other,
        };
        Some(written.map_err(of_both).and(helper.close(table)))
    }
}

//! The steps that change the table, or open it.

use std::fs;

use anyhow::Context;
use conformance_spec::model::{Failure, Plant, RaceExpectation, Request, SegmentState, Step};
use engines::RequestError;
use table_files::{
    Location,
    manifest::{ManifestFile, STABLE_ROW_IDS_FLAG},
    patch,
};

use super::Player;
use crate::{
    compare::{self, Comparison, Mismatch},
    corpus::race,
    drive::{
        as_asked::{self, Leeway},
        helped::Taken,
        plant,
        refusals::{self, Scene},
    },
};

/// The oldest release that is graded cannot read the newest ones' default format.
pub(super) const COMMON_FILE_VERSION: &str = "2.0";

impl Player<'_, '_> {
    pub(super) fn write(&mut self, step: &Step, may_be_excused: bool) -> Result<Comparison, RequestError> {
        if self.parties.reader.is_some() {
            let table = self.table;
            // To close would cost the writer its handles.
            if self.memory.has_handles { self.peer(true).close(table) } else { self.close() }?;
        }
        let handle = step.handle();
        let before = as_asked::is_prescribed(step).then(|| self.state_if_told(handle)).transpose()?;
        self.send_to_writer(step, may_be_excused)?;
        let leeway = Leeway { may_skip: self.memory.may_skip_segments, is_late: self.timeline.is_stale(handle) };
        let deviation = match before {
            None => self.lacks_stable_row_ids(step)?.then_some("the table was made without stable row ids"),
            Some(None) => Some("the adapter takes no `describe`, so nothing shows how the step was done"),
            Some(Some(before)) => as_asked::deviation(step, &before, &self.state(handle)?, leeway),
        };
        self.memory.has_deviated |= deviation.is_some();
        Ok(deviation.map_or(Comparison::Agrees, |how| Comparison::Inconclusive(how.to_owned())))
    }

    /// An engine that does not know the setting may ignore it.
    fn lacks_stable_row_ids(&self, step: &Step) -> Result<bool, RequestError> {
        let is_asked = matches!(step, Step::Create(create) | Step::Recreate(create) if create.stable_row_ids);
        if !is_asked || !self.parties.writer.writes_lance_tables() {
            return Ok(false);
        }
        let flags = ManifestFile::latest(&Location::local(self.table))?.manifest.reader_feature_flags;
        Ok(flags & STABLE_ROW_IDS_FLAG == 0)
    }

    pub(super) fn open(&mut self, step: &Step) -> Result<Comparison, RequestError> {
        self.memory.has_handles = true;
        self.send_to_writer(step, true)?;
        Ok(Comparison::Agrees)
    }

    /// Made anew for each who is asked, since its rows can be most of the memory in use.
    pub(super) fn request_of(&mut self, step: &Step) -> Result<Request, RequestError> {
        let mut request = match step {
            Step::Open(open) => Request::Open(race::without_fork(open, self.memory.never_made.as_deref())),
            _ => step.write_request().ok_or_else(|| RequestError::Broken("the step is no write".to_owned()))?,
        };
        if let Request::Create(create) | Request::Overwrite(create) | Request::Recreate(create) = &mut request
            && self.parties.reader.is_some()
        {
            create.file_version.get_or_insert_with(|| COMMON_FILE_VERSION.to_owned());
        }
        self.renumber(&mut request);
        Ok(request)
    }

    fn send_to_writer(&mut self, step: &Step, may_be_excused: bool) -> Result<(), RequestError> {
        let request = self.request_of(step)?;
        let op = request.op();
        // Once the roles have changed, both parties may have written.
        let is_own_table = self.memory.is_written_here && (self.parties.are_one_release() || !self.memory.has_swapped);
        let (table, peer) = (self.table, self.peer(false));
        let scene = Scene { hello: &peer.adapter.hello, step, is_own_table, may_be_excused };
        let is_declined = |sent: &Result<(), RequestError>| sent.as_ref().is_err_and(RequestError::is_unsupported);
        let mut sent = peer.send(table, request).map(drop);
        if is_declined(&sent) {
            let request = self.request_of(step)?;
            sent = self.by_appends(&request).unwrap_or(sent);
        }
        let was_declined = is_declined(&sent);
        let sent = sent.map_err(|error| scene.judge(error));
        // A documented refusal is the engine's own answer, and so is an excuse that does not hold.
        if was_declined && is_declined(&sent) {
            let request = self.request_of(step)?;
            return self.by_helper(step, request, may_be_excused).unwrap_or(sent);
        }
        self.memory.has_just_queried = false;
        self.memory.takers.push(Taken { op, by_helper: false });
        sent
    }

    pub(super) fn attempt(&mut self, step: &Step, must_refuse: bool) -> Result<Comparison, RequestError> {
        match self.write(step, true) {
            Err(error @ RequestError::Failed(Failure::Refused(_), _))
                if must_refuse || refusals::is_deliberate(&error) =>
            {
                if let Step::CreateIndex(create) = step {
                    self.memory.never_built.push(create.name.clone());
                }
                Ok(Comparison::Agrees)
            }
            Ok(_) if must_refuse => Ok(Comparison::Differs(Mismatch {
                message: "the step was not refused".to_owned(),
                expected: vec!["a refusal".to_owned()],
                actual: vec!["success".to_owned()],
            })),
            other => other,
        }
    }

    /// Starts the endings of a race from what its write was told.
    pub(super) fn ending(
        &mut self,
        step: &Step,
        written: Result<Comparison, RequestError>,
        expect: &RaceExpectation,
    ) -> Result<Comparison, RequestError> {
        match written {
            Err(ref error @ RequestError::Failed(Failure::Refused(ref message), _))
                if refusals::is_deliberate(error) =>
            {
                self.memory.never_made = step.fork().map(|fork| fork.name.clone());
                // Any other refusal would hide that it never raced.
                let is_lance = self.peer(false).adapter.hello.lance.is_some();
                let doubt = match is_lance && !error.is(conformance_spec::model::ErrorKind::Conflict) {
                    true => {
                        Comparison::Inconclusive(format!("the late write was refused for another reason: {message}"))
                    }
                    false => Comparison::Agrees,
                };
                Ok(doubt.and(self.memory.endings.start(expect, true)))
            }
            written => Ok(written?.and(self.memory.endings.start(expect, false))),
        }
    }

    pub(super) fn plant(&mut self, plant: &Plant) -> Result<Comparison, RequestError> {
        let (table, mut segments) = (self.table, compare::segments::of_index(&self.state(None)?, &plant.index));
        segments.retain(|segment| plant.covering.is_none_or(|fragment| segment.coverage.contains(&fragment)));
        if segments.is_empty() {
            return Err(RequestError::unsupported("there is no such segment to plant on"));
        }
        self.memory.may_skip_segments |= plant::may_hide(plant);
        let mut intended = Vec::new();
        for segment in segments {
            let original = self.memory.unplanted.entry(segment.uuid.clone()).or_insert_with(|| segment.clone());
            let (version, details) = plant::apply(plant, if plant.undo { original } else { &segment })?;
            intended.push(SegmentState { version, details: Some(details.clone()), ..segment.clone() });
            if self.parties.writer.writes_lance_tables() {
                self.close()?;
                let file = ManifestFile::latest(&Location::local(table))?;
                let patched = patch::with_metadata(&file, &segment.uuid, version, details)?;
                fs::write(file.path.path(), patched).with_context(|| file.path.to_string())?;
            } else {
                self.peer(false).send(table, Request::SetMetadata { uuid: segment.uuid, version, details })?;
            }
        }
        let planted = compare::segments::of_index(&self.state(None)?, &plant.index);
        if !intended.iter().all(|segment| planted.contains(segment)) {
            return Err(RequestError::Broken("the table does not show the metadata that was planted".to_owned()));
        }
        self.memory.last_seen.insert(plant.index.clone(), planted);
        Ok(Comparison::Agrees)
    }
}

//! The steps of a table case.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Context;
use conformance_spec::model::{
    Answer, Failure, Plant, QueryStep, Request, SegmentState, SegmentsStep, Step, TableState, columns_after,
};
use table_files::{Location, manifest::ManifestFile, patch};

use super::{
    Observation, Seen, as_asked, plant,
    refusals::{self, Scene},
};
use crate::{
    adapter::{Adapter, Peer, RequestError},
    compare::{self, Comparison, Mismatch},
    record::Identity,
};

/// The oldest release that is graded cannot read the newest ones' default format.
const COMMON_FILE_VERSION: &str = "2.0";

/// Who writes the table, and who queries it if that is another.
pub struct Parties<'a> {
    pub writer: Peer<'a>,
    pub reader: Option<Peer<'a>>,
    /// Ask for each query's plan, also where the case does not need it.
    pub explains: bool,
    pub keeps_answers: bool,
}

impl<'a> Parties<'a> {
    pub fn new(writer: &'a Adapter, reader: Option<&'a Adapter>) -> Self {
        Self { writer: writer.peer(), reader: reader.map(Adapter::peer), explains: false, keeps_answers: false }
    }

    /// What either has logged of the machine's trouble since this was last asked.
    pub(super) fn take_logged_sign(&mut self) -> Option<String> {
        let of_reader = self.reader.as_mut().and_then(Peer::take_logged_sign);
        self.writer.take_logged_sign().or(of_reader)
    }

    fn are_one_release(&self) -> bool {
        let identity = |peer: &Peer| Identity::from(&peer.adapter.hello);
        self.reader.as_ref().is_none_or(|reader| identity(reader) == identity(&self.writer))
    }
}

/// Plays `steps` on the table at `table`. They are the end of `whole`, which begins with the table's `create`.
pub fn play(whole: &[Step], steps: &[Step], parties: &mut Parties, table: &Path) -> Observation {
    let mut player = Player { parties, table, memory: Memory::default(), observed: Observation::default() };
    player.memory.is_written_here = steps.len() == whole.len();
    for (number, step) in (whole.len() - steps.len() + 1..).zip(steps) {
        match player.step(step, &whole[..number - 1]) {
            Ok(comparison) => player.observed.note_comparison(Some(number), step, comparison),
            Err(error) => {
                // After a failed query the table is as it was, so the later steps still mean something.
                let can_go_on = matches!((step, &error), (Step::Query(_), RequestError::Failed(_)));
                player.observed.note_error(Some(number), step, error);
                if !can_go_on {
                    break;
                }
            }
        }
    }
    if let Err(error) = player.close() {
        player.observed.note_error(None, &Request::Close {}, error);
    }
    player.observed
}

/// What later steps need to know of earlier ones.
#[derive(Default)]
struct Memory {
    are_roles_swapped: bool,
    has_swapped: bool,
    /// The table is not a frozen one.
    is_written_here: bool,
    previous_answer: Option<Answer>,
    /// By index: its segments at its last `segments` or `plant` step.
    last_seen: BTreeMap<String, Vec<SegmentState>>,
    /// By uuid: a segment as it was before anything was planted on it.
    unplanted: BTreeMap<String, SegmentState>,
    /// Something was planted that a reader may be unable to read.
    may_skip_segments: bool,
    /// Indexes whose attempted creation was refused.
    never_built: Vec<String>,
    /// A step was done some other way than asked, so the segments need not be as the case expects.
    has_deviated: bool,
}

struct Player<'a, 'p> {
    parties: &'a mut Parties<'p>,
    table: &'a Path,
    memory: Memory,
    observed: Observation,
}

impl<'p> Player<'_, 'p> {
    fn step(&mut self, step: &Step, earlier: &[Step]) -> Result<Comparison, RequestError> {
        match step {
            Step::Query(query) => self.query(step, query, earlier),
            Step::Segments(check) => self.segments(check, earlier.len()),
            Step::Plant(plant) => self.plant(plant),
            Step::Attempt { step, must_refuse } => self.attempt(step, *must_refuse),
            Step::SwapRoles {} => {
                self.memory.are_roles_swapped ^= true;
                self.memory.has_swapped = true;
                Ok(Comparison::Agrees)
            }
            Step::Insist { step } => self.write(step, false),
            write => self.write(write, true),
        }
    }

    fn peer(&mut self, to_read: bool) -> &mut Peer<'p> {
        let is_second = to_read != self.memory.are_roles_swapped;
        self.parties.reader.as_mut().filter(|_| is_second).unwrap_or(&mut self.parties.writer)
    }

    fn write(&mut self, step: &Step, may_be_excused: bool) -> Result<Comparison, RequestError> {
        let (table, has_two_parties) = (self.table, self.parties.reader.is_some());
        let mut request =
            step.write_request().ok_or_else(|| RequestError::Broken("the step is no write".to_owned()))?;
        if has_two_parties {
            self.close()?;
            if let Request::Create(create) = &mut request {
                create.file_version.get_or_insert_with(|| COMMON_FILE_VERSION.to_owned());
            }
        }
        let before = as_asked::is_prescribed(step).then(|| self.state_if_told()).transpose()?;
        // Once the roles have changed, both parties may have written.
        let is_own_table = self.memory.is_written_here && (self.parties.are_one_release() || !self.memory.has_swapped);
        let peer = self.peer(false);
        let scene = Scene { hello: &peer.adapter.hello, step, is_own_table, may_be_excused };
        peer.send(table, request).map_err(|error| scene.judge(error))?;
        let deviation = match before {
            None => None,
            Some(None) => Some("the adapter takes no `describe`, so nothing shows how the step was done"),
            Some(Some(before)) => as_asked::deviation(step, &before, &self.state()?, self.memory.may_skip_segments),
        };
        self.memory.has_deviated |= deviation.is_some();
        Ok(deviation.map_or(Comparison::Agrees, |how| Comparison::Inconclusive(how.to_owned())))
    }

    fn attempt(&mut self, step: &Step, must_refuse: bool) -> Result<Comparison, RequestError> {
        match self.write(step, true) {
            Err(RequestError::Failed(Failure::Refused(message)))
                if must_refuse || refusals::is_deliberate(&message) =>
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

    fn query(&mut self, step: &Step, query: &QueryStep, earlier: &[Step]) -> Result<Comparison, RequestError> {
        let (table, previous, mut request) = (self.table, self.memory.previous_answer.take(), query.request());
        if let Request::Query { explain, .. } = &mut request {
            *explain |= self.parties.explains;
        }
        let is_own_table = self.memory.is_written_here && self.parties.are_one_release();
        let peer = self.peer(true);
        let scene = Scene { hello: &peer.adapter.hello, step, is_own_table, may_be_excused: true };
        let answer: Answer = peer.ask(table, request).map_err(|error| scene.judge(error))?;
        let comparison = compare::rows::compare(query, &columns_after(earlier), &answer, previous.as_ref());
        self.observed.has_used_index |= answer.indexes_used.as_ref().is_some_and(|names| !names.is_empty());
        if self.parties.keeps_answers {
            self.observed.answers.insert(Some(earlier.len()), Seen::Rows(answer.clone()));
        }
        self.memory.previous_answer = Some(answer);
        Ok(comparison)
    }

    fn segments(&mut self, step: &SegmentsStep, position: usize) -> Result<Comparison, RequestError> {
        let state = self.state()?;
        let segments = compare::segments::of_index(&state, &step.index);
        if self.memory.has_deviated || (segments.is_empty() && self.memory.never_built.contains(&step.index)) {
            return Ok(Comparison::Agrees);
        }
        let before = self.memory.last_seen.insert(step.index.clone(), segments);
        let comparison = compare::segments::compare(step, &state, before.as_deref());
        if self.parties.keeps_answers {
            self.observed.answers.insert(Some(position), Seen::Segments(state, before));
        }
        Ok(comparison)
    }

    fn plant(&mut self, plant: &Plant) -> Result<Comparison, RequestError> {
        let (table, mut segments) = (self.table, compare::segments::of_index(&self.state()?, &plant.index));
        segments.retain(|segment| plant.covering.is_none_or(|fragment| segment.coverage.contains(&fragment)));
        if segments.is_empty() {
            return Err(RequestError::Failed(Failure::Unsupported("there is no such segment to plant on".to_owned())));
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
        let planted = compare::segments::of_index(&self.state()?, &plant.index);
        if !intended.iter().all(|segment| planted.contains(segment)) {
            return Err(RequestError::Broken("the table does not show the metadata that was planted".to_owned()));
        }
        self.memory.last_seen.insert(plant.index.clone(), planted);
        Ok(Comparison::Agrees)
    }

    fn state(&mut self) -> Result<TableState, RequestError> {
        if self.parties.writer.writes_lance_tables() {
            return Ok(table_files::state::read(&Location::local(self.table))?);
        }
        self.parties.writer.ask(self.table, Request::Describe {})
    }

    /// Without `describe` a case cannot pass, but it goes on: wrong rows would still be a failure.
    fn state_if_told(&mut self) -> Result<Option<TableState>, RequestError> {
        match self.state() {
            Err(RequestError::Failed(Failure::Unsupported(_))) => Ok(None),
            state => state.map(Some),
        }
    }

    fn close(&mut self) -> Result<(), RequestError> {
        self.parties.writer.close(self.table)?;
        self.parties.reader.as_mut().map_or(Ok(()), |reader| reader.close(self.table))
    }
}

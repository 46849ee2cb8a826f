//! The steps of a table case.

mod checks;
mod oracles;
mod overlap;
mod stand_ins;
mod writes;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use conformance_spec::model::{Answer, Failure, Fork, Line, Request, SegmentState, Step, TableState, Timeline};
use engines::{Peer, RequestError};
pub(super) use overlap::at_each_point;
use table_files::Location;

use super::{Observation, Parties, helped::Taken};
use crate::{
    compare::{Comparison, layout::Earlier, race::Endings},
    record::Outcome,
};

/// Plays `steps` on the table at `table`. They are the end of `whole`, which begins with the table's `create`.
pub fn play(whole: &[Step], steps: &[Step], parties: &mut Parties, table: &Path) -> Observation {
    let memory = Memory { is_written_here: steps.len() == whole.len(), ..Memory::default() };
    resume(whole, whole.len() - steps.len(), memory, parties, table, &mut |_, _| {})
}

/// Plays the steps after the first `done`. `on_sound` hears how many are done, for as long as all is well.
pub(super) fn resume(
    steps: &[Step],
    done: usize,
    memory: Memory,
    parties: &mut Parties,
    table: &Path,
    on_sound: &mut dyn FnMut(usize, &Memory),
) -> Observation {
    let mut player = Player::after(&steps[..done], memory, parties, table);
    for (position, step) in steps.iter().enumerate().skip(done) {
        let taken = player.step(step, position);
        if !player.note(step, position, taken) {
            break;
        }
        if player.observed.outcome() == Outcome::Pass {
            on_sound(position + 1, &player.memory);
        }
    }
    player.finish(steps)
}

/// What later steps need to know of earlier ones.
#[derive(Clone, Default)]
pub(super) struct Memory {
    are_roles_swapped: bool,
    has_swapped: bool,
    has_handles: bool,
    /// The engine has answered a query with no handle, and taken no write since.
    has_just_queried: bool,
    /// The table is no frozen one, and no helper with another Lance has written to it.
    is_written_here: bool,
    previous_answer: Option<Answer>,
    /// The first answer under each label of `same_as`.
    labelled: BTreeMap<String, Answer>,
    /// The tag or the branch that a `race` was refused.
    never_made: Option<String>,
    /// By index: its segments at its last `segments` or `plant` step.
    last_seen: BTreeMap<String, Vec<SegmentState>>,
    layouts: Earlier,
    /// By uuid: a segment as it was before anything was planted on it.
    unplanted: BTreeMap<String, SegmentState>,
    /// Something was planted that a reader may be unable to read.
    may_skip_segments: bool,
    /// Indexes whose attempted creation was refused.
    never_built: Vec<String>,
    /// A step was done some other way than asked, so the segments need not be as the case expects.
    has_deviated: bool,
    endings: Endings,
    numbering: stand_ins::Numbering,
    is_half_done: bool,
    takers: Vec<Taken>,
}

impl Memory {
    pub fn of_new_table() -> Self {
        Self { is_written_here: true, ..Self::default() }
    }
}

struct Player<'a, 'p> {
    parties: &'a mut Parties<'p>,
    table: &'a Path,
    memory: Memory,
    /// Up to the step in hand.
    timeline: Timeline,
    observed: Observation,
}

impl<'a, 'p> Player<'a, 'p> {
    fn after(done: &[Step], memory: Memory, parties: &'a mut Parties<'p>, table: &'a Path) -> Self {
        Self { parties, table, memory, timeline: Timeline::after(done), observed: Observation::default() }
    }

    /// Whether the later steps still mean something.
    fn note(&mut self, step: &Step, position: usize, taken: Result<Comparison, RequestError>) -> bool {
        let taken = taken.map_err(|error| self.excused_by_help(error));
        // After a failed query the table is as it was.
        let can_go_on = matches!((step, &taken), (_, Ok(_)) | (Step::Query(_), Err(RequestError::Failed(..))));
        match taken {
            Ok(comparison) => self.observed.note_comparison(Some(position + 1), step, comparison),
            Err(error) => self.observed.note_error(Some(position + 1), step, error),
        }
        // A case is validated when it is read, and a history that the fuzzer shrinks need not make sense.
        let _ = self.timeline.advance(step);
        can_go_on
    }

    fn finish(mut self, steps: &[Step]) -> Observation {
        if let Err(error) = self.close() {
            self.observed.note_error(None, &Request::Close {}, error);
        }
        if steps.iter().any(|step| matches!(step.inner(), Step::Clone(_))) {
            let _ = std::fs::remove_dir_all(Fork::clones_folder(&self.table.to_string_lossy()));
        }
        self.observed.takers = self.memory.takers;
        self.observed
    }

    fn step(&mut self, step: &Step, position: usize) -> Result<Comparison, RequestError> {
        match step {
            Step::Query(query) => self.query(step, query, position),
            Step::Segments(check) => self.segments(check, position),
            Step::Layout(check) => self.layout(check),
            Step::Plant(plant) => self.plant(plant),
            Step::Open(_) => self.open(step),
            Step::Attempt { step, must_refuse } => self.attempt(step, *must_refuse),
            Step::Race { step, expect, .. } => {
                let written = self.write(step, true);
                self.ending(step, written, expect)
            }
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

    /// The newest version of the table, or of the branch or clone that `handle` is on.
    fn state(&mut self, handle: Option<&str>) -> Result<TableState, RequestError> {
        let line = self.timeline.line(handle);
        if !self.parties.writer.writes_lance_tables() {
            let handle = handle.filter(|_| line != Line::Main).map(str::to_owned);
            return self.parties.writer.ask(self.table, Request::Describe { handle });
        }
        let root = match line {
            Line::Main => self.table.to_owned(),
            Line::Branch(name) => self.table.join("tree").join(name),
            Line::Clone(name) => PathBuf::from(Fork::clone_path(&self.table.to_string_lossy(), &name)),
        };
        Ok(table_files::state::read(&Location::local(&root))?)
    }

    /// Without `describe` a case cannot pass, but it goes on: wrong rows would still be a failure.
    fn state_if_told(&mut self, handle: Option<&str>) -> Result<Option<TableState>, RequestError> {
        match self.state(handle) {
            Err(RequestError::Failed(Failure::Unsupported(_), _)) => Ok(None),
            state => state.map(Some),
        }
    }

    fn close(&mut self) -> Result<(), RequestError> {
        self.parties.writer.close(self.table)?;
        self.parties.reader.as_mut().map_or(Ok(()), |reader| reader.close(self.table))
    }
}

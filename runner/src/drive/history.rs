//! The steps of a table case.

use std::{collections::BTreeMap, path::Path};

use conformance_spec::{
    case::{Plant, QueryStep, SegmentsStep, Step},
    protocol::{Answer, Failure, Request, SegmentState, TableState},
    table::Column,
};

use super::{Findings, manner, plant};
use crate::{
    adapter::{Peer, Trouble},
    compare::{self, Comparison, Mismatch},
    disk,
};

/// The oldest release that is graded cannot read the newest ones' default format.
const COMMON_FILE_VERSION: &str = "2.0";

/// Who writes the table, and who queries it if that is another.
pub struct Parties<'a> {
    pub writer: Peer<'a>,
    pub reader: Option<Peer<'a>>,
}

/// Plays `steps` on the table at `table`. They are the end of `whole`, which begins with the table's `create`.
pub fn play(whole: &[Step], steps: &[Step], parties: &mut Parties, table: &Path) -> Findings {
    let columns = match whole.first() {
        Some(Step::Create(create)) => create.columns.as_slice(),
        _ => &[],
    };
    let mut history = History { parties, table, columns, memory: Memory::default(), findings: Findings::default() };
    for (number, step) in (whole.len() - steps.len() + 1..).zip(steps) {
        match history.step(step) {
            Ok(comparison) => history.findings.compared(Some(number), step, comparison),
            Err(trouble) => {
                // After a failed query the table is as it was, so the later steps still mean something.
                let can_go_on = matches!((step, &trouble), (Step::Query(_), Trouble::Failed(_)));
                history.findings.troubled(Some(number), step, trouble);
                if !can_go_on {
                    break;
                }
            }
        }
    }
    if let Err(trouble) = history.close() {
        history.findings.troubled(None, &Request::Close {}, trouble);
    }
    history.findings
}

/// What later steps need to know of earlier ones.
#[derive(Default)]
struct Memory {
    are_roles_swapped: bool,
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
    has_strayed: bool,
}

struct History<'a, 'p> {
    parties: &'a mut Parties<'p>,
    table: &'a Path,
    columns: &'a [Column],
    memory: Memory,
    findings: Findings,
}

impl<'p> History<'_, 'p> {
    fn step(&mut self, step: &Step) -> Result<Comparison, Trouble> {
        match step {
            Step::Query(query) => self.query(query),
            Step::Segments(check) => self.segments(check),
            Step::Plant(plant) => self.plant(plant),
            Step::Attempt { step, must_refuse } => self.attempt(step, *must_refuse),
            Step::SwapRoles {} => {
                self.memory.are_roles_swapped ^= true;
                Ok(Comparison::Agrees)
            }
            write => self.write(write),
        }
    }

    fn peer(&mut self, to_read: bool) -> &mut Peer<'p> {
        let is_second = to_read != self.memory.are_roles_swapped;
        self.parties.reader.as_mut().filter(|_| is_second).unwrap_or(&mut self.parties.writer)
    }

    fn write(&mut self, step: &Step) -> Result<Comparison, Trouble> {
        let (table, has_two_parties) = (self.table, self.parties.reader.is_some());
        let mut request = step.write_request().ok_or_else(|| Trouble::Broken("the step is no write".to_owned()))?;
        if has_two_parties {
            self.close()?;
            if let Request::Create(create) = &mut request {
                create.file_version.get_or_insert_with(|| COMMON_FILE_VERSION.to_owned());
            }
        }
        let before = manner::is_prescribed(step).then(|| self.state_if_told()).transpose()?;
        self.peer(false).send(table, request)?;
        let strayed = match before {
            None => None,
            Some(None) => Some("the adapter takes no `describe`, so nothing shows how the step was done"),
            Some(Some(before)) => manner::strayed(step, &before, &self.state()?, self.memory.may_skip_segments),
        };
        self.memory.has_strayed |= strayed.is_some();
        Ok(strayed.map_or(Comparison::Agrees, |how| Comparison::Inconclusive(how.to_owned())))
    }

    fn attempt(&mut self, step: &Step, must_refuse: bool) -> Result<Comparison, Trouble> {
        match self.write(step) {
            Err(Trouble::Failed(Failure::Refused(_))) => {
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

    fn query(&mut self, step: &QueryStep) -> Result<Comparison, Trouble> {
        let (table, previous) = (self.table, self.memory.previous_answer.take());
        let answer = self.peer(true).ask(table, step.request())?;
        let comparison = compare::rows::compare(step, self.columns, &answer, previous.as_ref());
        self.memory.previous_answer = Some(answer);
        Ok(comparison)
    }

    fn segments(&mut self, step: &SegmentsStep) -> Result<Comparison, Trouble> {
        let state = self.state()?;
        let segments = compare::segments::of_index(&state, &step.index);
        if self.memory.has_strayed || (segments.is_empty() && self.memory.never_built.contains(&step.index)) {
            return Ok(Comparison::Agrees);
        }
        let before = self.memory.last_seen.insert(step.index.clone(), segments);
        Ok(compare::segments::compare(step, &state, before.as_deref()))
    }

    fn plant(&mut self, plant: &Plant) -> Result<Comparison, Trouble> {
        let (table, mut segments) = (self.table, compare::segments::of_index(&self.state()?, &plant.index));
        segments.retain(|segment| plant.covering.is_none_or(|fragment| segment.coverage.contains(&fragment)));
        if segments.is_empty() {
            return Err(Trouble::Failed(Failure::Unsupported("there is no such segment to plant on".to_owned())));
        }
        self.memory.may_skip_segments |= plant::may_hide(plant);
        let mut intended = Vec::new();
        for segment in segments {
            let original = self.memory.unplanted.entry(segment.uuid.clone()).or_insert_with(|| segment.clone());
            let (version, details) = plant::apply(plant, if plant.undo { original } else { &segment })?;
            intended.push(SegmentState { version, details: Some(details.clone()), ..segment.clone() });
            if self.parties.writer.writes_lance_tables() {
                self.close()?;
                disk::patch::set_metadata(table, &segment.uuid, version, details)?;
            } else {
                self.peer(false).send(table, Request::SetMetadata { uuid: segment.uuid, version, details })?;
            }
        }
        let planted = compare::segments::of_index(&self.state()?, &plant.index);
        if !intended.iter().all(|segment| planted.contains(segment)) {
            return Err(Trouble::Broken("the table does not show the metadata that was planted".to_owned()));
        }
        self.memory.last_seen.insert(plant.index.clone(), planted);
        Ok(Comparison::Agrees)
    }

    fn state(&mut self) -> Result<TableState, Trouble> {
        if self.parties.writer.writes_lance_tables() {
            return Ok(disk::state::read(self.table)?);
        }
        self.parties.writer.ask(self.table, Request::Describe {})
    }

    /// Without `describe` a case cannot pass, but it goes on: wrong rows would still be a failure.
    fn state_if_told(&mut self) -> Result<Option<TableState>, Trouble> {
        match self.state() {
            Err(Trouble::Failed(Failure::Unsupported(_))) => Ok(None),
            state => state.map(Some),
        }
    }

    fn close(&mut self) -> Result<(), Trouble> {
        self.parties.writer.close(self.table)?;
        self.parties.reader.as_mut().map_or(Ok(()), |reader| reader.close(self.table))
    }
}

//! A race with `overlaps` (COM-13). The late write runs against a bucket, which holds one of its requests while the write
//! before it in the case is done. The case is played once for each such point.

use std::{mem, path::Path};

use anyhow::Context;
use conformance_spec::model::{Feature, Step};
use engines::{
    Peer, RequestError,
    bucket::{Bucket, Point, Writer},
};

use super::{Memory, Player, resume};
use crate::{
    compare::Comparison,
    corpus::race,
    drive::{
        Observation, Parties, folders, in_scratch,
        refusals::{self, Scene},
    },
    record::Outcome,
};

/// The first point at which something goes wrong decides.
pub fn at_each_point(steps: &[Step], parties: &mut Parties) -> Observation {
    in_scratch(parties, |parties, start| {
        from_table(steps, parties, start).unwrap_or_else(|error| {
            let mut observed = Observation::default();
            observed.note_error(None, &(), error);
            observed
        })
    })
}

fn from_table(steps: &[Step], parties: &mut Parties, start: &Path) -> Result<Observation, RequestError> {
    if parties.reader.is_some() {
        return Err(RequestError::unsupported("the writes overlap, so the writer must read too"));
    }
    [Feature::StorageOptions, Feature::TableCopies]
        .into_iter()
        .try_for_each(|it| parties.writer.adapter.hello.require(it))?;
    let (done, mut memory) =
        (steps.iter().take_while(|step| folders::is_in_files(step)).count(), Memory::of_new_table());
    let prepared = resume(&steps[..done], 0, memory.clone(), parties, start, &mut |_, sound| memory = sound.clone());
    if prepared.outcome() != Outcome::Pass {
        return Ok(prepared);
    }
    let bucket = Bucket::serve(start.parent().context("a table has no folder")?)?;
    let mut round = Round { steps, done, memory, start, bucket: &bucket, late: parties.writer.adapter.peer() };
    let last = round.play(None, parties)?;
    let points = bucket.points();
    match last.as_ref().map(Observation::outcome) {
        // A proxy of the user's may have taken the requests.
        Some(Outcome::Fail) if !bucket.was_reached() => {
            return Err(RequestError::Broken("no request has reached the runner's S3 endpoint on loopback".to_owned()));
        }
        Some(Outcome::Pass) if points.is_empty() => {
            return Err(RequestError::unsupported("the late write made no request"));
        }
        _ => {}
    }
    let mut passed = None;
    for (point, known) in points.iter().map(|it| (Some(it), None)).chain([(None, Some(last))]) {
        let Some(mut observed) = known.map_or_else(|| round.play(point, parties), Ok)? else { continue };
        bucket.check()?;
        let when = point.map_or("after the late one".to_owned(), |point| format!("before the late one's {point}"));
        observed.problems.iter_mut().for_each(|it| it.message += &format!("\nthe other write was done {when}"));
        if observed.outcome() != Outcome::Pass {
            return Ok(observed);
        }
        passed = Some(observed);
    }
    passed.ok_or_else(|| RequestError::unsupported("the other write was refused at each point"))
}

struct Round<'a, 'p> {
    steps: &'a [Step],
    /// The table at `start` has been through so many steps.
    done: usize,
    memory: Memory,
    start: &'a Path,
    bucket: &'a Bucket,
    late: Peer<'p>,
}

impl<'p> Round<'_, 'p> {
    /// With no point, the other write comes after the late one. `None` if it was refused, which leaves no race.
    fn play(&mut self, point: Option<&Point>, parties: &mut Parties<'p>) -> Result<Option<Observation>, RequestError> {
        let table = parties.writer.adapter.new_table();
        folders::copy(self.start, &table).context("cannot copy the table")?;
        self.late.place = Some(self.bucket.table(&table, Writer::Late));
        // A branch names the place of its table. All else can take the shorter way to the same files.
        let has_branch = self.steps.iter().any(|step| matches!(step.inner(), Step::Branch(_)));
        parties.writer.place = has_branch.then(|| self.bucket.table(&table, Writer::Other));
        let mut player = Player::after(&self.steps[..self.done], self.memory.clone(), parties, &table);
        let has_raced = self.take_steps(point, &mut player);
        let observed = player.finish(self.steps);
        let closed = self.late.close(&table);
        parties.writer.place = None;
        parties.writer.breakdown = parties.writer.breakdown.take().or(self.late.breakdown.take());
        let _ = std::fs::remove_dir_all(&table);
        closed.map(|()| has_raced.then_some(observed))
    }

    fn take_steps(&mut self, point: Option<&Point>, player: &mut Player<'_, 'p>) -> bool {
        let race = race::position(self.steps).unwrap_or_default();
        let mut written = None;
        for (position, step) in self.steps.iter().enumerate().skip(self.done) {
            let taken = match (step, written.take()) {
                (Step::Open(open), _) if Some(open.handle.as_str()) == self.steps[race].handle() => {
                    mem::swap(&mut player.parties.writer, &mut self.late);
                    let opened = player.step(step, position);
                    mem::swap(&mut player.parties.writer, &mut self.late);
                    opened
                }
                (Step::Race { step, expect, .. }, Some(written)) => player.ending(step, written, expect),
                _ if position + 1 == race => match self.around(position, point, player) {
                    Ok((Err(error), _)) if refusals::is_deliberate(&error) => return false,
                    Ok((inside, late)) => {
                        written = Some(late);
                        inside
                    }
                    Err(error) => Err(error),
                },
                _ => player.step(step, position),
            };
            if !player.note(step, position, taken) {
                break;
            }
        }
        true
    }

    /// What came of the write at `position`, and of the late one around it.
    fn around(
        &mut self,
        position: usize,
        point: Option<&Point>,
        player: &mut Player,
    ) -> Result<(Taken, Taken), RequestError> {
        let (inside, step) = (&self.steps[position], self.steps[position + 1].inner());
        let scene = Scene { hello: &self.late.adapter.hello, step, is_own_table: true, may_be_excused: true };
        let told = |reply: Result<_, _>| reply.map(|_| Comparison::Agrees).map_err(|error| scene.judge(error));
        self.bucket.hold(point);
        let pending = self.late.begin(player.table, player.request_of(step)?)?;
        if point.is_none() {
            let late = told(pending.wait());
            return Ok((player.step(inside, position), late));
        }
        self.bucket.wait_until_held();
        let inside = player.step(inside, position);
        self.bucket.release();
        Ok((inside, told(pending.wait())))
    }
}

type Taken = Result<Comparison, RequestError>;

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
    if !parties.writer.writes_lance_tables() {
        return Err(RequestError::unsupported("the writes overlap, which needs a table in the runner's bucket"));
    }
    if parties.reader.is_some() {
        return Err(RequestError::unsupported("the writes overlap, so the writer must read too"));
    }
    for feature in [Feature::StorageOptions, Feature::TableCopies] {
        let why = format!("the writes overlap, and the adapter lacks the feature `{feature}`");
        parties.writer.adapter.hello.require(feature).map_err(|_| RequestError::unsupported(why))?;
    }
    let (done, mut memory) =
        (steps.iter().take_while(|step| folders::is_in_files(step)).count(), Memory::of_new_table());
    let prepared = resume(&steps[..done], 0, memory.clone(), parties, start, &mut |_, sound| memory = sound.clone());
    if prepared.outcome() != Outcome::Pass {
        return Ok(prepared);
    }
    let bucket = Bucket::serve(start.parent().context("a table has no folder")?)?;
    let mut round = Round { steps, done, memory, start, bucket: &bucket, late: parties.writer.adapter.peer() };
    let (last, _) = round.play(None, parties)?;
    let points = bucket.points();
    if last.outcome() == Outcome::Fail && !bucket.was_reached() {
        return Err(RequestError::Broken("no request has reached the runner's S3 endpoint on loopback".to_owned()));
    }
    let (mut doubtful, mut passed) = (None, None);
    for (point, known) in points.iter().map(|it| (Some(it), None)).chain([(None, Some((last, false)))]) {
        let (mut observed, has_overlapped) = known.map_or_else(|| round.play(point, parties), Ok)?;
        bucket.check()?;
        let when = point.map_or("after the late one".to_owned(), |point| format!("before the late one's {point}"));
        observed.problems.iter_mut().for_each(|it| it.message += &format!("\nthe other write was done {when}"));
        match observed.outcome() {
            Outcome::Pass => passed = has_overlapped.then_some(observed).or(passed),
            Outcome::Unsupported => doubtful = doubtful.or(Some(observed)),
            _ => return Ok(observed),
        }
    }
    doubtful.or(passed).ok_or_else(|| RequestError::unsupported("the other write never came inside the late one"))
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
    /// With no point, the other write comes after the late one. It also tells whether that write was done inside.
    fn play(&mut self, point: Option<&Point>, parties: &mut Parties<'p>) -> Result<(Observation, bool), RequestError> {
        let table = parties.writer.adapter.new_table();
        folders::copy(self.start, &table).context("cannot copy the table")?;
        self.late.place = Some(self.bucket.table(&table, Writer::Late));
        // A branch names the place of its table. All else can take the shorter way to the same files.
        let has_branch = self.steps.iter().any(|step| matches!(step.inner(), Step::Branch(_)));
        parties.writer.place = has_branch.then(|| self.bucket.table(&table, Writer::Other));
        let mut player = Player::after(&self.steps[..self.done], self.memory.clone(), parties, &table);
        let has_overlapped = self.take_steps(point, &mut player);
        let observed = player.finish(self.steps);
        let closed = self.late.close(&table);
        parties.writer.place = None;
        parties.writer.breakdown = parties.writer.breakdown.take().or(self.late.breakdown.take());
        let _ = std::fs::remove_dir_all(&table);
        closed.map(|()| (observed, has_overlapped))
    }

    fn take_steps(&mut self, point: Option<&Point>, player: &mut Player<'_, 'p>) -> bool {
        let race = race::position(self.steps).unwrap_or_default();
        let (mut written, mut was_held) = (None, false);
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
                    Ok((Err(error), late, _)) if refusals::is_deliberate(&error) => {
                        self.read_whatever_is_there(race, late, player);
                        return false;
                    }
                    Ok((inside, late, has_waited)) => {
                        (written, was_held) = (Some(late), has_waited);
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
        was_held
    }

    /// The case has no answers for a history without the other write. But the table must still be readable.
    fn read_whatever_is_there(&self, race: usize, late: Taken, player: &mut Player) {
        if late.as_ref().is_err_and(|error| !refusals::is_deliberate(error)) {
            player.note(&self.steps[race], race, late);
        }
        let is_of_table = |step: &Step| matches!(step, Step::Query(asked) if asked.query.handle.is_none());
        for (position, step) in self.steps.iter().enumerate().skip(race).filter(|(_, step)| is_of_table(step)) {
            let read = player.step(step, position).map(|_| Comparison::Agrees);
            player.note(step, position, read);
        }
    }

    /// What came of the write at `position` and of the late one around it, and whether that one was held.
    fn around(
        &mut self,
        position: usize,
        point: Option<&Point>,
        player: &mut Player,
    ) -> Result<(Taken, Taken, bool), RequestError> {
        let (inside, step) = (&self.steps[position], self.steps[position + 1].inner());
        let scene = Scene { hello: &self.late.adapter.hello, step, is_own_table: true, may_be_excused: true };
        let told = |reply: Result<_, _>| reply.map(|_| Comparison::Agrees).map_err(|error| scene.judge(error));
        self.bucket.hold(point);
        let pending = self.late.begin(player.table, player.request_of(step)?)?;
        if point.is_none() {
            let late = told(pending.wait());
            return Ok((player.step(inside, position), late, false));
        }
        let was_held = self.bucket.wait_until_held();
        let inside = player.step(inside, position);
        self.bucket.release();
        Ok((inside, told(pending.wait()), was_held))
    }
}

type Taken = Result<Comparison, RequestError>;

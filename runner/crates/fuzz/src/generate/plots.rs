//! Histories with more to them than one writer on one line of versions.

use conformance_spec::model::{Fork, Open, RaceExpectation, Restore, Step};

use super::{Generator, weighted};
use crate::scope::Op;

const SESSION: &str = "shared";
const TAG: &str = "kept";

impl Generator<'_> {
    pub(super) fn plot(&mut self, plot: Op) {
        match plot {
            Op::Race => self.race(),
            Op::Open => self.long_lived_handle(),
            Op::Restore => self.restore(),
            Op::Tag => self.tag(),
            fork => self.fork(fork),
        }
    }

    fn race(&mut self) {
        self.ops.retain(|op| *op != Op::Recreate);
        // Upkeep that has nothing to do commits nothing, and so cannot race.
        let appended =
            self.table.write(Op::Append, &mut self.dice).filter(|_| self.scope.usable_ops().contains(&Op::Append));
        if let Some(append) = appended.filter(|_| self.dice.percent(50)) {
            self.take(append);
        }
        self.writes(0, 1);
        // Any two writes can meet, whichever this history is about.
        let any = Vec::from_iter(self.scope.usable_ops().into_iter().filter(|op| !op.is_plot() && *op != Op::Recreate));
        // Builds and upkeep take longest, so they are overtaken most.
        let slow = Vec::from_iter(any.iter().copied().filter(|op| matches!(op, Op::CreateIndex | Op::Optimize)));
        let pool = if !slow.is_empty() && self.dice.percent(25) { &slow } else { &any };
        let op = (!pool.is_empty()).then(|| self.dice.pick(pool));
        let late = op.and_then(|op| self.table.write(op, &mut self.dice)).filter(|late| self.scope.allows(late));
        let Some((late, handle)) = late.zip(self.open("late", |_| {})) else { return };
        let (opened, schema, own_ops) = (self.steps.len(), self.table.columns.clone(), self.ops.clone());
        if self.dice.percent(50) {
            self.ops.clone_from(&any);
        }
        self.writes(1, 1);
        self.ops = own_ops;
        // A late write names its columns as it saw them, so no serial order can put it after a change of the schema.
        // With only that change between, it makes no difference that the write comes first.
        if schema == self.table.columns {
            self.ops.retain(|op| !matches!(op, Op::AddColumn | Op::DropColumn | Op::RenameColumn | Op::CastColumn));
            let more = usize::from(self.dice.percent(35));
            self.writes(more, more);
            // A cleanup takes away the record of what came between, but for the last write.
            if any.contains(&Op::Cleanup) && self.dice.percent([5, 70][more]) {
                self.take(Step::Cleanup(Default::default()));
            }
        }
        if self.steps[opened..].iter().any(Step::is_write) {
            let step = Box::new(late.clone().through(Some(&handle)));
            self.steps.push(Step::Race { step, overlaps: false, expect: RaceExpectation::default() });
            // The generator goes on as if it came last.
            if self.take(late) {
                self.steps.pop();
            }
            self.writes(0, 1);
        }
    }

    fn long_lived_handle(&mut self) {
        let session = self.dice.percent(60).then(|| SESSION.to_owned());
        self.reader = self.open("server", |open| open.session.clone_from(&session));
        self.ask();
        let (reader, opened) = (self.reader.take(), self.steps.len());
        // Caches go wrong where the same names come to mean other things.
        let anew =
            Vec::from_iter(self.scope.usable_ops().into_iter().filter(|op| matches!(op, Op::Overwrite | Op::Recreate)));
        if self.dice.percent(30) {
            self.ops.extend(weighted(anew).repeat(self.ops.len()));
        }
        self.writes(1, 3);
        let is_cut_off =
            |step: &Step| !step.is_write() || matches!(step, Step::Cleanup(_) | Step::Maintain(_) | Step::Recreate(_));
        let stays = !self.steps[opened..].iter().any(is_cut_off) && self.dice.percent(25);
        self.reader = if stays { reader } else { self.open("server", |open| open.session = session) };
    }

    fn restore(&mut self) {
        self.ops.retain(|op| !matches!(op, Op::Recreate | Op::Cleanup | Op::Maintain));
        self.writes(0, 2);
        let (mut restore, table) = (Restore::default(), self.table.clone());
        restore.handle = self.open("old", |_| {});
        self.writes(1, 2);
        let later = self.table.clone();
        // The rows that come back are read by the columns that come back.
        self.table.go_back_to(table);
        if later.columns != self.table.columns {
            self.rows.clear();
        }
        if !self.take(Step::Restore(restore)) {
            self.table = later;
        }
        self.writes(0, 2);
    }

    fn tag(&mut self) {
        self.ops.retain(|op| *op != Op::Recreate);
        self.writes(0, 2);
        let (mut tag, table) = (Fork::default(), self.table.clone());
        TAG.clone_into(&mut tag.name);
        if self.take(Step::Tag(tag)) {
            self.writes(1, 3);
            if self.scope.usable_ops().contains(&Op::Cleanup) {
                self.take(Step::Cleanup(Default::default()));
            }
            if table.columns == self.table.columns {
                self.reader = self.open("tagged", |open| open.tag = Some(TAG.to_owned()));
            }
        }
    }

    fn fork(&mut self, op: Op) {
        self.ops.retain(|op| *op != Op::Recreate);
        self.writes(0, 2);
        for name in ["first", "second"].into_iter().take(self.dice.pick(&[1, 1, 2])) {
            let mut fork = Fork::default();
            name.clone_into(&mut fork.name);
            if self.take(if op == Op::Branch { Step::Branch(fork) } else { Step::Clone(fork) }) {
                let place = |open: &mut Open| {
                    *(if op == Op::Branch { &mut open.branch } else { &mut open.clone }) = Some(name.to_owned())
                };
                self.writer = self.open(name, place);
                self.reader.clone_from(&self.writer);
            }
            // A cleanup need not spare a clone of what is cleaned up.
            self.ops.retain(|op| !matches!(op, Op::Cleanup | Op::Maintain));
            self.writes(0, 2);
        }
    }
}

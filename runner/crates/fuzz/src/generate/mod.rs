//! Random histories. Each draws on a random subset of the features, which reaches rare combinations far sooner than
//! drawing on all of them. The generator knows no particular fault.
//!
//! It plays each write on the reference as it goes. So it keeps only writes that can be done, and sees which values
//! they change, for the queries to ask about.

mod domain;
mod queries;
mod sql;
mod table;
mod writes;

use conformance_spec::model::{
    Answer, Engine, Fork, Open, Query, RaceExpectation, Request, Restore, Row, Step, TableState,
};
use reference_impl::Reference;
use serde_json::json;
use table::Table;

use crate::{
    dice::Dice,
    scope::{Op, Scope},
};

/// How often a step is drawn again, if it cannot be done.
const DRAWS: usize = 4;
const PLOT_PERCENT: usize = 35;
const SESSION: &str = "shared";

/// A history, and more queries than it is to end with. None expects anything yet.
pub struct Draft {
    pub steps: Vec<Step>,
    pub queries: Vec<Step>,
    /// As the reference has it at the end.
    pub state: TableState,
}

/// `None` if the table that was drawn cannot be made.
pub fn draft(dice: Dice, scope: &Scope, queries: usize) -> Option<Draft> {
    let mut generator = Generator::start(dice, scope)?;
    let plots: Vec<Op> = weighted(scope.usable_ops().into_iter().filter(|op| op.is_plot()));
    let has_plot = !plots.is_empty() && (generator.ops.is_empty() || generator.dice.percent(PLOT_PERCENT));
    match has_plot.then(|| generator.dice.pick(&plots)) {
        Some(Op::Race) => generator.race(),
        Some(Op::Open) => generator.long_lived_handle(),
        Some(Op::Restore) => generator.restore(),
        Some(fork) => generator.fork(fork),
        None => generator.writes(0, 5),
    }
    let state = generator.reference.handle("", Request::Describe { handle: generator.writer.clone() }).ok()?;
    let queries = (0..queries).filter_map(|_| generator.allowed_query()).collect();
    Some(Draft { steps: generator.steps, queries, state: serde_json::from_value(state).ok()? })
}

fn weighted(ops: impl IntoIterator<Item = Op>) -> Vec<Op> {
    ops.into_iter().flat_map(|op| std::iter::repeat_n(op, op.weight())).collect()
}

struct Generator<'a> {
    dice: Dice,
    scope: &'a Scope,
    /// The writes of this history, each as often as its weight says.
    ops: Vec<Op>,
    table: Table,
    reference: Reference,
    steps: Vec<Step>,
    /// The rows as the last write left them, by column.
    rows: Vec<Row>,
    /// The handles that writes and queries go through.
    writer: Option<String>,
    reader: Option<String>,
    has_just_changed_rows: bool,
}

impl<'a> Generator<'a> {
    fn start(mut dice: Dice, scope: &'a Scope) -> Option<Self> {
        let ops = weighted(dice.subset(&Vec::from_iter(scope.usable_ops().into_iter().filter(|op| !op.is_plot()))));
        let table = Table::new(&mut dice, &scope.usable_index_types());
        let (reference, steps, rows, writer, reader) = Default::default();
        let mut generator =
            Self { dice, scope, ops, table, reference, steps, rows, writer, reader, has_just_changed_rows: false };
        let create = Step::Create(generator.table.create(&mut generator.dice));
        generator.take(create).then_some(())?;
        if generator.dice.percent(12) {
            generator.writes(1, 1);
        }
        let has_built = generator.builds();
        generator.table.domains.iter_mut().for_each(|domain| domain.changed.clear());
        has_built.then_some(generator)
    }

    fn builds(&mut self) -> bool {
        self.table.builds().into_iter().map(Step::CreateIndex).filter(|build| self.take(build.clone())).count() > 0
    }

    /// Adds a write or an `open`, if the adapter takes it and the reference can do it.
    fn take(&mut self, step: Step) -> bool {
        let step = through(step, self.writer.as_deref());
        let request =
            if let Step::Open(open) = &step { Some(Request::Open(open.clone())) } else { step.write_request() };
        let leaves_no_domain =
            matches!(&step, Step::DropColumn(dropped) if self.table.domains.iter().all(|it| it.name == dropped.column));
        let is_done = !leaves_no_domain
            && self.table.can_train(&step, &self.rows)
            && self.scope.allows(&step)
            && request.is_some_and(|request| self.reference.handle("", request).is_ok());
        if is_done {
            self.table.follow(&step);
            self.note_changes();
            self.steps.push(step);
        }
        is_done
    }

    fn note_changes(&mut self) {
        let mut query = Query::default();
        query.select.extend(self.table.domains.iter().map(|domain| domain.name.clone()));
        (query.scan, query.handle) = (true, self.writer.clone());
        let answer = self.reference.handle("", Request::Query { query, explain: false }).ok();
        let Some(Answer { rows, .. }) = answer.and_then(|answer| serde_json::from_value(answer).ok()) else { return };
        // Many rows only fill a table that its index needs to be large.
        let differing = |some: &[Row], others: &[Row]| {
            Vec::from_iter(some.iter().take(20).filter(|row| !others.contains(row)).cloned())
        };
        for row in [differing(&self.rows, &rows), differing(&rows, &self.rows)].concat() {
            self.table.domains.iter_mut().zip(&row[1..]).for_each(|(domain, cell)| domain.note_change(cell));
        }
        self.rows = rows;
    }

    fn any_op(&mut self) -> Option<Op> {
        let op = (!self.ops.is_empty()).then(|| self.dice.pick(&self.ops))?;
        // Upkeep has work to do only after a change, so a second draw makes the two alternate more often.
        Some(if op.changes_rows() == self.has_just_changed_rows { self.dice.pick(&self.ops) } else { op })
    }

    fn writes(&mut self, least: usize, most: usize) {
        for _ in 0..self.dice.between(least, most) {
            if self.steps.len() > 1 && self.dice.percent(8) {
                self.ask();
            }
            for _ in 0..DRAWS {
                let Some(op) = self.any_op() else { return };
                if self.table.write(op, &mut self.dice).is_some_and(|step| self.take(step)) {
                    self.has_just_changed_rows = op.changes_rows();
                    if matches!(op, Op::Overwrite | Op::Recreate) {
                        self.builds();
                    }
                    break;
                }
            }
        }
    }

    fn allowed_query(&mut self) -> Option<Step> {
        let handle = self.reader.clone().filter(|_| self.dice.percent(85));
        let draws = std::iter::repeat_with(|| through(self.table.query(&mut self.dice), handle.as_deref()));
        draws.take(DRAWS).find(|query| self.scope.allows(query))
    }

    fn ask(&mut self) {
        let query = self.allowed_query();
        self.steps.extend(query);
    }

    fn open(&mut self, handle: &str, edit: impl FnOnce(&mut Open)) -> Option<String> {
        let mut open = Open::default();
        handle.clone_into(&mut open.handle);
        edit(&mut open);
        self.take(Step::Open(open)).then(|| handle.to_owned())
    }

    fn race(&mut self) {
        self.ops.retain(|op| *op != Op::Recreate);
        self.writes(0, 2);
        // Builds and upkeep take longest, so they are overtaken most.
        let slow = Vec::from_iter(
            self.scope.usable_ops().into_iter().filter(|op| matches!(op, Op::CreateIndex | Op::Optimize)),
        );
        let op = if !slow.is_empty() && self.dice.percent(35) { Some(self.dice.pick(&slow)) } else { self.any_op() };
        let late = op.and_then(|op| self.table.write(op, &mut self.dice)).filter(|late| self.scope.allows(late));
        let Some((late, handle)) = late.zip(self.open("late", |_| {})) else { return };
        let opened = self.steps.len();
        let schema = self.table.columns.clone();
        self.writes(1, 1);
        // A late write names its columns as it saw them, so no serial order can put it after a change of the schema.
        // With only that change between, it makes no difference that the write comes first.
        if schema == self.table.columns {
            self.ops.retain(|op| !matches!(op, Op::AddColumn | Op::DropColumn | Op::RenameColumn | Op::CastColumn));
            self.writes(0, 1);
        }
        if self.steps[opened..].iter().any(Step::is_write) {
            let step = Box::new(through(late.clone(), Some(&handle)));
            self.steps.push(Step::Race { step, expect: RaceExpectation::default() });
            // The generator goes on as if it came last.
            if self.take(late) {
                self.steps.pop();
            }
            self.writes(0, 1);
            self.steps.extend(
                self.table
                    .indexes
                    .iter()
                    .filter_map(|index| parse(json!({"op": "segments", "index": index.name, "expect": {}}))),
            );
        }
    }

    fn long_lived_handle(&mut self) {
        let session = self.dice.percent(60).then(|| SESSION.to_owned());
        self.reader = self.open("server", |open| open.session.clone_from(&session));
        self.ask();
        let (reader, opened) = (self.reader.take(), self.steps.len());
        self.writes(1, 4);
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
        if self.take(Step::Restore(restore)) {
            self.table.go_back_to(table);
        }
        self.writes(0, 2);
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

/// For a step that is shorter to write as in a case file.
fn parse(step: serde_json::Value) -> Option<Step> {
    serde_json::from_value(step).ok()
}

/// The write or the query, through a handle.
fn through(step: Step, handle: Option<&str>) -> Step {
    let Some(handle) = handle.filter(|_| !matches!(step, Step::Open(_))) else { return step };
    let mut fields = json!(step);
    fields["handle"] = handle.into();
    parse(fields).unwrap_or(step)
}

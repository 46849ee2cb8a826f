//! Random histories. Each draws on a random subset of the features, which reaches rare combinations far sooner than
//! drawing on all of them. The generator knows no particular fault.
//!
//! It plays each write on the reference as it goes. So it keeps only writes that can be done, and sees which values
//! they change, for the queries to ask about.

mod domain;
mod plots;
mod queries;
mod sql;
mod table;
mod writes;

use std::collections::BTreeSet;

use conformance_spec::model::{Engine, Open, Query, QueryStep, Request, Row, SegmentsStep, Step, TableState};
use reference_impl::Reference;
pub use sql::literal;
use table::Table;

use crate::{
    dice::Dice,
    ingredients,
    scope::{Op, Scope},
};

/// How often a step is drawn again, if it cannot be done.
const DRAWS: usize = 4;
const PLOT_PERCENT: usize = 35;

/// What follows the table and its first indexes.
#[derive(Clone, Copy)]
pub enum Plan {
    /// At least and at most so many writes of one writer.
    Writes(usize, usize),
    /// At most so many writes, and then this one.
    EndingIn(usize, Op),
    Plot(Op),
    /// A plot, or at most so many writes.
    Any(usize),
}

/// A history that has no queries at its end yet, and no answers.
pub struct Draft<'a> {
    generator: Generator<'a>,
    /// As the reference has it at the end.
    pub state: TableState,
}

impl Draft<'_> {
    pub fn steps(&self) -> &[Step] {
        &self.generator.steps
    }

    pub fn queries(&mut self, count: usize) -> Vec<Step> {
        (0..count).filter_map(|_| self.generator.allowed_query()).collect()
    }

    /// What every history ends with: all its rows, and where writers met, its indexes.
    pub fn closing(&self) -> Vec<Step> {
        let Generator { table, steps, writer, .. } = &self.generator;
        let mut everything = QueryStep::default();
        everything.query.select = table.names();
        let everything = Step::Query(everything).through(writer.as_deref());
        let has_raced = steps.iter().any(|step| matches!(step, Step::Race { .. }));
        let names = BTreeSet::from_iter(ingredients::builds(steps).map(|index| &index.name).filter(|_| has_raced));
        let segments =
            names.into_iter().map(|name| Step::Segments(SegmentsStep { index: name.clone(), ..Default::default() }));
        segments.chain(table.is_small().then_some(everything)).collect()
    }
}

/// `None` if the table that was drawn cannot be made.
pub fn draft(dice: Dice, scope: &Scope, plan: Plan) -> Option<Draft<'_>> {
    let mut generator = Generator::start(dice, scope)?;
    let plots: Vec<Op> = weighted(scope.usable_ops().into_iter().filter(|op| op.is_plot()));
    let has_plot = !plots.is_empty() && (generator.ops.is_empty() || generator.dice.percent(PLOT_PERCENT));
    match plan {
        Plan::Writes(least, most) => generator.writes(least, most),
        Plan::EndingIn(most, last) => {
            generator.writes(1, most);
            generator.ops = vec![last];
            generator.writes(1, 1);
        }
        Plan::Plot(plot) => generator.plot(plot),
        Plan::Any(_) if has_plot => {
            let plot = generator.dice.pick(&plots);
            generator.plot(plot);
        }
        Plan::Any(most) => generator.writes(0, most),
    }
    generator.compare_with_rebuild();
    let state = generator.reference.describe("", generator.writer.as_deref()).ok()?;
    Some(Draft { generator, state })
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
        // The key matters most to merges.
        let merges = ops.iter().filter(|op| **op == Op::MergeInsert).count();
        let table = Table::new(&mut dice, &scope.usable_index_types(), 10 + 45 * merges / ops.len().max(1));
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
        let mut builds = self.table.indexes.clone();
        // Only in a table that was just made is it certain how an engine numbers the fragments.
        if let [Step::Create(create)] = &self.steps[..] {
            builds.iter_mut().for_each(|build| table::split_now_and_then(build, create, &mut self.dice));
        }
        builds.into_iter().map(Step::CreateIndex).filter(|build| self.take(build.clone())).count() > 0
    }

    /// Adds a write or an `open`, if the adapter takes it and the reference can do it.
    fn take(&mut self, step: Step) -> bool {
        let step = if self.writer.is_some() { step.through(self.writer.as_deref()) } else { step };
        let request =
            if let Step::Open(open) = &step { Some(Request::Open(open.clone())) } else { step.write_request() };
        let leaves_no_domain =
            matches!(&step, Step::DropColumn(dropped) if self.table.domains.iter().all(|it| it.name == dropped.column));
        let is_done = !leaves_no_domain
            && self.table.can_train(&step, &self.rows)
            && self.scope.allows(&step)
            && request.is_some_and(|request| self.reference.handle("", request).is_ok());
        if is_done {
            let columns = self.table.columns.clone();
            self.table.follow(&step);
            // The cells of the old rows would be taken for those of other columns.
            if columns != self.table.columns {
                self.rows.clear();
            }
            self.note_changes();
            self.steps.push(step);
        }
        is_done
    }

    fn note_changes(&mut self) {
        let mut query = Query::default();
        query.select.extend(self.table.domains.iter().map(|domain| domain.name.clone()));
        (query.scan, query.handle) = (true, self.writer.clone());
        // The reference declines a table that outgrows it, and the history then goes on blindly.
        let Ok(rows) = self.reference.query("", &query).map(|answer| answer.rows) else { return };
        // Many rows only fill a table that its index needs to be large.
        let differing = |some: &[Row], others: &[Row]| {
            Vec::from_iter(some.iter().take(20).filter(|row| !others.contains(row)).cloned())
        };
        for row in [differing(&self.rows, &rows), differing(&rows, &self.rows)].concat() {
            self.table.domains.iter_mut().zip(&row[1..]).for_each(|(domain, cell)| domain.note_change(cell));
        }
        for (at, domain) in self.table.domains.iter_mut().enumerate() {
            domain.note_held(rows.iter().take(20).filter_map(|row| row.get(at + 1)));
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
                    if matches!(op, Op::Overwrite | Op::Recreate) && self.dice.percent(85) {
                        self.builds();
                    }
                    break;
                }
            }
        }
    }

    fn allowed_query(&mut self) -> Option<Step> {
        let handle = self.reader.clone().filter(|_| self.dice.percent(85));
        let (indexed, needs_index) = (ingredients::with_text_index(&self.steps), self.dice.percent(90));
        let is_unindexed = |column: &str| !indexed.contains(column);
        let lacks_index = |step: &Step| matches!(step, Step::Query(asked) if asked.query.text_columns().iter().any(|it| is_unindexed(it)));
        let has_tokenizer = |step: &Step| matches!(step.inner(), Step::CreateIndex(it) if !it.tokenizer.is_empty());
        let lacks_oracle =
            self.steps.iter().any(has_tokenizer) && self.steps.iter().any(|it| matches!(it, Step::Race { .. }));
        let draws = std::iter::repeat_with(|| self.table.query(&mut self.dice).through(handle.as_deref()));
        // After a race, there is no one rebuild to hold them against.
        let has_no_oracle =
            |step: &Step| lacks_oracle && matches!(step, Step::Query(asked) if asked.query.searches_text());
        draws.take(DRAWS).find(|it| self.scope.allows(it) && !(needs_index && lacks_index(it)) && !has_no_oracle(it))
    }

    /// The reference does not know the terms under a tokenizer, so a rebuild's answers take the place of its own (ANA-9).
    fn compare_with_rebuild(&mut self) {
        let Some(build) = self.table.indexes.iter().find(|index| !index.tokenizer.is_empty()).cloned() else { return };
        if self.reader.is_some() || self.steps.iter().any(|step| matches!(step, Step::Race { .. })) {
            return;
        }
        let is_search = |step: &Step| matches!(step, Step::Query(asked) if asked.query.searches_text());
        let searches = Vec::from_iter((0..2 * DRAWS).filter_map(|_| self.allowed_query()).filter(is_search));
        self.steps.extend(searches.clone());
        if self.take(Step::CreateIndex(build)) {
            self.steps.extend(searches);
        }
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
}

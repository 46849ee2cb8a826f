//! Checks each step of a table case against those before it.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::{
    model::{
        Column, ColumnType, Create, CreateIndex, DetailsType, Element, Ending, Holds, IndexType, Line, Plant, Query,
        QueryExpectation, QueryStep, Row, SegmentsExpectation, Step, Timeline,
    },
    wording::clip,
};

use super::{race, validate_query};

/// Limit: Columns of a case.
const MAX_COLUMNS: usize = 1000;

/// Says what is wrong with a step's SQL, on a table of these columns. The harness itself knows no SQL.
pub type SqlCheck = fn(&Step, &[Column]) -> Result<(), String>;

pub struct Validator<'a> {
    steps: &'a [Step],
    sql: SqlCheck,
    timeline: Timeline,
    /// As the step in hand sees them.
    columns: Rc<[Column]>,
    indexes: Vec<&'a str>,
    labels: Vec<&'a str>,
    primary_key: &'a [String],
    has_query: bool,
    has_handles: bool,
    endings: Option<&'a [Ending]>,
}

impl<'a> Validator<'a> {
    pub fn new(steps: &'a [Step], sql: SqlCheck) -> Self {
        let (timeline, columns, indexes, labels, primary_key, has_query, has_handles, endings) = Default::default();
        Self { steps, sql, timeline, columns, indexes, labels, primary_key, has_query, has_handles, endings }
    }

    /// Checks the next step, which is at this position.
    pub fn take(&mut self, position: usize) -> Result<()> {
        let step = &self.steps[position];
        self.columns = self.timeline.columns(step.handle());
        self.timeline.advance(step).map_err(anyhow::Error::msg)?;
        self.step(step, position)
    }

    fn step(&mut self, step: &'a Step, position: usize) -> Result<()> {
        (self.sql)(step, &self.columns).map_err(anyhow::Error::msg)?;
        match step {
            Step::Create(create) => {
                ensure!(position == 0, "only the first step may be `create`");
                ensure!(!create.keep_handles, "only `recreate` has `keep_handles`");
                self.create(create)
            }
            Step::Recreate(create) => {
                ensure!(create.handle.is_none(), "`recreate` goes through no handle");
                self.create(create)
            }
            Step::Overwrite(create) => {
                ensure!(!create.keep_handles && !create.mem_wal, "`overwrite` has no `keep_handles` or `mem_wal`");
                self.create(create)
            }
            Step::Append(append) => self.source(&append.columns.clone().unwrap_or_else(|| self.names()), &append.rows),
            Step::Update(update) => {
                ensure!(!update.set.is_empty(), "`set` is empty");
                Ok(())
            }
            Step::MergeInsert(merge) => {
                let has_key = !merge.on.is_empty() && merge.on.iter().all(|key| merge.columns.contains(key));
                ensure!(has_key, "`on` must name some of `columns`");
                ensure!(merge.delete.and(merge.in_place).is_none(), "a merge that deletes has no `in_place`");
                for (name, given) in &merge.source_types {
                    let is_alike = merge.columns.contains(name) && self.type_of(name)?.cells() == given.cells();
                    ensure!(is_alike, "`source_types` gives some of `columns` another type with the same cells");
                    let cells = merge.rows.iter().flat_map(|row| merge.columns.iter().zip(row));
                    let fits = cells.filter(|it| it.0 == name).all(|it| given.holds(it.1));
                    ensure!(fits, "a cell of `{name}` is no {given} value");
                }
                self.source(&merge.columns, &merge.rows)
            }
            Step::RewriteColumns(rewrite) | Step::ReplaceData(rewrite) | Step::Overlay(rewrite) => {
                ensure!(rewrite.columns.len() >= 2, "`columns` must name the key, and a column to rewrite");
                self.source(&rewrite.columns, &rewrite.rows)
            }
            Step::CreateIndex(create) => self.create_index(create),
            Step::DropIndex(index) => self.index(&index.name),
            Step::Optimize(optimize) => {
                let limits = [optimize.max_rows_per_segment, optimize.max_rows_per_task];
                ensure!(!limits.contains(&Some(0)), "a limit of rows must be at least 1");
                Ok(())
            }
            Step::Compact(compact) => {
                ensure!(compact.rows_per_fragment != Some(0), "`rows_per_fragment` must be at least 1");
                Ok(())
            }
            Step::AddColumn(add) => {
                new_name(&add.column)?;
                let source = add.copy_of.as_ref().map(|name| self.type_of(name)).transpose()?;
                ensure!(source.is_none_or(|source| *source == add.column_type), "a copy has the type of its source");
                Ok(())
            }
            Step::Restore(restore) => {
                ensure!(restore.version != Some(0), "versions count from 1");
                ensure!(restore.version.is_some() || restore.handle.is_some(), "`restore` needs `version` or `handle`");
                Ok(())
            }
            Step::Branch(fork) | Step::Clone(fork) | Step::Tag(fork) => {
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
                let fits = (1..=100).contains(&fork.name.len()) && fork.name.chars().all(is_plain);
                let is_on_clone = matches!(self.timeline.line(step.handle()), Line::Clone(_));
                ensure!(!is_on_clone || matches!(step, Step::Clone(_)), "`open` could not reach a branch of a clone");
                ensure!(
                    fits && fork.name != "main",
                    "`name` has from 1 to 100 letters, digits, `-` and `_`, and is not `main`"
                );
                Ok(())
            }
            Step::Open(open) => {
                ensure!(open.version != Some(0), "versions count from 1");
                ensure!(open.branch.is_none() || open.clone.is_none(), "give `branch` or `clone`, not both");
                let is_alone = open.version.is_none() && Line::from(open) == Line::Main;
                ensure!(open.tag.is_none() || is_alone, "a `tag` goes with no `version`, `branch` or `clone`");
                self.has_handles = true;
                open.prewarm.iter().try_for_each(|name| self.index(name))
            }
            Step::Delete(_) | Step::Maintain(_) | Step::Cleanup(_) => Ok(()),
            Step::RenameColumn(rename) => new_name(&rename.to),
            // The timeline has checked these.
            Step::DropColumn(_) | Step::CastColumn(_) => Ok(()),
            Step::SwapRoles {} => {
                ensure!(!self.has_handles, "roles cannot be swapped while a handle is open");
                Ok(())
            }
            Step::Query(query) => self.query(query),
            Step::Layout(check) => {
                ensure!(check.expect != Default::default(), "`expect` is empty");
                check.indexes().try_for_each(|name| self.index(name))
            }
            Step::Segments(check) => {
                self.alternatives(check.expect.or.iter().map(|(ending, other)| (ending, other.or.is_empty())))?;
                for expect in check.expect.or.values().chain([&check.expect]) {
                    ensure!(*expect != SegmentsExpectation::default(), "`expect` is empty");
                    expect.records_version_of.iter().try_for_each(|bare| self.index(&bare.index))?;
                }
                self.index(&check.index)
            }
            Step::Plant(plant) => {
                let idle = Plant { index: plant.index.clone(), covering: plant.covering, ..Plant::default() };
                ensure!(*plant != idle, "the step plants nothing");
                ensure!(!self.has_handles, "nothing can be planted while a handle is open");
                self.index(&plant.index)
            }
            Step::Attempt { step, .. } | Step::Insist { step } => {
                ensure!(step.is_write(), "only a write can be attempted, or insisted on");
                self.step(step, position)
            }
            Step::Race { step, expect, .. } => {
                ensure!(step.is_write() && self.endings.is_none(), "a case has at most one `race`, of one write");
                let between = race::came_between(self.steps, position)?.len();
                let can_be = |ending: &Ending| !matches!(*ending, Ending::After(writes) if writes >= between);
                ensure!(expect.endings.contains(&Ending::Refused), "`refused` is always one of the endings (COM-1)");
                ensure!(expect.endings.iter().all(can_be), "an ending counts more writes than came between");
                race::check_around(self.steps, position)?;
                self.endings = Some(&expect.endings);
                self.step(step, position)
            }
        }
    }

    fn create(&mut self, create: &'a Create) -> Result<()> {
        ensure!(create.columns.len() <= MAX_COLUMNS, "a table may have at most {MAX_COLUMNS} columns");
        ensure!(create.rows_per_fragment != Some(0), "`rows_per_fragment` must be at least 1");
        (self.columns, self.primary_key) = (create.columns.as_slice().into(), &create.primary_key);
        ensure!(self.primary_key.iter().all(|key| self.names().contains(key)), "`primary_key` must name columns");
        ensure!(!create.mem_wal || !self.primary_key.is_empty(), "`mem_wal` needs a `primary_key`");
        self.source(&self.names(), &create.rows)
    }

    fn create_index(&mut self, create: &'a CreateIndex) -> Result<()> {
        let (column_type, storage) = (self.type_of(&create.column)?, create.storage().details_type());
        if create.index_type == IndexType::Json {
            ensure!(create.path.is_some() && create.target.is_some(), "a json index needs `path` and `target`");
            ensure!(Holds::Documents.includes(column_type), "a json index needs a json column");
        } else if create.path.is_some() || create.target.is_some() || create.data_type.is_some() {
            bail!("only a json index has `path`, `target` or `data_type`");
        }
        ensure!(
            !create.positions || create.index_type == IndexType::Inverted,
            "only an inverted index has `positions`"
        );
        let is_tuned = create.partitions.is_some() || create.metric.is_some();
        ensure!(!is_tuned || storage == DetailsType::Vector, "only a vector index has `partitions` or `metric`");
        ensure!(
            create.tokenizer.is_empty() || storage == DetailsType::Inverted,
            "only an inverted index has a `tokenizer`"
        );
        ensure!(!create.merged || create.fragments.is_some(), "only a build with `fragments` is `merged`");
        ensure!(create.partitions != Some(0), "`partitions` must be at least 1");
        self.indexes.push(&create.name);
        Ok(())
    }

    fn query(&mut self, asked: &'a QueryStep) -> Result<()> {
        let QueryStep { query, expect, .. } = asked;
        validate_query::question(asked, &self.columns)?;
        self.alternatives(expect.or.iter().map(|(ending, other)| (ending, other.or.is_empty())))?;
        expect.or.values().chain([expect]).try_for_each(|expect| self.answer(query, expect))?;
        if let Some(label) = expect.same_as.as_deref().filter(|label| !self.labels.contains(label)) {
            ensure!(
                query.limit.or(query.offset).or(asked.page_size).is_none(),
                "the first query under a label must give all its rows"
            );
            self.labels.push(label);
        }
        self.has_query = true;
        Ok(())
    }

    fn answer(&self, query: &Query, expect: &QueryExpectation) -> Result<()> {
        validate_query::expectation(query, expect)?;
        ensure!(
            self.has_query || !expect.same_scores || expect.same_as.is_some(),
            "`same_scores` needs an earlier query"
        );
        expect.indexes().try_for_each(|name| self.index(name))?;
        if query.count {
            return Ok(());
        }
        self.rows(&query.select, &expect.includes)?;
        self.rows(&query.select, &expect.rows)
    }

    /// `named` has each ending in an `or`, and whether what it expects has no `or` of its own.
    fn alternatives<'e>(&self, named: impl Iterator<Item = (&'e Ending, bool)>) -> Result<()> {
        for (ending, is_flat) in named {
            ensure!(self.endings.unwrap_or_default().contains(ending), "no earlier `race` has the ending `{ending}`");
            ensure!(is_flat, "an `or` cannot hold another");
        }
        Ok(())
    }

    fn source(&self, names: &[String], rows: &[Row]) -> Result<()> {
        self.rows(names, rows)?;
        for (position, key) in names.iter().enumerate().filter(|(_, name)| self.primary_key.contains(name)) {
            ensure!(rows.iter().all(|row| !row[position].is_null()), "the primary key `{key}` cannot be NULL");
        }
        if let Some(twice) = names.iter().enumerate().find(|(position, name)| names[..*position].contains(name)) {
            bail!("the column `{}` is named twice", twice.1);
        }
        match names.iter().find(|name| self.columns.iter().all(|column| column.name != **name)) {
            Some(field) => bail!("`{field}` is a field, and only whole columns can be written"),
            None => Ok(()),
        }
    }

    fn rows(&self, names: &[String], rows: &[Row]) -> Result<()> {
        ensure!((1..=MAX_COLUMNS).contains(&names.len()), "from 1 to {MAX_COLUMNS} columns are needed");
        let types: Vec<&ColumnType> = names.iter().map(|name| self.type_of(name)).collect::<Result<_>>()?;
        for (number, row) in (1..).zip(rows) {
            ensure!(row.len() == types.len(), "row {number} has {} cells for the columns {names:?}", row.len());
            for (cell, &column_type) in row.iter().zip(&types) {
                let is_half = || matches!(column_type, ColumnType::VectorOf(_, Element::Float16));
                ensure!(
                    column_type.holds(cell),
                    "row {number}: {} is no {column_type} value{}",
                    clip(&cell.to_string(), 200),
                    if is_half() {
                        "; 16 bits must hold each element exactly, as they do 0.125 and not 0.1"
                    } else {
                        ""
                    }
                );
            }
        }
        Ok(())
    }

    fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name.clone()).collect()
    }

    fn type_of(&self, name: &str) -> Result<&ColumnType> {
        Ok(&Column::find(&self.columns, name).with_context(|| format!("the table has no column `{name}`"))?.column_type)
    }

    fn index(&self, name: &str) -> Result<()> {
        ensure!(self.indexes.contains(&name), "no earlier step creates the index `{name}`");
        Ok(())
    }
}

fn new_name(name: &str) -> Result<()> {
    ensure!(!name.is_empty() && !name.contains('.'), "the new name of a column is not empty, and has no `.`");
    Ok(())
}

//! Checks a case before it runs. A slip in a case must be reported as one, and not as a failure of the implementation.

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::{
    ColumnType, IndexType, Row,
    case::{self, CallExpectation, Case, Plant, QueryStep, SegmentsExpectation, Step},
    table::{Column, CreateIndex},
};
use reference_impl::{Failure, Value, filter};

use super::file::Flaw;

pub fn case(case: &Case, is_rule: &dyn Fn(&str) -> bool) -> Result<(), Flaw> {
    let flaw = |key: &str, message: &str| Err(Flaw::new(message).under(key));
    crate::files::check_format(case.format.into(), case::FORMAT).map_err(|cause| Flaw::new(cause).under("format"))?;
    if case.id.is_empty() || case.id.contains(char::is_control) {
        return flaw("id", "an id must not be empty, nor hold control characters");
    }
    if let Some(unknown) = case.rules.iter().find(|id| !is_rule(id)) {
        return flaw("rules", &format!("there is no rule `{unknown}`"));
    }
    let is_table_name = |name: &str| name.ends_with(".lance") && !name.contains(['/', '\\', ':']);
    if case.frozen.as_ref().is_some_and(|frozen| !is_table_name(&frozen.table)) {
        return flaw("frozen", "`table` must be the name of a folder that ends in .lance");
    }
    match (&case.call, &case.expect, case.steps.as_slice()) {
        (Some(_), Some(CallExpectation::Result(fields) | CallExpectation::AtLeast(fields)), [])
            if fields.is_empty() =>
        {
            flaw("expect", "the case expects nothing")
        }
        (Some(_), Some(_), []) => Ok(()),
        (None, None, [Step::Create(create), ..]) => {
            let mut history = History { columns: &create.columns, indexes: Vec::new(), has_query: false };
            for (position, step) in case.steps.iter().enumerate() {
                let checked = history.step(step, position);
                checked.map_err(|cause| Flaw::new(format!("{cause:#}")).under(position).under("steps"))?;
            }
            let asserts = |step: &Step| {
                matches!(step, Step::Query(_) | Step::Segments(_) | Step::Attempt { must_refuse: true, .. })
            };
            if case.steps.iter().any(asserts) { Ok(()) } else { flaw("steps", "no step expects anything") }
        }
        (None, None, [_, ..]) => flaw("steps", "the first step must be `create`"),
        _ => Err(Flaw::new("a case has either `steps`, or `call` and `expect`")),
    }
}

struct History<'a> {
    columns: &'a [Column],
    indexes: Vec<&'a str>,
    has_query: bool,
}

impl<'a> History<'a> {
    fn step(&mut self, step: &'a Step, position: usize) -> Result<()> {
        let all: Vec<String> = self.columns.iter().map(|column| column.name.clone()).collect();
        match step {
            Step::Create(create) => {
                ensure!(position == 0, "only the first step may be `create`");
                ensure!(create.rows_per_fragment != Some(0), "`rows_per_fragment` must be at least 1");
                self.source(&all, &create.rows)
            }
            Step::Append(append) => self.source(&all, &append.rows),
            Step::Delete(delete) => self.filter(Some(&delete.filter)),
            Step::Update(update) => {
                ensure!(!update.set.is_empty(), "`set` is empty");
                for (name, sql) in &update.set {
                    not_refused(filter::parse_literal(sql, self.type_of(name)?))?;
                }
                self.filter(update.filter.as_ref())
            }
            Step::MergeInsert(merge) => {
                let has_key = !merge.on.is_empty() && merge.on.iter().all(|key| merge.columns.contains(key));
                ensure!(has_key, "`on` must name some of `columns`");
                self.source(&merge.columns, &merge.rows)
            }
            Step::RewriteColumns(rewrite) => {
                ensure!(rewrite.columns.len() >= 2, "`columns` must name the key, and a column to rewrite");
                self.source(&rewrite.columns, &rewrite.rows)
            }
            Step::CreateIndex(create) => self.create_index(create),
            Step::DropIndex(index) => self.index(&index.name),
            Step::Optimize(_) | Step::Compact(_) | Step::SwapRoles {} => Ok(()),
            Step::Query(query) => self.query(query),
            Step::Segments(check) => {
                ensure!(check.expect != SegmentsExpectation::default(), "`expect` is empty");
                check.expect.records_version_of.iter().try_for_each(|bare| self.index(&bare.index))?;
                self.index(&check.index)
            }
            Step::Plant(plant) => {
                let idle = Plant { index: plant.index.clone(), covering: plant.covering, ..Plant::default() };
                ensure!(*plant != idle, "the step plants nothing");
                self.index(&plant.index)
            }
            Step::Attempt { step, .. } => {
                ensure!(step.write_request().is_some(), "only a write can be attempted");
                self.step(step, position)
            }
        }
    }

    fn create_index(&mut self, create: &'a CreateIndex) -> Result<()> {
        let column_type = self.type_of(&create.column)?;
        if create.index_type == IndexType::Json {
            ensure!(create.path.is_some() && create.target.is_some(), "a json index needs `path` and `target`");
            ensure!(column_type == ColumnType::Json, "a json index needs a json column");
        } else if create.path.is_some() || create.target.is_some() || create.data_type.is_some() {
            bail!("only a json index has `path`, `target` or `data_type`");
        }
        self.indexes.push(&create.name);
        Ok(())
    }

    fn query(&mut self, QueryStep { query, expect }: &QueryStep) -> Result<()> {
        self.filter(query.filter.as_ref())?;
        if let Some(text_match) = &query.text_match {
            ensure!(self.type_of(&text_match.column)? == ColumnType::Utf8, "`match` needs a utf8 column");
        }
        if let Some(nearest) = &query.nearest {
            let fits = matches!(self.type_of(&nearest.column)?, ColumnType::Vector(n) if usize::from(n) == nearest.vector.len());
            ensure!(fits && nearest.k > 0, "`nearest` needs a vector of its column's length, and `k` of at least 1");
        }
        let is_ranked = query.text_match.is_some() || query.nearest.is_some();
        ensure!(
            is_ranked || !(expect.same_scores || expect.scores.is_some()),
            "only `match` and `nearest` give scores"
        );
        ensure!(
            expect.scores.as_ref().is_none_or(|scores| scores.len() == expect.rows.len()),
            "each row needs one score"
        );
        ensure!(self.has_query || !expect.same_scores, "`same_scores` needs an earlier query");
        self.has_query = true;
        expect.indexes().try_for_each(|name| self.index(name))?;
        self.rows(&query.select, &expect.rows)
    }

    fn source(&self, names: &[String], rows: &[Row]) -> Result<()> {
        if let Some(twice) = names.iter().enumerate().find(|(position, name)| names[..*position].contains(name)) {
            bail!("the column `{}` is named twice", twice.1);
        }
        self.rows(names, rows)
    }

    fn rows(&self, names: &[String], rows: &[Row]) -> Result<()> {
        ensure!(!names.is_empty(), "at least one column is needed");
        let types: Vec<ColumnType> = names.iter().map(|name| self.type_of(name)).collect::<Result<_>>()?;
        for (number, row) in (1..).zip(rows) {
            ensure!(row.len() == types.len(), "row {number} has {} cells for the columns {names:?}", row.len());
            for (cell, &column_type) in row.iter().zip(&types) {
                not_refused(Value::from_cell(cell, column_type)).with_context(|| format!("row {number}"))?;
            }
        }
        Ok(())
    }

    fn filter(&self, sql: Option<&String>) -> Result<()> {
        sql.map_or(Ok(()), |sql| not_refused(filter::parse(sql, self.columns)).context("`where`"))
    }

    fn type_of(&self, name: &str) -> Result<ColumnType> {
        let column = self.columns.iter().find(|column| column.name == name);
        Ok(column.with_context(|| format!("the table has no column `{name}`"))?.column_type)
    }

    fn index(&self, name: &str) -> Result<()> {
        ensure!(self.indexes.contains(&name), "no earlier step creates the index `{name}`");
        Ok(())
    }
}

/// SQL outside the reference's subset is no flaw: another implementation may know it.
fn not_refused<T>(parsed: Result<T, Failure>) -> Result<()> {
    match parsed {
        Err(Failure::Refused(reason)) => bail!(reason),
        _ => Ok(()),
    }
}

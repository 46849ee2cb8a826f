//! Checks a case before it runs. A slip in a case must be reported as one, and not as a failure of the implementation.

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::{
    model::{
        CASE_FORMAT, CallExpectation, Case, Cells, Column, ColumnType, CreateIndex, DetailsType, Holds, IndexType,
        Plant, QueryStep, Row, SegmentsExpectation, Step, columns_after,
    },
    rules,
    wording::clip,
};

use super::flaw::Flaw;
use crate::record::MAX_RULES;

const MAX_STEPS: usize = 1000;
const MAX_COLUMNS: usize = 1000;

/// Says what is wrong with a step's SQL, on a table of these columns. The harness itself knows no SQL.
pub type SqlCheck = fn(&Step, &[Column]) -> Result<(), String>;

/// What a case is held against.
#[derive(Clone, Copy)]
pub struct Checks<'a> {
    pub is_rule: &'a dyn Fn(&str) -> bool,
    pub sql: SqlCheck,
    /// A case may lack answers.
    pub takes_drafts: bool,
}

impl Checks<'_> {
    /// A case may cite the rules that this program was built with.
    pub fn new(sql: SqlCheck) -> Self {
        Self { is_rule: &|id| rules::find(id).is_some(), sql, takes_drafts: false }
    }
}

pub fn case(case: &Case, Checks { is_rule, sql, .. }: Checks) -> Result<(), Flaw> {
    let flaw = |key: &str, message: &str| Err(Flaw::new(message).under(key));
    crate::files::check_format(case.format.into(), CASE_FORMAT).map_err(|cause| Flaw::new(cause).under("format"))?;
    if case.id.is_empty() || case.id.contains(char::is_control) {
        return flaw("id", "an id must not be empty, nor hold control characters");
    }
    if let Some(unknown) = case.rules.iter().find(|id| !is_rule(id)) {
        return flaw("rules", &format!("there is no rule `{unknown}`"));
    }
    if case.rules.len() > MAX_RULES {
        return flaw("rules", &format!("a case may cite at most {MAX_RULES} rules"));
    }
    if case.steps.len() > MAX_STEPS {
        return flaw("steps", &format!("a case may have at most {MAX_STEPS} steps"));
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
        (None, None, [Step::Create(_), ..]) => {
            let mut validator = Validator { sql, columns: Vec::new(), indexes: Vec::new(), has_query: false };
            for (position, step) in case.steps.iter().enumerate() {
                validator.columns = columns_after(&case.steps[..=position]);
                let checked = validator.step(step, position);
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

/// Goes through the steps of a table case.
struct Validator<'a> {
    sql: SqlCheck,
    columns: Vec<Column>,
    indexes: Vec<&'a str>,
    has_query: bool,
}

impl<'a> Validator<'a> {
    #[deny(clippy::wildcard_enum_match_arm)]
    fn step(&mut self, step: &'a Step, position: usize) -> Result<()> {
        (self.sql)(step, &self.columns).map_err(anyhow::Error::msg)?;
        let all: Vec<String> = self.columns.iter().map(|column| column.name.clone()).collect();
        match step {
            Step::Create(create) => {
                ensure!(position == 0, "only the first step may be `create`");
                ensure!(create.columns.len() <= MAX_COLUMNS, "a table may have at most {MAX_COLUMNS} columns");
                ensure!(create.rows_per_fragment != Some(0), "`rows_per_fragment` must be at least 1");
                self.source(&all, &create.rows)
            }
            Step::Append(append) => self.source(&all, &append.rows),
            Step::Update(update) => {
                ensure!(!update.set.is_empty(), "`set` is empty");
                Ok(())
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
            Step::Delete(_) | Step::Optimize(_) | Step::Compact(_) | Step::SwapRoles {} => Ok(()),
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
            Step::Attempt { step, .. } | Step::Insist { step } => {
                ensure!(step.write_request().is_some(), "only a write can be attempted, or insisted on");
                self.step(step, position)
            }
            _ => bail!("nothing checks this step"),
        }
    }

    fn create_index(&mut self, create: &'a CreateIndex) -> Result<()> {
        let column_type = self.type_of(&create.column)?;
        if create.index_type == IndexType::Json {
            ensure!(create.path.is_some() && create.target.is_some(), "a json index needs `path` and `target`");
            ensure!(Holds::Documents.includes(column_type), "a json index needs a json column");
        } else if create.path.is_some() || create.target.is_some() || create.data_type.is_some() {
            bail!("only a json index has `path`, `target` or `data_type`");
        }
        self.indexes.push(&create.name);
        Ok(())
    }

    fn query(&mut self, QueryStep { query, expect, .. }: &QueryStep) -> Result<()> {
        if let Some(text_match) = &query.text_match {
            ensure!(
                DetailsType::Inverted.traits().holds.includes(self.type_of(&text_match.column)?),
                "`match` needs a utf8 column"
            );
        }
        if let Some(nearest) = &query.nearest {
            let fits = self.type_of(&nearest.column)?.cells() == Cells::Vector(nearest.vector.len());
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
        self.rows(names, rows)?;
        if let Some(twice) = names.iter().enumerate().find(|(position, name)| names[..*position].contains(name)) {
            bail!("the column `{}` is named twice", twice.1);
        }
        Ok(())
    }

    fn rows(&self, names: &[String], rows: &[Row]) -> Result<()> {
        ensure!((1..=MAX_COLUMNS).contains(&names.len()), "from 1 to {MAX_COLUMNS} columns are needed");
        let types: Vec<&ColumnType> = names.iter().map(|name| self.type_of(name)).collect::<Result<_>>()?;
        for (number, row) in (1..).zip(rows) {
            ensure!(row.len() == types.len(), "row {number} has {} cells for the columns {names:?}", row.len());
            for (cell, &column_type) in row.iter().zip(&types) {
                ensure!(
                    column_type.holds(cell),
                    "row {number}: {} is no {column_type} value",
                    clip(&cell.to_string(), 200)
                );
            }
        }
        Ok(())
    }

    fn type_of(&self, name: &str) -> Result<&ColumnType> {
        let column = self.columns.iter().find(|column| column.name == name);
        Ok(&column.with_context(|| format!("the table has no column `{name}`"))?.column_type)
    }

    fn index(&self, name: &str) -> Result<()> {
        ensure!(self.indexes.contains(&name), "no earlier step creates the index `{name}`");
        Ok(())
    }
}

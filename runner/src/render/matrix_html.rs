//! The matrix as one page that needs no other file and no script. A cell links to a panel, which CSS then shows.

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use harness::{
    matrix::{Change, Matrix, twin},
    record::{CaseResult, Outcome, Record},
    verdict::{Conformance, RuleGroup, Status, Tally, Verdict},
};

use super::matrix_terminal::cell_text;
use crate::{escape::printable, render::run};

/// A case shows under each of its rules, so a small result could make a huge page.
const MAX_DETAIL_BYTES: usize = 32 << 20;

#[derive(Template)]
#[template(path = "matrix.html")]
struct Page<'a> {
    notes: &'a [String],
    columns: Vec<Column>,
    rows: Vec<Row<'a>>,
}

struct Column {
    title: String,
    tally: Tally,
    verdict: String,
    conformance: Conformance,
    changes: Vec<(&'static str, usize)>,
}

struct Row<'a> {
    id: &'a str,
    title: String,
    weight: String,
    cells: Vec<Cell<'a>>,
}

struct Cell<'a> {
    column: String,
    /// Its CSS class.
    status: &'static str,
    text: String,
    tally: Tally,
    fixed: Vec<&'a str>,
    regressed: usize,
    /// The cases that did not pass, failures first.
    cases: Vec<Detail<'a>>,
    left_out: usize,
}

struct Detail<'a> {
    result: &'a CaseResult,
    /// Its outcome in each column.
    across: Vec<(String, Outcome)>,
    /// Each line of the explanation, with its CSS class.
    lines: Vec<(&'static str, String)>,
}

pub fn render(matrix: &Matrix) -> Result<String> {
    let comparisons = matrix.comparisons();
    let mut changes = BTreeMap::new();
    for comparison in &comparisons {
        let changed =
            comparison.pairs.iter().filter_map(|(old, new)| Some((new, Change::between(old.outcome, new.outcome)?)));
        changes.extend(changed.map(|(case, change)| ((comparison.after, case.id.as_str()), change)));
    }
    let column = |(position, record): (usize, &Record)| {
        let total =
            |wanted: Change| changes.iter().filter(|((at, _), change)| *at == position && **change == wanted).count();
        let shown = [Change::Fixed, Change::Regressed, Change::NowUnsupported, Change::StillFailing].into_iter();
        let shown = shown.filter(|&change| position > 0 && (change != Change::NowUnsupported || total(change) > 0));
        let verdict = Verdict::of(record, record.profile);
        Column {
            title: printable(&record.title()),
            tally: Tally::of(&record.cases),
            verdict: printable(&verdict.to_string()),
            conformance: verdict.conformance,
            changes: shown.map(|change| (change.label(), total(change))).collect(),
        }
    };
    let columns: Vec<Column> = matrix.columns.iter().enumerate().map(column).collect();
    let mut cells = Cells { matrix, changes, room: MAX_DETAIL_BYTES };
    let (groups, mut rows) = (matrix.rows(), Vec::new());
    for row in &groups {
        let Some(rule) = row.iter().flatten().next() else { continue };
        let cells = row.iter().enumerate().map(|(position, group)| cells.at(position, group.as_ref())).collect();
        rows.push(Row { id: rule.id, title: rule.title().to_owned(), weight: rule.weight(), cells });
    }
    Ok(Page { notes: &matrix.notes, rows, columns }.render()?)
}

struct Cells<'a> {
    matrix: &'a Matrix,
    /// By column and case id.
    changes: BTreeMap<(usize, &'a str), Change>,
    /// How many more bytes of details the page may show.
    room: usize,
}

impl<'a> Cells<'a> {
    fn at(&mut self, position: usize, group: Option<&RuleGroup<'a>>) -> Cell<'a> {
        let (all, tally) = group.map_or((&[][..], Tally::default()), |group| (&group.cases, group.tally()));
        let change_of = |case: &CaseResult| self.changes.get(&(position, case.id.as_str())).copied();
        let fixed =
            all.iter().filter(|case| change_of(case) == Some(Change::Fixed)).map(|case| case.id.as_str()).collect();
        let regressed = all.iter().filter(|case| change_of(case).is_some_and(Change::is_regression)).count();
        let mut shown: Vec<&CaseResult> = all.iter().copied().filter(|case| case.outcome != Outcome::Pass).collect();
        shown.sort_by_key(|case| case.outcome == Outcome::Unsupported);
        let cases: Vec<Detail> = shown.iter().map_while(|case| self.detail(case)).collect();
        Cell {
            column: printable(&self.matrix.columns[position].title()),
            status: match tally.status() {
                Status::Ok => "pass",
                Status::Partial => "partial",
                Status::Failed => "fail",
                Status::Error => "error",
                Status::Ungraded => "unsupported",
            },
            text: cell_text(group),
            tally,
            fixed,
            regressed,
            left_out: shown.len() - cases.len(),
            cases,
        }
    }

    fn detail(&mut self, result: &'a CaseResult) -> Option<Detail<'a>> {
        const MARKUP_BYTES: usize = 100;
        if self.room == 0 {
            return None;
        }
        let lines: Vec<_> = run::explanation(result, 3).into_iter().map(|line| (class_of(&line), line)).collect();
        let in_column = |column: &Record| Some((printable(&column.title()), twin(column, result)?.outcome));
        let across: Vec<_> = self.matrix.columns.iter().filter_map(in_column).collect();
        let texts = lines.iter().map(|line| &line.1).chain(&result.history).chain(across.iter().map(|it| &it.0));
        self.room = self.room.saturating_sub(texts.chain([&result.id]).map(|text| text.len() + MARKUP_BYTES).sum());
        (self.room > 0).then_some(Detail { result, across, lines })
    }
}

fn class_of(line: &str) -> &'static str {
    match line.chars().next() {
        Some('-') => "del",
        Some('+') => "ins",
        _ => "",
    }
}

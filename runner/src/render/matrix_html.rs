//! The matrix as one page that needs no other file and no script. A cell links to a panel, which CSS then shows.

use anyhow::Result;
use askama::Template;
use harness::{
    matrix::{Change, Matrix, changed},
    record::{CaseResult, Outcome},
    verdict::{RuleGroup, Tally, Verdict},
};

use super::matrix_terminal::cell_text;
use crate::{escape::printable, render::run};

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
    verdict: Verdict,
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
    outcome: Outcome,
    text: String,
    tally: Tally,
    fixed: Vec<&'a str>,
    regressed: usize,
    /// The cases that did not pass, failures first.
    cases: Vec<Detail<'a>>,
}

struct Detail<'a> {
    result: &'a CaseResult,
    /// Its outcome in each column.
    across: Vec<(String, Outcome)>,
    /// Each line of the explanation, with its CSS class.
    lines: Vec<(&'static str, String)>,
}

pub fn render(matrix: &Matrix) -> Result<String> {
    let column = |(position, record): (usize, &harness::record::Record)| {
        let previous = position.checked_sub(1).map(|previous| &matrix.columns[previous]);
        let change = |change: Change| Some((change.label(), changed(previous?, record, change).len()));
        Column {
            title: printable(&record.title()),
            tally: Tally::of(&record.cases),
            verdict: matrix.verdicts[position].clone(),
            changes: [Change::Fixed, Change::Regressed, Change::StillFailing].into_iter().filter_map(change).collect(),
        }
    };
    let columns: Vec<Column> = matrix.columns.iter().enumerate().map(column).collect();
    let rows = matrix.rows();
    let rows = rows.iter().map(|groups| Row {
        id: groups[0].id,
        title: groups[0].title().to_owned(),
        weight: groups[0].weight(),
        cells: (0..groups.len()).map(|position| cell(groups, position, &columns)).collect(),
    });
    Ok(Page { notes: &matrix.notes, rows: rows.collect(), columns }.render()?)
}

fn cell<'a>(groups: &[RuleGroup<'a>], position: usize, columns: &[Column]) -> Cell<'a> {
    let group = &groups[position];
    let with_change = |change| {
        let previous = position.checked_sub(1).map_or(&[][..], |previous| &groups[previous].cases);
        let pairs = previous.iter().zip(&group.cases);
        pairs
            .filter(move |(old, new)| Change::between(old.outcome, new.outcome) == Some(change))
            .map(|(_, new)| new.id.as_str())
    };
    let detail = |(number, &result): (usize, &&'a CaseResult)| Detail {
        result,
        across: columns
            .iter()
            .zip(groups)
            .map(|(column, group)| (column.title.clone(), group.cases[number].outcome))
            .collect(),
        lines: run::explanation(result, 3).into_iter().map(|line| (class_of(&line), line)).collect(),
    };
    let mut cases: Vec<Detail> =
        group.cases.iter().enumerate().filter(|(_, case)| case.outcome != Outcome::Pass).map(detail).collect();
    cases.sort_by_key(|detail| detail.result.outcome == Outcome::Unsupported);
    Cell {
        column: columns[position].title.clone(),
        outcome: group.tally().outcome(),
        text: cell_text(group.tally()),
        tally: group.tally(),
        fixed: with_change(Change::Fixed).collect(),
        regressed: with_change(Change::Regressed).count(),
        cases,
    }
}

fn class_of(line: &str) -> &'static str {
    match line.chars().next() {
        Some('-') => "del",
        Some('+') => "ins",
        _ => "",
    }
}

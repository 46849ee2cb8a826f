//! The matrix as one page that needs no other file and no script. A cell links to a panel, which CSS then shows.
//! Radio buttons choose between the view of the faults and that of the rules.

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use catalogue::Catalogue;
use catalogue::results;
use conformance_spec::wording::count;
use harness::{
    matrix::{Change, Matrix, twin},
    record::{CaseResult, Outcome, Record},
    verdict::{Conformance, RuleGroup, Status, Tally, Verdict},
};

use super::matrix_terminal::cell_text;
use crate::{
    escape::printable,
    render::{faults as fault_text, run},
};

/// A case shows under each of its rules, so a small result could make a huge page.
const MAX_DETAIL_BYTES: usize = 32 << 20;
/// The view of the rules has them all.
const CASES_OF_A_FAULT: usize = 10;

#[derive(Template)]
#[template(path = "matrix.html")]
struct Page<'a> {
    notes: &'a [String],
    columns: Vec<Column>,
    views: [View<'a>; 2],
}

struct View<'a> {
    /// In the ids of its elements.
    name: &'static str,
    heading: &'static str,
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
    /// What a panel says of the row, as labels and texts.
    about: Vec<(&'static str, String)>,
    cells: Vec<Cell<'a>>,
}

struct Cell<'a> {
    column: String,
    /// Its CSS class.
    status: &'static str,
    text: String,
    summary: String,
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
    let by_fault = View { name: "faults", heading: "Fault", rows: cells.fault_rows()? };
    let (groups, mut rows) = (matrix.rows(), Vec::new());
    for row in &groups {
        let Some(rule) = row.iter().flatten().next() else { continue };
        let cells = row.iter().enumerate().map(|(position, group)| cells.at(position, group.as_ref())).collect();
        rows.push(Row { id: rule.id, title: rule.title().to_owned(), weight: rule.weight(), about: Vec::new(), cells });
    }
    let views = [by_fault, View { name: "rules", heading: "Rule", rows }];
    Ok(Page { notes: &matrix.notes, views, columns }.render()?)
}

struct Cells<'a> {
    matrix: &'a Matrix,
    /// By column and case id.
    changes: BTreeMap<(usize, &'a str), Change>,
    /// How many more bytes of details the page may show.
    room: usize,
}

impl<'a> Cells<'a> {
    /// The unexplained failures, and then each fault that some column met.
    fn fault_rows(&mut self) -> Result<Vec<Row<'a>>> {
        let (columns, catalogue, mut rows) = (&self.matrix.columns, Catalogue::built_in()?, Vec::new());
        let unexplained: Vec<_> = columns.iter().map(results::unexplained).collect();
        if unexplained.iter().any(|cases| !cases.is_empty()) {
            let cell =
                |(position, cases): (usize, Vec<_>)| self.of_failures(position, &cases, ("pass", "none"), usize::MAX);
            let cells = unexplained.into_iter().enumerate().map(cell).collect();
            let title = "Failures that no known fault accounts for.".to_owned();
            rows.push(Row { id: "Unexplained", title, weight: String::new(), about: Vec::new(), cells });
        }
        let met: Vec<_> = columns.iter().map(results::met).collect();
        for fault in catalogue.faults.iter().filter(|&fault| met.iter().flatten().any(|(it, _)| it.id == fault.id)) {
            let mut cell = |(position, column): (usize, &Record)| {
                let failed = met[position].iter().find(|(it, _)| it.id == fault.id).map_or(&[][..], |(_, cases)| cases);
                let cases = results::cases_of(fault, column, &catalogue.releases);
                let is_unexplained = |case: &&CaseResult| case.outcome == Outcome::Fail && case.fault.is_none();
                let otherwise = if cases.iter().any(is_unexplained) {
                    ("partial", "fails otherwise")
                } else if cases.iter().any(|case| results::speaks_against(fault, case, column, catalogue)) {
                    ("pass", "not seen")
                } else {
                    ("unsupported", "not checked")
                };
                self.of_failures(position, failed, otherwise, CASES_OF_A_FAULT)
            };
            let cells = columns.iter().enumerate().map(&mut cell).collect();
            let mut about = vec![
                ("Workaround", fault.workaround.clone()),
                ("Needs", fault_text::needs(fault)),
                ("Cause", fault_text::cause(fault).to_owned()),
                ("After an upgrade", fault_text::after_an_upgrade(fault).to_owned()),
                ("Releases", fault_text::releases(fault, catalogue)),
            ];
            about.extend(fault.link.clone().map(|link| ("Upstream", link)));
            rows.push(Row { id: &fault.id, title: fault.title.clone(), weight: fault_text::kind(fault), about, cells });
        }
        Ok(rows)
    }

    /// `otherwise` is the CSS class and the text of a cell with no failure.
    fn of_failures(
        &mut self,
        position: usize,
        failed: &[&'a CaseResult],
        otherwise: (&'static str, &str),
        most: usize,
    ) -> Cell<'a> {
        let cases: Vec<Detail> = failed.iter().take(most).map_while(|case| self.detail(case)).collect();
        let (status, text) = match failed.len() {
            0 => (otherwise.0, otherwise.1.to_owned()),
            n => ("fail", count(n, "case")),
        };
        let column = printable(&self.matrix.columns[position].title());
        let (summary, left_out) = (text.clone(), failed.len() - cases.len());
        Cell { column, status, text, summary, fixed: Vec::new(), regressed: 0, left_out, cases }
    }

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
            summary: tally.to_string(),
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

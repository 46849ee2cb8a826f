//! The matrix for a terminal.

use std::collections::BTreeMap;

use conformance_spec::wording::count;
use harness::{
    matrix::{Change, Matrix, changed},
    record::{CaseResult, Outcome},
    verdict::Tally,
};

use crate::{
    escape::printable,
    render::style::{BAD, BOLD, DIM, GOOD, WARN, id_list, paint},
};

/// What a cell says of its cases.
pub fn cell_text(tally: Tally) -> String {
    match tally.outcome() {
        Outcome::Pass => "ok".to_owned(),
        Outcome::Fail => format!("{} of {} fail", tally.failed, tally.graded()),
        Outcome::Error => format!("{} broken", tally.errors),
        Outcome::Unsupported => "n/a".to_owned(),
    }
}

/// With `all`, every changed case is named. Otherwise the cells of a grid are counted by family.
pub fn render(matrix: &Matrix, all: bool) -> String {
    let mut out = table(matrix);
    for pair in matrix.columns.windows(2) {
        out += &format!("\n{}\n", paint(BOLD, printable(&format!("From {} to {}", pair[0].title(), pair[1].title()))));
        for change in Change::ALL {
            let cases = changed(&pair[0], &pair[1], change);
            if cases.is_empty() && !matches!(change, Change::Regressed | Change::Fixed | Change::StillFailing) {
                continue;
            }
            let style = if change == Change::Fixed { GOOD } else { WARN };
            out += &format!("{}\n", paint(style, format!("{}: {}", change.label(), count(cases.len(), "case"))));
            let names = if all { cases.iter().map(|case| case.id.clone()).collect() } else { families(&cases) };
            let is_news = matches!(change, Change::Regressed | Change::Fixed);
            out += &id_list(&names.iter().map(String::as_str).collect::<Vec<_>>(), all || is_news);
        }
    }
    out += "\n";
    for (column, verdict) in matrix.columns.iter().zip(&matrix.verdicts) {
        out +=
            &printable(&format!("{} ({}): {}; {verdict}\n", column.title(), column.profile, Tally::of(&column.cases)));
    }
    out.extend(matrix.notes.iter().map(|note| format!("{}\n", paint(WARN, printable(note)))));
    out
}

fn table(matrix: &Matrix) -> String {
    let titles: Vec<String> = matrix.columns.iter().map(|column| printable(&column.title())).collect();
    let width = titles.iter().map(|title| title.chars().count()).fold(15, usize::max);
    let heads: String = titles.iter().map(|title| format!("  {title:width$}")).collect();
    let mut out = format!("{}\n", paint(BOLD, format!("{:9}{heads}", "Rule")));
    for row in matrix.rows() {
        out += &format!("{:9}", printable(row[0].id));
        for group in &row {
            let style = match group.tally().outcome() {
                Outcome::Pass => GOOD,
                Outcome::Unsupported => DIM,
                Outcome::Fail | Outcome::Error => BAD,
            };
            out += &format!("  {}", paint(style, format!("{:width$}", cell_text(group.tally()))));
        }
        out += &format!("  {}\n", row[0].title());
    }
    out
}

/// Ids that agree in their first three parts become one line, which works as a filter.
fn families(cases: &[&CaseResult]) -> Vec<String> {
    let mut families = BTreeMap::<&str, Vec<&str>>::new();
    for case in cases {
        let end = case.id.match_indices('/').nth(2).map_or(case.id.len(), |(slash, _)| slash + 1);
        families.entry(&case.id[..end]).or_default().push(&case.id);
    }
    let line = |(family, ids): (&str, Vec<&str>)| match ids.as_slice() {
        [only] => (*only).to_owned(),
        _ => format!("{family} ({})", count(ids.len(), "case")),
    };
    families.into_iter().map(line).collect()
}

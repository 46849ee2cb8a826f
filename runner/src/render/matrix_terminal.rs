//! The matrix for a terminal.

use std::collections::BTreeMap;

use catalogue::Fault;
use catalogue::results;
use conformance_spec::wording::count;
use harness::{
    matrix::{Change, Comparison, Matrix},
    record::{CaseResult, Outcome},
    verdict::{RuleGroup, Status, Tally, Verdict},
};

use crate::{
    escape::{on_one_line, printable},
    render::{
        faults::kind,
        style::{BAD, BOLD, DIM, GOOD, WARN, columns, id_list, paint},
    },
};

/// What a cell says of its cases.
pub fn cell_text(group: Option<&RuleGroup>) -> String {
    let Some(tally) = group.map(RuleGroup::tally) else { return "not run".to_owned() };
    match tally.status() {
        Status::Ok => "ok".to_owned(),
        Status::Partial => format!("partial {} of {}", tally.passed, tally.total()),
        Status::Failed if tally.graded() < tally.total() => {
            format!("{} of {} graded fail", tally.failed, tally.graded())
        }
        Status::Failed => format!("{} of {} fail", tally.failed, tally.total()),
        Status::Error => format!("{} in error", tally.errors),
        Status::Ungraded => "n/a".to_owned(),
    }
}

/// With `all`, every changed case is named. Otherwise the cells of a grid are counted by family.
pub fn render(matrix: &Matrix, all: bool) -> String {
    let mut out = table(matrix);
    for comparison in matrix.comparisons() {
        let [before, after] = [comparison.before, comparison.after].map(|position| matrix.columns[position].title());
        let which =
            if comparison.after - comparison.before > 1 { ", on the cases that the results between lack" } else { "" };
        out += &format!("\n{}\n", paint(BOLD, on_one_line(&format!("From {before} to {after}{which}"))));
        out += &fault_changes(&comparison);
        for change in Change::ALL {
            let cases = comparison.changed(change);
            if cases.is_empty() && !matches!(change, Change::Regressed | Change::Fixed | Change::StillFailing) {
                continue;
            }
            let style = if change == Change::Fixed { GOOD } else { WARN };
            out += &format!("{}\n", paint(style, format!("{}: {}", change.label(), count(cases.len(), "case"))));
            let names = if all { cases.iter().map(|case| case.id.clone()).collect() } else { families(&cases) };
            let is_news = change.is_regression() || change == Change::Fixed;
            out += &id_list(&names.iter().map(String::as_str).collect::<Vec<_>>(), all || is_news);
        }
    }
    out += "\n";
    for column in &matrix.columns {
        let (tally, verdict) = (Tally::of(&column.cases), Verdict::of(column, column.profile));
        out += &(on_one_line(&format!("{} ({}): {tally}; {verdict}", column.title(), column.profile)) + "\n");
    }
    out.extend(matrix.notes.iter().map(|note| format!("{}\n", paint(WARN, printable(note)))));
    out
}

/// A fault counts as gone only if a case that showed it now passes, and none shows it.
fn fault_changes(comparison: &Comparison) -> String {
    let (mut gone, mut arrived) = (BTreeMap::new(), BTreeMap::new());
    let note = |changes: &mut BTreeMap<_, &Fault>, failed: &CaseResult, other: &CaseResult| {
        let fault = results::find(failed.fault.as_ref()).filter(|_| other.outcome == Outcome::Pass);
        changes.extend(fault.map(|fault| ((fault.kind, &fault.id), fault)));
    };
    for (old, new) in &comparison.pairs {
        note(&mut gone, old, new);
        note(&mut arrived, new, old);
    }
    for (old, new) in &comparison.pairs {
        gone.retain(|(_, id), _| new.fault.as_ref() != Some(id));
        arrived.retain(|(_, id), _| old.fault.as_ref() != Some(id));
    }
    let section = |label: &str, style, changes: BTreeMap<_, &Fault>| {
        let line = |fault: &&Fault| format!("  [{}] {}: {}\n", kind(fault), fault.id, fault.title);
        let heading = paint(style, format!("{label}: {}", count(changes.len(), "known fault")));
        if changes.is_empty() {
            String::new()
        } else {
            format!("{heading}\n{}", changes.values().map(line).collect::<String>())
        }
    };
    section("arrived", WARN, arrived) + &section("gone", GOOD, gone)
}

fn table(matrix: &Matrix) -> String {
    let heads: String = matrix.columns.iter().map(|column| format!("\t{}", printable(&column.title()))).collect();
    let mut out = format!("{}\t\n", paint(BOLD, format!("Rule{heads}")));
    for row in matrix.rows() {
        let Some(rule) = row.iter().flatten().next() else { continue };
        out += &on_one_line(rule.id);
        for group in &row {
            let style = match group.as_ref().map_or(Status::Ungraded, |group| group.tally().status()) {
                Status::Ok => GOOD,
                Status::Partial => WARN,
                Status::Ungraded => DIM,
                Status::Failed | Status::Error => BAD,
            };
            out += &format!("\t{}", paint(style, cell_text(group.as_ref())));
        }
        out += &format!("\t{}\n", rule.title());
    }
    columns(&out)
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

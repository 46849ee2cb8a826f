//! A review, for a terminal and for a pull request.

use conformance_spec::wording::{clip, count};
use review::{Change, Review, Severity};

use crate::{
    escape::{self, fenced, printable},
    render::style::{BAD, BOLD, DIM, GOOD, WARN, indented, paint},
};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 55_000;
const EVIDENCE_LINES: usize = 12;
const EVIDENCE_WIDTH: usize = 300;

/// The worst comes last, where it stays on the screen.
pub fn terminal(review: &Review, all: bool) -> String {
    let style = |severity| match severity {
        Severity::Compatible => GOOD,
        Severity::Risky => WARN,
        Severity::Breaking => BAD,
    };
    let mut out = format!("{}\n", paint(BOLD, printable(&format!("Review of {}", review.title))));
    out.extend(review.scope.iter().map(|line| printable(line) + "\n"));
    for change in Severity::WORST_FIRST.into_iter().rev().flat_map(|severity| of_severity(review, severity)) {
        let label = paint(style(change.severity).bold(), format!("{}:", change.severity.name()));
        let place = change.place.as_ref().map_or(String::new(), |place| paint(DIM, printable(&format!("  {place}"))));
        out += &format!("\n{label} {}{place}\n  {}\n", printable(&change.subject), printable(&change.reason));
        out += &indented(&evidence(change, all));
    }
    format!("{out}\n{}\n", paint(review.worst().map_or(GOOD, style).bold(), tally(review)))
}

/// The worst comes first, so that only the least is cut from a long report.
pub fn markdown(review: &Review, all: bool) -> String {
    let mut out = format!("## Format review: {}\n\n**{}**\n\n", escape::markdown(&review.title), tally(review));
    out.extend(review.scope.iter().map(|line| escape::markdown(line) + "\n"));
    let mut left_out = 0;
    for severity in Severity::WORST_FIRST {
        let changes: Vec<_> = of_severity(review, severity).collect();
        if !changes.is_empty() {
            out += &format!("\n### {}\n\n", count(changes.len(), &format!("{} change", severity.name())));
        }
        for item in changes.into_iter().map(|change| list_item(change, all)) {
            if all || (left_out == 0 && out.len() + item.len() <= MAX_MARKDOWN_BYTES) {
                out += &item;
            } else {
                left_out += 1;
            }
        }
    }
    match left_out {
        0 => out,
        _ => format!("{out}\nLeft out for length: {}. `--all` shows them.\n", count(left_out, "change")),
    }
}

fn list_item(change: &Change, all: bool) -> String {
    let place = change.place.as_ref().map_or(String::new(), |place| format!(" ({})", escape::markdown(place)));
    let mut item =
        format!("- **{}**{place}: {}\n", escape::markdown(change.subject.trim()), escape::markdown(&change.reason));
    if !change.evidence.is_empty() {
        item.extend(fenced("diff", &evidence(change, all).join("\n")).lines().map(|line| format!("  {line}\n")));
    }
    item
}

fn of_severity(review: &Review, severity: Severity) -> impl Iterator<Item = &Change> {
    review.changes.iter().filter(move |change| change.severity == severity)
}

fn evidence(change: &Change, all: bool) -> Vec<String> {
    let (most, width) = if all { (usize::MAX, usize::MAX) } else { (EVIDENCE_LINES, EVIDENCE_WIDTH) };
    let mut lines: Vec<String> = change.evidence.iter().take(most).map(|line| printable(&clip(line, width))).collect();
    if change.evidence.len() > most {
        lines.push(format!("and {}; --all shows them", count(change.evidence.len() - most, "more line")));
    }
    lines
}

fn tally(review: &Review) -> String {
    if review.changes.is_empty() {
        return "No changes.".to_owned();
    }
    let part = |severity: Severity| format!("{} {}", of_severity(review, severity).count(), severity.name());
    Severity::WORST_FIRST.map(part).join(", ") + "."
}

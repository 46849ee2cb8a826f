//! A review, for a terminal and for a pull request. Both have the worst first.

use std::path::Path;

use conformance_spec::wording::{clip, count};
use review::{CROSSINGS, Change, Fate, Layer, Review, Severity};

use crate::{
    escape::{self, fenced, on_one_line},
    render::style::{BAD, BOLD, DIM, GOOD, WARN, columns, indented, paint},
};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_MARKDOWN_BYTES: usize = 55_000;
const EVIDENCE_LINES: usize = 12;
const EVIDENCE_WIDTH: usize = 300;
const TOUCHED_SHOWN: usize = 3;

/// Each with its heading. A comment is in none.
fn sections(review: &Review) -> Vec<(&'static str, Vec<&Change>)> {
    let section = |change: &Change| match (change.severity, change.layer) {
        (Severity::Breaking, _) => 0,
        (_, Layer::Index) => 1,
        (_, Layer::Other) => 2,
    };
    let of = |number| Vec::from_iter(sorted(review, false).into_iter().filter(|it| section(it) == number));
    let all = ["Breaking changes", "Other changes of the index layer", "Changes outside the index layer"].into_iter();
    all.enumerate().map(|(number, heading)| (heading, of(number))).filter(|(_, it)| !it.is_empty()).collect()
}

fn sorted(review: &Review, are_comments: bool) -> Vec<&Change> {
    let mut changes = Vec::from_iter(review.changes.iter().filter(|it| it.is_comment == are_comments));
    changes.sort_by_key(|it| (std::cmp::Reverse(it.severity), it.layer));
    changes
}

pub fn terminal(review: &Review, all: bool) -> String {
    let style = |severity| match severity {
        Severity::Compatible => GOOD,
        Severity::Risky => WARN,
        Severity::Breaking => BAD,
    };
    let item = |change: &Change| {
        let label = paint(style(change.severity).bold(), format!("{}:", change.severity.name()));
        let place = change.place.as_ref().map_or(String::new(), |place| paint(DIM, on_one_line(&format!("  {place}"))));
        let lines = evidence(change, all).into_iter().chain(touched(change, all).map(|line| on_one_line(&line)));
        let (subject, reason) = (on_one_line(&change.subject), on_one_line(&change.reason));
        format!("\n{label} {subject}{place}\n  {reason}\n{}", indented(&Vec::from_iter(lines)))
    };
    let mut out = format!("{}\n", paint(BOLD, on_one_line(&format!("Review of {}", review.title))));
    out.extend(review.scope.iter().map(|line| on_one_line(line) + "\n"));
    out.extend(sections(review).into_iter().flat_map(|(_, changes)| changes).map(item));
    let comments = sorted(review, true);
    if all {
        out.extend(comments.into_iter().map(item));
    } else if !comments.is_empty() {
        out += &format!("\n{}; --all shows them\n", about_comments(&comments));
    }
    if !review.fates.is_empty() {
        let cell = |fate: &Fate| if *fate >= Fate::Refuses { paint(BAD, fate) } else { fate.to_string() };
        let row = |it: &review::FateRow| format!("{}\t{}\n", it.fates.each_ref().map(cell).join("\t"), it.indexes);
        let rows: String = review.fates.iter().map(row).collect();
        out += &format!("\n{}", columns(&format!("{}\tIndexes\n{rows}", CROSSINGS.join("\t"))));
    }
    format!("{out}\n{}\n", paint(review.worst().map_or(GOOD, style).bold(), tally(review)))
}

/// Only the least is cut from a long report.
pub fn markdown(review: &Review, all: bool) -> String {
    let text = |line: &str| escape::markdown(&without_roots(review, line));
    let mut out = format!("## Format review: {}\n\n**{}**\n\n", text(&review.title), tally(review));
    out.extend(review.scope.iter().map(|line| text(line) + "\n"));
    if !review.fates.is_empty() {
        out += &format!("\n| Indexes | {} |\n|---|---|---|---|---|\n", CROSSINGS.join(" | "));
        let cell = |fate: &Fate| if *fate >= Fate::Refuses { format!("**{fate}**") } else { fate.to_string() };
        let row = |it: &review::FateRow| {
            format!("| {} | {} |\n", text(&it.indexes), it.fates.each_ref().map(cell).join(" | "))
        };
        out.extend(review.fates.iter().map(row));
    }
    let mut left_out = 0;
    let mut list = |out: &mut String, changes: Vec<&Change>| {
        for item in changes.into_iter().map(|change| list_item(review, change, all)) {
            let fits = all || (left_out == 0 && out.len() + item.len() <= MAX_MARKDOWN_BYTES);
            if fits { *out += &item } else { left_out += 1 }
        }
    };
    for (heading, changes) in sections(review) {
        out += &format!("\n### {heading}\n\n");
        list(&mut out, changes);
    }
    let comments = sorted(review, true);
    if !comments.is_empty() {
        out += &format!("\n<details>\n<summary>{}</summary>\n\n", about_comments(&comments));
        list(&mut out, comments);
        out += "\n</details>\n";
    }
    match left_out {
        0 => out,
        _ => format!("{out}\nLeft out for length: {}. `--all` shows them.\n", count(left_out, "change")),
    }
}

/// Others read the report, and have not the folders that it was made in.
fn without_roots(review: &Review, line: &str) -> String {
    let named = review.roots.iter().zip(["old", "new"]).filter_map(|(root, name)| Some((root.as_ref()?, name)));
    let mut outside = Vec::from_iter(named.filter(|(root, _)| Path::new(root).has_root() || root.starts_with("..")));
    // One may be the start of the other.
    outside.sort_by_key(|(root, _)| std::cmp::Reverse(root.len()));
    outside.into_iter().fold(line.to_owned(), |line, (root, name)| line.replace(root.trim_end_matches('/'), name))
}

fn list_item(review: &Review, change: &Change, all: bool) -> String {
    let from_root = |place: &String| {
        let inside = review.roots.iter().flatten().filter_map(|root| Path::new(place).strip_prefix(root).ok());
        inside.min_by_key(|it| it.as_os_str().len()).map_or(place.clone(), |it| it.display().to_string())
    };
    let place = change.place.as_ref().map_or(String::new(), |it| format!(" ({})", escape::markdown(&from_root(it))));
    let (subject, reason) = (escape::markdown(change.subject.trim()), escape::markdown(&change.reason));
    let mut item = format!("- {}: **{subject}**{place}: {reason}.", change.severity.name());
    item += &touched(change, all).map_or("\n".to_owned(), |line| format!(" It {}.\n", escape::markdown(&line)));
    if !change.evidence.is_empty() {
        item.extend(fenced("diff", &evidence(change, all).join("\n")).lines().map(|line| format!("  {line}\n")));
    }
    item
}

fn evidence(change: &Change, all: bool) -> Vec<String> {
    let (most, width) = if all { (usize::MAX, usize::MAX) } else { (EVIDENCE_LINES, EVIDENCE_WIDTH) };
    let mut lines: Vec<String> =
        change.evidence.iter().take(most).map(|line| on_one_line(&clip(line, width))).collect();
    if change.evidence.len() > most {
        lines.push(format!("and {}; --all shows them", count(change.evidence.len() - most, "more line")));
    }
    lines
}

fn touched(change: &Change, all: bool) -> Option<String> {
    let (rules, cases) = (Vec::from_iter(change.touched.rules.iter().map(String::as_str)), &change.touched.cases);
    let cases = match cases.len() {
        0 => "no case".to_owned(),
        length if all || length <= TOUCHED_SHOWN => cases.join(", "),
        length => format!("{}, such as {}", count(length, "case"), cases[length / 2]),
    };
    match (rules.is_empty(), change.touched.cases.is_empty()) {
        (true, true) => (change.layer == Layer::Index && !change.is_comment)
            .then(|| "is in the bytes of no case, and no rule names it".to_owned()),
        (true, false) => Some(format!("touches {cases}")),
        (false, _) => Some(format!("touches {}, and {cases}", rules.join(", "))),
    }
}

fn about_comments(comments: &[&Change]) -> String {
    let of_indexes = comments.iter().filter(|it| it.layer == Layer::Index).count();
    format!("{}, {of_indexes} in the index layer", count(comments.len(), "changed comment"))
}

fn tally(review: &Review) -> String {
    if review.changes.is_empty() {
        return "No changes.".to_owned();
    }
    let (changes, comments) = (sorted(review, false), sorted(review, true).len());
    let part = |severity: Severity| {
        format!("{} {}", changes.iter().filter(|it| it.severity == severity).count(), severity.name())
    };
    let rest = if comments == 0 { String::new() } else { format!(", and {}", count(comments, "changed comment")) };
    format!("{}{rest}.", Severity::WORST_FIRST.map(part).join(", "))
}

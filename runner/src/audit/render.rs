//! An audit's report, for a terminal.

use roaring::RoaringBitmap;

use super::finding::{Finding, Severity, TableReport, Verdict};
use crate::{
    report::terminal::{BAD, BOLD, DIM, GOOD, WARN, paint},
    text::{count, printable},
};

const RANGES_IN_A_LIST: usize = 6;

/// Unbroken runs of ids, each with its first and last.
pub fn runs(ids: &RoaringBitmap) -> impl Iterator<Item = [u32; 2]> {
    let mut ids = ids.iter();
    std::iter::from_fn(move || ids.next_range().map(|run| [*run.start(), *run.end()]))
}

/// Such as `0-3, 7`. A long list is cut.
pub fn id_ranges(runs: impl IntoIterator<Item = [u32; 2]>) -> String {
    let text = |[first, last]: [u32; 2]| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let mut parts: Vec<_> = runs.into_iter().take(RANGES_IN_A_LIST + 1).map(text).collect();
    if let Some(beyond) = parts.get_mut(RANGES_IN_A_LIST) {
        "…".clone_into(beyond);
    }
    if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
}

pub fn fragment_list(ids: &RoaringBitmap) -> String {
    format!("fragment{} {}", if ids.len() == 1 { "" } else { "s" }, id_ranges(runs(ids)))
}

/// A table's names are a stranger's text. They must not start a line that looks like the report's own.
pub fn on_one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

pub fn indexes(number: usize) -> String {
    if number == 1 { "1 index".to_owned() } else { format!("{number} indexes") }
}

pub fn table(report: &TableReport) -> String {
    let mut facts: Vec<_> =
        report.version.iter().map(|version| format!("version {version}, {}", indexes(report.indexes))).collect();
    facts.extend(report.queries.map(|queries| format!("{} checked", count(queries, "answer"))));
    let facts: String = facts.iter().map(|fact| format!(", {fact}")).collect();
    let heading = format!("{}: {}{facts}\n", paint(BOLD, on_one_line(&report.table)), verdict(report.verdict));
    heading + &report.findings.iter().map(finding).collect::<String>()
}

fn verdict(verdict: Verdict) -> String {
    match verdict {
        Verdict::Unreadable => paint(BAD.bold(), "could not be audited"),
        Verdict::Unsafe => paint(BAD.bold(), "unsafe"),
        Verdict::Suspect => paint(WARN, "suspect"),
        Verdict::NotFullyChecked => paint(WARN, "not fully checked"),
        Verdict::Clean => paint(GOOD, "clean"),
    }
}

fn finding(finding: &Finding) -> String {
    let severity = match finding.severity {
        Severity::Error => paint(BAD.bold(), "error"),
        Severity::Warning => paint(WARN, "warning"),
        Severity::Note => paint(DIM, "note"),
    };
    let index = finding.index.as_ref().map_or(String::new(), |index| format!(" in index `{}`", on_one_line(index)));
    let mut out =
        format!("  {severity} {} {}{index}\n    {}\n", finding.rule, finding.check, on_one_line(&finding.message));
    if !finding.examples.is_empty() {
        let ids: Vec<_> = finding.examples.iter().map(|row| row.row_id.to_string()).collect();
        out += &format!("    such as: _rowid {}\n", ids.join(", "));
    }
    out + &format!("    affects: {}\n    remedy:  {}\n", finding.releases, on_one_line(&finding.remedy))
}

pub fn summary(reports: &[TableReport]) -> String {
    let mut verdicts: Vec<Verdict> = reports.iter().map(|report| report.verdict).collect();
    verdicts.sort();
    let parts: Vec<_> =
        verdicts.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), verdict(same[0]))).collect();
    format!("\n{}: {}\n", count(reports.len(), "table"), parts.join(", "))
}

//! An audit's report, in each form.

pub mod junit;
pub mod markdown;
pub mod terminal;

use audit::{
    finding::{Finding, TableReport, Verdict},
    remedy::Step,
};
use conformance_spec::wording::count;
use serde_json::{Value, json};

use crate::python::remedy;

pub fn indexes(number: usize) -> String {
    if number == 1 { "1 index".to_owned() } else { format!("{number} indexes") }
}

/// What was looked at, each part with a comma in front.
fn extent(report: &TableReport) -> String {
    let version = report.version.map(|version| format!("version {version}, {}", indexes(report.indexes)));
    let verified = report.verified.map(|it| {
        let entries = if it.entries == 1 { "entry" } else { "entries" };
        format!("{} verified ({} {entries} against {})", it.indexes, it.entries, count(it.rows as usize, "row"))
    });
    let queries = report.queries.map(|queries| format!("{} checked", count(queries, "answer")));
    [version, report.has_no_data.then(|| "no folder `data`".to_owned()), verified, queries]
        .into_iter()
        .flatten()
        .map(|fact| format!(", {fact}"))
        .collect()
}

/// How many tables have each verdict, from the worst.
fn tally(reports: &[TableReport], show: impl Fn(Verdict) -> String) -> String {
    let mut verdicts: Vec<Verdict> = reports.iter().map(|report| report.verdict).collect();
    verdicts.sort();
    let parts: Vec<_> =
        verdicts.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), show(same[0]))).collect();
    let accepted = reports.iter().flat_map(|report| &report.findings).filter(|it| it.accepted.is_some()).count();
    let accepted =
        if accepted == 0 { String::new() } else { format!("; the baseline accepts {}", count(accepted, "finding")) };
    format!(
        "{}{}{}{accepted}",
        count(reports.len(), "table"),
        if parts.is_empty() { "" } else { ": " },
        parts.join(", ")
    )
}

fn first_step(finding: &Finding) -> Option<&Step> {
    finding.remedy.as_ref()?.steps.first()
}

fn remedy_line(finding: &Finding) -> String {
    finding.remedy.as_ref().map(remedy::line).unwrap_or_default()
}

/// What follows a finding's message, by label. Some lines may hold any text.
fn particulars(finding: &Finding) -> Vec<(&'static str, String)> {
    let ids: Vec<_> = finding.examples.iter().map(|row| row.row_id.to_string()).collect();
    let lines = [
        ("such as", (!ids.is_empty()).then(|| format!("_rowid {}", ids.join(", ")))),
        ("affects", Some(finding.releases.to_string())),
        ("fault", finding.fault.clone()),
        ("remedy", Some(remedy_line(finding)).filter(|line| !line.is_empty())),
        ("lancedb", first_step(finding).and_then(remedy::lancedb_line)),
        ("accepted", finding.accepted.clone()),
    ];
    lines.into_iter().filter_map(|(label, line)| Some((label, line?))).collect()
}

pub fn finding_json(finding: &Finding) -> Value {
    let mut fields = json!(finding);
    fields["remedy"] = remedy_line(finding).into();
    if let Some(step) = first_step(finding) {
        fields["remedy_lancedb"] = remedy::lancedb_line(step).into();
        fields["remedy_release"] = step.release.into();
        fields["remedy_when"] = json!(step.when);
    }
    fields
}

pub fn json(reports: &[TableReport]) -> Value {
    let findings: Vec<Value> = reports.iter().flat_map(|report| &report.findings).map(finding_json).collect();
    json!({ "format": 1, "findings": findings, "tables": reports })
}

//! An audit's report, in each form.

pub mod junit;
pub mod markdown;
pub mod terminal;

use audit::{
    finding::Finding,
    remedy::Step,
    verdict::{IndexReport, Status, TableReport, Verdict},
};
use conformance_spec::wording::count;
use serde_json::{Value, json};

use crate::render::remedy;

pub fn indexes(number: usize) -> String {
    if number == 1 { "1 index".to_owned() } else { format!("{number} indexes") }
}

/// What was looked at, each part with a comma in front.
fn extent(report: &TableReport) -> String {
    let version = report.version.map(|version| format!("version {version}, {}", indexes(report.indexes)));
    let reader = report.reader.as_ref().map(|reader| format!("read by {reader}"));
    [version, reader].into_iter().flatten().map(|fact| format!(", {fact}")).collect()
}

/// What was counted of an index, each part with a comma in front.
fn figures(index: &IndexReport) -> String {
    let figures = &index.figures;
    let entries = if figures.entries == 1 { "entry" } else { "entries" };
    let some = |number: Option<u64>, what: &str| number.filter(|&it| it > 0).map(|it| format!("{it} {what}"));
    let parts = [
        index.kind.clone(),
        (figures.entries + figures.rows > 0)
            .then(|| format!("{} {entries} for {}", figures.entries, count(figures.rows as usize, "row"))),
        (figures.queries > 0).then(|| count(figures.queries, "answer")),
        figures.recall.map(|recall| format!("recall {recall:.2}")),
        some(figures.misplaced, "not in the nearest partition"),
        some(figures.unreachable, "unreachable in the graph"),
    ];
    parts.into_iter().flatten().map(|part| format!(", {part}")).collect()
}

/// The aspects of an index that share a status, each group as that status and a line.
fn aspects(index: &IndexReport) -> Vec<(&Status, String)> {
    let mut groups = Vec::<(&Status, Vec<String>)>::new();
    for (aspect, status) in &index.aspects {
        match groups.iter_mut().find(|(own, _)| *own == status) {
            Some((_, names)) => names.push(aspect.to_string()),
            None => groups.push((status, vec![aspect.to_string()])),
        }
    }
    let line = |status: &Status, names: String| match status {
        Status::Sound => format!("sound: {names}"),
        Status::Wrong => format!("wrong: {names}"),
        Status::NotChecked(why) => format!("not checked: {names} ({why})"),
    };
    groups.into_iter().map(|(status, names)| (status, line(status, names.join(", ")))).collect()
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

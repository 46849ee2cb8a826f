//! An audit's report, in each form.

pub mod html;
pub mod junit;
pub mod markdown;
pub mod terminal;

use std::collections::BTreeSet;

use audit::{
    commit::Commit,
    finding::{ExampleRow, Finding},
    releases::Releases,
    remedy::Step,
    verdict::{IndexReport, QueryStatus, Status, TableReport, Verdict},
};
use catalogue::results;
use conformance_spec::wording::count;
use serde_json::{Value, json};

use crate::render::remedy;

const FAULTS_NAMED: usize = 4;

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
        (figures.queries > 0).then(|| format!("{} checked", count(figures.queries, "answer"))),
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

/// What even a clean verdict leaves open. It names the faults that are most particular to these indexes.
pub fn reader_faults(reports: &[TableReport]) -> Option<String> {
    let found = BTreeSet::from_iter(reports.iter().flat_map(|report| &report.findings).flat_map(|it| &it.fault));
    let ids = BTreeSet::from_iter(reports.iter().flat_map(|report| &report.reader_faults));
    let mut faults = Vec::from_iter(ids.difference(&found).filter_map(|&id| results::find(Some(id))));
    faults.sort_by_key(|it| (it.needs.indexes.is_empty(), it.query_needs.is_empty(), it.needs.indexes.len(), it.kind));
    let named =
        faults.iter().take(FAULTS_NAMED).map(|it| it.id.clone()).reduce(|some, more| format!("{some}, {more}"))?;
    Some(format!(
        "Other queries and later writes can meet {}, such as {named}. `faults ID` explains one, --json lists all, and \
         --queries checks your own queries.",
        count(faults.len(), "known fault")
    ))
}

fn first_step(finding: &Finding) -> Option<&Step> {
    finding.steps().first()
}

fn remedy_line(finding: &Finding) -> String {
    finding.remedy.as_ref().map(remedy::line).unwrap_or_default()
}

/// How the user's queries went on one table.
pub fn own_queries(report: &TableReport) -> Vec<String> {
    let of_reader = |asked: &[audit::verdict::QueryReport]| {
        let lines = |wanted: &dyn Fn(&QueryStatus) -> bool| asked.iter().filter(|it| wanted(&it.status)).count();
        let parts = [
            (lines(&|it| *it == QueryStatus::Right), "right"),
            (lines(&|it| *it == QueryStatus::Wrong), "wrong"),
            (lines(&|it| matches!(it, QueryStatus::NotChecked(_))), "not checked"),
            (lines(&|it| matches!(it, QueryStatus::DoesNotFit(_))), "for other columns"),
        ];
        let parts = Vec::from_iter(parts.iter().filter(|it| it.0 > 0).map(|(number, how)| format!("{number} {how}")));
        let recall = asked.iter().filter_map(|it| Some((it.recall?, it.line))).min_by(|a, b| a.0.total_cmp(&b.0));
        let recall = recall.map(|(recall, line)| format!("; lowest recall {recall:.2}, on line {line}"));
        let scanned = Vec::from_iter(asked.iter().filter_map(|it| it.scanned_by.as_ref()));
        let scanned =
            scanned.first().map(|by| format!("; {} compared with a scan by {by}", count(scanned.len(), "filter")));
        let cut = asked.iter().filter_map(|it| {
            Some(format!("; of line {}, the first {} compared", it.line, count(it.rows_compared?, "row")))
        });
        format!(
            "your queries under {}: {}{}{}{}",
            asked[0].reader,
            parts.join(", "),
            String::from_iter(cut.take(3)),
            recall.unwrap_or_default(),
            scanned.unwrap_or_default()
        )
    };
    report.own_queries.chunk_by(|a, b| a.reader == b.reader).map(of_reader).collect()
}

fn example(row: &ExampleRow) -> String {
    let key = row.key.iter().flatten().map(|(column, value)| format!("{column} {value}"));
    let name = key.reduce(|some, more| format!("{some}, {more}")).unwrap_or_else(|| format!("_rowid {}", row.row_id));
    let facts = [("", &row.wrong), ("the index has ", &row.indexed), ("the row has ", &row.value)];
    let facts = Vec::from_iter(facts.iter().filter_map(|(words, fact)| Some(format!("{words}{}", fact.as_ref()?))));
    if facts.is_empty() { name } else { format!("{name}: {}", facts.join("; ")) }
}

/// Such as `create_index by lance 4.0.0 at 2026-03-01T12:00:00Z`.
fn commit(commit: &Commit) -> String {
    let parts = [("", &commit.operation), ("by ", &commit.writer), ("at ", &commit.time)];
    Vec::from_iter(parts.iter().filter_map(|(word, fact)| Some(format!("{word}{}", fact.as_ref()?)))).join(" ")
}

fn since(finding: &Finding) -> Option<String> {
    let (first, made) = (finding.since_version?, finding.since.as_ref().map(|it| format!(", {}", commit(it))));
    Some(match (finding.last_good_version, made) {
        (Some(good), Some(made)) => format!("version {first}{made}; version {good} is the last without it"),
        (Some(good), None) if good + 1 == first => format!("version {first}; version {good} is the last without it"),
        (Some(good), None) => format!("a version after {good}, up to {first}; those between are gone"),
        (None, Some(made)) => format!("version {first}{made}"),
        (None, None) => format!("version {first} or earlier; no older one could be checked"),
    })
}

fn affects(finding: &Finding) -> String {
    match (finding.readers.join(", "), finding.releases) {
        (readers, releases) if readers.is_empty() => releases.to_string(),
        (readers, Releases { from, to }) if from == to => readers,
        (readers, releases) => format!("{readers}, as it does {releases}"),
    }
}

/// What follows a finding's message, by label. Some lines may hold any text.
pub fn particulars(finding: &Finding) -> Vec<(&'static str, String)> {
    let lines = [
        ("since", since(finding)),
        ("affects", Some(affects(finding))),
        ("fault", finding.fault.clone()),
        ("instead", finding.workaround.clone()),
        ("remedy", Some(remedy_line(finding)).filter(|line| !line.is_empty())),
        ("lancedb", first_step(finding).and_then(remedy::lancedb_line)),
        ("accepted", finding.accepted.clone()),
    ];
    let examples = finding.examples.iter().map(|row| ("such as", example(row)));
    examples.chain(lines.into_iter().filter_map(|(label, line)| Some((label, line?)))).collect()
}

pub fn finding_json(finding: &Finding) -> Value {
    let mut fields = json!(finding);
    fields["remedy"] = remedy_line(finding).into();
    if let Some(step) = first_step(finding) {
        fields["remedy_lancedb"] = remedy::lancedb_line(step).into();
        fields["remedy_release"] = step.release.into();
        fields["remedy_when"] = json!(step.when);
        if finding.remedy.as_ref().is_some_and(|it| it.may_not_help) {
            fields["remedy_may_not_help"] = true.into();
        }
    }
    fields
}

pub fn json(reports: &[TableReport]) -> Value {
    let findings: Vec<Value> = reports.iter().flat_map(|report| &report.findings).map(finding_json).collect();
    json!({ "format": 1, "findings": findings, "tables": Value::from_iter(reports.iter().map(TableReport::public)) })
}

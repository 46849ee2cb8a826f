//! An audit's report, for a terminal and as JSON.

use anyhow::Result;
use audit::finding::{Finding, Severity, TableReport, Verdict};
use conformance_spec::wording::count;
use serde_json::{Value, json};

use crate::{
    escape::on_one_line,
    python::remedy,
    render::style::{BAD, BOLD, DIM, GOOD, WARN, paint},
};

pub fn indexes(number: usize) -> String {
    if number == 1 { "1 index".to_owned() } else { format!("{number} indexes") }
}

pub fn table(report: &TableReport) -> Result<String> {
    let mut facts: Vec<_> =
        report.version.iter().map(|version| format!("version {version}, {}", indexes(report.indexes))).collect();
    facts.extend(report.queries.map(|queries| format!("{} checked", count(queries, "answer"))));
    let facts: String = facts.iter().map(|fact| format!(", {fact}")).collect();
    let heading = format!("{}: {}{facts}\n", paint(BOLD, on_one_line(&report.table)), verdict(report.verdict));
    Ok(heading + &report.findings.iter().map(finding).collect::<Result<String>>()?)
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

fn finding(finding: &Finding) -> Result<String> {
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
    Ok(out + &format!("    affects: {}\n    remedy:  {}\n", finding.releases, on_one_line(&remedy::line(finding)?)))
}

pub fn summary(reports: &[TableReport]) -> String {
    let mut verdicts: Vec<Verdict> = reports.iter().map(|report| report.verdict).collect();
    verdicts.sort();
    let parts: Vec<_> =
        verdicts.chunk_by(PartialEq::eq).map(|same| format!("{} {}", same.len(), verdict(same[0]))).collect();
    format!("\n{}: {}\n", count(reports.len(), "table"), parts.join(", "))
}

pub fn json(reports: &[TableReport]) -> Result<Value> {
    let with_remedy = |finding: &Finding| {
        let mut fields = json!(finding);
        fields["remedy"] = remedy::line(finding)?.into();
        Ok(fields)
    };
    let findings: Vec<Value> =
        reports.iter().flat_map(|report| &report.findings).map(with_remedy).collect::<Result<_>>()?;
    Ok(json!({ "format": 1, "findings": findings, "tables": reports }))
}

//! An audit's report as Markdown, for a job's summary. Clean tables are only counted, and notes are left out.

use audit::{
    finding::Finding,
    verdict::{IndexReport, TableReport, Verdict},
};

use crate::escape::{fenced, markdown, on_one_line};

/// A comment on GitHub holds 65,536 characters.
const MOST_BYTES: usize = 60_000;

pub fn render(reports: &[TableReport]) -> String {
    let mut out = format!("## Lance index audit\n\n{}.\n", super::tally(reports, |verdict| verdict.words().to_owned()));
    out.extend(super::reader_faults(reports).map(|line| format!("\n{}\n", markdown(&line))));
    let mut troubled: Vec<&TableReport> = reports.iter().filter(|report| report.verdict != Verdict::Clean).collect();
    troubled.sort_by_key(|report| (report.open_verdict(), report.verdict));
    let parts = troubled.into_iter().flat_map(|report| {
        let errors: String = report.errors.iter().map(|error| format!("\n{}\n", markdown(error))).collect();
        let heading = format!(
            "\n### {}\n\n**{}**{}\n{errors}",
            markdown(&report.title()),
            report.verdict.words(),
            markdown(&super::extent(report))
        ) + if report.checks.is_empty() { "" } else { "\n" };
        [heading]
            .into_iter()
            .chain(report.checks.iter().map(index))
            .chain(report.findings.iter().filter(|it| Verdict::of(it) != Verdict::Clean).map(finding))
    });
    for part in parts {
        if out.len() + part.len() > MOST_BYTES {
            return out + "\nThe rest does not fit. `--json` has it all.\n";
        }
        out += &part;
    }
    out
}

fn index(index: &IndexReport) -> String {
    let aspects = Vec::from_iter(super::aspects(index).into_iter().map(|(_, line)| line)).join("; ");
    format!("- {}\n", markdown(&format!("index {}{}: {aspects}", index.name, super::figures(index))))
}

fn finding(finding: &Finding) -> String {
    let index = finding.index.as_ref().map_or(String::new(), |index| format!(" in index {}", markdown(index)));
    let (code, facts): (Vec<_>, Vec<_>) =
        super::particulars(finding).into_iter().partition(|(label, _)| ["remedy", "lancedb"].contains(label));
    let facts: String = facts.iter().map(|(label, text)| format!("- {label}: {}\n", markdown(text))).collect();
    let code = code
        .iter()
        .filter(|_| finding.accepted.is_none())
        .map(|(_, line)| format!("\n{}", fenced("python", &on_one_line(line))));
    format!(
        "\n**{}** `{}`{index}: {}\n\n{facts}{}",
        finding.severity,
        finding.check,
        markdown(&finding.message),
        code.collect::<String>()
    )
}

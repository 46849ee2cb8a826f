//! The report of a run, for a pull request.

use conformance_spec::wording::count;
use harness::{
    record::Record,
    verdict::{self, Status, Tally},
};

use crate::escape::{fenced, markdown};

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;
const IDS_IN_A_LIST: usize = 20;

pub fn render(record: &Record, rerun: &dyn Fn(&str) -> String) -> String {
    let mut out =
        format!("## Lance conformance: {}\n\n{}.\n\n", markdown(&super::headline(record)), Tally::of(&record.cases));
    out += "| Profile | Verdict |\n|---|---|\n";
    for (label, verdict, _) in super::verdicts(record) {
        out += &format!("| {label} | {} |\n", markdown(&verdict));
    }
    for (kind, ids) in super::drifts_by_kind(record) {
        out += &format!("\n### {}: {kind}\n\n", count(ids.len(), "case"));
        out.extend(ids.iter().take(IDS_IN_A_LIST).map(|id| format!("- {}\n", markdown(id))));
        if ids.len() > IDS_IN_A_LIST {
            out += &format!("- and {} more\n", ids.len() - IDS_IN_A_LIST);
        }
    }
    out += &rules_not_ok(record);
    out + &failures(record, rerun)
}

fn rules_not_ok(record: &Record) -> String {
    let mut groups = verdict::by_rule(record);
    groups.retain(|group| group.tally().status() != Status::Ok);
    let row = |group: &verdict::RuleGroup| {
        format!(
            "| {} | {} | {} | {} | {} |\n",
            markdown(group.id),
            markdown(group.title()),
            group.weight(),
            group.tally().status(),
            group.tally()
        )
    };
    let rows: String = groups.iter().map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n### Rules\n\n| Rule | Title | Level | Status | Cases |\n|---|---|---|---|---|\n{rows}")
    }
}

fn failures(record: &Record, rerun: &dyn Fn(&str) -> String) -> String {
    let mut out = String::new();
    let mut failed = record.cases.iter().filter(|case| super::needs_attention(case)).peekable();
    while let Some(case) = failed.next_if(|_| out.len() < MAX_BYTES / 2) {
        let mut lines = super::explanation(case, 1);
        lines.push(format!("rerun: {}", rerun(&case.id)));
        out += &format!("\n#### {}: {}\n\n{}", case.outcome, markdown(&case.id), fenced("diff", &lines.join("\n")));
    }
    match failed.count() {
        0 => out,
        rest => format!("{out}\nAnd {} that the JSON result has in full.\n", count(rest, "more failure")),
    }
}

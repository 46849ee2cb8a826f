//! The report of a run, for a pull request.

use catalogue::Fault;
use catalogue::results;
use conformance_spec::wording::count;
use harness::{
    record::Record,
    verdict::{self, Status, Tally},
};

use crate::{
    escape::{fenced, markdown},
    render::faults::kind,
};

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
        out += &format!("\n### {}: {kind}\n\n{}", count(ids.len(), "case"), id_list(&ids));
    }
    out += &faults_met(record);
    out += &rules_not_ok(record);
    let room = MAX_BYTES.saturating_sub(out.len());
    out + &failures(record, rerun, room)
}

fn faults_met(record: &Record) -> String {
    let row = |(fault, cases): (&Fault, Vec<_>)| {
        let (title, workaround) = (fault.title.replace('|', "\\|"), fault.workaround.replace('|', "\\|"));
        format!("| `{}`: {title} | {} | {} | {workaround} |\n", fault.id, kind(fault), cases.len())
    };
    let rows: String = results::met(record).into_iter().map(row).collect();
    let mut out = match rows.is_empty() {
        true => rows,
        false => format!("\n### Known faults\n\n| Fault | Kind | Cases | Workaround |\n|---|---|---|---|\n{rows}"),
    };
    let unexplained: Vec<&str> = results::unexplained(record).iter().map(|case| case.id.as_str()).collect();
    if !unexplained.is_empty() {
        out += &format!("\n### Unexplained: {}\n\n{}", count(unexplained.len(), "failure"), id_list(&unexplained));
    }
    out
}

fn id_list(ids: &[&str]) -> String {
    let listed: String = ids.iter().take(IDS_IN_A_LIST).map(|id| format!("- {}\n", markdown(id))).collect();
    if ids.len() > IDS_IN_A_LIST { format!("{listed}- and {} more\n", ids.len() - IDS_IN_A_LIST) } else { listed }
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

/// The unexplained ones first.
fn failures(record: &Record, rerun: &dyn Fn(&str) -> String, room: usize) -> String {
    let mut out = String::new();
    let mut failed: Vec<_> = record.cases.iter().filter(|case| super::needs_attention(case)).collect();
    failed.sort_by_key(|case| case.fault.is_some());
    let mut failed = failed.into_iter().peekable();
    while let Some(case) = failed.next_if(|_| out.len() < room / 2) {
        let mut lines = super::explanation(case, 1);
        lines.push(format!("rerun: {}", rerun(&case.id)));
        out += &format!("\n#### {}: {}\n\n{}", case.outcome, markdown(&case.id), fenced("diff", &lines.join("\n")));
    }
    match failed.count() {
        0 => out,
        rest => format!("{out}\nAnd {} that the JSON result has in full.\n", count(rest, "more failure")),
    }
}

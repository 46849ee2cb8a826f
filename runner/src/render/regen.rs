//! What `regen` changes, and what it leaves.

use conformance_spec::wording::{clip, count};
use harness::{corpus::Corpus, regen::Plan};

use super::{
    run,
    style::{BAD, BOLD, WARN, id_list, indented, paint},
};
use crate::escape::on_one_line;

/// Each answer before and after, and then the conflicts.
pub fn changes(plan: &Plan, corpus: &Corpus) -> String {
    let place = |id: &str| corpus.find(id).map(|entry| entry.file.display().to_string()).unwrap_or_default();
    let mut out = String::new();
    for revision in plan.revisions.iter().filter(|revision| revision.changes().next().is_some()) {
        let case = &revision.case;
        out += &format!(
            "{}\n",
            paint(BOLD, on_one_line(&format!("{} ({}; source: {})", case.id, place(&case.id), case.source)))
        );
        for (slot, old, new) in revision.changes() {
            let lines = [("-", old), ("+", new)].into_iter().filter(|(_, answer)| answer != "null");
            let lines = lines.map(|(mark, answer)| on_one_line(&format!("{mark} {slot}: {}", clip(&answer, 2000))));
            out += &indented(&lines.collect::<Vec<_>>());
        }
    }
    for conflict in &plan.conflicts {
        let source = corpus.find(&conflict.id).map(|entry| entry.case.source.clone()).unwrap_or_default();
        let heading = on_one_line(&format!("{} ({}; source: {source})", conflict.id, place(&conflict.id)));
        out += &format!(
            "{} {heading}\n{}",
            paint(BAD.bold(), "CONFLICT"),
            indented(&run::explanation(conflict, usize::MAX))
        );
    }
    out
}

/// Captured answers that are not the reference's.
pub fn doubts(ids: &[&str]) -> String {
    let warning = "The reference gives other answers for these, so the release may be wrong:";
    if ids.is_empty() { String::new() } else { format!("{}\n{}", paint(WARN, warning), id_list(ids, true)) }
}

pub fn summary(plan: &Plan, cases: usize, only_checks: bool, captures: bool) -> String {
    let verb = if only_checks { "would change" } else { "changed" };
    let (cases, files, conflicts) = (
        count(cases - plan.unchecked, "case"),
        count(plan.rewrites.len(), "file"),
        count(plan.conflicts.len(), "conflict"),
    );
    let names: Vec<String> = plan.rewrites.iter().map(|rewrite| rewrite.file.display().to_string()).collect();
    let advice = match (plan.conflicts.is_empty(), captures) {
        (true, _) => "",
        (false, true) => {
            "The answer of a conflict is left as it is. --accept captures it anew if the whole case was captured.\n"
        }
        (false, false) => {
            "The answer of a conflict is left as it is: either it or the reference is wrong. If the rule was changed on \
             purpose, --accept rewrites the derived answers.\n"
        }
    };
    let names = id_list(&names.iter().map(String::as_str).collect::<Vec<_>>(), true);
    let unchecked = if plan.unchecked > 0 {
        format!("; the adapter does not support {} more", plan.unchecked)
    } else {
        String::new()
    };
    format!("{cases} checked, {files} {verb}, {conflicts}{unchecked}\n{names}{advice}")
}

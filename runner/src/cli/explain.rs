//! `explain`.

use anyhow::{Result, bail};
use conformance_spec::{
    model::Step,
    rules::{self, Rule},
    wording::{clip, count},
};
use harness::{
    corpus::{Corpus, Entry},
    text::one_line,
};

use super::{Exit, options::Vectors, print};
use crate::{
    escape::printable,
    render::style::{BOLD, id_list, paint},
};

/// Show a rule with its reason, or a case with its steps
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  lance-conformance explain OWN-2\n  lance-conformance explain ownership/stale-delta/btree/after-delta"
)]
pub struct Args {
    /// Such as OWN-2, or a case's id
    #[arg(value_name = "RULE_OR_CASE")]
    subject: String,
    /// List all of a rule's cases
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    vectors: Vectors,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let corpus = args.vectors.load_matching(std::slice::from_ref(&args.subject))?;
    let ids = corpus.outlines().iter().map(|outline| outline.id.as_str());
    let candidates: Vec<&str> = ids.filter(|id| id.starts_with(&args.subject)).collect();
    let only_candidate = candidates.first().filter(|_| candidates.len() == 1).and_then(|id| corpus.find(id));
    match (rules::find(&args.subject.to_uppercase()), corpus.find(&args.subject).or(only_candidate)) {
        (Some(rule), _) => print(&explain_rule(rule, &corpus, args.all))?,
        (None, Some(entry)) => print(&explain_case(entry)?)?,
        (None, None) if candidates.is_empty() => {
            bail!(
                "`{}` is no rule and no case; see `list --rules` and `list`, or give its file with --vectors",
                args.subject
            )
        }
        (None, None) => {
            bail!("several cases start with `{}`:\n{}", args.subject, id_list(&candidates, args.all).trim_end())
        }
    }
    Ok(Exit::Clean)
}

fn explain_rule(rule: &Rule, corpus: &Corpus, all: bool) -> String {
    let citing = corpus.outlines().iter().filter(|outline| outline.rules.iter().any(|id| id == rule.id));
    let ids: Vec<&str> = citing.map(|outline| outline.id.as_str()).collect();
    format!(
        "{}\n{}, profile {}, standing {}\n\n{}\n\n{}:\n{}",
        paint(BOLD, format!("{}: {}", rule.id, rule.title)),
        rule.level,
        rule.profile,
        rule.standing,
        rule.text,
        count(ids.len(), "case"),
        id_list(&ids, all)
    )
}

fn explain_case(Entry { case, file, .. }: &Entry) -> Result<String> {
    let mut lines = vec![case.why.clone(), String::new()];
    let cited = case.rules.iter().filter_map(|id| rules::find(id));
    lines.extend(cited.map(|rule| format!("rule:   {} ({}): {}", rule.id, rule.level, rule.title)));
    lines.extend([format!("source: {}", case.source), format!("file:   {}", file.display())]);
    lines.extend(case.link.iter().map(|link| format!("link:   {link}")));
    lines.push(String::new());
    let expectation = |json: String| format!("    expect {}", clip(&json, 1000));
    for (number, step) in (1..).zip(&case.steps) {
        lines.push(format!("{number:2}. {}", one_line(step)));
        match step {
            Step::Query(query) => lines.push(expectation(serde_json::to_string(&query.expect)?)),
            Step::Segments(check) => lines.push(expectation(serde_json::to_string(&check.expect)?)),
            Step::Layout(check) => lines.push(expectation(serde_json::to_string(&check.expect)?)),
            _ => {}
        }
    }
    if let Some(call) = &case.call {
        lines.extend([one_line(call), expectation(serde_json::to_string(&case.expect)?)]);
    }
    Ok(format!("{}\n{}\n", paint(BOLD, &case.id), printable(&lines.join("\n"))))
}

//! `list`.

use anyhow::Result;
use conformance_spec::{rules, wording::count};
use harness::corpus;

use super::{Exit, options::Vectors, print};
use crate::escape::printable;

/// List the cases, or the rules
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  lance-conformance list recovery/\n  lance-conformance list --rules")]
pub struct Args {
    /// Only the cases whose id starts with one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// List the rules, each with the number of its cases
    #[arg(long)]
    rules: bool,
    /// Print each case in full, as one line of JSON, with grids expanded
    #[arg(long, conflicts_with = "rules")]
    full: bool,
    /// List the cases of `interop`, and not those of `run`
    #[arg(long)]
    interop: bool,
    #[command(flatten)]
    vectors: Vectors,
}

pub fn execute(args: &Args) -> Result<Exit> {
    let corpus = args.vectors.load_some(|outline| args.full && corpus::matches(&args.filters, &outline.id))?;
    let listed = corpus.outlines().iter().filter(|it| if args.interop { !it.is_call } else { it.suits_one_party });
    let cases = corpus::select(listed, |outline| &outline.id, &args.filters)?;
    let lines: Vec<String> = if args.rules {
        let line = |rule: &rules::Rule| {
            let citing = count(cases.iter().filter(|case| case.rules.iter().any(|id| id == rule.id)).count(), "case");
            format!("{:7} {:7} {:15} {:10} {} ({citing})", rule.id, rule.level, rule.profile, rule.standing, rule.title)
        };
        rules::all().iter().map(line).collect()
    } else if args.full {
        let entries = cases.iter().filter_map(|outline| corpus.find(&outline.id));
        entries.map(|entry| serde_json::to_string(&entry.case)).collect::<Result<_, _>>()?
    } else {
        cases.iter().map(|case| printable(format!("{}  {}", case.id, case.rules.join(" ")).trim_end())).collect()
    };
    print(&(lines.join("\n") + "\n"))?;
    Ok(Exit::Clean)
}

//! Tries all that an adapter declares, on the simplest requests whose answers are known. It grades no rule.

mod by_hand;

use anyhow::{Result, ensure};
use conformance_spec::{
    model::{Case, Feature, Hello, Request, Step, Storage},
    wording::count,
};
use engines::Adapter;

use crate::{
    corpus::{Checks, Corpus},
    drive::{self, Parties},
    record::{CaseResult, Outcome},
};

/// Each id begins with a request or a feature. Where several do, one must pass and none may fail.
const PROBES: &str = include_str!("probes.json");
const PRIVATE_OPS: [&str; 3] = ["describe", "describe_layout", "set_metadata"];
/// Every adapter that has such columns must keep these. No handshake declares them.
const CELLS: [&str; 3] = ["64-bit integers", "-0.0 and NaN", "texts"];

pub const HANDSHAKE_ADVICE: &str = r#"The runner starts the command without a shell, and writes this line to its stdin:
  {"seq":1,"op":"hello","protocol":1}
The adapter must write one line like this to stdout, flush it, and keep reading. Logs belong on stderr.
  {"seq":1,"status":"ok","result":{"protocol":1,"name":"engine","version":"1.0","storage":"private","ops":["create","query"],"features":[]}}"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Good,
    /// Allowed, but some cases will be unsupported.
    Limited,
    Wrong,
}

type Check = (Health, String);

pub fn probes() -> Result<Corpus> {
    Corpus::parse([Ok(("probes.json".into(), PROBES.to_owned()))].into_iter(), Checks::new(|_, _| Ok(())))
}

pub fn examine(adapter: &Adapter, helper: Option<&Adapter>) -> Result<Vec<Check>> {
    let (Hello { ops: listed, features: known, storage, .. }, probes) = (&adapter.hello, probes()?);
    ensure!(!adapter.needs_tables() || helper.is_some(), "the adapter takes no `create`, so give it a --helper");
    let mut parties = Parties::new(adapter, None);
    parties.helper = helper.map(|helper| Box::new(Parties::new(helper, None)));
    let mut checks = [ops(listed, *storage == Storage::Lance), features(known)].concat();

    // With Lance's files, the runner never sends the requests about metadata.
    let is_sent = |op: &&str| *storage != Storage::Lance || !PRIVATE_OPS.contains(op);
    let declared =
        Request::OPS.iter().chain(Request::AUDIT_OPS).copied().filter(|op| adapter.takes(op)).filter(is_sent);
    let declared =
        declared.chain(Feature::ALL.iter().filter(|it| adapter.hello.require(**it).is_ok()).map(|it| it.name()));
    let basics = CELLS.into_iter().chain([by_hand::REFUSAL, by_hand::UNKNOWN_FIELD]).filter(|_| adapter.takes("query"));
    for (subject, if_untried) in declared.map(|it| (it, Health::Wrong)).chain(basics.map(|it| (it, Health::Limited))) {
        let (health, remark) = match by_hand::attempt(subject, &mut parties) {
            Some(Ok(None)) => (Health::Good, None),
            Some(Ok(Some(advice))) => (Health::Wrong, Some(advice.to_owned())),
            Some(Err(error)) if error.is_unsupported() => (if_untried, Some(untried(&error.to_string(), &parties))),
            Some(Err(error)) => (Health::Wrong, Some(error.to_string())),
            None => by_cases(subject, &probes, &mut parties, if_untried),
        };
        checks.push((health, remark.map_or(subject.to_owned(), |remark| format!("{subject}: {remark}"))));
    }
    // To count takes seconds, and means little of an adapter that does not do what it says.
    if checks.iter().all(|(health, _)| *health != Health::Wrong) {
        checks.push((Health::Good, reach(adapter, helper)?));
    }
    Ok(checks)
}

fn by_cases(subject: &str, probes: &Corpus, parties: &mut Parties, if_untried: Health) -> (Health, Option<String>) {
    let cases =
        probes.entries.iter().map(|entry| &entry.case).filter(|case| case.id.split('/').next() == Some(subject));
    let play = |case: &Case| {
        let observed = drive::as_it_goes(case, parties);
        // The helper may prepare the table, but what is tried must be the adapter's own.
        let is_tried =
            |op: &str| parties.writer.adapter.takes(op) && (op == subject || !Request::OPS.contains(&subject));
        let declined = observed.takers.iter().find(|it| it.by_helper && is_tried(it.op)).map(|it| it.op);
        let result = observed.into_result(case);
        match declined {
            Some(op) => CaseResult {
                outcome: Outcome::Unsupported,
                reason: Some(format!("the adapter declined `{op}`")),
                ..result
            },
            None => result,
        }
    };
    let results = Vec::from_iter(cases.map(play));
    let is_otherwise = |id: &str, parties: &mut Parties| {
        probes.find(id).is_some_and(|it| by_hand::is_stored_otherwise(&it.case, parties))
    };
    let with = |outcomes: &[Outcome]| results.iter().find(|result| outcomes.contains(&result.outcome));
    match (with(&[Outcome::Fail, Outcome::Error]), with(&[Outcome::Pass])) {
        (Some(failed), _) => (Health::Wrong, Some(what_went_wrong(failed))),
        (None, Some(passed)) if subject.starts_with("index.") && is_otherwise(&passed.id, parties) => {
            (Health::Wrong, Some("the stored index is of another kind, or has other partitions".to_owned()))
        }
        (None, Some(_)) => (Health::Good, None),
        (None, None) => {
            let why = results.first().and_then(|result| result.reason.as_deref());
            (if_untried, Some(untried(why.unwrap_or("the doctor has no case for it"), parties)))
        }
    }
}

fn untried(why: &str, parties: &Parties) -> String {
    let could_be_helped = parties.helper.is_none() && parties.writer.writes_lance_tables();
    format!("could not be tried: {why}{}", if could_be_helped { "; --helper may take the other steps" } else { "" })
}

fn what_went_wrong(result: &CaseResult) -> String {
    let Some(problem) = result.problems.first() else { return result.reason.clone().unwrap_or_default() };
    let sides = format!("\nexpected {}\ngot      {}", problem.expected.join(" "), problem.actual.join(" "));
    let steps = result.history.iter().take(problem.step.unwrap_or(0)).map(|step| format!("\n{step}"));
    let is_error = problem.expected.is_empty() && problem.actual.is_empty();
    format!("{}{}{}", problem.message, steps.collect::<String>(), if is_error { "" } else { &sides })
}

/// How many built-in cases ask nothing that the handshake rules out.
fn reach(adapter: &Adapter, helper: Option<&Adapter>) -> Result<String> {
    let admits = |step: &Step| {
        let request = match step.inner() {
            Step::Query(asked) if adapter.takes("query") => return adapter.hello.admit(&asked.request()).is_ok(),
            Step::Query(asked) => Some(asked.request()),
            Step::Open(open) => return adapter.hello.admit(&Request::Open(open.clone())).is_ok(),
            Step::Segments(_) => return adapter.hello.storage == Storage::Lance || adapter.takes("describe"),
            Step::Layout(_) => return adapter.hello.storage == Storage::Lance || adapter.takes("describe_layout"),
            Step::Plant(_) => return adapter.hello.storage == Storage::Lance || adapter.takes("set_metadata"),
            write => write.write_request(),
        };
        let parties = [adapter].into_iter().chain(helper.filter(|_| step.handle().is_none()));
        request.is_some_and(|request| parties.into_iter().any(|party| party.hello.admit(&request).is_ok()))
    };
    let corpus = Corpus::built_in_part(|outline| outline.suits_one_party)?;
    let (calls, tables): (Vec<&Case>, Vec<&Case>) =
        corpus.entries.iter().map(|it| &it.case).partition(|it| it.call.is_some());
    let taken = tables.iter().filter(|case| case.steps.iter().all(admits)).count();
    let of_calls = match (adapter.takes("call"), adapter.hello.storage) {
        (true, _) => format!("all {}", count(calls.len(), "function case")),
        (false, Storage::Lance) if !adapter.needs_tables() => "those function cases that a table can ask".to_owned(),
        (false, _) => "no function case".to_owned(),
    };
    Ok(format!(
        "its handshake allows {taken} of {}, and {of_calls}; it may still decline some",
        count(tables.len(), "table case")
    ))
}

fn ops(listed: &[String], has_lance_storage: bool) -> Vec<Check> {
    let unknown =
        listed.iter().filter(|op| !["hello"].iter().chain(Request::OPS).chain(Request::AUDIT_OPS).any(|it| it == op));
    let mut checks: Vec<Check> =
        unknown.map(|op| (Health::Wrong, format!("ops: `{op}` is none of {}", Request::OPS.join(", ")))).collect();
    let is_listed = |op: &str| listed.iter().any(|listed| listed == op);
    if !is_listed("call") && !is_listed("create") && !has_lance_storage {
        checks.push((Health::Wrong, "ops: with neither `call` nor `create`, no case can run".to_owned()));
    }
    let is_needed = |op: &&str| !(has_lance_storage && (PRIVATE_OPS.contains(op) || *op == "call"));
    let missing: Vec<&str> = Request::OPS.iter().copied().filter(is_needed).filter(|op| !is_listed(op)).collect();
    if !missing.is_empty() {
        checks.push((Health::Limited, format!("ops: it does not list {}", missing.join(", "))));
    }
    checks
}

fn features(listed: &[String]) -> Vec<Check> {
    let is_known = |name: &&String| name.parse::<Feature>().is_ok() || name.starts_with(Feature::PROPOSAL);
    let unknown = listed.iter().filter(|name| !is_known(name));
    // An adapter may be newer than this runner, so this is no fault.
    let mut checks: Vec<Check> =
        unknown.map(|name| (Health::Limited, format!("features: this runner knows no `{name}`"))).collect();
    let names = Feature::ALL.iter().filter(|&&it| it != Feature::StorageOptions).map(|feature| feature.name());
    let missing: Vec<&str> = names.filter(|name| !listed.iter().any(|listed| listed == name)).collect();
    if !missing.is_empty() {
        checks.push((Health::Limited, format!("features: it does not list {}", missing.join(", "))));
    }
    checks
}

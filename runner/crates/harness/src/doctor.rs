//! Tries an adapter on the simplest requests. It checks the plumbing, and grades no rule.

use std::path::Path;

use anyhow::Result;
use conformance_spec::model::{Answer, Call, Failure, Feature, Query, Request, TableState};
use engines::{Adapter, Peer, RequestError};
use serde_json::json;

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

pub fn examine(adapter: &Adapter) -> Result<Vec<Check>> {
    let (mut peer, table) = (adapter.peer(), adapter.new_table());
    let mut checks = ops(&adapter.hello.ops, peer.writes_lance_tables());
    checks.extend(features(&adapter.hello.features));
    let call = Call::Overlap { coverages: vec![vec![0], vec![1]] };
    checks.push(outcome(
        "call",
        peer.send(&table, Request::Call { call })
            .map(|result| result.is_object().then_some(()).ok_or("the result must be an object")),
    ));

    let columns = json!([{"name": "id", "type": "int64"}]);
    let create = serde_json::from_value(
        json!({"op": "create", "columns": columns, "rows": [[1], [2]], "rows_per_fragment": 1}),
    )?;
    let created = peer.send(&table, create);
    let has_table = created.is_ok();
    checks.push(outcome("create", created.map(|_| Ok(()))));
    if has_table {
        checks.extend(queries(&mut peer, &table));
        checks.push(outcome(
            "the table's metadata",
            state(&mut peer, &table).map(|state| {
                (state.fragments.len() == 2)
                    .then_some(())
                    .ok_or("two rows with `rows_per_fragment` 1 must make two fragments")
            }),
        ));
        checks.push(outcome("close", peer.close(&table).map(Ok)));
    }
    Ok(checks)
}

fn ops(listed: &[String], has_lance_storage: bool) -> Vec<Check> {
    let unknown =
        listed.iter().filter(|op| !["hello"].iter().chain(Request::OPS).chain(Request::AUDIT_OPS).any(|it| it == op));
    let mut checks: Vec<Check> =
        unknown.map(|op| (Health::Wrong, format!("ops: `{op}` is none of {}", Request::OPS.join(", ")))).collect();
    let is_listed = |op: &str| listed.iter().any(|listed| listed == op);
    if !is_listed("call") && !is_listed("create") {
        checks.push((Health::Wrong, "ops: with neither `call` nor `create`, no case can run".to_owned()));
    }
    let is_needed = |op: &&str| !(has_lance_storage && ["describe", "set_metadata"].contains(op));
    let missing: Vec<&str> = Request::OPS.iter().copied().filter(is_needed).filter(|op| !is_listed(op)).collect();
    if !missing.is_empty() {
        checks.push((Health::Limited, format!("ops: cases that need {} will be unsupported", missing.join(", "))));
    }
    checks
}

fn features(listed: &[String]) -> Vec<Check> {
    let is_known = |name: &&String| name.parse::<Feature>().is_ok();
    let unknown = listed.iter().filter(|name| !is_known(name));
    // An adapter may be newer than this runner, so this is no fault.
    let mut checks: Vec<Check> =
        unknown.map(|name| (Health::Limited, format!("features: this runner knows no `{name}`"))).collect();
    let names = Feature::ALL.iter().filter(|&&it| it != Feature::StorageOptions).map(|feature| feature.name());
    let missing: Vec<&str> = names.filter(|name| !listed.iter().any(|listed| listed == name)).collect();
    if !missing.is_empty() {
        checks.push((Health::Limited, format!("features: cases that need {} will be unsupported", missing.join(", "))));
    }
    checks
}

fn queries(peer: &mut Peer, table: &Path) -> Vec<Check> {
    let mut ask = |filter: &str| {
        let mut query = Query::default();
        query.filter = Some(filter.to_owned());
        peer.ask::<Answer>(table, Request::Query { query, explain: true })
    };
    let answer = ask("id = 2");
    let tells_indexes = !answer.as_ref().is_ok_and(|answer| answer.indexes_used.is_none());
    let rows =
        answer.map(|answer| (answer.rows == [[json!(2)]]).then_some(()).ok_or("`id = 2` must give the rows [[2]]"));
    let refusal = match ask("no_such_column = 1") {
        Err(RequestError::Failed(Failure::Refused(_), _)) => Ok(Ok(())),
        other => other.map(|_| Err("a filter on a missing column must get the status `refused`")),
    };
    let mut checks = vec![outcome("query", rows), outcome("an error of the implementation", refusal)];
    if !tells_indexes {
        checks.push((Health::Limited, "query: without `indexes_used`, cases about an index cannot pass".to_owned()));
    }
    checks
}

fn state(peer: &mut Peer, table: &Path) -> Result<TableState, RequestError> {
    if peer.writes_lance_tables() {
        return Ok(table_files::state::read(&table_files::Location::local(table))
            .map_err(|cause| cause.context("`lance` storage promises a Lance table at `table`"))?);
    }
    peer.ask(table, Request::Describe { handle: None })
}

fn outcome(subject: &str, result: Result<Result<(), &str>, RequestError>) -> Check {
    match result {
        Ok(Ok(())) => (Health::Good, subject.to_owned()),
        Ok(Err(advice)) => (Health::Wrong, format!("{subject}: {advice}")),
        Err(error @ RequestError::Failed(Failure::Unsupported(_), _)) => {
            (Health::Limited, format!("{subject}: {error}"))
        }
        Err(error) => (Health::Wrong, format!("{subject}: {error}")),
    }
}

//! What `faults --json` writes.

use std::collections::BTreeSet;

use catalogue::probe::Status;
use catalogue::{Catalogue, Fault, Trial};
use engines::Release;
use serde_json::{Value, json};

use super::faults::Check;

const FORMAT: u32 = 1;

pub fn listed(faults: &[&Fault], catalogue: &Catalogue) -> Value {
    json!({"format": FORMAT, "faults": faults.iter().map(|it| fault(it, catalogue)).collect::<Vec<_>>()})
}

pub fn checked(check: &Check) -> Value {
    let ids = |faults: Vec<&Fault>| json!(faults.iter().map(|fault| &fault.id).collect::<Vec<_>>());
    let mut report = listed(&check.with(Status::Present), check.catalogue);
    report["implementation"] = json!(check.records[0].implementation);
    report["writer"] = json!(check.records[0].writer);
    report["not_seen"] = ids(check.with(Status::Absent));
    report["not_checked"] = ids(check.with(Status::Unchecked));
    report["likely"] = ids(check.likely());
    report["unexplained"] = json!(check.unexplained().iter().map(|case| &case.id).collect::<Vec<_>>());
    report
}

fn fault(fault: &Fault, catalogue: &Catalogue) -> Value {
    let having = fault.releases(&catalogue.releases);
    let having = catalogue.releases.all().iter().filter(|release| having.contains(&release.name()));
    let (of_lance, of_engines): (Vec<&Release>, Vec<&Release>) = having.partition(|release| release.is_pylance());
    json!({
        "id": fault.id,
        "title": fault.title,
        "kind": fault.kind,
        "engine": fault.engine,
        "releases": of_lance.iter().map(|release| &release.version).collect::<Vec<_>>(),
        "engines": of_engines.iter().map(|release| release.name()).collect::<Vec<_>>(),
        "needs": fault.needs,
        "cause": fault.cause,
        "outlives_upgrade": fault.outlives_upgrade,
        "cases": fault.seen.by_case().map(|(_, case, _)| case).collect::<BTreeSet<_>>(),
        "frozen_cases": fault.seen.cases(Trial::Frozen).collect::<Vec<_>>(),
        "workaround": fault.workaround,
        "link": fault.link,
    })
}

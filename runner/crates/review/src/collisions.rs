//! Cases that rely on something being unknown or malformed, to which a change gives a meaning.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::{
    model::{Any, Call, CallExpectation, Case, Step},
    wording::count,
};

use crate::{
    change::{Change, Severity},
    golden::arguments_of,
    protos::Protos,
    reading::Reading,
};

const JSON_URL: &str = "/lance.index.pb.JsonIndexDetails";

/// Adds the cases to the change of the declaration that they collide with.
pub fn name<'a>(cases: impl Iterator<Item = &'a Case>, old: &Protos, new: &Protos, changes: &mut [Change]) {
    let mut by_declaration = BTreeMap::<String, BTreeSet<(bool, &str)>>::new();
    for case in cases {
        let demands_refusal = matches!(case.expect, Some(CallExpectation::Refusal(_)));
        for bytes in messages_of(case) {
            let (before, after) = (Reading::of(&bytes, old), Reading::of(&bytes, new));
            let is_mended = demands_refusal && before.failure.is_some() && after.failure.is_none();
            for item in &after.items {
                let is_newly_known = match before.find(item) {
                    Some(was) => was.name.is_none() && item.name.is_some() && was.is_enum,
                    None => before.failure.is_none() || is_mended,
                };
                if let Some(declaration) = item.declarations.last().filter(|_| is_newly_known) {
                    by_declaration.entry(declaration.clone()).or_default().insert((!demands_refusal, &case.id));
                }
            }
        }
    }
    for change in changes {
        let Some(cases) = by_declaration.remove(&change.subject) else { continue };
        let line = |(takes_it_for_unknown, id): &(bool, &str)| {
            format!("{id} {}", if *takes_it_for_unknown { "takes it for unknown" } else { "demands its refusal" })
        };
        change.reason += &format!("; it contradicts {}", count(cases.len(), "case"));
        change.evidence.extend(cases.iter().map(line));
        if cases.iter().any(|(takes_it_for_unknown, _)| !takes_it_for_unknown) {
            change.severity = change.severity.max(Severity::Risky);
        }
    }
}

/// Every message that a case hands to an implementation, well formed or not.
fn messages_of(case: &Case) -> Vec<Any> {
    let url_alone = |url: &String| Any { type_url: url.clone(), value: Vec::new() };
    let with_type = |number: i32| {
        let mut value = vec![3 << 3];
        prost::encoding::encode_varint(i64::from(number) as u64, &mut value);
        Any { type_url: JSON_URL.to_owned(), value }
    };
    let mut found = Vec::new();
    for step in &case.steps {
        if let Step::Plant(plant) = step {
            found.extend(plant.type_url.iter().chain(&plant.target_url).map(url_alone));
            found.extend(plant.target_data_type.map(with_type));
            found.push(Any { type_url: JSON_URL.to_owned(), value: plant.append_bytes.clone() });
        }
    }
    match &case.call {
        Some(Call::EncodeDetails { target_data_type, target, .. }) => {
            found.extend([with_type(*target_data_type), target.clone()])
        }
        call => found.extend(call.iter().flat_map(arguments_of)),
    }
    found
}

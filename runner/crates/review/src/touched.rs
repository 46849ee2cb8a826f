//! Which cases and rules a change of a declaration touches, and which cases it contradicts.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::{
    model::{Any, Call, CallExpectation, Case, Step},
    rules,
    wording::count,
};
use harness::corpus::Corpus;

use crate::{
    change::{Change, Severity, Touched},
    golden::arguments_of,
    protos::Protos,
    reading::Reading,
};

const JSON_URL: &str = "/lance.index.pb.JsonIndexDetails";

/// By the full name of each declaration, the cases whose bytes have it under either side.
pub fn by_declaration<'a>(cases: &[&'a Case], sides: [&Protos; 2]) -> BTreeMap<String, Vec<&'a Case>> {
    let mut found = BTreeMap::<String, Vec<&Case>>::new();
    for case in cases {
        let readings = messages_of(case).into_iter().flat_map(|bytes| sides.map(|side| Reading::of(&bytes, side)));
        let names: BTreeSet<String> = readings.flat_map(|it| it.items).flat_map(|item| item.declarations).collect();
        names.into_iter().for_each(|name| found.entry(name).or_default().push(case));
    }
    found
}

/// For a declaration that no case has in its bytes: the rules that name it, or else its message, and their cases.
pub fn by_name(subject: &str, corpus: &Corpus) -> Touched {
    let naming = |name: &str| {
        let has_name = |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
        // A plain word, such as `path`, would be found in prose.
        let is_plain = name.chars().all(char::is_lowercase);
        let names = |text: &str| if is_plain { text.contains(&format!("`{name}`")) } else { has_name(text) };
        BTreeSet::from_iter(rules::all().iter().filter(|rule| names(rule.text)).map(|rule| rule.id.to_owned()))
    };
    let rules = subject.rsplit('.').take(2).map(naming).find(|rules| !rules.is_empty()).unwrap_or_default();
    let citing = corpus.outlines().iter().filter(|case| case.rules.iter().any(|rule| rules.contains(rule)));
    Touched { cases: citing.map(|case| case.id.clone()).collect(), rules }
}

/// Adds to a change the cases whose answer rests on its subject being unknown. `known` is what they were written for.
pub fn name_contradictions(cases: &[&Case], known: &Protos, new: &Protos, changes: &mut [Change]) {
    let mut by_declaration = BTreeMap::<String, BTreeSet<(&str, &str)>>::new();
    for case in cases {
        let demands_refusal = matches!(case.expect, Some(CallExpectation::Refusal(_)));
        for bytes in messages_of(case) {
            let (before, after) = (Reading::of(&bytes, known), Reading::of(&bytes, new));
            let is_mended = demands_refusal && before.failure.is_some() && after.failure.is_none();
            for item in &after.items {
                let gains_name = |was: &crate::reading::Item| was.is_enum && was.name.is_none() && item.name.is_some();
                // To decode, copy or skip a number gives the same whether it has a name or not.
                let how = match before.find(item) {
                    Some(was) if gains_name(was) && demands_refusal => "expects an error for it",
                    Some(was) if gains_name(was) && matches!(case.call, Some(Call::DetailsToJson { .. })) => {
                        "expects its number, and not its name"
                    }
                    None if is_mended => "expects an error for it",
                    None if before.failure.is_none() && item.numbers().is_none() => "takes it for an unknown type",
                    _ => continue,
                };
                let declaration = item.declarations.last().cloned().unwrap_or_default();
                by_declaration.entry(declaration).or_default().insert((&case.id, how));
            }
        }
    }
    for change in changes {
        let Some(cases) = by_declaration.remove(&change.subject) else { continue };
        change.reason += &format!("; it contradicts {}", count(cases.len(), "case"));
        change.evidence.extend(cases.iter().map(|(id, how)| format!("{id} {how}")));
        change.severity = change.severity.max(Severity::Risky);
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

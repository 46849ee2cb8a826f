//! A new finding as an entry of the catalogue.

use harness::record::Symptom;

use crate::{finding::FoundFault, ingredients::STABLE_IDS};

/// What a person still has to write is left empty.
pub fn draft(finding: &FoundFault) -> toml::Table {
    let (ingredients, is_error) = (finding.ingredients(), finding.problem.symptom != Symptom::WrongAnswer);
    let words = finding.cause.words().filter(|word| *word != STABLE_IDS);
    let words = ingredients.index_types.iter().map(|it| it.name()).chain(words).map(str::to_owned);
    // It is no ingredient of the history, so it cannot be required.
    let recipe = Vec::from_iter(words.chain(finding.cause.telling_damage().map(|check| format!("{check}?")))).join(" ");
    // Numbers, quoted names and the place in Lance's source differ from case to case.
    let parts = finding.problem.message.lines().next().unwrap_or_default().split(", /").next().unwrap_or_default();
    let parts = parts.split(|c: char| c.is_ascii_digit() || ":'\"".contains(c));
    let message = parts.map(str::trim).max_by_key(|part| part.len()).unwrap_or_default();
    let indexes = Vec::from_iter(ingredients.index_types.iter().map(|it| it.name()));
    let mut needs = toml::toml! { indexes = indexes workload = "" };
    needs.extend(ingredients.has(STABLE_IDS).then(|| ("row_ids".to_owned(), "stable".into())));
    let (kind, field, text) = match (is_error, ingredients.has("segments")) {
        (true, _) => ("error", "says", message),
        (false, true) => ("lost-data", "fuzz_needs", recipe.as_str()),
        (false, false) => ("wrong-rows", "fuzz_needs", recipe.as_str()),
    };
    let outlives_upgrade = finding.cause.damage().is_some();
    let mut entry =
        toml::toml! { title = "" kind = kind needs = needs outlives_upgrade = outlives_upgrade workaround = "" };
    entry.insert(field.to_owned(), vec![text].into());
    entry
}

//! Writes `docs/reference.md` from the program, its schemas and its constants.

use std::{collections::BTreeSet, fs};

use audit::CheckId;
use conformance_spec::model::Feature;
use runner::help::{ENGINES, GROUPS};
use serde_json::Value;
use strum::{EnumMessage, VariantArray};
use walkdir::WalkDir;

use super::{table, thousands};
use crate::support::project;

const START: &str = "# Reference

Generated from the program by `UPDATE_DOCS=1 cargo test -p runner manual`.

[Commands](#commands) · [Engines](#engines) · [Findings](#findings) · [Cases](#cases) · [Steps](#steps) · [Parts of
steps](#parts-of-steps) · [Calls](#calls) · [Features](#features) · [Limits](#limits)
";

pub fn page() -> String {
    let engines = table(&["`A`", "Is"], ENGINES.map(|(name, what)| vec![format!("`{name}`"), what.to_owned()]));
    let check = |id: &CheckId| vec![format!("`{id}`"), id.get_documentation().unwrap().to_owned()];
    let checks = table(&["`check`", "Finding"], CheckId::VARIANTS.iter().map(check));
    let (told, plain): (Vec<Feature>, Vec<Feature>) =
        Feature::ALL.iter().partition(|it| it.get_documentation().is_some());
    let features = table(
        &["Feature", "Meaning"],
        told.iter().map(|it| vec![format!("`{it}`"), it.get_documentation().unwrap().to_owned()]),
    );
    let plain = Vec::from_iter(BTreeSet::from_iter(plain.iter().map(|it| format!("`{it}`")))).join(", ");
    format!(
        "{START}\n## Commands\n\n{}## Engines\n\n{engines}\n## Findings\n\n{checks}\n{}## Features\n\n{features}\n\
         The others each name a field, a column type, an index type or a route: {plain}.\n\n## Limits\n\n{}",
        commands(),
        cases(),
        limits()
    )
}

fn commands() -> String {
    let mut program = runner::command();
    program.build();
    let grouped = BTreeSet::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).chain(["help"]));
    assert_eq!(grouped, program.get_subcommands().map(|it| it.get_name()).collect(), "each command is in a group");
    let of_command = |name: &&str| {
        let command = program.find_subcommand(name).unwrap();
        let arguments = command.get_arguments().filter(|it| it.get_id() != "help").map(|argument| {
            let default = argument.get_default_values().first().filter(|_| argument.get_action().takes_values());
            let default = default.map(|it| format!(" [default: {}]", it.display())).unwrap_or_default();
            vec![format!("`{argument}`"), argument.get_help().map(ToString::to_string).unwrap_or_default() + &default]
        });
        let after = command.get_after_help().map(|text| format!("```text\n{text}\n```\n\n")).unwrap_or_default();
        let arguments = Some(Vec::from_iter(arguments))
            .filter(|it| !it.is_empty())
            .map(|it| table(&["Argument", "Meaning"], it) + "\n");
        format!("### {name}\n\n{}.\n\n{}{after}", command.get_about().unwrap(), arguments.unwrap_or_default())
    };
    GROUPS.iter().flat_map(|(_, names)| *names).map(of_command).collect()
}

/// The names of the definitions that a schema refers to.
fn references(schema: &Value) -> Vec<&str> {
    match schema {
        Value::Object(fields) if fields.contains_key("$ref") => {
            vec![schema["$ref"].as_str().unwrap().rsplit('/').next().unwrap()]
        }
        Value::Object(fields) => fields.values().flat_map(references).collect(),
        Value::Array(items) => items.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

fn kind(schema: &Value) -> String {
    let named =
        |name: &&str| if *name == "Step" { "a step".to_owned() } else { format!("[{name}](#{})", name.to_lowercase()) };
    let plain = schema["type"].as_str().or(schema["type"][0].as_str()).unwrap_or("any").to_owned();
    let inner = references(schema).first().map(named);
    inner.map_or(plain.clone(), |inner| if plain == "array" { format!("list of {inner}") } else { inner })
}

fn described(heading: &str, schema: &Value) -> String {
    let is_own = |(name, _): &(&String, &Value)| !["op", "fn", "handle"].contains(&name.as_str());
    let field = |(name, own): (&String, &Value)| {
        let is_needed = schema["required"].as_array().is_some_and(|all| all.contains(&name.as_str().into()));
        vec![
            format!("`{name}`{}", if is_needed { " *" } else { "" }),
            kind(own),
            own["description"].as_str().unwrap_or_default().to_owned(),
        ]
    };
    let forms = schema["oneOf"].as_array().or(schema["anyOf"].as_array()).into_iter().flatten();
    let fields = Vec::from_iter(
        [schema]
            .into_iter()
            .chain(forms)
            .filter_map(|it| it["properties"].as_object())
            .flatten()
            .filter(is_own)
            .map(field),
    );
    let values = schema["enum"].as_array().map(|all| {
        format!("One of {}.", Vec::from_iter(all.iter().map(|it| format!("`{}`", it.as_str().unwrap()))).join(", "))
    });
    let others = (fields.is_empty() && !references(schema).is_empty() && schema["properties"].is_null())
        .then(|| format!("Also {}.", kind(schema)));
    let parts = [
        schema["description"].as_str().map(str::to_owned),
        values,
        others,
        (!fields.is_empty()).then(|| table(&["Field", "Type", "Meaning"], fields)),
    ];
    format!(
        "### {heading}\n\n{}",
        String::from_iter(parts.into_iter().flatten().map(|it| format!("{}\n\n", it.trim_end())))
    )
}

fn cases() -> String {
    let case: Value = serde_json::from_slice(&fs::read(project().join("spec/schema/case.json")).unwrap()).unwrap();
    let forms = |name: &str, tag: &str| {
        let mut groups = Vec::<(Vec<String>, Value)>::new();
        for mut form in case["$defs"][name]["oneOf"].as_array().unwrap().clone() {
            let own = format!("`{}`", form["properties"][tag].take()["const"].as_str().unwrap());
            match groups.iter_mut().find(|(_, same)| *same == form) {
                Some((names, _)) => names.push(own),
                None => groups.push((vec![own], form)),
            }
        }
        String::from_iter(groups.iter().map(|(names, form)| described(&names.join(", "), form)))
    };
    let parts =
        case["$defs"].as_object().unwrap().iter().filter(|(name, _)| !["Step", "Call"].contains(&name.as_str()));
    format!(
        "## Cases\n\nA star marks a field that must be given.\n\n{}## Steps\n\nEach has its name as `op`. A write or a query may \
         have a [`handle`](handles.md).\n\n{}## Parts of steps\n\n{}## Calls\n\n### Call\n\nEach has its name as `fn`. \
         [call-result.json](../spec/schema/call-result.json) has their results.\n\n{}",
        described("Case", &case),
        forms("Step", "op"),
        String::from_iter(parts.map(|(name, schema)| described(name, schema))),
        forms("Call", "fn")
    )
}

/// Of each constant whose last line of documentation starts with `Limit:`.
fn limits() -> String {
    let amount = |name: &str, text: &str| {
        let number = |text: &str| text.trim().replace('_', "").parse::<u64>().unwrap();
        let value = text.split_once("<<").map_or_else(|| number(text), |(base, shift)| number(base) << number(shift));
        if name.to_lowercase().contains("bytes") { format!("{} MiB", value >> 20) } else { thousands(value) }
    };
    let mut rows = Vec::new();
    for folder in ["runner/src", "runner/crates", "spec/src", "reference-impl/src"] {
        let files =
            WalkDir::new(project().join(folder)).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
        for code in
            files.filter(|path| path.extension().is_some_and(|it| it == "rs")).map(|it| fs::read_to_string(it).unwrap())
        {
            for (what, rest) in code.split("/// Limit: ").skip(1).map(|it| it.split_once(".\n").unwrap()) {
                let (name, value) = rest.split_once(';').unwrap().0.split_once('=').unwrap();
                let field = |text: &str| {
                    let (name, value) = text.split_once(':').unwrap();
                    amount(name, value) + if name.contains("bytes") { "" } else { name }
                };
                let fields =
                    value.split(['{', '}']).nth(1).map(|it| Vec::from_iter(it.split(',').map(field)).join(", "));
                rows.push(vec![what.to_owned(), fields.unwrap_or_else(|| amount(name, value))]);
            }
        }
    }
    table(&["What", "At most"], rows)
}

//! The chapters are well formed, and the published schemas match the types.

#![cfg(test)]

use std::{collections::BTreeSet, env, fs, path::Path};

use conformance_spec::{
    model::{
        Analyzer, Answer, CallResult, Case, Failure, FunctionVector, Hello, IndexList, IndexType, PartLine, Reply,
        ReplyLine, Request, RequestLine, TableState, TableVector,
    },
    rules::{self, Level, Profile, Standing},
};
use schemars::schema_for;

#[test]
fn every_rule_heading_is_a_rule_with_a_reason() {
    let headings: usize = rules::CHAPTERS.iter().map(|(_, text)| text.matches("\n### ").count()).sum();
    let ids: BTreeSet<_> = rules::all().iter().map(|rule| rule.id).collect();
    assert_eq!(ids.len(), headings);
    for rule in rules::all() {
        assert!(rule.text.contains("*Reason.*"), "{} gives no reason", rule.id);
    }
}

#[test]
fn a_published_rule_names_a_file_and_its_release_or_commit() {
    for rule in rules::all().iter().filter(|rule| rule.standing == Standing::Published) {
        let source = rule.text.split("\n\n").find(|paragraph| paragraph.starts_with("*Source.*"));
        let words: Vec<&str> = source.unwrap_or_default().split_whitespace().collect();
        let is_commit = |word: &str| word.get(..8).is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let cites = |words: &[&str]| match words {
            [file, "of", "Lance", release, ..] => file.ends_with(".proto`") && release.starts_with(char::is_numeric),
            [file, "at", commit, ..] => file.ends_with(".md`") && is_commit(commit),
            _ => false,
        };
        assert!((0..words.len()).any(|start| cites(&words[start..])), "{} cites no source", rule.id);
    }
}

#[test]
fn what_is_only_observed_binds_only_under_target_version() {
    for rule in rules::all() {
        if rule.standing == Standing::Observed && rule.level == Level::Must {
            assert_eq!(rule.profile, Profile::TargetVersion, "{}", rule.id);
        }
    }
}

#[test]
fn replies_have_the_documented_form() {
    let parse = |line| serde_json::from_str::<ReplyLine>(line).map(|line| line.reply).ok();
    assert_eq!(parse(r#"{"seq":1,"status":"ok"}"#), Some(Reply::Ok { result: serde_json::Value::Null }));
    assert_eq!(
        parse(r#"{"seq":1,"status":"refused","message":"no"}"#),
        Some(Reply::Failed(Failure::Refused("no".into())))
    );
    assert_eq!(parse(r#"{"seq":1,"op":"hello","protocol":1}"#), None);
}

#[test]
fn schemas_are_current() {
    for (name, schema) in [
        ("case", schema_for!(Case)),
        ("request", schema_for!(RequestLine)),
        ("reply", schema_for!(ReplyLine)),
        ("part", schema_for!(PartLine)),
        ("hello", schema_for!(Hello)),
        ("answer", schema_for!(Answer)),
        ("index-list", schema_for!(IndexList)),
        ("call-result", schema_for!(CallResult)),
        ("table-state", schema_for!(TableState)),
        ("function-vector", schema_for!(FunctionVector)),
        ("table-vector", schema_for!(TableVector)),
    ] {
        assert_is_current(&format!("schema/{name}.json"), &(serde_json::to_string_pretty(&schema).unwrap() + "\n"));
    }
}

#[test]
fn the_vocabulary_of_the_python_adapter_is_current() {
    let analyzer = schema_for!(Analyzer);
    let lists = [
        ("ANALYZER", Vec::from_iter(analyzer.as_value()["properties"].as_object().unwrap().keys().map(String::as_str))),
        ("AUDIT_OPS", Request::AUDIT_OPS.to_vec()),
        ("INDEX_TYPES", IndexType::ALL.iter().map(|it| it.name()).collect()),
    ];
    let list = |(name, words): (&str, Vec<&str>)| format!("{name} = {:?}.split()\n", words.join(" "));
    let head = "# Generated from the types of the protocol, by the command that writes the schemas.\n# fmt: off\n# ruff: noqa\n";
    assert_is_current("../adapters/python/lance_adapter/generated.py", &(head.to_owned() + &lists.map(list).concat()));
}

fn assert_is_current(file: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::write(&path, text).unwrap();
    }
    assert!(
        fs::read_to_string(&path).is_ok_and(|it| it == text),
        "{file} is stale: UPDATE_SCHEMAS=1 cargo test -p conformance-spec"
    );
}

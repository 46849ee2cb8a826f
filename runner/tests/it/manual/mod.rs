//! The manual: what is generated is current, its links lead somewhere, and it stays short.

mod counts;
mod reference;

use std::{
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use crate::support::{Sandbox, project};

const MOST_WORDS: usize = 18_000;
const BLOCK_START: &str = "<!-- generated: ";
const BLOCK_END: &str = "<!-- end -->";

fn thousands(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", thousands(number / 1000), number % 1000) }
}

fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let cell = |text: &String| Vec::from_iter(text.split_whitespace()).join(" ").replace('|', "\\|");
    let lines = rows.into_iter().map(|row| format!("| {} |\n", Vec::from_iter(row.iter().map(cell)).join(" | ")));
    format!("| {} |\n{}|\n{}", headings.join(" | "), "|---".repeat(headings.len()), String::from_iter(lines))
}

fn pages() -> Vec<(PathBuf, String)> {
    let is_own =
        |entry: &walkdir::DirEntry| !["target", "node_modules", ".git"].iter().any(|name| entry.file_name() == *name);
    let files = WalkDir::new(project()).into_iter().filter_entry(is_own).map(|entry| entry.unwrap().into_path());
    let pages = files.filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn keep_current(path: &Path, wanted: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, wanted).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == wanted,
        "{} is stale: run UPDATE_DOCS=1 cargo test -p runner manual",
        path.display()
    );
}

#[test]
fn what_is_generated_is_current() {
    keep_current(&project().join("docs/reference.md"), &reference::page());
    let counts = counts::Counts::new();
    for (path, text) in pages().into_iter().filter(|(_, text)| text.contains(BLOCK_START)) {
        let filled = |piece: &str| {
            let (name, rest) = piece.split_once(" -->\n").unwrap();
            format!(
                "{BLOCK_START}{name} -->\n{}{BLOCK_END}{}",
                counts.block(name),
                rest.split_once(BLOCK_END).unwrap().1
            )
        };
        let mut pieces = text.split(BLOCK_START);
        keep_current(&path, &(pieces.next().unwrap().to_owned() + &String::from_iter(pieces.map(filled))));
    }
}

/// As GitHub names a heading.
fn anchors(text: &str) -> Vec<String> {
    let anchor = |line: &str| {
        let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|&c| c.is_alphanumeric() || "-_".contains(c)).collect()
    };
    text.split("```").step_by(2).flat_map(str::lines).filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn each_link_within_the_project_leads_somewhere() {
    let mut dead = Vec::new();
    for (path, text) in pages() {
        let links = text
            .split("```")
            .step_by(2)
            .flat_map(|prose| prose.split("](").skip(1))
            .map(|it| it.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor =
                || fs::read_to_string(&target).is_ok_and(|text| anchors(&text).iter().any(|it| it == anchor));
            dead.extend(
                (!target.exists() || !(anchor.is_empty() || has_anchor()))
                    .then(|| format!("{}: {link}", path.display())),
            );
        }
    }
    assert_eq!(dead, [""; 0]);
}

#[test]
fn the_manual_is_short() {
    let is_written = |(path, text): &(PathBuf, String)| {
        let is_generated = text.lines().take(5).any(|line| line.to_lowercase().contains("generated"));
        !is_generated && !path.starts_with(project().join("spec")) && !path.ends_with("CHANGELOG.md")
    };
    let words: usize = pages().into_iter().filter(is_written).map(|(_, text)| text.split_whitespace().count()).sum();
    assert!(words <= MOST_WORDS, "{words} words");
}

#[test]
fn help_is_by_reader_and_a_mistyped_command_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.run(&["--help"]).exits(0).says("Check my tables:\n  audit");
    sandbox.run(&["audti", "db", "--reader", "15"]).exits(2).says("did you mean `audit`?");
    sandbox.run(&["grade"]).exits(2).says("did you mean `run`?");
    assert!(sandbox.run(&["reu"]).exits(0).stdout.lines().count() < 10);
    sandbox.run(&["reuse/", "layout/"]).exits(0).says("By area");
    sandbox.run(&["reuse/", "--rules"]).exits(0).says("FRI-1");
}

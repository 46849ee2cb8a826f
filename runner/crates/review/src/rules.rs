//! Rules that were added, removed or changed.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use conformance_spec::rules::{self, Level};
use harness::corpus::Corpus;

use crate::{
    change::{Change, Severity, Touched, changed_lines},
    tree::Texts,
};

pub type Rules = BTreeMap<String, Rule>;

pub struct Rule {
    title: String,
    level: Level,
    /// The title, the attributes and the text.
    lines: Vec<String>,
    place: String,
}

pub fn parse(folder: &str, chapters: &Texts) -> Result<Rules> {
    let mut found = Rules::new();
    for (file, chapter) in chapters {
        let parsed = rules::parse(chapter);
        for (line, number) in chapter.lines().zip(1..) {
            let Some(id) = rule_id(line) else { continue };
            let place = format!("{folder}{file}:{number}");
            // A malformed rule would otherwise look removed, or never be seen at all.
            let Some(rule) = parsed.iter().find(|rule| rule.id == id) else {
                anyhow::bail!("{place}: {id} needs a title, a line `**LEVEL** · profile · standing`, and a text");
            };
            ensure!(!found.contains_key(id), "{place}: the id {id} is used twice");
            let mut lines =
                vec![rule.title.to_owned(), format!("{} · {} · {}", rule.level, rule.profile, rule.standing)];
            lines.extend(rule.text.lines().map(str::to_owned));
            found.insert(id.to_owned(), Rule { title: rule.title.to_owned(), level: rule.level, lines, place });
        }
    }
    Ok(found)
}

/// The id in a heading such as `### OWN-2: Title`.
pub fn rule_id(line: &str) -> Option<&str> {
    let id = line.strip_prefix("### ")?.split([':', ' ']).next()?;
    id.split_once('-')?.1.starts_with(|c: char| c.is_ascii_digit()).then_some(id)
}

pub fn compare(old: &Rules, new: &Rules, corpus: &Corpus) -> Vec<Change> {
    let change = |severity, id: &str, rule: &Rule, reason: &str| {
        let citing = corpus.outlines().iter().filter(|case| case.rules.iter().any(|cited| cited == id));
        let touched = Touched { rules: [id.to_owned()].into(), cases: citing.map(|case| case.id.clone()).collect() };
        Change { touched, ..Change::new(severity, format!("rule {id}: {}", rule.title), reason).at(rule.place.clone()) }
    };
    let mut changes = Vec::new();
    for (id, before) in old {
        match new.get(id) {
            None => changes.push(change(Severity::Risky, id, before, "removed: nobody may rely on it any longer")),
            Some(after) if !words(before).eq(words(after)) => {
                let reason = "changed: check that the id keeps its meaning, and that stored tables obey it";
                changes.push(change(Severity::Risky, id, after, reason).showing(difference(before, after)));
            }
            Some(_) => {}
        }
    }
    for (id, added) in new.iter().filter(|(id, _)| !old.contains_key(*id)) {
        changes.push(match added.level {
            Level::Must => change(Severity::Risky, id, added, "a new MUST: an implementation may cease to conform"),
            Level::Should => change(Severity::Compatible, id, added, "a new SHOULD: it changes no verdict"),
        });
    }
    changes
}

/// One changed line is easiest to read whole. More may be only wrapped anew, and would bury the change.
fn difference(before: &Rule, after: &Rule) -> Vec<String> {
    let (lines, [old, new]) =
        (changed_lines(&before.lines, &after.lines), [before, after].map(|it| Vec::from_iter(words(it))));
    if lines.len() <= 2 { lines } else { crate::words::lines(crate::words::diff(&old, &new)) }
}

/// To wrap a paragraph anew is no change.
fn words(rule: &Rule) -> impl Iterator<Item = &str> {
    rule.lines.iter().flat_map(|line| line.split_whitespace())
}

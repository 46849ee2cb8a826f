//! The catalogue of rules. The Markdown chapters are its only source.
//!
//! A rule is a heading `### ID: Title`, a line `**LEVEL** · profile · standing`, and the text up to the next heading.

use std::sync::LazyLock;

use crate::named::named_enum;

/// Each area's name and text, in reading order.
pub const CHAPTERS: &[(&str, &str)] = &[
    ("details", include_str!("../details.md")),
    ("recovery", include_str!("../recovery.md")),
    ("version", include_str!("../version.md")),
    ("ownership", include_str!("../ownership.md")),
    ("analyzer", include_str!("../analyzer.md")),
    ("query", include_str!("../query.md")),
    ("search", include_str!("../search.md")),
    ("schema", include_str!("../schema.md")),
    ("commit", include_str!("../commit.md")),
    ("time", include_str!("../time.md")),
    ("reuse", include_str!("../reuse.md")),
    ("layout", include_str!("../layout.md")),
];

named_enum! {
    /// Only a broken MUST changes a verdict.
    Level {
        Must = "MUST",
        Should = "SHOULD",
    }
}

named_enum! {
    /// `core` always counts. Of the other two, the user chooses one.
    Profile {
        Core = "core",
        MaxStamp = "max-stamp",
        TargetVersion = "target-version",
    }
}

named_enum! {
    /// Where a rule's authority comes from.
    Standing {
        Published = "published",
        Proposed = "proposed",
        Observed = "observed",
        Ours = "ours",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule<'a> {
    pub id: &'a str,
    pub title: &'a str,
    pub level: Level,
    pub profile: Profile,
    pub standing: Standing,
    /// The Markdown below the line of attributes, with the reason.
    pub text: &'a str,
}

/// All rules, in reading order.
pub fn all() -> &'static [Rule<'static>] {
    static RULES: LazyLock<Vec<Rule<'static>>> =
        LazyLock::new(|| CHAPTERS.iter().flat_map(|(_, text)| parse(text)).collect());
    &RULES
}

pub fn find(id: &str) -> Option<&'static Rule<'static>> {
    all().iter().find(|rule| rule.id == id)
}

/// The rules of one chapter. A section that has not the form of a rule is passed over.
pub fn parse(chapter: &str) -> Vec<Rule<'_>> {
    chapter.split("\n### ").skip(1).filter_map(parse_section).collect()
}

fn parse_section(section: &str) -> Option<Rule<'_>> {
    let section = section.split("\n## ").next()?;
    let (heading, rest) = section.split_once('\n')?;
    let (id, title) = heading.trim().split_once(": ")?;
    let (attributes, text) = rest.trim_start().split_once('\n')?;
    let mut attributes = attributes.split('·').map(|word| word.trim().trim_matches('*'));
    Some(Rule {
        id,
        title,
        level: attributes.next()?.parse().ok()?,
        profile: attributes.next()?.parse().ok()?,
        standing: attributes.next()?.parse().ok()?,
        text: text.trim(),
    })
}

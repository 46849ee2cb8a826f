//! What a failing history has in common with others of the same fault.
//!
//! The cause of wrong rows is the set of features that its shrunk history still needs. That of an error is its message.

use std::collections::BTreeSet;

use conformance_spec::{
    case::Step,
    table::{MergeInsert, Query},
};

use crate::record::{Problem, Symptom};

const WRONG_ROWS: &str = "wrong rows: ";
const NO_INDEX: &str = "no-index";

/// One line of text, which a baseline can list.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause(pub String);

impl Cause {
    pub fn of(steps: &[Step], problem: &Problem) -> Self {
        if problem.symptom != Symptom::WrongAnswer {
            // How a process ended is no part of the cause: a crash and its restart race for that.
            return Self(if problem.symptom == Symptom::Crash {
                "the adapter died".to_owned()
            } else {
                problem.gist()
            });
        }
        let mut indexes: BTreeSet<String> = steps.iter().filter_map(index_of).collect();
        if indexes.is_empty() {
            indexes.insert(NO_INDEX.to_owned());
        }
        let mut features: BTreeSet<&str> = steps.iter().filter_map(upheaval).collect();
        // A stale entry shows under any predicate, and an append or a delete often only gives maintenance some work.
        // So these tell causes apart only when nothing else happened to the table.
        if features.is_empty() {
            features.extend(steps.iter().flat_map(lesser_features));
        }
        let words = indexes.iter().map(String::as_str).chain(stable_ids(steps)).chain(features);
        Self(format!("{WRONG_ROWS}{}", words.collect::<Vec<_>>().join(" ")))
    }

    /// Whether this history has all that `known` needs, so that it may well fail for that reason.
    pub fn is_suspected(known: &Self, steps: &[Step]) -> bool {
        let Some(needed) = known.0.strip_prefix(WRONG_ROWS) else { return false };
        let indexes: Vec<String> = steps.iter().filter_map(index_of).collect();
        let mut present = BTreeSet::from([NO_INDEX]);
        present.extend(steps.iter().filter_map(upheaval).chain(steps.iter().flat_map(lesser_features)));
        present.extend(stable_ids(steps));
        needed.split(' ').all(|word| present.contains(word) || indexes.iter().any(|index| index == word))
    }

    /// Safe as a file name.
    pub fn slug(&self) -> String {
        let words = self.0.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let slug = words.take(12).collect::<Vec<_>>().join("-").to_lowercase();
        format!("{}-{}", &slug[..slug.len().min(80)], &crate::text::digest(&self.0)[..6])
    }
}

fn stable_ids<'a>(steps: &[Step]) -> Option<&'a str> {
    matches!(steps.first(), Some(Step::Create(create)) if create.stable_row_ids).then_some("stable-ids")
}

fn index_of(step: &Step) -> Option<String> {
    let Step::CreateIndex(index) = step else { return None };
    Some(index.target.map_or(index.index_type.to_string(), |target| format!("json-{target}")))
}

fn upheaval(step: &Step) -> Option<&'static str> {
    match step {
        Step::RewriteColumns(_) | Step::MergeInsert(MergeInsert { in_place: Some(true), .. }) => Some("in-place"),
        Step::Update(_) | Step::MergeInsert(_) => Some("update"),
        Step::Optimize(_) => Some("optimize"),
        Step::Compact(compact) => Some(if compact.defer_remap { "deferred-compact" } else { "compact" }),
        _ => None,
    }
}

fn lesser_features(step: &Step) -> Vec<&'static str> {
    match step {
        Step::Append(_) => vec!["append"],
        Step::Delete(_) => vec!["delete"],
        Step::DropIndex(_) => vec!["drop-index"],
        Step::CreateIndex(index) if !index.train => vec!["untrained"],
        Step::Query(asked) => query_features(&asked.query),
        _ => Vec::new(),
    }
}

fn query_features(query: &Query) -> Vec<&'static str> {
    let filter = query.filter.as_deref().unwrap_or_default();
    let has = |marks: &[&str]| marks.iter().any(|mark| filter.contains(mark));
    let features = [
        ("negation", has(&["NOT", "!=", "<>"])),
        ("null-test", has(&["NULL"])),
        ("substring", has(&["contains("])),
        ("prefix", has(&["starts_with("])),
        ("connective", has(&[") AND (", ") OR ("])),
        ("limit", query.limit.is_some()),
        ("ranking", query.text_match.is_some() || query.nearest.is_some()),
    ];
    features.into_iter().filter(|(_, is_present)| *is_present).map(|(name, _)| name).collect()
}

//! What a failing history has in common with others of the same fault.
//!
//! The cause of wrong rows is the set of features that its shrunk history still needs. That of an error is its message.

use std::{collections::BTreeSet, fmt};

use conformance_spec::model::{MergeInsert, Query, Step};
use harness::record::{Problem, Symptom};

const NO_INDEX: &str = "no-index";

/// It shows as one line of text, which a baseline can list.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The kinds of index in the history, and its other features.
    WrongRows { indexes: BTreeSet<String>, features: Vec<&'static str> },
    /// How a process ended is no part of the cause: a crash and its restart race for that.
    Crash,
    /// The gist of the message.
    Error(String),
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongRows { indexes, features } => {
                let indexes = indexes.iter().map(String::as_str).chain(indexes.is_empty().then_some(NO_INDEX));
                write!(f, "wrong rows: {}", indexes.chain(features.iter().copied()).collect::<Vec<_>>().join(" "))
            }
            Self::Crash => f.write_str("the adapter died"),
            Self::Error(gist) => f.write_str(gist),
        }
    }
}

impl Cause {
    pub fn of(steps: &[Step], problem: &Problem) -> Self {
        match problem.symptom {
            Symptom::WrongAnswer => {}
            Symptom::Crash => return Self::Crash,
            Symptom::Hang | Symptom::Panic | Symptom::Refusal => return Self::Error(problem.gist()),
        }
        let mut features: BTreeSet<&str> = steps.iter().filter_map(main_feature).collect();
        // A stale entry shows under any predicate, and an append or a delete often only gives maintenance some work.
        // So these tell causes apart only when nothing else happened to the table.
        if features.is_empty() {
            features.extend(steps.iter().flat_map(lesser_features));
        }
        let indexes = steps.iter().filter_map(index_of).collect();
        Self::WrongRows { indexes, features: stable_ids(steps).into_iter().chain(features).collect() }
    }

    /// Whether this history has all that `known` needs, so that it may well fail for that reason.
    pub fn is_suspected(known: &Self, steps: &[Step]) -> bool {
        let Self::WrongRows { indexes, features } = known else { return false };
        let mut present: BTreeSet<&str> = stable_ids(steps).into_iter().collect();
        present.extend(steps.iter().filter_map(main_feature).chain(steps.iter().flat_map(lesser_features)));
        indexes.is_subset(&steps.iter().filter_map(index_of).collect())
            && features.iter().all(|feature| present.contains(feature))
    }

    /// Safe as a file name.
    pub fn slug(&self) -> String {
        let text = self.to_string();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let slug = words.take(12).collect::<Vec<_>>().join("-").to_lowercase();
        format!("{}-{}", &slug[..slug.len().min(80)], &harness::text::digest(&text)[..6])
    }
}

fn stable_ids<'a>(steps: &[Step]) -> Option<&'a str> {
    matches!(steps.first(), Some(Step::Create(create)) if create.stable_row_ids).then_some("stable-ids")
}

fn index_of(step: &Step) -> Option<String> {
    let Step::CreateIndex(index) = step else { return None };
    Some(index.target.map_or(index.index_type.to_string(), |target| format!("json-{target}")))
}

/// What a step does to move rows or to rewrite segments.
fn main_feature(step: &Step) -> Option<&'static str> {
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

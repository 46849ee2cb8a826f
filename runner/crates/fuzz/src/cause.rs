//! What a failing history has in common with others of the same fault.
//!
//! The cause of wrong rows is the set of features that its shrunk history still needs. That of an error is its message.

use std::{collections::BTreeSet, fmt};

use conformance_spec::model::{ColumnType, IndexType, MergeInsert, Metric, OptimizeMode, Query, QueryStep, Step};
use harness::record::{Problem, Symptom};

const NO_INDEX: &str = "no-index";

/// It shows as one line of text, which a baseline can list.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// The kinds of index in the history, and its other features.
    WrongRows { indexes: BTreeSet<String>, features: Vec<&'static str> },
    /// No query went wrong, but `--verify` finds this in the table. The rest is as for wrong rows.
    Damage { check: String, history: Box<Cause> },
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
            Self::Damage { check, history } => f.write_str(&history.to_string().replacen("wrong rows", check, 1)),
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
        features.extend(steps.iter().flat_map(rare_features));
        let indexes = steps.iter().filter_map(index_of).collect();
        Self::WrongRows { indexes, features: stable_ids(steps).into_iter().chain(features).collect() }
    }

    /// What `--verify` found, if that is all that went wrong.
    pub fn damage(&self) -> Option<&str> {
        if let Self::Damage { check, .. } = self { Some(check) } else { None }
    }

    /// Whether this history has all that `known` needs, so that it may well fail for that reason.
    pub fn is_suspected(known: &Self, steps: &[Step]) -> bool {
        let known = if let Self::Damage { history, .. } = known { history } else { known };
        let Self::WrongRows { indexes, features } = known else { return false };
        let of_step = |step| main_feature(step).into_iter().chain(lesser_features(step)).chain(rare_features(step));
        let present: BTreeSet<&str> = steps.iter().flat_map(of_step).chain(stable_ids(steps)).collect();
        indexes.is_subset(&steps.iter().filter_map(index_of).collect())
            && features.iter().all(|feature| present.contains(feature))
    }

    /// The types of index in a history. One under a JSON wrapper counts as both.
    pub fn index_types(steps: &[Step]) -> Vec<IndexType> {
        let builds = steps
            .iter()
            .filter_map(|step| if let Step::CreateIndex(index) = step.inner() { Some(index) } else { None });
        builds.flat_map(|index| [index.index_type, index.storage()]).collect()
    }

    /// What a history does to move rows or to rewrite segments, and whether two writers race in it.
    pub fn upheavals(steps: &[Step]) -> BTreeSet<&'static str> {
        let race = steps.iter().any(|step| matches!(step, Step::Race { .. })).then_some("race");
        steps.iter().filter_map(main_feature).chain(race).collect()
    }

    /// Safe as a file name.
    pub fn slug(&self) -> String {
        let text = self.to_string();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let slug = words.take(12).collect::<Vec<_>>().join("-").to_lowercase();
        format!("{}-{}", &slug[..slug.len().min(80)], &harness::text::digest(&text)[..6])
    }
}

pub fn stable_ids<'a>(steps: &[Step]) -> Option<&'a str> {
    matches!(steps.first(), Some(Step::Create(create)) if create.stable_row_ids).then_some("stable-ids")
}

pub fn index_of(step: &Step) -> Option<String> {
    let Step::CreateIndex(index) = step.inner() else { return None };
    Some(index.target.map_or(index.index_type.to_string(), |target| format!("json-{target}")))
}

/// What a step does to move rows or to rewrite segments.
fn main_feature(step: &Step) -> Option<&'static str> {
    match step.inner() {
        Step::RewriteColumns(_) | Step::MergeInsert(MergeInsert { in_place: Some(true), .. }) => Some("in-place"),
        Step::Update(_) | Step::MergeInsert(_) => Some("update"),
        Step::Optimize(_) => Some("optimize"),
        Step::Compact(compact) => Some(if compact.defer_remap { "deferred-compact" } else { "compact" }),
        Step::Create(_) | Step::Append(_) | Step::Delete(_) | Step::CreateIndex(_) | Step::DropIndex(_) => None,
        other => op_of(other),
    }
}

fn op_of(write: &Step) -> Option<&'static str> {
    Some(write.write_request()?.op())
}

/// Finer than its part in a cause.
pub fn name_of_write(step: &Step) -> &'static str {
    match step.inner() {
        Step::Optimize(optimize) if optimize.mode == OptimizeMode::Delta => "delta",
        write => main_feature(write).or(op_of(write)).unwrap_or_default(),
    }
}

fn lesser_features(step: &Step) -> Vec<&'static str> {
    match step.inner() {
        Step::Append(_) => vec!["append"],
        Step::Delete(_) => vec!["delete"],
        Step::DropIndex(_) => vec!["drop-index"],
        Step::CreateIndex(index) if !index.train => vec!["untrained"],
        Step::Query(asked) => query_features(&asked.query),
        _ => Vec::new(),
    }
}

/// What the shrinker takes away wherever it can, so that what is left of it is needed.
fn rare_features(step: &Step) -> Vec<&'static str> {
    let late = matches!(step, Step::Race { .. }).then_some("race");
    let features = match step.inner() {
        Step::Create(create) => create.columns.iter().map(|column| rare_type(&column.column_type)).collect(),
        Step::Open(open) => vec![open.session.as_ref().map(|_| "session")],
        Step::Segments(_) => vec![Some("segments")],
        Step::MergeInsert(merge) => vec![merge.delete.map(|_| "merge-delete")],
        Step::Optimize(optimize) => vec![
            optimize.max_rows_per_segment.or(optimize.max_rows_per_task).map(|_| "row-limit"),
            optimize.retrain.then_some("retrain"),
        ],
        Step::Compact(compact) => {
            vec![compact.repack.then_some("repack"), compact.binary_copy.then_some("binary-copy")]
        }
        Step::CreateIndex(index) => vec![index.metric.map(Metric::name)],
        Step::Query(QueryStep { query, page_size, expect, .. }) => vec![
            page_size.map(|_| "pages"),
            query.count.then_some("count"),
            query.phrase.as_ref().map(|_| "phrase"),
            query.text_match.as_ref().and_then(|it| it.operator).map(|_| "all-terms"),
            query.text_match.as_ref().filter(|it| it.fuzziness > 0).map(|_| "fuzzy"),
            query.nearest.as_ref().and_then(|it| it.range).map(|_| "range"),
            expect.may_be_refused.then_some("odd-literal"),
        ],
        _ => Vec::new(),
    };
    features.into_iter().chain([late]).flatten().collect()
}

fn rare_type(column_type: &ColumnType) -> Option<&'static str> {
    use ColumnType::*;
    Some(match column_type {
        Int8 | Int16 | Int32 => "narrow",
        UInt8 | UInt16 | UInt32 | UInt64 => "unsigned",
        Decimal { .. } => "decimal",
        Dictionary => "dictionary",
        Binary => "binary",
        Date32 => "date",
        Timestamp { zone: None, .. } => "timestamp",
        Timestamp { .. } => "zoned",
        Struct(_) => "struct",
        _ => return None,
    })
}

fn query_features(query: &Query) -> Vec<&'static str> {
    let filter = query.filter.as_deref().unwrap_or_default();
    let has = |marks: &[&str]| marks.iter().any(|mark| filter.contains(mark));
    let features = [
        ("negation", has(&["NOT", "!=", "<>"])),
        ("null-test", has(&["NULL"])),
        ("substring", has(&["contains("]) && !has(&["st_contains("])),
        ("prefix", has(&["starts_with(", " LIKE "])),
        ("connective", has(&[") AND (", ") OR ("])),
        ("spatial", has(&["st_"])),
        ("limit", query.limit.is_some()),
        ("ranking", query.text_match.is_some() || query.nearest.is_some()),
    ];
    features.into_iter().filter(|(_, is_present)| *is_present).map(|(name, _)| name).collect()
}

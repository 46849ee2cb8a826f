//! Golden bytes, decoded under both sides. They show what a change does to real values.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::{
    model::{Any, Call, CallExpectation, Case},
    wording::{clip, count},
};
use harness::corpus::Corpus;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Subset,
    change::{Change, Severity, Verdict, changed_lines},
    protos::Protos,
    reading::{Item, Reading},
};

const SEGMENT_URL: &str = "/lance.table.IndexMetadata";

pub struct Golden<'a> {
    case: &'a Case,
    pub bytes: Any,
}

/// The distinct well-formed messages of a corpus whose type either side declares.
pub fn collect<'a>(corpus: &'a Corpus, old: &Protos, new: &Protos) -> Vec<Golden<'a>> {
    let mut cases: Vec<&Case> = corpus.entries.iter().map(|entry| &entry.case).collect();
    // Where two cases hold the same bytes, the one that says a release wrote them must win.
    cases.sort_by_key(|case| !case.source.is_captured());
    let mut seen = BTreeSet::new();
    let all = cases.into_iter().flat_map(|case| messages_of(case).into_iter().map(move |bytes| Golden { case, bytes }));
    all.filter(|golden| seen.insert((golden.bytes.type_url.clone(), golden.bytes.value.clone())))
        .filter(|golden| [old, new].iter().any(|side| side.message_at(&golden.bytes.type_url).is_some()))
        .collect()
}

fn messages_of(case: &Case) -> Vec<Any> {
    // Bytes that must be refused, or that the gate may skip, can be malformed on purpose.
    let (Some(call), Some(CallExpectation::Result(result))) = (&case.call, &case.expect) else { return Vec::new() };
    match call {
        Call::Gate { .. } => Vec::new(),
        Call::DecodeSegment { .. } => arguments_of(call),
        _ => arguments_of(call).into_iter().chain(result.values().filter_map(|it| Any::deserialize(it).ok())).collect(),
    }
}

/// The messages among the arguments of a call.
pub fn arguments_of(call: &Call) -> Vec<Any> {
    match call {
        Call::DecodeSegment { bytes } => vec![Any { type_url: SEGMENT_URL.to_owned(), value: bytes.clone() }],
        _ => json!(call).as_object().into_iter().flatten().filter_map(|(_, it)| Any::deserialize(it).ok()).collect(),
    }
}

/// One change for each way in which meanings change. `declared` are the changes about the descriptors.
pub fn compare(goldens: &[Golden], old: &Protos, new: &Protos, subset: Subset, declared: &[Change]) -> Vec<Change> {
    let broken = declared.iter().filter(|change| change.severity == Severity::Breaking);
    let judge = Judge { subset, broken: broken.map(|change| change.subject.as_str()).collect() };
    by_effect(goldens, old, new, "golden byte string", |golden, before, after| judge.effect(golden, before, after))
}

/// What the old side makes of bytes that only the new side has. The changes of the declarations say how bad that is.
pub fn under_older_readers(goldens: &[Golden], old: &Protos, new: &Protos) -> Vec<Change> {
    by_effect(goldens, old, new, "new golden byte string", |_, before, after| {
        let is_skipped = |item: &&Item| before.find(item).is_none() && item.numbers().is_some();
        let skipped = Vec::from_iter(after.items.iter().filter(is_skipped));
        let is_outermost =
            |item: &&&Item| !skipped.iter().any(|outer| item.label.starts_with(&format!("{}.", outer.label)));
        let skipped = skipped.iter().filter(is_outermost);
        let skipped = skipped.map(|it| format!("older readers skip {}, and older writers erase it", it.label));
        let is_unnamed = |item: &&Item| item.name.is_some() && before.find(item).is_some_and(|was| was.name.is_none());
        let unnamed = after.items.iter().filter(is_unnamed);
        let unnamed = unnamed.map(|it| format!("older readers meet a value of {} that they do not know", it.label));
        let effects = match &before.failure {
            Some(_) if after.failure.is_none() => vec!["older readers cannot decode them".to_owned()],
            _ => unnamed.chain(skipped).collect(),
        };
        (!effects.is_empty()).then(|| (Severity::Compatible, effects.join("; ")))
    })
}

fn by_effect(
    goldens: &[Golden],
    old: &Protos,
    new: &Protos,
    noun: &str,
    effect_of: impl Fn(&Golden, &Reading, &Reading) -> Option<Verdict>,
) -> Vec<Change> {
    let mut by_effect = BTreeMap::<Verdict, Vec<(&Golden, Vec<String>)>>::new();
    for golden in goldens {
        let (before, after) = (Reading::of(&golden.bytes, old), Reading::of(&golden.bytes, new));
        if let Some(effect) = effect_of(golden, &before, &after) {
            by_effect.entry(effect).or_default().push((golden, changed_lines(&before.lines(), &after.lines())));
        }
    }
    let change = |((severity, reason), affected): (_, Vec<(&Golden, Vec<String>)>)| {
        let mut cases = Vec::from_iter(affected.iter().map(|(golden, _)| golden.case));
        cases.dedup_by_key(|case| &case.id);
        let change = Change::new(severity, count(affected.len(), noun), reason).touching(cases);
        let shown = affected.into_iter().flat_map(|(golden, diff)| {
            [format!("{}: {}", golden.case.id, clip(&hex::encode(&golden.bytes.value), 100))].into_iter().chain(diff)
        });
        change.showing(shown.collect())
    };
    by_effect.into_iter().map(change).collect()
}

struct Judge<'a> {
    subset: Subset,
    /// The full names of the declarations with a breaking change.
    broken: BTreeSet<&'a str>,
}

impl Judge<'_> {
    /// The worst that happens to the meaning of one golden.
    fn effect(&self, golden: &Golden, before: &Reading, after: &Reading) -> Option<Verdict> {
        match (&before.failure, &after.failure) {
            // They had no meaning to change.
            (Some(_), _) => None,
            // A field that a case made up, to see it skipped, is in no stored table.
            (None, Some(_)) if before.has_unknown_parts && !golden.case.source.is_captured() => {
                Some((Severity::Risky, "no longer decoded; they hold fields that the old side does not declare".into()))
            }
            (None, Some(_)) => Some((Severity::Breaking, "no longer decoded".into())),
            (None, None) => {
                let gained =
                    after.items.iter().filter(|item| self.subset != Subset::Old && before.find(item).is_none());
                let gained = gained.map(|item| {
                    (
                        Severity::Compatible,
                        format!("{} was skipped or had its default, and now has a value", item.label),
                    )
                });
                let changed = before.items.iter().filter_map(|item| self.change(item, after.find(item)));
                changed.chain(gained).min_by_key(|(severity, _)| std::cmp::Reverse(*severity))
            }
        }
    }

    fn change(&self, before: &Item, after: Option<&Item>) -> Option<Verdict> {
        let is_broken = before.declarations.iter().any(|name| self.broken.contains(name.as_str()));
        let label = &before.label;
        match after {
            None if self.subset == Subset::New && !is_broken => None,
            None => {
                let severity = if is_broken { Severity::Breaking } else { Severity::Risky };
                Some((severity, format!("{label} is now skipped or has its default")))
            }
            Some(after) if !before.has_value_of(after) => {
                Some((Severity::Breaking, format!("{label} is read as another value")))
            }
            Some(after) if is_broken && before.to_string() != after.to_string() => {
                Some((Severity::Breaking, format!("{label} is read as something else")))
            }
            Some(_) => None,
        }
    }
}

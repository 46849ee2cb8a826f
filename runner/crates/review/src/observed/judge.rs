//! From what was seen of each specimen to changes. Specimens that changed alike share one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use conformance_spec::{rules, wording::clip};
use harness::corpus::Corpus;

use super::{
    CROSSINGS, Fate, FateRow, Seen,
    crossing::{Crossed, OLD_READS_NEW},
    specimens::{Specimen, names},
    stored::{Aspect, Difference},
};
use crate::change::{Change, Layer, Severity, Severity::*, Touched};

/// What a change's specimens have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    aspect: Option<Aspect>,
    subject: String,
    severity: Severity,
    reason: &'static str,
    rules: BTreeSet<&'static str>,
}

pub fn changes(seen: &[Seen]) -> Result<Vec<Change>> {
    let mut kinds = BTreeMap::<Kind, Vec<(&Specimen, Vec<String>)>>::new();
    for Seen { specimen, differences, crossed, .. } in seen {
        // An analyzer's table is not read, so another of its type shows whether the old engine keeps off.
        let is_alike = |it: &&Seen| !it.specimen.queries.is_empty() && it.specimen.storage == specimen.storage;
        let read = seen.iter().find(is_alike).filter(|_| specimen.queries.is_empty()).map_or(crossed, |it| &it.crossed);
        let is_guarded =
            differences.iter().any(|it| it.aspect == Aspect::Version) && read[OLD_READS_NEW].fate != Fate::Uses;
        let has_other_settings = differences.iter().any(is_of_analyzer);
        for alike in differences.chunk_by(|a, b| (&a.aspect, &b.aspect) == (&Aspect::Terms, &Aspect::Terms)) {
            let is_guarded = match alike[0].aspect {
                Aspect::Terms => is_guarded || has_other_settings,
                // The table of its type has shown that already.
                Aspect::Details | Aspect::Version if specimen.queries.is_empty() && !is_of_analyzer(&alike[0]) => {
                    continue;
                }
                Aspect::Manifest => false,
                _ => is_guarded,
            };
            kinds.entry(of_difference(&alike[0], is_guarded)).or_default().push((specimen, evidence(alike)));
        }
        for (crossing, it) in crossed.iter().enumerate() {
            let of_specimen = (*specimen, Vec::from_iter(it.evidence.clone()));
            of_fate(crossing, it).into_iter().for_each(|kind| kinds.entry(kind).or_default().push(of_specimen.clone()));
        }
    }
    let corpus = Corpus::built_in_part(|_| false)?;
    Ok(kinds.into_iter().map(|(kind, specimens)| change(kind, &specimens, &corpus)).collect())
}

/// A reader takes these settings from the index, so another default of one changes no stored table.
fn is_of_analyzer(Difference { aspect, part, .. }: &Difference) -> bool {
    let names = "base_tokenizer language max_token_length lower_case stem remove_stop_words ascii_folding \
        min_ngram_length max_ngram_length prefix_only";
    *aspect == Aspect::Details && names.split_whitespace().any(|name| part.ends_with(&format!("({name})")))
}

fn change(kind: Kind, specimens: &[(&Specimen, Vec<String>)], corpus: &Corpus) -> Change {
    let mut evidence = Vec::new();
    for (position, (_, lines)) in specimens.iter().enumerate() {
        if specimens[..position].iter().all(|(_, earlier)| earlier != lines) {
            let alike = specimens.iter().filter(|(_, other)| other == lines).map(|(specimen, _)| *specimen);
            evidence.extend([names(alike)].into_iter().chain(lines.iter().cloned()));
        }
    }
    let types = BTreeSet::from_iter(specimens.iter().filter_map(|(it, _)| it.storage).map(|it| it.name()));
    let cites = |rules: &[String]| rules.iter().any(|rule| kind.rules.contains(rule.as_str()));
    let mut cases = Vec::from_iter(corpus.outlines().iter().filter(|it| cites(&it.rules)).map(|it| it.id.clone()));
    // Where a rule has cases for each type of index, their ids name it.
    let names_a_type = |id: &String| id.split('/').any(|part| types.contains(part.trim_start_matches("json-")));
    if cases.iter().any(names_a_type) {
        cases.retain(names_a_type);
    }
    let touched = Touched { cases, rules: kind.rules.iter().map(|&it| it.to_owned()).collect() };
    let is_of_table = types.is_empty() || matches!(kind.aspect, Some(Aspect::Manifest | Aspect::Flags));
    let layer = if is_of_table { Layer::Other } else { Layer::Index };
    let subject = match Vec::from_iter(&types)[..] {
        [_] | [_, _] | [_, _, _] if !is_of_table => format!("{}: {}", Vec::from_iter(types).join(", "), kind.subject),
        _ => kind.subject,
    };
    Change { layer, touched, ..Change::new(kind.severity, subject, kind.reason).showing(evidence) }
}

fn evidence(differences: &[Difference]) -> Vec<String> {
    let line = |mark, value: fn(&Difference) -> &Option<String>| {
        let present = differences.iter().filter_map(|it| Some((it, value(it).as_ref()?)));
        let texts = present.map(|(it, value)| if it.aspect == Aspect::Terms { &it.part } else { value });
        let is_terms = differences[0].aspect == Aspect::Terms;
        let text = Vec::from_iter(texts.map(|it| if is_terms { format!("{it:?}") } else { clip(it, 200) })).join(" ");
        differences.iter().any(|it| value(it).is_some()).then(|| format!("{mark} {text}"))
    };
    line('-', |it| &it.old).into_iter().chain(line('+', |it| &it.new)).collect()
}

/// `is_guarded`: the index's version changed too, and the old engine does not use it.
fn of_difference(Difference { aspect, part, old, new }: &Difference, is_guarded: bool) -> Kind {
    let (severity, reason) = match (aspect, old, new) {
        (Aspect::Terms, ..) if is_guarded => (
            Risky,
            "other terms, under a new version or other stored settings: safe only if every reader goes by those",
        ),
        (Aspect::Terms, ..) => (
            Breaking,
            "the same texts and settings give other terms, under the same version: a search by one engine for these words misses rows that the other indexed",
        ),
        (Aspect::TermFile, ..) => (Risky, "those of only one side can be read, so a change of them would go unseen"),
        (Aspect::Regression, ..) => {
            (Breaking, "the old engine gets this right on its own table, and the new one does not")
        }
        (Aspect::Repair, ..) => (Compatible, "only the new engine gets this right on its own table"),
        (Aspect::Answers, ..) => {
            (Risky, "each engine answers otherwise on its own table: `run` on both shows which follows the spec")
        }
        (Aspect::Build, None, _) => (Risky, "the new engine no longer builds this"),
        (Aspect::Build, ..) => (Compatible, "only the new engine builds this"),
        (Aspect::Version, ..) => {
            (Risky, "another version is written: an engine with a lower ceiling must skip the index")
        }
        (Aspect::TypeUrl, Some(old), Some(new)) if old.eq_ignore_ascii_case(new) => {
            (Compatible, "only its letter case changed")
        }
        (Aspect::TypeUrl, ..) => (Risky, "another name is stored: safe only if every reader knows both"),
        (Aspect::Flags, None, _) => (Risky, "now set: an engine that does not know it must refuse the table"),
        (Aspect::Flags, ..) => (Compatible, "no longer set"),
        (Aspect::Details, None, _) if !is_guarded => {
            (Risky, "now set, under the same version: safe only if older engines may ignore and erase it")
        }
        (_, None, _) => (Compatible, "new: an older writer that does not know it leaves it out on a rewrite"),
        _ if is_guarded => (Compatible, "changed, together with the index's version"),
        (_, _, None) => (Risky, "no longer written, under the same version: safe only if no reader needs it"),
        _ => (Risky, "changed under the same version: safe only if every reader goes by what is stored"),
    };
    let (subject, rules) = match aspect {
        Aspect::Terms | Aspect::TermFile => ("the terms".to_owned(), vec!["ANA-5", "ANA-7"]),
        Aspect::Answers | Aspect::Regression | Aspect::Repair => (part.clone(), vec!["QRY-1"]),
        Aspect::Build => (part.clone(), Vec::new()),
        Aspect::Version => (part.clone(), vec!["VER-1", "VER-4", "VER-5"]),
        Aspect::TypeUrl => (part.clone(), vec!["DET-6", "VER-2"]),
        Aspect::Flags => (part.clone(), Vec::new()),
        Aspect::Details => {
            (format!("details, {part}"), naming(part.rsplit(['(', '.']).next().and_then(|it| it.strip_suffix(')'))))
        }
        Aspect::Segment => (format!("IndexMetadata, {part}"), vec!["DET-10"]),
        Aspect::File(name) => (format!("{name}, {part}"), naming(Some(name))),
        Aspect::Manifest => (format!("Manifest, {part}"), Vec::new()),
    };
    Kind { aspect: Some(aspect.clone()), subject, severity, reason, rules: rules.into_iter().collect() }
}

/// The rules whose text has this name, as code.
fn naming(name: Option<&str>) -> Vec<&'static str> {
    let has_name = |rule: &&rules::Rule| name.is_some_and(|name| rule.text.contains(&format!("`{name}`")));
    rules::all().iter().filter(has_name).map(|rule| rule.id).collect()
}

fn of_fate(crossing: usize, &Crossed { fate, is_of_writer, .. }: &Crossed) -> Option<Kind> {
    let (is_by_new, is_upkeep) = (crossing < OLD_READS_NEW, crossing % 2 == 1);
    let (severity, reason) = match (fate, is_by_new) {
        (Fate::Misreads, true) => (Breaking, "stored tables give wrong rows, with no error"),
        (Fate::Misreads, false) => {
            (Breaking, "wrong rows, with no error: no version keeps the old engine from the index")
        }
        (Fate::Deletes, _) => (Breaking, "the index is gone from the table"),
        (Fate::Crashes, _) => (Breaking, "the engine panics, hangs or dies"),
        (Fate::Refuses, true) if is_of_writer => {
            (Risky, "the old engine then raises: safe only if none comes back to the table")
        }
        (Fate::Refuses, false) if is_of_writer => (Breaking, "the new engine then raises on its own table"),
        (Fate::Refuses, true) => (Breaking, "stored tables no longer work"),
        (Fate::Refuses, false) => (Risky, "safe only if no old engine meets such a table"),
        (Fate::Hides, true) if !is_upkeep => (Risky, "stored indexes are no longer used, until they are built again"),
        _ => return None,
    };
    let rules = if is_upkeep { ["VER-4", "VER-5"] } else { ["VER-1", "VER-2"] };
    let subject = format!(
        "{}, and {}{fate}",
        CROSSINGS[crossing].to_lowercase(),
        if is_of_writer { "the writer then " } else { "" }
    );
    Some(Kind { aspect: None, subject, severity, reason, rules: rules.into() })
}

/// The worst row first.
pub fn table(seen: &[Seen]) -> Vec<FateRow> {
    let mut rows = BTreeMap::<_, Vec<&Specimen>>::new();
    for it in seen.iter().filter(|it| it.crossed.iter().any(|it| it.fate != Fate::NotAsked)) {
        let fates = it.crossed.each_ref().map(|it| it.fate);
        rows.entry((fates.into_iter().max(), fates)).or_default().push(it.specimen);
    }
    rows.into_iter().rev().map(|((_, fates), specimens)| FateRow { indexes: names(specimens), fates }).collect()
}

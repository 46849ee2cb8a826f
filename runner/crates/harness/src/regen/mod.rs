//! Fills in the answers that cases lack, and rewrites those that may be rewritten.
//!
//! `refresh` works out what a case would have to expect, and `edit` puts that into its file. A new answer is kept only
//! if the implementation that gave it then passes the case, and the new text is read back before it is offered.

pub mod checkout;
mod condense;
mod edit;
mod race;
mod refresh;
mod rows;

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use conformance_spec::model::{Case, Origin, Source};
use engines::{Adapter, interrupt};
use serde_json::json;

use crate::{
    corpus::{
        self, Checks, Corpus, Entry,
        answers::{self, Expectations},
    },
    drive::{self, Observation, Parties},
    record::{CaseResult, Outcome},
};

pub use refresh::left_open;

pub struct Regen<'a> {
    pub corpus: &'a Corpus,
    pub checks: Checks<'a>,
    pub adapter: &'a Adapter,
    /// The adapter is not the reference, so its answers are captured.
    pub captures: bool,
    /// Also rewrite derived answers, or when capturing, captured ones.
    pub accepts: bool,
}

#[derive(Default)]
pub struct Plan {
    pub rewrites: Vec<Rewrite>,
    pub revisions: Vec<Revision>,
    /// Cases whose answer the adapter does not give, and that may not be rewritten.
    pub conflicts: Vec<CaseResult>,
    /// Cases that lack an answer and cannot be given one, each with the reason.
    pub undefined: Vec<(String, String)>,
    /// How many answered cases the adapter does not support.
    pub unchecked: usize,
}

pub struct Rewrite {
    pub file: PathBuf,
    pub old: String,
    pub new: String,
}

/// A case with other answers.
pub struct Revision {
    pub case: Case,
    old: Expectations,
    new: Expectations,
    /// `None` if it stays.
    source: Option<String>,
}

impl Revision {
    /// For each answer that changes: where it is, what it was, and what it becomes.
    pub fn changes(&self) -> impl Iterator<Item = (String, String, String)> {
        let pairs = self.old.iter().zip(self.new.values()).filter(|((_, old), new)| old != new);
        pairs.map(|((slot, old), new)| (answers::key_of(*slot), old.to_string(), new.to_string()))
    }

    fn first_change(&self) -> String {
        self.changes().next().map(|(place, _, new)| format!("{place} would expect {new}")).unwrap_or_default()
    }
}

impl Regen<'_> {
    pub fn plan(&self, entries: &[&Entry], on_case: &dyn Fn()) -> Result<Plan> {
        let (mut parties, mut plan) = (Parties::new(self.adapter, None), Plan::default());
        for &entry in entries {
            ensure!(!interrupt::requested(), "interrupted; nothing was written");
            on_case();
            if entry.draft.is_some() {
                match self.revise(entry, &mut parties) {
                    Ok(revision) => plan.revisions.push(revision),
                    Err(cause) => plan.undefined.push((entry.case.id.clone(), format!("{cause:#}"))),
                }
                continue;
            }
            let observed = drive::case(&entry.case, &mut parties);
            match observed.outcome() {
                Outcome::Pass if self.captures || corpus::race::position(&entry.case.steps).is_none() => {}
                // A run tries only the ending that the adapter takes.
                Outcome::Pass => match self.revise(entry, &mut parties) {
                    Ok(revision) if corpus::digest(&revision.case) == corpus::digest(&entry.case) => {}
                    Ok(revision) if self.may_rewrite(&entry.case.source) => plan.revisions.push(revision),
                    revised => {
                        let why = revised.map_or_else(|cause| format!("{cause:#}"), |it| it.first_change());
                        let why = format!("its answers are not those of the serial orders: {why}");
                        plan.conflicts.push(Observation::of_error(why).into_result(&entry.case));
                    }
                },
                // No release takes every case, and the reference no proposal.
                Outcome::Unsupported
                    if self.captures || drive::for_lack_of_a_proposal(&entry.case, &parties).is_some() =>
                {
                    plan.unchecked += 1;
                }
                Outcome::Fail if !self.captures && refresh::differs_only_where_open(&entry.case, &observed) => {
                    plan.unchecked += 1;
                }
                _ => match self.may_rewrite(&entry.case.source).then(|| self.revise(entry, &mut parties)) {
                    Some(Ok(revision)) if revision.old != revision.new => plan.revisions.push(revision),
                    _ => plan.conflicts.push(observed.into_result(&entry.case)),
                },
            }
        }
        plan.rewrites = self.rewrites(&plan.revisions)?;
        Ok(plan)
    }

    /// A release never overrules the rule, and the reference never overrules what a release was seen to do.
    fn may_rewrite(&self, source: &Source) -> bool {
        match self.captures {
            true => self.accepts && source.is_captured(),
            false => !source.has_captured_part() && (self.accepts || *source == Source::of(Origin::Generated)),
        }
    }

    fn revise(&self, entry: &Entry, parties: &mut Parties) -> Result<Revision> {
        let mut written = json!(entry.case);
        let old = entry.draft.clone().unwrap_or_else(|| answers::expectations(&written));
        let keeps_given = entry.draft.is_some() && !self.may_rewrite(&entry.case.source);
        let new = match corpus::race::position(&entry.case.steps) {
            Some(race) => race::expectations(&entry.case, race, &old, keeps_given, parties)?,
            None => refresh::expectations(&entry.case, &refresh::observe(&entry.case, parties), &old, keeps_given)?,
        };
        new.iter().for_each(|(slot, expect)| answers::set(&mut written, *slot, expect.clone()));
        answers::leave_rows_out(&mut written);
        let mut case: Case = serde_json::from_value(written)?;
        let result = drive::case(&case, parties).into_result(&case);
        if result.outcome != Outcome::Pass {
            let step = |number: Option<usize>| number.map(|number| format!("step {number}: ")).unwrap_or_default();
            let problem = result.problems.first().map(|it| format!("{}{}", step(it.step), it.message));
            let hint =
                if keeps_given { "; an answer that it gives is contradicted, so mend or delete that" } else { "" };
            bail!("it does not pass even so: {}{hint}", problem.or(result.reason).unwrap_or_default());
        }
        let source = self.source_after(entry, &old).filter(|source| *source != case.source && old != new);
        case.source = source.clone().unwrap_or(case.source);
        Ok(Revision { case, old, new, source: source.map(String::from) })
    }

    fn source_after(&self, entry: &Entry, old: &Expectations) -> Option<Source> {
        let ours = if self.captures { Origin::Captured(self.adapter.release().to_string()) } else { Origin::Generated };
        let theirs = &entry.case.source;
        // What else the author wrote there is kept.
        let has_own_words = matches!(theirs.origin, Some(Origin::Other(_)));
        let note = if has_own_words { Some(theirs.clone().into()) } else { theirs.note.clone() };
        let noted = Source { note, ..Source::of(ours.clone()) };
        if entry.draft.is_none() {
            return self.captures.then_some(noted);
        }
        // The author vouches for the answers, and checks them in the diff.
        if !self.captures && *theirs != Source::default() && !theirs.has_captured_part() {
            return None;
        }
        if *theirs == noted || old.values().all(|expect| !refresh::holds_an_answer(expect)) {
            return Some(noted);
        }
        // This protects the author's own answers from the next run.
        let is_said = theirs.in_part.last().or(theirs.origin.as_ref()) == Some(&ours);
        (!is_said).then(|| Source { in_part: [theirs.in_part.clone(), vec![ours]].concat(), ..theirs.clone() })
    }

    fn rewrites(&self, revisions: &[Revision]) -> Result<Vec<Rewrite>> {
        let mut by_file = BTreeMap::<_, Vec<(&Entry, &Revision)>>::new();
        // A result may really be the text that marks a blank.
        for revision in revisions.iter().filter(|revision| revision.old != revision.new) {
            let entry = self.corpus.find(&revision.case.id).context("a revised case is not in the corpus")?;
            by_file.entry(&entry.file).or_default().push((entry, revision));
        }
        let rewrite = |(file, revised): (&PathBuf, Vec<(&Entry, &Revision)>)| {
            let old = self.corpus.text_of(revised[0].0)?;
            // Of a built-in file, only the selected cases may have been expanded.
            let whole = self.corpus.is_built_in().then(|| self.corpus.reparse(file, &old, self.checks)).transpose()?;
            let entries = whole.as_ref().unwrap_or(&self.corpus.entries);
            let all: Vec<&Entry> = entries.iter().filter(|it| it.file == *file).collect();
            let new = edit::rewritten(&old, &all, &revised)?;
            let mut meant: BTreeMap<_, _> = all.iter().map(|entry| (&entry.case.id, &entry.case)).collect();
            meant.extend(revised.iter().map(|(_, revision)| (&revision.case.id, &revision.case)));
            for Entry { case, .. } in self.corpus.reparse(file, &new, self.checks)? {
                let meant = meant.get(&case.id);
                let is_as_meant =
                    meant.is_some_and(|it| corpus::digest(it) == corpus::digest(&case) && it.source == case.source);
                ensure!(is_as_meant, "{}: the answer of `{}` cannot be written there", file.display(), case.id);
            }
            Ok(Rewrite { file: file.clone(), old, new })
        };
        by_file.into_iter().map(rewrite).collect()
    }
}

impl Plan {
    /// The cases as they will be, but for those that still lack an answer.
    pub fn cases<'a>(&'a self, corpus: &'a Corpus) -> impl Iterator<Item = &'a Case> {
        let revised: BTreeMap<_, _> = self.revisions.iter().map(|it| (&it.case.id, &it.case)).collect();
        let case = move |entry: &'a Entry| {
            revised.get(&entry.case.id).copied().or(entry.draft.is_none().then_some(&entry.case))
        };
        corpus.entries.iter().filter_map(case)
    }
}

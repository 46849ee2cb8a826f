//! The review of a change to the format.
//!
//! Each [`Side`] is read from a `tree` of files. `schema` compares the descriptors, `golden` what stored bytes mean,
//! `comments`, `rules` and `prose` what is written about them, and `answers` the cases. Each gives [`Change`]s.
//!
//! This crate is a part of the `lance-conformance` program, and no stable library.

#![doc(hidden)]

mod answers;
mod change;
mod collisions;
mod comments;
pub mod gate_check;
mod golden;
mod prose;
mod protos;
mod reading;
mod rules;
mod schema;
mod side;
mod tree;
mod words;

pub use self::{
    change::{Change, Severity},
    side::Side,
};
use anyhow::Result;
use conformance_spec::{model::Case, wording::count};
use harness::corpus::{Corpus, digest};

pub struct Review {
    pub title: String,
    /// What was compared and what was not, so that silence is not taken for a pass.
    pub scope: Vec<String>,
    pub changes: Vec<Change>,
}

/// The side that declares only a part of the other's messages, when this project's files meet Lance's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Subset {
    Neither,
    Old,
    New,
}

impl Review {
    pub fn of(old: &Side, new: &Side) -> Result<Self> {
        let subset = match (old.is_ours(), new.is_ours()) {
            (true, false) => Subset::Old,
            (false, true) => Subset::New,
            _ => Subset::Neither,
        };
        let mut changes = schema::compare(&old.protos, &new.protos, subset)?;
        let mut scope = vec![format!("Compared {} with {}.", old.protos.summary(), new.protos.summary())];
        if subset != Subset::Neither {
            scope.push(
                "This project declares only a part of Lance's messages. The rest was not compared. Nor were comments."
                    .into(),
            );
        }
        if old.protos.have_extensions() || new.protos.have_extensions() {
            scope.push("Extensions were not compared.".into());
        }

        // The old side's bytes stand for what is already stored.
        let built_in = (old.suite.is_none() && old.protos.have_lance_package())
            .then(|| Corpus::built_in_part(|_| true))
            .transpose()?;
        let corpus = old.suite.as_ref().map(|suite| &suite.corpus).or(built_in.as_ref());
        let goldens = corpus.map_or_else(Vec::new, |corpus| golden::collect(corpus, &old.protos, &new.protos));
        scope.push(format!("Decoded {} under both sides.", count(goldens.len(), "golden byte string")));
        changes.extend(golden::compare(&goldens, &old.protos, &new.protos, subset, &changes));

        // A case that the change itself has rewritten or removed is no longer in its way.
        let is_unchanged = |case: &&Case| {
            let now =
                |suite: &side::Suite| suite.corpus.find(&case.id).is_some_and(|it| digest(&it.case) == digest(case));
            new.suite.as_ref().is_none_or(now)
        };
        let cases = corpus.into_iter().flat_map(|corpus| &corpus.entries).map(|entry| &entry.case);
        collisions::name(cases.filter(is_unchanged), &old.protos, &new.protos, &mut changes);

        if subset == Subset::Neither {
            changes.extend(comments::compare(&old.protos, &new.protos));
        }
        match (&old.pages, &new.pages) {
            (Some(old), Some(new)) if old.have_rules == new.have_rules => {
                changes.extend(prose::compare(old, new));
                scope.push(format!("Compared the text of {} in {}.", count(new.texts.len(), "page"), new.folder));
            }
            (None, None) => {}
            _ => scope.push("The sides have no pages of one kind, so no prose was compared.".into()),
        }

        if let (Some(old), Some(new)) = (&old.suite, &new.suite) {
            changes.extend(rules::compare(&old.rules, &new.rules));
            changes.extend(answers::compare(&old.corpus, &new.corpus)?);
            let size = |suite: &side::Suite| {
                format!("{} and {}", count(suite.rules.len(), "rule"), count(suite.corpus.entries.len(), "case"))
            };
            scope.push(format!("Compared {} with {}.", size(old), size(new)));
        } else if old.suite.is_some() || new.suite.is_some() {
            scope.push("Only one side has rules and cases, so those were not compared.".into());
        }
        Ok(Self { title: format!("{} to {}", old.name, new.name), scope, changes })
    }

    pub fn worst(&self) -> Option<Severity> {
        self.changes.iter().map(|change| change.severity).max()
    }
}

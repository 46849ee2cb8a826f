//! What a failing history has in common with others of the same fault.
//!
//! The cause of wrong rows is the ingredients that its shrunk history still needs. That of an error is its message.

use std::{collections::BTreeSet, fmt};

use harness::record::{Problem, Symptom};

use crate::ingredients::{Ingredients, NO_INDEX, Role, STABLE_IDS};

/// It shows as one line of text, which a baseline can list.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    WrongRows(Needs),
    /// No query went wrong, but `--verify` finds this in the table.
    Damage {
        check: String,
        needs: Needs,
    },
    /// How a process ended is no part of the cause: a crash and its restart race for that.
    Crash,
    /// The gist of the message.
    Error(String),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    indexes: BTreeSet<String>,
    words: Vec<&'static str>,
    /// They stand in brackets, and a baseline may leave them out.
    finer_words: Vec<&'static str>,
}

impl Needs {
    fn of(ingredients: &Ingredients) -> Self {
        use Role::*;
        let (roles, finer_roles): (&[Role], &[Role]) = match ingredients.in_roles(&[Upheaval]).is_empty() {
            true => (&[Setting, Lesser], &[Manner, Nuance]),
            false => (&[Upheaval, Setting], &[Manner]),
        };
        let ids = ingredients.has(STABLE_IDS).then_some(STABLE_IDS);
        Self {
            indexes: ingredients.indexes.clone(),
            words: ids.into_iter().chain(ingredients.in_roles(roles)).collect(),
            finer_words: ingredients.in_roles(finer_roles),
        }
    }
}

impl fmt::Display for Needs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indexes = self.indexes.iter().map(String::as_str).chain(self.indexes.is_empty().then_some(NO_INDEX));
        f.write_str(&indexes.chain(self.words.iter().copied()).collect::<Vec<_>>().join(" "))?;
        if self.finer_words.is_empty() { Ok(()) } else { write!(f, " ({})", self.finer_words.join(" ")) }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongRows(needs) => write!(f, "wrong rows: {needs}"),
            Self::Damage { check, needs } => write!(f, "{check}: {needs}"),
            Self::Crash => f.write_str("the adapter died"),
            Self::Error(gist) => f.write_str(gist),
        }
    }
}

impl Cause {
    /// `damage` is the check that found it, if no query did.
    pub fn of(ingredients: &Ingredients, problem: &Problem, damage: Option<&str>) -> Self {
        match (problem.symptom, damage) {
            (Symptom::WrongAnswer, None) => Self::WrongRows(Needs::of(ingredients)),
            (Symptom::WrongAnswer, Some(check)) => {
                Self::Damage { check: check.to_owned(), needs: Needs::of(ingredients) }
            }
            (Symptom::Crash, _) => Self::Crash,
            (Symptom::Hang | Symptom::Panic | Symptom::Refusal, _) => Self::Error(problem.gist()),
        }
    }

    /// What `--verify` found, if that is all that went wrong.
    pub fn damage(&self) -> Option<&str> {
        if let Self::Damage { check, .. } = self { Some(check) } else { None }
    }

    /// Whether a history has all that this needs, so that it may well fail for this reason.
    pub fn may_explain(&self, history: &Ingredients) -> bool {
        let (Self::WrongRows(needs) | Self::Damage { needs, .. }) = self else { return false };
        needs.indexes.is_subset(&history.indexes)
            && needs.words.iter().chain(&needs.finer_words).all(|it| history.has(it))
    }

    /// What it needs, but for the types of index.
    pub fn words(&self) -> impl Iterator<Item = &'static str> {
        let needs = if let Self::WrongRows(needs) | Self::Damage { needs, .. } = self { Some(needs) } else { None };
        needs.into_iter().flat_map(|needs| {
            needs
                .indexes
                .is_empty()
                .then_some(NO_INDEX)
                .into_iter()
                .chain(needs.words.clone())
                .chain(needs.finer_words.clone())
        })
    }

    /// The same without its words in brackets.
    pub fn broadly(&self) -> Self {
        let mut broad = self.clone();
        if let Self::WrongRows(needs) | Self::Damage { needs, .. } = &mut broad {
            needs.finer_words.clear();
        }
        broad
    }

    /// Safe as a file name.
    pub fn slug(&self) -> String {
        let text = self.to_string();
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
        let slug = words.take(12).collect::<Vec<_>>().join("-").to_lowercase();
        format!("{}-{}", &slug[..slug.len().min(80)], &harness::text::digest(&text)[..6])
    }

    /// The id of the case that its finding is saved as.
    pub fn case_id(&self) -> String {
        format!("fuzz/{}", self.slug())
    }
}

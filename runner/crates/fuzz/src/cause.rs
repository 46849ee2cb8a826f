//! What a failing history has in common with others of the same fault.
//!
//! The cause of wrong rows is the ingredients that its shrunk history still needs. That of an error is its message.
//!
//! That describes and does not diagnose: one fault can show under several causes, and of two faults that share one, only
//! the first is saved and judged.

use std::{collections::BTreeSet, fmt};

use harness::record::{Problem, Symptom, Wrongness};

use crate::ingredients::{Ingredients, NO_INDEX, Role, STABLE_IDS};

/// It shows as one line of text, which a baseline can list.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    WrongRows(Needs, Wrongness),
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
    /// They stand in brackets.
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

    fn broad_text(&self) -> String {
        let indexes = self.indexes.iter().map(String::as_str).chain(self.indexes.is_empty().then_some(NO_INDEX));
        indexes.chain(self.words.iter().copied()).collect::<Vec<_>>().join(" ")
    }

    fn text(&self, wrongness: Option<Wrongness>) -> String {
        let finer = self.finer_words.iter().map(|&it| it.to_owned()).chain(wrongness.map(|it| it.to_string()));
        match finer.collect::<Vec<_>>().join(" ").as_str() {
            "" => self.broad_text(),
            finer => format!("{} ({finer})", self.broad_text()),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongRows(needs, wrongness) => write!(f, "wrong rows: {}", needs.text(Some(*wrongness))),
            Self::Damage { check, needs } => write!(f, "{check}: {}", needs.text(None)),
            Self::Crash => f.write_str("the adapter died"),
            Self::Error(gist) => f.write_str(gist),
        }
    }
}

impl Cause {
    /// `damage` is the check that found it, if no query did.
    pub fn of(ingredients: &Ingredients, problem: &Problem, damage: Option<&str>) -> Self {
        match (problem.symptom, damage) {
            (Symptom::WrongAnswer, None) => Self::WrongRows(Needs::of(ingredients), Wrongness::of(problem)),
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

    /// Wrong rows go with wrong entries, but say nothing of a file that is garbled. So a recipe must name such damage.
    pub fn telling_damage(&self) -> Option<&str> {
        self.damage().filter(|check| !check.ends_with("-entries"))
    }

    fn needs(&self) -> Option<&Needs> {
        if let Self::WrongRows(needs, _) | Self::Damage { needs, .. } = self { Some(needs) } else { None }
    }

    /// Whether a history has all that this needs, so that it may well fail for this reason.
    pub fn may_explain(&self, history: &Ingredients) -> bool {
        let Some(needs) = self.needs() else { return false };
        needs.indexes.is_subset(&history.indexes)
            && needs.words.iter().chain(&needs.finer_words).all(|it| history.has(it))
    }

    /// What it needs, but for the types of index.
    pub fn words(&self) -> impl Iterator<Item = &'static str> {
        self.needs().into_iter().flat_map(|needs| {
            let no_index = needs.indexes.is_empty().then_some(NO_INDEX);
            no_index.into_iter().chain(needs.words.iter().chain(&needs.finer_words).copied())
        })
    }

    /// As a baseline may list it: in full, and for wrong rows also without the brackets, as older ones have it.
    pub fn spellings(&self) -> Vec<String> {
        let broad = if let Self::WrongRows(needs, _) = self { Some(needs.broad_text()) } else { None };
        [self.to_string()].into_iter().chain(broad.map(|it| format!("wrong rows: {it}"))).collect()
    }

    /// Safe as a file name.
    pub fn slug(&self) -> String {
        slug(&self.to_string())
    }

    /// The id of the case that a finding with this spelling of its cause is saved as.
    pub fn case_id(spelling: &str) -> String {
        format!("fuzz/{}", slug(spelling))
    }
}

fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let slug = words.take(12).collect::<Vec<_>>().join("-").to_lowercase();
    format!("{}-{}", &slug[..slug.len().min(80)], &harness::text::digest(text)[..6])
}

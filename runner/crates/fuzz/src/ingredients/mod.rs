//! The words for what a history is made of.
//!
//! Those of a shrunk history say what its fault needs. The same words name a cause, match a finding with the catalogue,
//! and tell the guide what has been tried.

mod queries;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::model::{CreateIndex, IndexType, QueryStep, RenameColumn, Step};

pub use writes::name_of_write;

/// How much an ingredient says about a fault. Where a word has two roles, the earlier counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// A write that moves rows or rewrites segments.
    Upheaval,
    /// The shrinker takes it away wherever it can, so what is left of it is needed.
    Setting,
    /// The same, but finer than the causes that baselines list.
    Manner,
    /// A stale entry shows under any predicate, and an append often only gives upkeep some work. So this tells causes
    /// apart only where there was no upheaval.
    Lesser,
    /// The same, but finer than the causes that baselines list.
    Nuance,
    /// No part of a cause.
    Background,
}

pub const STABLE_IDS: &str = "stable-ids";
pub const NO_INDEX: &str = "no-index";
pub const NO_TEXT_INDEX: &str = "no-text-index";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ingredients {
    words: BTreeMap<&'static str, Role>,
    /// Such as `btree` and `json-btree`.
    pub indexes: BTreeSet<String>,
    /// One under a JSON wrapper counts as both.
    pub index_types: BTreeSet<IndexType>,
}

impl Ingredients {
    pub fn of(steps: &[Step]) -> Self {
        let mut all = Self::default();
        for step in steps {
            match step {
                Step::Query(asked) => queries::note(&mut all, asked, steps),
                other => writes::note(&mut all, other),
            }
            // The shrinker can make a query of a write's filter.
            if let Some(filter) = step.inner().filter().filter(|_| step.inner().is_write()) {
                let mut own = Self::default();
                queries::note_filter(&mut own, filter, steps);
                own.words().for_each(|word| all.add(word, Role::Background));
            }
        }
        let names: BTreeSet<&str> = builds(steps).map(|index| index.name.as_str()).collect();
        all.add_if(names.is_empty(), NO_INDEX, Role::Background);
        all.add_if(names.len() > 1, "two-indexes", Role::Manner);
        all
    }

    /// Of one query that follows `history`.
    pub fn of_query(asked: &QueryStep, history: &[Step]) -> Self {
        let mut own = Self::default();
        queries::note(&mut own, asked, history);
        own
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.contains_key(word) || self.index_types.iter().any(|index_type| index_type.name() == word)
    }

    /// In alphabetical order.
    pub fn in_roles(&self, roles: &[Role]) -> Vec<&'static str> {
        self.words.iter().filter(|(_, role)| roles.contains(role)).map(|(word, _)| *word).collect()
    }

    /// In a shrunk history, those that its fault cannot do without.
    pub fn telling(&self) -> Vec<&'static str> {
        self.in_roles(&[Role::Upheaval, Role::Setting, Role::Manner])
    }

    /// All but the types of index, in alphabetical order.
    pub fn words(&self) -> impl Iterator<Item = &'static str> {
        self.words.keys().copied()
    }

    fn add(&mut self, word: &'static str, role: Role) {
        self.words.entry(word).and_modify(|own| *own = role.min(*own)).or_insert(role);
    }

    fn add_if(&mut self, is_present: bool, word: &'static str, role: Role) {
        if is_present {
            self.add(word, role);
        }
    }
}

pub fn builds(steps: &[Step]) -> impl Iterator<Item = &CreateIndex> {
    steps.iter().filter_map(|step| if let Step::CreateIndex(index) = step.inner() { Some(index) } else { None })
}

/// The columns on which an inverted index has been built, and has not gone since.
pub fn with_text_index(steps: &[Step]) -> BTreeSet<String> {
    let mut by_index = BTreeMap::<&str, String>::new();
    for step in steps.iter().map(Step::inner) {
        match step {
            Step::CreateIndex(index) if index.index_type == IndexType::Inverted => {
                drop(by_index.insert(&index.name, index.column.clone()))
            }
            Step::DropIndex(dropped) => drop(by_index.remove(dropped.name.as_str())),
            Step::DropColumn(dropped) => by_index.retain(|_, path| !is_in(path, &dropped.column)),
            Step::RenameColumn(rename) => by_index.values_mut().for_each(|path| follow_rename(path, rename)),
            Step::Overwrite(_) | Step::Recreate(_) => by_index.clear(),
            _ => {}
        }
    }
    by_index.into_values().collect()
}

/// Whether a path names the column, or a field of it.
pub fn is_in(path: &str, column: &str) -> bool {
    path.split('.').next() == Some(column)
}

pub fn follow_rename(path: &mut String, rename: &RenameColumn) {
    if is_in(path, &rename.column) {
        path.replace_range(..rename.column.len(), &rename.to);
    }
}

pub fn kind_of(index: &CreateIndex) -> String {
    index.target.map_or(index.index_type.to_string(), |target| format!("json-{target}"))
}

//! Which key of a grid's `answers` a cell takes: its id, or one with `*` in place of whole segments of that.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::atomic::{AtomicBool, Ordering},
};

use super::{answers::AnswerTable, flaw::Flaw};

pub const WILDCARD: &str = "*";
/// Each cell is looked up once for each shape.
const MAX_SHAPES: usize = 256;

/// For each segment of a key, whether it is a wildcard.
type Shape = Vec<bool>;

pub struct Keys<'a> {
    /// Each key, and whether a cell has matched it.
    all: BTreeMap<&'a str, AtomicBool>,
    wild: HashSet<&'a str>,
    shapes: BTreeSet<Shape>,
}

impl<'a> Keys<'a> {
    /// `ids` are those of the grid's cells. An id may itself hold `*`, so a key that is an id stands for no other.
    pub fn new(table: &'a AnswerTable, ids: impl Iterator<Item = impl AsRef<str>>) -> Result<Self, Flaw> {
        let all: BTreeMap<_, _> = table.keys().map(|key| (key.as_str(), AtomicBool::new(false))).collect();
        let mut wild: HashSet<&str> = all.keys().copied().filter(|key| has_wildcard(key)).collect();
        if !wild.is_empty() {
            ids.for_each(|id| _ = wild.remove(id.as_ref()));
        }
        let shapes: BTreeSet<Shape> =
            wild.iter().map(|key| key.split('/').map(|segment| segment == WILDCARD).collect()).collect();
        if shapes.len() > MAX_SHAPES {
            return Err(Flaw::new(format!("the keys may place their `*` in at most {MAX_SHAPES} different ways")));
        }
        Ok(Self { all, wild, shapes })
    }

    /// The key whose entry the cell with this id takes.
    pub fn find(&self, id: &str) -> Result<Option<&'a str>, Flaw> {
        let length = id.split('/').count();
        let shapes = self.shapes.iter().filter(|shape| shape.len() == length);
        let matching: BTreeSet<&str> = shapes.filter_map(|shape| self.wild.get(&*masked(id, shape)).copied()).collect();
        let exact = self.all.get_key_value(id).map(|(key, _)| *key);
        matching.iter().chain(&exact).for_each(|key| self.all[key].store(true, Ordering::Relaxed));
        let mut matching = matching.into_iter();
        match (exact, matching.next(), matching.next()) {
            (None, Some(first), Some(second)) => {
                Err(Flaw::new(format!("the cell `{id}` matches both `{first}` and `{second}`")).under(second))
            }
            (exact, only, _) => Ok(exact.or(only)),
        }
    }

    /// Refuses a key that none of the cells looked up has matched.
    pub fn finish(self) -> Result<(), Flaw> {
        let Some((key, _)) = self.all.iter().find(|(_, is_used)| !is_used.load(Ordering::Relaxed)) else {
            return Ok(());
        };
        let lacks = if self.wild.contains(key) { "matches" } else { "has the id" };
        Err(Flaw::new(format!("no cell {lacks} `{key}`")).under(key))
    }
}

pub fn has_wildcard(key: &str) -> bool {
    key.split('/').any(|segment| segment == WILDCARD)
}

/// The key of this shape that matches `id`.
pub fn masked(id: &str, shape: &[bool]) -> String {
    let segments = id.split('/').zip(shape).map(|(segment, &is_wild)| if is_wild { WILDCARD } else { segment });
    segments.collect::<Vec<_>>().join("/")
}

//! Which key of a grid's `answers` a cell takes: its id, or one with `*` in place of whole segments of that.

use std::collections::{BTreeSet, HashSet};

use super::{answers::AnswerTable, flaw::Flaw};

pub const WILDCARD: &str = "*";
/// Each cell is looked up once for each shape.
const MAX_SHAPES: usize = 256;

/// For each segment of a key, whether it is a wildcard.
type Shape = Vec<bool>;

pub struct Keys<'a> {
    table: &'a AnswerTable,
    wild: HashSet<&'a str>,
    shapes: BTreeSet<Shape>,
    unused: BTreeSet<&'a str>,
}

impl<'a> Keys<'a> {
    /// `ids` are those of the grid's cells. An id may itself hold `*`, so a key that is an id stands for no other.
    pub fn new(table: &'a AnswerTable, ids: impl Iterator<Item = impl AsRef<str>>) -> Result<Self, Flaw> {
        let unused: BTreeSet<&str> = table.keys().map(String::as_str).collect();
        let mut wild: HashSet<&str> = unused.iter().copied().filter(|key| has_wildcard(key)).collect();
        if !wild.is_empty() {
            ids.for_each(|id| _ = wild.remove(id.as_ref()));
        }
        let shapes: BTreeSet<Shape> =
            wild.iter().map(|key| key.split('/').map(|segment| segment == WILDCARD).collect()).collect();
        if shapes.len() > MAX_SHAPES {
            return Err(Flaw::new(format!("the keys may place their `*` in at most {MAX_SHAPES} different ways")));
        }
        Ok(Self { table, wild, shapes, unused })
    }

    /// The key whose entry the cell with this id takes.
    pub fn find(&mut self, id: &str) -> Result<Option<&'a str>, Flaw> {
        let length = id.split('/').count();
        let shapes = self.shapes.iter().filter(|shape| shape.len() == length);
        let matching: BTreeSet<&str> = shapes.filter_map(|shape| self.wild.get(&*masked(id, shape)).copied()).collect();
        let exact = self.table.get_key_value(id).map(|(key, _)| key.as_str());
        matching.iter().chain(&exact).for_each(|key| _ = self.unused.remove(key));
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
        let Some(key) = self.unused.first() else { return Ok(()) };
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

//! Shortens a grid's table of `answers`, with `*` for the segments of the ids on which the answers do not depend.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

use serde_json::{Map, Value, json};

use crate::corpus::{answers::AnswerTable, keys};

/// The search tries each segment again and again. No id that people read has so many.
const MAX_SEGMENTS: usize = 64;

/// `full` has an entry for every cell, which is empty if the template has all its answers. The result gives each cell
/// the same, and does not depend on how the table was written before.
pub fn condensed(mut full: AnswerTable) -> AnswerTable {
    // A key could not tell such a segment from a wildcard.
    if full.keys().any(|id| keys::has_wildcard(id) || id.split('/').count() > MAX_SEGMENTS) {
        full.retain(|_, entry| !entry.is_empty());
        return full;
    }
    let (mut segments, mut entries, mut by_length) = (HashMap::new(), HashMap::new(), BTreeMap::<_, Vec<Cell>>::new());
    for (id, entry) in &full {
        let segments: Vec<usize> = id.split('/').map(|segment| number(&mut segments, segment)).collect();
        let answer = number(&mut entries, json!(entry).to_string());
        by_length.entry(segments.len()).or_default().push(Cell { id, segments, entry, answer });
    }
    let mut table = AnswerTable::new();
    for (length, cells) in by_length {
        let shape = best_shape(&cells, length);
        for Group { usual, cells } in groups(&cells, &shape) {
            table.extend(usual.map(|cell| (keys::masked(cell.id, &shape), cell.entry.clone())));
            table.extend(cells.into_iter().map(|cell| (cell.id.to_owned(), cell.entry.clone())));
        }
    }
    table
}

/// Texts are numbered, because they are compared many times.
struct Cell<'a> {
    id: &'a str,
    segments: Vec<usize>,
    entry: &'a Map<String, Value>,
    answer: usize,
}

fn number<T: Eq + Hash>(known: &mut HashMap<T, usize>, text: T) -> usize {
    let next = known.len();
    *known.entry(text).or_insert(next)
}

/// The entries for the cells that one key with wildcards would match.
struct Group<'a> {
    /// A cell with the entry that this key gets, if the key saves any.
    usual: Option<&'a Cell<'a>>,
    /// Those that need an entry under their id.
    cells: Vec<&'a Cell<'a>>,
}

/// The cells that differ only in the wild segments, each lot in the order of its answers.
fn lots<'a>(cells: &'a [Cell<'a>], shape: &[bool]) -> impl Iterator<Item = Vec<&'a Cell<'a>>> + use<'a> {
    let mut lots = HashMap::<Vec<usize>, Vec<&Cell>>::new();
    for cell in cells {
        let fixed = cell.segments.iter().zip(shape).filter(|(_, is_wild)| !**is_wild).map(|(segment, _)| *segment);
        lots.entry(fixed.collect()).or_default().push(cell);
    }
    lots.into_values().map(|mut lot| {
        lot.sort_by_key(|cell| cell.answer);
        lot
    })
}

fn groups<'a>(cells: &'a [Cell<'a>], shape: &[bool]) -> impl Iterator<Item = Group<'a>> + use<'a> {
    lots(cells, shape).map(|mut cells| {
        let unlisted = cells.iter().filter(|cell| cell.entry.is_empty()).count();
        let most = cells.chunk_by(|a, b| a.answer == b.answer).max_by_key(|alike| alike.len());
        // The key takes a line itself, and a cell that had no entry then needs an empty one.
        let usual = most.filter(|alike| alike.len() > unlisted + 1).map(|alike| alike[0]);
        cells.retain(|cell| usual.map_or(!cell.entry.is_empty(), |usual| usual.answer != cell.answer));
        Group { usual, cells }
    })
}

/// Which segments to make wild. One that is the same in all ids stays, because it tells the reader more than `*`.
fn best_shape(cells: &[Cell], length: usize) -> Vec<bool> {
    let variety = |position: usize| lots(cells, &(0..length).map(|it| it != position).collect::<Vec<_>>()).count();
    let mut varying: Vec<(usize, usize)> = (0..length).map(|it| (it, variety(it))).filter(|it| it.1 > 1).collect();
    // Of two segments that go together, the finer saves more.
    varying.sort_by_key(|&(_, variety)| Reverse(variety));
    let flipped = |shape: &[bool], position: usize| -> Vec<bool> {
        shape.iter().enumerate().map(|(it, &is_wild)| is_wild != (it == position)).collect()
    };
    let mut shape = vec![false; length];
    for &(position, _) in &varying {
        let wider = flipped(&shape, position);
        if lots(cells, &wider).all(|lot| lot.iter().all(|cell| cell.answer == lot[0].answer)) {
            shape = wider;
        }
    }
    // One odd cell makes the answers depend on every segment, yet needs only one entry of its own.
    let size = |shape: &[bool]| -> usize {
        groups(cells, shape).map(|group| usize::from(group.usual.is_some()) + group.cells.len()).sum()
    };
    let mut least = size(&shape);
    loop {
        let near = varying.iter().map(|&(position, _)| flipped(&shape, position)).map(|shape| (size(&shape), shape));
        match near.min() {
            Some(better) if better.0 < least => (least, shape) = better,
            _ => return shape,
        }
    }
}

//! A vector segment has one entry for each vector: in the partition of the nearest centroid, with the code that the
//! stored quantizer gives it.
//!
//! The entries lie by partition and the rows by fragment, so the entries of as many rows as fit are held in memory while
//! those rows are read.

mod codes;
mod graph;
mod model;
pub mod points;
pub mod quality;
mod quantizer;
mod rabit;
pub mod space;
mod stored;

use anyhow::Result;
use codes::{Codes, Entry};
use graph::Walk;
pub use model::{Model, space_of};
use rayon::{iter::ParallelIterator, slice::ParallelSlice};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::{contents::Remark, ledger::Tally, share::Share, side::Side};
use crate::{
    CheckId,
    read::{cells::Cells, rows::Row},
    table::Segment,
};

const BYTES_IN_A_LOOK: u64 = 192 << 20;
const ROWS_IN_A_TASK: usize = 128;

pub struct Trained<'a> {
    pub segment: &'a Segment,
    pub model: Model,
    /// As [`Walk::cut_off`].
    pub cut_off: RoaringTreemap,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    pub misplaced: u64,
    /// By partition, the rows that lie far from it.
    far: Vec<RoaringTreemap>,
    null_elements: RoaringTreemap,
    walk: Option<Walk>,
}

impl Seen {
    pub fn join(&mut self, other: Self) {
        self.misplaced += other.misplaced;
        self.null_elements |= other.null_elements;
        self.far.iter_mut().zip(other.far).for_each(|(own, more)| *own |= more);
        if let Some((own, more)) = self.walk.as_mut().zip(other.walk) {
            own.vectors.extend(more.vectors.into_iter().filter(|(_, vectors)| !vectors.is_empty()));
        }
    }

    pub fn unreachable(&self) -> Option<u64> {
        Some(self.walk.as_ref()?.unreachable)
    }

    pub fn cut_off(&self) -> RoaringTreemap {
        self.walk.as_ref().map(|it| it.cut_off.clone()).unwrap_or_default()
    }

    /// What only all rows together show.
    pub(super) fn remarks(self, model: &Model, tally: &Tally, owned: RoaringTreemap) -> Vec<Remark> {
        // A build with many centroids looks for the nearest only roughly, and so does the split of a partition.
        let astray = self
            .far
            .into_iter()
            .zip(&model.partitions)
            .filter(|(far, rows)| far.len() > 3 + (rows.end - rows.start) / 4);
        let what = "the entries lie in partitions far from the vectors, where a search does not look first";
        let rows = astray.fold(RoaringTreemap::new(), |all, (far, _)| all | far);
        let mut remarks = vec![
            Remark::unsound(CheckId::MisplacedVectors, "SEA-9", what, rows),
            Remark::NullElements(self.null_elements),
        ];
        if let Some(walk) = self.walk {
            let (what, rows) = match walk.is_foreign(model.space) && tally.wrong.is_empty() {
                true => ("the graph's neighbours are no nearer than other rows, so a search goes astray", owned),
                false => ("no path of the graph leads to the entry, so no search finds the row", walk.lost),
            };
            remarks.push(Remark::unsound(CheckId::BrokenGraph, "SEA-9", what, rows));
        }
        remarks
    }
}

/// What is the matter with a row.
enum Flaw {
    Missing,
    Wrong,
    Doubled,
    NullElement,
    /// In this partition, though so many centroids are nearer.
    Misplaced(u32, usize),
}

pub(super) fn compare(side: &Side, [owned, unowned]: [&RoaringTreemap; 2]) -> Result<(Tally, Seen)> {
    let model = Model::open(&side.segment.folder, space_of(side.source.column, None)?)?;
    let files = &side.reading.files;
    let (mut tally, mut names) = (Tally::default(), Vec::new());
    files.scan(&model.storage, ["_rowid"], |_, [ids], rows| {
        names.extend((0..rows).map(|at| ids.number(at)));
        Ok(())
    })?;
    for place in &mut names {
        side.follow(*place, |name| {
            let is_owned = owned.contains(name);
            tally.entries += u64::from(side.share.has(name));
            match is_owned {
                false if unowned.contains(name) => _ = tally.strays.insert(name),
                false if side.lists_gone => _ = tally.gone.insert(name),
                _ => {}
            }
            // From here on, only the rows that it owns have a name.
            *place = if is_owned { name } else { u64::MAX };
            is_owned
        });
    }
    let mut walk = model.has_graph.then(|| Walk::of(files, &model, &names)).transpose()?;

    let (mut misplaced, mut far) = (0, vec![RoaringTreemap::new(); model.partitions.len()]);
    let mut null_elements = RoaringTreemap::new();
    let looks = (tally.entries * Codes::bytes_for_each(&model) as u64).div_ceil(BYTES_IN_A_LOOK).max(1);
    let mine = side.share.of(owned);
    for look in 0..looks {
        let share = Share::new(&mine, look, looks);
        let some = share.of(&mine);
        let codes =
            Codes::read(files, &model, &names, |name| name != u64::MAX && share.has(name) && side.share.has(name))?;
        side.each_named(&some, &mut |batch| {
            let (cells, rows) =
                (&batch.cells, Vec::from_iter(batch.rows.iter().copied().filter(|row| some.contains(row.name))));
            let flaws: Vec<_> =
                rows.par_chunks(ROWS_IN_A_TASK).flat_map_iter(|rows| flaws(&model, &codes, cells, rows)).collect();
            for (name, flaw) in flaws {
                match flaw {
                    Flaw::Missing => _ = tally.missing.insert(name),
                    Flaw::Wrong => _ = tally.wrong.insert(name),
                    Flaw::Doubled => _ = tally.doubled.insert(name),
                    Flaw::NullElement => _ = null_elements.insert(name),
                    Flaw::Misplaced(partition, nearer) => {
                        misplaced += 1;
                        far[partition as usize].extend((nearer > model.partitions.len() / 8).then_some(name));
                    }
                }
            }
            for row in &rows {
                if let Some(vectors) = walk.as_mut().and_then(|walk| walk.vectors.get_mut(&row.name)) {
                    model.space.add(cells, row.at as usize, vectors);
                }
            }
            Ok(())
        })?;
    }
    Ok((tally, Seen { misplaced, far, null_elements, walk }))
}

fn flaws(model: &Model, codes: &Codes, cells: &Cells, rows: &[Row]) -> Vec<(u64, Flaw)> {
    let (space, mut vectors, mut found) = (model.space, Vec::new(), Vec::new());
    // Each row's end among the vectors, and how many of its own were left out.
    let ends = Vec::from_iter(rows.iter().map(|row| {
        let odd = space.add(cells, row.at as usize, &mut vectors);
        (vectors.len() / space.width, odd)
    }));
    let (mut room, mut nearest) = (Vec::new(), Vec::new());
    model.points.each(&vectors, &mut room, |scores, lowest| nearest.push(points::place_of(lowest, scores)));

    let (mut start, mut unused) = (0, Vec::<Entry>::new());
    for (row, (end, odd)) in rows.iter().zip(ends) {
        let own = vectors[start * space.width..end * space.width].chunks(space.width).zip(&nearest[start..]);
        let mut fits = |vector: &[f32], entry: &Entry| {
            model.quantizer.fits(space, vector, model.centroid(entry.partition as usize), codes.code(*entry), &mut room)
        };
        codes.of(row.name).clone_into(&mut unused);
        let mut lacks = false;
        for (vector, &best) in own.clone() {
            let at_best = unused.iter().position(|it| it.partition as usize == best && fits(vector, it));
            let place =
                at_best.or_else(|| unused.iter().position(|it| it.partition as usize != best && fits(vector, it)));
            match place.map(|place| unused.remove(place).partition) {
                None => lacks = true,
                Some(partition) => found.extend(misplacement(model, vector, partition, best).map(|it| (row.name, it))),
            }
        }
        let is_repeat = |entry: &Entry| own.clone().any(|(vector, _)| fits(vector, entry));
        let (list, has_null) = (cells.items(row.at as usize), || has_null_inside(cells, row.at as usize));
        let is_partly_usable =
            || list.as_ref().is_some_and(|(items, all)| items.is_list() && (1..all.len()).contains(&(end - start)));
        found.extend(match (lacks, unused.len()) {
            (true, 0) if has_null() => Some((row.name, Flaw::NullElement)),
            // A scan leaves out the whole list.
            (false, _) if is_partly_usable() && has_null() => Some((row.name, Flaw::NullElement)),
            (false, left) if left <= odd => None,
            (true, 0) => Some((row.name, Flaw::Missing)),
            (false, _) if unused.iter().all(is_repeat) => Some((row.name, Flaw::Doubled)),
            _ => Some((row.name, Flaw::Wrong)),
        });
        start = end;
    }
    found
}

fn has_null_inside(cells: &Cells, at: usize) -> bool {
    cells.items(at).is_some_and(|(items, mut range)| range.any(|it| items.is_null(it) || has_null_inside(items, it)))
}

fn misplacement(model: &Model, vector: &[f32], partition: u32, best: usize) -> Option<Flaw> {
    let own = Some(model.centroid(partition as usize).1).filter(|_| partition as usize != best)?;
    if model.space.is_as_near(vector, own, model.centroid(best).1, points::dot(vector, vector).sqrt()) {
        return None;
    }
    let mut nearer = 0;
    model.points.each(vector, &mut Vec::new(), |scores, _| {
        let own = scores[partition as usize];
        nearer = scores.iter().filter(|score| score.partial_cmp(&&own).is_none_or(|order| order.is_lt())).count();
    });
    Some(Flaw::Misplaced(partition, nearer))
}

//! Searches near sampled rows. The reader is asked first, so that one pass over the rows gives both the true neighbours
//! and the true distances of its hits.

use anyhow::Result;
use conformance_spec::model::{self, Nearest};
use rayon::{iter::ParallelIterator, slice::ParallelSlice};
use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::asker::{Asker, Truth, of_no_row};
use crate::{
    entries::vectors::{
        Trained,
        points::{Points, dot},
        space::{Metric, Space},
    },
    read::{
        Reading,
        rows::{Batch, Row, Source},
        sample::{Sample, spread},
    },
    reader,
    table::Column,
};

const SEARCHES: usize = 32;
const EXACT_SEARCHES: usize = 3;
const NEIGHBOURS: usize = 10;
/// Of a multivector, a search takes so many.
const VECTORS_IN_A_SEARCH: usize = 8;
/// An exact search reads every vector. It is asked of a table with no more components than these.
const MOST_COMPONENTS_FOR_EXACT: u64 = 1 << 20;
const ROWS_IN_A_TASK: usize = 256;

struct Search {
    shown: String,
    /// Those of a multivector follow each other.
    vector: Vec<f32>,
    /// As the row has them.
    raw: Vec<Vec<f32>>,
    is_exact: bool,
    /// `None` unless the reader has answered.
    hits: Option<Vec<u64>>,
}

/// The nearest rows to each search, among those that were seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Neighbours {
    /// In order: the bits of each distance, since JSON has no infinity, and the row.
    best: Vec<Vec<(u32, u64)>>,
    seen: RoaringTreemap,
}

impl Neighbours {
    fn add(&mut self, search: usize, distance: f32, row: u64) {
        let best = &mut self.best[search];
        if best.iter().all(|it| it.1 != row) {
            best.insert(best.partition_point(|it| f32::from_bits(it.0) <= distance), (distance.to_bits(), row));
            best.truncate(NEIGHBOURS);
        }
    }

    pub fn join(&mut self, other: &Self) {
        for (search, best) in other.best.iter().enumerate().take(self.best.len()) {
            best.iter().for_each(|&(bits, row)| self.add(search, f32::from_bits(bits), row));
        }
        self.seen |= &other.seen;
    }

    fn distances(&self, search: usize) -> Vec<f32> {
        self.best[search].iter().map(|it| f32::from_bits(it.0)).collect()
    }
}

pub struct Searches {
    space: Space,
    searches: Vec<Search>,
    points: Points,
    /// The vectors of each row that the reader gave.
    hits: FxHashMap<u64, Vec<f32>>,
    pub neighbours: Neighbours,
}

impl Searches {
    /// The same sample always gives the same searches.
    pub fn of(asker: &Asker, space: Space, sample: &Sample) -> Self {
        let usable = sample.rows.iter().filter_map(|row| {
            let (items, range) = row.cells.items(row.at)?;
            let (cells, places) = if items.is_list() { (items, range) } else { (&*row.cells, row.at..row.at + 1) };
            let (mut prepared, mut raw) = (Vec::new(), Vec::new());
            for at in places.take(VECTORS_IN_A_SEARCH) {
                let (before, mut own) = (prepared.len(), Vec::new());
                space.add(cells, at, &mut prepared);
                if let Some((components, range)) = cells.items(at).filter(|_| prepared.len() > before) {
                    components.floats(range, &mut own);
                    raw.push(own);
                }
            }
            (!raw.is_empty()).then_some((row.name, prepared, raw))
        });
        let usable = Vec::from_iter(usable);
        let is_small =
            asker.census.all.len() * space.width as u64 <= asker.many(MOST_COMPONENTS_FOR_EXACT as usize) as u64;
        let exact =
            spread(&usable, if is_small { asker.many(EXACT_SEARCHES) } else { 0 }).into_iter().map(|it| (it, true));
        let all = spread(&usable, asker.many(SEARCHES)).into_iter().map(|it| (it, false)).chain(exact);
        let searches = Vec::from_iter(all.map(|((name, vector, raw), is_exact)| {
            let shown = format!("{} search near _rowid {name}", if is_exact { "an exact" } else { "a" });
            Search { shown, vector, raw, is_exact, hits: None }
        }));
        let points = Points::new(
            &Vec::from_iter(searches.iter().flat_map(|it| it.vector.iter().copied())),
            space.width,
            space.is_by_dot(),
        );
        let neighbours = Neighbours { best: vec![Vec::new(); searches.len()], seen: RoaringTreemap::new() };
        Self { space, searches, points, hits: FxHashMap::default(), neighbours }
    }

    pub fn ask(mut self, asker: &mut Asker, column: &Column) -> Result<Self> {
        for search in &mut self.searches {
            let (mut query, mut nearest) =
                (reader::ids(NEIGHBOURS), Nearest::new(&column.name(), Vec::new(), NEIGHBOURS));
            match &search.raw[..] {
                [one] => nearest.vector.clone_from(one),
                several => {
                    nearest.vectors = several.iter().map(|it| it.iter().copied().map(f64::from).collect()).collect()
                }
            }
            nearest.approximate = !search.is_exact;
            query.nearest = Some(nearest.clone());
            // Only so does the metric of an index that covers nothing yet apply.
            nearest.metric = match self.space.metric {
                Metric::Cosine => Some(model::Metric::Cosine),
                Metric::Dot => Some(model::Metric::Dot),
                Metric::L2 | Metric::Hamming => None,
            };
            let mut named = query.clone();
            named.nearest = Some(nearest);
            search.hits = asker.search(&[named, query], &search.shown)?;
            self.hits.extend(search.hits.iter().flatten().map(|&hit| (hit, Vec::new())));
        }
        Ok(self)
    }

    /// Takes rows by their `_rowid`. They may come again.
    pub fn see(&mut self, batch: &Batch) {
        self.note_hits(batch);
        let new = Vec::from_iter(batch.rows.iter().copied().filter(|row| self.neighbours.seen.insert(row.name)));
        let found: Vec<_> = new.par_chunks(ROWS_IN_A_TASK).flat_map_iter(|rows| self.candidates(batch, rows)).collect();
        found.into_iter().for_each(|(search, distance, row)| self.neighbours.add(search, distance, row));
    }

    fn note_hits(&mut self, batch: &Batch) {
        for row in batch.rows {
            if let Some(vectors) = self.hits.get_mut(&row.name).filter(|vectors| vectors.is_empty()) {
                self.space.add(&batch.cells, row.at as usize, vectors);
            }
        }
    }

    /// The distances from searches to those of these rows that may be among their nearest.
    fn candidates(&self, batch: &Batch, rows: &[Row]) -> Vec<(usize, f32, u64)> {
        let (space, mut vectors, mut owners) = (self.space, Vec::new(), Vec::new());
        for (number, row) in rows.iter().enumerate() {
            space.add(&batch.cells, row.at as usize, &mut vectors);
            owners.resize(vectors.len() / space.width, number);
        }
        let bar = |(number, search): (usize, &Search)| {
            let last = self.neighbours.best[number].get(NEIGHBOURS - 1);
            last.map_or(f32::INFINITY, |last| f32::from_bits(last.0) + space.tolerance(&search.vector))
        };
        let (bars, mut found) = (Vec::from_iter(self.searches.iter().enumerate().map(bar)), Vec::new());
        // From each vector of each search to the row at hand, roughly.
        let mut least = vec![f32::INFINITY; self.searches.iter().map(|it| it.raw.len()).sum()];
        let (mut start, mut end) = (0, 0);
        self.points.each(&vectors, &mut Vec::new(), |scores, _| {
            let (vector, owner) = (&vectors[end * space.width..][..space.width], owners[end]);
            let (scale, square) =
                if space.is_by_dot() { (0.5, 0.0) } else { (1.0, dot(vector, vector) * (1.0 - 1e-5)) };
            least.iter_mut().zip(scores).for_each(|(least, score)| *least = least.min(scale * score + square));
            end += 1;
            if owners.get(end) == Some(&owner) {
                return;
            }
            let (row, mut rough) = (&vectors[start * space.width..end * space.width], least.iter());
            for (number, search) in self.searches.iter().enumerate() {
                if rough.by_ref().take(search.raw.len()).sum::<f32>() <= bars[number] {
                    found.push((number, space.distance_to_row(row, &search.vector), rows[owner].name));
                }
            }
            least.fill(f32::INFINITY);
            start = end;
        });
        found
    }

    /// Reads the rows that were not seen yet, and enters the answers. Returns the recall, and the truly nearest rows.
    pub fn finish(
        mut self,
        asker: &mut Asker,
        reading: &Reading,
        source: Source,
        trained: &[Trained],
    ) -> Result<(Option<f64>, Vec<u64>)> {
        reading.each(source, &asker.census.holding(&(&asker.census.all - &self.neighbours.seen)), &mut |batch| {
            self.see(batch);
            Ok(())
        })?;
        let seen_elsewhere = self.hits.iter().filter(|(_, vectors)| vectors.is_empty()).map(|(&hit, _)| hit).collect();
        reading.each_named(source, &seen_elsewhere, &mut |batch| {
            self.note_hits(batch);
            Ok(())
        })?;
        // A graph need not reach every row, and the score of a multivector is an estimate.
        let is_searched_whole =
            !trained.is_empty() && source.column.field_ids.len() == 1 && trained.iter().all(|it| !it.model.has_graph);
        let (mut recalls, mut plain, mut lost) = (Vec::new(), 0, Vec::new());
        for (number, search) in self.searches.iter().enumerate() {
            let best = self.neighbours.distances(number);
            let (Some(hits), Some(&nearest), Some(&last)) = (&search.hits, best.first(), best.last()) else { continue };
            let distance = |hit: &u64| {
                Some(&self.hits[hit])
                    .filter(|row| !row.is_empty())
                    .map(|row| self.space.distance_to_row(row, &search.vector))
            };
            let (distances, tolerance) =
                (Vec::from_iter(hits.iter().filter_map(distance)), self.space.tolerance(&search.vector));
            let found =
                distances.iter().filter(|&&it| it <= last + tolerance + self.space.precision * last.abs()).count();
            let mut difference = asker.difference(hits, &Truth::default(), false);
            if search.is_exact && is_searched_whole && found + hits.len() - distances.len() < best.len() {
                difference.get_or_insert(of_no_row(format!("found {found} of the {} nearest rows", best.len())));
            }
            if hits.is_empty() {
                difference = Some(of_no_row("found no row".to_owned()));
            }
            if !search.is_exact {
                recalls.push(found.min(best.len()) as f64 / best.len() as f64);
                // A row must find itself where its codes tell it from most of its neighbours.
                let own = self.space.distance_to_row(&search.vector, &search.vector);
                let is_plain = |it: &Trained| {
                    last - own > search.vector.chunks(self.space.width).map(|own| it.model.blur(own)).sum()
                };
                if own <= nearest + tolerance && !trained.is_empty() && trained.iter().all(is_plain) {
                    plain += 1;
                    lost.extend(distances.iter().all(|&it| it > nearest + tolerance).then_some(&search.shown));
                }
            }
            asker.enter(&search.shown, difference, None);
        }
        // A few may lie in a partition that is not probed, and more where a graph's search ends early.
        let most_lost = if is_searched_whole { (plain / 4).max(1) } else { (2 * plain / 3).max(7) };
        if let Some(first) = lost.first()
            && lost.len() > most_lost
        {
            let how = format!("did not find that row, and so it went in {} of {plain} such searches", lost.len());
            asker.enter(first, Some(of_no_row(how)), None);
        }
        let recall = (!recalls.is_empty()).then(|| recalls.iter().sum::<f64>() / recalls.len() as f64);
        Ok((recall, self.neighbours.best.iter().flatten().map(|it| it.1).collect()))
    }
}

//! Searches near sampled rows. The reader is asked first, so that one pass over the rows gives both the true neighbours
//! and the true distances of its hits.

use anyhow::Result;
use conformance_spec::model::{self, Nearest};
use rayon::{iter::ParallelIterator, slice::ParallelSlice};
use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};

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
/// An exact search reads every vector. It is asked of a table with no more components than these.
const MOST_COMPONENTS_FOR_EXACT: u64 = 1 << 20;
const ROWS_IN_A_TASK: usize = 256;

struct Search {
    shown: String,
    vector: Vec<f32>,
    is_exact: bool,
    hits: Vec<u64>,
    /// The true distances of the nearest rows so far, in order.
    best: Vec<f32>,
}

pub struct Searches {
    space: Space,
    searches: Vec<Search>,
    points: Points,
    /// The vectors of each row that the reader gave.
    hits: FxHashMap<u64, Vec<f32>>,
    /// The batches that were seen, by their fragments and first rows, and the rows of each fragment.
    batches: FxHashSet<(u32, u32)>,
    rows: FxHashMap<u32, u64>,
}

impl Searches {
    pub fn ask(asker: &mut Asker, column: &Column, space: Space, sample: &Sample) -> Result<Self> {
        let usable = sample.rows.iter().filter_map(|row| {
            let (mut prepared, mut raw, mut at) = (Vec::new(), Vec::new(), (&*row.cells, row.at));
            // Of a multivector, the first.
            while let Some((items, range)) = at.0.items(at.1).filter(|(items, _)| items.is_list()) {
                at = (items, range.min()?);
            }
            space.add(at.0, at.1, &mut prepared);
            let (items, range) = at.0.items(at.1).filter(|_| !prepared.is_empty())?;
            items.floats(range, &mut raw);
            Some((row.name, prepared, raw))
        });
        let usable = Vec::from_iter(usable);
        let is_small =
            asker.census.all.len() * space.width as u64 <= asker.many(MOST_COMPONENTS_FOR_EXACT as usize) as u64;
        let exact =
            spread(&usable, if is_small { asker.many(EXACT_SEARCHES) } else { 0 }).into_iter().map(|it| (it, true));
        let mut searches = Vec::new();
        for ((name, vector, raw), is_exact) in
            spread(&usable, asker.many(SEARCHES)).into_iter().map(|it| (it, false)).chain(exact)
        {
            let (mut query, mut nearest) = (reader::ids(NEIGHBOURS), Nearest::new(&column.name(), raw, NEIGHBOURS));
            nearest.approximate = !is_exact;
            query.nearest = Some(nearest.clone());
            // Only so does the metric of an index that covers nothing yet apply.
            nearest.metric = match space.metric {
                Metric::Cosine => Some(model::Metric::Cosine),
                Metric::Dot => Some(model::Metric::Dot),
                Metric::L2 | Metric::Hamming => None,
            };
            let mut named = query.clone();
            named.nearest = Some(nearest);
            let shown = format!("{} search near _rowid {name}", if is_exact { "an exact" } else { "a" });
            let hits = asker.search(&[named, query], &shown)?;
            searches.extend(hits.map(|hits| Search { shown, vector, is_exact, hits, best: Vec::new() }));
        }
        let points = Points::new(
            &Vec::from_iter(searches.iter().flat_map(|it| it.vector.iter().copied())),
            space.width,
            space.is_by_dot(),
        );
        let hits = searches.iter().flat_map(|search| &search.hits).map(|&hit| (hit, Vec::new())).collect();
        Ok(Self { space, searches, points, hits, batches: FxHashSet::default(), rows: FxHashMap::default() })
    }

    /// Takes rows by their `_rowid`. A batch may come again.
    pub fn see(&mut self, batch: &Batch) {
        if batch.rows.first().is_none_or(|first| !self.batches.insert((batch.fragment, first.offset))) {
            return;
        }
        *self.rows.entry(batch.fragment).or_default() += batch.rows.len() as u64;
        for row in batch.rows {
            if let Some(vectors) = self.hits.get_mut(&row.name) {
                self.space.add(&batch.cells, row.at as usize, vectors);
            }
        }
        let found: Vec<_> =
            batch.rows.par_chunks(ROWS_IN_A_TASK).flat_map_iter(|rows| self.candidates(batch, rows)).collect();
        for (number, distance) in found {
            let best = &mut self.searches[number].best;
            best.insert(best.partition_point(|&it| it <= distance), distance);
            best.truncate(NEIGHBOURS);
        }
    }

    /// The distances from searches to those of these rows that may be among their nearest.
    fn candidates(&self, batch: &Batch, rows: &[Row]) -> Vec<(usize, f32)> {
        let (space, mut vectors, mut owners) = (self.space, Vec::new(), Vec::new());
        for (number, row) in rows.iter().enumerate() {
            space.add(&batch.cells, row.at as usize, &mut vectors);
            owners.resize(vectors.len() / space.width, number);
        }
        let bar =
            |it: &Search| it.best.get(NEIGHBOURS - 1).map_or(f32::INFINITY, |bar| bar + self.tolerance(&it.vector));
        let (bars, mut found) = (Vec::from_iter(self.searches.iter().map(bar)), FxHashMap::<_, f32>::default());
        let mut each = vectors.chunks(space.width).zip(owners);
        self.points.each(&vectors, &mut Vec::new(), |scores, _| {
            let Some((vector, owner)) = each.next() else { return };
            let (scale, square) =
                if space.is_by_dot() { (0.5, 0.0) } else { (1.0, dot(vector, vector) * (1.0 - 1e-5)) };
            for number in (0..bars.len()).filter(|&it| scale * scores[it] + square <= bars[it]) {
                let distance = space.distance(vector, &self.searches[number].vector);
                found.entry((number, owner)).and_modify(|least| *least = least.min(distance)).or_insert(distance);
            }
        });
        found.into_iter().map(|((number, _), distance)| (number, distance)).collect()
    }

    /// Distances that differ by less are a tie.
    fn tolerance(&self, vector: &[f32]) -> f32 {
        4.0 * self.space.precision * dot(vector, vector)
    }

    /// Reads the rows that were not seen yet, and enters the answers. Returns the recall.
    pub fn finish(
        mut self,
        asker: &mut Asker,
        reading: &Reading,
        source: Source,
        trained: &[Trained],
    ) -> Result<Option<f64>> {
        let is_unseen = |&id: &u32| self.rows.get(&id).copied().unwrap_or(0) < asker.census.within(&[id].into()).len();
        let unseen: RoaringBitmap = reading.table.fragments.ids.iter().filter(is_unseen).collect();
        reading.each(source, &unseen, &mut |batch| {
            self.see(batch);
            Ok(())
        })?;
        // A graph need not reach every row, and the score of a multivector is an estimate.
        let is_searched_whole =
            !trained.is_empty() && source.column.field_ids.len() == 1 && trained.iter().all(|it| !it.model.has_graph);
        let (mut recalls, mut plain, mut lost) = (Vec::new(), 0, Vec::new());
        for search in &self.searches {
            let Some((&nearest, &last)) = search.best.first().zip(search.best.last()) else { continue };
            let distance = |hit: &u64| {
                self.hits[hit]
                    .chunks(self.space.width)
                    .map(|it| self.space.distance(it, &search.vector))
                    .reduce(f32::min)
            };
            let (distances, tolerance) =
                (Vec::from_iter(search.hits.iter().filter_map(distance)), self.tolerance(&search.vector));
            let found =
                distances.iter().filter(|&&it| it <= last + tolerance + self.space.precision * last.abs()).count();
            let mut difference = asker.difference(&search.hits, &Truth::default(), false);
            if search.is_exact && is_searched_whole && found + search.hits.len() - distances.len() < search.best.len() {
                difference.get_or_insert(of_no_row(format!("found {found} of the {} nearest rows", search.best.len())));
            }
            if search.hits.is_empty() {
                difference = Some(of_no_row("found no row".to_owned()));
            }
            if !search.is_exact {
                recalls.push(found.min(search.best.len()) as f64 / search.best.len() as f64);
                // A row must find itself where its codes tell it from most of its neighbours.
                let own = self.space.distance(&search.vector, &search.vector);
                let is_plain = |it: &Trained| last - own > it.model.blur(&search.vector);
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
            let how = format!("did not find that row. That answer stands for {} of {plain} such searches", lost.len());
            asker.enter(first, Some(of_no_row(how)), None);
        }
        Ok((!recalls.is_empty()).then(|| recalls.iter().sum::<f64>() / recalls.len() as f64))
    }
}

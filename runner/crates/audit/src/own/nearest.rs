//! The rows that are truly nearest to the vectors of searches, by one pass over a column.

use anyhow::Result;
use conformance_spec::model::{self, Nearest};
use rayon::iter::{IndexedParallelIterator, IntoParallelRefIterator, IntoParallelRefMutIterator, ParallelIterator};
use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;

use crate::{
    entries::vectors::{
        self,
        points::dot,
        space::{self, Metric, Space},
    },
    read::{Reading, cells::Cell, no_verdict::unknown, rows::Source},
    releases::Naming,
    settings::Settings,
    table::Column,
};

/// Beyond `k`, so that a tie at its end shows.
const SPARE_ROWS: usize = 1;

pub struct Search<'a> {
    space: Space,
    vector: Vec<f32>,
    k: usize,
    range: [f32; 2],
    /// The rows that it ranks.
    among: &'a RoaringTreemap,
    /// Nearest first.
    pub best: Vec<(f32, u64)>,
    /// Whether a row lies so near an end of the range that either side is right.
    pub is_blurred: bool,
}

impl<'a> Search<'a> {
    /// `settings` are those of the column's index.
    pub fn new(
        query: &Nearest,
        column: &Column,
        settings: Option<&Settings>,
        among: &'a RoaringTreemap,
    ) -> Result<Self> {
        let mut space = vectors::space_of(column, settings)?;
        let ([target], 1) = (&query.targets()[..], column.field_ids.len()) else {
            return Err(unknown("a search of several vectors has no model here"));
        };
        space.metric = match query.metric {
            _ if column.leaf_type.contains(":uint8:") => Metric::Hamming,
            Some(model::Metric::L2) => Metric::L2,
            Some(model::Metric::Cosine) => Metric::Cosine,
            Some(model::Metric::Dot) => Metric::Dot,
            None => space.metric,
        };
        let components = target.iter().map(|&it| it as f32);
        let mut vector = Vec::from_iter(components.clone());
        match space.metric {
            Metric::Hamming => vector = space::bits(components.map(|it| it as u8)).collect(),
            Metric::Cosine => vector = components.map(|it| it / dot(&vector, &vector).sqrt()).collect(),
            Metric::L2 | Metric::Dot => {}
        }
        if vector.len() != space.width || !dot(&vector, &vector).is_finite() {
            return Err(unknown("the vector has no distance to those of the column"));
        }
        // SEA-8 has other distances than those that are quickest to compare.
        let own = |bound: f32| match space.metric {
            Metric::Cosine => 2.0 * bound,
            Metric::Dot => bound - 1.0,
            Metric::L2 | Metric::Hamming => bound,
        };
        let [lower, upper] = query.range.unwrap_or_default();
        let range = [lower.map_or(f32::NEG_INFINITY, own), upper.map_or(f32::INFINITY, own)];
        Ok(Self { space, vector, k: query.k, range, among, best: Vec::new(), is_blurred: false })
    }

    /// The least and the greatest that an engine may take a distance to be.
    pub fn blur(&self, distance: f32) -> [f32; 2] {
        let margin = self.space.tolerance(&self.vector) + 4.0 * self.space.precision * distance.abs();
        [distance - margin, distance + margin]
    }

    pub fn is_in_range(&self, distance: f32) -> bool {
        (self.range[0]..self.range[1]).contains(&distance)
    }

    fn offer(&mut self, distance: f32, row: u64) {
        let [least, most] = self.blur(distance);
        self.is_blurred |= self.range.iter().any(|bound| (least..=most).contains(bound));
        let is_among_best = self.best.get(self.k.saturating_add(SPARE_ROWS) - 1).is_none_or(|last| distance < last.0);
        if is_among_best && self.is_in_range(distance) {
            self.best.insert(self.best.partition_point(|it| it.0 <= distance), (distance, row));
            self.best.truncate(self.k.saturating_add(SPARE_ROWS));
        }
    }

    /// Of those of these rows that have one, and the rows whose vector is NULL.
    pub fn distances(
        &self,
        reading: &Reading,
        column: &Column,
        rows: &RoaringTreemap,
    ) -> Result<(FxHashMap<u64, f32>, RoaringTreemap)> {
        let (mut found, mut nulls) = (FxHashMap::default(), RoaringTreemap::new());
        reading.each_named(Source { column, naming: Naming::ById, json: None }, rows, &mut |batch| {
            for row in batch.rows.iter().filter(|row| rows.contains(row.name)) {
                let mut vector = Vec::new();
                self.space.add(&batch.cells, row.at as usize, &mut vector);
                nulls.extend(matches!(batch.cells.get(row.at as usize), Cell::Null).then_some(row.name));
                found.extend((!vector.is_empty()).then(|| (row.name, self.space.distance(&vector, &self.vector))));
            }
            Ok(())
        })?;
        Ok((found, nulls))
    }
}

/// All are searches of this column.
pub fn run(reading: &Reading, column: &Column, searches: &mut [&mut Search]) -> Result<()> {
    let mut spaces = Vec::new();
    searches.iter().for_each(|it| spaces.extend(Some(it.space).filter(|space| !spaces.contains(space))));
    reading.each(Source { column, naming: Naming::ById, json: None }, &reading.table.fragments.ids, &mut |batch| {
        for &space in &spaces {
            let mut vectors = Vec::new();
            let prepare = |row: &crate::read::rows::Row| {
                let mut vector = Vec::new();
                space.add(&batch.cells, row.at as usize, &mut vector);
                vector
            };
            batch.rows.par_iter().map(prepare).collect_into_vec(&mut vectors);
            searches.par_iter_mut().filter(|it| it.space == space).for_each(|search| {
                for (row, vector) in batch.rows.iter().zip(&vectors) {
                    if !vector.is_empty() && search.among.contains(row.name) {
                        search.offer(space.distance(vector, &search.vector), row.name);
                    }
                }
            });
        }
        Ok(())
    })
}

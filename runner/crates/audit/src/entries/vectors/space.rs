//! The vectors of a column, as an index compares them.

use serde::Deserialize;

use super::points::{dot, squared_distance};
use crate::read::cells::Cells;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    L2,
    Cosine,
    Dot,
    Hamming,
}

/// Under cosine a vector is scaled to length 1, and under hamming each bit is a component. Then all but dot are L2.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Space {
    pub metric: Metric,
    pub width: usize,
    /// How far the writer's rounding may have moved a vector, relative to its length.
    pub precision: f32,
}

impl Space {
    pub fn is_by_dot(self) -> bool {
        self.metric == Metric::Dot
    }

    pub fn distance(self, a: &[f32], b: &[f32]) -> f32 {
        if self.is_by_dot() { -dot(a, b) } else { squared_distance(a, b) }
    }

    /// SEA-19. Each side may be several vectors, one after the other.
    pub fn distance_to_row(self, row: &[f32], query: &[f32]) -> f32 {
        let nearest =
            |own: &[f32]| row.chunks(self.width).map(|it| self.distance(it, own)).fold(f32::INFINITY, f32::min);
        query.chunks(self.width).map(nearest).sum()
    }

    /// Distances from this vector that differ by less are a tie.
    pub fn tolerance(self, vector: &[f32]) -> f32 {
        4.0 * self.precision * dot(vector, vector)
    }

    /// Whether a writer could have taken `chosen` for as near to `vector` as `best`. `size` is the length of the largest
    /// of the numbers that it worked with.
    pub fn is_as_near(self, vector: &[f32], chosen: &[f32], best: &[f32], size: f32) -> bool {
        let (far, near) = (self.distance(vector, chosen), self.distance(vector, best));
        let shift = self.precision * size * squared_distance(chosen, best).sqrt();
        far.is_finite()
            && far - near <= 4.0 * shift + self.precision * far.abs() + 1e-6 * (dot(vector, vector) + dot(best, best))
    }

    /// Appends the vectors of a row, of which a multivector has several. It leaves out those to which no distance is a
    /// number, and returns how many of them have finite components. Releases differ in whether they give those an entry.
    pub fn add(self, cells: &Cells, at: usize, out: &mut Vec<f32>) -> usize {
        let Some((items, range)) = cells.items(at) else { return 0 };
        if items.is_list() {
            return range.map(|item| self.add(items, item, out)).sum();
        }
        let start = out.len();
        items.floats(range, out);
        if self.metric == Metric::Hamming {
            let bytes = out.split_off(start);
            out.extend(bits(bytes.into_iter().map(|byte| byte as u8)));
        }
        let square = dot(&out[start..], &out[start..]);
        if out.len() - start != self.width
            || !square.is_finite()
            || (self.metric == Metric::Cosine && !square.is_normal())
        {
            return usize::from(out.drain(start..).all(f32::is_finite));
        }
        if self.metric == Metric::Cosine {
            let scale = square.sqrt().recip();
            out[start..].iter_mut().for_each(|component| *component *= scale);
        }
        0
    }
}

pub fn bits(bytes: impl Iterator<Item = u8>) -> impl Iterator<Item = f32> {
    bytes.flat_map(|byte| (0..8).map(move |bit| f32::from(byte >> bit & 1)))
}

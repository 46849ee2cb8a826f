//! The distances from vectors to many fixed points, with the processor's vector instructions.

use pulp::{Arch, Simd, WithSimd};

/// The points lie side by side in panels of so many: two registers of the widest kind.
const PANEL: usize = 32;
/// So many vectors share each load of a panel.
pub const TOGETHER: usize = 4;

/// A score is the squared distance to a point less the vector's own squared length, or else twice the negative dot
/// product. It is rounded relative to the lengths, so it only finds candidates.
pub struct Points {
    width: usize,
    count: usize,
    /// Panel by panel, and in each component by component.
    panels: Vec<f32>,
    /// What each score starts from. Infinite where the last panel has no point.
    starts: Vec<f32>,
}

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_of(a, b, |a, b| a * b)
}

pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    sum_of(a, b, |a, b| (a - b) * (a - b))
}

/// In eight lanes, which the compiler may then add at once.
fn sum_of(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a, rest_of_a), (b, rest_of_b), mut lanes) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| lanes[lane] += term(a[lane], b[lane]));
    }
    rest_of_a.iter().zip(rest_of_b).map(|(&a, &b)| term(a, b)).chain(lanes).sum()
}

impl Points {
    pub fn new(points: &[f32], width: usize, is_by_dot: bool) -> Self {
        let count = points.len() / width;
        let (mut panels, mut starts) = (vec![0.0; count.next_multiple_of(PANEL) * width], Vec::new());
        for (number, point) in points.chunks_exact(width).enumerate() {
            let places = panels[number / PANEL * PANEL * width + number % PANEL..].iter_mut().step_by(PANEL);
            places.zip(point).for_each(|(place, component)| *place = -2.0 * component);
            starts.push(if is_by_dot { 0.0 } else { dot(point, point) });
        }
        starts.resize(count.next_multiple_of(PANEL), f32::INFINITY);
        Self { width, count, panels, starts }
    }

    /// Visits the scores of each of `vectors` in turn, with the lowest. `room` is only for the caller to use again.
    pub fn each(&self, vectors: &[f32], room: &mut Vec<f32>, mut visit: impl FnMut(&[f32], f32)) {
        let (padded, mut together) = (self.starts.len(), vectors.chunks_exact(TOGETHER * self.width));
        room.resize(room.len().max(TOGETHER * padded), 0.0);
        for vectors in &mut together {
            let lowest = Arch::new().dispatch(Kernel::<TOGETHER> { points: self, vectors, scores: room });
            (0..TOGETHER).for_each(|row| visit(&room[row * padded..][..self.count], lowest[row]));
        }
        for vectors in together.remainder().chunks_exact(self.width) {
            let [lowest] = Arch::new().dispatch(Kernel::<1> { points: self, vectors, scores: room });
            visit(&room[..self.count], lowest);
        }
    }

    /// The number of the point with the lowest score.
    pub fn nearest(&self, vector: &[f32]) -> usize {
        let mut nearest = 0;
        self.each(vector, &mut Vec::new(), |scores, lowest| nearest = place_of(lowest, scores));
        nearest
    }
}

pub fn place_of(score: f32, scores: &[f32]) -> usize {
    scores.iter().position(|&it| it == score).unwrap_or(0)
}

struct Kernel<'a, const ROWS: usize> {
    points: &'a Points,
    vectors: &'a [f32],
    scores: &'a mut [f32],
}

impl<const ROWS: usize> WithSimd for Kernel<'_, ROWS> {
    type Output = [f32; ROWS];

    /// With no closure that does arithmetic, because one would be compiled without the instructions.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> [f32; ROWS] {
        let (width, registers) = (self.points.width, PANEL / S::F32_LANES);
        let (panels, starts) = (S::as_simd_f32s(&self.points.panels).0, S::as_simd_f32s(&self.points.starts).0);
        let vectors: [&[f32]; ROWS] = std::array::from_fn(|row| &self.vectors[row * width..][..width]);
        let (scores, mut lowest) = (S::as_mut_simd_f32s(self.scores).0, [simd.splat_f32s(f32::INFINITY); ROWS]);
        for (number, panel) in panels.chunks_exact(width * registers).enumerate() {
            for pair in 0..registers / 2 {
                let place = number * registers + 2 * pair;
                let mut sums = [[starts[place], starts[place + 1]]; ROWS];
                for (axis, components) in (0..width).zip(panel.chunks_exact(registers)) {
                    for (sums, vector) in sums.iter_mut().zip(vectors) {
                        let factor = simd.splat_f32s(vector[axis]);
                        sums[0] = simd.mul_add_e_f32s(factor, components[2 * pair], sums[0]);
                        sums[1] = simd.mul_add_e_f32s(factor, components[2 * pair + 1], sums[1]);
                    }
                }
                for (row, sums) in sums.into_iter().enumerate() {
                    scores[row * starts.len() + place..][..2].copy_from_slice(&sums);
                    lowest[row] = simd.min_f32s(lowest[row], simd.min_f32s(sums[0], sums[1]));
                }
            }
        }
        let mut result = [0.0; ROWS];
        for (result, lowest) in result.iter_mut().zip(lowest) {
            *result = simd.reduce_min_f32s(lowest);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn scores_are_distances(width in 1..20usize, points in vec(-9..9i8, 20..900), vectors in vec(-9..9i8, 0..150)) {
            let whole = |numbers: &[i8]| Vec::from_iter(numbers[..numbers.len() / width * width].iter().map(|&it| f32::from(it)));
            let (points, vectors, mut found) = (whole(&points), whole(&vectors), Vec::new());
            Points::new(&points, width, false).each(&vectors, &mut Vec::new(), |scores, lowest| found.push((scores.to_vec(), lowest)));
            let plain = vectors.chunks(width).map(|vector| {
                let scores = Vec::from_iter(points.chunks(width).map(|it| squared_distance(it, vector) - dot(vector, vector)));
                (scores.clone(), scores.into_iter().fold(f32::INFINITY, f32::min))
            });
            prop_assert_eq!(found, Vec::from_iter(plain));
        }
    }
}

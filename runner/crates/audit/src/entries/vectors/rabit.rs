//! RQ: the signs of a vector's rotated residual, perhaps further bits of each component, and factors that turn a product
//! with those into a distance.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use table_files::footer::LanceFile;

use super::{
    points::{Points, dot},
    space::Space,
    stored::{self, Layout, Part},
};
use crate::read::no_verdict::unknown;

const ROUNDS: usize = 4;
/// Of the bound on an estimate's error.
const CONFIDENCE: f32 = 1.9;
/// A residual with a smaller square gets no further bits.
const LEAST_SQUARE: f32 = 2.0 * f32::EPSILON;

#[derive(Deserialize)]
pub struct Metadata {
    rotate_mat_position: Option<u64>,
    fast_rotation_signs: Option<Vec<u8>>,
    rotation_type: Option<String>,
    code_dim: Option<usize>,
    num_bits: usize,
    packed: bool,
    query_estimator: Option<String>,
}

pub const KEYS: &[&str] = &[
    "rotate_mat_position",
    "fast_rotation_signs",
    "rotation_type",
    "code_dim",
    "num_bits",
    "packed",
    "query_estimator",
];

enum Rotation {
    Matrix(Points),
    /// For each round, a bit for each component.
    Fast(Vec<u8>),
}

pub struct Rabit {
    space: Space,
    /// Of a rotated vector. Early releases widen it for each further bit.
    width: usize,
    rotation: Rotation,
    further_bits: usize,
    is_blocked: bool,
    /// Whether the factors are for the query itself, and not for its residual.
    is_for_raw_queries: bool,
    has_error_factors: bool,
    is_packed: bool,
    rotated_centroids: Vec<f32>,
}

impl Rabit {
    pub fn open(file: &LanceFile, metadata: Metadata, space: Space, centroids: &[f32]) -> Result<Self> {
        let is_blocked = file.has("__blocked_ex_codes");
        ensure!((1..=9).contains(&metadata.num_bits), "it has {} bits", metadata.num_bits);
        let further_bits = if is_blocked || file.has("__ex_codes") { metadata.num_bits - 1 } else { 0 };
        let width = space.width * (metadata.num_bits - further_bits);
        ensure!(
            width.is_multiple_of(8) && metadata.code_dim.is_none_or(|it| [0, width].contains(&it)),
            "its codes have another width"
        );
        let rotation = match (metadata.rotation_type.as_deref(), metadata.fast_rotation_signs) {
            (Some("fast"), signs) => {
                Rotation::Fast(signs.filter(|it| it.len() * 8 == ROUNDS * width).context("its rotation is garbled")?)
            }
            (None | Some("matrix"), _) => {
                let (matrix, columns) =
                    stored::tensor_at(file, metadata.rotate_mat_position.context("it has no rotation")?)?;
                ensure!(columns >= space.width && matrix.len() == columns * width, "its rotation has another width");
                let rows = matrix.chunks(columns).flat_map(|row| &row[..space.width]).map(|it| it / -2.0);
                Rotation::Matrix(Points::new(&Vec::from_iter(rows), space.width, true))
            }
            (Some(other), _) => return Err(unknown(format!("the rotation `{other}` is unknown"))),
        };
        let is_for_raw_queries = match metadata.query_estimator.as_deref() {
            None | Some("residual_query") => false,
            Some("raw_query") => true,
            Some(other) => return Err(unknown(format!("the estimator `{other}` is unknown"))),
        };
        let (has_error_factors, is_packed) = (file.has("__error_factors"), metadata.packed);
        let mut rabit = Self {
            space,
            width,
            rotation,
            further_bits,
            is_blocked,
            is_for_raw_queries,
            has_error_factors,
            is_packed,
            rotated_centroids: Vec::new(),
        };
        rabit.rotated_centroids = centroids.chunks(space.width).flat_map(|centroid| rabit.rotated(centroid)).collect();
        Ok(rabit)
    }

    /// The signs, any further bits, and then the factors.
    pub fn parts(&self) -> Vec<Part> {
        let part = |column, bytes| Part { column, bytes, layout: Layout::ByRow };
        let layout = if self.is_packed { Layout::Interleaved } else { Layout::ByRow };
        let mut parts = vec![Part { column: "_rabit_codes", bytes: self.width / 8, layout }];
        let mut factors = vec!["__add_factors", "__scale_factors"];
        factors.extend(self.has_error_factors.then_some("__error_factors"));
        if self.further_bits > 0 {
            parts.push(part(if self.is_blocked { "__blocked_ex_codes" } else { "__ex_codes" }, self.further_bytes()));
            factors.extend(["__add_factors_ex", "__scale_factors_ex"]);
        }
        parts.extend(factors.into_iter().map(|column| part(column, 4)));
        parts
    }

    fn further_bytes(&self) -> usize {
        self.width.next_multiple_of(if self.is_blocked { 64 } else { 8 }) * self.further_bits / 8
    }

    pub fn bits(&self) -> usize {
        self.further_bits + self.width / self.space.width
    }

    pub fn rotated(&self, vector: &[f32]) -> Vec<f32> {
        let mut rotated = vector.to_vec();
        match &self.rotation {
            Rotation::Matrix(rows) => rows.each(vector, &mut Vec::new(), |products, _| rotated = products.to_vec()),
            Rotation::Fast(flips) => {
                rotated.resize(self.width, 0.0);
                mix(&mut rotated, flips);
            }
        }
        rotated
    }

    pub fn fits(&self, vector: &[f32], centroid: &[f32], partition: usize, code: &[u8]) -> bool {
        let residual = Vec::from_iter(vector.iter().zip(centroid).map(|(a, b)| a - b));
        let (rotated, square) = (self.rotated(&residual), dot(&residual, &residual));
        let size = dot(vector, vector).sqrt() + dot(centroid, centroid).sqrt();
        let (signs, rest) = code.split_at(self.width / 8);
        let (further, factors) = rest.split_at(self.further_bytes());
        let signs = Vec::from_iter((0..self.width).map(|axis| f32::from(signs[axis / 8] >> (axis % 8) & 1) - 0.5));
        let shift = self.space.precision * size;
        if rotated.iter().zip(&signs).any(|(component, sign)| component * sign < -shift) {
            return false;
        }
        let times = if self.space.is_by_dot() { 1.0 } else { 2.0 };
        let base = if self.space.is_by_dot() { 1.0 - dot(&residual, centroid) } else { square };
        let rotated_centroid = &self.rotated_centroids[partition * self.width..][..self.width];
        // Each factor, with the size of the numbers that it comes from.
        let pair = |levels: &[f32]| {
            let scale = -times * square / dot(&rotated, levels);
            let add = base - if self.is_for_raw_queries { scale * dot(rotated_centroid, levels) } else { 0.0 };
            let scale = if self.is_for_raw_queries { scale } else { scale * (self.width as f32).sqrt() / 2.0 };
            [(add, base.abs() + times * square.sqrt() * size), (scale, scale.abs())]
        };
        let mut wanted = Vec::from(pair(&signs));
        if self.has_error_factors {
            let slant = square * self.width as f32 / 4.0 / dot(&rotated, &signs).powi(2) - 1.0;
            let unit = times * CONFIDENCE * (square / (self.width as f32 - 1.0)).sqrt();
            wanted.push((unit * slant.max(0.0).sqrt(), 10.0 * unit));
        }
        if self.further_bits > 0 && square > LEAST_SQUARE {
            let top = (1 << self.further_bits) as f32;
            let level = |axis: usize| (signs[axis] - 0.5) * top + f32::from(self.further(further, axis)) + 0.5;
            let levels = Vec::from_iter((0..self.width).map(level));
            if !is_one_scale(&rotated, &levels, top, shift) {
                return false;
            }
            wanted.extend(pair(&levels));
        }
        // Of a vector that is all but its centroid, only rounding is left.
        let blur = 8.0 * shift / square.sqrt() + 2e-6 * size * size / square + 1e-4;
        let is_near = |(stored, (wanted, size)): (&[u8; 4], (f32, f32))| {
            (f32::from_le_bytes(*stored) - wanted).abs() <= blur * size
        };
        blur.is_nan() || blur > 0.5 || factors.as_chunks().0.iter().zip(wanted).all(is_near)
    }

    /// The further bits of one component. A block has those of 64, in an order that suits vector instructions.
    fn further(&self, bytes: &[u8], axis: usize) -> u8 {
        let bits = self.further_bits;
        if !self.is_blocked || bits == 1 || bits == 8 {
            return (0..bits).map(|bit| (bytes[(axis * bits + bit) / 8] >> ((axis * bits + bit) % 8) & 1) << bit).sum();
        }
        let (block, run, place) = (&bytes[axis / 64 * 8 * bits..], axis % 64 / 16, axis % 16);
        let low = match bits {
            2 | 3 => block[place] >> (2 * run) & 3,
            4 => block[8 * run + place % 8] >> (4 * (place / 8)) & 15,
            5 => block[16 * (run / 2) + place] >> (4 * (run % 2)) & 15,
            _ if run < 3 => block[16 * run + place] & 63,
            _ => (0..3).map(|run| block[16 * run + place] >> 6 << (2 * run)).sum(),
        };
        if bits % 2 == 1 {
            low | (block[8 * (bits - 1) + place % 8] >> (2 * run + place / 8) & 1) << (bits - 1)
        } else {
            low
        }
    }

    /// What a search takes the rotated vector to be, and what it adds to the squared distance to that.
    pub fn approximate(&self, vector: &[f32], partition: usize) -> (Vec<f32>, f32) {
        let centroid = &self.rotated_centroids[partition * self.width..][..self.width];
        let residual = Vec::from_iter(self.rotated(vector).iter().zip(centroid).map(|(a, b)| a - b));
        let (square, top) = (dot(&residual, &residual), (1 << self.further_bits) as f32);
        let step = residual.iter().fold(f32::MIN_POSITIVE, |most, it| it.abs().max(most)) / top;
        let levels =
            Vec::from_iter(residual.iter().map(|it| ((it.abs() / step).floor().min(top - 1.0) + 0.5).copysign(*it)));
        let scale = square / dot(&residual, &levels).max(f32::MIN_POSITIVE);
        let taken = centroid.iter().zip(&levels).map(|(centroid, level)| centroid + scale * level);
        (taken.collect(), square - scale * scale * dot(&levels, &levels))
    }
}

/// Whether one factor takes every component into the step of its level. The highest level has no end.
fn is_one_scale(components: &[f32], levels: &[f32], top: f32, shift: f32) -> bool {
    let (mut least, mut most) = (0.0f32, f32::INFINITY);
    for (component, level) in components.iter().zip(levels).map(|(component, level)| (component.abs(), level.abs())) {
        least = least.max((level - 0.501) / (component + shift));
        if level + 1.0 < top && component > shift {
            most = most.min((level + 0.501) / (component - shift));
        }
    }
    least <= most
}

/// Rounds of flipped signs and a Hadamard transform. Where the width is no power of two, the transform takes the two
/// ends in turn, and the halves are mixed after it.
fn mix(vector: &mut [f32], flips: &[u8]) {
    let (width, window) = (vector.len(), 1 << vector.len().ilog2());
    let butterflies = |values: &mut [f32], scale: f32| {
        let (left, right) = values.split_at_mut(values.len() / 2);
        left.iter_mut().zip(right).for_each(|(a, b)| (*a, *b) = ((*a + *b) * scale, (*a - *b) * scale));
    };
    for (round, flips) in flips.chunks(width / 8).enumerate() {
        for (axis, component) in vector.iter_mut().enumerate() {
            *component = f32::from_bits(component.to_bits() ^ u32::from(flips[axis / 8] >> (axis % 8) & 1) << 31);
        }
        let part = &mut vector[round % 2 * (width - window)..][..window];
        for level in 1..=window.ilog2() {
            part.chunks_exact_mut(1 << level).for_each(|values| butterflies(values, std::f32::consts::FRAC_1_SQRT_2));
        }
        if window < width {
            butterflies(vector, std::f32::consts::FRAC_1_SQRT_2);
        }
    }
}

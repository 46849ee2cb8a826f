//! Whether a stored code is the one that its quantizer gives a vector.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use table_files::footer::LanceFile;
use twox_hash::XxHash64;

use super::{
    points::{Points, dot, place_of},
    rabit::{self, Rabit},
    space::{Metric, Space},
    stored::{self, Layout, Part},
};
use crate::read::{cells::mix, no_verdict::unknown};

/// A direction is told by its products with so many fixed ones.
const PROJECTIONS: usize = 4;

pub enum Quantizer {
    Flat(Flat),
    Product(Product),
    /// The bounds of the 256 steps.
    Scalar {
        start: f32,
        end: f32,
    },
    Rabit(Rabit),
}

/// The vector itself is stored. Its code is a fingerprint, so that a large index fits into memory.
pub struct Flat {
    /// Under cosine, the writer scales a vector and rounds it in its own way.
    directions: Option<Vec<f32>>,
}

pub struct Product {
    /// For each part of a vector, its words one after the other.
    codebook: Vec<f32>,
    pub words: Vec<Points>,
    pub bits: usize,
    is_transposed: bool,
}

#[derive(Deserialize)]
struct ProductMetadata {
    codebook_position: u64,
    nbits: usize,
    num_sub_vectors: usize,
    dimension: usize,
    transposed: bool,
}

#[derive(Deserialize)]
struct ScalarMetadata {
    dim: usize,
    num_bits: usize,
    bounds: std::ops::Range<f64>,
}

impl Quantizer {
    pub fn open(file: &LanceFile, space: Space, centroids: &[f32]) -> Result<Self> {
        let texts: Vec<String> = serde_json::from_str(file.text("storage_metadata").unwrap_or_default())?;
        let metadata: Value = serde_json::from_str(texts.first().context("it has no `storage_metadata`")?)?;
        let only = |keys: &[&str]| {
            let other = metadata
                .as_object()
                .into_iter()
                .flatten()
                .find(|(key, it)| !it.is_null() && !keys.contains(&key.as_str()));
            other.map_or(Ok(&metadata), |(key, _)| {
                Err(unknown(format!("the quantizer has the unknown setting `{key}`")))
            })
        };
        if file.has("flat") {
            only(&["dim"])?;
            let weight = |number| mix(1 + number as u64) as i64 as f32 / i64::MAX as f32;
            let directions = (0..PROJECTIONS * space.width).map(weight).collect();
            Ok(Self::Flat(Flat { directions: (space.metric == Metric::Cosine).then_some(directions) }))
        } else if file.has("__pq_code") {
            let keys = ["codebook_position", "nbits", "num_sub_vectors", "dimension", "codebook_tensor", "transposed"];
            Product::open(file, only(&keys)?, space).map(Self::Product)
        } else if file.has("__sq_code") {
            let ScalarMetadata { dim, num_bits, bounds } =
                ScalarMetadata::deserialize(only(&["dim", "num_bits", "bounds"])?)?;
            ensure!((dim, num_bits) == (space.width, 8), "its codes have another width");
            Ok(Self::Scalar { start: bounds.start as f32, end: bounds.end as f32 })
        } else if file.has("_rabit_codes") {
            Rabit::open(file, rabit::Metadata::deserialize(only(rabit::KEYS)?)?, space, centroids).map(Self::Rabit)
        } else {
            Err(unknown("the quantizer is unknown"))
        }
    }

    /// A row's code is these, one after the other.
    pub fn parts(&self, space: Space) -> Vec<Part> {
        let (column, bytes, layout) = match self {
            Self::Flat(_) => ("flat", 4 * PROJECTIONS, Layout::ByRow),
            Self::Product(it) => (
                "__pq_code",
                it.words.len() * it.bits / 8,
                if it.is_transposed { Layout::Transposed } else { Layout::ByRow },
            ),
            Self::Scalar { .. } => ("__sq_code", space.width, Layout::ByRow),
            Self::Rabit(rabit) => return rabit.parts(),
        };
        vec![Part { column, bytes, layout }]
    }

    /// `room` is only for the caller to use again.
    pub fn fits(
        &self,
        space: Space,
        vector: &[f32],
        (partition, centroid): (usize, &[f32]),
        code: &[u8],
        room: &mut Vec<f32>,
    ) -> bool {
        match self {
            Self::Flat(flat) if flat.directions.is_none() => flat.fingerprint(vector) == code,
            Self::Flat(flat) => {
                let is_near = |(a, b): (&[u8; 4], &[u8; 4])| {
                    (f32::from_le_bytes(*a) - f32::from_le_bytes(*b)).abs() <= 2.0 * space.precision
                };
                flat.fingerprint(vector).as_chunks().0.iter().zip(code.as_chunks().0).all(is_near)
            }
            Self::Product(product) => product.fits(space, vector, centroid, code, room),
            &Self::Scalar { start, end } => {
                let steps = if start == end { 0.0 } else { 255.0 / (end - start) };
                let leeway = 1e-3 + 2.0 * space.precision * steps * start.abs().max(end.abs());
                // Some releases round down, and others to the nearest step.
                let is_off = |(component, &code): (&f32, &u8)| {
                    let beyond = ((component - start) * steps).clamp(0.0, 255.0) - f32::from(code);
                    !(-0.5 - leeway..=1.0 + leeway).contains(&beyond)
                };
                vector.iter().zip(code).map(is_off).fold(0, |count, is_off| count + u32::from(is_off)) == 0
            }
            Self::Rabit(rabit) => rabit.fits(vector, centroid, partition, code),
        }
    }

    /// A vector as the codes are compared with it.
    pub fn as_query(&self, vector: &[f32]) -> Vec<f32> {
        if let Self::Rabit(rabit) = self { rabit.rotated(vector) } else { vector.to_vec() }
    }

    /// What a search takes the vector to be, and what it adds to the squared distance to that.
    pub fn approximate(&self, space: Space, vector: &[f32], (partition, centroid): (usize, &[f32])) -> (Vec<f32>, f32) {
        match self {
            Self::Flat(_) => (vector.to_vec(), 0.0),
            Self::Product(product) => {
                let (target, width) = (Product::target(space, vector, centroid), space.width / product.words.len());
                let words = target
                    .chunks(width)
                    .enumerate()
                    .flat_map(|(part, it)| product.word(part, product.words[part].nearest(it), width));
                (words.zip(vector).zip(&target).map(|((word, whole), target)| word + whole - target).collect(), 0.0)
            }
            &Self::Scalar { start, end } => {
                let step = ((end - start) / 255.0).max(f32::MIN_POSITIVE);
                (vector.iter().map(|it| start + step * ((it - start) / step).round().clamp(0.0, 255.0)).collect(), 0.0)
            }
            Self::Rabit(rabit) => rabit.approximate(vector, partition),
        }
    }
}

impl Flat {
    pub fn fingerprint(&self, vector: &[f32]) -> [u8; 4 * PROJECTIONS] {
        match &self.directions {
            None => u128::from(XxHash64::oneshot(0, pulp::bytemuck::cast_slice(vector))).to_le_bytes(),
            Some(all) => {
                let product = |number: usize| dot(&all[number * vector.len()..][..vector.len()], vector).to_le_bytes();
                pulp::bytemuck::cast(std::array::from_fn::<_, PROJECTIONS, _>(product))
            }
        }
    }
}

impl Product {
    fn open(file: &LanceFile, metadata: &Value, space: Space) -> Result<Self> {
        if metadata["codebook_tensor"].as_array().is_some_and(|bytes| !bytes.is_empty()) {
            return Err(unknown("the codebook has an early layout"));
        }
        let ProductMetadata { codebook_position, nbits: bits, num_sub_vectors: parts, dimension, transposed } =
            ProductMetadata::deserialize(metadata)?;
        let (codebook, _) = stored::tensor_at(file, codebook_position)?;
        let is_divided = dimension == space.width && parts > 0 && dimension.is_multiple_of(parts);
        let is_sized =
            is_divided && (bits == 8 || (bits == 4 && parts.is_multiple_of(2))) && codebook.len() == dimension << bits;
        ensure!(is_sized, "its codebook has another width");
        let words =
            codebook.chunks(codebook.len() / parts).map(|words| Points::new(words, dimension / parts, false)).collect();
        Ok(Self { codebook, words, bits, is_transposed: transposed })
    }

    /// Under dot the vector itself is coded, and otherwise its residual.
    fn target(space: Space, vector: &[f32], centroid: &[f32]) -> Vec<f32> {
        if space.is_by_dot() { vector.to_vec() } else { vector.iter().zip(centroid).map(|(a, b)| a - b).collect() }
    }

    fn word(&self, part: usize, number: usize, width: usize) -> &[f32] {
        &self.codebook[((part << self.bits) + number) * width..][..width]
    }

    fn fits(&self, space: Space, vector: &[f32], centroid: &[f32], code: &[u8], room: &mut Vec<f32>) -> bool {
        let (whole, width) = (Self::target(space, vector, centroid), space.width / self.words.len());
        whole.chunks(width).enumerate().all(|(part, target)| {
            let number = usize::from(if self.bits == 4 { code[part / 2] >> (part % 2 * 4) & 15 } else { code[part] });
            let mut better = None;
            self.words[part].each(target, room, |scores, lowest| {
                better = (scores[number] != lowest).then(|| place_of(lowest, scores))
            });
            better.is_none_or(|better| {
                let length = |all: &[f32]| dot(&all[part * width..][..width], &all[part * width..][..width]).sqrt();
                let (chosen, size) = (self.word(part, number, width), length(vector) + length(centroid));
                let is_best_product = || {
                    (0..1 << self.bits)
                        .all(|other| space.is_as_near(target, chosen, self.word(part, other, width), size))
                };
                // Under dot, releases differ in which of the two they take.
                Space { metric: Metric::L2, ..space }.is_as_near(target, chosen, self.word(part, better, width), size)
                    || (space.is_by_dot() && is_best_product())
            })
        })
    }
}

//! LAY-27 and LAY-28: what a vector segment was trained to, and where its partitions lie.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use conformance_spec::wire::index::Ivf;
use prost::Message;
use reference_impl::rules::layout;
use serde::Deserialize;
use table_files::{Location, footer::LanceFile};

use super::{
    points::{Points, dot, squared_distance},
    quantizer::Quantizer,
    space::{Metric, Space},
    stored,
};
use crate::{
    read::{files::index_file, no_verdict::unknown},
    settings::Settings,
    table::Column,
};

pub struct Model {
    pub space: Space,
    pub quantizer: Quantizer,
    centroids: Vec<f32>,
    pub points: Points,
    /// The rows of `storage`.
    pub partitions: Vec<Range<u64>>,
    /// By the name of the type, since a remap gives a flat index the columns of a graph too.
    pub has_graph: bool,
    pub index: LanceFile,
    pub storage: LanceFile,
}

#[derive(Deserialize)]
struct About {
    #[serde(rename = "type")]
    kind: String,
    distance_type: Metric,
}

/// Of the numbers that a writer computes with. It keeps the type of the column.
fn precision(column: &Column) -> f32 {
    let is = |name: &str| column.leaf_type.contains(name);
    if is("bfloat16") {
        3e-2
    } else if is("halffloat") {
        4e-3
    } else {
        4e-6
    }
}

/// By the column's type and the index's settings, which even an index with no files has.
pub fn space_of(column: &Column, settings: Option<&Settings>) -> Result<Space> {
    let metric = settings.and_then(|it| it.get("metric")).map_or(Ok(Metric::L2), Metric::deserialize)?;
    let width =
        column.leaf_type.rsplit(':').next().and_then(|width| width.parse::<u16>().ok()).filter(|&width| width > 0);
    let bits = if column.leaf_type.contains(":uint8:") { 8 } else { 1 };
    let width = usize::from(width.ok_or_else(|| unknown("the column has no vectors"))?) * bits;
    Ok(Space { metric, width, precision: precision(column) })
}

/// The rows of each partition, by the global buffer of one of the two files.
pub fn partitions(file: &LanceFile) -> Result<Vec<Range<u64>>> {
    let listed = layout::partitions(&file.buffer("lance:ivf")?.context("it has no partitions")?)?;
    let end = listed.iter().try_fold(0, |end, &(first, rows)| (first == end).then_some(end + u64::from(rows)));
    ensure!(end == Some(file.rows), "its partitions do not add up to its rows");
    Ok(listed.into_iter().map(|(first, rows)| first..first + u64::from(rows)).collect())
}

impl Model {
    /// `column` has the width and the precision that the vectors must have.
    pub fn open(folder: &Location, column: Space) -> Result<Self> {
        let (index, storage) = (index_file(&folder.join("index.idx"))?, index_file(&folder.join("auxiliary.idx"))?);
        let of_index = || {
            let About { kind, distance_type: metric } =
                serde_json::from_str(index.text("lance:index").unwrap_or_default())?;
            let is_name =
                kind.starts_with("IVF_") && kind.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
            ensure!(is_name, "its type is garbled");
            let ivf = Ivf::decode(index.buffer("lance:ivf")?.context("it has no partitions")?.as_slice())?;
            let (centroids, width) = stored::numbers(&ivf.centroids_tensor.context("it has no centroids")?)?;
            ensure!(width == column.width && !centroids.is_empty(), "its centroids are not of the column's size");
            Ok((Space { metric, ..column }, centroids, kind.contains("HNSW")))
        };
        let (space, centroids, has_graph) = of_index().with_context(|| index.path.to_string())?;
        let of_storage = || {
            let partitions = partitions(&storage)?;
            ensure!(partitions.len() * space.width == centroids.len(), "it has not one partition for each centroid");
            let metric = Metric::deserialize(serde_json::Value::from(storage.text("distance_type")))?;
            ensure!(
                metric == space.metric || (metric, space.metric) == (Metric::L2, Metric::Cosine),
                "it has another metric"
            );
            Ok((Quantizer::open(&storage, space, &centroids)?, partitions))
        };
        let (quantizer, partitions) = of_storage().with_context(|| storage.path.to_string())?;
        if u32::try_from(storage.rows).is_err() {
            return Err(unknown("there are more than 2^32 vectors"));
        }
        let points = Points::new(&centroids, space.width, space.is_by_dot());
        Ok(Self { space, quantizer, centroids, points, partitions, has_graph, index, storage })
    }

    pub fn centroid(&self, partition: usize) -> (usize, &[f32]) {
        (partition, &self.centroids[partition * self.space.width..][..self.space.width])
    }

    /// What a search takes the vector to be, and what it adds to the squared distance to that.
    pub fn approximate(&self, vector: &[f32]) -> (Vec<f32>, f32) {
        self.quantizer.approximate(self.space, vector, self.centroid(self.points.nearest(vector)))
    }

    /// By how much another vector must be farther than this one itself, for its codes to tell the two apart.
    pub fn blur(&self, vector: &[f32]) -> f32 {
        let error = squared_distance(&self.approximate(vector).0, &self.quantizer.as_query(vector));
        // The error of RQ is a random direction, of which a query meets only a part.
        let share =
            if matches!(self.quantizer, Quantizer::Rabit(_)) { 2.0 / (self.space.width as f32).sqrt() } else { 1.0 };
        let blur = 4.0 * error * share;
        if self.space.is_by_dot() { (blur * dot(vector, vector)).sqrt() } else { blur }
    }
}

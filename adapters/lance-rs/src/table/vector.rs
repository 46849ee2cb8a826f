//! The settings of vector indexes and of their searches.

use std::sync::Arc;

use conformance_spec::model::{ColumnType, CreateIndex, IndexType, Metric, Nearest};
use lance::{
    Dataset,
    dataset::scanner::Scanner,
    deps::{
        arrow_array::{ArrayRef, Float32Array, cast::AsArray, types::Float32Type},
        arrow_schema::{DataType, Field},
    },
    index::{
        DatasetIndexExt,
        vector::{IndexFileVersion, VectorIndexParams},
    },
};
use lance_index::vector::{
    ApproxMode,
    bq::{RQBuildParams, builder::RabitQuantizer},
    hnsw::builder::HnswBuildParams,
    ivf::IvfBuildParams,
    pq::PQBuildParams,
};
use serde_json::{Value, json};

use super::options::Unread;
use crate::{
    cells,
    fault::{Fault, Result},
};

/// More partitions than any case makes.
const ALL_PARTITIONS: usize = 1000;

pub fn params(index: &CreateIndex, vector: Option<&DataType>) -> Result<VectorIndexParams> {
    let metric = metric_name(index.metric, is_of_bytes(vector)).unwrap_or(Metric::L2.name());
    let (metric, mut options) = (metric.try_into().map_err(Fault::adapter)?, Unread::of(&index.options));
    let ivf = partitions(index, &mut options)?;
    // One divides every dimension.
    let (mut codes, mut signs) =
        (PQBuildParams { num_sub_vectors: 1, ..PQBuildParams::default() }, RQBuildParams::default());
    options.apply("num_sub_vectors", |it| codes.num_sub_vectors = it)?;
    options.apply("num_bits", |bits: u8| (codes.num_bits, signs.num_bits) = (bits.into(), bits))?;
    codes.codebook = options
        .take::<Vec<Vec<Vec<f32>>>>("pq_codebook")?
        .map(|parts| Arc::new(Float32Array::from_iter_values(parts.into_iter().flatten().flatten())) as ArrayRef);
    if let Some(name) = options.take::<String>("rotation_type")? {
        signs.rotation_type = name.parse()?;
    }
    // Segments can be merged only if they rotate alike.
    if let (IndexType::IvfRq, true, Some(DataType::FixedSizeList(_, width))) = (index.index_type, index.merged, vector)
    {
        let shared = RabitQuantizer::new_with_rotation::<Float32Type>(signs.num_bits, *width, signs.rotation_type);
        signs.rotation = Some(shared.metadata_ref().clone());
    }
    let mut graph = HnswBuildParams::default();
    options.apply("m", |it| graph.m = it)?;
    options.apply("ef_construction", |it| graph.ef_construction = it)?;
    options.apply("max_level", |it| graph.max_level = it)?;
    let mut params = match index.index_type {
        IndexType::IvfFlat => VectorIndexParams::with_ivf_flat_params(metric, ivf),
        IndexType::IvfPq => VectorIndexParams::with_ivf_pq_params(metric, ivf, codes),
        IndexType::IvfSq => VectorIndexParams::with_ivf_sq_params(metric, ivf, Default::default()),
        IndexType::IvfRq => VectorIndexParams::with_ivf_rq_params(metric, ivf, signs),
        IndexType::IvfHnswFlat => VectorIndexParams::ivf_hnsw(metric, ivf, graph),
        IndexType::IvfHnswPq => VectorIndexParams::with_ivf_hnsw_pq_params(metric, ivf, graph, codes),
        IndexType::IvfHnswSq => VectorIndexParams::with_ivf_hnsw_sq_params(metric, ivf, graph, Default::default()),
        other => return Err(Fault::unsupported(format!("the adapter has no vector index {other}"))),
    };
    options.apply("skip_transpose", |it| params.skip_transpose = it)?;
    if let Some(version) = options.take::<String>("index_file_version")? {
        params.version = IndexFileVersion::try_from(&version)?;
    }
    options.finish().map(|()| params)
}

fn partitions(index: &CreateIndex, options: &mut Unread) -> Result<IvfBuildParams> {
    let mut ivf = IvfBuildParams::new(index.partitions.unwrap_or(1) as usize);
    options.apply("target_partition_size", |it| (ivf.num_partitions, ivf.target_partition_size) = (None, it))?;
    options.apply("max_iterations", |it| ivf.max_iters = it)?;
    options.apply("max_iters", |it| ivf.max_iters = it)?;
    options.apply("sample_rate", |it| ivf.sample_rate = it)?;
    options.apply("streaming_sample_rate", |it| ivf.streaming_sample_rate = it)?;
    options.apply("streaming_coreset_rate", |it| ivf.streaming_coreset_rate = it)?;
    options.apply("streaming_refine_passes", |it| ivf.streaming_refine_passes = it)?;
    options.apply("shuffle_partition_batches", |it| ivf.shuffle_partition_batches = it)?;
    options.apply("shuffle_partition_concurrency", |it| ivf.shuffle_partition_concurrency = it)?;
    if let Some(centroids) = options.take::<Vec<Vec<Value>>>("ivf_centroids")? {
        let dimension = centroids.first().map_or(0, Vec::len).try_into().map_err(Fault::adapter)?;
        let rows = Vec::from_iter(centroids.into_iter().map(|centroid| vec![centroid.into()]));
        let batch = cells::to_batch(vec![cells::field("centroid", &ColumnType::Vector(dimension))?], &rows)?;
        ivf.centroids = Some(Arc::new(batch.column(0).as_fixed_size_list().clone()));
    }
    Ok(ivf)
}

pub async fn search(scanner: &mut Scanner, dataset: &Dataset, nearest: &Nearest, use_index: bool) -> Result<()> {
    let (column, targets) = (vector_type(dataset, &nearest.column), nearest.targets());
    // A whole number is a cell of every type of element.
    let cell = |it: &f64| if it.fract() == 0.0 { json!(*it as i64) } else { json!(it) };
    let rows = Vec::from_iter(targets.iter().map(|target| vec![target.iter().map(cell).collect()]));
    let batch = cells::to_batch(vec![Field::new("target", column.clone().unwrap_or(DataType::Null), true)], &rows)?;
    let target =
        if targets.len() > 1 { batch.column(0).clone() } else { batch.column(0).as_fixed_size_list().value(0) };
    scanner.nearest(&nearest.column, &target, nearest.k)?.use_index(use_index);
    if let Some(metric) = metric_name(nearest.metric, is_of_bytes(column.as_ref())) {
        scanner.distance_metric(metric.try_into().map_err(Fault::adapter)?);
    }
    if let Some([at_least, below]) = nearest.range {
        scanner.distance_range(at_least, below);
    }
    if use_index && !nearest.approximate {
        make_exact(scanner, dataset, nearest).await?;
    }
    tune(scanner, Unread::of(&nearest.options))
}

fn tune(scanner: &mut Scanner, mut options: Unread) -> Result<()> {
    options.apply("nprobes", |it| _ = scanner.nprobes(it))?;
    options.apply("minimum_nprobes", |it| _ = scanner.minimum_nprobes(it))?;
    options.apply("maximum_nprobes", |it| _ = scanner.maximum_nprobes(it))?;
    options.apply("refine_factor", |it| _ = scanner.refine(it))?;
    options.apply("ef", |it| _ = scanner.ef(it))?;
    options.apply("query_parallelism", |it| _ = scanner.query_parallelism(it))?;
    options.take("search_effort")?.map(|it| scanner.search_effort(it).map(drop)).transpose()?;
    match options.take::<String>("approx_mode")?.as_deref() {
        Some("fast") => _ = scanner.approx_mode(ApproxMode::Fast),
        Some("accurate") => _ = scanner.approx_mode(ApproxMode::Accurate),
        Some("normal") | None => {}
        Some(other) => return Err(Fault::unsupported(format!("the adapter has no `approx_mode` {other}"))),
    }
    options.finish()
}

/// That of one vector, also where a cell has several.
pub fn vector_type(dataset: &Dataset, column: &str) -> Option<DataType> {
    match dataset.schema().field(column)?.data_type() {
        DataType::List(item) => Some(item.data_type().clone()),
        other => Some(other),
    }
}

fn is_of_bytes(vector: Option<&DataType>) -> bool {
    matches!(vector, Some(DataType::FixedSizeList(item, _)) if *item.data_type() == DataType::UInt8)
}

fn metric_name(metric: Option<Metric>, has_bytes: bool) -> Option<&'static str> {
    if has_bytes { Some("hamming") } else { metric.map(Metric::name) }
}

async fn make_exact(scanner: &mut Scanner, dataset: &Dataset, nearest: &Nearest) -> Result<()> {
    scanner.nprobes(ALL_PARTITIONS);
    let field = dataset.schema().field(&nearest.column).and_then(|field| u32::try_from(field.id).ok());
    let indexes = dataset.describe_indices(None).await?;
    let kinds =
        String::from_iter(indexes.iter().filter(|it| it.field_ids() == field.as_slice()).map(|it| it.index_type()));
    // Enough candidates for every row, and for the entries of rows that are gone.
    let factor = 4 * dataset.count_rows(None).await? / nearest.k.max(1) + 10;
    let is_quantized = ["PQ", "SQ", "RQ"].iter().any(|code| kinds.contains(code));
    // To refine a flat index would only hide its stale entries, but that of lists of vectors estimates its sums.
    let is_list = dataset.schema().field(&nearest.column).is_some_and(|it| matches!(it.data_type(), DataType::List(_)));
    if is_quantized || is_list {
        scanner.refine(factor.try_into().map_err(Fault::adapter)?);
    }
    if is_quantized || kinds.contains("HNSW") {
        scanner.ef(nearest.k.saturating_mul(factor));
    }
    Ok(())
}

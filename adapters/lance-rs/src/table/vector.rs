//! The settings of vector indexes and of their searches.

use conformance_spec::model::{CreateIndex, IndexType, Metric, Nearest};
use lance::{
    Dataset,
    dataset::scanner::Scanner,
    deps::arrow_array::Float32Array,
    index::{DatasetIndexExt, vector::VectorIndexParams},
};
use lance_index::vector::{ivf::IvfBuildParams, pq::PQBuildParams};

use crate::fault::{Fault, Result};

/// More partitions than any case makes.
const ALL_PARTITIONS: usize = 1000;

pub fn params(index: &CreateIndex) -> Result<VectorIndexParams> {
    let metric = index.metric.unwrap_or(Metric::L2).name().try_into().map_err(Fault::adapter)?;
    let ivf = IvfBuildParams::new(index.partitions.unwrap_or(1) as usize);
    Ok(match index.index_type {
        IndexType::IvfFlat => VectorIndexParams::with_ivf_flat_params(metric, ivf),
        IndexType::IvfPq => {
            // One divides every dimension.
            let codes = PQBuildParams { num_sub_vectors: 1, ..PQBuildParams::default() };
            VectorIndexParams::with_ivf_pq_params(metric, ivf, codes)
        }
        IndexType::IvfSq => VectorIndexParams::with_ivf_sq_params(metric, ivf, Default::default()),
        IndexType::IvfRq => VectorIndexParams::with_ivf_rq_params(metric, ivf, Default::default()),
        IndexType::IvfHnswSq => {
            VectorIndexParams::with_ivf_hnsw_sq_params(metric, ivf, Default::default(), Default::default())
        }
        other => return Err(Fault::unsupported(format!("the adapter has no vector index {other}"))),
    })
}

pub async fn search(scanner: &mut Scanner, dataset: &Dataset, nearest: &Nearest, use_index: bool) -> Result<()> {
    scanner.nearest(&nearest.column, &Float32Array::from(nearest.vector.clone()), nearest.k)?.use_index(use_index);
    if let Some(metric) = nearest.metric {
        scanner.distance_metric(metric.name().try_into().map_err(Fault::adapter)?);
    }
    if let Some([at_least, below]) = nearest.range {
        scanner.distance_range(at_least, below);
    }
    if use_index && !nearest.approximate {
        make_exact(scanner, dataset, nearest).await?;
    }
    Ok(())
}

async fn make_exact(scanner: &mut Scanner, dataset: &Dataset, nearest: &Nearest) -> Result<()> {
    scanner.nprobes(ALL_PARTITIONS);
    // To refine a flat index would only hide its stale entries.
    if has_quantized_index(dataset, &nearest.column).await? {
        // Enough candidates for every row, and for the entries of rows that are gone.
        let factor = 4 * dataset.count_rows(None).await? / nearest.k.max(1) + 10;
        scanner.refine(factor.try_into().map_err(Fault::adapter)?).ef(nearest.k.saturating_mul(factor));
    }
    Ok(())
}

async fn has_quantized_index(dataset: &Dataset, column: &str) -> Result<bool> {
    let field = dataset.schema().field(column).and_then(|field| u32::try_from(field.id).ok());
    Ok(dataset.describe_indices(None).await?.iter().any(|index| {
        index.field_ids() == field.as_slice() && ["PQ", "SQ", "RQ"].iter().any(|code| index.index_type().contains(code))
    }))
}

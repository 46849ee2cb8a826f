//! Operations that keep indexes, fragments and files in shape.

use conformance_spec::model::{Compact, Optimize, OptimizeMode};
use lance::{
    Dataset,
    dataset::optimize::{CompactionMode, CompactionOptions, compact_files},
    index::DatasetIndexExt,
};
use lance_index::optimize::OptimizeOptions;

use super::options::Unread;
use crate::fault::{Fault, Result};

/// More segments than any case makes.
const ALL_SEGMENTS: usize = 1000;

pub async fn optimize(dataset: &mut Dataset, optimize: &Optimize) -> Result<()> {
    let segments_to_merge = match optimize.mode {
        OptimizeMode::Default => None,
        OptimizeMode::Delta => Some(0),
        OptimizeMode::Merge => Some(ALL_SEGMENTS),
    };
    let mut options = if optimize.retrain { OptimizeOptions::retrain() } else { OptimizeOptions::default() }
        .num_indices_to_merge(segments_to_merge)
        .max_rows_per_segment(optimize.max_rows_per_segment)
        .max_rows_per_task(optimize.max_rows_per_task);
    let mut given = Unread::of(&optimize.options);
    given.apply("index_names", |names| options.index_names = names)?;
    given.finish()?;
    Ok(dataset.optimize_indices(&options).await?)
}

pub async fn compact(dataset: &mut Dataset, compact: &Compact) -> Result<()> {
    let mut options = CompactionOptions {
        defer_index_remap: compact.defer_remap,
        excluded_fragment_ids: compact.exclude.clone(),
        ..CompactionOptions::default()
    };
    if let Some(rows) = compact.rows_per_fragment {
        options.target_rows_per_fragment = rows.try_into().map_err(Fault::adapter)?;
    }
    if compact.binary_copy {
        options.compaction_mode = Some(CompactionMode::TryBinaryCopy);
    }
    let mut given = Unread::of(&compact.options);
    given.apply("batch_size", |it| options.batch_size = it)?;
    given.apply("num_threads", |it| options.num_threads = it)?;
    given.apply("materialize_deletions_threshold", |it| options.materialize_deletions_threshold = it)?;
    given.finish()?;
    compact_files(dataset, options, None).await?;
    Ok(())
}

pub async fn clean_up(dataset: &Dataset) -> Result<()> {
    let of_any_age = Default::default();
    dataset.cleanup_old_versions(of_any_age, None, Some(false)).await?;
    Ok(())
}

pub async fn maintain(dataset: &mut Dataset) -> Result<()> {
    compact(dataset, &Compact::default()).await?;
    optimize(dataset, &Optimize::new(OptimizeMode::Default)).await?;
    clean_up(dataset).await
}

//! Whether a quantizer serves today's rows much worse than a new one would. Lance trains one on half of a sample, and the
//! two then rank the other half. Hard data is hard for both.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{FixedSizeListArray, Float32Array};
use arrow_schema::{DataType, Field};
use rustc_hash::FxHashSet;
use serde_json::json;
use twox_hash::XxHash64;

use super::{
    Trained,
    model::Model,
    points::{Points, squared_distance},
    quantizer::Quantizer,
};
use crate::{
    CheckId,
    engine::Engine,
    finding::Finding,
    read::sample::Sample,
    reader::{self, ScratchIndex},
};

const NEIGHBOURS: usize = 10;
/// Of the new quantizer's recall. Ordinary upkeep, which joins partitions, can halve it.
const MUCH_WORSE: f32 = 0.45;
const LEAST_GAP: f32 = 0.2;
/// Lance trains no PQ on fewer.
const LEAST_TRAINED: usize = 256;
const MOST_VECTORS: usize = 3000;
/// Fewer queries than these show nothing.
const LEAST_QUERIES: usize = 24;

pub fn check(trained: &[Trained], sample: &Sample, builder: &dyn Engine) -> Result<Option<Finding>> {
    let Some(Trained { model: first, .. }) = trained.first() else { return Ok(None) };
    let space = first.space;
    let (mut seen, mut vectors) = (FxHashSet::default(), Vec::new());
    for row in sample.rows.iter() {
        let mut own = Vec::new();
        space.add(&row.cells, row.at, &mut own);
        // A repeat of a vector that was trained on would flatter the new quantizer.
        let new = own
            .chunks(space.width)
            .take(4)
            .filter(|it| seen.insert(XxHash64::oneshot(0, pulp::bytemuck::cast_slice(it))));
        vectors.extend(new.map(|vector| (crate::read::cells::mix(row.name), row.fragment, vector.to_vec())));
    }
    vectors.sort_by_key(|(order, ..)| *order);
    vectors.truncate(MOST_VECTORS);
    // Then the table is hardly more than what its quantizer was trained on.
    if vectors.len() < LEAST_TRAINED + LEAST_QUERIES {
        return Ok(None);
    }
    let (training, tried) = vectors.split_at((vectors.len() / 2).max(LEAST_TRAINED));
    let partitions = first.partitions.len().min(training.len() / 64);
    let (kind, mut settings) = match &first.quantizer {
        Quantizer::Flat(_) => return Ok(None),
        Quantizer::Product(it) => ("IVF_PQ", json!({"num_sub_vectors": it.words.len(), "num_bits": it.bits})),
        Quantizer::Scalar { .. } => ("IVF_SQ", json!({})),
        Quantizer::Rabit(it) => ("IVF_RQ", json!({"num_bits": it.bits()})),
    };
    (settings["metric"], settings["num_partitions"]) =
        (json!(if space.is_by_dot() { "dot" } else { "l2" }), json!(partitions));
    settings["max_iters"] = json!(10);
    let components = Float32Array::from_iter_values(training.iter().flat_map(|(.., vector)| vector.iter().copied()));
    let column = FixedSizeListArray::try_new(
        Arc::new(Field::new_list_field(DataType::Float32, true)),
        space.width as i32,
        Arc::new(components),
        None,
    )?;
    let built = builder.build(&reader::stream_of(Arc::new(column), None)?, kind, &serde_json::from_value(settings)?);
    let index = ScratchIndex::of(builder, built)?;
    let fresh = Model::open(&index.folder, space).map_err(reader::of_scratch)?;

    let all = Vec::from_iter(tried.iter().flat_map(|(.., vector)| vector.iter().copied()));
    let truth = nearest(&Points::new(&all, space.width, space.is_by_dot()), &all, &[]);
    let fresh = outcomes(&fresh, &all, &truth);
    for Trained { segment, model, .. } in trained.iter().filter(|it| it.model.space == space) {
        let own = Vec::from_iter(
            (0..tried.len()).filter(|&it| segment.covered().is_some_and(|ids| ids.contains(tried[it].1))),
        );
        let stored = if own.len() >= LEAST_QUERIES { outcomes(model, &all, &truth) } else { continue };
        // Rows that have drifted may be few, and must not hide among the others.
        let drifted = Vec::from_iter(own.iter().copied().filter(|&it| stored[it].error > 2.0 * fresh[it].error));
        for queries in [own, drifted].into_iter().filter(|it| it.len() >= LEAST_QUERIES) {
            let [now, rebuilt] =
                [&stored, &fresh].map(|of| queries.iter().map(|&it| of[it].recall).sum::<f32>() / queries.len() as f32);
            if now < MUCH_WORSE * rebuilt && rebuilt - now > LEAST_GAP {
                let message = format!(
                    "The quantizer of segment {} no longer fits the rows. For {} of {} sampled vectors, its codes find {:.0}% \
                     of the nearest ten, and those of a new build {:.0}%.",
                    segment.label(),
                    queries.len(),
                    tried.len(),
                    100.0 * now,
                    100.0 * rebuilt
                );
                return Ok(Some(Finding::error(CheckId::PoorQuantizer, "SEA-9", message)));
            }
        }
    }
    Ok(None)
}

/// What a quantizer does to one vector.
struct Outcome {
    error: f32,
    /// Of a search for it.
    recall: f32,
}

fn outcomes(model: &Model, vectors: &[f32], truth: &[Vec<usize>]) -> Vec<Outcome> {
    let (mut queries, mut points, mut additions) = (Vec::new(), Vec::new(), Vec::new());
    for vector in vectors.chunks(model.space.width) {
        let (point, addition) = model.approximate(vector);
        queries.extend(model.quantizer.as_query(vector));
        points.extend(point);
        additions.extend((!model.space.is_by_dot()).then_some(addition));
    }
    let width = points.len() / truth.len();
    let found = nearest(&Points::new(&points, width, model.space.is_by_dot()), &queries, &additions);
    let outcome = |number: usize| Outcome {
        error: squared_distance(&queries[number * width..][..width], &points[number * width..][..width]),
        recall: found[number].iter().filter(|it| truth[number].contains(it)).count() as f32 / NEIGHBOURS as f32,
    };
    (0..truth.len()).map(outcome).collect()
}

/// For each query, the nearest points but for its own.
fn nearest(points: &Points, queries: &[f32], additions: &[f32]) -> Vec<Vec<usize>> {
    let mut found = Vec::new();
    points.each(queries, &mut Vec::new(), |scores, _| {
        let others = scores.iter().enumerate().filter(|(number, _)| *number != found.len());
        let mut order =
            Vec::from_iter(others.map(|(number, score)| (score + additions.get(number).unwrap_or(&0.0), number)));
        let (best, ..) = order.select_nth_unstable_by(NEIGHBOURS, |a, b| a.0.total_cmp(&b.0));
        found.push(best.iter().map(|&(_, number)| number).collect());
    });
    found
}

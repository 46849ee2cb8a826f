//! Steps with fewer rows.

use conformance_spec::model::Step;

use super::{changed, rows_of, varying};

const MANY_ROWS: usize = 12;

pub fn fewer_rows(steps: &[Step]) -> Vec<Vec<Step>> {
    varying(steps, |step| {
        let rows = rows_of(&mut step.clone()).filter(|rows| rows.len() > 1).cloned().unwrap_or_default();
        // Taking out a whole fragment keeps the other rows with their neighbours.
        let fragment = if let Step::Create(create) = step { create.rows_per_fragment } else { None };
        // A large table is needed for its size, and its rows are too many to try one by one.
        let least = if rows.len() > MANY_ROWS { rows.len() / 4 } else { 1 };
        let widths = fragment.filter(|&width| least < width && width < rows.len()).into_iter().chain([least]);
        let gaps = widths.flat_map(|width| (0..rows.len()).step_by(width).rev().map(move |start| start..start + width));
        let variant = |gap: std::ops::Range<usize>| {
            let mut step = step.clone();
            rows_of(&mut step)?.drain(gap.start..gap.end.min(rows.len()));
            Some(step)
        };
        gaps.filter_map(variant).collect()
    })
}

/// A row may be needed only to fill a fragment. In smaller fragments it is not.
pub fn smaller_fragments(steps: &[Step]) -> Vec<Vec<Step>> {
    varying(steps, |step| {
        let Step::Create(create) = step else { return Vec::new() };
        let resized = |rows| Step::Create(changed(create, |create| create.rows_per_fragment = Some(rows)));
        (1..create.rows_per_fragment.unwrap_or(0).min(4)).map(resized).collect()
    })
}

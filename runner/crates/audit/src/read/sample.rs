//! Rows from all over a table, or all rows of a small one. The same version always gives the same.

use std::{ops::Range, rc::Rc};

use anyhow::Result;
use conformance_spec::wire::table::DataFragment;
use rangemap::RangeSet;

use super::{Reading, cells::Cells, rows::Source};
use crate::table::Index;

const STRETCHES: u64 = 16;
/// So that long cells do not fill the memory.
const MOST_BYTES: u64 = 48 << 20;
const LEAST_ROWS: u64 = 1024;

pub struct Sample {
    pub rows: Vec<Sampled>,
    /// Whether it has every live row.
    pub is_whole: bool,
}

pub struct Sampled {
    pub cells: Rc<Cells>,
    pub at: usize,
    pub name: u64,
    pub fragment: u32,
    /// Whether the spec leaves open what an index holds of it.
    pub is_doubtful: bool,
}

impl Sample {
    /// About `most` rows, and some more of each segment and of what no segment covers.
    pub fn of(reading: &Reading, index: &Index, source: Source, most: u64) -> Result<Self> {
        let (fragments, mut rows) = (&reading.table.fragments, Vec::new());
        let mut spans = Vec::<(&DataFragment, Range<u64>)>::new();
        for fragment in &fragments.all {
            let start = spans.last().map_or(0, |(_, span)| span.end);
            spans.push((fragment, start..start + fragment.physical_rows));
        }
        let total = spans.last().map_or(0, |(_, span)| span.end);
        let files = fragments.all.iter().filter_map(|fragment| source.column.stored_in(fragment).ok()?);
        let row_bytes = files.map(|(file, _)| file.file_size_bytes).sum::<u64>() / total.max(1);
        let most = most.min((MOST_BYTES / row_bytes.max(1)).max(LEAST_ROWS));

        let length = if total <= most { total } else { most / STRETCHES };
        let evenly = (0..STRETCHES).map(|number| (total - length) * number / (STRETCHES - 1));
        let mut chosen: RangeSet<u64> = evenly.map(|start| start..start + length).filter(|it| !it.is_empty()).collect();
        let mut coverages = index.coverages();
        coverages.push(reference_impl::rules::ownership::uncovered(&fragments.ids, &coverages));
        for first in coverages.iter().filter_map(|ids| ids.min()) {
            let span = spans.iter().find(|(fragment, span)| fragment.id == u64::from(first) && !span.is_empty());
            chosen.extend(span.map(|(_, span)| span.start..span.end.min(span.start + length.div_ceil(STRETCHES))));
        }
        let stretches = spans.iter().flat_map(|(fragment, span)| {
            let offset = |place: u64| (place.clamp(span.start, span.end) - span.start) as u32;
            chosen.overlapping(span).map(move |part| (*fragment, offset(part.start)..offset(part.end)))
        });
        reading.each_within(source, stretches, &mut |batch| {
            let cells = Rc::new(batch.cells.clone());
            rows.extend(batch.rows.iter().map(|row| Sampled {
                cells: cells.clone(),
                at: row.at as usize,
                name: row.name,
                fragment: batch.fragment,
                is_doubtful: batch.doubtful.contains(row.at),
            }));
            Ok(())
        })?;
        Ok(Self { rows, is_whole: total <= most })
    }
}

/// At most `most` items at even distances, with the first and the last.
pub fn spread<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    if items.len() <= most {
        return items.to_vec();
    }
    (0..most).map(|step| items[step * (items.len() - 1) / (most - 1).max(1)].clone()).collect()
}

//! Sets of stable row ids, kept as ranges.

use std::ops::Range;

/// Sorted, and no range touches another.
#[derive(Debug, Default)]
pub struct IdSet(Vec<Range<u64>>);

impl IdSet {
    pub fn new(mut ranges: Vec<Range<u64>>) -> Self {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The parts of `ids` that are in the set.
    pub fn within(&self, ids: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let from = &self.0[self.0.partition_point(|range| range.end <= ids.start)..];
        let overlapping = from.iter().take_while(|range| range.start < ids.end);
        overlapping.map(|range| range.start.max(ids.start)..range.end.min(ids.end))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::disk::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn agrees_with_testing_each_id(bounds in vec((0..60u64, 0..60u64), 0..8), start in 0..60u64, length in 1..30u64) {
            let (ranges, asked): (Vec<_>, _) = (bounds.iter().map(|&(a, b)| a..b).collect(), start..start + length);
            let expected: Vec<u64> = asked.clone().filter(|id| ranges.iter().any(|range| range.contains(id))).collect();
            prop_assert_eq!(IdSet::new(ranges).within(&asked).flatten().collect::<Vec<_>>(), expected);
        }
    }
}

//! `spec/ownership.md`: which segment speaks for a row.
//!
//! `coverages` is always the coverage of each segment of one index.

use roaring::RoaringBitmap;

/// Where the row that an entry names is now.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Place {
    pub fragment: u32,
    pub deleted: bool,
}

/// A row that a search found, and how far it is from the query. Lower is better.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    pub row: u64,
    pub distance: f64,
    /// Whether the segment that gave the hit owns the row.
    pub owned: bool,
}

/// OWN-1, OWN-2 and OWN-6: whether segment number `segment` owns a row. Its siblings' coverage plays no part.
pub fn owns(coverages: &[RoaringBitmap], segment: usize, place: Place) -> bool {
    !place.deleted && coverages.get(segment).is_some_and(|own| own.contains(place.fragment))
}

/// OWN-3: the `k` best hits, best first.
pub fn top_k(mut hits: Vec<Hit>, k: usize) -> Vec<Hit> {
    hits.retain(|hit| hit.owned);
    hits.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row)));
    hits.truncate(k);
    hits
}

/// OWN-4: the fragments that two segments claim.
pub fn overlap(coverages: &[RoaringBitmap]) -> RoaringBitmap {
    let (mut seen, mut twice) = (RoaringBitmap::new(), RoaringBitmap::new());
    for coverage in coverages {
        twice |= &seen & coverage;
        seen |= coverage;
    }
    twice
}

/// OWN-5: the coverage of a segment over `column`, after `columns` of `fragments` were rewritten in place.
pub fn coverage_after_rewrite(
    coverage: &RoaringBitmap,
    column: &str,
    columns: &[String],
    fragments: &RoaringBitmap,
) -> RoaringBitmap {
    if columns.iter().any(|rewritten| rewritten == column) { coverage - fragments } else { coverage.clone() }
}

/// OWN-7: the fragments to scan.
pub fn uncovered(fragments: &RoaringBitmap, coverages: &[RoaringBitmap]) -> RoaringBitmap {
    coverages.iter().fold(fragments.clone(), |rest, coverage| rest - coverage)
}

/// OWN-8: whether a new segment is safe for a reader that masks by the union. `older_built_at` has the table version
/// that each older segment was built from, and `inserted_at` the version that first inserted each new row.
pub fn delta_is_exact(older_built_at: &[u64], inserted_at: &[u64]) -> bool {
    older_built_at.iter().max().is_none_or(|newest| inserted_at.iter().all(|inserted| inserted > newest))
}

/// OWN-9: whether a segment covers the fragment that a compaction made of `old`.
pub fn inherits(coverage: &RoaringBitmap, old: &RoaringBitmap) -> bool {
    old.is_subset(coverage)
}

/// OWN-9: whether two fragments can be compacted into one that inherits their coverage. Here `coverages` has the
/// segments of all indexes.
pub fn may_compact_together(coverages: &[RoaringBitmap], a: u32, b: u32) -> bool {
    coverages.iter().all(|coverage| coverage.contains(a) == coverage.contains(b))
}

/// OWN-13: whether a write of rows keeps a segment. One that covers nothing still names its index and its settings.
pub fn keeps_segment(_covers_nothing: bool) -> bool {
    true
}

/// OWN-11, OWN-12 and COM-2: the fragments that a segment has seen as they are. `changes` has each fragment in which
/// its column changed in place, with the version of the last such change.
pub fn unchanged_since(coverage: &RoaringBitmap, built_at: u64, changes: &[(u32, u64)]) -> RoaringBitmap {
    coverage - changes.iter().filter(|(_, at)| *at > built_at).map(|(fragment, _)| fragment).collect::<RoaringBitmap>()
}

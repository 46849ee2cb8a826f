//! Sets of fragments, in words.

use roaring::RoaringBitmap;

const RANGES_IN_A_LIST: usize = 6;

/// Unbroken runs of ids, each with its first and last.
pub fn runs(ids: &RoaringBitmap) -> impl Iterator<Item = [u32; 2]> {
    let mut ids = ids.iter();
    std::iter::from_fn(move || ids.next_range().map(|run| [*run.start(), *run.end()]))
}

/// Such as `0-3, 7`. A long list is cut.
pub fn id_ranges(runs: impl IntoIterator<Item = [u32; 2]>) -> String {
    let text = |[first, last]: [u32; 2]| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let mut parts: Vec<_> = runs.into_iter().take(RANGES_IN_A_LIST + 1).map(text).collect();
    if let Some(beyond) = parts.get_mut(RANGES_IN_A_LIST) {
        "…".clone_into(beyond);
    }
    if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
}

pub fn fragment_list(ids: &RoaringBitmap) -> String {
    format!("fragment{} {}", if ids.len() == 1 { "" } else { "s" }, id_ranges(runs(ids)))
}

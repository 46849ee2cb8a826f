//! What a page draws of a table: which segment covers which fragments, and its latest commits.

use conformance_spec::wording::count;
use reference_impl::rules::ownership;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use crate::{commit::Commit, table::Table, wording::fragment_list};

/// A table with more fragments has several in each.
const MOST_CELLS: usize = 120;
const LATEST_COMMITS: usize = 6;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Picture {
    pub strips: Vec<Strip>,
    /// The oldest that is kept, and the latest.
    pub commits: Vec<Commit>,
}

/// The fragments of one segment, or those that no segment of an index covers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Strip {
    pub index: String,
    pub segment: Option<String>,
    pub words: String,
    /// In the order of the table's fragments.
    pub cells: Vec<Cover>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cover {
    None,
    Some,
    All,
}

impl Picture {
    pub(crate) fn of(table: &Table) -> Self {
        let ids = Vec::from_iter(&table.fragments.ids);
        let strip = |index: &str, segment: Option<&str>, covered: &RoaringBitmap| {
            let cover = |cell: &[u32]| match cell.iter().filter(|&&id| covered.contains(id)).count() {
                0 => Cover::None,
                some if some < cell.len() => Cover::Some,
                _ => Cover::All,
            };
            let rows = table.live_rows(covered).ok().flatten().map(|rows| format!(", {}", count(rows as usize, "row")));
            Strip {
                index: index.to_owned(),
                segment: segment.map(str::to_owned),
                words: fragment_list(covered) + &rows.unwrap_or_default(),
                cells: ids.chunks(ids.len().div_ceil(MOST_CELLS).max(1)).map(cover).collect(),
            }
        };
        let mut strips = Vec::new();
        for index in &table.indexes {
            let coverages = index.coverages();
            let uncovered = ownership::uncovered(&table.fragments.ids, &coverages);
            strips.extend(
                index.segments.iter().zip(&coverages).map(|(it, ids)| strip(&index.name, Some(it.label()), ids)),
            );
            strips.extend((!uncovered.is_empty()).then(|| strip(&index.name, None, &uncovered)));
        }
        let latest = table.versions.len().saturating_sub(LATEST_COMMITS);
        let shown = table.versions.iter().enumerate().filter(|(place, _)| *place == 0 || *place >= latest);
        // A cleanup may just have taken one.
        let commits = shown.filter_map(|(_, (&version, path))| Commit::read(&table.roots.own, version, path).ok());
        Self { strips, commits: commits.collect() }
    }
}

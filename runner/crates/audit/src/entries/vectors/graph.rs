//! The HNSW graph of each partition: its nodes and neighbours must exist, and paths must lead to its rows.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    model::{self, Model},
    space::Space,
};
use crate::read::{
    cells::{Cell, mix},
    files::Files,
};

/// About so many edges are compared with the rows.
const SAMPLED_EDGES: u64 = 600;
/// A search visits all of a smaller graph, whatever its edges.
const LEAST_NODES: usize = 100;

#[derive(Deserialize)]
struct Metadata {
    entry_point: u32,
    level_offsets: Vec<u64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Walk {
    pub unreachable: u64,
    /// The rows that no path leads to, in the partitions that have lost over a quarter of theirs.
    pub lost: RoaringTreemap,
    /// Likewise under dot, where it takes a search to tell whether anybody wants them.
    pub cut_off: RoaringTreemap,
    /// The names of a row, of its nearest neighbour in the graph, and of any row of its partition.
    edges: Vec<[u64; 3]>,
    /// The vectors of those rows, once they have been read.
    pub vectors: FxHashMap<u64, Vec<f32>>,
}

/// The rows of one graph. Those of the lowest level come first.
#[derive(Default)]
struct Nodes {
    ids: Vec<u32>,
    ends: Vec<usize>,
    neighbours: Vec<u32>,
    /// Of each row, the neighbour at the least stored distance.
    nearest: Vec<Option<(f64, u32)>>,
}

impl Walk {
    /// `names` has one for each row of the storage.
    pub fn of(files: &Files, model: &Model, names: &[u64]) -> Result<Self> {
        let file = &model.index;
        let metadata = || {
            let texts: Vec<String> = serde_json::from_str(file.text("lance:hnsw").unwrap_or_default())?;
            let graphs = model::partitions(file)?;
            ensure!(
                graphs.len() == model.partitions.len() && texts.len() == graphs.len(),
                "it has not one graph for each partition"
            );
            Ok((texts, graphs))
        };
        let (texts, graphs) = metadata().with_context(|| file.path.to_string())?;
        let is_empty = |number: &usize| graphs[*number].is_empty();
        ensure!(
            (0..graphs.len()).filter(is_empty).all(|it| model.partitions[it].is_empty()),
            "{}: a partition has no graph",
            file.path
        );
        let (mut numbers, mut walk, mut nodes) =
            ((0..graphs.len()).filter(|it| !is_empty(it)).peekable(), Self::default(), Nodes::default());
        files.scan(file, ["__vector_id", "__neighbors", "_distance"], |first, [ids, lists, distances], rows| {
            for at in 0..rows {
                let ((neighbours, range), (distances, places)) =
                    lists.items(at).zip(distances.items(at)).context("a node has no list")?;
                let start = nodes.neighbours.len();
                nodes.neighbours.extend(range.map(|item| neighbours.number(item) as u32));
                let distances =
                    places.map(|item| if let Cell::Float(it) = distances.get(item) { it } else { f64::NAN });
                nodes
                    .nearest
                    .push(distances.zip(nodes.neighbours[start..].iter().copied()).min_by(|a, b| a.0.total_cmp(&b.0)));
                nodes.ids.push(ids.number(at) as u32);
                nodes.ends.push(nodes.neighbours.len());
                if let Some(number) = numbers.next_if(|&number| graphs[number].end == first + at as u64 + 1) {
                    let (metadata, rows) = (serde_json::from_str(&texts[number])?, model.partitions[number].clone());
                    walk.add(&std::mem::take(&mut nodes), &metadata, model.space, names, rows)
                        .with_context(|| format!("partition {number}"))?;
                }
            }
            Ok(())
        })?;
        walk.vectors = walk.edges.iter().flatten().map(|&name| (name, Vec::new())).collect();
        Ok(walk)
    }

    fn add(&mut self, nodes: &Nodes, metadata: &Metadata, space: Space, all: &[u64], rows: Range<u64>) -> Result<()> {
        let (names, levels) = (&all[rows.start as usize..rows.end as usize], &metadata.level_offsets);
        let has_levels = levels.starts_with(&[0, names.len() as u64])
            && levels.is_sorted()
            && levels.last() <= Some(&(nodes.ids.len() as u64));
        ensure!(
            has_levels && (0..).zip(&nodes.ids[..names.len()]).all(|(place, &id)| place == id),
            "the graph has not one node for each row"
        );
        let mut named = nodes.ids.iter().chain(&nodes.neighbours).chain([&metadata.entry_point]);
        ensure!(named.all(|&id| (id as usize) < names.len()), "the graph names a node that it does not have");

        let mut upper = FxHashMap::<u32, Vec<usize>>::default();
        (names.len()..nodes.ids.len()).for_each(|row| upper.entry(nodes.ids[row]).or_default().push(row));
        let (mut is_reached, mut waiting) = (vec![false; names.len()], vec![metadata.entry_point]);
        is_reached[metadata.entry_point as usize] = true;
        while let Some(node) = waiting.pop() {
            for row in upper.remove(&node).into_iter().flatten().chain([node as usize]) {
                let neighbours =
                    &nodes.neighbours[row.checked_sub(1).map_or(0, |before| nodes.ends[before])..nodes.ends[row]];
                waiting.extend(
                    neighbours.iter().filter(|&&next| !std::mem::replace(&mut is_reached[next as usize], true)),
                );
            }
        }
        // A sound build leaves out repeats of a vector, and under dot the short vectors, which no search wants.
        let unreached = || (0..names.len()).filter(|&node| !is_reached[node]);
        let is_wanted = |distance: f64| !space.is_by_dot() && distance > 1e-6;
        let lost = Vec::from_iter(unreached().filter(|&node| nodes.nearest[node].is_none_or(|it| is_wanted(it.0))));
        self.unreachable += unreached().count() as u64;
        // Old releases lose up to a fifth in a new build with few edges.
        if lost.len() > 3 + names.len() / 4 {
            self.lost.extend(lost.into_iter().map(|node| names[node]));
        }
        if space.is_by_dot() && unreached().count() > 3 + names.len() / 4 {
            self.cut_off.extend(unreached().map(|node| names[node]));
        }
        let every = (all.len() as u64 / SAMPLED_EDGES).max(1);
        for (node, row) in rows.enumerate().filter(|(_, row)| names.len() >= LEAST_NODES && row % every == 0) {
            let any = names[mix(row + 1) as usize % names.len()];
            self.edges.extend(nodes.nearest[node].map(|(_, nearest)| [names[node], names[nearest as usize], any]));
        }
        Ok(())
    }

    /// Whether a node's nearest neighbour is hardly more often the nearer of two than any other row is, as in the graph of
    /// other vectors.
    pub fn is_foreign(&self, space: Space) -> bool {
        let between = |a: u64, b: u64| {
            let [a, b] = [a, b].map(|name| self.vectors[&name].chunks(space.width));
            a.flat_map(|a| b.clone().map(|b| space.distance(a, b))).reduce(f32::min)
        };
        let orders = self
            .edges
            .iter()
            .filter_map(|&[node, nearest, any]| between(node, nearest)?.partial_cmp(&between(node, any)?));
        let wins = Vec::from_iter(orders.filter(|order| order.is_ne()).map(|order| order.is_lt()));
        wins.len() >= LEAST_NODES && 10 * wins.iter().filter(|&&is_win| is_win).count() < 6 * wins.len()
    }
}

//! LAY-27 and LAY-28: one entry for each vector, with the vector itself unless the index quantizes it.

use anyhow::{Context, Result, ensure};
use prost::Message;
use reference_impl::rules::layout;
use serde_json::Value;
use table_files::{Location, footer};

use super::{
    cells::{Cells, chain, mix},
    contents::{Contents, Remark},
    files::{Files, IndexFile},
    ledger::{Entries, Key, Leeway, Policy, digest},
};
use crate::table::Column;

/// A direction is told by its projections on this many fixed ones, with 16 bits for each.
const PROJECTIONS: usize = 4;

pub struct Vectors {
    file: IndexFile,
    fingerprint: Fingerprint,
    has_graph: bool,
}

struct Fingerprint {
    keeps: Keeps,
    is_cosine: bool,
    components: Vec<f32>,
    weights: Vec<[f64; PROJECTIONS]>,
}

#[derive(Clone, Copy)]
enum Keeps {
    Vector,
    /// Under cosine a vector is stored at length 1, rounded in the writer's own way. So directions are compared, in
    /// this many steps to the unit, and may differ by one step.
    Direction(f64),
    Codes,
}

impl Vectors {
    pub fn open(folder: &Location, column: &Column) -> Result<Self> {
        let index = IndexFile::open(folder.join("index.idx"))?;
        let has_graph = index.has("__neighbors");
        let file = IndexFile::open(folder.join("auxiliary.idx"))?;
        check_model(&index, &file)?;
        if let Some(ivf) = file.buffer("lance:ivf")? {
            let partitions = layout::partitions(&ivf).with_context(|| file.path.to_string())?;
            let end =
                partitions.iter().try_fold(0, |end, &(first, rows)| (first == end).then_some(end + u64::from(rows)));
            ensure!(end == Some(file.footer.rows), "{}: its partitions do not add up to its rows", file.path);
        }
        let is_cosine = index.footer.text("lance:index").is_some_and(|about| about.contains("cosine"));
        let keeps = match is_cosine {
            _ if !file.has("flat") => Keeps::Codes,
            true if column.field.logical_type.contains("half") => Keeps::Direction(64.0),
            true => Keeps::Direction(1024.0),
            false => Keeps::Vector,
        };
        Ok(Self {
            file,
            fingerprint: Fingerprint { keeps, is_cosine, components: Vec::new(), weights: Vec::new() },
            has_graph,
        })
    }
}

/// What a search reads beside the rows must at least parse.
fn check_model(index: &IndexFile, storage: &IndexFile) -> Result<()> {
    let parse = |file: &IndexFile, key: &str, text: &str| {
        serde_json::from_str::<Value>(text).with_context(|| format!("{}: `{key}` is garbled", file.path))
    };
    for (file, key) in [(index, "lance:hnsw"), (storage, "storage_metadata")] {
        let Some(text) = file.footer.text(key) else { continue };
        for part in parse(file, key, text)?
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .filter(|it| !it.is_empty())
        {
            let Some(number) = parse(file, key, part)?["codebook_position"].as_u64().filter(|&it| it > 0) else {
                continue;
            };
            let codebook = footer::numbered_buffer(&file.path, number)?;
            <()>::decode(codebook.as_slice()).with_context(|| format!("{}: its codebook is garbled", file.path))?;
        }
    }
    let about = parse(index, "lance:index", index.footer.text("lance:index").unwrap_or_default())?;
    let is_name =
        |text: &str| text.starts_with("IVF_") && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_metric = ["l2", "cosine", "dot", "hamming"].iter().any(|metric| about["distance_type"] == *metric);
    ensure!(
        about["type"].as_str().is_some_and(is_name) && is_metric,
        "{}: its type or its metric is garbled",
        index.path
    );
    let centroids = index.buffer("lance:ivf")?.with_context(|| format!("{}: has no partitions", index.path))?;
    layout::partitions(&centroids).map(drop).with_context(|| index.path.to_string())
}

impl Fingerprint {
    /// `None` for a vector that Lance leaves out, because no distance to it is a number.
    fn of(&mut self, vectors: &Cells, at: usize) -> Option<u64> {
        let (items, range) = vectors.items(at)?;
        self.components.clear();
        items.floats(range, &mut self.components);
        let has_direction = !self.is_cosine || self.components.iter().any(|&component| component != 0.0);
        if !has_direction || !self.components.iter().all(|component| component.is_finite()) {
            return None;
        }
        Some(match self.keeps {
            Keeps::Codes => 0,
            Keeps::Vector => self.components.iter().map(|component| (component + 0.0).to_bits().into()).fold(0, chain),
            Keeps::Direction(steps) => self.direction(steps),
        })
    }

    fn direction(&mut self, steps: f64) -> u64 {
        let weight = |component: usize, lane: usize| {
            mix(1 + (component * PROJECTIONS + lane) as u64) as i64 as f64 / i64::MAX as f64
        };
        let known = self.weights.len();
        self.weights.extend(
            (known..self.components.len()).map(|component| std::array::from_fn(|lane| weight(component, lane))),
        );
        let (mut sums, mut squares) = ([0.0; PROJECTIONS], 0.0);
        for (component, weights) in self.components.iter().map(|&it| f64::from(it)).zip(&self.weights) {
            squares += component * component;
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += component * weight);
        }
        sums.iter().fold(0, |lanes, sum| lanes << 16 | u64::from((sum / squares.sqrt() * steps).floor() as i64 as u16))
    }
}

fn is_same_direction(a: u64, b: u64) -> bool {
    (0..PROJECTIONS).all(|lane| ((a >> (16 * lane)) as i16).wrapping_sub((b >> (16 * lane)) as i16).unsigned_abs() <= 1)
}

impl Contents for Vectors {
    fn entries(&mut self, files: &mut Files, take: Entries) -> Result<()> {
        let fingerprint = &mut self.fingerprint;
        let vectors = if matches!(fingerprint.keeps, Keeps::Codes) { "_rowid" } else { "flat" };
        files.scan(&self.file, ["_rowid", vectors], None, |_, [names, vectors], rows| {
            for at in 0..rows {
                if let Some(hash) = if vectors.is_list() { fingerprint.of(&vectors, at) } else { Some(0) } {
                    take(names.number(at), Key::once(hash));
                }
            }
            Ok(())
        })
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        match cells.items(at).filter(|(items, _)| items.is_list()) {
            Some((vectors, range)) => {
                keys.extend(range.filter_map(|at| self.fingerprint.of(vectors, at)).map(Key::once))
            }
            None => keys.extend(self.fingerprint.of(cells, at).map(Key::once)),
        }
    }

    /// Releases differ in whether they give codes to a vector that has no distances.
    fn leeway(&mut self, cells: &Cells, at: usize) -> Leeway {
        let is_odd =
            cells.items(at).is_some_and(|(items, _)| !items.is_list()) && self.fingerprint.of(cells, at).is_none();
        if is_odd && matches!(self.fingerprint.keeps, Keeps::Codes) {
            Leeway::Foreign(vec![digest([Key::once(0)])])
        } else if self.fingerprint.is_cosine
            && !self.fingerprint.components.iter().map(|it| it * it).sum::<f32>().is_normal()
        {
            // Its length is beyond 32-bit floats.
            Leeway::Absence
        } else {
            Leeway::None
        }
    }

    fn policy(&self) -> Policy {
        let is_rounded = matches!(self.fingerprint.keeps, Keeps::Direction(_));
        Policy { is_near: is_rounded.then_some(is_same_direction), ..Policy::default() }
    }

    fn minds_repeats(&self) -> bool {
        true
    }

    fn remarks(&mut self) -> Vec<Remark> {
        let mut remarks = vec![Remark::NotCompared("which partition a vector is in")];
        remarks.extend(self.has_graph.then_some(Remark::NotCompared("the graph")));
        remarks.extend(
            matches!(self.fingerprint.keeps, Keeps::Codes).then_some(Remark::ValuesNotCompared("the quantized codes")),
        );
        remarks
    }
}

//! A small table with one index, and what an engine does with that index.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use conformance_spec::{
    model::{
        Answer, Any, Append, Column, ColumnType, Compact, Create, CreateIndex, DataType, Delete, DetailsType,
        Documents, Failure, Holds, IndexType, Maintain, Nearest, Optimize, OptimizeMode, Query, Request, Row, Scheme,
        SegmentState, Step, TextMatch,
    },
    wire::index::JsonIndexDetails,
};
use engines::{Peer, RequestError};
use prost::Message;
use serde_json::{Value, json};
use table_files::{Location, manifest::ManifestFile, patch};

use crate::{compare::segments::names, drive::refusals::Scene};

type Result<T> = std::result::Result<T, RequestError>;

const INDEX: &str = "i";
/// The column, and the key in its documents.
const V: &str = "v";

/// What one engine was seen to do with tables that have nothing planted.
#[derive(Default)]
pub struct Known {
    rewrites: BTreeMap<(Kind, Upkeep), bool>,
    pub(super) echoes: BTreeMap<(Kind, u8), Option<(Upkeep, bool)>>,
    pub(super) ceilings: BTreeMap<(Kind, Option<Scheme>), i32>,
}

/// An index: the type that holds its entries, and under a JSON wrapper the type that it is trained on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind(pub DetailsType, pub Option<DataType>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Upkeep {
    Compaction,
    Merge,
    Delta,
    /// The engine's own upkeep, for one that has no single steps.
    Maintain,
}

pub(super) enum Fate {
    Kept,
    Dropped,
    /// This segment is new.
    Written(SegmentState),
}

pub(super) struct Bench<'a, 'p> {
    peer: &'a mut Peer<'p>,
    pub known: &'a mut Known,
    table: PathBuf,
    pub scheme: Option<Scheme>,
}

/// The type whose files go with a URL.
pub(super) fn type_of(details: &Any) -> Option<DetailsType> {
    DetailsType::ALL.iter().copied().find(|&known| names(&details.type_url, known))
}

pub(super) fn wrapper_of(details: &Any) -> Option<JsonIndexDetails> {
    JsonIndexDetails::decode(details.value.as_slice()).ok().filter(|_| type_of(details) == Some(DetailsType::Json))
}

/// `None` if the target is of no type that could be wrapped.
pub(super) fn target_of(wrapper: &JsonIndexDetails) -> Option<DetailsType> {
    type_of(&wrapper.target_details.clone()?.into()).filter(|&target| target != DetailsType::Json)
}

/// The type that field 3 names, if an index can be trained on it.
pub(super) fn trainable(number: i32) -> Option<DataType> {
    DataType::find(|row| row.number == number && row.accessor.is_some()).map(|row| row.data_type)
}

/// An error of the engine on the way to the question says nothing about the question.
pub(super) fn set_up<T>(done: Result<T>) -> Result<T> {
    done.map_err(|error| match error {
        RequestError::Failed(Failure::Refused(why) | Failure::Panicked(why), _) => {
            RequestError::unsupported(format!("the engine builds no table that asks this\n{why}"))
        }
        other => other,
    })
}

impl Kind {
    /// Trained on `preferred`, unless the target takes only text.
    pub fn wrapped(target: DetailsType, preferred: DataType) -> Self {
        Self(target, Some(if target.traits().holds == Holds::Scalars { preferred } else { DataType::Utf8 }))
    }

    /// A value that it holds, as JSON.
    fn example(self) -> &'static str {
        let plain = if self.0.traits().holds == Holds::Scalars { DataType::Int64 } else { DataType::Utf8 };
        self.1.unwrap_or(plain).row().map_or("null", |row| row.example)
    }

    /// The column's type, and a cell for it.
    fn column(self) -> (ColumnType, Value) {
        match (self.1, self.0.traits().holds) {
            (Some(_), _) | (None, Holds::Documents) => {
                (ColumnType::Json, format!("{{\"{V}\":{}}}", self.example()).into())
            }
            (None, Holds::Scalars) => (ColumnType::Int64, json!(7)),
            (None, Holds::Text | Holds::Prose) => (ColumnType::Utf8, json!("heron")),
            (None, Holds::Labels) => (ColumnType::list_of(ColumnType::Utf8), json!(["heron"])),
            (None, Holds::Vectors) => (ColumnType::Vector(2), json!([1, 1])),
            (None, Holds::Shapes) => (ColumnType::Point, json!([1, 1])),
        }
    }

    /// One that such an index serves.
    fn query(self) -> Query {
        let accessor = self.1.map(|data_type| data_type.accessor().or(DataType::Utf8.accessor()).unwrap_or_default());
        let operand = accessor.map_or(V.to_owned(), |accessor| format!("{accessor}({V}, '{V}')"));
        let mut query = Query::default();
        match (self.0.traits().holds, self.1) {
            (Holds::Vectors, _) => query.nearest = Some(Nearest::new(V, vec![1.0, 1.0], 1)),
            (Holds::Prose, _) => query.text_match = Some(TextMatch::new(V, "heron")),
            (Holds::Text, _) => query.filter = Some(format!("contains({operand}, 'heron')")),
            (Holds::Labels, _) => query.filter = Some(format!("array_has_any({operand}, ['heron'])")),
            (Holds::Shapes, _) => {
                query.filter = Some(format!("st_intersects({operand}, st_geomfromtext('POINT(1 1)'))"))
            }
            (_, Some(DataType::LargeBinary) | None) => query.filter = Some(format!("{operand} = 7")),
            _ => query.filter = Some(format!("{operand} = {}", self.example().replace('"', "'"))),
        }
        query
    }
}

impl Upkeep {
    pub fn name(self) -> &'static str {
        match self {
            Self::Compaction => "a compaction of a planted segment",
            Self::Merge => "a merge into a planted segment",
            Self::Delta => "a delta beside a planted segment",
            Self::Maintain => "the upkeep of a planted segment",
        }
    }
}

/// Rows with these cells, and ids from `first`.
fn rows(first: i64, cells: impl IntoIterator<Item = Value>) -> Vec<Row> {
    (first..).zip(cells).map(|(id, cell)| vec![id.into(), cell]).collect()
}

fn cells_of(documents: &Documents) -> impl Iterator<Item = Value> {
    documents.iter().map(|document| json!(document))
}

impl<'a, 'p> Bench<'a, 'p> {
    pub fn new(peer: &'a mut Peer<'p>, known: &'a mut Known, table: &Path) -> Self {
        Self { peer, known, table: table.to_owned(), scheme: None }
    }

    pub fn clear(&mut self) -> Result<()> {
        let closed = self.peer.close(&self.table);
        // There may be no table yet.
        let _ = fs::remove_dir_all(&self.table);
        closed
    }

    /// Makes `unsupported` of a documented refusal.
    pub fn judge(&self, step: &Step, error: RequestError) -> RequestError {
        Scene { hello: &self.peer.adapter.hello, step, is_own_table: true, may_be_excused: true }.judge(error)
    }

    fn write(&mut self, step: &Step) -> Result<()> {
        let request = step.write_request().context("the step is no write")?;
        self.peer.send(&self.table, request).map(drop).map_err(|error| self.judge(step, error))
    }

    /// In place of the table that is there, and at a new path, since an engine may cache by path and version.
    pub fn create(&mut self, column_type: ColumnType, cells: impl IntoIterator<Item = Value>) -> Result<()> {
        self.clear()?;
        self.table = self.peer.adapter.new_table();
        let mut create = Create::default();
        create.columns = vec![Column::new("id", ColumnType::Int64), Column::new(V, column_type)];
        (create.rows, create.stamping) = (rows(0, cells), self.scheme);
        set_up(self.write(&Step::Create(create)))
    }

    pub fn append(&mut self, first: i64, cells: impl IntoIterator<Item = Value>) -> Result<()> {
        self.write(&Step::Append(Append::new(rows(first, cells))))
    }

    /// A fresh JSON index over these documents. A refusal is given as it came.
    pub fn train(&mut self, path: &str, Kind(target, data_type): Kind, documents: &Documents) -> Result<SegmentState> {
        self.create(ColumnType::Json, cells_of(documents))?;
        self.peer.send(&self.table, Request::CreateIndex(build(target, Some(path), data_type)?))?;
        self.segment()
    }

    /// Two fragments under one segment. Each has a value and a NULL.
    pub fn build(&mut self, kind: Kind) -> Result<SegmentState> {
        let (column_type, cell) = kind.column();
        self.create(column_type, [cell.clone(), Value::Null])?;
        set_up(self.append(2, [cell, Value::Null]))?;
        set_up(self.write(&Step::CreateIndex(build(kind.0, kind.1.map(|_| V), None)?)))?;
        self.segment()
    }

    /// Leaves these documents as the only ones in the table. No segment covers them.
    pub fn replace_rows(&mut self, documents: &Documents) -> Result<()> {
        set_up(self.append(10, cells_of(documents).chain([Value::Null])))?;
        set_up(self.delete("id = 0 OR id = 2"))
    }

    pub fn delete(&mut self, filter: &str) -> Result<()> {
        self.write(&Step::Delete(Delete::new(filter.to_owned())))
    }

    /// Gives the upkeep something to do.
    pub fn prepare(&mut self, kind: Kind, upkeep: Upkeep) -> Result<()> {
        if upkeep == Upkeep::Compaction { Ok(()) } else { set_up(self.append(10, [kind.column().1])) }
    }

    fn segments(&self) -> Result<Vec<SegmentState>> {
        Ok(table_files::state::read(&Location::local(&self.table))?.segments)
    }

    fn segment(&self) -> Result<SegmentState> {
        self.segments()?.pop().ok_or_else(|| RequestError::unsupported("the build left no segment"))
    }

    pub fn manifest(&self) -> Result<ManifestFile> {
        Ok(ManifestFile::latest(&Location::local(&self.table))?)
    }

    pub fn patch(&mut self, change: impl FnOnce(&ManifestFile) -> anyhow::Result<Vec<u8>>) -> Result<()> {
        self.peer.close(&self.table)?;
        let file = self.manifest()?;
        Ok(fs::write(file.path.path(), change(&file)?).with_context(|| file.path.to_string())?)
    }

    pub fn plant(&mut self, segment: &SegmentState, version: Option<i32>, details: &Any) -> Result<()> {
        self.patch(|file| patch::with_metadata(file, &segment.uuid, version, details.clone()))
    }

    /// Whether the index serves a query of this kind.
    pub fn is_used(&mut self, kind: Kind) -> Result<bool> {
        let answer: Answer = self.peer.ask(&self.table, Request::Query { query: kind.query(), explain: true })?;
        let untold = || RequestError::unsupported("the adapter does not report which indexes it used");
        Ok(answer.indexes_used.ok_or_else(untold)?.iter().any(|name| name == INDEX))
    }

    /// A table whose index the engine uses, so that it means something if it then does not.
    pub fn build_in_use(&mut self, kind: Kind) -> Result<SegmentState> {
        let segment = self.build(kind)?;
        let is_used = set_up(self.is_used(kind))?;
        is_used.then_some(segment).ok_or_else(|| RequestError::unsupported("the engine uses no such index for a query"))
    }

    /// What becomes of the segment that is there.
    pub fn keep_up(&mut self, upkeep: Upkeep) -> Result<Fate> {
        let old = self.segment()?;
        self.write(&match upkeep {
            Upkeep::Compaction => Step::Compact(Compact::default()),
            Upkeep::Merge => Step::Optimize(Optimize::new(OptimizeMode::Merge)),
            Upkeep::Delta => Step::Optimize(Optimize::new(OptimizeMode::Delta)),
            Upkeep::Maintain => Step::Maintain(Maintain::default()),
        })?;
        let is_same = |it: &SegmentState| (&it.uuid, it.version, &it.details) == (&old.uuid, old.version, &old.details);
        let now = self.segments()?;
        Ok(match now.iter().find(|it| !is_same(it)) {
            Some(new) => Fate::Written(new.clone()),
            None if now.is_empty() => Fate::Dropped,
            None => Fate::Kept,
        })
    }

    /// Whether this upkeep writes a segment when nothing is planted. It replaces the table.
    pub fn rewrites(&mut self, kind: Kind, upkeep: Upkeep) -> Result<bool> {
        if let Some(&known) = self.known.rewrites.get(&(kind, upkeep)) {
            return Ok(known);
        }
        self.build(kind)?;
        self.prepare(kind, upkeep)?;
        let rewrites = match self.keep_up(upkeep) {
            Err(RequestError::Failed(..)) => false,
            fate => matches!(fate?, Fate::Written(_)),
        };
        Ok(*self.known.rewrites.entry((kind, upkeep)).or_insert(rewrites))
    }

    /// The upkeep that rewrites such a segment with the least other work.
    pub fn remap(&mut self, kind: Kind) -> Result<Upkeep> {
        let upkeep = if self.peer.adapter.takes("compact") { Upkeep::Compaction } else { Upkeep::Maintain };
        self.rewrites(kind, upkeep)?.then_some(upkeep).ok_or_else(never_rewritten)
    }
}

pub(super) fn never_rewritten() -> RequestError {
    RequestError::unsupported("the engine's upkeep rewrites no such segment")
}

/// With a path, under a JSON wrapper.
pub(super) fn build(storage: DetailsType, path: Option<&str>, data_type: Option<DataType>) -> Result<CreateIndex> {
    let storage = IndexType::ALL.iter().copied().find(|it| it.details_type() == storage).context("no such index")?;
    let mut create = CreateIndex::new(INDEX, V, if path.is_some() { IndexType::Json } else { storage });
    (create.path, create.target, create.data_type) = (path.map(str::to_owned), path.map(|_| storage), data_type);
    Ok(create)
}

//! What the steps of a case alone tell: which columns each version has, and where each handle stands.

use std::{collections::BTreeMap, rc::Rc};

use super::{Column, ColumnType, Open, Step};

/// One series of versions.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Line {
    #[default]
    Main,
    Branch(String),
    Clone(String),
}

impl From<&Open> for Line {
    fn from(open: &Open) -> Self {
        open.clone.clone().map(Self::Clone).or_else(|| open.branch.clone().map(Self::Branch)).unwrap_or_default()
    }
}

#[derive(Clone)]
struct Place {
    line: Line,
    /// From 1.
    version: usize,
}

/// It takes every write to succeed, but for one that must be refused.
#[derive(Clone, Default)]
pub struct Timeline {
    lines: BTreeMap<Line, Vec<Rc<[Column]>>>,
    handles: BTreeMap<String, Place>,
    /// Versions of the table itself.
    tags: BTreeMap<String, usize>,
}

/// The columns that the table has after these steps.
pub fn columns_after(steps: &[Step]) -> Vec<Column> {
    Timeline::after(steps).columns(None).to_vec()
}

impl Timeline {
    /// A step that makes no sense is passed over.
    pub fn after(steps: &[Step]) -> Self {
        let mut timeline = Self::default();
        steps.iter().for_each(|step| drop(timeline.advance(step)));
        timeline
    }

    /// The columns that a step sees through this handle, or through none.
    pub fn columns(&self, handle: Option<&str>) -> Rc<[Column]> {
        self.place(handle).ok().and_then(|place| self.columns_at(&place)).unwrap_or_default()
    }

    pub fn line(&self, handle: Option<&str>) -> Line {
        self.place(handle).map(|place| place.line).unwrap_or_default()
    }

    /// The version that a step sees through this handle, or through none.
    pub fn version(&self, handle: Option<&str>) -> u64 {
        self.place(handle).map_or(0, |place| place.version as u64)
    }

    /// Whether another writer has committed since the handle last moved.
    pub fn is_stale(&self, handle: Option<&str>) -> bool {
        self.place(handle).is_ok_and(|place| place.version < self.newest(&place.line))
    }

    /// Takes one more step, or says why it makes no sense.
    pub fn advance(&mut self, step: &Step) -> Result<(), String> {
        let place = self.place(step.handle())?;
        let newest = Place { version: self.newest(&place.line), line: place.line.clone() };
        let mut columns = self.columns_at(&newest).unwrap_or_default();
        match step.inner() {
            Step::Open(open) => return self.open(open),
            _ if matches!(step, Step::Attempt { must_refuse: true, .. }) => return Ok(()),
            Step::Branch(fork) => return self.fork(&place, Line::Branch(fork.name.clone())),
            Step::Clone(fork) => return self.fork(&place, Line::Clone(fork.name.clone())),
            Step::Tag(_) if place.line != Line::Main => return Err("a tag is on the table itself".to_owned()),
            Step::Tag(tag) => {
                return self.tags.insert(tag.name.clone(), place.version).map_or(Ok(()), |_| Err(taken()));
            }
            Step::Cleanup(_) => return Ok(()),
            Step::Recreate(create) => {
                // A handle that is kept stands before the first version of the new table.
                let kept = self.handles.keys().filter(|_| create.keep_handles);
                let handles = kept.map(|name| (name.clone(), Place { line: Line::Main, version: 0 })).collect();
                (*self, columns) = (Self { handles, ..Self::default() }, create.columns.as_slice().into());
            }
            Step::Create(create) | Step::Overwrite(create) => columns = create.columns.as_slice().into(),
            Step::Restore(restore) => {
                let version = restore.version.map_or(place.version, |version| version as usize);
                columns = self.columns_at(&Place { version, ..place.clone() }).unwrap_or(columns);
            }
            Step::Compact(compact) if !compact.repack => {
                self.lines.entry(place.line.clone()).or_default().push(columns.clone());
            }
            Step::AddColumn(_) | Step::DropColumn(_) | Step::RenameColumn(_) | Step::CastColumn(_) => {
                // A stale writer must make sense of the columns that it sees, and need not of the newest.
                if !matches!(step, Step::Attempt { .. }) {
                    altered(&self.columns(step.handle()), step.inner())?;
                }
                columns = altered(&columns, step.inner()).map_or(columns, Rc::from);
            }
            other if !other.is_write() => return Ok(()),
            _ => {}
        }
        let versions = self.lines.entry(place.line).or_default();
        versions.push(columns);
        step.handle()
            .and_then(|name| self.handles.get_mut(name))
            .into_iter()
            .for_each(|it| it.version = versions.len());
        Ok(())
    }

    fn open(&mut self, open: &Open) -> Result<(), String> {
        let line = Line::from(open);
        if !self.lines.contains_key(&line) {
            return Err("no earlier step makes that branch or clone".to_owned());
        }
        if self.handles.get(&open.handle).is_some_and(|place| place.line != line) {
            return Err(format!("the handle `{}` is open on another branch or clone", open.handle));
        }
        let tagged = open.tag.as_ref().map(|tag| self.tags.get(tag).copied().ok_or("no earlier step makes that tag"));
        let tagged = tagged.transpose()?;
        // An engine may take more versions for upkeep than are counted here.
        let version = tagged.or(open.version.map(|it| it as usize)).unwrap_or(usize::MAX).min(self.newest(&line));
        self.handles.insert(open.handle.clone(), Place { line, version });
        Ok(())
    }

    fn fork(&mut self, from: &Place, line: Line) -> Result<(), String> {
        let shared = self.lines.get(&from.line).into_iter().flatten().take(from.version).cloned().collect();
        self.lines.insert(line, shared).map_or(Ok(()), |_| Err(taken()))
    }

    fn place(&self, handle: Option<&str>) -> Result<Place, String> {
        let Some(name) = handle else { return Ok(Place { line: Line::Main, version: self.newest(&Line::Main) }) };
        self.handles.get(name).cloned().ok_or_else(|| format!("no handle `{name}` is open on the table"))
    }

    fn newest(&self, line: &Line) -> usize {
        self.lines.get(line).map_or(0, Vec::len)
    }

    fn columns_at(&self, place: &Place) -> Option<Rc<[Column]>> {
        self.lines.get(&place.line)?.get(place.version.saturating_sub(1)).cloned()
    }
}

fn taken() -> String {
    "an earlier step has taken that name".to_owned()
}

fn altered(columns: &[Column], step: &Step) -> Result<Vec<Column>, String> {
    let mut columns = columns.to_vec();
    let taken = |name: &str| format!("the table already has a column `{name}`");
    match step {
        Step::AddColumn(add) if Column::find(&columns, &add.column).is_some() => return Err(taken(&add.column)),
        Step::AddColumn(add) => columns.push(Column::new(&add.column, add.column_type.clone())),
        Step::DropColumn(drop) => match siblings(&mut columns, &drop.column)? {
            (siblings, _) if siblings.len() == 1 => return Err("the last column cannot be dropped".to_owned()),
            (siblings, position) => std::mem::drop(siblings.remove(position)),
        },
        Step::RenameColumn(rename) => match siblings(&mut columns, &rename.column)? {
            (siblings, _) if Column::find(siblings, &rename.to).is_some() => return Err(taken(&rename.to)),
            (siblings, position) => siblings[position].name = rename.to.clone(),
        },
        Step::CastColumn(cast) => {
            let (siblings, position) = siblings(&mut columns, &cast.column)?;
            siblings[position].column_type = cast.column_type.clone();
        }
        _ => {}
    }
    Ok(columns)
}

/// The list that holds the field at `path`, and its position there.
fn siblings<'a>(columns: &'a mut Vec<Column>, path: &str) -> Result<(&'a mut Vec<Column>, usize), String> {
    let missing = || format!("the table has no column `{path}`");
    if let Some(position) = columns.iter().position(|column| column.name == path) {
        return Ok((columns, position));
    }
    let (outer, rest) = path.split_once('.').ok_or_else(missing)?;
    match columns.iter_mut().find(|column| column.name == outer).map(|column| &mut column.column_type) {
        Some(ColumnType::Struct(fields)) => siblings(fields, rest).map_err(|_| missing()),
        _ => Err(missing()),
    }
}

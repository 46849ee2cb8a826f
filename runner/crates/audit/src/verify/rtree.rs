//! An R-tree: its leaves have each shape's envelope, and another file has the NULL rows.

use anyhow::Result;
use roaring::RoaringTreemap;
use table_files::{Location, row_sets};

use super::{
    cells::{Cell, Cells, chain},
    contents::{Contents, Remark},
    files::{Files, IndexFile},
    ledger::{Entries, Key, Leeway},
    sets::NullRows,
};
use crate::table::Column;

/// The least x and y, and the greatest.
type Envelope = [f64; 4];

const NOWHERE: Envelope = [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NEG_INFINITY];

pub struct Rtree {
    pages: IndexFile,
    pub nulls: RoaringTreemap,
    /// Whether the shapes are coordinates, and not WKB or WKT.
    has_coordinates: bool,
}

impl Rtree {
    pub fn open(files: &mut Files, folder: &Location, column: &Column) -> Result<Self> {
        let is_encoded = ["binary", "string"].iter().any(|ending| column.field.logical_type.ends_with(ending));
        let (pages, mut nulls) = (IndexFile::open(folder.join("page_data.lance"))?, RoaringTreemap::new());
        files.scan(&IndexFile::open(folder.join("nulls.lance"))?, ["nulls"], None, |_, [sets], rows| {
            (0..rows).try_for_each(|at| row_sets::decode(sets.bytes(at)).map(|set| nulls |= set))
        })?;
        Ok(Self { pages, nulls, has_coordinates: !is_encoded })
    }
}

fn key(has_coordinates: bool, cells: &Cells, at: usize) -> Key {
    let corners = if has_coordinates { envelope(cells, at, NOWHERE) } else { NOWHERE };
    Key::once(corners.into_iter().map(|number| Cell::Float(number).hash()).fold(0, chain))
}

/// Grows `so_far` by a box, a point, or lists of them. A point is a struct or a list of numbers.
fn envelope(cells: &Cells, at: usize, so_far: Envelope) -> Envelope {
    let float = |cells: &Cells, at| if let Cell::Float(number) = cells.get(at) { Some(number) } else { None };
    let fields = |names: [&str; 4]| names.iter().map(|name| float(cells.field(name)?, at)).collect::<Option<Vec<_>>>();
    let corners = match cells.items(at) {
        None => fields(["xmin", "ymin", "xmax", "ymax"]).or_else(|| fields(["x", "y", "x", "y"])),
        Some((items, range)) => {
            match range.clone().take(2).map(|item| float(items, item)).collect::<Option<Vec<_>>>() {
                Some(point) if point.len() == 2 => Some(point.repeat(2)),
                _ => return range.fold(so_far, |so_far, item| envelope(items, item, so_far)),
            }
        }
    };
    corners
        .map_or(so_far, |it| [so_far[0].min(it[0]), so_far[1].min(it[1]), so_far[2].max(it[2]), so_far[3].max(it[3])])
}

impl Contents for Rtree {
    fn entries(&mut self, files: &mut Files, take: Entries) -> Result<()> {
        // The leaves come first, and the inner nodes after them.
        files.scan(
            &self.pages,
            ["bbox", "id"],
            Some(0..self.pages.number("num_items")?),
            |_, [boxes, names], rows| {
                for at in 0..rows {
                    take(names.number(at), key(self.has_coordinates, &boxes, at));
                }
                Ok(())
            },
        )?;
        NullRows(self.nulls.clone()).entries(files, take)
    }

    fn expected(&mut self, cells: &Cells, at: usize, keys: &mut Vec<Key>) {
        keys.push(if cells.is_null(at) { Key::once(Cell::Null.hash()) } else { key(self.has_coordinates, cells, at) });
    }

    fn leeway(&mut self, cells: &Cells, at: usize) -> Leeway {
        let is_empty = self.has_coordinates && !cells.is_null(at) && envelope(cells, at, NOWHERE) == NOWHERE;
        if is_empty { Leeway::Absence } else { Leeway::None }
    }

    fn remarks(&mut self) -> Vec<Remark> {
        let mut remarks = vec![Remark::NotCompared("the inner nodes of the tree")];
        remarks.extend((!self.has_coordinates).then_some(Remark::ValuesNotCompared("the envelopes of encoded shapes")));
        remarks
    }
}

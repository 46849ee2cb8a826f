//! What each change does to the model's rows, and the requests that ask the reference for it.

use serde_json::{Value, json};

use crate::{
    histories::{Cells, Change},
    model::{COLUMNS, Row},
};

/// Ids that merges insert are below this, and those that are appended are not.
const FIRST_APPENDED_ID: i64 = 8;

/// Gives appended rows their ids before anything is done, so that a change is the same in every serial order.
#[derive(Default)]
pub struct Ids(i64);

impl Ids {
    pub fn of(&mut self, change: Change) -> Numbered {
        self.0 += 2;
        Numbered { change, first_id: FIRST_APPENDED_ID + self.0 }
    }
}

pub struct Numbered {
    change: Change,
    first_id: i64,
}

pub fn rows_from(first_id: i64, cells: &[Cells]) -> Vec<Row> {
    (first_id..).zip(cells).map(|(id, &(a, b))| Row { id, a, b }).collect()
}

pub fn spelled(rows: &[Row]) -> Vec<Vec<Value>> {
    rows.iter().map(|row| row.cells()).collect()
}

impl Numbered {
    pub fn apply(&self, rows: &mut Vec<Row>) {
        match self.change {
            Change::Append(ref cells) => rows.extend(rows_from(self.first_id, cells)),
            Change::Delete(ref filter) => rows.retain(|&row| !filter.selects(row)),
            Change::Update(ref filter, b) => {
                rows.iter_mut().filter(|row| filter.selects(**row)).for_each(|row| row.b = b)
            }
            Change::Merge { id, cells: (a, b), insert, .. } => match rows.iter_mut().find(|row| row.id == id) {
                Some(row) => *row = Row { id, a, b },
                None => rows.extend(insert.then_some(Row { id, a, b })),
            },
            Change::Rewrite(_, id, b) => rows.iter_mut().filter(|row| row.id == id).for_each(|row| row.b = b),
            Change::MergeDelete(id, others) => rows.retain(|row| (row.id == id) == others),
            Change::Maintain(_) => {}
        }
    }

    pub fn requests(&self) -> Vec<Value> {
        let following = |id: i64, b: Option<i64>| Row { id, a: None, b }.cells();
        vec![match self.change {
            Change::Append(ref cells) => json!({"op": "append", "rows": spelled(&rows_from(self.first_id, cells))}),
            Change::Delete(ref filter) => json!({"op": "delete", "where": filter.sql()}),
            Change::Update(ref filter, b) => {
                let sql = |position: usize| following(0, b)[position].to_string().replace('"', "'");
                json!({"op": "update", "set": {"text": sql(3), "labels": sql(4)}, "where": filter.sql()})
            }
            Change::Merge { id, cells: (a, b), in_place, insert } => {
                json!({"op": "merge_insert", "on": ["id"], "columns": COLUMNS.map(|column| column.0), "rows": [Row { id, a, b }.cells()], "in_place": in_place, "insert": insert})
            }
            Change::Rewrite(op, id, b) => {
                json!({"op": op, "columns": ["id", "text", "labels"], "rows": [[id, following(id, b)[3], following(id, b)[4]]]})
            }
            Change::MergeDelete(id, others) => {
                json!({"op": "merge_insert", "on": ["id"], "columns": ["id"], "rows": [[id]], "delete": if others { "not_in_source" } else { "matched" }})
            }
            Change::Maintain(ref requests) => return requests.clone(),
        }]
    }
}

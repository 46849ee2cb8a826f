//! Changes to rows. None of them touches a segment's entries.

use std::{cmp::Ordering, collections::BTreeMap};

use conformance_spec::{
    Row,
    table::{MergeInsert, RewriteColumns, Update},
};
use roaring::RoaringBitmap;

use super::{
    Table,
    fragment::{Fragment, NewRow},
    position_of,
    search::Search,
};
use crate::{
    Result, Value,
    filter::{self, Filter, Operand, Test},
    refused,
};

/// New values for some columns of a row, by column position.
type Patch = BTreeMap<usize, Value>;

impl Table {
    pub fn append(&mut self, rows: &[Row]) -> Result<()> {
        let names: Vec<String> = self.columns.iter().map(|column| column.name.clone()).collect();
        let patches = self.patches(&names, rows)?;
        let rows = self.new_rows(&patches);
        self.add_fragment(&rows)
    }

    pub fn delete(&mut self, filter: &str) -> Result<()> {
        let addresses = self.find(&filter::parse(filter, &self.columns)?);
        self.mark_deleted(addresses);
        Ok(())
    }

    pub fn update(&mut self, update: &Update) -> Result<()> {
        let mut patch = Patch::new();
        for (name, sql) in &update.set {
            let column = position_of(&self.columns, name)?;
            patch.insert(column, filter::parse_literal(sql, self.columns[column].column_type)?);
        }
        let addresses = self.find(&filter::parse(update.filter.as_deref().unwrap_or("true"), &self.columns)?);
        let moved = self.take_out(&addresses.into_iter().map(|address| (address, patch.clone())).collect());
        self.add_fragment(&moved)
    }

    pub fn merge_insert(&mut self, merge: &MergeInsert) -> Result<()> {
        let keys: Vec<usize> = merge.on.iter().map(|name| position_of(&self.columns, name)).collect::<Result<_>>()?;
        let (mut matched, mut unmatched) = (BTreeMap::new(), Vec::new());
        for patch in self.patches(&merge.columns, &merge.rows)? {
            let addresses = self.find(&same_key(&keys, &patch)?);
            for &address in &addresses {
                if matched.insert(address, patch.clone()).is_some() {
                    return Err(refused("two source rows match one row of the table"));
                }
            }
            if addresses.is_empty() && merge.insert {
                unmatched.push(patch);
            }
        }
        let mut rows = Vec::new();
        if merge.in_place == Some(true) {
            let changed: Vec<String> = merge.columns.iter().filter(|name| !merge.on.contains(name)).cloned().collect();
            self.patch_in_place(&changed, &matched)?;
        } else {
            rows = self.take_out(&matched);
        }
        rows.extend(self.new_rows(&unmatched));
        self.add_fragment(&rows)
    }

    pub fn rewrite_columns(&mut self, rewrite: &RewriteColumns) -> Result<()> {
        self.merge_insert(&MergeInsert {
            on: rewrite.columns.iter().take(1).cloned().collect(),
            columns: rewrite.columns.clone(),
            rows: rewrite.rows.clone(),
            insert: false,
            in_place: Some(true),
        })
    }

    /// Writes find their rows as queries do, through the indexes (QRY-8).
    fn find(&self, filter: &Filter) -> Vec<u64> {
        Search::new(self).matching(filter).into_iter().map(|row| row.address()).collect()
    }

    fn patches(&self, names: &[String], rows: &[Row]) -> Result<Vec<Patch>> {
        let columns: Vec<usize> = names.iter().map(|name| position_of(&self.columns, name)).collect::<Result<_>>()?;
        let patch = |row: &Row| {
            if row.len() != columns.len() {
                return Err(refused(format!("a row has {} cells for {} columns", row.len(), columns.len())));
            }
            let value =
                |(&column, cell): (&usize, _)| Ok((column, Value::from_cell(cell, self.columns[column].column_type)?));
            columns.iter().zip(row).map(value).collect()
        };
        rows.iter().map(patch).collect()
    }

    fn new_rows(&mut self, patches: &[Patch]) -> Vec<NewRow> {
        let blank = |row_id| NewRow { row_id, values: vec![Value::Null; self.columns.len()] };
        let rows = (self.next_row_id..).zip(patches).map(|(row_id, patch)| patched(blank(row_id), patch)).collect();
        self.next_row_id += patches.len() as u64;
        rows
    }

    /// Deletes rows, and returns them patched. They keep their stable ids.
    fn take_out(&mut self, patches: &BTreeMap<u64, Patch>) -> Vec<NewRow> {
        let rows = self.rows().filter_map(|row| patches.get(&row.address()).map(|patch| patched(row.copy(), patch)));
        let rows = rows.collect();
        self.mark_deleted(patches.keys().copied());
        rows
    }

    fn patch_in_place(&mut self, columns: &[String], patches: &BTreeMap<u64, Patch>) -> Result<()> {
        let touched: RoaringBitmap = patches.keys().map(|address| (address >> 32) as u32).collect();
        let unchanged = Patch::new();
        for fragment in self.fragments.iter_mut().filter(|fragment| touched.contains(fragment.id)) {
            let rows =
                fragment.rows().map(|row| patched(row.copy(), patches.get(&row.address()).unwrap_or(&unchanged)));
            let rewritten = Fragment::new(fragment.id, &self.columns, &rows.collect::<Vec<_>>())?;
            let deleted = std::mem::replace(fragment, rewritten).deleted;
            fragment.deleted = deleted;
        }
        for segment in &mut self.segments {
            let column = &self.columns[segment.column].name;
            segment.coverage = (self.rules.coverage_after_rewrite)(&segment.coverage, column, columns, &touched);
        }
        Ok(())
    }

    fn mark_deleted(&mut self, addresses: impl IntoIterator<Item = u64>) {
        for address in addresses {
            if let Some(fragment) = self.fragments.iter_mut().find(|fragment| u64::from(fragment.id) == address >> 32) {
                fragment.deleted.insert(address as u32);
            }
        }
        self.fragments.retain(|fragment| fragment.live_rows() > 0);
    }

    pub(super) fn add_fragment(&mut self, rows: &[NewRow]) -> Result<()> {
        if !rows.is_empty() {
            self.fragments.push(Fragment::new(self.next_fragment_id, &self.columns, rows)?);
            self.next_fragment_id += 1;
        }
        Ok(())
    }
}

fn patched(mut row: NewRow, patch: &Patch) -> NewRow {
    for (&column, value) in patch {
        row.values[column] = value.clone();
    }
    row
}

fn same_key(keys: &[usize], source: &Patch) -> Result<Filter> {
    let equals = |&column: &usize| match source.get(&column) {
        None => Err(refused("the source lacks a key column")),
        Some(Value::Null) => Ok(Filter::Constant(None)),
        Some(value) => {
            Ok(Filter::Test(Operand { column, accessor: None }, Test::Compares(Ordering::Equal, value.clone())))
        }
    };
    keys.iter().map(equals).collect::<Result<_>>().map(Filter::And)
}

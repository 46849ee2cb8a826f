//! Changes to rows. None of them touches a segment's entries.

use std::{cmp::Ordering, collections::BTreeMap};

use conformance_spec::model::{Cells, MergeInsert, RewriteColumns, Row, Update};
use roaring::RoaringBitmap;

use super::{
    Table,
    fragment::{Content, Fragment, Values},
    room,
    search::Search,
};
use crate::{
    Result,
    filter::{self, Filter, Operand, Test},
    json::Json,
    refused,
    schema::{Field, FieldId},
    value::Value,
};

/// New values for some columns of a row.
type Patch = Values;

impl Table {
    pub fn append(&mut self, rows: &[Row]) -> Result<()> {
        self.make_room(rows.len() * room::ROW_BYTES)?;
        self.add_rows(rows)
    }

    pub(super) fn add_rows(&mut self, rows: &[Row]) -> Result<()> {
        let names: Vec<String> = self.schema.fields.iter().map(|field| field.name.clone()).collect();
        let patches = self.patches(&names, rows)?;
        let rows = self.new_rows(patches);
        self.add_fragment(rows);
        Ok(())
    }

    pub fn delete(&mut self, filter: &str) -> Result<()> {
        let addresses = self.find(&self.filter(filter)?);
        self.mark_deleted(addresses);
        Ok(())
    }

    pub fn update(&mut self, update: &Update) -> Result<()> {
        let mut patch = Patch::new();
        for (name, sql) in &update.set {
            let field = self.schema.field(name)?;
            patch.extend([patch_of(field, filter::parse_literal(sql, &field.column_type)?)?]);
        }
        let addresses = self.find(&self.filter(update.filter.as_deref().unwrap_or("true"))?);
        self.make_room(addresses.len() * room::of_row(&patch))?;
        let moved = self.take_out(&addresses.into_iter().map(|address| (address, patch.clone())).collect());
        self.add_fragment(moved);
        Ok(())
    }

    pub fn merge_insert(&mut self, merge: &MergeInsert) -> Result<()> {
        let keys = self.schema.ids(&merge.on)?;
        let (mut matched, mut unmatched, mut bytes) = (BTreeMap::new(), Vec::new(), 0);
        self.make_room(merge.rows.len() * room::ROW_BYTES)?;
        for patch in self.patches(&merge.columns, &merge.rows)? {
            let addresses = self.find(&same_key(&keys, &patch)?);
            bytes += addresses.len() * room::of_row(&patch);
            if !addresses.is_empty() {
                self.make_room(bytes)?;
            }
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
            self.patch_in_place(&changed, &matched);
        } else {
            rows = self.take_out(&matched);
        }
        rows.extend(self.new_rows(unmatched));
        self.add_fragment(rows);
        Ok(())
    }

    pub fn rewrite_columns(&mut self, rewrite: &RewriteColumns) -> Result<()> {
        let mut merge = MergeInsert::default();
        (merge.columns, merge.rows) = (rewrite.columns.clone(), rewrite.rows.clone());
        (merge.on, merge.in_place) = (rewrite.columns.iter().take(1).cloned().collect(), Some(true));
        self.merge_insert(&merge)
    }

    /// Writes find their rows as queries do, through the indexes (QRY-8).
    fn find(&self, filter: &Filter) -> Vec<u64> {
        Search::new(self).matching(filter).into_iter().map(|row| row.address()).collect()
    }

    fn patches(&self, names: &[String], rows: &[Row]) -> Result<Vec<Patch>> {
        let columns: Vec<&Field> = names.iter().map(|name| self.schema.field(name)).collect::<Result<_>>()?;
        let patch = |row: &Row| {
            if row.len() != columns.len() {
                return Err(refused(format!("a row has {} cells for {} columns", row.len(), columns.len())));
            }
            let value = |(field, cell): (&&Field, _)| patch_of(field, Value::from_cell(cell, &field.column_type)?);
            columns.iter().zip(row).map(value).collect()
        };
        rows.iter().map(patch).collect()
    }

    fn new_rows(&mut self, patches: Vec<Patch>) -> Vec<Content> {
        let rows: Vec<_> =
            (self.next_row_id..).zip(patches).map(|(row_id, values)| Content { row_id, values }).collect();
        self.next_row_id += rows.len() as u64;
        rows
    }

    /// Deletes rows, and returns them patched. They keep their stable ids.
    fn take_out(&mut self, patches: &BTreeMap<u64, Patch>) -> Vec<Content> {
        let rows = self.rows().filter_map(|row| patches.get(&row.address()).map(|patch| patched(row.content, patch)));
        let rows = rows.collect();
        self.mark_deleted(patches.keys().copied());
        rows
    }

    fn patch_in_place(&mut self, columns: &[String], patches: &BTreeMap<u64, Patch>) {
        let touched: RoaringBitmap = patches.keys().map(|address| (address >> 32) as u32).collect();
        let unchanged = Patch::new();
        for fragment in self.fragments.iter_mut().filter(|fragment| touched.contains(fragment.id)) {
            let rows =
                fragment.rows().map(|row| patched(row.content, patches.get(&row.address()).unwrap_or(&unchanged)));
            fragment.contents = rows.collect();
        }
        for field in &self.schema.fields {
            for segment in self.segments.iter_mut().filter(|segment| segment.column == field.id) {
                segment.coverage =
                    (self.rules.coverage_after_rewrite)(&segment.coverage, &field.name, columns, &touched);
            }
        }
    }

    fn mark_deleted(&mut self, addresses: impl IntoIterator<Item = u64>) {
        for address in addresses {
            if let Some(fragment) = self.fragments.iter_mut().find(|fragment| u64::from(fragment.id) == address >> 32) {
                fragment.deleted.insert(address as u32);
            }
        }
        self.fragments.retain(|fragment| fragment.live_rows() > 0);
    }

    pub(super) fn add_fragment(&mut self, contents: Vec<Content>) {
        if !contents.is_empty() {
            self.fragments.push(Fragment { id: self.next_fragment_id, contents, deleted: RoaringBitmap::new() });
            self.next_fragment_id += 1;
        }
    }
}

/// One cell to write. The spec does not say whether every document can be stored.
fn patch_of(field: &Field, value: Value) -> Result<(FieldId, Value)> {
    value.as_text().filter(|_| field.column_type.cells() == Cells::Document).map(Json::parse).transpose()?;
    Ok((field.id, value))
}

fn patched(content: &Content, patch: &Patch) -> Content {
    let mut content = content.clone();
    content.values.extend(patch.clone());
    content
}

fn same_key(keys: &[FieldId], source: &Patch) -> Result<Filter> {
    let equals = |&column: &FieldId| match source.get(&column) {
        None => Err(refused("the source lacks a key column")),
        Some(Value::Null) => Ok(Filter::Constant(None)),
        Some(value) => {
            Ok(Filter::Test(Operand { column, accessor: None }, Test::Compares(Ordering::Equal, value.clone())))
        }
    };
    keys.iter().map(equals).collect::<Result<_>>().map(Filter::And)
}

//! Changes to rows. None of them touches a segment's entries.

use std::{cmp::Ordering, collections::BTreeMap};

use conformance_spec::model::{Append, Create, Delete, MergeInsert, RewriteColumns, Route, Row, Update};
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
    refused,
    schema::{Field, FieldId},
    value::Value,
};

/// New values for some columns of a row.
type Patch = Values;

impl Table {
    pub fn append(&mut self, append: &Append) -> Result<()> {
        self.make_room(append.rows.len() * room::ROW_BYTES)?;
        self.add_rows(&append.columns.clone().unwrap_or_else(|| self.column_names()), &append.rows)
    }

    pub(super) fn fill(&mut self, create: &Create) -> Result<()> {
        self.make_room(create.rows.len() * room::ROW_BYTES)?;
        let (names, size) = (self.column_names(), create.rows_per_fragment.unwrap_or(usize::MAX).max(1));
        create.rows.chunks(size).try_for_each(|rows| self.add_rows(&names, rows))
    }

    fn add_rows(&mut self, names: &[String], rows: &[Row]) -> Result<()> {
        let patches = self.patches(names, rows)?;
        let rows = self.new_rows(patches);
        self.add_fragment(rows);
        Ok(())
    }

    pub fn delete(&mut self, delete: &Delete) -> Result<()> {
        let addresses = self.find(&self.filter(&delete.filter)?, delete.route);
        self.mark_deleted(addresses);
        Ok(())
    }

    pub fn update(&mut self, update: &Update) -> Result<()> {
        let mut patch = Patch::new();
        for (name, sql) in &update.set {
            let field = self.schema.field(name)?;
            patch.extend(self.schema.spread(field.id, filter::parse_literal(sql, &field.column_type)?)?);
        }
        let addresses = self.find(&self.filter(update.filter.as_deref().unwrap_or("true"))?, None);
        self.make_room(addresses.len() * room::of_row(&patch))?;
        let moved = self.take_out(&addresses.into_iter().map(|address| (address, patch.clone())).collect());
        self.add_fragment(moved);
        Ok(())
    }

    pub fn merge_insert(&mut self, merge: &MergeInsert) -> Result<()> {
        let (mut matched, unmatched) = self.join(&merge.on, &merge.columns, &merge.rows)?;
        let live = self.rows().filter(|row| row.is_live()).map(|row| row.address());
        let deleted: Vec<u64> =
            live.filter(|it| (self.rules.merge_deletes)(merge.delete, matched.contains_key(it))).collect();
        deleted.iter().for_each(|address| drop(matched.remove(address)));
        self.mark_deleted(deleted);
        let mut rows = Vec::new();
        if merge.in_place == Some(true) {
            let changed: Vec<String> = merge.columns.iter().filter(|name| !merge.on.contains(name)).cloned().collect();
            self.rewrite(&changed, &matched);
        } else {
            rows = self.take_out(&matched);
        }
        rows.extend(self.new_rows(if merge.insert { unmatched } else { Vec::new() }));
        let id = self.next_fragment_id;
        self.add_fragment(rows);
        self.fragments.iter_mut().filter(|it| it.id == id).for_each(|it| it.is_logged = self.has_log);
        Ok(())
    }

    pub fn rewrite_columns(&mut self, rewrite: &RewriteColumns) -> Result<()> {
        let (key, changed) = rewrite.columns.split_at(rewrite.columns.len().min(1));
        let (matched, _) = self.join(key, &rewrite.columns, &rewrite.rows)?;
        self.rewrite(changed, &matched);
        Ok(())
    }

    /// An overlay leaves coverage as it is (OWN-11).
    pub fn overlay(&mut self, overlay: &RewriteColumns) -> Result<()> {
        let (key, changed) = overlay.columns.split_at(overlay.columns.len().min(1));
        let (matched, _) = self.join(key, &overlay.columns, &overlay.rows)?;
        self.patch_in_place(changed, &matched, |fragment| &mut fragment.overlaid_at);
        Ok(())
    }

    /// The source rows by the address of each row that has their key, and those that match none.
    fn join(&self, on: &[String], columns: &[String], rows: &[Row]) -> Result<(BTreeMap<u64, Patch>, Vec<Patch>)> {
        let pair = |key: &String| {
            Ok((self.schema.field(key)?.id, self.schema.field((self.rules.source_key)(key, columns))?.id))
        };
        let keys: Vec<(FieldId, FieldId)> = on.iter().map(pair).collect::<Result<_>>()?;
        let (mut matched, mut unmatched, mut bytes) = (BTreeMap::new(), Vec::new(), 0);
        self.make_room(rows.len() * room::ROW_BYTES)?;
        for patch in self.patches(columns, rows)? {
            let addresses = self.find(&same_key(&keys, &patch)?, None);
            bytes += addresses.len() * room::of_row(&patch);
            self.make_room(bytes)?;
            for &address in &addresses {
                if matched.insert(address, patch.clone()).is_some() {
                    return Err(refused("two source rows match one row of the table"));
                }
            }
            unmatched.extend(addresses.is_empty().then_some(patch));
        }
        Ok((matched, unmatched))
    }

    /// Writes find their rows as queries do, through the indexes (QRY-8).
    fn find(&self, filter: &Filter, route: Option<Route>) -> Vec<u64> {
        Search::new(self).matching(filter, route).into_iter().map(|row| row.address()).collect()
    }

    fn patches(&self, names: &[String], rows: &[Row]) -> Result<Vec<Patch>> {
        let columns: Vec<&Field> = names.iter().map(|name| self.schema.field(name)).collect::<Result<_>>()?;
        let patch = |row: &Row| {
            if row.len() != columns.len() {
                return Err(refused(format!("a row has {} cells for {} columns", row.len(), columns.len())));
            }
            let mut patch = Patch::new();
            columns.iter().zip(row).try_for_each(|(field, cell)| self.schema.read(field, cell, &mut patch))?;
            Ok(patch)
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
        let rows = self.rows().filter_map(|row| patches.get(&row.address()).map(|patch| row.content.patched(patch)));
        let rows = rows.collect();
        self.mark_deleted(patches.keys().copied());
        rows
    }

    fn rewrite(&mut self, columns: &[String], patches: &BTreeMap<u64, Patch>) {
        let touched = self.patch_in_place(columns, patches, |fragment| &mut fragment.rewritten_at);
        let changed: Vec<String> = self.fields_changed(columns).map(|field| field.name.clone()).collect();
        for field in &self.schema.fields {
            for segment in self.segments.iter_mut().filter(|segment| segment.column == field.id) {
                segment.coverage =
                    (self.rules.coverage_after_rewrite)(&segment.coverage, &field.name, &changed, &touched);
            }
        }
    }

    fn fields_changed<'a>(&'a self, columns: &'a [String]) -> impl Iterator<Item = &'a Field> {
        self.schema.fields.iter().filter(|it| columns.iter().any(|column| (self.rules.changes_field)(column, &it.name)))
    }

    /// Notes the change in the `log` of each fragment that it touches, and returns those.
    fn patch_in_place(
        &mut self,
        columns: &[String],
        patches: &BTreeMap<u64, Patch>,
        log: fn(&mut Fragment) -> &mut BTreeMap<FieldId, u64>,
    ) -> RoaringBitmap {
        let touched: RoaringBitmap = patches.keys().map(|address| (address >> 32) as u32).collect();
        let changes: Vec<(FieldId, u64)> = self.fields_changed(columns).map(|it| (it.id, self.version + 1)).collect();
        let unchanged = Patch::new();
        for fragment in self.fragments.iter_mut().filter(|fragment| touched.contains(fragment.id)) {
            let rows =
                fragment.rows().map(|row| row.content.patched(patches.get(&row.address()).unwrap_or(&unchanged)));
            fragment.contents = rows.collect();
            fragment.bytes = room::of_contents(&fragment.contents);
            log(fragment).extend(changes.iter().copied());
        }
        touched
    }

    fn mark_deleted(&mut self, addresses: impl IntoIterator<Item = u64>) {
        for address in addresses {
            if let Ok(position) = self.fragments.binary_search_by_key(&(address >> 32), |it| it.id.into()) {
                self.fragments[position].deleted.insert(address as u32);
            }
        }
        self.fragments.retain(|fragment| fragment.live_rows() > 0);
    }

    pub(super) fn add_fragment(&mut self, contents: Vec<Content>) {
        if !contents.is_empty() {
            let (id, bytes) = (self.next_fragment_id, room::of_contents(&contents));
            self.fragments.push(Fragment { id, bytes, contents: contents.into(), ..Fragment::default() });
            self.next_fragment_id += 1;
        }
    }
}

/// `keys` pairs each key column of the table with the source's.
fn same_key(keys: &[(FieldId, FieldId)], source: &Patch) -> Result<Filter> {
    let equals = |&(column, of_source): &(FieldId, FieldId)| match source.get(&of_source) {
        None => Err(refused("the source lacks a key column")),
        Some(Value::Null) => Ok(Filter::Constant(None)),
        Some(value) => {
            Ok(Filter::Test(Operand { column, accessor: None }, Test::Compares(Ordering::Equal, value.clone())))
        }
    };
    keys.iter().map(equals).collect::<Result<_>>().map(Filter::And)
}

//! Changes to the schema (`spec/schema.md`).

use std::rc::Rc;

use conformance_spec::model::{AddColumn, CastColumn, Cells, RenameColumn};

use super::{
    Table,
    fragment::{Content, StoredRow, Values},
    room,
};
use crate::{Result, refused, schema::FieldId, undefined, value::Value};

impl Table {
    pub fn add_column(&mut self, add: &AddColumn) -> Result<()> {
        let source = add.copy_of.as_ref().map(|name| self.schema.field(name).cloned()).transpose()?;
        if source.as_ref().is_some_and(|source| source.column_type != add.column_type) {
            return Err(refused("a copy has the type of its source"));
        }
        let id = self.new_field_id();
        Rc::make_mut(&mut self.schema).add(id, &add.column, &add.column_type)?;
        source.map_or(Ok(()), |source| {
            self.fill_column(|table, row| table.schema.spread(id, table.value(row, source.id)))
        })
    }

    pub fn drop_column(&mut self, name: &str) -> Result<()> {
        Rc::make_mut(&mut self.schema).remove(name)?;
        self.drop_orphaned_segments();
        Ok(())
    }

    pub fn rename_column(&mut self, rename: &RenameColumn) -> Result<()> {
        Rc::make_mut(&mut self.schema).rename(&rename.column, &rename.to)
    }

    /// As in Lance, the cast values are a new field.
    pub fn cast_column(&mut self, cast: &CastColumn) -> Result<()> {
        let (old, id) = (self.schema.field(&cast.column)?.clone(), self.new_field_id());
        if !(self.rules.may_cast)(self.segments.iter().any(|segment| segment.column == old.id)) {
            return Err(refused(format!("`{}` has an index, which a cast would lose", cast.column)));
        }
        let is_number = |cells| matches!(cells, Cells::Integer | Cells::Single | Cells::Float);
        let (from, to) = (old.column_type.cells(), cast.column_type.cells());
        let is_alike = std::mem::discriminant(&from) == std::mem::discriminant(&to) && !matches!(to, Cells::Struct(_));
        let open = || undefined(format!("a cast of these {} values to {}", old.column_type, cast.column_type));
        (is_alike || (is_number(from) && is_number(to))).then_some(()).ok_or_else(open)?;
        self.fill_column(|_, row| {
            let value = Value::from_cell(&row.cell(old.id).to_cell(), &cast.column_type).map_err(|_| open());
            Ok(Values::from([(id, if row.is_live() { value? } else { Value::Null })]))
        })?;
        Rc::make_mut(&mut self.schema).retype(old.id, id, &cast.column_type);
        self.drop_orphaned_segments();
        Ok(())
    }

    fn new_field_id(&self) -> FieldId {
        let current: Vec<FieldId> = self.schema.fields.iter().map(|field| field.id).collect();
        (self.rules.new_field_id)(self.schema.highest_id, &current)
    }

    fn drop_orphaned_segments(&mut self) {
        self.segments.retain(|segment| self.schema.fields.iter().any(|field| field.id == segment.column));
    }

    fn fill_column(&mut self, cells: impl Fn(&Self, StoredRow) -> Result<Values>) -> Result<()> {
        self.make_room(self.fragments.iter().map(|fragment| fragment.bytes).sum())?;
        for position in 0..self.fragments.len() {
            let filled = self.fragments[position].rows().map(|row| Ok(row.content.patched(&cells(self, row)?)));
            let contents: Vec<Content> = filled.collect::<Result<_>>()?;
            self.fragments[position].bytes = room::of_contents(&contents);
            self.fragments[position].contents = contents.into();
        }
        Ok(())
    }
}

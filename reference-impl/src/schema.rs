//! The columns of a table. Rows and segments name one by its id, which outlasts its name and its position.

use std::collections::BTreeMap;

use conformance_spec::model::{Cells, Column, ColumnType};

use crate::{Result, json::Json, refused, value::Value};

pub type FieldId = u32;

/// A column, or a field of a struct. A row holds each field's value apart, and for a struct only that it is not NULL.
#[derive(Clone)]
pub struct Field {
    pub id: FieldId,
    pub parent: Option<FieldId>,
    /// With the names of the structs around it, as in `box.kg`.
    pub name: String,
    /// Of a struct, only that it is one still holds after a change to its fields.
    pub column_type: ColumnType,
}

#[derive(Clone, Default)]
pub struct Schema {
    pub fields: Vec<Field>,
    /// Dropped fields count.
    pub highest_id: FieldId,
}

impl Field {
    pub fn is_struct(&self) -> bool {
        matches!(self.column_type.cells(), Cells::Struct(_))
    }

    /// Its name inside its struct.
    pub fn own_name(&self) -> &str {
        self.parent.and(self.name.rsplit('.').next()).unwrap_or(&self.name)
    }
}

impl Schema {
    pub fn new(columns: &[Column]) -> Self {
        let mut schema = Self::default();
        for column in columns {
            schema.push(schema.fields.len() as FieldId, None, column.name.clone(), &column.column_type);
        }
        schema
    }

    pub fn field(&self, name: &str) -> Result<&Field> {
        let field = self.fields.iter().find(|field| field.name == name);
        field.ok_or_else(|| refused(format!("the table has no column `{name}`")))
    }

    pub fn ids(&self, names: &[String]) -> Result<Vec<FieldId>> {
        names.iter().map(|name| Ok(self.field(name)?.id)).collect()
    }

    /// The fields of a struct, or with `None` the columns.
    pub fn children(&self, parent: Option<FieldId>) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(move |field| field.parent == parent)
    }

    /// Reads a cell as cases write it, into the values of its field and of all fields inside that.
    pub fn read(&self, field: &Field, cell: &serde_json::Value, values: &mut BTreeMap<FieldId, Value>) -> Result<()> {
        if !field.is_struct() {
            return self.put(field, Value::from_cell(cell, &field.column_type)?, values);
        }
        if !cell.is_null() && !cell.is_object() {
            return Err(refused(format!("{cell} is no struct")));
        }
        values.insert(field.id, if cell.is_null() { Value::Null } else { Value::Bool(true) });
        self.children(Some(field.id)).try_for_each(|child| self.read(child, &cell[child.own_name()], values))
    }

    /// The values that a row holds when this field has this value.
    pub fn spread(&self, id: FieldId, value: Value) -> Result<BTreeMap<FieldId, Value>> {
        let mut values = BTreeMap::new();
        for field in self.fields.iter().filter(|field| field.id == id) {
            self.read(field, &value.to_cell(), &mut values)?;
        }
        Ok(values)
    }

    /// The spec does not say whether every document can be stored.
    fn put(&self, field: &Field, value: Value, values: &mut BTreeMap<FieldId, Value>) -> Result<()> {
        value.as_text().filter(|_| field.column_type.cells() == Cells::Document).map(Json::parse).transpose()?;
        values.insert(field.id, value);
        Ok(())
    }

    pub fn add(&mut self, id: FieldId, name: &str, column_type: &ColumnType) -> Result<()> {
        self.must_be_free(name)?;
        self.push(id, None, name.to_owned(), column_type);
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        let field = self.field(name)?;
        if self.children(field.parent).count() == 1 {
            return Err(refused("the last column cannot be dropped"));
        }
        let family = self.family(field.id);
        self.fields.retain(|field| !family.contains(&field.id));
        Ok(())
    }

    pub fn rename(&mut self, name: &str, to: &str) -> Result<()> {
        let field = self.field(name)?;
        let new = format!("{}{to}", name.strip_suffix(field.own_name()).unwrap_or_default());
        self.must_be_free(&new)?;
        let family = self.family(field.id);
        for field in self.fields.iter_mut().filter(|field| family.contains(&field.id)) {
            field.name = field.name.replacen(name, &new, 1);
        }
        Ok(())
    }

    pub fn retype(&mut self, old: FieldId, new: FieldId, column_type: &ColumnType) {
        for field in self.fields.iter_mut().filter(|field| field.id == old) {
            (field.id, field.column_type) = (new, column_type.clone());
        }
        self.highest_id = self.highest_id.max(new);
    }

    fn push(&mut self, id: FieldId, parent: Option<FieldId>, name: String, column_type: &ColumnType) {
        self.highest_id = self.highest_id.max(id);
        self.fields.push(Field { id, parent, name: name.clone(), column_type: column_type.clone() });
        if let Cells::Struct(children) = column_type.cells() {
            for child in children {
                self.push(self.highest_id + 1, Some(id), format!("{name}.{}", child.name), &child.column_type);
            }
        }
    }

    /// A field, and all inside it.
    fn family(&self, id: FieldId) -> Vec<FieldId> {
        self.children(Some(id)).flat_map(|child| self.family(child.id)).chain([id]).collect()
    }

    fn must_be_free(&self, name: &str) -> Result<()> {
        self.field(name).map_or(Ok(()), |_| Err(refused(format!("the table already has a column `{name}`"))))
    }
}

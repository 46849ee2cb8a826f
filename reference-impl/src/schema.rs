//! The columns of a table. Rows and segments name one by its id, which outlasts its name and its position.

use conformance_spec::model::{Column, ColumnType};

use crate::{Result, refused};

pub type FieldId = u32;

pub struct Field {
    pub id: FieldId,
    pub name: String,
    pub column_type: ColumnType,
}

pub struct Schema {
    pub fields: Vec<Field>,
}

impl Schema {
    pub fn new(columns: &[Column]) -> Self {
        let field = |(id, column): (FieldId, &Column)| Field {
            id,
            name: column.name.clone(),
            column_type: column.column_type.clone(),
        };
        Self { fields: (0..).zip(columns).map(field).collect() }
    }

    pub fn field(&self, name: &str) -> Result<&Field> {
        let field = self.fields.iter().find(|field| field.name == name);
        field.ok_or_else(|| refused(format!("the table has no column `{name}`")))
    }

    pub fn ids(&self, names: &[String]) -> Result<Vec<FieldId>> {
        names.iter().map(|name| Ok(self.field(name)?.id)).collect()
    }
}

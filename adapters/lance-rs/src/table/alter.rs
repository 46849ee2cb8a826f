//! Operations on the schema.

use std::sync::Arc;

use conformance_spec::model::{AddColumn, CastColumn, DropColumn, RenameColumn};
use lance::{
    Dataset,
    dataset::{ColumnAlteration, NewColumnTransform},
    deps::arrow_schema::Schema,
};

use crate::{cells, fault::Result};

pub async fn add(dataset: &mut Dataset, add: &AddColumn) -> Result<()> {
    let values = match &add.copy_of {
        Some(path) => {
            let quoted = format!("`{}`", path.replace('.', "`.`"));
            NewColumnTransform::SqlExpressions(vec![(add.column.clone(), quoted)])
        }
        None => NewColumnTransform::AllNulls(Arc::new(Schema::new(vec![cells::field(&add.column, &add.column_type)?]))),
    };
    Ok(dataset.add_columns(values, None, None).await?)
}

pub async fn drop(dataset: &mut Dataset, drop: &DropColumn) -> Result<()> {
    Ok(dataset.drop_columns(&[&drop.column]).await?)
}

pub async fn rename(dataset: &mut Dataset, rename: &RenameColumn) -> Result<()> {
    Ok(dataset.alter_columns(&[ColumnAlteration::new(rename.column.clone()).rename(rename.to.clone())]).await?)
}

pub async fn cast(dataset: &mut Dataset, cast: &CastColumn) -> Result<()> {
    let data_type = cells::field(&cast.column, &cast.column_type)?.data_type().clone();
    Ok(dataset.alter_columns(&[ColumnAlteration::new(cast.column.clone()).cast_to(data_type)]).await?)
}

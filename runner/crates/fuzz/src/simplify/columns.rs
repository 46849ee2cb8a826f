//! Histories with fewer columns, plainer types, and fewer changes of the schema.

use conformance_spec::model::{Append, Column, ColumnType, MergeInsert, Step, Timeline};
use serde_json::{Value, json};

use super::{rows_of, without};

/// A rename cannot simply be left out, because later steps use the new name.
pub fn first_names(steps: &[Step]) -> Vec<Vec<Step>> {
    let undone = |(position, step): (usize, &Step)| {
        let Step::RenameColumn(rename) = step else { return None };
        let text = serde_json::to_string(&without(steps, position)).ok()?;
        let is_boundary = |c: char| !c.is_alphanumeric() && c != '_';
        let renamed = |word: &str| match word.trim_end_matches(is_boundary) == rename.to {
            true => word.replacen(&rename.to, &rename.column, 1),
            false => word.to_owned(),
        };
        serde_json::from_str(&text.split_inclusive(is_boundary).map(renamed).collect::<String>()).ok()
    };
    steps.iter().enumerate().filter_map(undone).collect()
}

/// Nor can a step that adds or drops a column, because the rows on its other side have one cell more.
pub fn settled_schema(steps: &[Step]) -> Vec<Vec<Step>> {
    let undone = |(position, step): (usize, &Step)| {
        let (before, after) = (&steps[..position], &steps[position + 1..]);
        let columns = || Timeline::after(before).columns(step.handle());
        let lacking =
            |steps: &[Step], at, name| Vec::from_iter(steps.iter().map(|it| without_column(it.clone(), at, name)));
        match step {
            Step::AddColumn(added) => Some([before, &lacking(after, columns().len(), &added.column)].concat()),
            Step::DropColumn(dropped) => {
                let at = columns().iter().position(|column| column.name == dropped.column)?;
                Some([&lacking(before, at, &dropped.column), after].concat())
            }
            _ => None,
        }
    };
    steps.iter().enumerate().filter_map(undone).collect()
}

/// A common type in place of one with the same cells, and a struct's first field in place of the struct.
pub fn plainer_types(steps: &[Step]) -> Vec<Vec<Step>> {
    use ColumnType::*;
    let Some(Step::Create(create)) = steps.first() else { return Vec::new() };
    let retyped = |column: &Column| {
        let (plain, field) = match &column.column_type {
            Int8 | Int16 | Int32 | UInt8 | UInt16 | UInt32 | UInt64 => (&Int64, None),
            Float32 => (&Float64, None),
            LargeUtf8 | Dictionary => (&Utf8, None),
            Struct(fields) => (&fields.first()?.column_type, Some(fields.first()?.name.as_str())),
            _ => return None,
        };
        let mut history = json!(steps);
        retype(&mut history, column, plain, field);
        serde_json::from_value(history).ok()
    };
    create.columns.iter().filter_map(retyped).collect()
}

/// `field` is the one that is kept of a struct.
fn retype(part: &mut Value, column: &Column, plain: &ColumnType, field: Option<&str>) {
    if let Some(inner) = field.and_then(|field| part.get_mut(field)) {
        *part = inner.take();
    } else if *part == json!(column.column_type) {
        *part = json!(plain);
    }
    match (part, field) {
        (Value::String(text), Some(field)) => *text = text.replace(&format!("{}.{field}", column.name), &column.name),
        (Value::Array(items), _) => items.iter_mut().for_each(|item| retype(item, column, plain, field)),
        (Value::Object(members), _) => members.values_mut().for_each(|member| retype(member, column, plain, field)),
        _ => {}
    }
}

pub fn fewer_columns(steps: &[Step]) -> Vec<Vec<Step>> {
    let Some(Step::Create(create)) = steps.first() else { return Vec::new() };
    let dropping = |(position, name): (usize, &String)| {
        steps.iter().cloned().map(|step| without_column(step, position, name)).collect()
    };
    create.columns.iter().map(|column| &column.name).enumerate().map(dropping).collect()
}

fn without_column(mut step: Step, in_table: usize, name: &str) -> Step {
    let position = match &mut step {
        Step::Race { step: late, .. } => {
            **late = without_column((**late).clone(), in_table, name);
            None
        }
        Step::Create(create) | Step::Overwrite(create) | Step::Recreate(create) => {
            create.columns.iter().position(|column| column.name == name).inspect(|&at| drop(create.columns.remove(at)))
        }
        Step::Append(Append { columns: None, .. }) => Some(in_table),
        Step::Append(Append { columns: Some(columns), .. }) | Step::MergeInsert(MergeInsert { columns, .. }) => {
            columns.iter().position(|column| column == name).inspect(|&position| drop(columns.remove(position)))
        }
        Step::Query(asked) if asked.query.select.len() > 1 => {
            asked.query.select.retain(|column| column != name);
            None
        }
        _ => None,
    };
    if let Some((position, rows)) = position.zip(rows_of(&mut step)) {
        rows.iter_mut().filter(|row| position < row.len()).for_each(|row| drop(row.remove(position)));
    }
    step
}

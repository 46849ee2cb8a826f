//! Example rows, as their owner knows them.

use anyhow::Result;
use conformance_spec::wording::clip;
use serde_json::Value;

use super::{
    cells::{Cell, Cells},
    json,
    literal::literal,
    rows::{Reading, Source},
};
use crate::{column::Column, finding::ExampleRow, releases::Naming};

pub const MOST_CHARS: usize = 120;
const MOST_ITEMS: usize = 4;

/// Gives each row its key, and its value in `source`.
pub fn describe(reading: &Reading, examples: &mut [ExampleRow], source: Option<Source>) -> Result<()> {
    for column in Column::key(&reading.table.manifest.fields) {
        let source = Source { column: &column, naming: Naming::ByAddress, json: None };
        visit_each(reading, examples, source, &|example, cells, at| {
            let value = match cells.get(at) {
                Cell::Integer(number) if column.leaf_type.contains("int") => serde_json::json!(number),
                Cell::Bytes(bytes) if column.leaf_type.contains("string") => String::from_utf8_lossy(bytes).into(),
                _ => Value::from(shown(cells, at, &column.leaf_type)),
            };
            example.key.get_or_insert_default().insert(column.name(), value);
        })?;
    }
    let Some(source) = source else { return Ok(()) };
    visit_each(reading, examples, source, &|example, cells, at| example.value = Some(shown(cells, at, type_of(source))))
}

/// As a manifest spells it.
pub fn type_of<'a>(source: Source<'a>) -> &'a str {
    source.json.and_then(|(_, data_type)| data_type.row()).map_or(&source.column.leaf_type, |row| row.in_files)
}

fn visit_each(
    reading: &Reading,
    examples: &mut [ExampleRow],
    source: Source,
    visit: &dyn Fn(&mut ExampleRow, &Cells, usize),
) -> Result<()> {
    let places =
        examples.iter().filter_map(|it| Some((reading.table.fragments.get(it.fragment?)?, it.offset?..it.offset? + 1)));
    reading.each_within(source, Vec::from_iter(places), &mut |batch| {
        for row in batch.rows {
            let same =
                examples.iter_mut().filter(|it| (it.fragment, it.offset) == (Some(batch.fragment), Some(row.offset)));
            same.for_each(|example| visit(example, &batch.cells, row.at as usize));
        }
        Ok(())
    })
}

/// A cell as SQL would spell it, cut short. `logical_type` is that of what lies below all lists.
pub fn shown(cells: &Cells, at: usize, logical_type: &str) -> String {
    if let Some((items, range)) = cells.items(at) {
        let item_type = logical_type.strip_prefix("fixed_size_list:").unwrap_or(logical_type);
        let first = range.clone().take(MOST_ITEMS).map(|item| shown(items, item, item_type));
        let more = (range.len() > MOST_ITEMS).then(|| "…".to_owned());
        return format!("[{}]", Vec::from_iter(first.chain(more)).join(", "));
    }
    let text = match cells.get(at) {
        Cell::Null => Some("NULL".to_owned()),
        Cell::Float(number) if !logical_type.starts_with("double") => Some(format!("{:?}", number as f32)),
        Cell::Float(number) => Some(format!("{number:?}")),
        Cell::Bytes(bytes) if logical_type == "json" => json::text_of(bytes),
        cell => literal(cell, logical_type),
    };
    clip(text.as_deref().unwrap_or("a value with no spelling"), MOST_CHARS)
}

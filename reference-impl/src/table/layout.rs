//! The table as it would lie on disk. It has no files, so the rules say what they would hold.

use std::collections::{BTreeMap, BTreeSet};

use conformance_spec::model::{Cells, ColumnType, DetailsType, IndexType, SegmentLayout, TableLayout};

use super::{
    Table,
    segment::{Entry, Key, Segment},
};
use crate::{
    Result, not_modelled,
    rules::layout::{Contents, Files, Uuid},
    value::Value,
};

impl Table {
    pub fn layout(&self) -> Result<TableLayout> {
        let (rules, mut layout) = (&self.rules.storage, TableLayout::default());
        let schema: Vec<_> = self.schema.fields.iter().map(|field| (field.id as i32, field.name.clone())).collect();
        for segment in &self.segments {
            let (uuid, files) = ((rules.uuid)(segment.uuid, &segment.index), self.files(segment)?);
            let mut shown = SegmentLayout::default();
            (shown.index, shown.uuid) = (segment.index.clone(), Uuid(uuid).to_string());
            (shown.version, shown.details) = (segment.version, Some(segment.details.clone()));
            shown.keys = (rules.key_columns)(&schema, &[segment.column as i32])?;
            shown.dataset_version = (rules.dataset_version)(segment.built_at, self.version);
            shown.created_at = (rules.created_at)(segment.created_at);
            shown.listed = (rules.listing)(&files);
            layout.segments.push(shown);
            layout.folders.insert((rules.folder)(uuid), files);
        }
        layout.version = self.version;
        layout.reuse = self.deferred.iter().map(|moves| moves.keys().map(|&old| split(old)).collect()).collect();
        let reuse_version = (!self.deferred.is_empty()).then_some(0);
        (layout.reader_flags, layout.writer_flags) = (rules.reuse_flags)(self.stable_row_ids, reuse_version)?;
        Ok(layout)
    }

    /// Adds the folders that `layout` lacks, as far as the rules say what they hold.
    pub fn add_folders(&self, layout: &mut TableLayout) {
        for segment in &self.segments {
            let folder = (self.rules.storage.folder)((self.rules.storage.uuid)(segment.uuid, &segment.index));
            if !layout.folders.contains_key(&folder) {
                layout.folders.extend(self.files(segment).map(|files| (folder, files)));
            }
        }
    }

    fn files(&self, segment: &Segment) -> Result<Files> {
        let rules = &self.rules.storage;
        let recipe = self.recipe_of(segment)?.ok_or_else(|| not_modelled("layout of a skipped segment"))?;
        let index_type = segment.tuning.index_type;
        if recipe.params.storage() == DetailsType::Vector && index_type != IndexType::IvfFlat {
            return Err(not_modelled(format!("layout of an {index_type} index")));
        }
        let field = self.schema.fields.iter().find(|field| field.id == segment.column);
        let column_type = match recipe.params.data_type {
            None => &field.ok_or_else(|| not_modelled("layout of a segment whose column is gone"))?.column_type,
            Some(data_type) => &data_type.row().ok_or_else(|| not_modelled(format!("type {data_type}")))?.column_type,
        };
        let mut by_fragment = BTreeMap::<u32, u64>::new();
        segment.entries.iter().for_each(|entry| *by_fragment.entry(split(entry.row).0).or_default() += 1);
        let nulls = segment.entries.iter().filter(|entry| matches!(entry.key, Key::Exact(Value::Null)));
        let keys: Vec<String> =
            segment.entries.iter().flat_map(|entry| self.stored_keys(entry, recipe.params.storage())).collect();
        let mut files = (rules.files)(&Contents {
            storage: recipe.params.storage(),
            value_type: type_name(column_type)?.to_owned(),
            page_rows: segment.tuning.page_rows,
            has_positions: segment.tuning.positions,
            metric: segment.tuning.metric,
            analyzer: recipe.params.analyzer.unwrap_or_default(),
            entries: by_fragment.into_values().collect(),
            nulls: nulls.map(|entry| split(entry.row)).collect::<BTreeSet<_>>().into_iter().collect(),
            distinct: keys.iter().collect::<BTreeSet<_>>().len() as u64,
            tokens: keys.len() as u64,
            dimension: if let Cells::Vector(dimension, _) = column_type.cells() { dimension } else { 0 },
        })?;
        if recipe.params.target.is_some() {
            files = (rules.wrapper_files)(files);
        }
        // There are no bytes to measure, so the entries stand for them.
        let live = self.rows().filter(|row| row.is_live() && segment.coverage.contains(row.fragment.id)).count();
        let stored = (rules.stored_entries)(segment.entries.len(), live);
        for file in files.values_mut() {
            (file.size, file.digest) = (stored as u64, format!("{stored} entries of segment {}", segment.uuid));
        }
        Ok(files)
    }

    /// The values, labels, trigrams or terms under which the files list an entry.
    fn stored_keys(&self, entry: &Entry, storage: DetailsType) -> Vec<String> {
        match &entry.key {
            Key::Exact(Value::Null) | Key::Bounds(_) | Key::Bloom(_) | Key::Envelope(_) => Vec::new(),
            Key::Exact(Value::List(labels)) if storage == DetailsType::LabelList => {
                labels.iter().map(|label| label.to_cell().to_string()).collect()
            }
            Key::Exact(value) => vec![value.to_cell().to_string()],
            Key::Trigrams(runs) => {
                let tokens = runs.iter().flat_map(|run| (self.rules.storage.trigram_tokens)(&String::from_iter(run)));
                tokens.map(|token| token.to_string()).collect()
            }
            Key::Terms(held) => held.terms.clone(),
        }
    }
}

fn split(address: u64) -> (u32, u32) {
    ((address >> 32) as u32, address as u32)
}

/// Lance's name of the type of a column's values, or of the items in them.
fn type_name(column_type: &ColumnType) -> Result<&'static str> {
    Ok(match column_type {
        ColumnType::Bool => "bool",
        ColumnType::Int64 => "int64",
        ColumnType::Float64 => "double",
        ColumnType::Utf8 => "string",
        ColumnType::Json => "large_binary",
        ColumnType::Vector(_) => "float",
        ColumnType::List(item) => type_name(item)?,
        other => return Err(not_modelled(format!("layout of a {other} column"))),
    })
}

//! The terms of a full-text index, for those who compare two engines.

use std::{cell::RefCell, collections::BTreeSet, fs, path::Path, sync::Arc};

use anyhow::{Context, Result};
use arrow_array::StringArray;
use conformance_spec::model::{BuildIndex, Request};
use engines::{Adapter, RequestError};
use table_files::Location;

use crate::{entries::text::Partitions, read::files::Files, reader};

/// Has the engine make a table of these texts, and index it with one setting that pylance names so.
pub fn index(engine: &Adapter, table: &Path, setting: (&str, &str), texts: &[String]) -> Result<(), RequestError> {
    let file = table.with_extension("arrow");
    let rows = reader::stream_of(Arc::new(StringArray::from_iter_values(texts)), None)?;
    fs::write(&file, rows).with_context(|| file.display().to_string())?;
    let settings = [(setting.0.to_owned(), setting.1.into())].into_iter().collect();
    let build = BuildIndex { rows: file.display().to_string(), index_type: "INVERTED".to_owned(), settings };
    engine.peer().send(table, Request::BuildIndex(build)).map(drop)
}

/// Those of a table whose only index is one of full text.
pub fn stored(decoder: &Adapter, table: &Location) -> Result<BTreeSet<String>> {
    let files = Files { decoder: &decoder, is_outdated: false, on_rows: &|_| {}, decoded: RefCell::default() };
    let mut terms = BTreeSet::new();
    for folder in table.join("_indices").folders()? {
        let mut add = |term: &[u8]| _ = terms.insert(String::from_utf8_lossy(term).into_owned());
        Partitions::open(&files, &folder)?.each_term(&files, &mut add)?;
    }
    Ok(terms)
}

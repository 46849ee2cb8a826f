//! The terms of a full-text index, for those who compare two engines.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc};

use anyhow::Result;
use arrow_array::StringArray;
use engines::{Adapter, RequestError};
use table_files::Location;

use crate::{
    engine::{Engine, Scratch},
    entries::text::Partitions,
    read::files::Files,
    reader,
};

/// Has the engine make a table of these texts, and index it with one setting that pylance names so.
pub fn index(engine: &Adapter, (name, value): (&str, &str), texts: &[String]) -> Result<Scratch, RequestError> {
    let rows = reader::stream_of(Arc::new(StringArray::from_iter_values(texts)), None)?;
    Engine::build(&engine, &rows, "INVERTED", &[(name.to_owned(), value.into())].into_iter().collect())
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

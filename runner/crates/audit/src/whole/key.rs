//! Rows that share a primary key. Lance declares one, and does not enforce it.

use anyhow::Result;
use conformance_spec::wording::count;
use roaring::RoaringTreemap;
use rustc_hash::FxHashMap;

use crate::{
    CheckId,
    column::Column,
    finding::Finding,
    read::{Reading, cells::chain, examples, no_verdict::NoVerdict, rows::Source},
    releases::Naming,
    remedy::Remedy,
    table::Table,
};

/// At 16 bytes each. A larger table is read several times, each time for the keys of some hashes.
const KEYS_IN_A_LOOK: u64 = 16 << 20;
const ROWS_IN_A_GROUP: u64 = 4 << 20;

/// `reading` otherwise says why the rows are not read. Fails only where the store or an engine does.
pub fn check(table: &Table, reading: Result<&Reading, &str>) -> Result<Option<Finding>> {
    let columns = Column::primary_key(&table.manifest.fields);
    let unchecked = |why: &str| Ok(Some(Finding::unchecked(CheckId::RepeatedKey, "COM-1", "the primary key", why)));
    let found = match reading {
        _ if columns.is_empty() => return Ok(None),
        Err(why) => return unchecked(why),
        Ok(reading) => repeats(reading, &columns),
    };
    found.or_else(|cause| match cause.downcast_ref() {
        Some(NoVerdict::Unread(_)) => Err(cause),
        _ if table.roots.own.has_failed_reads() => Err(cause),
        _ => unchecked(&format!("{cause:#}")),
    })
}

fn repeats(reading: &Reading, columns: &[Column]) -> Result<Option<Finding>> {
    let census = reading.census(Naming::ByAddress)?;
    let (looks, mut repeated) = (census.all.len().div_ceil(KEYS_IN_A_LOOK), RoaringTreemap::new());
    for look in 0..looks {
        let mut keys = Vec::new();
        each_key(reading, columns, &mut |hash, address| {
            keys.extend((hash % looks == look).then_some((hash, address)))
        })?;
        keys.sort_unstable();
        repeated.extend(keys.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1).flatten().map(|key| key.1));
    }
    if repeated.is_empty() {
        return Ok(None);
    }
    let message = format!(
        "{} share their primary key ({}) with another. An upsert then changes both, or raises.",
        count(repeated.len() as usize, "row"),
        Vec::from_iter(columns.iter().map(Column::name)).join(", ")
    );
    let remedy = Remedy::advice("keep one row for each key, and delete the others by their _rowid");
    let mut examples = reading.examples(Naming::ByAddress, &repeated)?;
    examples::describe(reading, &mut examples, None)?;
    Ok(Some(Finding {
        rows: Some(repeated.len()),
        examples,
        ..Finding::error(CheckId::RepeatedKey, "COM-1", message).mended_by(remedy)
    }))
}

/// Visits the hash of each live row's key, with the row's address.
fn each_key(reading: &Reading, columns: &[Column], visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
    let mut fragments = reading.table.fragments.all.iter().peekable();
    while fragments.peek().is_some() {
        let (mut hashes, mut rows) = (FxHashMap::default(), 0);
        while let Some(fragment) = fragments.next_if(|_| rows < ROWS_IN_A_GROUP) {
            hashes.insert(fragment.id as u32, vec![0; fragment.physical_rows as usize]);
            rows += fragment.physical_rows;
        }
        for (number, column) in (1..).zip(columns) {
            let (source, group) = (Source { column, naming: Naming::ByAddress, json: None }, hashes.keys().collect());
            reading.each(source, &group, &mut |batch| {
                let of_fragment = hashes.entry(batch.fragment).or_default();
                for row in batch.rows {
                    let hash = &mut of_fragment[row.offset as usize];
                    *hash = chain(*hash, batch.cells.get(row.at as usize).hash());
                    if number == columns.len() {
                        visit(*hash, row.name);
                    }
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}

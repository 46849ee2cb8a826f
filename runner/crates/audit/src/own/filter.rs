//! The rows that filters select. The reference evaluates them over the rows, so that a fault which needs no index shows too.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use conformance_spec::{
    model::{self, ColumnType, TimeUnit},
    wire::table::DataFragment,
};
use reference_impl::{filter::RowFilter, value::Value};
use roaring::RoaringTreemap;

use crate::{
    answers::{Reply, reply},
    read::{
        Reading,
        cells::{Cell, Cells},
        json,
        no_verdict::{NoVerdict, unknown},
        rows::Source,
    },
    reader::{self, Reader},
    releases::Naming,
    table::Column,
};

const ROWS_AT_A_TIME: u32 = 1 << 16;
const ROWS_IN_A_SCAN: usize = 1 << 20;
const NANOS_IN_A_DAY: i128 = 86_400_000_000_000;

/// The rows of each filter. `None` where the reference does not take it.
pub fn evaluate(reading: &Reading, filters: &[&str]) -> Result<Vec<Option<RoaringTreemap>>> {
    let typed = Column::all(&reading.table.manifest.fields).into_iter().filter_map(|it| Some((type_of(&it)?, it)));
    let (schema, columns): (Vec<_>, Vec<_>) =
        typed.map(|(own, it)| (model::Column::new(&it.path.join("."), own), it)).unzip();
    // Releases differ in whether double quotes make a name or a text.
    let parse = |sql: &&str| {
        RowFilter::new(sql, &schema).ok().filter(|_| !sql.split('\'').step_by(2).any(|it| it.contains('"')))
    };
    let mut open = Vec::from_iter(filters.iter().map(|sql| Some((parse(sql)?, RoaringTreemap::new()))));
    for fragment in &reading.table.fragments.all {
        for start in (0..fragment.physical_rows as u32).step_by(ROWS_AT_A_TIME as usize) {
            let offsets = start..start.saturating_add(ROWS_AT_A_TIME).min(fragment.physical_rows as u32);
            let (mut values, mut names) = (BTreeMap::new(), vec![None; offsets.len()]);
            for place in BTreeSet::from_iter(open.iter().flatten().flat_map(|(filter, _)| filter.columns())) {
                let mut own = vec![Value::Null; offsets.len()];
                let source = Source { column: &columns[place], naming: Naming::ById, json: None };
                let read = reading.each_within(source, [(fragment, offsets.clone())], &mut |batch| {
                    for row in batch.rows {
                        let at = (row.offset - start) as usize;
                        let value = value_of(&batch.cells, row.at as usize, &schema[place].column_type);
                        (own[at], names[at]) = (value.ok_or_else(|| unknown("a value has no model"))?, Some(row.name));
                    }
                    Ok(())
                });
                match read {
                    Err(cause) if matches!(cause.downcast_ref(), Some(NoVerdict::Unknown(_))) => {
                        open.iter_mut().for_each(|it| _ = it.take_if(|(filter, _)| filter.columns().contains(&place)))
                    }
                    read => read?,
                }
                values.insert(place, own);
            }
            for slot in &mut open {
                let Some((filter, rows)) = slot else { continue };
                let mut live = names.iter().enumerate().filter_map(|(at, name)| Some((at, (*name)?)));
                let select = |(at, name)| {
                    filter.selects(&|place| &values[&place][at]).map(|is_so| rows.extend(is_so.then_some(name)))
                };
                // With no column, no row was read.
                if filter.columns().is_empty() || live.try_for_each(select).is_err() {
                    *slot = None;
                }
            }
        }
    }
    Ok(open.into_iter().map(|it| it.map(|(_, rows)| rows)).collect())
}

/// By the decoder, with no index. `Err` inside has why it refuses the filter.
pub fn scan(reading: &Reading, reader: &Reader, sql: &str) -> Result<Result<RoaringTreemap, String>> {
    let (mut rows, mut rest) = (RoaringTreemap::new(), &reading.table.fragments.all[..]);
    loop {
        let totals = rest.iter().scan(0, |total, it: &DataFragment| {
            *total += it.physical_rows as usize;
            Some(*total)
        });
        let some = rest
            .split_off(..totals.take_while(|&it| it < ROWS_IN_A_SCAN).count().max(1).min(rest.len()))
            .unwrap_or_default();
        for offset in (0..).step_by(ROWS_IN_A_SCAN) {
            let mut query = reader::ids(ROWS_IN_A_SCAN);
            (query.filter, query.scan, query.offset) = (Some(sql.to_owned()), true, Some(offset));
            query.fragments =
                (some.len() < reading.table.fragments.all.len()).then(|| some.iter().map(|it| it.id as u32).collect());
            match reply(reader.ask_of(reading.files.decoder, query, false))? {
                Reply::Raised(why) => return Ok(Err(why)),
                Reply::Unsupported(why) => return Err(unknown(why)),
                Reply::Rows(page) => {
                    rows.extend(&page);
                    if page.len() < ROWS_IN_A_SCAN {
                        break;
                    }
                }
            }
        }
        if rest.is_empty() {
            return Ok(Ok(rows));
        }
    }
}

/// Why the filter is refused before any row is read. One that raises only on some value does fit the table.
pub fn misfit(reading: &Reading, reader: &Reader, sql: &str) -> Result<Option<String>> {
    Ok(scan(reading, reader, &format!("({sql}\n) AND false"))?.err())
}

fn type_of(column: &Column) -> Option<ColumnType> {
    let leaf = match Vec::from_iter(column.leaf_type.split(':'))[..] {
        ["string" | "large_string"] | ["dict", "string" | "large_string", ..] => ColumnType::Utf8,
        ["float"] => ColumnType::Float32,
        ["double"] => ColumnType::Float64,
        ["binary" | "large_binary"] => ColumnType::Binary,
        ["date32", ..] => ColumnType::Date32,
        ["decimal", "128", precision, scale] => {
            ColumnType::Decimal { precision: precision.parse().ok()?, scale: scale.parse().ok()? }
        }
        ["timestamp", unit, zone, ..] => ColumnType::Timestamp {
            unit: serde_json::from_value::<TimeUnit>(unit.into()).ok()?,
            zone: (zone != "-").then(|| zone.to_owned()),
        },
        [name] if name.contains("int") || ["bool", "json", "null"].contains(&name) => name.parse().ok()?,
        _ => return None,
    };
    match column.field_ids.len() {
        1 => Some(leaf),
        2 if column.field.logical_type.ends_with("list") => Some(ColumnType::list_of(leaf)),
        _ => None,
    }
}

fn value_of(cells: &Cells, at: usize, column_type: &ColumnType) -> Option<Value> {
    if let (ColumnType::List(item_type), Some((items, range))) = (column_type, cells.items(at)) {
        return range.map(|item| value_of(items, item, item_type)).collect::<Option<_>>().map(Value::List);
    }
    Some(match (cells.get(at), column_type) {
        (Cell::Null, _) => Value::Null,
        (Cell::Float(number), _) => Value::Float(number),
        (Cell::Bytes(bytes), ColumnType::Binary) => Value::Bytes(bytes.to_vec()),
        (Cell::Bytes(bytes), ColumnType::Json) => Value::Text(json::text_of(bytes)?),
        (Cell::Bytes(bytes), _) => Value::Text(str::from_utf8(bytes).ok()?.to_owned()),
        (Cell::Integer(number), ColumnType::Bool) => Value::Bool(number != 0),
        (Cell::Integer(days), ColumnType::Date32) => Value::Date(days * NANOS_IN_A_DAY),
        (Cell::Integer(number), ColumnType::Timestamp { unit, .. }) => Value::Instant(number * unit.nanos()),
        (Cell::Integer(digits), ColumnType::Decimal { scale, .. }) => Value::Decimal(digits, *scale),
        (Cell::Integer(number), _) => number.try_into().map_or(Value::Unsigned(number as u64), Value::Int),
        (Cell::Wide(_) | Cell::Nested(_), _) => return None,
    })
}

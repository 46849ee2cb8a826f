//! The short way to write many rows in a case.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

type Row = Vec<Value>;

const MAX_CELLS: u64 = 1_000_000;

/// `count` rows made from one template. In its strings `{n}` is the row's number, from 0, and `{shuffled}` is
/// `n * stride % count`. A string that is nothing else becomes an integer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Series {
    count: u64,
    stride: u32,
    row: Row,
}

/// Rows, listed or as a series. A request always lists them.
#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
pub(crate) enum Rows {
    Listed(Vec<Row>),
    Series(Series),
}

pub(crate) fn deserialize_rows<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Row>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    if !value.is_object() {
        return serde_json::from_value(value).map_err(D::Error::custom);
    }
    let series: Series = serde_json::from_value(value).map_err(D::Error::custom)?;
    if series.count.saturating_mul(series.row.len().max(1) as u64) > MAX_CELLS {
        return Err(D::Error::custom(format!("a series may hold at most {MAX_CELLS} cells")));
    }
    let row = |n: u64| {
        let shuffled = n * u64::from(series.stride) % series.count;
        series.row.iter().map(|cell| fill(cell, n, shuffled)).collect()
    };
    Ok((0..series.count).map(row).collect())
}

fn fill(template: &Value, n: u64, shuffled: u64) -> Value {
    match template.as_str() {
        Some("{n}") => n.into(),
        Some("{shuffled}") => shuffled.into(),
        Some(text) => text.replace("{n}", &n.to_string()).replace("{shuffled}", &shuffled.to_string()).into(),
        None => template.clone(),
    }
}

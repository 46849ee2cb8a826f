//! The short way to write many rows in a case.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

type Row = Vec<Value>;

/// Limit: Cells of a series.
const MAX_CELLS: u64 = 1_000_000;

/// `count` rows made from one template. In its strings `{n}` is the row's number, from `start`, and `{shuffled}` is
/// `n * stride % count`. A string that is nothing else becomes an integer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Series {
    count: u64,
    #[serde(default)]
    start: u32,
    #[serde(default)]
    stride: u32,
    /// With it, strings inside lists and structs are filled in too, and each `{random N}` is a number below N.
    seed: Option<u32>,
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
    let mut filler = Filler { n: 0, shuffled: 0, dice: series.seed.map(u64::from) };
    let row = |n: u64| {
        (filler.n, filler.shuffled) =
            (n, (u128::from(n) * u128::from(series.stride) % u128::from(series.count)) as u64);
        series.row.iter().map(|cell| filler.cell(cell)).collect()
    };
    Ok((u64::from(series.start)..).take(series.count as usize).map(row).collect())
}

struct Filler {
    n: u64,
    shuffled: u64,
    dice: Option<u64>,
}

impl Filler {
    fn cell(&mut self, template: &Value) -> Value {
        match template {
            Value::String(text) => self.text(text),
            Value::Array(items) if self.dice.is_some() => items.iter().map(|item| self.cell(item)).collect(),
            Value::Object(fields) if self.dice.is_some() => {
                fields.iter().map(|(name, field)| (name.clone(), self.cell(field))).collect()
            }
            other => other.clone(),
        }
    }

    fn text(&mut self, template: &str) -> Value {
        let mut pieces = template.split('{');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            match piece.split_once('}').and_then(|(name, rest)| Some((self.number(name)?, rest))) {
                Some((number, "")) if piece.len() + 1 == template.len() => return number.into(),
                Some((number, rest)) => filled.extend([number.to_string().as_str(), rest]),
                None => filled.extend(["{", piece]),
            }
        }
        filled.into()
    }

    fn number(&mut self, name: &str) -> Option<u64> {
        match name {
            "n" => Some(self.n),
            "shuffled" => Some(self.shuffled),
            _ => {
                let bound: NonZeroU32 = name.strip_prefix("random ")?.parse().ok()?;
                // Knuth's MMIX generator. It is spelled out because stored cases depend on every number.
                let state = self.dice?.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
                self.dice = Some(state);
                Some((state >> 33) % u64::from(bound.get()))
            }
        }
    }
}

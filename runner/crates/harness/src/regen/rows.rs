//! What a query would have to expect, given the answer to a wider one.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use conformance_spec::model::{Answer, Column, Query, QueryStep, Row};
use serde_json::{Value, json};

use crate::{compare, corpus::answers::BLANK};

type Hit = (Row, Option<f32>);

/// Makes the query give every row that could be right, best first.
pub fn widen(QueryStep { query, page_size, .. }: &mut QueryStep) {
    (query.limit, query.offset, *page_size) = (None, None, None);
    if let Some(nearest) = &mut query.nearest {
        // A postfilter sees only the `k` nearest.
        let k = if query.postfilter { nearest.k } else { nearest.k.max(MOST_NEIGHBOURS) };
        (nearest.k, nearest.approximate) = (k, false);
        nearest.options.clear();
    }
}

/// As many rows as a golden answer can reasonably list.
const MOST_NEIGHBOURS: usize = 10_000;

/// Keeps the hits that can be in a right answer, and returns how many of the first must be.
fn choose(hits: &mut Vec<Hit>, query: &Query, old: &Value) -> Result<usize> {
    let (offset, most) = (query.offset.unwrap_or(0), compare::rows::most_rows(query));
    if query.is_approximate() {
        ensure!(old["includes"] != BLANK, "only the author can say which rows are plainly the nearest");
        let sure = old["includes"].as_array().filter(|sure| sure.len() == most);
        hits.retain(|(row, _)| sure.is_none_or(|sure| sure.contains(&json!(row))));
        // No answer can have a row more often than it has room for.
        let mut times = HashMap::<String, usize>::new();
        hits.retain(|(row, _)| *times.entry(json!(row).to_string()).and_modify(|n| *n += 1).or_insert(1) <= most);
        return Ok(0);
    }
    if offset >= hits.len() {
        hits.clear();
        return Ok(0);
    }
    if !query.is_ranked() {
        let is_full = offset.saturating_add(most) <= hits.len();
        ensure!(offset == 0 || is_full, "no rule says which rows are on the last page; use `page_size`");
        return Ok(if most < hits.len() { 0 } else { hits.len() });
    }
    let is_cut = offset > 0 || most < hits.len();
    ensure!(!is_cut || hits[0].1.is_some(), "the adapter reports no scores, so ties cannot be told");
    ensure!(offset == 0 || hits[offset - 1].1 != hits[offset].1, "rows tie at the offset; use `page_size`");
    hits.drain(..offset);
    let Some(last) = most.checked_sub(1).filter(|_| most < hits.len()).map(|last| hits[last].1) else {
        hits.truncate(most);
        return Ok(hits.len());
    };
    let tied = hits[most..].iter().take_while(|hit| hit.1 == last).count();
    let sure = if tied == 0 { most } else { hits.iter().take_while(|hit| hit.1 != last).count() };
    // Any of the listed rows would do, which says too little if some rank higher than others.
    ensure!(
        tied == 0 || sure == 0 || old.get("includes").is_some(),
        "rows tie for the last place, so no list of rows says which are right; add `\"includes\": \"?\"`"
    );
    hits.truncate(most + tied);
    Ok(sure)
}

pub fn of_query(
    old: &Value,
    QueryStep { query, .. }: &QueryStep,
    answer: &Answer,
    columns: &[Column],
) -> Result<Value> {
    let scores = answer.scores.clone().filter(|scores| scores.len() == answer.rows.len());
    let mut hits: Vec<Hit> =
        answer.rows.iter().enumerate().map(|(n, row)| (row.clone(), scores.as_ref().map(|scores| scores[n]))).collect();
    let mut new = old.as_object().cloned().unwrap_or_default();
    let sure = choose(&mut hits, query, old)?;
    if new.contains_key("includes") && !query.is_approximate() {
        new.insert("includes".to_owned(), hits[..sure].iter().map(|(row, _)| json!(row)).collect());
    }
    let types = compare::rows::types_of(query, columns);
    let order = |row: &Row| {
        let line = compare::rows::line(row, &types);
        (line.len(), line)
    };
    let in_order = old["in_order"] == true;
    if in_order {
        ensure!(hits.windows(2).all(|pair| pair[0].1 != pair[1].1), "rows tie, so they have no one order");
    } else {
        hits.sort_by_cached_key(|(row, _)| order(row));
    }

    let given: Vec<Row> = serde_json::from_value(old["rows"].clone()).unwrap_or_default();
    let mut positions: Vec<usize> = (0..given.len()).collect();
    if !in_order {
        positions.sort_by_cached_key(|&position| order(&given[position]));
    }
    let is_same = positions.iter().map(|&position| order(&given[position])).eq(hits.iter().map(|(row, _)| order(row)));
    if is_same && old["rows"].is_array() {
        // The scores must stand in the order of the rows that stay.
        let mut placed: Vec<_> = positions.into_iter().zip(hits).collect();
        placed.sort_by_key(|(position, _)| *position);
        hits = placed.into_iter().map(|(_, hit)| hit).collect();
    } else {
        new.insert("rows".to_owned(), hits.iter().map(|(row, _)| json!(row)).collect());
    }
    if let Some(given) = new.get_mut("scores") {
        let found: Vec<f32> =
            hits.iter().map(|(_, score)| *score).collect::<Option<_>>().context("there are no scores")?;
        let agree = |old: Vec<f32>| {
            old.len() == found.len() && old.iter().zip(&found).all(|(a, b)| compare::scores_agree(*a, *b))
        };
        if !serde_json::from_value(given.clone()).is_ok_and(agree) {
            // By way of text, so that each has only the digits of a 32-bit float.
            *given = serde_json::from_str(&serde_json::to_string(&found)?)?;
        }
    }
    // Without `uses`, a scan would pass.
    let used = answer.indexes_used.clone().unwrap_or_default();
    if old["uses"] == BLANK || (!old.is_object() && !used.is_empty()) {
        new.insert("uses".to_owned(), used.into());
    }
    Ok(new.into())
}

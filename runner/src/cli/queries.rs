//! The file of `--queries`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use audit::{
    Target,
    own::{MOST_ROWS, OwnQuery},
    verdict::{QueryStatus, TableReport},
};
use conformance_spec::model::Query;
use harness::{corpus, files};
use serde_json::{Map, Value};

use super::tables::{Choice, Tables};

pub const HELP: &str = "Your own queries, one JSON object a line. Each answer is compared with the right one";
/// Limit: The file of `--queries`.
const MOST_BYTES: u64 = 64 << 20;
/// Limit: Queries in that file.
const MOST_QUERIES: usize = 10_000;

pub fn read(path: Option<&Path>) -> Result<Vec<OwnQuery>> {
    let Some(path) = path else { return Ok(Vec::new()) };
    let text = files::read_text(path, MOST_BYTES)?;
    let lines = Vec::from_iter((1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()));
    ensure!(!lines.is_empty(), "{}: has no query", path.display());
    ensure!(lines.len() <= MOST_QUERIES, "{}: has more than {MOST_QUERIES} queries", path.display());
    lines
        .into_iter()
        .map(|(line, text)| parse(line, text).with_context(|| format!("{}: line {line}", path.display())))
        .collect()
}

fn parse(line: usize, text: &str) -> Result<OwnQuery> {
    let mut fields: Map<String, Value> = files::parse_json(text).map_err(|cause| {
        let place = format!(" at line 1 column {}", cause.column());
        anyhow::anyhow!(
            "expected one JSON object: {} at column {}",
            cause.to_string().replace(&place, ""),
            cause.column()
        )
    })?;
    if let Some(name) = ["op", "expect", "handle", "duplicates"].into_iter().find(|name| fields.contains_key(*name)) {
        bail!("a query here has no `{name}`");
    }
    let [table, page_size] = ["table", "page_size"].map(|name| fields.remove(name).unwrap_or_default());
    let (table, page_size) =
        (serde_json::from_value(table).context("`table`")?, serde_json::from_value(page_size).context("`page_size`")?);
    let query: Query = serde_json::from_value(fields.into())?;
    corpus::check_query(&query, &page_size)?;
    ensure!(query.limit != Some(0), "`limit` must be at least 1");
    let nearest = query.nearest.as_ref().or(query.hybrid.as_ref().map(|it| &it.nearest));
    ensure!(nearest.is_none_or(|it| it.k <= MOST_ROWS), "`k` must be at most {MOST_ROWS}");
    ensure!(query.offset.is_none_or(|it| it <= u32::MAX as usize), "`offset` must fit 32 bits");
    ensure!(query.hybrid.is_none() || page_size.is_none(), "give a hybrid search an `offset`, and no `page_size`");
    Ok(OwnQuery { line, table, query, page_size })
}

/// Before any shard takes its part, since none of them could tell a mistyped name.
pub fn check_tables(queries: &[OwnQuery], tables: &Tables) -> Result<()> {
    if queries.iter().all(|it| it.table.is_none()) {
        return Ok(());
    }
    // A place that cannot be looked into may have the table, and is reported by itself.
    let Ok(found) = tables.find(&Choice::default()).into_iter().collect::<Result<Vec<_>, _>>() else { return Ok(()) };
    let names = |it: &Target| [Some(it.root.to_string()), it.root.uri().ok().map(|it| it.display().to_string())];
    let names = Vec::from_iter(found.iter().flat_map(names).flatten());
    match queries.iter().find(|own| !names.iter().any(|name| own.is_for(name))) {
        Some(OwnQuery { line, table: Some(table), .. }) => {
            bail!("--queries: line {line} names `{table}`, which is none of the tables")
        }
        _ => Ok(()),
    }
}

/// A query that fits no table would otherwise pass. Each comes with the place of the first report that says so.
pub fn unasked<'a>(
    queries: &[OwnQuery],
    reports: impl Iterator<Item = &'a TableReport> + Clone,
) -> Vec<(usize, String)> {
    let complaint = |own: &OwnQuery| {
        let mut misfit = None;
        for (place, report) in reports.clone().enumerate() {
            let mut asked = report.own_queries.iter().filter(|it| it.line == own.line).peekable();
            if asked.peek().is_none() && report.tag.is_none() && own.is_for(&report.table) {
                // That table has a finding or an error which says why.
                return None;
            }
            for it in asked {
                let QueryStatus::DoesNotFit(why) = &it.status else { return None };
                let complaint = format!("--queries: line {} fits no table; of {}: {why}", own.line, report.table);
                misfit.get_or_insert((place, complaint));
            }
        }
        misfit
    };
    queries.iter().filter_map(complaint).collect()
}

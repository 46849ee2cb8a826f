//! Checks that a query fits its table, and that what it expects can be known.

use anyhow::{Context, Error, Result, ensure};
use conformance_spec::model::{
    Column, ColumnType, DetailsType, Query, QueryExpectation, QueryStep, Route, Row, TextMatch, TextQuery,
};

const MAX_FUZZINESS: u8 = 2;
/// Limit: Clauses of a full-text query.
const MAX_CLAUSES: usize = 100;

pub fn question(QueryStep { query, page_size, .. }: &QueryStep, columns: &[Column]) -> Result<()> {
    form(query, page_size)?;
    let type_of = |name: &str| {
        Column::find(columns, name)
            .map(|it| &it.column_type)
            .with_context(|| format!("the table has no column `{name}`"))
    };
    for column in query.text_columns() {
        let is_text = DetailsType::Inverted.traits().holds.includes(type_of(&column)?);
        ensure!(is_text, "`match` needs a utf8 column, a list of utf8 or json, and so does any full-text query");
    }
    if let Some(asked) = &query.duplicates {
        let mut alone = Query::default();
        (alone.duplicates, alone.select, alone.handle) =
            (Some(asked.clone()), query.select.clone(), query.handle.clone());
        ensure!(alone == *query && page_size.is_none(), "`duplicates` goes with `select` alone");
        let is_vector = matches!(type_of(&asked.column)?, ColumnType::Vector(_) | ColumnType::VectorOf(..));
        ensure!(is_vector, "`duplicates` needs a column of vectors");
    }
    for asked in query.nearest.iter().chain(query.hybrid.iter().map(|it| &it.nearest)) {
        asked.shape_in(type_of(&asked.column)?).map_err(Error::msg)?;
    }
    Ok(())
}

/// What a query needs on any table.
pub fn form(query: &Query, page_size: &Option<usize>) -> Result<()> {
    let searches = query.texts().count() + query.nearest.iter().count() + query.hybrid.iter().count();
    ensure!(searches <= 1, "a query has one search; `boolean` and `hybrid` join several");
    query.texts().try_for_each(|it| text(&it))?;
    query.hybrid.iter().try_for_each(|it| terms(&it.text_match))?;
    let mut nearest = query.nearest.iter().chain(query.hybrid.iter().map(|it| &it.nearest));
    ensure!(nearest.all(|it| it.k > 0), "`nearest` needs a `k` of at least 1");

    let is_cut = query.limit.or(query.offset).is_some();
    ensure!(!query.count || !(is_cut || query.is_ranked()), "`count` goes with `where` alone");
    let is_modest = [query.offset, *page_size].into_iter().flatten().all(|rows| u32::try_from(rows).is_ok());
    ensure!(is_modest, "`offset` and `page_size` are below 2^32");
    ensure!(*page_size != Some(0), "`page_size` must be at least 1");
    ensure!(page_size.is_none() || !(is_cut || query.count), "pages have no `limit`, `offset` or `count`");
    let is_one_search = query.is_ranked() && query.hybrid.is_none();
    let is_whole = query.nearest.is_some() || !(is_cut || page_size.is_some());
    ensure!(
        !query.postfilter || (is_one_search && is_whole),
        "`postfilter` goes with `nearest`, or with a full-text query that has no limit"
    );
    ensure!(
        !query.fast_search || (is_one_search && query.filter.is_none() && !query.scan),
        "`fast_search` goes with one search, and with no `where` or `scan`"
    );
    let is_plain = !query.is_ranked() && query.filter.is_some() && query.fragments.is_none();
    match query.route {
        Some(Route::Sql) => ensure!(is_plain, "this route takes `where` alone"),
        Some(Route::Expression) => {
            ensure!(is_plain || query.nearest.is_some(), "this route takes `where` or `nearest`")
        }
        _ => {}
    }
    Ok(())
}

fn text(whole: &TextQuery) -> Result<()> {
    let parts = whole.parts();
    ensure!(parts.len() <= MAX_CLAUSES, "a query may have at most {MAX_CLAUSES} clauses");
    ensure!(!parts[1..].iter().any(|it| matches!(it, TextQuery::CombinedFields(_))), "`combined_fields` stands alone");
    for part in parts {
        match part {
            TextQuery::Match(asked) => terms(asked)?,
            TextQuery::Boolean(it) => {
                ensure!(it.must.len() + it.should.len() > 0, "`boolean` needs `must` or `should`")
            }
            TextQuery::MultiMatch(it) | TextQuery::CombinedFields(it) => {
                ensure!((1..=MAX_CLAUSES).contains(&it.columns.len()), "from 1 to {MAX_CLAUSES} `columns` are needed");
                ensure!(
                    it.boosts.iter().all(|boosts| boosts.len() == it.columns.len()),
                    "each column needs one of `boosts`"
                );
            }
            _ => {}
        }
    }
    Ok(())
}

fn terms(asked: &TextMatch) -> Result<()> {
    ensure!(asked.fuzziness <= MAX_FUZZINESS, "`fuzziness` is at most {MAX_FUZZINESS}");
    ensure!(asked.fuzziness == 0 || !asked.auto_fuzziness, "give `fuzziness` or `auto_fuzziness`, not both");
    ensure!(asked.max_expansions != Some(0), "`max_expansions` must be at least 1");
    Ok(())
}

pub fn expectation(query: &Query, expect: &QueryExpectation) -> Result<()> {
    let is_scored = expect.same_scores || expect.scores.is_some();
    ensure!(query.is_ranked() || !is_scored, "only a search gives scores");
    ensure!(query.is_ranked() || !(expect.in_order || expect.consistent), "only the rows of a search have an order");
    ensure!(expect.scores.iter().all(|scores| scores.len() == expect.rows.len()), "each row needs one score");
    let is_compared = is_scored || expect.same_as.is_some();
    ensure!(!query.is_approximate() || !is_compared, "an approximate search has no sure rows or scores");
    let is_ordered = expect.scores.is_some() || expect.in_order;
    ensure!(query.combined_fields.is_none() || !is_ordered, "SEA-13 leaves the scores of `combined_fields` open");
    let has_own_answer = is_ordered || !expect.rows.is_empty() || !expect.or.is_empty();
    ensure!(
        expect.same_as.is_none() || !has_own_answer,
        "`same_as` stands in place of `rows`, `scores` and `in_order`"
    );
    let is_cut = query.limit.is_some() && query.is_ranked() && query.nearest.is_none();
    ensure!(
        expect.same_as.is_none() || (query.offset.is_none() && (!is_cut || expect.consistent)),
        "`same_as` does not say which rows a cut keeps, so give no `offset`, and with `limit` add `consistent`"
    );
    let is_count = |row: &Row| matches!(row.as_slice(), [cell] if cell.is_u64());
    let is_one_number = expect.rows.len() <= 1 && expect.rows.iter().all(is_count);
    ensure!(!query.count || is_one_number, "a count is one row of one number");
    Ok(())
}

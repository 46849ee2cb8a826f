//! Queries, and the indexes that their plans name.

use std::collections::BTreeSet;

use conformance_spec::model::{Answer, Query};
use lance::{
    Dataset,
    dataset::scanner::Scanner,
    deps::arrow_array::{Float32Array, RecordBatch, cast::AsArray, types::Float32Type},
    index::DatasetIndexExt,
};
use lance_index::scalar::{FullTextSearchQuery, inverted::query::MatchQuery};

use crate::{
    cells,
    fault::{Fault, Result},
};

pub async fn run(dataset: &Dataset, query: &Query, explain: bool) -> Result<Answer> {
    let scanner = scanner(dataset, query)?;
    let found = scanner.try_into_batch().await?;
    let indexes_used =
        if explain { Some(indexes_in(&scanner.explain_plan(false).await?, dataset).await?) } else { None };
    let scores = score_column(query).and_then(|column| scores(&found, column));
    Ok(Answer { rows: cells::to_rows(&found, &query.select)?, scores, indexes_used })
}

fn scanner(dataset: &Dataset, query: &Query) -> Result<Scanner> {
    let mut scanner = dataset.scan();
    scanner.use_scalar_index(!query.scan).prefilter(score_column(query).is_some());
    if let Some(filter) = &query.filter {
        scanner.filter(filter)?;
    }
    if let Some(text_match) = &query.text_match {
        let terms = MatchQuery::new(text_match.text.clone()).with_column(Some(text_match.column.clone()));
        scanner.full_text_search(FullTextSearchQuery::new_query(terms.into()))?;
    }
    if let Some(nearest) = &query.nearest {
        let vector = Float32Array::from(nearest.vector.clone());
        scanner.nearest(&nearest.column, &vector, nearest.k)?.use_index(!query.scan);
    }
    scanner.limit(query.limit.map(i64::try_from).transpose().map_err(Fault::adapter)?, None)?;
    let mut seen = BTreeSet::new();
    let columns = query.select.iter().map(String::as_str).chain(score_column(query));
    scanner.project(&columns.filter(|&column| seen.insert(column)).collect::<Vec<_>>())?;
    Ok(scanner)
}

fn score_column(query: &Query) -> Option<&'static str> {
    query.nearest.as_ref().map(|_| "_distance").or(query.text_match.as_ref().map(|_| "_score"))
}

/// `None` if a score is no JSON number.
fn scores(found: &RecordBatch, column: &str) -> Option<Vec<f32>> {
    let scores = found.column_by_name(column)?.as_primitive_opt::<Float32Type>()?;
    scores.iter().map(|score| score.filter(|score| score.is_finite())).collect()
}

async fn indexes_in(plan: &str, dataset: &Dataset) -> Result<Vec<String>> {
    let lookups = plan.lines().filter(|line| line.contains("ScalarIndexQuery") || line.contains("MaterializeIndex"));
    let named = lookups.flat_map(|line| words_after(line, "]@")).chain(words_after(plan, "ANNSubIndex: name="));
    let mut names: BTreeSet<String> = named.map(str::to_owned).collect();

    // The plan names only the column of a full-text search. One that reads no index is a `FlatMatchQuery`.
    let searches = plan.lines().filter(|line| line.trim_start().starts_with("MatchQuery:"));
    for column in searches.flat_map(|line| words_after(line, "column=")) {
        let field = dataset.schema().field(column).map(|field| field.id);
        for segment in dataset.load_indices().await?.iter() {
            let inverted = segment
                .index_details
                .as_ref()
                .is_some_and(|details| details.type_url.to_lowercase().contains("inverted"));
            if inverted && segment.fields == field.as_slice() {
                names.insert(segment.name.clone());
            }
        }
    }
    Ok(names.into_iter().collect())
}

fn words_after<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    let ends_word = |c: char| c.is_whitespace() || "(),".contains(c);
    text.split(marker).skip(1).filter_map(move |rest| rest.split(ends_word).next())
}

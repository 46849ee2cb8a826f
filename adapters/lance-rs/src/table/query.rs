//! Queries, and the indexes that their plans name.

use std::collections::BTreeSet;

use conformance_spec::model::{Answer, Query};
use lance::{
    Dataset,
    dataset::scanner::Scanner,
    deps::arrow_array::{RecordBatch, cast::AsArray, types::Float32Type},
    index::DatasetIndexExt,
};
use lance_index::scalar::FullTextSearchQuery;

use super::{duplicates, options::Unread, text, vector};
use crate::{
    cells,
    fault::{Fault, Result},
};

pub async fn run(dataset: &Dataset, query: &Query, explain: bool) -> Result<Answer> {
    if let Some(asked) = &query.duplicates {
        return duplicates::find(dataset, asked, &query.select).await;
    }
    let scanner = scanner(dataset, query).await?;
    let (rows, scores) = if query.count {
        (vec![vec![scanner.count_rows().await?.into()]], None)
    } else {
        let found = scanner.try_into_batch().await?;
        (cells::to_rows(&found, &query.select)?, score_column(query).and_then(|column| scores(&found, column)))
    };
    let indexes_used =
        if explain { Some(indexes_in(&scanner.explain_plan(false).await?, dataset).await?) } else { None };
    Ok(Answer { rows, scores, indexes_used })
}

async fn scanner(dataset: &Dataset, query: &Query) -> Result<Scanner> {
    let mut scanner = dataset.scan();
    scanner.use_scalar_index(!query.scan).prefilter(query.is_ranked() && !query.postfilter);
    if let Some(filter) = &query.filter {
        scanner.filter(filter)?;
    }
    if let Some(search) = query.texts().next() {
        scanner.full_text_search(FullTextSearchQuery::new_query(text::query(&search)?))?;
    }
    if let Some(ids) = &query.fragments {
        let is_named = |id: u64| ids.iter().any(|&named| u64::from(named) == id);
        scanner.with_fragments(dataset.fragments().iter().filter(|it| is_named(it.id)).cloned().collect());
    }
    if let Some(nearest) = &query.nearest {
        vector::search(&mut scanner, dataset, nearest, !query.scan).await?;
    }
    if query.fast_search {
        scanner.fast_search();
    }
    let mut options = Unread::of(&query.options);
    options.apply("batch_size", |it| _ = scanner.batch_size(it))?;
    options.apply("scan_in_order", |it| _ = scanner.scan_in_order(it))?;
    options.apply("use_stats", |it| _ = scanner.use_stats(it))?;
    options.finish()?;
    let signed = |rows: Option<usize>| rows.map(i64::try_from).transpose().map_err(Fault::adapter);
    scanner.limit(signed(query.limit)?, signed(query.offset)?)?;
    if query.count {
        scanner.project::<&str>(&[])?.with_row_id();
    } else {
        let mut seen = BTreeSet::new();
        let columns = query.select.iter().map(String::as_str).chain(score_column(query));
        scanner.project(&columns.filter(|&column| seen.insert(column)).collect::<Vec<_>>())?;
    }
    Ok(scanner)
}

fn score_column(query: &Query) -> Option<&'static str> {
    query.nearest.as_ref().map(|_| "_distance").or(query.searches_text().then_some("_score"))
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

    for column in plan.lines().flat_map(searched_columns) {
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

/// A plan names only the columns of a full-text search. A node that reads no index begins with `Flat`.
fn searched_columns(line: &str) -> Vec<&str> {
    let Some((node, rest)) = line.trim_start().split_once(": ") else { return Vec::new() };
    let between = |start, end| rest.split(start).skip(1).filter_map(move |it| it.split(end).next());
    match node {
        "MatchQuery" | "PhraseQuery" => between("column=", ',').take(1).collect(),
        "CombinedFieldsQuery" => between("columns=[", ']').take(1).flat_map(|it| it.split(", ")).collect(),
        _ if node.ends_with("CompoundFtsScorer") => between("column: Some(\"", '"').collect(),
        _ => Vec::new(),
    }
}

fn words_after<'a>(text: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    let ends_word = |c: char| c.is_whitespace() || "(),".contains(c);
    text.split(marker).skip(1).filter_map(move |rest| rest.split(ends_word).next())
}

//! Full-text queries, and the settings of full-text indexes.

use conformance_spec::model::{CreateIndex, Operator, TextMatch, TextQuery};
use lance_index::scalar::{
    InvertedIndexParams,
    inverted::query::{
        self as theirs, BooleanQuery, BoostQuery, CombinedFieldsQuery, FtsQuery, MatchQuery, MultiMatchQuery,
        PhraseQuery,
    },
};
use serde_json::json;

use super::{index::inverted_params, options::Unread};
use crate::fault::{Fault, Result};

/// Those that Lance's parameters name as pylance does.
const SETTINGS: &str = "
    analyzer base_tokenizer language custom_stop_words prefix_only split_identifiers split_on_numerics preserve_original
    min_ngram_length max_ngram_length index_operators block_size format_version memory_limit num_workers
    document_granularity
";

pub fn params(index: &CreateIndex) -> Result<InvertedIndexParams> {
    if index.tokenizer.is_empty() && index.options.is_empty() {
        return Ok(inverted_params(index.analyzer).with_position(index.positions));
    }
    let mut given = Unread::of(&index.tokenizer.clone().into_iter().chain(index.options.clone()).collect());
    let mut settings = json!(index.analyzer).as_object().cloned().unwrap_or_default();
    settings.insert("with_position".to_owned(), index.positions.into());
    for name in SETTINGS.split_whitespace() {
        given.apply(name, |value| _ = settings.insert(name.to_owned(), value))?;
    }
    given.finish()?;
    serde_json::from_value(settings.into()).map_err(Fault::adapter)
}

pub fn query(text: &TextQuery) -> Result<FtsQuery> {
    let each = |clauses: &[TextQuery]| clauses.iter().map(query).collect::<Result<_>>();
    Ok(match text {
        TextQuery::Match(asked) => terms(asked).into(),
        TextQuery::Phrase(it) => {
            PhraseQuery::new(it.text.clone()).with_column(Some(it.column.clone())).with_slop(it.slop).into()
        }
        TextQuery::Boolean(it) => {
            BooleanQuery { must: each(&it.must)?, should: each(&it.should)?, must_not: each(&it.must_not)? }.into()
        }
        TextQuery::Boost(it) => BoostQuery::new(query(&it.positive)?, query(&it.negative)?, it.negative_boost).into(),
        TextQuery::MultiMatch(it) => {
            MultiMatchQuery { match_queries: it.by_column().iter().map(terms).collect() }.into()
        }
        TextQuery::CombinedFields(it) => {
            let boosts = it.boosts.clone().unwrap_or_else(|| vec![1.0; it.columns.len()]);
            let combined =
                CombinedFieldsQuery::try_new(it.text.clone(), it.columns.clone())?.try_with_boosts(boosts)?;
            combined.with_operator(operator(it.operator)).into()
        }
        _ => return Err(Fault::unsupported("the adapter has no such full-text query")),
    })
}

fn terms(asked: &TextMatch) -> MatchQuery {
    let mut search = MatchQuery::new(asked.text.clone()).with_column(Some(asked.column.clone()));
    (search.operator, search.fuzziness) =
        (operator(asked.operator), (!asked.auto_fuzziness).then_some(asked.fuzziness.into()));
    search.boost = asked.boost.unwrap_or(search.boost);
    search.prefix_length = asked.prefix_length.unwrap_or(search.prefix_length);
    search.max_expansions = asked.max_expansions.map_or(search.max_expansions, |most| most as usize);
    search
}

fn operator(operator: Option<Operator>) -> theirs::Operator {
    if operator == Some(Operator::And) { theirs::Operator::And } else { theirs::Operator::Or }
}

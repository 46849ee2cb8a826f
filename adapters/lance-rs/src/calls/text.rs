//! Lance's full-text tokenizer and scorer.

use conformance_spec::model::{Analyzer, TermCounts};
use lance_index::scalar::inverted::{MemBM25Scorer, Scorer};
use serde_json::{Value, json};

use crate::{
    fault::{Fault, Result},
    table::index::inverted_params,
};

pub fn analyze(text: &str, analyzer: Option<Analyzer>) -> Result<Value> {
    if analyzer.is_none() {
        return Err(Fault::unsupported("the tokenizer of a search with no index is private"));
    }
    let mut tokenizer = inverted_params(analyzer).build()?;
    let (mut stream, mut tokens) = (tokenizer.token_stream_for_doc(text), Vec::new());
    while stream.advance() {
        tokens.push(stream.token().text.clone());
    }
    Ok(json!({ "tokens": tokens }))
}

/// The scorer gives the two weights of each term. Summing their products is left to its callers.
pub fn bm25(rows: u64, total_length: u64, length: u32, terms: &[TermCounts]) -> Result<Value> {
    const TERM: &str = "term";
    let count = |count: u64| usize::try_from(count).map_err(Fault::adapter);
    let mut score = 0.0;
    for term in terms {
        let scorer = MemBM25Scorer::new(total_length, count(rows)?, [(TERM.to_owned(), count(term.df)?)].into());
        score += scorer.query_weight(TERM) * scorer.doc_weight(term.tf, length);
    }
    Ok(json!({ "score": score }))
}

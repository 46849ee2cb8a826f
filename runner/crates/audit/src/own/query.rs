//! One of the user's queries.

use std::path::Path;

use conformance_spec::{
    model::{Nearest, Query, TextQuery},
    wording::clip,
};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::table::Column;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnQuery {
    pub line: usize,
    /// A table's name, or the end of its path. With none, it is for each table that has its columns.
    pub table: Option<String>,
    pub query: Query,
    pub page_size: Option<usize>,
}

impl OwnQuery {
    pub fn is_for(&self, table: &str) -> bool {
        let bare = |path: &str| {
            let path = path.trim_end_matches('/').trim_start_matches("./");
            path.strip_suffix(".lance").unwrap_or(path).to_owned()
        };
        self.table.as_ref().is_none_or(|name| Path::new(&bare(table)).ends_with(bare(name)))
    }

    pub(crate) fn digest(&self) -> String {
        let text = serde_json::json!([self.query, self.page_size]).to_string();
        format!("{:016x}", XxHash64::oneshot(0, text.as_bytes()))
    }

    /// In a few words.
    pub(crate) fn shown(&self) -> String {
        let words = |text: TextQuery| {
            let of_part = |part: &TextQuery| match part {
                TextQuery::Match(it) => Some(it.text.clone()),
                TextQuery::Phrase(it) => Some(it.text.clone()),
                TextQuery::MultiMatch(it) | TextQuery::CombinedFields(it) => Some(it.text.clone()),
                _ => None,
            };
            clip(&Vec::from_iter(text.parts().into_iter().filter_map(of_part)).join(", "), 80)
        };
        let filter = self.query.filter.as_ref().map(|sql| clip(sql, 160));
        let search = match (self.text().map(words), self.nearest()) {
            (Some(words), Some(_)) => format!("the hybrid search for \"{words}\""),
            (Some(words), None) => format!("the search for \"{words}\""),
            (None, Some(nearest)) => format!("the vector search of `{}`", nearest.column),
            (None, None) => return filter.map_or("the scan".to_owned(), |sql| format!("the filter {sql}")),
        };
        search + &filter.map_or(String::new(), |sql| format!(" where {sql}"))
    }

    pub(crate) fn text(&self) -> Option<TextQuery> {
        let of_hybrid = self.query.hybrid.as_ref().map(|it| TextQuery::Match(it.text_match.clone()));
        self.query.texts().next().or(of_hybrid)
    }

    pub(crate) fn nearest(&self) -> Option<&Nearest> {
        self.query.nearest.as_ref().or(self.query.hybrid.as_ref().map(|it| &it.nearest))
    }

    /// The columns of its search.
    pub(crate) fn searched(&self) -> Vec<String> {
        self.query.text_columns().into_iter().chain(self.nearest().map(|it| it.column.clone())).collect()
    }

    /// Whether it may read this column. A filter does if it has the name as a word.
    pub(crate) fn reads(&self, column: &Column) -> bool {
        let (name, filter) =
            (column.field.name.to_lowercase(), self.query.filter.as_deref().unwrap_or_default().to_lowercase());
        let is_in_word = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
        let stands_alone = |(at, _): (usize, &str)| {
            !is_in_word(filter[..at].chars().next_back()) && !is_in_word(filter[at + name.len()..].chars().next())
        };
        self.searched().contains(&column.name()) || filter.match_indices(&name).any(stands_alone)
    }
}

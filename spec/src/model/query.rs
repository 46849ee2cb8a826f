//! Queries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Boolean, Boost, Cells, ColumnType, Element, MultiMatch, Options, Phrase, TextMatch, TextQuery, operation::operation,
};
use crate::{is_default, named::named_enum};

operation! {
    /// Reads rows. `where` is applied before a search, and `offset` and `limit` after it.
    Query {
        /// A filter in Lance's SQL.
        #[serde(rename = "where")]
        pub filter: Option<String>,
        #[serde(rename = "match")]
        pub text_match: Option<TextMatch>,
        pub nearest: Option<Nearest>,
        /// Absent: every row that matches.
        pub limit: Option<usize>,
        #[serde(default = "id_column")]
        pub select: Vec<String>,
        /// Ignore scalar and vector indexes. Full text still needs its index for the analyzer.
        pub scan: bool,
        pub phrase: Option<Phrase>,
        /// So many rows are skipped.
        pub offset: Option<usize>,
        /// Answer with one row of one cell: the number of rows.
        pub count: bool,
        pub boolean: Option<Boolean>,
        pub boost: Option<Box<Boost>>,
        /// A row needs the terms within one column, and has the score of its best.
        pub multi_match: Option<MultiMatch>,
        /// The columns count as one text.
        pub combined_fields: Option<MultiMatch>,
        /// pylance has none.
        pub hybrid: Option<Box<Hybrid>>,
        /// Apply `where` to the `k` nearest rows, or to all that a text matches.
        pub postfilter: bool,
        /// Only the rows of these fragments.
        pub fragments: Option<Vec<u32>>,
        /// Leave out the rows that the search's index does not cover.
        pub fast_search: bool,
        pub route: Option<Route>,
        /// Of the scanner, under the engine's names. None may change an exact answer.
        #[serde(default, skip_serializing_if = "is_default")]
        pub options: Options,
        pub duplicates: Option<Duplicates>,
    }
}

/// The pairs of rows whose vectors are `within` this distance, by the metric of the column's index (SEA-21). The answer has
/// both rows of each pair. It needs an index of one segment that covers all rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Duplicates {
    pub column: String,
    pub within: f32,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            filter: None,
            text_match: None,
            nearest: None,
            limit: None,
            select: id_column(),
            scan: false,
            phrase: None,
            offset: None,
            count: false,
            boolean: None,
            boost: None,
            multi_match: None,
            combined_fields: None,
            hybrid: None,
            postfilter: false,
            fragments: None,
            fast_search: false,
            route: None,
            options: Options::new(),
            duplicates: None,
            handle: None,
        }
    }
}

impl Query {
    /// Each full-text query that it has. A well-formed one has at most one.
    pub fn texts(&self) -> impl Iterator<Item = TextQuery> + use<> {
        let given = [
            self.text_match.clone().map(TextQuery::Match),
            self.phrase.clone().map(TextQuery::Phrase),
            self.boolean.clone().map(TextQuery::Boolean),
            self.boost.clone().map(TextQuery::Boost),
            self.multi_match.clone().map(TextQuery::MultiMatch),
            self.combined_fields.clone().map(TextQuery::CombinedFields),
        ];
        given.into_iter().flatten()
    }

    /// Makes this its one full-text query.
    pub fn set_text(&mut self, text: Option<TextQuery>) {
        (self.text_match, self.phrase, self.boolean, self.boost, self.multi_match, self.combined_fields) =
            Default::default();
        match text {
            Some(TextQuery::Match(it)) => self.text_match = Some(it),
            Some(TextQuery::Phrase(it)) => self.phrase = Some(it),
            Some(TextQuery::Boolean(it)) => self.boolean = Some(it),
            Some(TextQuery::Boost(it)) => self.boost = Some(it),
            Some(TextQuery::MultiMatch(it)) => self.multi_match = Some(it),
            Some(TextQuery::CombinedFields(it)) => self.combined_fields = Some(it),
            None => {}
        }
    }

    /// The columns whose text it searches, also in a hybrid search.
    pub fn text_columns(&self) -> Vec<String> {
        let of_texts = self.texts().flat_map(|text| Vec::from_iter(text.columns().into_iter().cloned()));
        of_texts.chain(self.hybrid.iter().map(|it| it.text_match.column.clone())).collect()
    }

    pub fn searches_text(&self) -> bool {
        self.texts().next().is_some() || self.hybrid.is_some()
    }

    pub fn is_approximate(&self) -> bool {
        self.nearest.as_ref().is_some_and(|nearest| nearest.approximate)
    }

    /// Whether its rows have scores or distances.
    pub fn is_ranked(&self) -> bool {
        self.searches_text() || self.nearest.is_some()
    }
}

/// The `k` rows nearest to `vector`. Unless the search is approximate, every partition is probed and every candidate's
/// distance is worked out from its vector.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Nearest {
    pub column: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub vector: Vec<f32>,
    /// In place of `vector`, in 64 bits: one for a column of `float64`, or several for a list of vectors (SEA-19).
    #[serde(default, skip_serializing_if = "is_default")]
    pub vectors: Vec<Vec<f64>>,
    pub k: usize,
    /// Absent: that of the column's index, and with none or under `scan`, `l2`. Vectors of `uint8` take none.
    pub metric: Option<Metric>,
    /// Only rows whose distance is at least the first bound, and below the second. Null is no bound.
    pub range: Option<[Option<f32>; 2]>,
    /// Search as the engine does by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approximate: bool,
    /// Such as `nprobes`. They stand over those that make a search exhaustive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: Options,
}

impl Nearest {
    pub fn new(column: &str, vector: Vec<f32>, k: usize) -> Self {
        Self { column: column.to_owned(), vector, k, ..Self::default() }
    }

    /// What a column of this type holds, or why the search does not fit it.
    #[doc(hidden)]
    pub fn shape_in(&self, column_type: &ColumnType) -> Result<VectorShape, &'static str> {
        let (cells, is_list) = match column_type.cells() {
            Cells::List(item) => (item.cells(), true),
            cells => (cells, false),
        };
        let (Cells::Vector(dimension, element), targets) = (cells, self.targets()) else {
            return Err("`nearest` needs a column of vectors");
        };
        let flaws = [
            (!self.vector.is_empty() && !self.vectors.is_empty(), "give `vector` or `vectors`, not both"),
            (targets.iter().any(|it| it.len() != dimension), "`nearest` needs a vector of its column's length"),
            (targets.len() > 1 && !is_list, "only a list of vectors is searched with several"),
            (element == Element::Float64 && self.vectors.is_empty(), "`vector` has 32 bits, so give `vectors`"),
            (
                targets.concat().iter().any(|&it| !element.holds(it)),
                "the vector has an element that its column cannot hold",
            ),
            (element == Element::UInt8 && self.metric.is_some(), "vectors of `uint8` take no `metric`"),
        ];
        flaws.into_iter().find(|flaw| flaw.0).map_or(Ok(VectorShape { element, is_list }), |flaw| Err(flaw.1))
    }

    /// `vectors`, or `vector` as the only one.
    pub fn targets(&self) -> Vec<Vec<f64>> {
        let single = || vec![self.vector.iter().copied().map(f64::from).collect()];
        if self.vectors.is_empty() { single() } else { self.vectors.clone() }
    }
}

#[doc(hidden)]
pub struct VectorShape {
    pub element: Element,
    /// A cell has any number of vectors.
    pub is_list: bool,
}

/// The best `k` rows of a text and those of a vector, ranked by their places in both (SEA-17). LanceDB has no `k` of its
/// own, and takes `offset` plus `limit` for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Hybrid {
    #[serde(rename = "match")]
    pub text_match: TextMatch,
    pub nearest: Nearest,
}

impl Hybrid {
    pub fn new(text_match: TextMatch, nearest: Nearest) -> Self {
        Self { text_match, nearest }
    }
}

named_enum! {
    /// Another way into the engine than the adapter's usual one (QRY-12): a whole SQL statement, the filter or the vector
    /// in Arrow's own form, or the blocking client where there is also an asynchronous one.
    #[non_exhaustive]
    Route {
        Sql = "sql",
        Expression = "expression",
        Blocking = "blocking",
    }
}

named_enum! {
    /// How far two vectors are apart (SEA-8).
    Metric {
        L2 = "l2",
        Cosine = "cosine",
        Dot = "dot",
    }
}

fn id_column() -> Vec<String> {
    vec!["id".to_owned()]
}

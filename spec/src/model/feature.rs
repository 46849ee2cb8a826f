//! What a request can ask beyond protocol 1. An adapter that ignored it would half do the request, and might pass.

use super::{
    Append, Compact, Create, CreateIndex, Delete, DropIndex, MergeInsert, Nearest, Optimize, Query, Request,
    RewriteColumns, Route, TextMatch, TextQuery, Update,
};
use crate::named::named_enum;

named_enum! {
    /// A field or a type that an adapter must list in its handshake before it is sent. A new step is listed in `ops`.
    #[non_exhaustive]
    #[derive(strum::EnumMessage)]
    Feature {
        /// The field `handle` on writes and queries. It needs the op `open` too.
        Handles = "handle",
        /// A promise: a request with no `handle` relies only on the table's files, and changes none in place but manifests.
        /// Cases that begin alike then start from a copy of one table, which no `create` has named. A helper may also write
        /// while you hold handles, with no `close`. After a query with no handle it waits for your next write or `open`, so
        /// drop what such queries keep then.
        TableCopies = "table.copy",
        /// `storage_options` beside `table`, which is then a URI: Lance's settings for the object store.
        StorageOptions = "table.options",
        /// Lists other than `list<utf8>`.
        ListColumns = "column.list",
        /// All integers but `int64`.
        IntegerColumns = "column.integers",
        Float32Columns = "column.float32",
        DecimalColumns = "column.decimal",
        LargeUtf8Columns = "column.large_utf8",
        DictionaryColumns = "column.dictionary",
        BinaryColumns = "column.binary",
        DateColumns = "column.date32",
        TimestampColumns = "column.timestamp",
        /// `point` and `box`.
        ShapeColumns = "column.shapes",
        StructColumns = "column.struct",
        AppendColumns = "append.columns",
        MergeDelete = "merge_insert.delete",
        Positions = "index.positions",
        Partitions = "index.partitions",
        IndexMetric = "index.metric",
        IvfPq = "index.ivf_pq",
        IvfSq = "index.ivf_sq",
        IvfRq = "index.ivf_rq",
        IvfHnswSq = "index.ivf_hnsw_sq",
        Rtree = "index.rtree",
        /// `max_rows_per_segment` and `max_rows_per_task`.
        RowLimits = "optimize.row_limits",
        Retrain = "optimize.retrain",
        Repack = "compact.repack",
        CompactionSize = "compact.rows_per_fragment",
        Exclude = "compact.exclude",
        BinaryCopy = "compact.binary_copy",
        Offset = "query.offset",
        Count = "query.count",
        Phrase = "query.phrase",
        Operator = "match.operator",
        Fuzziness = "match.fuzziness",
        NearestMetric = "nearest.metric",
        Range = "nearest.range",
        Approximate = "nearest.approximate",
        Utf8ViewColumns = "column.utf8_view",
        NullColumns = "column.null",
        /// `vector<N,ELEMENT>`. Vectors of `uint8` are compared by the metric `hamming`.
        VectorElements = "column.vector_elements",
        PrimaryKey = "create.primary_key",
        MemWal = "create.mem_wal",
        KeepHandles = "recreate.keep_handles",
        Prewarm = "open.prewarm",
        SourceTypes = "merge_insert.source_types",
        IvfHnswFlat = "index.ivf_hnsw_flat",
        IvfHnswPq = "index.ivf_hnsw_pq",
        Tokenizer = "index.tokenizer",
        Merged = "index.merged",
        /// The field `options`. Reply `unsupported` to a key that the engine lacks.
        Options = "options",
        Boolean = "query.boolean",
        Boost = "query.boost",
        MultiMatch = "query.multi_match",
        CombinedFields = "query.combined_fields",
        Hybrid = "query.hybrid",
        Postfilter = "query.postfilter",
        Fragments = "query.fragments",
        FastSearch = "query.fast_search",
        Duplicates = "query.duplicates",
        /// `auto_fuzziness`, `prefix_length` and `max_expansions`.
        FuzzySettings = "match.fuzzy_settings",
        MatchBoost = "match.boost",
        Slop = "phrase.slop",
        Vectors = "nearest.vectors",
        SqlRoute = "route.sql",
        ExpressionRoute = "route.expression",
        BlockingRoute = "route.blocking",
    }
}

impl Feature {
    /// What stands before the name of a proposed type or field, among an adapter's features.
    pub const PROPOSAL: &str = "proposal.";
}

/// The features whose condition holds.
fn needed<const N: usize>(conditions: [(bool, Feature); N]) -> Vec<Feature> {
    conditions.into_iter().filter_map(|(holds, feature)| holds.then_some(feature)).collect()
}

impl Request {
    /// What the request needs beyond protocol 1.
    pub fn features(&self) -> Vec<Feature> {
        let mut features = self.features_of_fields();
        features.extend(self.handle().map(|_| Feature::Handles));
        features
    }

    fn features_of_fields(&self) -> Vec<Feature> {
        // No pattern of a request in protocol 1 has `..`, so a new field does not compile until it is decided here.
        match self {
            Self::Create(create) | Self::Overwrite(create) | Self::Recreate(create) => {
                let Create {
                    columns,
                    rows: _,
                    stable_row_ids: _,
                    rows_per_fragment: _,
                    stamping: _,
                    file_version: _,
                    primary_key,
                    mem_wal,
                    keep_handles,
                    handle: _,
                } = create;
                let mut features = needed([
                    (!primary_key.is_empty(), Feature::PrimaryKey),
                    (*mem_wal, Feature::MemWal),
                    (*keep_handles, Feature::KeepHandles),
                ]);
                features.splice(..0, columns.iter().flat_map(|column| column.column_type.features()));
                features
            }
            Self::Open(open) => needed([(!open.prewarm.is_empty(), Feature::Prewarm)]),
            Self::AddColumn(add) => add.column_type.features(),
            Self::CastColumn(cast) => cast.column_type.features(),
            Self::Append(Append { columns, rows: _, handle: _ }) => {
                needed([(columns.is_some(), Feature::AppendColumns)])
            }
            Self::MergeInsert(MergeInsert {
                delete,
                source_types,
                options,
                on: _,
                columns: _,
                rows: _,
                insert: _,
                in_place: _,
                handle: _,
            }) => needed([
                (delete.is_some(), Feature::MergeDelete),
                (!source_types.is_empty(), Feature::SourceTypes),
                (!options.is_empty(), Feature::Options),
            ]),
            Self::CreateIndex(create) => of_build(create),
            Self::Optimize(Optimize {
                max_rows_per_segment,
                max_rows_per_task,
                retrain,
                options,
                mode: _,
                handle: _,
            }) => needed([
                (max_rows_per_segment.or(*max_rows_per_task).is_some(), Feature::RowLimits),
                (*retrain, Feature::Retrain),
                (!options.is_empty(), Feature::Options),
            ]),
            Self::Compact(Compact {
                repack,
                rows_per_fragment,
                exclude,
                binary_copy,
                options,
                defer_remap: _,
                handle: _,
            }) => needed([
                (*repack, Feature::Repack),
                (rows_per_fragment.is_some(), Feature::CompactionSize),
                (!exclude.is_empty(), Feature::Exclude),
                (*binary_copy, Feature::BinaryCopy),
                (!options.is_empty(), Feature::Options),
            ]),
            Self::Query { query, explain: _ } | Self::QueryVersion { query, .. } => of_query(query),
            Self::Delete(Delete { route, filter: _, handle: _ }) => Vec::from_iter(route.map(of_route)),
            Self::Hello { protocol: _ }
            | Self::Update(Update { set: _, filter: _, handle: _ })
            | Self::RewriteColumns(RewriteColumns { columns: _, rows: _, handle: _ })
            | Self::DropIndex(DropIndex { name: _, handle: _ })
            | Self::Describe { handle: _ }
            | Self::DescribeLayout {}
            | Self::SetMetadata { uuid: _, version: _, details: _ }
            | Self::Close {}
            | Self::Call { call: _ } => Vec::new(),
            // An adapter that lists a later request in `ops` knows its fields.
            _ => Vec::new(),
        }
    }
}

fn of_build(create: &CreateIndex) -> Vec<Feature> {
    let CreateIndex {
        index_type,
        target,
        positions,
        partitions,
        metric,
        tokenizer,
        merged,
        options,
        name: _,
        column: _,
        train: _,
        path: _,
        data_type: _,
        page_rows: _,
        analyzer: _,
        fragments: _,
        proposed: _,
        handle: _,
    } = create;
    let mut features = needed([
        (*positions, Feature::Positions),
        (partitions.is_some(), Feature::Partitions),
        (metric.is_some(), Feature::IndexMetric),
        (!tokenizer.is_empty(), Feature::Tokenizer),
        (*merged, Feature::Merged),
        (!options.is_empty(), Feature::Options),
    ]);
    features.extend(target.iter().chain([index_type]).filter_map(|index_type| index_type.feature()));
    features
}

fn of_query(query: &Query) -> Vec<Feature> {
    let Query {
        nearest,
        offset,
        count,
        hybrid,
        postfilter,
        fragments,
        fast_search,
        duplicates,
        route,
        options,
        text_match: _,
        phrase: _,
        boolean: _,
        boost: _,
        multi_match: _,
        combined_fields: _,
        filter: _,
        limit: _,
        select: _,
        scan: _,
        handle: _,
    } = query;
    let mut features = Vec::new();
    query.texts().for_each(|text| features.extend(text.parts().into_iter().flat_map(of_text)));
    features.extend(needed([
        (offset.is_some(), Feature::Offset),
        (*count, Feature::Count),
        (hybrid.is_some(), Feature::Hybrid),
        (*postfilter, Feature::Postfilter),
        (fragments.is_some(), Feature::Fragments),
        (*fast_search, Feature::FastSearch),
        (duplicates.is_some(), Feature::Duplicates),
        (!options.is_empty(), Feature::Options),
    ]));
    features.extend(route.map(of_route));
    features.extend(nearest.iter().flat_map(of_nearest));
    features.extend(hybrid.iter().flat_map(|it| [of_match(&it.text_match), of_nearest(&it.nearest)].concat()));
    features
}

/// Without what the queries inside it need.
fn of_text(text: &TextQuery) -> Vec<Feature> {
    match text {
        TextQuery::Match(text_match) => of_match(text_match),
        TextQuery::Phrase(phrase) => needed([(true, Feature::Phrase), (phrase.slop > 0, Feature::Slop)]),
        TextQuery::Boolean(_) => vec![Feature::Boolean],
        TextQuery::Boost(_) => vec![Feature::Boost],
        TextQuery::MultiMatch(_) => vec![Feature::MultiMatch],
        TextQuery::CombinedFields(_) => vec![Feature::CombinedFields],
    }
}

fn of_match(text_match: &TextMatch) -> Vec<Feature> {
    let TextMatch { operator, fuzziness, auto_fuzziness, prefix_length, max_expansions, boost, column: _, text: _ } =
        text_match;
    needed([
        (operator.is_some(), Feature::Operator),
        (*fuzziness > 0, Feature::Fuzziness),
        (*auto_fuzziness || prefix_length.or(*max_expansions).is_some(), Feature::FuzzySettings),
        (boost.is_some(), Feature::MatchBoost),
    ])
}

fn of_nearest(nearest: &Nearest) -> Vec<Feature> {
    let Nearest { metric, range, approximate, vectors, options, column: _, vector: _, k: _ } = nearest;
    needed([
        (metric.is_some(), Feature::NearestMetric),
        (range.is_some(), Feature::Range),
        (*approximate, Feature::Approximate),
        (!vectors.is_empty(), Feature::Vectors),
        (!options.is_empty(), Feature::Options),
    ])
}

fn of_route(route: Route) -> Feature {
    match route {
        Route::Sql => Feature::SqlRoute,
        Route::Expression => Feature::ExpressionRoute,
        Route::Blocking => Feature::BlockingRoute,
    }
}

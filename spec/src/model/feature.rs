//! What a request can ask beyond protocol 1. An adapter that ignored it would half do the request, and might pass.

use super::{
    Append, Compact, Create, CreateIndex, Delete, DropIndex, MergeInsert, Nearest, Optimize, Query, Request,
    RewriteColumns, TextMatch, Update,
};
use crate::named::named_enum;

named_enum! {
    /// A field or a type that an adapter must list in its handshake before it is sent. A new step is listed in `ops`.
    ///
    /// `table.copy` is a promise: a request with no `handle` relies on nothing but the table's files, so that the runner
    /// may start a case from a copy of another's table.
    #[non_exhaustive]
    Feature {
        Handles = "handle",
        TableCopies = "table.copy",
        StorageOptions = "table.options",
        ListColumns = "column.list",
        IntegerColumns = "column.integers",
        Float32Columns = "column.float32",
        DecimalColumns = "column.decimal",
        LargeUtf8Columns = "column.large_utf8",
        DictionaryColumns = "column.dictionary",
        BinaryColumns = "column.binary",
        DateColumns = "column.date32",
        TimestampColumns = "column.timestamp",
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
                    handle: _,
                } = create;
                columns.iter().flat_map(|column| column.column_type.features()).collect()
            }
            Self::AddColumn(add) => add.column_type.features(),
            Self::CastColumn(cast) => cast.column_type.features(),
            Self::Append(Append { columns, rows: _, handle: _ }) => {
                needed([(columns.is_some(), Feature::AppendColumns)])
            }
            Self::MergeInsert(MergeInsert {
                delete,
                on: _,
                columns: _,
                rows: _,
                insert: _,
                in_place: _,
                handle: _,
            }) => needed([(delete.is_some(), Feature::MergeDelete)]),
            Self::CreateIndex(create) => of_build(create),
            Self::Optimize(Optimize { max_rows_per_segment, max_rows_per_task, retrain, mode: _, handle: _ }) => {
                needed([
                    (max_rows_per_segment.or(*max_rows_per_task).is_some(), Feature::RowLimits),
                    (*retrain, Feature::Retrain),
                ])
            }
            Self::Compact(Compact { repack, rows_per_fragment, exclude, binary_copy, defer_remap: _, handle: _ }) => {
                needed([
                    (*repack, Feature::Repack),
                    (rows_per_fragment.is_some(), Feature::CompactionSize),
                    (!exclude.is_empty(), Feature::Exclude),
                    (*binary_copy, Feature::BinaryCopy),
                ])
            }
            Self::Query { query, explain: _ } | Self::QueryVersion { query, .. } => of_query(query),
            Self::Hello { protocol: _ }
            | Self::Delete(Delete { filter: _, handle: _ })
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
    ]);
    features.extend(target.iter().chain([index_type]).filter_map(|index_type| index_type.feature()));
    features
}

fn of_query(query: &Query) -> Vec<Feature> {
    let Query { text_match, nearest, phrase, offset, count, filter: _, limit: _, select: _, scan: _, handle: _ } =
        query;
    let mut features =
        needed([(phrase.is_some(), Feature::Phrase), (offset.is_some(), Feature::Offset), (*count, Feature::Count)]);
    if let Some(TextMatch { operator, fuzziness, column: _, text: _ }) = text_match {
        features.extend(needed([(operator.is_some(), Feature::Operator), (*fuzziness > 0, Feature::Fuzziness)]));
    }
    if let Some(Nearest { metric, range, approximate, column: _, vector: _, k: _ }) = nearest {
        features.extend(needed([
            (metric.is_some(), Feature::NearestMetric),
            (range.is_some(), Feature::Range),
            (*approximate, Feature::Approximate),
        ]));
    }
    features
}

//! What a request can ask beyond protocol 1. An adapter that ignored it would half do the request, and might pass.

use super::{Compact, Create, CreateIndex, MergeInsert, Nearest, Optimize, Query, Request, TextMatch};
use crate::named::named_enum;

named_enum! {
    /// A field or a type that an adapter must list in its handshake before it is sent. A new step is listed in `ops`.
    #[non_exhaustive]
    Feature {
        ListColumns = "column.list",
    }
}

impl Request {
    /// What the request needs beyond protocol 1.
    pub fn features(&self) -> Vec<Feature> {
        // No pattern has `..`, so a new field does not compile until its feature is decided here.
        match self {
            Self::Create(Create {
                columns,
                rows: _,
                stable_row_ids: _,
                rows_per_fragment: _,
                stamping: _,
                file_version: _,
            }) => columns.iter().flat_map(|column| column.column_type.features()).collect(),
            Self::CreateIndex(CreateIndex {
                index_type,
                target,
                name: _,
                column: _,
                train: _,
                path: _,
                data_type: _,
                page_rows: _,
                analyzer: _,
                fragments: _,
            }) => target.iter().chain([index_type]).filter_map(|index_type| index_type.feature()).collect(),
            Self::Query {
                query:
                    Query {
                        text_match: None | Some(TextMatch { column: _, text: _ }),
                        nearest: None | Some(Nearest { column: _, vector: _, k: _ }),
                        filter: _,
                        limit: _,
                        select: _,
                        scan: _,
                    },
                explain: _,
            }
            | Self::MergeInsert(MergeInsert { on: _, columns: _, rows: _, insert: _, in_place: _ })
            | Self::Optimize(Optimize { mode: _ })
            | Self::Compact(Compact { defer_remap: _ })
            | Self::Hello { protocol: _ }
            | Self::Append(_)
            | Self::Delete(_)
            | Self::Update(_)
            | Self::RewriteColumns(_)
            | Self::DropIndex(_)
            | Self::Describe {}
            | Self::SetMetadata { uuid: _, version: _, details: _ }
            | Self::Close {}
            | Self::Call { call: _ } => Vec::new(),
        }
    }
}

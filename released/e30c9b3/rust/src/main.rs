//! An adapter as a user wrote it. No match has a wildcard, so a new variant or field stops it from compiling.

use conformance_spec::{
    Implementation,
    function::Call,
    protocol::{Failure, Hello, Request, Storage},
};
use reference_impl::Reference;
use serde_json::Value;

/// Spelled out, because a user's adapter does not learn the requests that a later release adds.
const OPS: &str = "create append delete update merge_insert rewrite_columns create_index drop_index optimize compact \
                   query describe set_metadata close call";

struct Adapter(Reference);

impl Implementation for Adapter {
    fn hello(&self) -> Hello {
        Hello {
            protocol: 1,
            name: "released".to_owned(),
            version: "e30c9b3".to_owned(),
            storage: Storage::Private,
            ops: OPS.split(' ').map(str::to_owned).collect(),
        }
    }

    fn handle(&mut self, table: &str, request: Request) -> Result<Value, Failure> {
        match &request {
            Request::Hello { protocol: _ } => Err(Failure::Error("`serve` must answer the handshake".to_owned())),
            Request::Create(_)
            | Request::Append(_)
            | Request::Delete(_)
            | Request::Update(_)
            | Request::MergeInsert(_)
            | Request::RewriteColumns(_)
            | Request::CreateIndex(_)
            | Request::DropIndex(_)
            | Request::Optimize(_)
            | Request::Compact(_)
            | Request::Query { query: _, explain: _ }
            | Request::Describe {}
            | Request::SetMetadata { uuid: _, version: _, details: _ }
            | Request::Close {} => self.0.handle(table, request),
            Request::Call { call } => match call {
                Call::DecodeDetails { details: _ }
                | Call::EncodeDetails { path: _, target: _, target_data_type: _ }
                | Call::DetailsToJson { details: _ }
                | Call::DecodeSegment { bytes: _ }
                | Call::TrainDetails { path: _, target: _, data_type: _, documents: _ }
                | Call::RewriteDetails { details: _, new_target: _, trained_on: _, documents: _ }
                | Call::RebuildParams { details: _ }
                | Call::RecoverType { details: _, trained_on: _, documents: _ }
                | Call::Stamp { scheme: _, operation: _, wrapper_version: _, target_version: _, previous_version: _ }
                | Call::Gate { scheme: _, operation: _, details: _, index_version: _, ceilings: _ }
                | Call::Ceiling { scheme: _, details: _ }
                | Call::Mask { live_rows: _, segments: _, k: _ }
                | Call::MergeSegments { live_rows: _, segments: _ }
                | Call::Overlap { coverages: _ }
                | Call::CoverageAfterRewrite { coverage: _, column: _, rewritten_columns: _, fragments: _ }
                | Call::DeltaIsExact { older_built_at: _, inserted_at: _ }
                | Call::Analyze { text: _, analyzer: _ }
                | Call::Bm25 { rows: _, total_length: _, length: _, terms: _ } => self.0.handle(table, request),
            },
        }
    }
}

fn main() -> std::io::Result<()> {
    conformance_spec::serve(&mut Adapter(Reference::default()))
}

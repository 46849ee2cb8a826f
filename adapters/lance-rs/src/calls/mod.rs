//! Function calls, as far as the public API of the crates reaches.

mod conflict;
mod derived;
mod gate;
mod messages;
mod registry;
mod scratch;
mod text;
mod written;

use conformance_spec::model::Call;
use serde_json::Value;

use self::scratch::Scratch;
use crate::fault::{Fault, Result};

/// How Lance refuses to index a path whose values have several types.
const MIXED_TYPES: &str = "but batch row";

#[deny(clippy::wildcard_enum_match_arm)]
pub async fn answer(folder: &str, call: Call) -> Result<Value> {
    let scratch = &Scratch::new(folder);
    match call {
        Call::DecodeDetails { details } => messages::decode_details(scratch, &details.into()).await,
        Call::EncodeDetails { path, target, target_data_type } => {
            messages::encode_details(path, target.into(), target_data_type)
        }
        Call::DetailsToJson { details } => messages::details_to_json(&details.into()),
        Call::DecodeSegment { bytes } => messages::decode_segment(&bytes),
        Call::TrainDetails { path, target, data_type, documents } => {
            written::train_details(scratch, &path, &target.into(), data_type, &documents).await
        }
        Call::RewriteDetails { details, new_target, trained_on, documents } => {
            written::rewrite_details(scratch, &details.into(), &new_target.into(), trained_on, &documents).await
        }
        Call::RebuildParams { details } => derived::rebuild_params(scratch, &details.into()).await,
        Call::RecoverType { details, trained_on, documents } => {
            derived::recover_type(scratch, &details.into(), trained_on, &documents).await
        }
        // Lance offers no choice of scheme.
        Call::Ceiling { details, scheme: _ } => gate::ceiling(scratch, &details.into()).await,
        Call::Conflict { late, between, stable_row_ids } => {
            conflict::conflict(scratch, &late, &between, stable_row_ids).await
        }
        Call::Analyze { text, analyzer } => text::analyze(&text, analyzer),
        Call::Bm25 { rows, total_length, length, terms } => text::bm25(rows, total_length, length, &terms),
        Call::Stamp { .. } | Call::Gate { .. } => Err(Fault::unsupported("Lance's versions and ceilings are fixed")),
        Call::Mask { .. }
        | Call::MergeSegments { .. }
        | Call::Overlap { .. }
        | Call::CoverageAfterRewrite { .. }
        | Call::DeltaIsExact { .. } => Err(Fault::unsupported("Lance decides ownership only inside table operations")),
        Call::DecodeReuse { .. }
        | Call::TranslateAddresses { .. }
        | Call::PlaceReuse { .. }
        | Call::TrimReuse { .. }
        | Call::ReuseFlags { .. }
        | Call::ReadIndexSection { .. }
        | Call::LocateSegment { .. }
        | Call::KeyColumns { .. }
        | Call::BtreePages { .. }
        | Call::TrigramTokens { .. }
        | Call::BuildBloom { .. }
        | Call::ProbeBloom { .. }
        | Call::SizeBloom { .. }
        | Call::DecodeTextSettings { .. }
        | Call::DecodeVectorSettings { .. }
        | Call::DecodePartitions { .. } => Err(Fault::unsupported("the adapter has no call about storage")),
        _ => Err(Fault::unsupported("the adapter has no such call")),
    }
}

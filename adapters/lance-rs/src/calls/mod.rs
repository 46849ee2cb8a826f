//! Function calls, as far as the public API of the crates reaches.
//!
//! | Call | What Lance is asked |
//! |---|---|
//! | `decode_details` | The registry names the type, the plugin's `details_as_json` accepts or refuses, and Lance's message type gives the fields. |
//! | `encode_details`, `decode_segment` | Lance's message types, and its conversion to `IndexMetadata`. |
//! | `details_to_json` | `details_as_json`. Scalar indexes only. |
//! | `train_details` | `create_index` on a table of the documents. |
//! | `rewrite_details` | `remap` and `update` of a real target that is loaded under the details. If Lance offers both, they must agree. |
//! | `rebuild_params` | `derive_index_params` of such an index. Its files have the settings that the details name. A data type counts only if it stays the same over files of two types. |
//! | `recover_type` | `derive_index_params`. If that names no type, the type of a JSON btree built over the documents. |
//! | `ceiling` | The highest version at which `load_indices` lists a committed segment. |
//! | `conflict` | `TransactionRebase::check_txn`, on two transactions over a real table. Two builds have different names, and are of btrees. |
//! | `analyze` | The tokenizer of `InvertedIndexParams`. |
//! | `bm25` | `MemBM25Scorer` gives the two weights of each term, and the adapter sums their products. |
//!
//! These calls are `unsupported`, so the verdict is at best incomplete:
//!
//! - `stamp` and `gate`, because Lance's versions and ceilings cannot be set;
//! - the ownership calls, and `analyze` with the bare tokenizer, which are private;
//! - the calls about storage, such as `decode_reuse` and `build_bloom`;
//! - `conflict` with a commit that writes the fragment reuse index, or a late one that is neither a build nor a rewrite,
//!   because the check does not tell a rebase from no conflict;
//! - `recover_type` by inference over arrays, objects or mixed types, where Lance builds no index to ask;
//! - `train_details` and `rewrite_details` when the real target writes other details than the call names, or cannot be
//!   rewritten.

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

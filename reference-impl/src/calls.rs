//! Function cases: each call is handed to the rule that decides it.

use conformance_spec::{
    Any, DataType, Scheme,
    function::{Call, Documents, LiveRow, ReadOperation, SegmentEntries},
    messages::table::IndexMetadata,
};
use prost::Message;
use roaring::RoaringBitmap;
use serde_json::{Value, json};

use crate::{
    Result, analyzer,
    details::{self, Details, JsonDetails},
    ownership::{self, Hit, Place},
    refused,
    rulebook::Rulebook,
    version,
};

pub(crate) fn answer(rules: &Rulebook, call: Call) -> Result<Value> {
    let infer = |path: &str, documents: &Documents| (rules.infer)(path, &mut documents.iter().flatten().cloned());
    Ok(match call {
        Call::DecodeDetails { details } => fields_of(&(rules.decode)(&details)?),
        Call::EncodeDetails { path, target, target_data_type } => {
            json!({ "details": details::encode_json(&path, target, target_data_type, None) })
        }
        Call::DetailsToJson { details } => details::to_json(&(rules.decode)(&details)?),
        Call::DecodeSegment { bytes } => decode_segment(&bytes)?,
        Call::TrainDetails { path, target, data_type, documents } => {
            let chosen = details::fresh_type(data_type, &|| infer(&path, &documents))?;
            json!({ "details": details::encode_json(&path, target, details::number_of(chosen), None) })
        }
        Call::RewriteDetails { details, new_target, trained_on, documents: _ } => {
            let (old, answer) = wrapper(rules, &details, trained_on)?;
            let recorded = (rules.type_after_rewrite)(old.target_data_type, answer);
            json!({ "details": details::encode_json(&old.path, new_target, recorded, None) })
        }
        Call::RebuildParams { details } => json!(details::rebuild_params(&(rules.decode)(&details)?)?),
        Call::RecoverType { details, trained_on, documents } => {
            let (json, answer) = wrapper(rules, &details, trained_on)?;
            json!({ "type": (rules.recover)(json.target_data_type, answer, &|| infer(&json.path, &documents))?.0 })
        }
        Call::Stamp { scheme, wrapper_version, target_version, operation: _, previous_version: _ } => {
            let stamp = (rules.stamp)(scheme, wrapper_version, target_version);
            json!({ "index_version": stamp.index_version, "target_version": stamp.target_version })
        }
        Call::Gate { scheme, operation, details, index_version, ceilings } => {
            let admitted = (rules.gate)(scheme.unwrap_or(Scheme::MaxStamp), &details, index_version, &ceilings).is_ok();
            json!({ "action": match (operation, admitted) {
                (ReadOperation::Load, true) => "use",
                (ReadOperation::Load, false) => "skip",
                (_, true) => "rewrite",
                (_, false) => "keep",
            }})
        }
        Call::Ceiling { scheme, details } => {
            let (scheme, ceilings) = (scheme.unwrap_or(Scheme::MaxStamp), version::own_ceilings());
            let highest = ceilings.values().copied().max().unwrap_or_default();
            let ceiling =
                (0..=highest).rfind(|&version| (rules.gate)(scheme, &details, Some(version), &ceilings).is_ok());
            json!({ "ceiling": ceiling.ok_or_else(|| refused("no version of these details is readable"))? })
        }
        Call::Mask { live_rows, segments, k } => {
            let best = (rules.top_k)(hits(rules, &live_rows, &segments), k.unwrap_or(usize::MAX));
            let mut rows: Vec<u64> = best.iter().map(|hit| hit.row).collect();
            rows.sort_unstable();
            json!({ "rows": rows, "scan": listed(&(rules.uncovered)(&fragments(&live_rows), &coverages(&segments))) })
        }
        Call::MergeSegments { live_rows, segments } => {
            let owned = hits(rules, &live_rows, &segments).into_iter().filter(|hit| hit.owned);
            let mut entries: Vec<(u64, i64)> = owned.map(|hit| (hit.row, hit.distance as i64)).collect();
            entries.sort_unstable();
            let all = fragments(&live_rows);
            json!({ "coverage": listed(&(&all - ownership::uncovered(&all, &coverages(&segments)))), "entries": entries })
        }
        Call::Overlap { coverages } => {
            let coverages: Vec<RoaringBitmap> = coverages.iter().map(RoaringBitmap::from_iter).collect();
            json!({ "fragments": listed(&(rules.overlap)(&coverages)) })
        }
        Call::CoverageAfterRewrite { coverage, column, rewritten_columns, fragments } => {
            let (coverage, fragments) = (coverage.iter().collect(), fragments.iter().collect());
            json!({ "coverage": listed(&(rules.coverage_after_rewrite)(&coverage, &column, &rewritten_columns, &fragments)) })
        }
        Call::DeltaIsExact { older_built_at, inserted_at } => {
            json!({ "exact": ownership::delta_is_exact(&older_built_at, &inserted_at) })
        }
        Call::Analyze { text, analyzer } => json!({ "tokens": analyzer::analyze(&text, analyzer) }),
        Call::Bm25 { rows, total_length, length, terms } => {
            json!({ "score": analyzer::bm25(rows, total_length, length, &terms) })
        }
    })
}

fn fields_of(details: &Details) -> Value {
    let mut fields = match details {
        Details::Json(json) => json!({
            "path": json.path,
            "target": fields_of(&json.target),
            "target_data_type": json.target_data_type,
            "target_version": json.target_version,
        }),
        bare => details::to_json(bare),
    };
    fields["type"] = details.index_type().map_or("unknown", |known| known.name()).into();
    fields
}

fn decode_segment(bytes: &[u8]) -> Result<Value> {
    let segment = IndexMetadata::decode(bytes).map_err(refused)?;
    let uuid = segment.uuid.filter(|uuid| uuid.uuid.len() == 16).ok_or_else(|| refused("the uuid has not 16 bytes"))?;
    Ok(json!({
        "uuid": hex::encode(uuid.uuid),
        "name": segment.name,
        "fields": segment.fields,
        "dataset_version": segment.dataset_version,
        "coverage": details::decode_coverage(&segment.fragment_bitmap)?.as_ref().map(listed),
        "details": segment.index_details.map(Any::from),
        "index_version": segment.index_version,
    }))
}

/// JSON details, and what their target answers when its files hold `trained_on`.
fn wrapper(rules: &Rulebook, details: &Any, trained_on: Option<DataType>) -> Result<(JsonDetails, Option<DataType>)> {
    let Details::Json(json) = (rules.decode)(details)? else { return Err(refused("these are no JSON details")) };
    let answer = trained_on.filter(|_| json.target.index_type().is_some_and(rules.target_answers));
    Ok((json, answer))
}

fn hits(rules: &Rulebook, live_rows: &[LiveRow], segments: &[SegmentEntries]) -> Vec<Hit> {
    let coverages = coverages(segments);
    let hit = |segment: usize, row: u64, value: i64| {
        let place =
            live_rows.iter().find(|live| live.row == row).map(|live| Place { fragment: live.fragment, deleted: false });
        Hit { row, distance: value as f64, owned: place.is_some_and(|place| (rules.owns)(&coverages, segment, place)) }
    };
    let numbered = segments.iter().enumerate();
    numbered
        .flat_map(|(number, segment)| segment.entries.iter().map(move |&(row, value)| hit(number, row, value)))
        .collect()
}

fn coverages(segments: &[SegmentEntries]) -> Vec<RoaringBitmap> {
    segments.iter().map(|segment| segment.coverage.iter().collect()).collect()
}

fn fragments(live_rows: &[LiveRow]) -> RoaringBitmap {
    live_rows.iter().map(|row| row.fragment).collect()
}

fn listed(fragments: &RoaringBitmap) -> Vec<u32> {
    fragments.iter().collect()
}

//! How an engine reads a planted `IndexMetadata`: a commit carries it over, encoded again.

use conformance_spec::{
    model::{Any, ColumnType, Failure},
    wire::table::IndexMetadata,
};
use engines::RequestError;
use prost::Message;
use roaring::RoaringBitmap;
use serde_json::{Value, json};
use table_files::patch;

use super::{
    Showings, Shown,
    bench::{Bench, set_up, type_of},
};

const COMMIT: &str = "a commit beside a planted segment";
/// Only a uuid, under a tag with a byte too many. No encoder writes that.
const PADDED: &[u8] = b"\x8a\x00\x12\x0a\x10a control's uuid";

/// A commit wants a key, a coverage and details, and fills in a version. These go ahead of the call's bytes, which override all
/// but the key.
fn stand_ins() -> IndexMetadata {
    let mut fragment_bitmap = Vec::new();
    // It writes to memory.
    let _ = RoaringBitmap::from([0, 777]).serialize_into(&mut fragment_bitmap);
    let details = Any { type_url: "/lance.conformance.StandInIndexDetails".to_owned(), value: Vec::new() };
    IndexMetadata {
        fields: vec![0],
        fragment_bitmap,
        index_details: Some(details.into()),
        index_version: Some(-777),
        ..IndexMetadata::default()
    }
}

pub(super) fn decode(bench: &mut Bench, bytes: &[u8]) -> Showings {
    let is_carried = !set_up(carry_over(bench, PADDED))?.is_empty();
    if !is_carried || bench.manifest()?.bytes.windows(PADDED.len()).any(|it| it == PADDED) {
        return Err(RequestError::unsupported("the engine does not decode and encode a segment when it commits"));
    }
    let shown = match carry_over(bench, bytes).map(|mut written| written.pop()) {
        Ok(Some(segment)) => Shown::Fields(fields(segment)),
        Ok(None) => {
            return Err(RequestError::unsupported("the commit dropped the segment, which fits no column or fragment"));
        }
        // The segment has no files, so an engine that knows its type may object even if it has read the bytes.
        Err(RequestError::Failed(Failure::Refused(_), _)) if names_files(bytes) => {
            return Err(RequestError::unsupported("the commit is refused, perhaps for the segment's missing files"));
        }
        Err(RequestError::Failed(Failure::Refused(_), _)) => Shown::SetAside(None),
        Err(error) => Shown::Raised(error),
    };
    Ok(vec![(COMMIT, shown)])
}

fn names_files(bytes: &[u8]) -> bool {
    IndexMetadata::decode(bytes).is_ok_and(|it| it.index_details.is_some_and(|it| type_of(&it.into()).is_some()))
}

fn carry_over(bench: &mut Bench, bytes: &[u8]) -> Result<Vec<IndexMetadata>, RequestError> {
    bench.create(ColumnType::Int64, [Value::Null, Value::Null])?;
    bench.patch(|file| patch::with_only_segment(file, &[&stand_ins().encode_to_vec(), bytes].concat()))?;
    // An append would claim a fragment id, which the coverage may name.
    bench.delete("id = 0")?;
    Ok(bench.manifest()?.segments)
}

/// Where a stand-in comes back, the call's bytes had no such field. What the engine makes of that is not seen.
fn fields(segment: IndexMetadata) -> Value {
    let mut fields = json!({
        "uuid": segment.uuid.map(|it| hex::encode(it.uuid)),
        "name": segment.name,
        "fields": segment.fields.get(1..),
        "dataset_version": segment.dataset_version,
    });
    if segment.index_version != stand_ins().index_version {
        fields["index_version"] = json!(segment.index_version);
    }
    if segment.fragment_bitmap != stand_ins().fragment_bitmap {
        fields["coverage"] =
            json!(RoaringBitmap::deserialize_from(&segment.fragment_bitmap[..]).ok().map(Vec::from_iter));
    }
    if segment.index_details != stand_ins().index_details {
        fields["details"] = json!(segment.index_details.map(Any::from));
    }
    fields
}

//! Which type an engine gives a planted JSON segment, and what it records when it rewrites one.

use conformance_spec::{
    model::{Any, DataType, DetailsType, Documents, Failure, SegmentState},
    wire::index::JsonIndexDetails,
};
use engines::RequestError;
use prost::Message;
use serde_json::json;

use super::{
    Showings, Shown,
    bench::{Bench, Fate, Kind, Upkeep, set_up, target_of, trainable, wrapper_of},
    details::with_target,
};

/// The index whose files hold `trained_on`, or hold no type.
fn kind_of(details: &Any, trained_on: Option<DataType>) -> Result<(JsonIndexDetails, Kind), RequestError> {
    let no_files = || RequestError::unsupported("no real files go with these details");
    let wrapper = wrapper_of(details).ok_or_else(no_files)?;
    let target = target_of(&wrapper).ok_or_else(no_files)?;
    let trained = match target.traits().typed_column {
        Some(_) => trained_on.ok_or_else(no_files)?,
        // A bloom filter takes no booleans.
        None => trainable(wrapper.target_data_type).filter(|&it| it != DataType::Boolean).unwrap_or(DataType::Int64),
    };
    Ok((wrapper, Kind::wrapped(target, trained)))
}

fn plant(bench: &mut Bench, kind: Kind, details: &Any, documents: &Documents) -> Result<(), RequestError> {
    let segment = bench.build(kind)?;
    bench.replace_rows(documents)?;
    bench.plant(&segment, segment.version, details)
}

pub(super) fn recover(
    bench: &mut Bench,
    details: &Any,
    trained_on: Option<DataType>,
    documents: &Documents,
) -> Showings {
    let (wrapper, kind) = kind_of(details, trained_on)?;
    let found = |data_type: DataType| Shown::Fields(json!({"type": data_type}));
    if kind.0.traits().typed_column.is_none() && wrapper.target_data_type == 0 {
        return Ok(Vec::from_iter(inferred(bench, details, documents)?.map(|it| (Upkeep::Delta.name(), found(it)))));
    }
    plant(bench, kind, details, documents)?;
    let has_written = match bench.keep_up(Upkeep::Delta) {
        Ok(Fate::Written(SegmentState { trained_type: Some(it), .. })) => {
            return Ok(vec![(Upkeep::Delta.name(), found(it))]);
        }
        Ok(fate) => matches!(fate, Fate::Written(_)),
        // The documents need not fit the type.
        Err(RequestError::Failed(Failure::Refused(_) | Failure::Unsupported(_), _)) => false,
        Err(error) => return Ok(vec![(Upkeep::Delta.name(), Shown::Raised(error))]),
    };
    bench.build_in_use(kind)?;
    plant(bench, kind, details, documents)?;
    let mut served = Vec::new();
    for data_type in (1..).map_while(trainable) {
        served.extend(set_up(bench.is_used(Kind(kind.0, Some(data_type))))?.then_some(data_type));
    }
    let shown = match served[..] {
        // It took the segment for some type, which nothing shows.
        [] if has_written => return Ok(vec![(Upkeep::Delta.name(), Shown::Fields(json!({})))]),
        [] => Shown::SetAside(None),
        [only] => found(only),
        _ => {
            return Err(RequestError::unsupported(
                "the segment serves several accessors, so they do not tell its type",
            ));
        }
    };
    Ok(vec![("the accessor that a planted segment serves", shown)])
}

/// Files that hold no type do not show what was inferred for them. Those of a bitmap stand in, if the engine infers for
/// a bitmap too: its delta then takes the type of the rows, and not that of the older files.
fn inferred(bench: &mut Bench, details: &Any, documents: &Documents) -> Result<Option<DataType>, RequestError> {
    let kind = Kind::wrapped(DetailsType::Bitmap, DataType::Float64);
    let mut type_of_delta = |path: &[u8], documents: &Documents| {
        let segment = bench.build(kind)?;
        let own = segment.details.as_ref().and_then(wrapper_of).unwrap_or_default();
        let target = JsonIndexDetails { target_details: own.target_details, ..JsonIndexDetails::default() };
        bench.replace_rows(documents)?;
        bench.plant(
            &segment,
            segment.version,
            &Any { value: [path, &target.encode_to_vec()].concat(), ..details.clone() },
        )?;
        Ok::<_, RequestError>(match set_up(bench.keep_up(Upkeep::Delta))? {
            Fate::Written(delta) => delta.trained_type,
            Fate::Kept | Fate::Dropped => None,
        })
    };
    let control = JsonIndexDetails { path: "v".to_owned(), ..JsonIndexDetails::default() };
    if type_of_delta(&control.encode_to_vec(), &vec![Some(r#"{"v": true}"#.to_owned())])? != Some(DataType::Boolean) {
        return Err(RequestError::unsupported("the engine infers no type for files that would show it"));
    }
    type_of_delta(&details.value, documents)
}

/// A remap and an update must both be right, where the engine does them.
pub(super) fn rewrite(
    bench: &mut Bench,
    details: &Any,
    new_target: &Any,
    trained_on: Option<DataType>,
    documents: &Documents,
) -> Showings {
    let ((planted, kind), mut showings) = (kind_of(details, trained_on)?, Vec::new());
    // An optimize may train anew on all rows. What it then records is no guess, and only the old type shows that it did not.
    let may_be_retrained = |upkeep, new: &SegmentState| {
        planted.target_data_type == 0 && upkeep != Upkeep::Compaction && new.trained_type != kind.1
    };
    for upkeep in [Upkeep::Compaction, Upkeep::Merge, Upkeep::Maintain] {
        if (upkeep == Upkeep::Maintain && !showings.is_empty()) || !bench.rewrites(kind, upkeep)? {
            continue;
        }
        plant(bench, kind, details, documents)?;
        match bench.keep_up(upkeep) {
            Ok(Fate::Written(segment)) if may_be_retrained(upkeep, &segment) => {}
            Ok(Fate::Written(segment)) => showings.push((upkeep.name(), with_target(&segment, new_target)?)),
            // DET-8 lets it leave the segment alone, and the documents need not fit the type.
            Ok(Fate::Kept | Fate::Dropped)
            | Err(RequestError::Failed(Failure::Refused(_) | Failure::Unsupported(_), _)) => {}
            Err(error) => showings.push((upkeep.name(), Shown::Raised(error))),
        }
    }
    Ok(showings)
}

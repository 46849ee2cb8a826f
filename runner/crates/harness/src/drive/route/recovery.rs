//! Which type an engine gives a planted JSON segment, and what it records when it rewrites one.

use conformance_spec::{
    model::{Any, DataType, DetailsType, Documents, Failure, SegmentState},
    wire::index::JsonIndexDetails,
};
use engines::RequestError;
use serde_json::json;

use super::{
    Showings, Shown,
    bench::{Bench, Fate, Kind, Upkeep, set_up, target_of, trainable, wrapper_of},
    details::{FRESH_BUILD, with_target},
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
        // Nothing shows what it infers for such files. A fresh build infers by the same rules (DET-7).
        let built = set_up(bench.train(&wrapper.path, Kind(DetailsType::Btree, None), documents))?;
        return Ok(Vec::from_iter(built.trained_type.map(|it| (FRESH_BUILD, found(it)))));
    }
    plant(bench, kind, details, documents)?;
    match bench.keep_up(Upkeep::Delta) {
        Ok(Fate::Written(SegmentState { trained_type: Some(it), .. })) => {
            return Ok(vec![(Upkeep::Delta.name(), found(it))]);
        }
        // The documents need not fit the type.
        Ok(_) | Err(RequestError::Failed(Failure::Refused(_) | Failure::Unsupported(_), _)) => {}
        Err(error) => return Ok(vec![(Upkeep::Delta.name(), Shown::Raised(error))]),
    }
    let segment = bench.build_in_use(kind)?;
    bench.replace_rows(documents)?;
    bench.plant(&segment, segment.version, details)?;
    let mut served = Vec::new();
    for data_type in (1..).map_while(trainable) {
        served.extend(set_up(bench.is_used(Kind(kind.0, Some(data_type))))?.then_some(data_type));
    }
    let shown = match served[..] {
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

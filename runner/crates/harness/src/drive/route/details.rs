//! How an engine reads details that were planted, and which it writes for a fresh build.

use conformance_spec::model::{Any, DataType, DetailsType, Documents, Failure, SegmentState, Step};
use engines::RequestError;
use serde_json::{Value, json};

use super::{
    Showings, Shown,
    bench::{Bench, Fate, Kind, Upkeep, build, set_up, target_of, trainable, type_of, wrapper_of},
};

pub(super) const FRESH_BUILD: &str = "a fresh build";
pub(super) const QUERY: &str = "a query on a planted segment";

const UTF8: u8 = 4;
const UNKNOWN_TYPE: u8 = 77;

pub(super) fn decode(bench: &mut Bench, details: &Any) -> Showings {
    match type_of(details) {
        Some(DetailsType::Json) => decode_wrapper(bench, details),
        named => decode_bare(bench, details, named),
    }
}

/// An engine that uses the files of one type has taken the details for that type. Their settings do not show.
fn decode_bare(bench: &mut Bench, details: &Any, named: Option<DetailsType>) -> Showings {
    // An unknown URL gets the files of the type that it could be mistaken for.
    let is_alike = |known: &DetailsType| {
        let message = known.traits().url.rsplit('.').next().unwrap_or_default();
        *known != DetailsType::Json && details.type_url.to_lowercase().contains(&message.to_lowercase())
    };
    let alike = named.or_else(|| DetailsType::ALL.iter().copied().find(is_alike));
    let kind = Kind(alike.unwrap_or(DetailsType::Btree), None);
    let upkeep = alike.is_none().then(|| bench.remap(kind)).transpose()?;
    let segment = bench.build_in_use(kind)?;
    bench.plant(&segment, segment.version, details)?;
    let taken = Shown::Fields(json!({"type": kind.0}));
    Ok(match (bench.is_used(kind), upkeep) {
        (Err(error), _) => vec![(QUERY, Shown::Raised(error))],
        (Ok(true), _) => vec![(QUERY, taken)],
        (Ok(false), None) => vec![(QUERY, Shown::SetAside(unknown()))],
        // Taken for some other type, it would serve no such query either, but upkeep would open its files.
        (Ok(false), Some(upkeep)) => vec![(
            upkeep.name(),
            match bench.prepare(kind, upkeep).and_then(|()| bench.keep_up(upkeep)) {
                Ok(Fate::Written(new)) if new.details.as_ref().and_then(type_of) == Some(kind.0) => taken,
                Ok(Fate::Written(_)) => Shown::SetAside(None),
                Ok(Fate::Kept | Fate::Dropped) => Shown::SetAside(unknown()),
                Err(RequestError::Failed(Failure::Refused(_), _)) => Shown::SetAside(None),
                Err(error) => Shown::Raised(error),
            },
        )],
    })
}

fn unknown() -> Option<Value> {
    Some(json!({"type": "unknown"}))
}

/// Upkeep encodes again what the engine has decoded.
fn decode_wrapper(bench: &mut Bench, details: &Any) -> Showings {
    let planted = wrapper_of(details).unwrap_or_default();
    let (target, recorded) = (target_of(&planted), trainable(planted.target_data_type));
    // Upkeep may fill in the files' type, which must not pass for one that was read.
    let other = if recorded == Some(DataType::Float64) { DataType::Int64 } else { DataType::Float64 };
    let kind = Kind::wrapped(target.unwrap_or(DetailsType::Btree), other);
    let is_known = recorded.is_some() || planted.target_data_type == 0;
    let wraps_a_wrapper =
        planted.target_details.clone().is_some_and(|it| type_of(&it.into()) == Some(DetailsType::Json));
    let (upkeep, shows_type) = echo(bench, kind, if is_known { UTF8 } else { UNKNOWN_TYPE })?;
    let shown = match after_upkeep(bench, kind, upkeep, |_| details.clone()) {
        Ok(Fate::Written(new)) => {
            let new = new.details.unwrap_or_default();
            let written = wrapper_of(&new).unwrap_or_default();
            let mut fields =
                json!({"type": type_of(&new), "path": written.path, "target": {"type": target_of(&written)}});
            if shows_type {
                let is_filled_in = trainable(written.target_data_type) == kind.1 && recorded != kind.1;
                fields["target_data_type"] = if is_filled_in { 0 } else { written.target_data_type }.into();
            }
            Shown::Fields(fields)
        }
        Ok(Fate::Kept | Fate::Dropped) => {
            let is_plain = target.is_some() && is_known;
            Shown::SetAside(unknown().filter(|_| is_plain && planted.target_index_version.unwrap_or(0) == 0))
        }
        // Upkeep fails over a wrapper inside a wrapper, even where the details were accepted.
        Err(RequestError::Failed(Failure::Refused(_), _)) if wraps_a_wrapper => {
            return Err(RequestError::unsupported(
                "the upkeep is refused, perhaps only after the details were accepted",
            ));
        }
        // The files are not those that these details describe, so an engine may object.
        Err(RequestError::Failed(Failure::Refused(_), _)) => Shown::SetAside(None),
        Err(error) => Shown::Raised(error),
    };
    Ok(vec![(upkeep.name(), shown)])
}

/// A row with no value gives the upkeep something to do, and fits any type.
fn after_upkeep(
    bench: &mut Bench,
    kind: Kind,
    upkeep: Upkeep,
    change: impl Fn(Any) -> Any,
) -> Result<Fate, RequestError> {
    let segment = bench.build(kind)?;
    set_up(bench.append(10, [Value::Null]))?;
    bench.plant(&segment, segment.version, &change(segment.details.clone().unwrap_or_default()))?;
    bench.keep_up(upkeep)
}

/// An upkeep that writes the path which it has read, and does not copy bytes. With it, whether this number in field 3
/// comes through.
fn echo(bench: &mut Bench, kind: Kind, number: u8) -> Result<(Upkeep, bool), RequestError> {
    if !bench.known.echoes.contains_key(&(kind, number)) {
        // The path `p` and the number, each under a tag with a byte too many.
        let (padded, mut echoes) = ([&b"\x8a\x00\x01p\x98\x00"[..], &[number]].concat(), Vec::new());
        for upkeep in [Upkeep::Delta, Upkeep::Merge, Upkeep::Compaction, Upkeep::Maintain] {
            match after_upkeep(bench, kind, upkeep, |own| Any { value: [&own.value[..], &padded].concat(), ..own }) {
                Ok(Fate::Written(SegmentState { details: Some(new), .. })) if !new.value.ends_with(&padded) => {
                    let written = wrapper_of(&new).filter(|it| it.path == "p");
                    echoes.extend(written.map(|it| (upkeep, it.target_data_type == i32::from(number))));
                }
                Ok(_) | Err(RequestError::Failed(..)) => {}
                Err(error) => return Err(error),
            }
        }
        bench.known.echoes.insert((kind, number), echoes.iter().find(|it| it.1).or(echoes.first()).copied());
    }
    let none = || RequestError::unsupported("no upkeep of the engine encodes such details again");
    bench.known.echoes[&(kind, number)].ok_or_else(none)
}

pub(super) fn train(
    bench: &mut Bench,
    path: &str,
    target: &Any,
    data_type: Option<DataType>,
    documents: &Documents,
) -> Showings {
    let shown = match bench.train(path, Kind(storage_of(target)?, data_type), documents) {
        Ok(segment) => with_target(&segment, target)?,
        Err(error @ RequestError::Failed(Failure::Refused(_), _)) => {
            // It must be the documents that are refused, and not the target.
            bench.build(Kind::wrapped(storage_of(target)?, data_type.unwrap_or(DataType::Int64)))?;
            let step = Step::CreateIndex(build(storage_of(target)?, Some(path), data_type)?);
            if bench.judge(&step, error.clone()).is_unsupported() {
                Shown::SetAside(None)
            } else {
                Shown::Raised(error)
            }
        }
        Err(error) => Shown::Raised(error),
    };
    Ok(vec![(FRESH_BUILD, shown)])
}

pub(super) fn encode(bench: &mut Bench, path: &str, target: &Any, number: i32) -> Showings {
    let data_type = trainable(number).ok_or_else(|| RequestError::unsupported("no build records this type"))?;
    let segment = set_up(bench.train(path, Kind(storage_of(target)?, Some(data_type)), &vec![None]))?;
    // That a build records no type is for DET-7 to show, and says nothing of how one is encoded.
    if segment.details.as_ref().and_then(wrapper_of).is_some_and(|it| it.target_data_type == 0) {
        return Err(RequestError::unsupported("no build records this type"));
    }
    Ok(vec![(FRESH_BUILD, with_target(&segment, target)?)])
}

fn storage_of(target: &Any) -> Result<DetailsType, RequestError> {
    let storage = type_of(target).filter(|&it| it != DetailsType::Json);
    storage.ok_or_else(|| RequestError::unsupported("no build has this target"))
}

/// The segment's details, if its real target wrote those that the call gives it.
pub(super) fn with_target(segment: &SegmentState, asked: &Any) -> Result<Shown, RequestError> {
    let written = segment.details.as_ref().and_then(wrapper_of).and_then(|it| it.target_details).map(Any::from);
    let is_another = |own: &Any| type_of(own) == type_of(asked) && own != asked;
    match written.filter(is_another) {
        Some(_) => Err(RequestError::unsupported("the real target writes other details than the call names")),
        None => Ok(Shown::Fields(json!({"details": segment.details}))),
    }
}

//! The gate and the stamp, at an engine's real versions.
//!
//! A case names ceilings of its own. Its versions are moved to where they stand in the same way to the real ceilings:
//! below, at or above each.

use std::collections::BTreeMap;

use conformance_spec::model::{
    Any, DataType, DetailsType, Failure, GateAction, Holds, ReadOperation, Scheme, SegmentState, WriteOperation,
};
use conformance_spec::wire::index::{JsonIndexDetails, JsonTargetDataType};
use engines::RequestError;
use prost::Message;
use serde_json::json;

use super::{
    Showings, Shown,
    bench::{Bench, Fate, Kind, Upkeep, never_rewritten, set_up, target_of, trainable, type_of, wrapper_of},
    details::{FRESH_BUILD, QUERY},
};

type Result<T> = std::result::Result<T, RequestError>;

/// How far above the version that it writes an engine's ceiling is looked for.
const HEADROOM: i32 = 8;

pub(super) fn pass(
    bench: &mut Bench,
    operation: ReadOperation,
    details: &Any,
    version: Option<i32>,
    ceilings: &BTreeMap<DetailsType, i32>,
) -> Showings {
    let kind = kind_of(details);
    let (version, details) = moved(bench, details, version, ceilings)?;
    let upkeep = match operation {
        ReadOperation::Load => None,
        ReadOperation::Optimize => Some(Upkeep::Merge),
        ReadOperation::Compact => Some(Upkeep::Compaction),
    };
    if let Some(upkeep) = upkeep {
        bench.rewrites(kind, upkeep)?.then_some(()).ok_or_else(never_rewritten)?;
    }
    let segment = if upkeep.is_none() { bench.build_in_use(kind)? } else { bench.build(kind)? };
    upkeep.map_or(Ok(()), |upkeep| bench.prepare(kind, upkeep))?;
    bench.plant(&segment, version, &details)?;
    let action = match upkeep {
        None => bench.is_used(kind).map(|is_used| json!(if is_used { GateAction::Use } else { GateAction::Skip })),
        Some(upkeep) => bench.keep_up(upkeep).map(|fate| match fate {
            Fate::Written(_) => json!(GateAction::Rewrite),
            Fate::Kept => json!(GateAction::Keep),
            Fate::Dropped => json!("drop"),
        }),
    };
    let shown = action.map_or_else(Shown::Raised, |action| Shown::Fields(json!({"action": action})));
    Ok(vec![(upkeep.map_or(QUERY, Upkeep::name), shown)])
}

/// The files for these details. Those of a btree stand in for any that nobody can build.
fn kind_of(details: &Any) -> Kind {
    let wrapper = wrapper_of(details).unwrap_or_default();
    match type_of(details) {
        Some(DetailsType::Json) => Kind::wrapped(
            target_of(&wrapper).unwrap_or(DetailsType::Btree),
            trainable(wrapper.target_data_type).unwrap_or(DataType::Int64),
        ),
        bare => Kind(bare.unwrap_or(DetailsType::Btree), None),
    }
}

/// The version and the details that ask the same of the real ceilings.
fn moved(
    bench: &mut Bench,
    details: &Any,
    version: Option<i32>,
    ceilings: &BTreeMap<DetailsType, i32>,
) -> Result<(Option<i32>, Any)> {
    let (wrapper, outer) = (wrapper_of(details).unwrap_or_default(), type_of(details));
    let mut pairs = Vec::new();
    for named in [target_of(&wrapper), outer].into_iter().flatten() {
        let unknown = || RequestError::unsupported("the case's reader does not know a type that the engine knows");
        pairs.push((*ceilings.get(&named).ok_or_else(unknown)?, real_ceiling(bench, named)?));
    }
    let no_room =
        || RequestError::unsupported("no version stands to the engine's ceilings as this one does to the case's");
    let version = match version {
        None => alike(0, &pairs).filter(|&it| it == 0).map(|_| None).ok_or_else(no_room)?,
        Some(version) => Some(alike(version, &pairs).ok_or_else(no_room)?),
    };
    // The last value of a field counts, so the bytes keep their form.
    let mut last = JsonIndexDetails::default();
    if let Some(field) = wrapper.target_index_version.and_then(|it| i32::try_from(it).ok()) {
        let moved = alike(field, &pairs[..pairs.len() - 1]).ok_or_else(no_room)?;
        last.target_index_version = (moved != field).then_some(moved.unsigned_abs());
    }
    Ok((version, servable(&Any { value: [details.value.clone(), last.encode_to_vec()].concat(), ..details.clone() })))
}

/// The gate does not ask the type, but no query uses a target of text unless that is recorded.
fn servable(details: &Any) -> Any {
    let (wrapper, mut last) = (wrapper_of(details).unwrap_or_default(), JsonIndexDetails::default());
    let is_of_text = target_of(&wrapper).is_some_and(|it| it.traits().holds != Holds::Scalars);
    if is_of_text && (wrapper.target_data_type == 0 || trainable(wrapper.target_data_type).is_some()) {
        last.target_data_type = JsonTargetDataType::Utf8.into();
    }
    Any { value: [details.value.clone(), last.encode_to_vec()].concat(), ..details.clone() }
}

/// A number of the same sign that compares with each real ceiling as `version` does with the case's.
fn alike(version: i32, ceilings: &[(i32, i32)]) -> Option<i32> {
    let near =
        ceilings.iter().flat_map(|&(own, real)| [version.saturating_sub(own).saturating_add(real), real - 1, real + 1]);
    let fits =
        |it: &i32| (*it < 0) == (version < 0) && ceilings.iter().all(|(own, real)| it.cmp(real) == version.cmp(own));
    [version].into_iter().chain(near).find(fits)
}

fn real_ceiling(bench: &mut Bench, of: DetailsType) -> Result<i32> {
    if of != DetailsType::Json {
        return highest_used(bench, Kind(of, None));
    }
    // Under max-stamping the target's ceiling counts too, so the lowest of several is the wrapper's own.
    let btree = highest_used(bench, Kind::wrapped(DetailsType::Btree, DataType::Int64))?;
    match highest_used(bench, Kind::wrapped(DetailsType::Bloomfilter, DataType::Int64)) {
        Err(error) if error.is_unsupported() => Ok(btree),
        other => Ok(other?.min(btree)),
    }
}

fn highest_used(bench: &mut Bench, kind: Kind) -> Result<i32> {
    if let Some(&known) = bench.known.ceilings.get(&(kind, bench.scheme)) {
        return Ok(known);
    }
    let ceiling = highest_used_with(bench, kind, None)?;
    Ok(*bench.known.ceilings.entry((kind, bench.scheme)).or_insert(ceiling))
}

/// The version before the first that the engine skips. If it skips none, the one that it writes.
fn highest_used_with(bench: &mut Bench, kind: Kind, details: Option<Any>) -> Result<i32> {
    let segment = bench.build_in_use(kind)?;
    if let Some(details) = &details {
        bench.plant(&segment, segment.version, details)?;
        let unused = || RequestError::unsupported("the engine uses no segment with these details");
        set_up(bench.is_used(kind))?.then_some(()).ok_or_else(unused)?;
    }
    let (mut ceiling, details) =
        (segment.version.unwrap_or(0), details.or(segment.details.clone()).unwrap_or_default());
    for version in ceiling.saturating_add(1)..=ceiling.saturating_add(HEADROOM) {
        bench.plant(&segment, Some(version), &details)?;
        match bench.is_used(kind) {
            Ok(false) => {
                ceiling = version - 1;
                break;
            }
            // It may have tried to read the files as those of that version.
            Ok(true) | Err(RequestError::Failed(Failure::Refused(_) | Failure::Panicked(_), _)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(ceiling)
}

pub(super) fn ceiling(bench: &mut Bench, details: &Any) -> Showings {
    let ceiling = highest_used_with(bench, kind_of(details), Some(servable(details)))?;
    Ok(vec![(
        "queries on a segment that is planted with ever higher versions",
        Shown::Fields(json!({"ceiling": ceiling})),
    )])
}

/// Only versions that the engine really writes can be asked for.
pub(super) fn stamp(
    bench: &mut Bench,
    operation: WriteOperation,
    [wrapper, target]: [i32; 2],
    previous: Option<i32>,
) -> Showings {
    let unreal = || RequestError::unsupported("the engine writes no such versions");
    if (operation, target, bench.scheme) == (WriteOperation::Train, 0, Some(Scheme::MaxStamp)) {
        return Err(RequestError::unsupported("only this very build shows the wrapper's own version"));
    }
    // Over a target of version 0, both schemes stamp the wrapper's own.
    let plain = storage_with(bench, 0)?.ok_or_else(unreal)?;
    if bench.build(Kind::wrapped(plain, DataType::Int64))?.version.unwrap_or(0) != wrapper {
        return Err(unreal());
    }
    let kind = Kind::wrapped(storage_with(bench, target)?.ok_or_else(unreal)?, DataType::Int64);
    let upkeep = match operation {
        WriteOperation::Train => return Ok(vec![(FRESH_BUILD, stamped(&bench.build(kind)?))]),
        WriteOperation::Remap => Upkeep::Compaction,
        WriteOperation::Update => Upkeep::Merge,
    };
    let segment = bench.build(kind)?;
    bench.prepare(kind, upkeep)?;
    bench.plant(&segment, previous.or(segment.version), &segment.details.clone().unwrap_or_default())?;
    Ok(match set_up(bench.keep_up(upkeep))? {
        Fate::Written(segment) => vec![(upkeep.name(), stamped(&segment))],
        Fate::Kept | Fate::Dropped => Vec::new(),
    })
}

/// A type that can be wrapped, and whose bare index gets this version.
fn storage_with(bench: &mut Bench, version: i32) -> Result<Option<DetailsType>> {
    for storage in [DetailsType::Btree, DetailsType::Zonemap, DetailsType::Fm] {
        match bench.build(Kind(storage, None)) {
            Ok(segment) if segment.version.unwrap_or(0) == version => return Ok(Some(storage)),
            Err(error) if !error.is_unsupported() => return Err(error),
            _ => {}
        }
    }
    Ok(None)
}

fn stamped(segment: &SegmentState) -> Shown {
    let field = segment.details.as_ref().and_then(wrapper_of).and_then(|it| it.target_index_version);
    Shown::Fields(json!({"index_version": segment.version.unwrap_or(0), "target_version": field}))
}

//! `spec/version.md`: the gate, and the two ways to record a target's version.

use std::collections::BTreeMap;

use conformance_spec::model::{Any, DetailsType, Scheme};

use super::details::{self, Details};

/// The highest version that a reader can read, for each type that it knows.
pub type Ceilings = BTreeMap<DetailsType, i32>;

/// The versions that a wrapped segment carries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub index_version: i32,
    /// Field 4 of the details.
    pub target_version: Option<u32>,
}

/// Why the gate skips a segment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skip {
    /// VER-1, VER-9 or VER-11.
    TooNew,
    /// VER-2.
    UnknownType,
    /// VER-3.
    UnknownTarget,
    /// VER-3.
    Malformed,
}

/// VER-8 and VER-10. Train, remap and update all stamp alike, from the files that they have just written.
pub fn stamp(scheme: Scheme, wrapper: i32, target: i32) -> Stamp {
    match scheme {
        Scheme::MaxStamp => Stamp { index_version: wrapper.max(target), target_version: None },
        Scheme::TargetVersion => Stamp { index_version: wrapper, target_version: target.try_into().ok() },
    }
}

/// VER-6: whether a stamp records a target of version `target`, under one scheme or the other.
pub fn records_target(stamp: Stamp, target: i32) -> bool {
    stamp.index_version >= target || stamp.target_version.map(i64::from) == Some(target.into())
}

/// VER-9 and VER-11: the highest `index_version` of a wrapped segment that a reader accepts.
pub fn wrapped_ceiling(scheme: Scheme, wrapper_ceiling: i32, target_ceiling: i32) -> i32 {
    match scheme {
        Scheme::MaxStamp => wrapper_ceiling.max(target_ceiling),
        Scheme::TargetVersion => wrapper_ceiling,
    }
}

/// VER-9 and VER-11: whether a wrapped segment passes.
pub fn admits_wrapped(scheme: Scheme, stamp: Stamp, wrapper_ceiling: i32, target_ceiling: i32) -> bool {
    let target_is_too_new = scheme == Scheme::TargetVersion
        && stamp.target_version.is_some_and(|version| i64::from(version) > target_ceiling.into());
    stamp.index_version <= wrapped_ceiling(scheme, wrapper_ceiling, target_ceiling) && !target_is_too_new
}

/// The gate: the decoded details of a segment that may be read. Queries, optimize and compaction all ask here
/// (VER-4).
pub fn gate(scheme: Scheme, details: &Any, index_version: Option<i32>, ceilings: &Ceilings) -> Result<Details, Skip> {
    let details = details::decode(details).map_err(|_| Skip::Malformed)?;
    let ceiling_of = |details: &Details| ceilings.get(&details.details_type()?).copied();
    let ceiling = ceiling_of(&details).ok_or(Skip::UnknownType)?;
    let index_version = index_version.unwrap_or(0);
    let admitted = match &details {
        Details::Json(json) => {
            let target_ceiling = ceiling_of(&json.target).ok_or(Skip::UnknownTarget)?;
            let stamp = Stamp { index_version, target_version: json.target_version };
            admits_wrapped(scheme, stamp, ceiling, target_ceiling)
        }
        Details::Plain(_) | Details::Zonemap(_) | Details::Inverted(_) | Details::Unknown => index_version <= ceiling,
    };
    if admitted { Ok(details) } else { Err(Skip::TooNew) }
}

/// The reference reads the versions that it writes.
pub fn own_ceilings() -> Ceilings {
    DetailsType::ALL.iter().map(|&known| (known, known.traits().version)).collect()
}

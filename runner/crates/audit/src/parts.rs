//! The comparison of a large table's entries, in parts that other processes can do.

use anyhow::{Result, anyhow};
use conformance_spec::model::DetailsType;
use serde::{Deserialize, Serialize};
use table_files::Location;

use crate::{
    answers::nearest::Neighbours,
    entries::{self, Outcome},
    read::no_verdict::{NoVerdict, unknown},
    table::{Segment, Table},
};

/// A vector or a text takes about so many times as long as another value.
const COSTLY: u64 = 16;
/// Each part reads all entries of its segment, so more would gain little.
/// Limit: Units for one segment.
const MOST_SHARES: u64 = 256;

/// Share `number` of the rows of one segment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub index: String,
    pub segment: String,
    pub number: u64,
    pub of: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Done {
    pub(crate) part: Part,
    pub(crate) outcome: Result<Outcome, Trouble>,
    pub(crate) has_nulls: bool,
    pub(crate) neighbours: Neighbours,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Trouble {
    Unknown(String),
    Damaged(String),
}

impl Trouble {
    /// Fails with what says nothing about the table, so that the part can be tried again.
    pub fn of(cause: anyhow::Error) -> Result<Self> {
        match cause.downcast_ref() {
            Some(NoVerdict::Unread(_)) => Err(cause),
            Some(NoVerdict::Unknown(why)) => Ok(Self::Unknown(why.clone())),
            None => Ok(Self::Damaged(format!("{cause:#}"))),
        }
    }
}

/// The version that is to be audited, and its parts. One has about `rows` vectors or texts. A table with no more has none.
pub fn list(root: &Location, version: Option<u64>, rows: u64) -> Result<(u64, Vec<Part>)> {
    let table = Table::open(root, version)?;
    let cost = |segment: &Segment| {
        let held: u64 =
            segment.covered().iter().flat_map(|ids| table.fragments.among(ids)).map(|it| it.1.physical_rows).sum();
        if matches!(segment.storage, Some(DetailsType::Vector | DetailsType::Inverted)) { held } else { held / COSTLY }
    };
    let of_indexes = table.indexes.iter().filter(|index| index.column.is_some());
    let segments = Vec::from_iter(of_indexes.flat_map(|index| index.segments.iter().map(move |it| (index, it))));
    let is_large = segments.iter().map(|(_, segment)| cost(segment)).sum::<u64>() > rows;
    let parts = segments.iter().filter(|_| is_large).flat_map(|&(index, segment)| {
        let of = if entries::is_divisible(segment) { cost(segment).div_ceil(rows).clamp(1, MOST_SHARES) } else { 1 };
        (0..of).map(move |number| Part { index: index.name.clone(), segment: segment.uuid.clone(), number, of })
    });
    Ok((table.version, parts.collect()))
}

/// `None` if the segment has no parts. The caller has all of them, or none.
pub(crate) fn joined(done: &[Done], segment: &str) -> Option<Result<Outcome>> {
    let outcomes = done.iter().filter(|it| it.part.segment == segment).map(|it| match it.outcome.clone() {
        Ok(outcome) => Ok(outcome),
        Err(Trouble::Unknown(why)) => Err(unknown(why)),
        Err(Trouble::Damaged(why)) => Err(anyhow!(why)),
    });
    outcomes.reduce(|all, next| {
        let mut all = all?;
        all.join(next?);
        Ok(all)
    })
}

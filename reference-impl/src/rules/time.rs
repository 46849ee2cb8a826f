//! `spec/time.md`: handles, caches, and the operations on a table's history.

use conformance_spec::model::Line;

/// What tells one version from every other that a session can meet.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct VersionKey {
    /// How often the table was removed and made again at its path.
    pub incarnation: u64,
    pub line: Line,
    pub version: u64,
}

/// TIM-1: the version that a query through a handle reads.
pub fn version_read(held: u64, _newest: u64) -> u64 {
    held
}

/// TIM-2: the key under which a session keeps what it has read of a version. No part of it can be spared.
pub fn cache_key(key: VersionKey) -> VersionKey {
    key
}

/// What an overwrite takes over from the table before it.
pub struct Inheritance {
    pub keeps_segments: bool,
    pub next_fragment_id: u32,
}

/// TIM-3.
pub fn after_overwrite(next_fragment_id: u32) -> Inheritance {
    Inheritance { keeps_segments: false, next_fragment_id }
}

/// TIM-4: the version whose segments a restore commits.
pub fn segments_restored(restored: u64, _newest: u64) -> u64 {
    restored
}

/// TIM-5 and TIM-7: whether a cleanup keeps the files of a version. `forked` has those of branches and tags.
pub fn outlives_cleanup(version: u64, newest: u64, forked: &[u64]) -> bool {
    version == newest || forked.contains(&version)
}

/// TIM-6: where a write through a handle on this line goes.
pub fn line_written(line: &Line) -> Line {
    line.clone()
}

/// TIM-8: whether a handle that was opened on one table at a path may write to the table that is there now.
pub fn may_write(opened_on: u64, incarnation: u64) -> bool {
    opened_on == incarnation
}

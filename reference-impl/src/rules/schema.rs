//! `spec/schema.md`: columns that come, go and change. How their values compare is in [`super::query::compare`].

/// SCH-1: the id of a new field. `highest_used` counts fields that were dropped, and `current` does not.
pub fn new_field_id(highest_used: u32, _current: &[u32]) -> u32 {
    highest_used + 1
}

/// SCH-2: whether a cast is carried out. The reference cannot carry an index through one.
pub fn may_cast(is_indexed: bool) -> bool {
    !is_indexed
}

/// SCH-3: whether writing `column` changes the field at `path`.
pub fn changes_field(column: &str, path: &str) -> bool {
    path.strip_prefix(column).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

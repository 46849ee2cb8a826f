//! Mutants of the rules on overlays, merges, the schema, two writers and time.

use conformance_spec::model::{Line, MergeDelete, Options, Route};
use reference_impl::{
    rulebook::{Rulebook, SPEC},
    rules::{
        query,
        time::{Inheritance, VersionKey},
    },
    value::Value,
};

use crate::mutant::Mutant;

pub fn mutants() -> Vec<Mutant> {
    [of_writes(), of_the_schema(), of_commits(), of_time(), of_requests()].concat()
}

fn of_writes() -> Vec<Mutant> {
    vec![
        Mutant::of_rows(
            "OWN-11",
            "readers ignore overlays",
            Rulebook { coverage_for_reading: |all, _, _| all.clone(), ..SPEC },
        ),
        Mutant::of_rows(
            "OWN-12",
            "upkeep ignores overlays",
            Rulebook { coverage_for_upkeep: |all, _, _| all.clone(), ..SPEC },
        ),
        Mutant::of_rows(
            "QRY-11",
            "the key is the first column",
            Rulebook { source_key: |_, columns| &columns[0], ..SPEC },
        ),
        Mutant::of_rows(
            "QRY-11",
            "only rows with a partner are looked at",
            Rulebook { merge_deletes: |delete, is_matched| is_matched && delete == Some(MergeDelete::Matched), ..SPEC },
        ),
    ]
}

fn of_requests() -> Vec<Mutant> {
    let takes_null = |truth: Option<bool>, route: Option<Route>| truth.unwrap_or(route.is_some());
    let in_32_bits = |a, operator, b| query::arithmetic(a, operator, b).map(|exact| (exact as i32).into());
    let one_batch = |mut rows: Vec<usize>, options: &Options| {
        rows.truncate(options.get("batch_size").and_then(|it| it.as_u64()).map_or(usize::MAX, |size| size as usize));
        rows
    };
    let only_newest = Rulebook { outlives_cleanup: |version, newest, _| version == newest, ..SPEC };
    let without_log = Rulebook { sees_logged_rows: false, ..SPEC };
    vec![
        Mutant::of("QRY-12", "another route selects NULL", Rulebook { selects: takes_null, ..SPEC }),
        Mutant::of("QRY-12", "and deletes it", Rulebook { selects: takes_null, ..SPEC }).only_in(&["delete"]),
        Mutant::of("QRY-13", "a product wraps", Rulebook { arithmetic: in_32_bits, ..SPEC }),
        Mutant::of("QRY-14", "only the first batch is returned", Rulebook { under_options: one_batch, ..SPEC }),
        Mutant::of(
            "COM-12",
            "an upsert misses the row with its key",
            Rulebook { source_key: |_, all| &all[0], ..SPEC },
        ),
        Mutant::of("COM-13", "a cleanup takes what was just tagged", only_newest),
        Mutant::of("COM-14", "a query leaves the log out", without_log).only_in(&["query"]),
        Mutant::of("COM-14", "a delete leaves the log out", without_log).only_in(&["delete"]),
        Mutant::of("TIM-7", "a cleanup ignores tags", only_newest),
        Mutant::of("TIM-8", "a handle writes to any table at its path", Rulebook { may_write: |_, _| true, ..SPEC }),
    ]
}

/// Compares after `read` has had its way with both sides.
fn compare_as(a: &Value, b: &Value, read: fn(&Value) -> Option<Value>) -> Option<std::cmp::Ordering> {
    query::compare(read(a).as_ref().unwrap_or(a), read(b).as_ref().unwrap_or(b))
}

fn of_the_schema() -> Vec<Mutant> {
    fn signed(value: &Value) -> Option<Value> {
        if let Value::Unsigned(number) = value { Some(Value::Int(*number as i64)) } else { None }
    }
    fn whole_seconds(value: &Value) -> Option<Value> {
        if let Value::Instant(nanos) = value { Some(Value::Instant(nanos - nanos % 1_000_000_000)) } else { None }
    }
    vec![
        Mutant::of(
            "SCH-1",
            "a dropped field's id comes back",
            Rulebook { new_field_id: |_, current| current.iter().max().map_or(0, |highest| highest + 1), ..SPEC },
        ),
        Mutant::of(
            "OWN-13",
            "an index that covers nothing is dropped",
            Rulebook { keeps_segment: |is_idle| !is_idle, ..SPEC },
        ),
        Mutant::of("SCH-2", "a cast drops the index", Rulebook { may_cast: |_| true, ..SPEC }),
        Mutant::of(
            "SCH-3",
            "a struct is not its fields",
            Rulebook { changes_field: |column, path| column == path, ..SPEC },
        ),
        Mutant::of_rows(
            "SCH-4",
            "unsigned is read as signed",
            Rulebook { compare: |a, b| compare_as(a, b, signed), ..SPEC },
        ),
        Mutant::of_rows(
            "SCH-5",
            "a literal is cut to seconds",
            Rulebook { compare: |a, b| compare_as(a, b, whole_seconds), ..SPEC },
        ),
    ]
}

fn of_commits() -> Vec<Mutant> {
    vec![
        Mutant::of_rows("COM-1", "the last writer wins", Rulebook { redone_on: |read, _| read, ..SPEC }),
        Mutant::of_rows(
            "COM-2",
            "a late build covers all it read",
            Rulebook { coverage_after_race: |all, _, _| all.clone(), ..SPEC },
        ),
        Mutant::of("COM-3", "late upkeep always commits", Rulebook { upkeep_stands: |_, _| true, ..SPEC }),
    ]
}

fn of_time() -> Vec<Mutant> {
    vec![
        Mutant::of_rows(
            "TIM-1",
            "a handle reads the newest version",
            Rulebook { version_read: |_, newest| newest, ..SPEC },
        ),
        Mutant::of_rows(
            "TIM-2",
            "a cache outlives its table",
            Rulebook { cache_key: |key| VersionKey { incarnation: 0, ..key }, ..SPEC },
        ),
        Mutant::of(
            "TIM-3",
            "an overwrite keeps the segments, and numbers from 0",
            Rulebook { after_overwrite: |_| Inheritance { keeps_segments: true, next_fragment_id: 0 }, ..SPEC },
        ),
        Mutant::of(
            "TIM-4",
            "a restore keeps the newest segments",
            Rulebook { segments_restored: |_, newest| newest, ..SPEC },
        ),
        Mutant::of(
            "TIM-5",
            "cleanup forgets branches",
            Rulebook { outlives_cleanup: |version, newest, _| version == newest, ..SPEC },
        ),
        Mutant::of_rows("TIM-6", "a fork writes to its table", Rulebook { line_written: |_| Line::Main, ..SPEC }),
    ]
}

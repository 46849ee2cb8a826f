//! Random histories.

use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::model::Predicate;

pub type Cells = (Option<i64>, Option<i64>);

#[derive(Debug, Clone)]
pub enum Change {
    Append(Vec<Cells>),
    Delete(Predicate),
    /// Sets the columns that follow `b`.
    Update(Predicate, Option<i64>),
    Merge {
        id: i64,
        cells: Cells,
        in_place: bool,
        insert: bool,
    },
    /// Changes the columns that follow `b` in place, by the step of this name.
    Rewrite(&'static str, i64, Option<i64>),
    /// Deletes the row with this id by a merge, or with `true` all others.
    MergeDelete(i64, bool),
    /// Steps that change no row.
    Maintain(Vec<Value>),
}

pub fn cells() -> impl Strategy<Value = Cells> {
    (option::weighted(0.75, 0..5_i64), option::weighted(0.75, 0..16_i64))
}

pub fn predicate() -> impl Strategy<Value = Predicate> {
    let leaf = prop_oneof![
        3 => (any::<bool>(), select(&["=", "!=", "<", "<=", ">", ">="][..]), -1..6_i64).prop_map(|(in_json, op, literal)| Predicate::Compare { in_json, op, literal }),
        1 => vec(option::weighted(0.8, 0..5_i64), 1..3).prop_map(Predicate::In),
        1 => (0..5_i64, 0..5_i64).prop_map(|(low, high)| Predicate::Between(low, high)),
        1 => Just(Predicate::IsNull),
        2 => select(&["fox", "x owl", "l", "", "hare", "x hare"][..]).prop_map(Predicate::Contains),
        2 => (1..16_i64).prop_map(Predicate::HasAll),
    ];
    leaf.prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|a| Predicate::Not(a.into())),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| Predicate::And(a.into(), b.into())),
            (inner.clone(), inner).prop_map(|(a, b)| Predicate::Or(a.into(), b.into())),
        ]
    })
}

/// One index on each column.
pub fn indexes() -> impl Strategy<Value = Vec<Value>> {
    let scalar = || select(&["btree", "bitmap", "zonemap", "bloomfilter"][..]);
    (scalar(), scalar(), scalar(), select(&["ngram", "fm"][..]), any::<bool>()).prop_map(|(id, n, target, text, train)| {
        let index = |column: &str, kind: &str| json!({"op": "create_index", "name": format!("{column}-{kind}"), "column": column, "type": kind, "page_rows": 2, "train": train});
        let mut wrapper = index("doc", "json");
        (wrapper["path"], wrapper["target"], wrapper["data_type"]) = (json!("p"), json!(target), json!("int64"));
        let mut inverted = index("text", "inverted");
        inverted["positions"] = json!(true);
        vec![index("id", id), index("n", n), wrapper, index("text", text), inverted, index("labels", "label_list"), index("point", "ivf_flat")]
    })
}

pub fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        1 => vec(cells(), 1..3).prop_map(Change::Append),
        1 => predicate().prop_map(Change::Delete),
        1 => (predicate(), cells()).prop_map(|(filter, cells)| Change::Update(filter, cells.1)),
        2 => (0..8_i64, cells(), any::<bool>(), any::<bool>()).prop_map(|(id, cells, in_place, insert)| Change::Merge { id, cells, in_place, insert }),
        2 => (select(&["rewrite_columns", "replace_data", "overlay"][..]), 0..8_i64, cells()).prop_map(|(op, id, cells)| Change::Rewrite(op, id, cells.1)),
        1 => (0..8_i64, prop::bool::weighted(0.2)).prop_map(|(id, others)| Change::MergeDelete(id, others)),
        6 => upkeep().prop_map(|step| Change::Maintain(vec![step])),
        1 => select(alterations()).prop_map(Change::Maintain),
    ]
}

fn upkeep() -> impl Strategy<Value = Value> {
    let size = || option::of(1..5_u64);
    prop_oneof![
        3 => (select(&["default", "delta", "merge"][..]), size(), size(), prop::bool::weighted(0.2)).prop_map(|(mode, segment, task, retrain)| {
            json!({"op": "optimize", "mode": mode, "max_rows_per_segment": segment, "max_rows_per_task": task, "retrain": retrain})
        }),
        2 => (any::<bool>(), size(), vec(0..4_u32, 0..2), prop::bool::weighted(0.1)).prop_map(|(defer, size, exclude, repack)| {
            json!({"op": "compact", "defer_remap": defer, "rows_per_fragment": size, "exclude": exclude, "repack": repack})
        }),
    ]
}

/// Each leaves the columns as they were.
fn alterations() -> Vec<Vec<Value>> {
    let rename = |from: &str, to: &str| json!({"op": "rename_column", "column": from, "to": to});
    let copy = json!({"op": "add_column", "column": "copy", "type": "int64", "copy_of": "n"});
    let cast = json!({"op": "cast_column", "column": "copy", "type": "int8"});
    vec![vec![rename("n", "m"), rename("m", "n")], vec![copy, cast, json!({"op": "drop_column", "column": "copy"})]]
}

/// What a history does next.
#[derive(Debug, Clone)]
pub enum Event {
    Write(Change),
    /// The first change goes through a handle that the others have overtaken.
    Race(Change, Vec<Change>),
    /// A handle is opened, and later goes on reading what it saw.
    Hold,
    /// The version of the last `Hold` comes back.
    Restore,
    /// A branch or a clone is made, and changed.
    Fork(&'static str, Change),
    /// By the step of this name.
    Replace(&'static str, Vec<Cells>),
    /// By `maintain` or `cleanup`.
    CleanUp(&'static str),
}

pub fn event() -> impl Strategy<Value = Event> {
    let single = || change().prop_filter("one write", |it| !matches!(it, Change::Maintain(steps) if steps.len() > 1));
    prop_oneof![
        10 => change().prop_map(Event::Write),
        5 => (single(), vec(change(), 1..3)).prop_map(|(late, between)| Event::Race(late, between)),
        2 => Just(Event::Hold),
        1 => Just(Event::Restore),
        2 => (select(&["branch", "clone"][..]), change()).prop_map(|(op, change)| Event::Fork(op, change)),
        1 => (select(&["overwrite", "recreate"][..]), vec(cells(), 1..7)).prop_map(|(op, cells)| Event::Replace(op, cells)),
        1 => select(&["maintain", "cleanup"][..]).prop_map(Event::CleanUp),
    ]
}

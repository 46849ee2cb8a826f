//! Whatever its indexes and their history, the reference returns the rows of a model that has none.

#![allow(clippy::unwrap_used, reason = "helpers of a test")]

mod model;

use conformance_spec::model::Engine;
use model::{COLUMNS, Predicate, Row, WORDS, ids, words_of};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use reference_impl::Reference;
use serde_json::{Value, json};

type Cells = (Option<i64>, Option<i64>);

#[derive(Debug, Clone)]
enum Change {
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
    /// Rewrites the columns that follow `b`.
    Rewrite(i64, Option<i64>),
    /// A step that changes no row.
    Maintain(Value),
}

fn cells() -> impl Strategy<Value = Cells> {
    (option::weighted(0.75, 0..5_i64), option::weighted(0.75, 0..16_i64))
}

fn predicate() -> impl Strategy<Value = Predicate> {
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
fn indexes() -> impl Strategy<Value = Vec<Value>> {
    let scalar = || select(&["btree", "bitmap", "zonemap", "bloomfilter"][..]);
    (scalar(), scalar(), scalar(), select(&["ngram", "fm"][..]), any::<bool>()).prop_map(|(id, n, target, text, train)| {
        let index = |column: &str, kind: &str| json!({"op": "create_index", "name": format!("{column}-{kind}"), "column": column, "type": kind, "page_rows": 2, "train": train});
        let mut wrapper = index("doc", "json");
        (wrapper["path"], wrapper["target"], wrapper["data_type"]) = (json!("p"), json!(target), json!("int64"));
        vec![index("id", id), index("n", n), wrapper, index("text", text), index("text", "inverted"), index("labels", "label_list"), index("point", "ivf_flat")]
    })
}

fn change() -> impl Strategy<Value = Change> {
    prop_oneof![
        1 => vec(cells(), 1..3).prop_map(Change::Append),
        1 => predicate().prop_map(Change::Delete),
        1 => (predicate(), cells()).prop_map(|(filter, cells)| Change::Update(filter, cells.1)),
        2 => (0..8_i64, cells(), any::<bool>(), any::<bool>()).prop_map(|(id, cells, in_place, insert)| Change::Merge { id, cells, in_place, insert }),
        1 => (0..8_i64, cells()).prop_map(|(id, cells)| Change::Rewrite(id, cells.1)),
        3 => select(&["default", "delta", "merge"][..]).prop_map(|mode| Change::Maintain(json!({"op": "optimize", "mode": mode}))),
        2 => any::<bool>().prop_map(|defer| Change::Maintain(json!({"op": "compact", "defer_remap": defer}))),
    ]
}

#[derive(Default)]
struct Both {
    reference: Reference,
    rows: Vec<Row>,
    next_id: i64,
    /// The columns whose index is a bloomfilter.
    blooms: Vec<String>,
}

impl Both {
    fn send(&mut self, request: Value) -> Value {
        self.reference.handle("t", serde_json::from_value(request).unwrap()).unwrap()
    }

    fn add(&mut self, cells: &[Cells]) -> Vec<Vec<Value>> {
        let rows: Vec<Row> = (self.next_id..).zip(cells).map(|(id, &(a, b))| Row { id, a, b }).collect();
        self.next_id += rows.len() as i64;
        self.rows.extend(&rows);
        rows.into_iter().map(Row::cells).collect()
    }

    fn apply(&mut self, change: Change) {
        let request = match change {
            Change::Append(cells) => json!({"op": "append", "rows": self.add(&cells)}),
            Change::Delete(filter) => {
                self.rows.retain(|&row| !filter.selects(row));
                json!({"op": "delete", "where": filter.sql()})
            }
            Change::Update(filter, b) => {
                self.rows.iter_mut().filter(|row| filter.selects(**row)).for_each(|row| row.b = b);
                let [_, _, _, text, labels, _] = Row { id: 0, a: None, b }.cells().try_into().unwrap();
                let sql = |cell: Value| cell.to_string().replace('"', "'");
                json!({"op": "update", "set": {"text": sql(text), "labels": sql(labels)}, "where": filter.sql()})
            }
            Change::Merge { id, cells: (a, b), in_place, insert } => {
                let source = Row { id: id % self.next_id, a, b };
                match self.rows.iter_mut().find(|row| row.id == source.id) {
                    Some(row) => *row = source,
                    None => self.rows.extend(insert.then_some(source)),
                }
                json!({"op": "merge_insert", "on": ["id"], "columns": COLUMNS.map(|column| column.0), "rows": [source.cells()], "in_place": in_place, "insert": insert})
            }
            Change::Rewrite(id, b) => {
                self.rows.iter_mut().filter(|row| row.id == id).for_each(|row| row.b = b);
                let cells = Row { id, a: None, b }.cells();
                json!({"op": "rewrite_columns", "columns": ["id", "text", "labels"], "rows": [[id, cells[3], cells[4]]]})
            }
            Change::Maintain(request) => request,
        };
        self.send(request);
    }

    /// Sorted, with duplicates kept. Each of `indexes` is the start of a name that must have served the query.
    fn found(&mut self, query: Value, indexes: &[&str]) -> Vec<i64> {
        let answer = self.send(query);
        let used: Vec<&str> =
            answer["indexes_used"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
        assert!(indexes.iter().all(|index| used.iter().any(|name| name.starts_with(index))), "{indexes:?}: {answer}");
        let mut ids: Vec<i64> = answer["rows"].as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap()).collect();
        ids.sort_unstable();
        ids
    }

    fn check(&mut self, filter: &Predicate, word: &str, k: usize) {
        let mut selected: Vec<Row> = self.rows.iter().copied().filter(|&row| filter.selects(row)).collect();
        let indexes = filter.indexes(&self.blooms);
        assert_eq!(self.found(json!({"op": "query", "where": filter.sql()}), &indexes), ids(selected.iter().copied()));

        let with_word = self.rows.iter().copied().filter(|row| row.b.is_some_and(|b| words_of(b).contains(&word)));
        let with_word = ids(with_word);
        assert_eq!(
            self.found(json!({"op": "query", "match": {"column": "text", "text": word}}), &["text-inverted"]),
            with_word
        );

        selected.retain(|row| row.a.is_some());
        selected.sort_by_key(|row| (row.a, row.id));
        let nearest =
            json!({"op": "query", "where": filter.sql(), "nearest": {"column": "point", "vector": [0, 0], "k": k}});
        assert_eq!(
            self.found(nearest, &[&indexes[..], &["point-ivf_flat"]].concat()),
            ids(selected.into_iter().take(k))
        );
    }
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn indexes_never_change_a_result(
        first in vec(cells(), 1..7),
        stable in any::<bool>(),
        indexes in indexes(),
        history in vec((change(), predicate(), select(&WORDS[..]), 1..4_usize), 1..10),
    ) {
        let mut both = Both::default();
        let (columns, rows) = (COLUMNS.map(|(name, kind)| json!({"name": name, "type": kind})), both.add(&first));
        both.send(json!({"op": "create", "columns": columns, "rows": rows, "stable_row_ids": stable, "rows_per_fragment": 2}));
        let blooms = indexes.iter().filter(|index| index["type"] == "bloomfilter" || index["target"] == "bloomfilter");
        both.blooms = blooms.map(|index| index["column"].as_str().unwrap().to_owned()).collect();
        indexes.into_iter().for_each(|index| drop(both.send(index)));
        for (change, filter, word, k) in history {
            both.apply(change);
            both.check(&filter, word, k);
        }
    }
}

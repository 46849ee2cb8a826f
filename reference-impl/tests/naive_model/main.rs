//! Whatever its indexes and their history, the reference returns the rows of a model that has none.

#![allow(clippy::unwrap_used, reason = "helpers of a test")]

mod changes;
mod histories;
mod model;

use changes::{Ids, Numbered, rows_from, spelled};
use conformance_spec::model::{Engine, Failure};
use histories::{Cells, Event, cells, event, indexes, predicate};
use model::{COLUMNS, Predicate, Row, WORDS, ids, words_of};
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use reference_impl::Reference;
use serde_json::{Value, json};

/// A filter, two words, and how many rows to ask for.
type Question = (Predicate, [&'static str; 2], usize);

/// Whether a search finds a text of these words.
type Matches<'a> = &'a dyn Fn(&[&str]) -> bool;

#[derive(Default)]
struct Both {
    reference: Reference,
    rows: Vec<Row>,
    ids: Ids,
    has_stable_ids: bool,
    indexes: Vec<Value>,
    /// The rows that the handle `held` must go on seeing.
    held: Option<Vec<Row>>,
    /// Each branch and clone, by the name of its handle.
    forks: Vec<(String, Vec<Row>)>,
}

impl Both {
    fn try_send(&mut self, mut request: Value, handle: Option<&str>) -> Result<Value, Failure> {
        handle.into_iter().for_each(|handle| request["handle"] = json!(handle));
        self.reference.handle("t", serde_json::from_value(request).unwrap())
    }

    fn send(&mut self, request: Value, handle: Option<&str>) -> Value {
        self.try_send(request, handle).unwrap()
    }

    fn write(&mut self, change: &Numbered, handle: Option<&str>) {
        change.requests().into_iter().for_each(|request| drop(self.send(request, handle)));
    }

    fn start(&mut self, op: &str, cells: &[Cells]) {
        self.rows = rows_from(0, cells);
        let columns = COLUMNS.map(|(name, kind)| json!({"name": name, "type": kind}));
        self.send(json!({"op": op, "columns": columns, "rows": spelled(&self.rows), "stable_row_ids": self.has_stable_ids, "rows_per_fragment": 2}), None);
        self.indexes.clone().into_iter().for_each(|index| drop(self.send(index, None)));
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Write(change) => {
                let change = self.ids.of(change);
                change.apply(&mut self.rows);
                self.write(&change, None);
            }
            Event::Race(late, between) => {
                let (late, between): (_, Vec<_>) =
                    (self.ids.of(late), between.into_iter().map(|it| self.ids.of(it)).collect());
                self.race(&late, &between);
            }
            Event::Hold => {
                self.send(json!({"op": "open", "session": "shared"}), Some("held"));
                self.held = Some(self.rows.clone());
            }
            Event::Restore => {
                let Some(held) = self.held.clone() else { return };
                self.send(json!({"op": "restore"}), Some("held"));
                self.rows = held;
            }
            Event::Fork(op, change) => {
                let (name, change, mut rows) =
                    (format!("fork-{}", self.forks.len()), self.ids.of(change), self.rows.clone());
                self.send(json!({"op": op, "name": name}), None);
                self.send(json!({"op": "open", op: name, "session": "shared"}), Some(&name));
                change.apply(&mut rows);
                self.write(&change, Some(&name));
                self.forks.push((name, rows));
            }
            Event::Replace(op, cells) => {
                if op == "recreate" {
                    (self.held, self.forks) = Default::default();
                }
                self.start(op, &cells);
            }
            Event::CleanUp(op) => {
                self.send(json!({ "op": op }), None);
                self.held = None;
            }
        }
    }

    /// COM-1: the rows are those of a refusal, or of the late change at some place among the others.
    fn race(&mut self, late: &Numbered, between: &[Numbered]) {
        self.send(json!({"op": "open"}), Some("late"));
        between.iter().for_each(|change| self.write(change, None));
        let places: Vec<Option<usize>> = match self.try_send(late.requests().remove(0), Some("late")) {
            Ok(_) => (0..=between.len()).map(Some).collect(),
            Err(failure) => {
                assert!(matches!(failure, Failure::Refused(_)), "{failure:?}");
                vec![None]
            }
        };
        let ending = |place: Option<usize>| {
            let (mut order, mut rows): (Vec<&Numbered>, _) = (between.iter().collect(), self.rows.clone());
            place.into_iter().for_each(|place| order.insert(place, late));
            order.iter().for_each(|change| change.apply(&mut rows));
            rows.sort_by_key(|row| row.id);
            rows
        };
        let endings: Vec<Vec<Row>> = places.into_iter().map(ending).collect();
        let found = self.send(json!({"op": "query", "select": ["id", "n", "text"], "scan": true}), None);
        let mut found: Vec<Vec<Value>> = serde_json::from_value(found["rows"].clone()).unwrap();
        found.sort_by_key(|row| row[0].as_i64());
        let shown = |rows: &[Row]| {
            spelled(rows).into_iter().map(|row| [0, 1, 3].map(|n| row[n].clone()).to_vec()).collect::<Vec<_>>()
        };
        self.rows = endings.into_iter().find(|rows| shown(rows) == found).unwrap();
    }

    /// Sorted, with duplicates kept. Each of `indexes` is the start of a name that must have served the query.
    fn found(&mut self, mut query: Value, handle: Option<&str>, indexes: &[&str]) -> Vec<i64> {
        query["op"] = json!("query");
        let answer = self.send(query, handle);
        let used: Vec<&str> =
            answer["indexes_used"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
        assert!(indexes.iter().all(|index| used.iter().any(|name| name.starts_with(index))), "{indexes:?}: {answer}");
        let mut ids: Vec<i64> = answer["rows"].as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap()).collect();
        ids.sort_unstable();
        ids
    }

    fn check_everywhere(&mut self, question: &Question) {
        let held = self.held.clone().map(|rows| ("held".to_owned(), rows));
        self.check(&self.rows.clone(), None, question);
        for (handle, rows) in self.forks.clone().into_iter().chain(held) {
            self.check(&rows, Some(&handle), question);
        }
    }

    fn check(&mut self, rows: &[Row], handle: Option<&str>, (filter, words, k): &Question) {
        let blooms =
            self.indexes.iter().filter(|index| index["type"] == "bloomfilter" || index["target"] == "bloomfilter");
        let blooms: Vec<String> = blooms.map(|index| index["column"].as_str().unwrap().to_owned()).collect();
        let (indexes, sql) = (filter.indexes(&blooms), filter.sql());
        let mut selected: Vec<Row> = rows.iter().copied().filter(|&row| filter.selects(row)).collect();
        assert_eq!(self.found(json!({ "where": sql }), handle, &indexes), ids(selected.iter().copied()));
        assert_eq!(self.found(json!({"where": sql, "count": true}), handle, &indexes), [selected.len() as i64]);

        let (both, typo) = (words.join(" "), format!("{}x", words[0]));
        let searches: [(Value, Matches); 4] = [
            (json!({"match": {"column": "text", "text": both}}), &|held| words.iter().any(|word| held.contains(word))),
            (json!({"match": {"column": "text", "text": both, "operator": "and"}}), &|held| {
                words.iter().all(|word| held.contains(word))
            }),
            (json!({"match": {"column": "text", "text": typo, "fuzziness": 1}}), &|held| held.contains(&words[0])),
            (json!({"phrase": {"column": "text", "text": both}}), &|held| held.windows(2).any(|pair| pair == words)),
        ];
        for (search, matches) in searches {
            let wanted = ids(rows.iter().copied().filter(|row| row.b.is_some_and(|b| matches(&words_of(b)))));
            assert_eq!(self.found(search, handle, &["text-inverted"]), wanted);
        }

        selected.retain(|row| row.a.is_some());
        selected.sort_by_key(|row| (row.a, row.id));
        let nearest = json!({"where": sql, "nearest": {"column": "point", "vector": [0, 0], "k": k}, "offset": k / 3});
        assert_eq!(
            self.found(nearest, handle, &[&indexes[..], &["point-ivf_flat"]].concat()),
            ids(selected.into_iter().take(*k).skip(k / 3))
        );
    }
}

fn question() -> impl Strategy<Value = Question> {
    (predicate(), [select(&WORDS[..]), select(&WORDS[..])], 1..5_usize)
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn indexes_never_change_a_result(
        first in vec(cells(), 1..7),
        has_stable_ids in any::<bool>(),
        indexes in indexes(),
        history in vec((event(), question()), 1..10),
    ) {
        let mut both = Both { has_stable_ids, indexes, ..Both::default() };
        both.start("create", &first);
        for (event, question) in history {
            both.take(event);
            both.check_everywhere(&question);
        }
    }
}

//! A table as a plain list of rows, with no fragments and no indexes. It shares no code with the reference.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// Each kind of column takes its cell from the same optional number, so one model serves all index types.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Row {
    pub id: i64,
    pub a: Option<i64>,
    pub b: Option<i64>,
}

pub const COLUMNS: [(&str, &str); 6] = [
    ("id", "int64"),
    ("n", "int64"),
    ("doc", "json"),
    ("text", "utf8"),
    ("labels", "list<utf8>"),
    ("point", "vector<2>"),
];
pub const WORDS: [&str; 4] = ["fox", "owl", "elk", "hare"];

pub fn words_of(value: i64) -> Vec<&'static str> {
    WORDS.iter().enumerate().filter(|(bit, _)| value >> bit & 1 == 1).map(|(_, word)| *word).collect()
}

impl Row {
    /// `n`, `doc` and `point` follow `a`; `text` and `labels` follow `b`. No two rows are equally far from the origin.
    pub fn cells(self) -> Vec<Value> {
        vec![
            json!(self.id),
            json!(self.a),
            json!(self.a.map(|a| format!(r#"{{"p": {a}}}"#))),
            json!(self.b.map(|b| words_of(b).join(" "))),
            json!(self.b.map(words_of)),
            json!(self.a.map(|a| [a * 100 + self.id, 0])),
        ]
    }
}

#[derive(Debug, Clone)]
pub enum Predicate {
    Compare { in_json: bool, op: &'static str, literal: i64 },
    In(Vec<Option<i64>>),
    Between(i64, i64),
    IsNull,
    Contains(&'static str),
    HasAll(i64),
    Not(Box<Predicate>),
    And(Box<Predicate>, Box<Predicate>),
    Or(Box<Predicate>, Box<Predicate>),
}

impl Predicate {
    pub fn sql(&self) -> String {
        match self {
            Self::Compare { in_json, op, literal } => {
                format!("{} {op} {literal}", if *in_json { "json_get_int(doc, 'p')" } else { "n" })
            }
            Self::In(items) => {
                format!("n IN ({})", items.iter().map(|item| json!(item).to_string()).collect::<Vec<_>>().join(", "))
            }
            Self::Between(low, high) => format!("n BETWEEN {low} AND {high}"),
            Self::IsNull => "n IS NULL".to_owned(),
            Self::Contains(needle) => format!("contains(text, '{needle}')"),
            Self::HasAll(value) => format!("array_has_all(labels, ['{}'])", words_of(*value).join("', '")),
            Self::Not(inner) => format!("NOT ({})", inner.sql()),
            Self::And(a, b) => format!("({}) AND ({})", a.sql(), b.sql()),
            Self::Or(a, b) => format!("({}) OR ({})", a.sql(), b.sql()),
        }
    }

    /// How the names of the indexes start that can serve it. A bloomfilter, as on the columns `blooms`, knows no order.
    pub fn indexes(&self, blooms: &[String]) -> Vec<&'static str> {
        let ordered =
            |column: &str, index| if blooms.iter().any(|bloom| bloom == column) { vec![] } else { vec![index] };
        match self {
            Self::Compare { in_json: true, op: "=" | "!=", .. } => vec!["doc-"],
            Self::Compare { in_json: true, .. } => ordered("doc", "doc-"),
            Self::In(items) if items.iter().all(Option::is_none) => vec![],
            Self::Compare { op: "=" | "!=", .. } | Self::In(_) | Self::IsNull => vec!["n-"],
            Self::Compare { .. } | Self::Between(..) => ordered("n", "n-"),
            Self::Contains(_) => vec!["text-"],
            Self::HasAll(_) => vec!["labels-"],
            Self::Not(inner) => inner.indexes(blooms),
            Self::And(a, b) | Self::Or(a, b) => [a.indexes(blooms), b.indexes(blooms)].concat(),
        }
    }

    /// FALSE is 0, NULL 1 and TRUE 2, so that AND is the minimum and OR the maximum.
    fn truth(&self, row: Row) -> u8 {
        let of = |known: Option<bool>| known.map_or(1, |yes| 2 * u8::from(yes));
        match self {
            Self::Compare { op, literal, .. } => of(row.a.map(|a| match *op {
                "=" => a == *literal,
                "!=" => a != *literal,
                "<" => a < *literal,
                "<=" => a <= *literal,
                ">" => a > *literal,
                _ => a >= *literal,
            })),
            Self::In(items) => items.iter().map(|item| of(row.a.zip(*item).map(|(a, b)| a == b))).max().unwrap_or(0),
            Self::Between(low, high) => of(row.a.map(|a| *low <= a && a <= *high)),
            Self::IsNull => of(Some(row.a.is_none())),
            Self::Contains(needle) => of(row.b.map(|b| words_of(b).join(" ").contains(needle))),
            Self::HasAll(value) => of(row.b.map(|b| b & value == *value)),
            Self::Not(inner) => 2 - inner.truth(row),
            Self::And(a, b) => a.truth(row).min(b.truth(row)),
            Self::Or(a, b) => a.truth(row).max(b.truth(row)),
        }
    }

    pub fn selects(&self, row: Row) -> bool {
        self.truth(row) == 2
    }
}

pub fn ids(rows: impl Iterator<Item = Row>) -> Vec<i64> {
    rows.map(|row| row.id).collect::<BTreeSet<_>>().into_iter().collect()
}

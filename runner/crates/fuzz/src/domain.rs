//! The values of one column, and the predicates that can be asked of them. Pools are small, so that values repeat.

use conformance_spec::model::{ColumnType, Holds, IndexType, Predicate};
use serde_json::{Value, json};

use crate::dice::Dice;

/// Words that all releases analyze alike.
const WORDS: &[&str] = &["fox", "owl", "Elk", "runs", "running", "the", "café"];
const TEXTS: &[&str] = &["", "a", "elm", "elms", "Elm", "helm", "a-b.c", "x_y%z", "b c d", "élm", "abcxbcd", "it's"];
const NEEDLES: &[&str] = &["", "l", "el", "elm", "lms", "Elm", "-b.", "_y%", " c ", "élm", "abcd", "a", "yew"];
const LABELS: &[&str] = &["oak", "ash", "yew", ""];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Int,
    Float,
    Text,
    Flag,
    Labels,
    Words,
    Vector,
}

#[derive(Debug, Clone)]
pub struct Domain {
    pub name: &'static str,
    pub kind: Kind,
    /// The values stand under the key `p` of a JSON document.
    pub is_wrapped: bool,
    /// Whether predicates look inside the text, as ngram and fm indexes do.
    searches_text: bool,
    null_percent: usize,
    /// The few values that most cells and literals take.
    favourites: Vec<Value>,
}

impl Domain {
    /// A column that an index of type `storage` can hold.
    pub fn for_index(name: &'static str, storage: IndexType, is_wrapped: bool, dice: &mut Dice) -> Self {
        let traits = storage.details_type().traits();
        let kind = match traits.holds {
            Holds::Prose => Kind::Words,
            Holds::Text => Kind::Text,
            Holds::Labels => Kind::Labels,
            Holds::Vectors | Holds::Shapes => Kind::Vector,
            Holds::Scalars | Holds::Documents => {
                dice.pick(&[Kind::Int, Kind::Int, Kind::Float, Kind::Text, Kind::Text, Kind::Flag])
            }
        };
        let searches_text = traits.serves.contains(&Predicate::Contains);
        let null_percent = dice.pick(&[0, 15, 30, 50]);
        let mut domain = Self { name, kind, is_wrapped, searches_text, null_percent, favourites: Vec::new() };
        domain.favourites = (0..dice.between(2, 4)).map(|_| domain.any_value(dice)).collect();
        domain
    }

    pub fn column_type(&self) -> ColumnType {
        match self.kind {
            _ if self.is_wrapped => ColumnType::Json,
            Kind::Int => ColumnType::Int64,
            Kind::Float => ColumnType::Float64,
            Kind::Text | Kind::Words => ColumnType::Utf8,
            Kind::Flag => ColumnType::Bool,
            Kind::Labels => ColumnType::list_of(ColumnType::Utf8),
            Kind::Vector => ColumnType::Vector(2),
        }
    }

    fn any_value(&self, dice: &mut Dice) -> Value {
        match self.kind {
            Kind::Int => json!(dice.pick(&[-3, 0, 1, 2, 3, 7, 300, i64::MAX])),
            Kind::Float => json!(dice.pick(&[-1.5, -0.0, 0.0, 1.0, 2.25, 2.75, 300.5])),
            Kind::Text => json!(dice.pick(TEXTS)),
            Kind::Flag => json!(dice.percent(50)),
            Kind::Labels => {
                (0..dice.between(0, 3)).map(|_| json!(dice.percent(90).then(|| dice.pick(LABELS)))).collect()
            }
            Kind::Words => json!(words(dice, 0, 3)),
            Kind::Vector => json!(vector(dice)),
        }
    }

    fn value(&self, dice: &mut Dice) -> Value {
        // Equal vectors tie, and a query that cuts through a tie has no one right answer.
        if self.kind != Kind::Vector && dice.percent(80) { dice.pick(&self.favourites) } else { self.any_value(dice) }
    }

    pub fn cell(&self, dice: &mut Dice) -> Value {
        match self.assignable_cell(dice) {
            Value::Number(_) if self.kind == Kind::Float && dice.percent(6) => {
                json!(dice.pick(&["NaN", "Infinity", "-Infinity"]))
            }
            cell => cell,
        }
    }

    /// A cell that SQL has a literal for.
    fn assignable_cell(&self, dice: &mut Dice) -> Value {
        match (dice.percent(self.null_percent), self.is_wrapped) {
            (true, false) => Value::Null,
            (false, false) => self.value(dice),
            (true, true) => dice.pick(&[Value::Null, json!("{}"), json!(r#"{"p":null}"#)]),
            (false, true) if dice.percent(70) => json!({ "p": self.value(dice) }).to_string().into(),
            (false, true) => json!({ "p": self.value(dice), "q": self.value(dice) }).to_string().into(),
        }
    }

    pub fn assignment(&self, dice: &mut Dice) -> String {
        sql(&self.assignable_cell(dice))
    }

    pub fn predicate(&self, dice: &mut Dice) -> String {
        let (operand, name) = (self.operand(dice), self.name);
        let not = |dice: &mut Dice| if dice.percent(30) { "NOT " } else { "" };
        let labels = |dice: &mut Dice| sql(&(0..dice.between(1, 2)).map(|_| dice.pick(LABELS)).collect());
        match self.kind {
            _ if dice.percent(12) => format!("{operand} IS {}NULL", not(dice)),
            Kind::Words | Kind::Vector => format!("{name} IS {}NULL", not(dice)),
            Kind::Labels if dice.percent(25) => format!("array_has({name}, {})", sql(&json!(dice.pick(LABELS)))),
            Kind::Labels => format!("array_has_{}({name}, {})", dice.pick(&["any", "all"]), labels(dice)),
            Kind::Flag => {
                format!("{operand}{}", dice.pick(&["", " = true", " = false", " != true", " IS TRUE", " IS NOT FALSE"]))
            }
            Kind::Text if dice.percent(if self.searches_text { 85 } else { 15 }) => {
                let needle = if dice.percent(50) { json!(dice.pick(NEEDLES)) } else { self.value(dice) };
                let function =
                    if dice.percent(if self.searches_text { 85 } else { 10 }) { "contains" } else { "starts_with" };
                format!("{function}({operand}, {})", sql(&needle))
            }
            _ if self.is_wrapped && dice.percent(12) => self.other_accessor(dice),
            _ => {
                let [a, b] = [self.value(dice), self.value(dice)].map(|value| sql(&value));
                match dice.between(0, 9) {
                    0..=2 => format!("{operand} = {a}"),
                    3..=6 => format!("{operand} {} {a}", dice.pick(&["!=", "<", "<=", ">", ">="])),
                    7 => format!("{operand} {}BETWEEN {a} AND {b}", not(dice)),
                    _ => format!("{operand} {}IN ({a}, {})", not(dice), if dice.percent(20) { "NULL" } else { &b }),
                }
            }
        }
    }

    fn operand(&self, dice: &mut Dice) -> String {
        let accessor = match self.kind {
            _ if !self.is_wrapped => return self.name.to_owned(),
            Kind::Int => "int",
            Kind::Float => "float",
            Kind::Flag => "bool",
            _ => "string",
        };
        format!("json_get_{accessor}({}, '{}')", self.name, if dice.percent(90) { "p" } else { "q" })
    }

    /// A predicate that an index on the path must not answer from its keys.
    fn other_accessor(&self, dice: &mut Dice) -> String {
        let (name, value) = (self.name, self.value(dice));
        match (self.kind, value.as_f64()) {
            (Kind::Float, Some(number)) => format!("json_get_int({name}, 'p') = {}", number.round() as i64),
            (Kind::Int, Some(number)) => format!("json_get_float({name}, 'p') > {:.1}", number.min(9.0) - 0.5),
            _ => format!("json_extract({name}, '$.p') = {}", sql(&value.to_string().into())),
        }
    }
}

pub fn words(dice: &mut Dice, least: usize, most: usize) -> String {
    (0..dice.between(least, most)).map(|_| dice.pick(WORDS)).collect::<Vec<_>>().join(" ")
}

/// Small whole numbers, so that distances are exact in every implementation.
pub fn vector(dice: &mut Dice) -> Vec<f32> {
    vec![dice.between(0, 40) as f32, dice.between(0, 6) as f32]
}

fn sql(value: &Value) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Array(items) => format!("[{}]", items.iter().map(sql).collect::<Vec<_>>().join(", ")),
        scalar => scalar.to_string(),
    }
}

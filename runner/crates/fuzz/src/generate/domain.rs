//! The values of one column. Pools are small, so that values repeat, and hold the edges of each type.

use conformance_spec::model::{Column, ColumnType, Element, Holds, IndexType, Predicate, TimeUnit};
use serde_json::{Value, json};

use crate::dice::Dice;

/// No two of them are one word to some stemmers only, so any one release gives the reference's rows.
const WORDS: &[&str] =
    &["fox", "box", "owl", "Elk", "runs", "running", "the", "the", "university", "café", "цапля", "капля"];
const TEXTS: &[&str] = &[
    "",
    "a",
    "elm",
    "elms",
    "Elm",
    "helm",
    "a-b.c",
    "x_y%z",
    "xzy",
    "b c d",
    "élm",
    "abcxbcd",
    "it's",
    "a\\b",
    "\u{10ffff}",
];
const LABELS: &[&str] = &["oak", "ash", "yew", ""];
const INSTANTS: &[&str] = &["1969-12-31T23:59:59", "1970-01-01T00:00:00", "2024-02-29T12:00:00", "2024-02-29T12:00:01"];
/// The one field of a struct that is indexed.
const FIELD: &str = "f";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nesting {
    None,
    /// The values stand under one key of a JSON document.
    Json,
    Struct,
}

#[derive(Debug, Clone)]
pub struct Domain {
    pub name: String,
    /// Of the values, without their nesting.
    pub value_type: ColumnType,
    pub nesting: Nesting,
    pub is_prose: bool,
    /// Whether predicates look inside the text, as ngram and fm indexes do.
    pub searches_text: bool,
    pub null_percent: usize,
    /// Of the floats, those that are NaN or infinite.
    unusual_percent: usize,
    /// The few values that most cells and literals take.
    favourites: Vec<Value>,
    /// What changed rows held before, and hold now.
    pub changed: Vec<Value>,
    /// What the rows hold now.
    pub held: Vec<Value>,
    /// Of a JSON document.
    pub key: &'static str,
}

impl Domain {
    /// A column that an index of type `storage` can hold.
    pub fn for_index(name: &str, storage: IndexType, is_wrapped: bool, dice: &mut Dice) -> Self {
        use ColumnType::*;
        let traits = storage.details_type().traits();
        let value_type = match traits.holds {
            Holds::Prose if dice.percent(15) => ColumnType::list_of(Utf8),
            Holds::Prose | Holds::Text => Utf8,
            Holds::Labels if dice.percent(20) => ColumnType::list_of(Int64),
            Holds::Labels => ColumnType::list_of(Utf8),
            Holds::Vectors => {
                let length = if storage == IndexType::IvfRq { 8 } else { 2 };
                let element = dice.percent(20).then(|| dice.pick(&[Element::Float16, Element::Float64]));
                element.map_or(Vector(length), |element| VectorOf(length, element))
            }
            Holds::Shapes => dice.pick(&[Point, Box]),
            _ if is_wrapped || dice.percent(60) => dice.pick(&[Int64, Int64, Float64, Float64, Utf8, Utf8, Bool]),
            _ if dice.percent(35) => Timestamp {
                unit: dice.pick(TimeUnit::ALL),
                zone: dice.pick(&[None, None, Some("UTC"), Some("Asia/Tokyo")]).map(str::to_owned),
            },
            _ => dice.pick(&[
                Int8,
                Int32,
                UInt8,
                UInt32,
                UInt64,
                Float32,
                Decimal { precision: 10, scale: 2 },
                LargeUtf8,
                Dictionary,
                Binary,
                Date32,
            ]),
        };
        let may_nest = !matches!(value_type, Vector(_) | VectorOf(..) | Point | Box | Dictionary);
        let nesting = match is_wrapped {
            true => Nesting::Json,
            false if may_nest && dice.percent(7) => Nesting::Struct,
            false => Nesting::None,
        };
        let mut domain = Self {
            name: name.to_owned(),
            value_type,
            nesting,
            is_prose: traits.holds == Holds::Prose,
            searches_text: traits.serves.contains(&Predicate::Contains),
            null_percent: dice.pick(&[0, 15, 30, 50]),
            unusual_percent: dice.pick(&[0, 20, 50]),
            favourites: Vec::new(),
            changed: Vec::new(),
            held: Vec::new(),
            key: dice.pick(&["p", "p", "p", "p", "p", "p", "0", "p.q"]),
        };
        domain.favourites = (0..dice.between(2, 4)).map(|_| domain.any_value(dice)).collect();
        domain
    }

    pub fn column(&self) -> Column {
        let column_type = match self.nesting {
            Nesting::None => self.value_type.clone(),
            Nesting::Json => ColumnType::Json,
            Nesting::Struct => ColumnType::Struct(vec![
                Column::new(FIELD, self.value_type.clone()),
                Column::new("g", ColumnType::Int64),
            ]),
        };
        Column::new(&self.name, column_type)
    }

    /// As an index and a query name it.
    pub fn path(&self) -> String {
        if self.nesting == Nesting::Struct { format!("{}.{FIELD}", self.name) } else { self.name.clone() }
    }

    pub fn is_vector(&self) -> bool {
        Holds::Vectors.includes(&self.value_type)
    }

    pub fn is_shape(&self) -> bool {
        matches!(self.value_type, ColumnType::Point | ColumnType::Box)
    }

    fn any_value(&self, dice: &mut Dice) -> Value {
        use ColumnType::*;
        match &self.value_type {
            List(_) if self.is_prose => (0..dice.between(0, 3)).map(|_| json!(words(dice, 0, 2))).collect(),
            List(_) => (0..dice.between(0, 3)).map(|_| json!(dice.percent(90).then(|| self.label(dice)))).collect(),
            Utf8 if self.is_prose => json!(words(dice, 0, 4)),
            Utf8 | LargeUtf8 | Dictionary => json!(dice.pick(TEXTS)),
            Int64 => json!(dice.pick(&[-3, 0, 1, 2, 3, 7, 300, i64::MAX, i64::MIN + 1])),
            Int8 | Int32 => json!(dice.pick(&[-128, -3, 0, 1, 7, 127])),
            UInt8 => json!(dice.pick(&[0, 1, 127, 128, 255])),
            UInt32 => json!(dice.pick(&[0, 1, 7, 1 << 31, u32::MAX])),
            UInt64 => json!(dice.pick(&[0, 1, 7, 1 << 63, u64::MAX])),
            Float32 | Float64 => json!(dice.pick(&[-1.5, -8.5, -0.0, -0.0, 0.0, 0.0, 1.0, 2.25, 2.75, 300.5])),
            Decimal { .. } => json!(dice.pick(&["-0.01", "0.00", "1.25", "1.26", "99999999.99"])),
            Binary => json!(dice.pick(&["", "00", "7f", "7fff", "80", "ff"])),
            Date32 => json!(dice.pick(INSTANTS)[..10]),
            Timestamp { unit, .. } if *unit != TimeUnit::Second && dice.percent(30) => {
                json!(format!("{}.5", dice.pick(INSTANTS)))
            }
            Timestamp { .. } => json!(dice.pick(INSTANTS)),
            // Small whole numbers, so that distances are exact in every implementation. None is without a direction.
            Vector(length) | VectorOf(length, _) => {
                (0..*length).map(|at| json!(dice.between(1, if at == 0 { 40 } else { 7 }) as f32)).collect()
            }
            Point => json!([dice.between(0, 6) as f64, dice.between(0, 6) as f64]),
            Box => {
                let [x, y, width, height] =
                    [(0, 5), (0, 5), (1, 3), (1, 3)].map(|(least, most)| dice.between(least, most) as f64);
                json!([x, y, x + width, y + height])
            }
            _ => json!(dice.percent(50)),
        }
    }

    pub fn label(&self, dice: &mut Dice) -> Value {
        if self.value_type == ColumnType::list_of(ColumnType::Int64) {
            json!(dice.between(0, 3))
        } else {
            json!(dice.pick(LABELS))
        }
    }

    /// One of the ways to write the path to the key. With a dot in the key, it may lead to a nested value instead.
    pub fn json_path(&self, dice: &mut Dice) -> String {
        match dice.between(0, 5) {
            0 | 1 => format!("$.{}", self.key),
            2 => format!("$[\"{}\"]", self.key),
            _ => self.key.to_owned(),
        }
    }

    /// A key can also be read as a position, or as a path.
    fn document(&self, dice: &mut Dice) -> Value {
        let (key, value) = (self.key, self.value(dice));
        match key.split_once('.') {
            Some((outer, inner)) if dice.percent(50) => json!({ outer: { inner: value } }),
            _ if key == "0" && dice.percent(40) => json!([value]),
            _ if dice.percent(70) => json!({ key: value }),
            _ => json!({ key: value, "q": self.value(dice) }),
        }
    }

    fn value(&self, dice: &mut Dice) -> Value {
        // Equal vectors tie, which tells little.
        let repeats = dice.percent(if self.is_vector() { 10 } else { 70 });
        if repeats { dice.pick(&self.favourites) } else { self.any_value(dice) }
    }

    /// A value to ask for. Most are those of rows that changed, or else of rows that are there.
    pub fn wanted(&self, dice: &mut Dice) -> Value {
        match [(&self.changed, 60), (&self.held, 75)]
            .into_iter()
            .find(|(pool, chance)| !pool.is_empty() && dice.percent(*chance))
        {
            Some((pool, _)) => dice.pick(pool),
            None => self.value(dice),
        }
    }

    /// `None` if it has no literal.
    fn value_in(&self, cell: &Value) -> Option<Value> {
        let value = match self.nesting {
            Nesting::None => cell.clone(),
            Nesting::Struct => cell[FIELD].clone(),
            Nesting::Json => cell.as_str()?.parse::<Value>().ok()?.get(self.key)?.clone(),
        };
        let is_no_number = matches!(self.value_type, ColumnType::Float32 | ColumnType::Float64) && value.is_string();
        (!value.is_null() && !is_no_number).then_some(value)
    }

    /// Remembers the value in a cell of a row that changed.
    pub fn note_change(&mut self, cell: &Value) {
        self.changed.extend(self.value_in(cell).filter(|value| !self.changed.contains(value)));
    }

    pub fn note_held<'a>(&mut self, cells: impl Iterator<Item = &'a Value>) {
        self.held = cells.filter_map(|cell| self.value_in(cell)).collect();
    }

    pub fn cell(&self, dice: &mut Dice) -> Value {
        let is_float = matches!(self.value_type, ColumnType::Float32 | ColumnType::Float64);
        match self.assignable_cell(dice) {
            Value::Number(_) if is_float && dice.percent(self.unusual_percent) => {
                json!(dice.pick(&["NaN", "NaN", "Infinity", "-Infinity"]))
            }
            cell => cell,
        }
    }

    /// A cell that is no NaN and no infinity.
    pub fn assignable_cell(&self, dice: &mut Dice) -> Value {
        match (dice.percent(self.null_percent), self.nesting) {
            (true, Nesting::None) => Value::Null,
            (false, Nesting::None) => self.value(dice),
            (is_null, Nesting::Struct) => json!({ FIELD: (!is_null).then(|| self.value(dice)), "g": 0 }),
            (true, Nesting::Json) => {
                dice.pick(&[Value::Null, json!("{}"), json!({ self.key: null }).to_string().into()])
            }
            (false, Nesting::Json) => self.document(dice).to_string().into(),
        }
    }
}

pub fn words(dice: &mut Dice, least: usize, most: usize) -> String {
    (0..dice.between(least, most)).map(|_| dice.pick(WORDS)).collect::<Vec<_>>().join(" ")
}

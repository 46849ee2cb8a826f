//! The predicates that can be asked of a column, and its values as literals.

use conformance_spec::model::ColumnType;
use serde_json::{Value, json};

use super::domain::{Domain, Nesting};
use crate::dice::Dice;

const NEEDLES: &[&str] = &["", "l", "el", "Elm", "-b.", "_y%", "x_", "e_m", " c ", "élm", "abcd", "yew"];

impl Domain {
    /// `None` for a type that no literal can be assigned to.
    pub fn assignment(&self, dice: &mut Dice) -> Option<String> {
        let cell = (self.nesting != Nesting::Struct && !self.is_shape()).then(|| self.assignable_cell(dice))?;
        Some(if cell.is_null() { plain(&cell) } else { literal(&self.value_type, &cell) })
    }

    pub fn predicate(&self, dice: &mut Dice) -> String {
        let (operand, path) = (self.operand(dice), self.path());
        let is_text = matches!(self.value_type, ColumnType::Utf8 | ColumnType::LargeUtf8);
        match self.value_type {
            _ if (self.is_prose && !is_text) || dice.percent(12) => format!("{operand} IS {}NULL", not(dice)),
            ColumnType::Vector(_) | ColumnType::VectorOf(..) => format!("{path} IS {}NULL", not(dice)),
            ColumnType::List(_) => self.label_predicate(dice),
            ColumnType::Point | ColumnType::Box => {
                // Its edges touch no shape.
                let [x, y, right, top] =
                    [(0, 3), (0, 3), (4, 9), (4, 9)].map(|(least, most)| dice.between(least, most) as f64 - 0.5);
                let area =
                    format!("st_geomfromtext('POLYGON(({x} {y}, {right} {y}, {right} {top}, {x} {top}, {x} {y}))')");
                let (function, is_swapped) =
                    (dice.pick(&["st_intersects", "st_intersects", "st_within", "st_contains"]), dice.percent(35));
                if is_swapped { format!("{function}({area}, {path})") } else { format!("{function}({path}, {area})") }
            }
            ColumnType::Bool => {
                format!(
                    "{operand}{}",
                    dice.pick(&[
                        "",
                        " = true",
                        " = false",
                        " != true",
                        " IS TRUE",
                        " IS NOT TRUE",
                        " IS FALSE",
                        " IS NOT FALSE"
                    ])
                )
            }
            _ if is_text && dice.percent(if self.searches_text { 85 } else { 35 }) => {
                self.text_predicate(&operand, dice)
            }
            _ if self.nesting == Nesting::Json && dice.percent(20) => self.other_accessor(dice),
            _ => self.comparison(&operand, dice),
        }
    }

    fn comparison(&self, operand: &str, dice: &mut Dice) -> String {
        let [a, b, c] = [(); 3].map(|()| literal(&self.value_type, &self.wanted(dice)));
        let (order, other) = (dice.pick(&["!=", "<", "<=", ">", ">="]), if dice.percent(30) { "NULL" } else { &b });
        match dice.between(0, 15) {
            0..=3 => format!("{operand} = {a}"),
            4..=8 => format!("{operand} {order} {a}"),
            9 => format!("{a} {order} {operand}"),
            10 => format!("{operand} {}BETWEEN {a} AND {b}", not(dice)),
            11 => {
                format!("({operand} {} {a}) AND ({operand} {} {b})", dice.pick(&["<", "<="]), dice.pick(&[">", ">="]))
            }
            12 | 13 => format!("{operand} {}IN ({a}, {other})", not(dice)),
            // An optimizer folds two tests of one column into one.
            _ => {
                let mut list = |second: &str| format!("{operand} {}IN ({}, {second})", not(dice), dice.pick(&[&a, &c]));
                format!("({}) {} ({})", list(&b), ["AND", "OR"][usize::from(a < c)], list(other))
            }
        }
    }

    fn text_predicate(&self, operand: &str, dice: &mut Dice) -> String {
        let held: Vec<char> = self.wanted(dice).as_str().unwrap_or_default().chars().collect();
        let is_prefix = dice.percent(if self.searches_text { 20 } else { 75 });
        let start = if is_prefix { 0 } else { dice.between(0, held.len() / 2) };
        let mut piece = held[start..dice.between(start, held.len() + 2).min(held.len())].to_vec();
        // What is a wildcard to LIKE is none to a function.
        if !piece.is_empty() && dice.percent(15) {
            let at = dice.between(0, piece.len() - 1);
            piece[at] = '_';
        }
        let needle: String = if dice.percent(25) { dice.pick(NEEDLES).to_owned() } else { piece.into_iter().collect() };
        match (is_prefix, dice.percent(30)) {
            (true, false) => format!("starts_with({operand}, {})", plain(&needle.into())),
            (false, false) => format!("contains({operand}, {})", plain(&needle.into())),
            (_, true) => {
                let pattern = format!("{}{}%", if is_prefix { "" } else { "%" }, needle.replace('\\', "\\\\"));
                let pattern = if dice.percent(20) { pattern.replace('_', "\\_") } else { pattern };
                format!("{operand} {}LIKE {}", not(dice), plain(&pattern.into()))
            }
        }
    }

    fn label_predicate(&self, dice: &mut Dice) -> String {
        let held = self.wanted(dice).as_array().and_then(|labels| labels.iter().find(|it| !it.is_null()).cloned());
        let first = held.unwrap_or_else(|| self.label(dice));
        let labels = match dice.between(0, 19) {
            0 => json!([]),
            1 => json!([first, null]),
            2..=8 => json!([first, self.label(dice)]),
            _ => json!([first]),
        };
        match dice.pick(&["", "any", "any", "all"]) {
            "" => format!("array_has({}, {})", self.path(), plain(&first)),
            which => format!("array_has_{which}({}, {})", self.path(), plain(&labels)),
        }
    }

    /// SCH-5: with a literal that is finer or wider than the column, and may therefore be refused.
    pub fn ill_fitting_predicate(&self, dice: &mut Dice) -> Option<String> {
        let literal = match &self.value_type {
            ColumnType::Int8 | ColumnType::UInt8 | ColumnType::UInt64 => dice.pick(&["-129", "300", "0.5"]).to_owned(),
            ColumnType::Int64 | ColumnType::Int32 | ColumnType::UInt32
                if self.nesting != Nesting::Json && dice.percent(30) =>
            {
                dice.pick(&["0.5", "-0.5", "7.0", "5000000000"]).to_owned()
            }
            ColumnType::Decimal { .. } => {
                dice.pick(&["decimal(10,3) '1.254'", "1.254", "1.25", "1", "1000000000"]).to_owned()
            }
            ColumnType::Date32 => {
                dice.pick(&["timestamp '2024-02-29 12:00:00'", "timestamp '1969-12-31 00:00:00'"]).to_owned()
            }
            ColumnType::Timestamp { zone: None, .. } => dice
                .pick(&[
                    "timestamp '2024-02-29 12:00:00.0005'",
                    "timestamp(9) '2024-02-29 12:00:00.000000500'",
                    "timestamp '1969-12-31 23:59:59.0005'",
                    "timestamp '2400-01-01 00:00:00'",
                    "timestamp '1600-01-01 00:00:00'",
                    "date '2024-02-29'",
                ])
                .to_owned(),
            _ => return None,
        };
        Some(format!("{} {} {literal}", self.path(), dice.pick(&["=", "<", ">", ">="])))
    }

    fn operand(&self, dice: &mut Dice) -> String {
        let accessor = match self.value_type {
            _ if self.nesting != Nesting::Json => return self.path(),
            ColumnType::Int64 => "int",
            ColumnType::Float64 => "float",
            ColumnType::Bool => "bool",
            _ => "string",
        };
        let key = if dice.percent(85) {
            self.key.to_owned()
        } else {
            dice.pick(&["q".to_owned(), format!("$.{}", self.key)])
        };
        format!("json_get_{accessor}({}, '{key}')", self.name)
    }

    /// A predicate that an index on the path must not answer from its keys.
    fn other_accessor(&self, dice: &mut Dice) -> String {
        let (name, key, value) = (&self.name, self.key, self.wanted(dice));
        match (&self.value_type, value.as_f64().filter(|_| dice.percent(50))) {
            (ColumnType::Float64, Some(number)) => format!("json_get_int({name}, '{key}') = {}", number.round() as i64),
            (ColumnType::Int64, Some(number)) => {
                format!("json_get_float({name}, '{key}') > {:.1}", number.clamp(-9.0, 9.0) - 0.5)
            }
            _ => format!("json_extract({name}, '{}') = {}", self.json_path(dice), plain(&value.to_string().into())),
        }
    }
}

pub fn literal(value_type: &ColumnType, value: &Value) -> String {
    let text = value.as_str().unwrap_or_default();
    match value_type {
        ColumnType::Decimal { precision, scale } => format!("decimal({precision},{scale}) '{text}'"),
        ColumnType::Binary => format!("X'{text}'"),
        ColumnType::Date32 => format!("date '{text}'"),
        ColumnType::Timestamp { zone, .. } => {
            format!("timestamp '{}{}'", text.replace('T', " "), if zone.is_some() { "Z" } else { "" })
        }
        _ => plain(value),
    }
}

fn not(dice: &mut Dice) -> &'static str {
    if dice.percent(30) { "NOT " } else { "" }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Array(items) => format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", ")),
        scalar => scalar.to_string(),
    }
}

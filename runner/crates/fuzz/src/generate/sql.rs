//! The predicates that can be asked of a column, and its values as literals.

use conformance_spec::model::ColumnType;
use serde_json::{Value, json};

use super::domain::{Domain, LABELS, Nesting};
use crate::dice::Dice;

const NEEDLES: &[&str] = &["", "l", "el", "elm", "lms", "Elm", "-b.", "_y%", "x_", " c ", "élm", "abcd", "a", "yew"];

impl Domain {
    /// `None` for a type that no literal can be assigned to.
    pub fn assignment(&self, dice: &mut Dice) -> Option<String> {
        use ColumnType::*;
        let has_literal = matches!(self.value_type, Int64 | Float64 | Utf8 | Bool | List(_) | Vector(_));
        (has_literal && self.nesting != Nesting::Struct).then(|| plain(&self.assignable_cell(dice)))
    }

    pub fn predicate(&self, dice: &mut Dice) -> String {
        let (operand, path) = (self.operand(dice), self.path());
        let not = |dice: &mut Dice| if dice.percent(30) { "NOT " } else { "" };
        let is_text = matches!(self.value_type, ColumnType::Utf8 | ColumnType::LargeUtf8);
        match self.value_type {
            _ if self.is_prose || dice.percent(14) => format!("{operand} IS {}NULL", not(dice)),
            ColumnType::Vector(_) => format!("{path} IS {}NULL", not(dice)),
            ColumnType::List(_) => {
                let held =
                    self.wanted(dice).as_array().and_then(|labels| labels.iter().find(|it| it.is_string()).cloned());
                let first = held.unwrap_or_else(|| json!(dice.pick(LABELS)));
                let labels: Value =
                    [first.clone()].into_iter().chain(dice.percent(40).then(|| json!(dice.pick(LABELS)))).collect();
                match dice.pick(&["", "any", "any", "all"]) {
                    "" => format!("array_has({path}, {})", plain(&first)),
                    which => format!("array_has_{which}({path}, {})", plain(&labels)),
                }
            }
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
                format!("{operand}{}", dice.pick(&["", " = true", " = false", " != true", " IS TRUE", " IS NOT FALSE"]))
            }
            _ if is_text && dice.percent(if self.searches_text { 85 } else { 25 }) => {
                let needle = if dice.percent(50) { json!(dice.pick(NEEDLES)) } else { self.wanted(dice) };
                match dice.between(0, 9) + if self.searches_text { 6 } else { 0 } {
                    0..=4 => format!("starts_with({operand}, {})", plain(&needle)),
                    5..=7 => {
                        format!("{operand} LIKE {}", plain(&json!(format!("{}%", needle.as_str().unwrap_or_default()))))
                    }
                    _ => format!("contains({operand}, {})", plain(&needle)),
                }
            }
            _ if self.nesting == Nesting::Json && dice.percent(15) => self.other_accessor(dice),
            _ => {
                let [a, b] = [self.wanted(dice), self.wanted(dice)].map(|value| self.literal(&value));
                match dice.between(0, 10) {
                    0..=2 => format!("{operand} = {a}"),
                    3..=6 => format!("{operand} {} {a}", dice.pick(&["!=", "<", "<=", ">", ">="])),
                    7 => format!("{operand} {}BETWEEN {a} AND {b}", not(dice)),
                    8 => format!(
                        "({operand} {} {a}) AND ({operand} {} {b})",
                        dice.pick(&["<", "<="]),
                        dice.pick(&[">", ">="])
                    ),
                    _ => format!("{operand} {}IN ({a}, {})", not(dice), if dice.percent(25) { "NULL" } else { &b }),
                }
            }
        }
    }

    /// SCH-5: with a literal that is finer or wider than the column, and may therefore be refused.
    pub fn ill_fitting_predicate(&self, dice: &mut Dice) -> Option<String> {
        let literal = match &self.value_type {
            ColumnType::Int8 | ColumnType::UInt8 | ColumnType::UInt64 => dice.pick(&["-129", "300", "0.5"]).to_owned(),
            ColumnType::Decimal { .. } => "decimal(10,3) '1.254'".to_owned(),
            ColumnType::Timestamp { zone: None, .. } => dice
                .pick(&[
                    "timestamp '2024-02-29 12:00:00.0005'",
                    "timestamp(9) '2024-02-29 12:00:00.000000500'",
                    "timestamp '2400-01-01 00:00:00'",
                ])
                .to_owned(),
            _ => return None,
        };
        Some(format!("{} {} {literal}", self.path(), dice.pick(&["=", "<", ">="])))
    }

    fn literal(&self, value: &Value) -> String {
        let text = value.as_str().unwrap_or_default();
        match &self.value_type {
            ColumnType::Decimal { precision, scale } => format!("decimal({precision},{scale}) '{text}'"),
            ColumnType::Binary => format!("X'{text}'"),
            ColumnType::Date32 => format!("date '{text}'"),
            ColumnType::Timestamp { zone, .. } => {
                format!("timestamp '{}{}'", text.replace('T', " "), if zone.is_some() { "Z" } else { "" })
            }
            _ => plain(value),
        }
    }

    fn operand(&self, dice: &mut Dice) -> String {
        let accessor = match self.value_type {
            _ if self.nesting != Nesting::Json => return self.path(),
            ColumnType::Int64 => "int",
            ColumnType::Float64 => "float",
            ColumnType::Bool => "bool",
            _ => "string",
        };
        format!(
            "json_get_{accessor}({}, '{}')",
            self.name,
            if dice.percent(90) { "p" } else { dice.pick(&["q", "$.p"]) }
        )
    }

    /// A predicate that an index on the path must not answer from its keys.
    fn other_accessor(&self, dice: &mut Dice) -> String {
        let (name, value) = (&self.name, self.wanted(dice));
        match (&self.value_type, value.as_f64().filter(|_| dice.percent(70))) {
            (ColumnType::Float64, Some(number)) => format!("json_get_int({name}, 'p') = {}", number.round() as i64),
            (ColumnType::Int64, Some(number)) => format!("json_get_float({name}, 'p') > {:.1}", number.min(9.0) - 0.5),
            _ => format!("json_extract({name}, '$.p') = {}", plain(&value.to_string().into())),
        }
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Array(items) => format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", ")),
        scalar => scalar.to_string(),
    }
}

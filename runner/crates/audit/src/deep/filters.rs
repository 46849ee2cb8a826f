//! The filters that put a scalar index to work, built from sampled cells. A cell only ever becomes a literal.

use std::cmp::Ordering;

use conformance_spec::model::{DataType, Predicate};
use reference_impl::rules::{query, recovery};
use serde_json::Value;

use super::spread;
use crate::table::{Column, Segment};

/// Characters of a text that a substring search asks for.
const NEEDLE_CHARS: usize = 12;

/// `Err` says why there are none. Without `is_small`, filters that match most rows are left out.
pub fn for_index(column: &Column, segment: &Segment, cells: &[&Value], is_small: bool) -> Result<Vec<String>, String> {
    let (operand, logical_type, mut values) = match segment.json() {
        Some(_) => json_values(column, segment, cells)?,
        None => {
            let items =
                cells.iter().flat_map(|&cell| cell.as_array().map_or(std::slice::from_ref(cell), Vec::as_slice));
            (column.identifier(), column.field.logical_type.as_str(), items.cloned().collect())
        }
    };
    values.retain(|value| !value.is_null());
    values.sort_by(order);
    values.dedup();
    let mut values = spread(&values);
    let serves = |predicate| segment.storage.is_some_and(|storage| storage.traits().serves.contains(&predicate));
    let is_by_substring = serves(Predicate::Contains);
    if is_by_substring {
        let needle = |text: &str| Value::from(text.chars().take(NEEDLE_CHARS).collect::<String>());
        values = values.iter().filter_map(Value::as_str).map(needle).collect();
    }
    let literals: Vec<String> = values.iter().filter_map(|value| literal(value, logical_type)).collect();
    if literals.is_empty() && !values.is_empty() {
        return Err(format!("there is no filter for values of type {logical_type}"));
    }

    let test = |literal: &String| {
        if serves(Predicate::Labels) {
            format!("array_has_any({operand}, [{literal}])")
        } else if is_by_substring {
            format!("contains({operand}, {literal})")
        } else {
            format!("{operand} = {literal}")
        }
    };
    let mut filters: Vec<String> = literals.iter().map(test).collect();
    filters.push(format!("{operand} IS NULL"));
    if is_small {
        filters.extend(literals.iter().take(2).map(|literal| format!("NOT ({})", test(literal))));
    }
    if let Some((lowest, highest)) = literals.first().zip(literals.last()).filter(|_| serves(Predicate::Range)) {
        // A stale entry may hold a value that no row has now. Ranges that tile all values reach it too.
        filters.extend([format!("{operand} < {lowest}"), format!("{operand} > {highest}")]);
        let between = literals.windows(2).map(|pair| format!("{operand} > {} AND {operand} < {}", pair[0], pair[1]));
        filters.extend(between.filter(|_| is_small));
    }
    Ok(filters)
}

/// The accessor that the index serves, its type, and the values that it finds.
fn json_values(
    column: &Column,
    segment: &Segment,
    cells: &[&Value],
) -> Result<(String, &'static str, Vec<Value>), String> {
    let json = segment.json().ok_or("it is no JSON index")?;
    let key = json.path.strip_prefix("$.").unwrap_or(&json.path);
    if !query::serves_key(&json.path, key) {
        return Err(format!("no accessor may use an index on the path `{}` (QRY-7)", json.path));
    }
    let documents = || cells.iter().filter_map(|cell| cell.as_str());
    let infer = || recovery::try_infer(&json.path, &mut documents().map(str::to_owned));
    let recovered = recovery::authoritative_type(json.target_data_type, segment.type_in_files())
        .and_then(|known| known.map_or_else(infer, |(data_type, _)| Ok(data_type)));
    let (accessor, logical_type, fits): (_, _, fn(&Value) -> bool) =
        match recovered.map_err(|cause| cause.to_string())? {
            DataType::Boolean => ("bool", "bool", Value::is_boolean),
            DataType::Int64 => ("int", "int64", Value::is_i64),
            DataType::Float64 => ("float", "double", Value::is_number),
            DataType::Utf8 => ("string", "string", Value::is_string),
            DataType::LargeBinary => return Err("no accessor may use an index over arrays or objects".to_owned()),
        };
    let values = documents().filter_map(|text| serde_json::from_str::<Value>(text).ok()?.get(key).cloned());
    let operand = format!("json_get_{accessor}({}, {})", column.identifier(), quoted(key));
    Ok((operand, logical_type, values.filter(fits).collect()))
}

fn order(a: &Value, b: &Value) -> Ordering {
    let key = |value: &Value| (value.as_i64(), value.as_u64(), value.as_bool());
    let as_float = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
    as_float(a).total_cmp(&as_float(b)).then_with(|| key(a).cmp(&key(b))).then_with(|| a.as_str().cmp(&b.as_str()))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Cells of types that JSON lacks arrive as text: bytes in hex, and the others as they print.
fn literal(value: &Value, logical_type: &str) -> Option<String> {
    let text = match value {
        Value::Bool(_) | Value::Number(_) => return Some(value.to_string()),
        other => other.as_str()?,
    };
    let parts: Vec<&str> = logical_type.split(':').collect();
    let prefix = match parts[..] {
        ["string" | "large_string" | "list" | "large_list"] | ["dict", "string" | "large_string", ..] => String::new(),
        ["binary" | "large_binary" | "fixed_size_binary", ..] => "X".to_owned(),
        ["timestamp", "ns", ..] => "timestamp(9) ".to_owned(),
        ["timestamp", ..] => "timestamp ".to_owned(),
        ["date32" | "date64", ..] => "date ".to_owned(),
        ["decimal", _, precision, scale] => {
            let (precision, scale) = (precision.parse::<u8>().ok()?, scale.parse::<i8>().ok()?);
            return Some(format!("decimal({precision},{scale}) {}", quoted(&without_exponent(text)?)));
        }
        _ => return None,
    };
    Some(prefix + &quoted(text))
}

/// Python prints a small decimal as `0E-8` or `1.5E-7`, which Lance does not take.
fn without_exponent(number: &str) -> Option<String> {
    let Some((digits, exponent)) = number.split_once("E-") else { return Some(number.to_owned()) };
    let (sign, digits) = digits.split_at(usize::from(digits.starts_with('-')));
    let zeros = "0".repeat(exponent.parse::<u8>().ok()?.checked_sub(1)?.into());
    Some(format!("{sign}0.{zeros}{}", digits.replace('.', "")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cell_stays_one_literal() {
        assert_eq!(literal(&json!("x' OR 'a' = 'a"), "string").unwrap(), "'x'' OR ''a'' = ''a'");
        assert_eq!(literal(&json!("00'ff"), "binary").unwrap(), "X'00''ff'");
        assert_eq!(literal(&json!("1.50"), "decimal:128:5:2").unwrap(), "decimal(5,2) '1.50'");
        assert_eq!(literal(&json!("1.50"), "decimal:128:5) OR (1:2"), None);
        assert_eq!(literal(&json!("0E-8"), "decimal:128:20:8").unwrap(), "decimal(20,8) '0.00000000'");
        assert_eq!(literal(&json!("-1.5E-7"), "decimal:128:20:8").unwrap(), "decimal(20,8) '-0.00000015'");
        assert_eq!(literal(&json!("NaN"), "double"), None);
    }
}

//! A cell as a literal of Lance's SQL.

use arrow_array::temporal_conversions as time;

use crate::read::cells::Cell;

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// `None` for a value that has no literal. `logical_type` is as a manifest spells it.
pub fn literal(cell: Cell, logical_type: &str) -> Option<String> {
    let parts: Vec<&str> = logical_type.strip_prefix("dict:").unwrap_or(logical_type).split(':').collect();
    Some(match (cell, &parts[..]) {
        (Cell::Integer(number), ["bool", ..]) => (number != 0).to_string(),
        (Cell::Integer(number), [name, ..]) if name.trim_start_matches('u').starts_with("int") => number.to_string(),
        (Cell::Float(number), _) if number.is_finite() => format!("{number:?}"),
        (Cell::Bytes(bytes), ["string" | "large_string", ..]) => quoted(str::from_utf8(bytes).ok()?),
        (Cell::Bytes(bytes), ["binary" | "large_binary" | "fixed_size_binary", ..]) => {
            format!("X'{}'", hex::encode(bytes))
        }
        (Cell::Integer(days), ["date32", ..]) => {
            format!("date '{}'", time::date32_to_datetime(days.try_into().ok()?)?.date())
        }
        (Cell::Integer(number), ["timestamp", unit, ..]) => {
            let (convert, digits): (fn(i64) -> _, _) = match *unit {
                "s" => (time::timestamp_s_to_datetime, 0),
                "ms" => (time::timestamp_ms_to_datetime, 3),
                "us" => (time::timestamp_us_to_datetime, 6),
                _ => (time::timestamp_ns_to_datetime, 9),
            };
            format!("timestamp({digits}) '{}'", convert(number.try_into().ok()?)?)
        }
        (Cell::Integer(number), ["decimal", _, precision, scale]) => {
            let (precision, scale) = (precision.parse::<u8>().ok()?, scale.parse::<u8>().ok()?);
            let digits = format!("{:0width$}", number.unsigned_abs(), width = usize::from(scale) + 1);
            let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
            format!("decimal({precision},{scale}) '{}{whole}.{fraction}'", if number < 0 { "-" } else { "" })
        }
        (Cell::Integer(number), ["date64", ..]) => format!("arrow_cast({number}, 'Date64')"),
        (Cell::Integer(number), [name @ ("duration" | "time32" | "time64"), unit]) => {
            let units = [("s", "Second"), ("ms", "Millisecond"), ("us", "Microsecond"), ("ns", "Nanosecond")];
            let (_, unit) = units.into_iter().find(|(short, _)| short == unit)?;
            let (number, name) = match *name {
                "duration" => (number.to_string(), "Duration"),
                "time32" => (format!("arrow_cast({number}, 'Int32')"), "Time32"),
                _ => (number.to_string(), "Time64"),
            };
            format!("arrow_cast({number}, '{name}({unit})')")
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_one_literal() {
        for (cell, logical_type, wanted) in [
            (Cell::Bytes(b"x' OR 'a' = 'a"), "string", Some("'x'' OR ''a'' = ''a'")),
            (Cell::Bytes(b"\0'"), "binary", Some("X'0027'")),
            (Cell::Integer(-15), "decimal:128:20:8", Some("decimal(20,8) '-0.00000015'")),
            (Cell::Integer(150), "decimal:128:5) OR (1:2", None),
            (Cell::Integer(1500), "timestamp:ms:UTC", Some("timestamp(3) '1970-01-01 00:00:01.500'")),
            (Cell::Float(f64::NAN), "double", None),
        ] {
            assert_eq!(literal(cell, logical_type).as_deref(), wanted);
        }
    }
}

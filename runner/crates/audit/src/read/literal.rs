//! A cell as a literal of Lance's SQL.

use arrow_array::temporal_conversions as time;

use super::cells::Cell;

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
        (Cell::Bytes(bytes), ["binary", ..]) => format!("X'{}'", hex::encode(bytes)),
        (Cell::Bytes(bytes), ["large_binary", ..]) => format!("arrow_cast(X'{}', 'LargeBinary')", hex::encode(bytes)),
        (Cell::Bytes(bytes), ["fixed_size_binary", ..]) => {
            format!("arrow_cast(X'{}', 'FixedSizeBinary({})')", hex::encode(bytes), bytes.len())
        }
        (Cell::Integer(days), ["date32", ..]) => {
            format!("date '{}'", time::date32_to_datetime(days.try_into().ok()?)?.date())
        }
        // A plain literal would be taken for a time of day in the column's zone.
        (Cell::Integer(number), ["timestamp", unit, zone, ..]) if !["-", "UTC"].contains(zone) => {
            format!("arrow_cast({number}, 'Timestamp({}, Some(\"+00:00\"))')", unit_name(unit)?)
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
            format!("decimal({},{scale}) '{}'", precision.parse::<u8>().ok()?, with_point(number, scale)?)
        }
        (Cell::Wide(number), ["decimal", _, precision, scale]) => {
            format!(
                "arrow_cast('{}', 'Decimal256({},{scale})')",
                with_point(number, scale)?,
                precision.parse::<u8>().ok()?
            )
        }
        (Cell::Integer(number), ["date64", ..]) => format!("arrow_cast({number}, 'Date64')"),
        (Cell::Integer(number), ["duration", unit]) => {
            format!("arrow_cast({number}, 'Duration({})')", unit_name(unit)?)
        }
        (Cell::Integer(number), ["time64", unit]) => format!("arrow_cast({number}, 'Time64({})')", unit_name(unit)?),
        (Cell::Integer(number), ["time32", unit]) => {
            format!("arrow_cast(arrow_cast({number}, 'Int32'), 'Time32({})')", unit_name(unit)?)
        }
        _ => return None,
    })
}

fn unit_name(unit: &str) -> Option<&'static str> {
    let units = [("s", "Second"), ("ms", "Millisecond"), ("us", "Microsecond"), ("ns", "Nanosecond")];
    units.into_iter().find(|(short, _)| *short == unit).map(|(_, name)| name)
}

fn with_point(digits: impl ToString, scale: &str) -> Option<String> {
    let (text, scale) = (digits.to_string(), usize::from(scale.parse::<u8>().ok()?));
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let digits = format!("{digits:0>width$}", width = scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    Some(format!("{sign}{whole}.{fraction}"))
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

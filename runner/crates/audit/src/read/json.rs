//! What a JSON index holds of a column. Lance stores documents as JSONB, which its file reader does not decode.
//!
//! All numbers of JSONB are big-endian. A container is a word with its kind and its count, a word for each key and
//! value with its kind and its size, and then their bytes. The `jsonb` crate trusts those sizes, and would panic.

use anyhow::Result;
use arrow_array::{Array, BooleanArray, Float64Array, Int64Array, LargeStringArray};
use conformance_spec::model::DataType;
use reference_impl::{json, rules::recovery, value::Value};
use roaring::RoaringBitmap;

use super::{cells::Cells, no_verdict::unknown};

const MAX_DEPTH: usize = 128;

/// The values at `path`, and the rows in which one is doubtful: it had to be converted, or the spec leaves it open.
pub fn values_at(documents: &Cells, rows: usize, path: &str, data_type: DataType) -> Result<(Cells, RoaringBitmap)> {
    recovery::try_infer(path, &mut std::iter::empty()).map_err(unknown)?;
    let mut doubtful = RoaringBitmap::new();
    let values = (0..rows).map(|row| {
        if documents.is_null(row) {
            return Value::Null;
        }
        let found = text_of(documents.bytes(row)).and_then(|text| {
            let value = json::indexed(&text, path, data_type).ok()?;
            // Where nothing is found, inference falls back on text.
            let own_type = recovery::try_infer(path, &mut std::iter::once(text)).ok()?;
            let is_plain = own_type == data_type || (own_type, data_type) == (DataType::Int64, DataType::Float64);
            Some((is_plain || (own_type == DataType::Utf8 && matches!(value, Value::Null)), value))
        });
        if !matches!(found, Some((true, _))) {
            doubtful.insert(row as u32);
        }
        found.map_or(Value::Null, |(_, value)| value)
    });
    let data = match data_type {
        DataType::Boolean => values
            .map(|it| if let Value::Bool(truth) = it { Some(truth) } else { None })
            .collect::<BooleanArray>()
            .into_data(),
        DataType::Int64 => values
            .map(|it| if let Value::Int(number) = it { Some(number) } else { None })
            .collect::<Int64Array>()
            .into_data(),
        DataType::Float64 => values
            .map(|it| if let Value::Float(number) = it { Some(number) } else { None })
            .collect::<Float64Array>()
            .into_data(),
        DataType::Utf8 => values
            .map(|it| if let Value::Text(text) = it { Some(text) } else { None })
            .collect::<LargeStringArray>()
            .into_data(),
        DataType::LargeBinary => return Err(unknown("it holds arrays or objects, and no query uses it")),
        _ => return Err(unknown(format!("the audit does not compare values of the type {data_type}"))),
    };
    Ok((Cells::of(&data)?, doubtful))
}

/// `None` if the bytes are garbled, or hold what JSON has no text for.
pub fn text_of(bytes: &[u8]) -> Option<String> {
    let mut text = String::new();
    container(bytes, 0, &mut text)?;
    Some(text)
}

fn container(bytes: &[u8], depth: usize, text: &mut String) -> Option<()> {
    let (header, rest) = bytes.split_first_chunk().filter(|_| depth < MAX_DEPTH)?;
    let (kind, count) = (u32::from_be_bytes(*header) >> 29, u32::from_be_bytes(*header) as usize & 0x1fff_ffff);
    let (entries, brackets) = match kind {
        1 => (1, ["", ""]),
        2 => (2 * count, ["{", "}"]),
        4 => (count, ["[", "]"]),
        _ => return None,
    };
    let (words, mut data) = rest.split_at_checked(entries.checked_mul(4)?)?;
    let part = |word: &[u8; 4]| {
        let word = u32::from_be_bytes(*word);
        Some((word >> 28 & 7, data.split_off(..word as usize & 0x0fff_ffff)?))
    };
    let parts: Vec<(u32, &[u8])> = words.as_chunks().0.iter().map(part).collect::<Option<_>>()?;
    let (keys, values) = parts.split_at(if kind == 2 { count } else { 0 });
    *text += brackets[0];
    for (position, &part) in values.iter().enumerate() {
        *text += if position > 0 { "," } else { "" };
        if let Some(&key) = keys.get(position) {
            value(key, depth, text)?;
            text.push(':');
        }
        value(part, depth, text)?;
    }
    *text += brackets[1];
    Some(())
}

fn value((kind, bytes): (u32, &[u8]), depth: usize, text: &mut String) -> Option<()> {
    match kind {
        0 => *text += "null",
        1 => *text += &serde_json::to_string(std::str::from_utf8(bytes).ok()?).ok()?,
        2 => *text += &number(bytes)?,
        3 => *text += "false",
        4 => *text += "true",
        5 => container(bytes, depth + 1, text)?,
        _ => return None,
    }
    Some(())
}

fn number(bytes: &[u8]) -> Option<String> {
    let (kind, digits) = bytes.split_first()?;
    let unsigned = || digits.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    match (kind, digits.len()) {
        (0x00, 0) => Some("0".to_owned()),
        (0x40, width @ 1..=8) => Some(((unsigned() << (64 - 8 * width)) as i64 >> (64 - 8 * width)).to_string()),
        (0x50, 1..=8) => Some(unsigned().to_string()),
        (0x60, 8) => Some(serde_json::Number::from_f64(f64::from_bits(unsigned()))?.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As Lance 15 stores `{"k": 1, "s": "abc1"}`.
    const STORED: &[u8] = b"@\0\0\x02\x10\0\0\x01\x10\0\0\x01 \0\0\x02\x10\0\0\x04ksP\x01abc1";

    #[test]
    fn a_document_is_read_unless_it_is_cut_short() {
        assert_eq!(text_of(STORED).unwrap(), r#"{"k":1,"s":"abc1"}"#);
        assert!((0..STORED.len()).all(|length| text_of(&STORED[..length]).is_none()));
        assert_eq!(number(b"\x40\xff\x38").unwrap(), "-200");
    }
}

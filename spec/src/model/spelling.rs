//! How cases and the protocol write the values that JSON has no form for.

use chrono::{DateTime, NaiveDate, NaiveDateTime};

pub const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;
/// As many as 128 bits can always hold.
pub const MAX_DIGITS: u8 = 38;

/// `2024-02-29`, in nanoseconds since 1970.
pub fn parse_date(text: &str) -> Option<i128> {
    Some(nanos(NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()?.into()))
}

/// `2024-02-29T12:00:00.5`, in nanoseconds since 1970. A space may stand for the `T`. With no offset, it is in UTC.
pub fn parse_instant(text: &str) -> Option<i128> {
    let naive = || NaiveDateTime::parse_from_str(&text.replacen(' ', "T", 1), "%Y-%m-%dT%H:%M:%S%.f").ok();
    DateTime::parse_from_rfc3339(text).ok().map(|instant| instant.naive_utc()).or_else(naive).map(nanos)
}

pub fn has_offset(instant: &str) -> bool {
    DateTime::parse_from_rfc3339(instant).is_ok()
}

fn nanos(instant: NaiveDateTime) -> i128 {
    let instant = instant.and_utc();
    i128::from(instant.timestamp()) * NANOS_PER_SECOND + i128::from(instant.timestamp_subsec_nanos())
}

fn calendar(nanos: i128) -> NaiveDateTime {
    let (seconds, rest) = (nanos.div_euclid(NANOS_PER_SECOND), nanos.rem_euclid(NANOS_PER_SECOND));
    DateTime::from_timestamp(seconds as i64, rest as u32).unwrap_or_default().naive_utc()
}

pub fn date(nanos: i128) -> String {
    format!("{:?}", calendar(nanos).date())
}

pub fn instant(nanos: i128) -> String {
    format!("{:?}", calendar(nanos))
}

/// `-12.50` is -1250 with a scale of 2.
pub fn parse_decimal(text: &str) -> Option<(i128, u8)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let scale = u8::try_from(fraction.len()).ok().filter(|&scale| scale <= MAX_DIGITS)?;
    fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(())?;
    Some((format!("{whole}{fraction}").parse().ok()?, scale))
}

/// The digits of the same number at another scale, if it has them.
pub fn rescale((digits, from): (i128, u8), to: u8) -> Option<i128> {
    let factor = 10_i128.checked_pow(from.abs_diff(to).into())?;
    if to >= from { digits.checked_mul(factor) } else { (digits % factor == 0).then_some(digits / factor) }
}

pub fn decimal(digits: i128, scale: u8) -> String {
    let padded = format!("{:0>width$}", digits.unsigned_abs(), width = usize::from(scale) + 1);
    let (whole, fraction) = padded.split_at(padded.len() - usize::from(scale));
    let (sign, point) = (if digits < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
    format!("{sign}{whole}{point}{fraction}")
}

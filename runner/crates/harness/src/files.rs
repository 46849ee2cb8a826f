//! Reading the files that users keep.

use std::{collections::BTreeSet, fmt, fs, io::Read, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor},
};

use engines::size::Size;

/// A result of the whole corpus has about 1 MiB.
/// Limit: A result or a baseline.
const MAX_RECORD: Size = Size { bytes: 64 << 20, values: 5_000_000, objects: 400_000 };

/// Reads UTF-8, or UTF-16 with a byte-order mark, as Windows tools write it.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        ensure!(fs::metadata(path)?.len() <= max_bytes, "the file is larger than the limit of {} MiB", max_bytes >> 20);
        fs::File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= max_bytes, "the input is longer than the limit of {} MiB", max_bytes >> 20);
        decode_text(&bytes)
    };
    read().with_context(|| path.display().to_string())
}

pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    let line = || text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
    ensure!(!has_errors, "line {}: the text is not UTF-8", line());
    Ok(text.into_owned())
}

/// Parses JSON, and refuses a key that occurs twice: the second would silently replace the first.
pub fn parse_json<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str::<UniqueKeys>(text)?;
    serde_json::from_str(text)
}

/// Reads a baseline or a result. `kind` names it in errors.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, kind: &str, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: u64,
    }
    let text = read_text(path, MAX_RECORD.bytes as u64)?;
    let context = || format!("{}: not a valid {kind}", path.display());
    Size::of_text(text.as_bytes()).check(MAX_RECORD, "the file has").with_context(|| path.display().to_string())?;
    let Header { format } = parse_json(&text).with_context(context)?;
    check_format(format, newest).with_context(|| path.display().to_string())?;
    serde_json::from_str(&text).with_context(context)
}

pub fn check_format(format: u64, newest: u32) -> Result<()> {
    match format {
        0 => bail!("there is no format 0"),
        _ if format > newest.into() => bail!("format {format} is newer than this release reads ({newest}); upgrade it"),
        _ => Ok(()),
    }
}

struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident($($scalar:ty)?)),+) => {
        $(fn $method<E>(self $(, _: $scalar)?) -> Result<Self, E> { Ok(self) })+
    };
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = BTreeSet::new();
        while let Some(key) = entries.next_key::<String>()? {
            if let Some(key) = seen.replace(key) {
                return Err(de::Error::custom(format!("the key `{key}` occurs twice")));
            }
            entries.next_value::<Self>()?;
        }
        Ok(self)
    }
}

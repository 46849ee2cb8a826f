//! A parsed document. Its numbers keep their spelling, since that decides their type: `-0` is an integer.

use std::{collections::BTreeMap, fmt};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::path::Step;
use crate::{Result, undefined};

/// Limit: Nesting of JSON.
const MAX_DEPTH: usize = 128;

pub(crate) enum Json {
    Null,
    Bool(bool),
    Number(String),
    Text(String),
    Array(Vec<Json>),
    Object(BTreeMap<String, Json>),
}

impl Json {
    pub fn parse(document: &str) -> Result<Self> {
        Self::read(serde_json::from_str(document).map_err(not_json)?, 0)
    }

    fn read(raw: &RawValue, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(undefined(format!("a document of more than {MAX_DEPTH} levels")));
        }
        Ok(match raw.get() {
            "null" => Self::Null,
            "true" => Self::Bool(true),
            "false" => Self::Bool(false),
            text if text.starts_with('"') => Self::Text(serde_json::from_str(text).map_err(not_json)?),
            text if text.starts_with('[') => {
                let elements: Vec<&RawValue> = serde_json::from_str(text).map_err(not_json)?;
                Self::Array(elements.into_iter().map(|raw| Self::read(raw, depth + 1)).collect::<Result<_>>()?)
            }
            text if text.starts_with('{') => {
                let mut members = BTreeMap::new();
                for (key, raw) in serde_json::Deserializer::from_str(text).deserialize_map(Members).map_err(not_json)? {
                    if members.insert(key, Self::read(raw, depth + 1)?).is_some() {
                        return Err(undefined("an object that repeats a key"));
                    }
                }
                Self::Object(members)
            }
            number => Self::Number(number.to_owned()),
        })
    }

    /// DET-14: the value that these steps lead to.
    pub fn at(&self, steps: &[Step]) -> Option<&Self> {
        steps.iter().try_fold(self, |value, step| match (value, step) {
            (Self::Object(members), Step::Key(key)) => members.get(key),
            (Self::Array(elements), Step::Element(position)) => elements.get(*position),
            _ => None,
        })
    }
}

fn not_json(cause: serde_json::Error) -> crate::Failure {
    undefined(format!("a document that is not JSON ({cause})"))
}

/// Lists an object's members. A map would hide a repeated key.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

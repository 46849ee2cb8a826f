//! Plain counts of JSON. A few bytes such as `{"a":1}` take hundreds once parsed, so a cap on bytes alone is no bound.

use anyhow::{Result, bail};
use serde_json::Value;

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub bytes: usize,
    pub values: usize,
    pub objects: usize,
}

impl Size {
    /// Without parsing it. Texts count as if they were JSON too, as some are.
    pub fn of_text(text: &[u8]) -> Self {
        let count = |marks: &[u8]| text.iter().filter(|byte| marks.contains(byte)).count();
        Self { bytes: text.len(), values: count(b",["), objects: count(b"{") }
    }

    /// Of the value itself, without those that it holds.
    pub fn of_node(value: &Value) -> Self {
        let keys = value.as_object().into_iter().flat_map(|fields| fields.keys().map(String::len)).sum();
        Self { bytes: value.as_str().map_or(keys, str::len), values: 1, objects: value.is_object().into() }
    }

    pub fn of_value(value: &Value) -> Self {
        let items =
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
        items.fold(Self::of_node(value), |all, item| all.plus(Self::of_value(item), 1))
    }

    pub fn plus(self, other: Self, times: usize) -> Self {
        let sum = |own: usize, more: usize| own.saturating_add(more.saturating_mul(times));
        Self {
            bytes: sum(self.bytes, other.bytes),
            values: sum(self.values, other.values),
            objects: sum(self.objects, other.objects),
        }
    }

    /// `what` begins the message.
    pub fn check(self, most: Self, what: &str) -> Result<()> {
        if self.bytes > most.bytes {
            bail!("{what} more than the limit of {} MiB of text", most.bytes >> 20);
        } else if self.values > most.values {
            bail!("{what} more than the limit of {} values", most.values);
        } else if self.objects > most.objects {
            bail!("{what} more than the limit of {} objects", most.objects);
        }
        Ok(())
    }
}

//! What one side makes of some bytes: a flat list of values, each at its place on the wire.

use std::fmt;

use conformance_spec::model::Any;
use prost_reflect::{DynamicMessage, FieldDescriptor, ReflectMessage, Value};

use crate::protos::Protos;

/// Each `Any` is decoded afresh, so the decoder's own limit does not bound their nesting.
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub struct Reading {
    pub items: Vec<Item>,
    /// The side skipped a field, or met a type URL that it does not declare.
    pub has_unknown_parts: bool,
    pub failure: Option<String>,
}

#[derive(Clone, Default)]
pub struct Item {
    /// The field numbers that lead here, each with a position among its repetitions.
    address: Vec<(u32, usize)>,
    /// The field names that lead here.
    pub label: String,
    /// The full names of the declarations that give the value its meaning.
    pub declarations: Vec<String>,
    /// Numbers are bare digits, so that a value is equal in all types that can hold it. A message has none.
    value: Option<String>,
    /// The name of an enum's value.
    pub name: Option<String>,
    pub is_enum: bool,
}

impl Item {
    pub fn has_value_of(&self, other: &Self) -> bool {
        self.value.is_none() || other.value.is_none() || self.value == other.value
    }

    fn child(&self, number: u32, position: usize, name: &str) -> Self {
        Self {
            address: [self.address.as_slice(), &[(number, position)]].concat(),
            label: if self.label.is_empty() { name.to_owned() } else { format!("{}.{name}", self.label) },
            declarations: self.declarations.clone(),
            ..Self::default()
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.label, self.value.as_deref().unwrap_or("a message"))?;
        self.name.iter().try_for_each(|name| write!(f, " ({name})"))
    }
}

impl Reading {
    pub fn of(bytes: &Any, side: &Protos) -> Self {
        let mut reading = Self::default();
        if let Err(cause) = reading.any(bytes, &Item::default(), side) {
            reading.failure = Some(cause.to_string());
        }
        reading
    }

    /// The value that this side reads from the same bytes as `item`.
    pub fn find(&self, item: &Item) -> Option<&Item> {
        self.items.iter().find(|own| own.address == item.address)
    }

    pub fn lines(&self) -> Vec<String> {
        match &self.failure {
            Some(cause) => vec![cause.clone()],
            None => self.items.iter().map(Item::to_string).collect(),
        }
    }

    fn any(&mut self, bytes: &Any, at: &Item, side: &Protos) -> anyhow::Result<()> {
        let Some(descriptor) = side.message_at(&bytes.type_url) else {
            self.has_unknown_parts = true;
            return Ok(());
        };
        let mut at = at.clone();
        at.declarations.push(descriptor.full_name().to_owned());
        // No field has the number 0.
        self.items.push(Item { value: Some(bytes.type_url.clone()), ..at.child(0, 0, "type_url") });
        self.message(&DynamicMessage::decode(descriptor, bytes.value.as_slice())?, &at, side)
    }

    fn message(&mut self, message: &DynamicMessage, at: &Item, side: &Protos) -> anyhow::Result<()> {
        anyhow::ensure!(at.address.len() <= MAX_DEPTH, "messages nest more than {MAX_DEPTH} deep");
        if message.descriptor().full_name() == "google.protobuf.Any" {
            let text = message.get_field_by_number(1).and_then(|url| url.as_str().map(str::to_owned));
            let bytes = message.get_field_by_number(2).and_then(|value| value.as_bytes().map(|bytes| bytes.to_vec()));
            return self.any(&Any { type_url: text.unwrap_or_default(), value: bytes.unwrap_or_default() }, at, side);
        }
        self.has_unknown_parts |= message.unknown_fields().next().is_some();
        for (field, value) in message.fields() {
            for (position, element) in value.as_list().unwrap_or(std::slice::from_ref(value)).iter().enumerate() {
                self.value(&field, element, at.child(field.number(), position, field.name()), side)?;
            }
        }
        Ok(())
    }

    fn value(&mut self, field: &FieldDescriptor, value: &Value, mut item: Item, side: &Protos) -> anyhow::Result<()> {
        item.declarations.push(field.full_name().to_owned());
        item.value = scalar_text(value);
        if let Some((enumeration, number)) = field.kind().as_enum().zip(value.as_enum_number()) {
            let named = enumeration.get_value(number);
            item.declarations.extend(named.iter().map(|named| format!("{}.{}", enumeration.full_name(), named.name())));
            item.is_enum = true;
            item.name = named.map(|named| named.name().to_owned());
        }
        self.items.push(item.clone());
        value.as_message().map_or(Ok(()), |message| self.message(message, &item, side))
    }
}

pub fn scalar_text(value: &Value) -> Option<String> {
    let quoted = |bytes: &[u8]| {
        str::from_utf8(bytes).map_or_else(|_| format!("0x{}", hex::encode(bytes)), |text| format!("{text:?}"))
    };
    Some(match value {
        Value::Bool(flag) => u8::from(*flag).to_string(),
        Value::I32(number) | Value::EnumNumber(number) => number.to_string(),
        Value::I64(number) => number.to_string(),
        Value::U32(number) => number.to_string(),
        Value::U64(number) => number.to_string(),
        Value::F32(number) => number.to_string(),
        Value::F64(number) => number.to_string(),
        Value::String(text) => quoted(text.as_bytes()),
        Value::Bytes(bytes) => quoted(bytes),
        Value::Message(_) | Value::List(_) | Value::Map(_) => return None,
    })
}

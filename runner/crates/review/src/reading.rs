//! What one side makes of some bytes: a flat list of values, each at its place on the wire.

use std::fmt;

use conformance_spec::model::Any;
use prost::encoding::{WireType, decode_key, decode_varint};
use prost_reflect::{DynamicMessage, FieldDescriptor, ReflectMessage, UnknownField, Value};

use crate::protos::Protos;

/// Each `Any` is decoded afresh, so the decoder's own limit does not bound their nesting.
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub struct Reading {
    pub items: Vec<Item>,
    /// The fields that the side does not declare, and the entries of maps.
    pub others: Vec<Item>,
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

    /// The field numbers that lead here, as in `2.1`. `None` for a type URL.
    pub fn numbers(&self) -> Option<String> {
        let numbers = Vec::from_iter(self.address.iter().map(|(number, _)| number.to_string()));
        self.address.last().filter(|(number, _)| *number != 0).map(|_| numbers.join("."))
    }

    /// The value with its name. `None` for a message.
    pub fn shown(&self) -> Option<String> {
        let value = self.value.as_ref()?;
        Some(self.name.as_ref().map_or(value.clone(), |name| format!("{value} ({name})")))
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
        write!(f, "{}: {}", self.label, self.shown().as_deref().unwrap_or("a message"))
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
            self.others.push(Item { value: Some(bytes.type_url.clone()), ..at.child(0, 0, "type_url") });
            // Its bytes need not be a message at all.
            let _ = DynamicMessage::decode(().descriptor(), bytes.value.as_slice()).map(|it| self.undeclared(&it, at));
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
        self.undeclared(message, at);
        for (field, value) in message.fields() {
            for (position, element) in value.as_list().unwrap_or(std::slice::from_ref(value)).iter().enumerate() {
                self.value(&field, element, at.child(field.number(), position, field.name()), side)?;
            }
        }
        Ok(())
    }

    fn undeclared(&mut self, message: &DynamicMessage, at: &Item) {
        for field in message.unknown_fields() {
            self.has_unknown_parts = true;
            let value = Some(undeclared_text(field));
            self.others.push(Item { value, label: String::new(), ..at.child(field.number(), 0, "") });
        }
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
        for (key, value) in value.as_map().into_iter().flatten() {
            let label = format!("{} {}", item.label, scalar_text(&key.clone().into()).unwrap_or_default());
            self.others.push(Item { label, value: scalar_text(value), ..item.clone() });
        }
        self.items.push(item.clone());
        value.as_message().map_or(Ok(()), |message| self.message(message, &item, side))
    }
}

/// A number, or else the bytes.
pub fn undeclared_text(field: &UnknownField) -> String {
    let mut encoded = Vec::new();
    field.encode(&mut encoded);
    let mut rest = encoded.as_slice();
    match decode_key(&mut rest).map(|(_, wire_type)| wire_type) {
        Ok(WireType::Varint) => decode_varint(&mut rest).unwrap_or_default().to_string(),
        Ok(WireType::LengthDelimited) if decode_varint(&mut rest).is_ok() => quoted(rest),
        _ => format!("0x{}", hex::encode(rest)),
    }
}

fn quoted(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| format!("0x{}", hex::encode(bytes)), |text| format!("{text:?}"))
}

pub fn scalar_text(value: &Value) -> Option<String> {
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

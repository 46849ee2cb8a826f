//! A field whose type changed.

use std::{collections::BTreeSet, ops::RangeInclusive};

use prost_reflect::{FieldDescriptor, Kind};

use super::{Comparison, pairing::Type};
use crate::change::{Change, Severity};

/// What the new type makes of the old one's bytes. The text is the consequence.
pub enum Retype {
    Same,
    /// Another message or another enum: it depends on their members.
    Swapped(Type, Type),
    /// The same sort of number, with more bits.
    Wider(&'static str),
    /// Another sort of value that shares the encoding, or fewer bits.
    Overlapping(&'static str),
    Unreadable(&'static str),
}

pub struct Swap {
    pub old: FieldDescriptor,
    pub new: FieldDescriptor,
    pub types: (Type, Type),
}

/// The ways to put a whole number on the wire. Types that share one agree on the values that both can hold.
#[derive(PartialEq)]
enum Encoding {
    Varint,
    ZigZag,
    Fixed32,
    Fixed64,
}

impl Comparison<'_> {
    pub(super) fn retype(&self, old: &FieldDescriptor, new: &FieldDescriptor) -> Retype {
        let (before, after) = (old.kind(), new.kind());
        if old.is_group() != new.is_group() || before.wire_type() != after.wire_type() {
            return Retype::Unreadable("the wire type differs, so stored values are refused or skipped");
        }
        match (Type::of(before.clone()), Type::of(after.clone())) {
            (Some(before), Some(after)) => {
                let is_well_known =
                    before.file().package_name() == "google.protobuf" && before.full_name() == after.full_name();
                let is_same = is_well_known || self.pairing.became(before.full_name(), after.full_name());
                if is_same { Retype::Same } else { Retype::Swapped(before, after) }
            }
            _ if before == after => Retype::Same,
            _ => within_wire_type(&before, &after),
        }
    }

    /// A swap is as bad as the worst difference between the two types, however deep it lies.
    pub(super) fn judge_swap(&self, swap: Swap) -> Option<Change> {
        let (mut pending, mut seen, mut differences) = (vec![swap.types], BTreeSet::new(), Vec::new());
        while let Some((before, after)) = pending.pop() {
            if seen.insert((before.full_name().to_owned(), after.full_name().to_owned())) {
                let mut deeper = Vec::new();
                differences.extend(self.members(&before, &after, &mut deeper));
                pending.extend(deeper.into_iter().map(|swap| swap.types));
            }
        }
        differences.sort_by_key(|difference| std::cmp::Reverse(difference.severity));
        let worst = differences.first().map(|difference| difference.severity);
        let effect = match worst {
            None if swap.old.is_map() && swap.new.is_map() => return None,
            None => "the two have the same members",
            Some(Severity::Breaking) => "stored values do not fit the new type",
            Some(_) => "the two differ in their members",
        };
        let (number, before, after) = (swap.old.number(), type_name(&swap.old), type_name(&swap.new));
        let reason = format!("field {number} retyped from {before} to {after}: {effect}");
        let line = |found: &Change| format!("{}: {}: {}", found.severity.name(), found.subject, found.reason);
        let change = Change::new(worst.unwrap_or(Severity::Compatible), swap.old.full_name(), reason);
        Some(
            change
                .at(self.new.place(&swap.new.parent_file(), swap.new.path()))
                .showing(differences.iter().map(line).collect()),
        )
    }
}

fn within_wire_type(old: &Kind, new: &Kind) -> Retype {
    match (old, new, integer(old), integer(new)) {
        (Kind::String | Kind::Message(_), Kind::Bytes, ..) => {
            Retype::Overlapping("stored values are kept, but older readers refuse bytes that are not of the old type")
        }
        (Kind::Bytes, Kind::String | Kind::Message(_), ..) => {
            Retype::Overlapping("safe only if all stored bytes are valid values of the new type")
        }
        (Kind::Enum(values), Kind::Bool, ..) if values.values().all(|value| matches!(value.number(), 0 | 1)) => {
            Retype::Overlapping("safe only if 1 means true")
        }
        (Kind::Bool, ..) if integer(new).is_some_and(|(encoding, _)| encoding == Encoding::Varint) => {
            Retype::Overlapping("stored values become 0 and 1, and older readers take all but 0 for true")
        }
        (_, Kind::Bool, ..) => Retype::Unreadable("all stored values but 0 become one"),
        (.., Some((before, stored)), Some((after, held))) if before == after => {
            if held == stored {
                Retype::Overlapping("stored numbers are kept, but only one side names them")
            } else if held.contains(stored.start()) && held.contains(stored.end()) {
                Retype::Wider("stored values are kept, but older readers misread those outside the old range")
            } else {
                Retype::Overlapping("safe only if all stored values lie in the range of both types")
            }
        }
        _ => Retype::Unreadable("the same bytes are read as other values, or refused"),
    }
}

fn integer(kind: &Kind) -> Option<(Encoding, RangeInclusive<i128>)> {
    let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
    let unsigned = |bits: u32| 0..=(1 << bits) - 1;
    Some(match kind {
        Kind::Bool => (Encoding::Varint, unsigned(1)),
        Kind::Int32 | Kind::Enum(_) => (Encoding::Varint, signed(32)),
        Kind::Int64 => (Encoding::Varint, signed(64)),
        Kind::Uint32 => (Encoding::Varint, unsigned(32)),
        Kind::Uint64 => (Encoding::Varint, unsigned(64)),
        Kind::Sint32 => (Encoding::ZigZag, signed(32)),
        Kind::Sint64 => (Encoding::ZigZag, signed(64)),
        Kind::Sfixed32 => (Encoding::Fixed32, signed(32)),
        Kind::Fixed32 => (Encoding::Fixed32, unsigned(32)),
        Kind::Sfixed64 => (Encoding::Fixed64, signed(64)),
        Kind::Fixed64 => (Encoding::Fixed64, unsigned(64)),
        Kind::Float | Kind::Double | Kind::String | Kind::Bytes | Kind::Message(_) => return None,
    })
}

/// A field's type, as a .proto file writes it.
pub fn type_name(field: &FieldDescriptor) -> String {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            format!("map<{}, {}>", type_name(&entry.map_entry_key_field()), type_name(&entry.map_entry_value_field()))
        }
        // The debug form of a kind is its name.
        kind => format!("{}{kind:?}", if field.is_list() { "repeated " } else { "" }),
    }
}

//! A field whose type changed.

use std::{collections::BTreeSet, ops::RangeInclusive};

use prost_reflect::{FieldDescriptor, Kind};

use super::{Comparison, pairing::Type};
use crate::change::{Change, Severity};

/// What the new type makes of the old one's bytes. The text is the consequence.
pub enum Retype {
    Same,
    /// Another message or another enum: it depends on their members.
    Swapped,
    /// The same sort of number, with more bits.
    Wider(&'static str),
    /// Another sort of value that shares the encoding, or fewer bits.
    Overlapping(&'static str),
    Unreadable(&'static str),
}

/// An old field and its heir, which holds another message or enum.
pub type Swap = (FieldDescriptor, FieldDescriptor);

impl Comparison<'_> {
    pub(super) fn retype(&self, old: &FieldDescriptor, new: &FieldDescriptor) -> Retype {
        let (before, after) = (old.kind(), new.kind());
        if old.is_group() != new.is_group() || before.wire_type() != after.wire_type() {
            return Retype::Unreadable("the wire type differs, so stored values are refused or skipped");
        }
        match Type::held_by(old, new) {
            Some((before, after)) => {
                let is_well_known =
                    before.file().package_name() == "google.protobuf" && before.full_name() == after.full_name();
                let is_same = is_well_known || self.pairing.became(before.full_name(), after.full_name());
                if is_same { Retype::Same } else { Retype::Swapped }
            }
            _ if before == after => Retype::Same,
            _ => within_wire_type(&before, &after),
        }
    }

    /// A swap is as bad as the worst difference between the two types, however deep it lies.
    pub(super) fn judge_swap(&self, (old, new): Swap) -> Option<Change> {
        let (mut pending, mut seen, mut differences) = (vec![(old.clone(), new.clone())], BTreeSet::new(), Vec::new());
        while let Some((before, after)) = pending.pop().and_then(|(old, new)| Type::held_by(&old, &new)) {
            if seen.insert((before.full_name().to_owned(), after.full_name().to_owned())) {
                differences.extend(self.members(&before, &after, &mut pending));
            }
        }
        differences.sort_by_key(|difference| std::cmp::Reverse(difference.severity));
        // Two types that stand side by side, as `Timestamp` and `Duration` do, are no renaming.
        let is_another = Type::held_by(&old, &new).is_some_and(|(before, after)| {
            let is_kept = self.new.pool.get_message_by_name(before.full_name()).is_some();
            let was_there = self.old.pool.get_message_by_name(after.full_name()).is_some();
            (is_kept && was_there && !old.is_map())
                || [before, after].iter().any(|it| it.file().package_name() == "google.protobuf")
        });
        let of_members = differences.first().map(|difference| difference.severity);
        let worst = of_members.max(is_another.then_some(Severity::Risky));
        let effect = match of_members {
            None if is_another => "the two have the same members, which is safe only if they mean the same",
            None if old.is_map() && new.is_map() => return None,
            None => "the two have the same members",
            Some(Severity::Breaking) => "stored values do not fit the new type",
            Some(_) => "the two differ in their members",
        };
        let (number, before, after) = (old.number(), type_name(&old), type_name(&new));
        let reason = format!("field {number} retyped from {before} to {after}: {effect}");
        let line = |found: &Change| format!("{}: {}: {}", found.severity.name(), found.subject, found.reason);
        let change = Change::new(worst.unwrap_or(Severity::Compatible), old.full_name(), reason);
        Some(change.at(self.new.place(&new.parent_file(), new.path())).showing(differences.iter().map(line).collect()))
    }
}

fn within_wire_type(old: &Kind, new: &Kind) -> Retype {
    // Whole numbers of one wire type agree on the values that both can hold, unless only one is zigzag-encoded.
    let is_zigzag = |kind: &Kind| matches!(kind, Kind::Sint32 | Kind::Sint64);
    match (old, new, range(old), range(new)) {
        (Kind::String | Kind::Message(_), Kind::Bytes, ..) => {
            Retype::Overlapping("stored values are kept, but older readers refuse bytes that are not of the old type")
        }
        (Kind::Bytes, Kind::String | Kind::Message(_), ..) => {
            Retype::Overlapping("safe only if all stored bytes are valid values of the new type")
        }
        (Kind::Enum(values), Kind::Bool, ..) if values.values().all(|value| matches!(value.number(), 0 | 1)) => {
            Retype::Overlapping("safe only if 1 means true")
        }
        (Kind::Bool, ..) if !is_zigzag(new) => {
            Retype::Overlapping("stored values become 0 and 1, and older readers take all but 0 for true")
        }
        (_, Kind::Bool, ..) => Retype::Unreadable("all stored values but 0 become one"),
        (.., Some(stored), Some(held)) if is_zigzag(old) == is_zigzag(new) => {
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

fn range(kind: &Kind) -> Option<RangeInclusive<i128>> {
    let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
    let unsigned = |bits: u32| 0..=(1 << bits) - 1;
    Some(match kind {
        Kind::Bool => unsigned(1),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 | Kind::Enum(_) => signed(32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => signed(64),
        Kind::Uint32 | Kind::Fixed32 => unsigned(32),
        Kind::Uint64 | Kind::Fixed64 => unsigned(64),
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

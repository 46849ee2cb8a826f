//! The fields of a message: their numbers, names, labels and oneofs.

use std::collections::BTreeSet;

use prost_reflect::{Cardinality, FieldDescriptor, MessageDescriptor};

use super::{
    Comparison,
    reserved::Reserved,
    retype::{self, Retype, Swap},
};
use crate::{
    Subset,
    change::{Change, Severity::*, Verdict},
    reading::scalar_text,
};

impl Comparison<'_> {
    pub(super) fn fields(
        &self,
        old: &MessageDescriptor,
        new: &MessageDescriptor,
        swaps: &mut Vec<Swap>,
    ) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut report = |field: &FieldDescriptor, verdicts: Vec<Verdict>| {
            for (severity, reason) in verdicts {
                let place = match new.get_field_by_name(field.name()).or_else(|| new.get_field(field.number())) {
                    Some(now) => self.new.place(&now.parent_file(), now.path()),
                    None => self.old.place(&field.parent_file(), field.path()),
                };
                changes.push(Change::new(severity, field.full_name(), reason).at(place));
            }
        };
        for field in old.fields() {
            report(&field, self.fate_of_field(&field, new, swaps));
        }
        for field in new.fields().filter(|field| old.get_field(field.number()).is_none()) {
            report(&field, self.arrival(&field, old).into_iter().collect());
        }
        let used = new.fields().map(|field| field.number().into());
        let freed = Reserved::of_message(old).freed_by(&Reserved::of_message(new), used);
        changes.extend(self.freed_number(freed, old.full_name(), self.new.place(&new.parent_file(), new.path())));
        changes
    }

    /// What becomes of the bytes that are stored under an old field's number.
    fn fate_of_field(&self, old: &FieldDescriptor, message: &MessageDescriptor, swaps: &mut Vec<Swap>) -> Vec<Verdict> {
        let number = old.number();
        let heir = message.get_field(number);
        let moved_to = message.get_field_by_name(old.name()).map(|field| field.number()).filter(|&now| now != number);
        match (heir, moved_to) {
            (Some(heir), None) => self.succession(old, &heir, swaps),
            (Some(heir), Some(now)) if is_kept_for_old_data(old, &heir) => {
                let mut verdicts = self.succession(old, &heir, swaps);
                let effect =
                    "stored values are still read, but older readers miss new ones, and older writers erase them";
                verdicts.push((Risky, format!("field {now} takes over from field {number}: {effect}")));
                verdicts
            }
            (heir, Some(now)) => {
                let effect = heir.map_or("lost".to_owned(), |heir| format!("read as {}", heir.name()));
                vec![(Breaking, format!("field renumbered from {number} to {now}: stored values are {effect}"))]
            }
            (None, None) if self.subset == Subset::New => Vec::new(),
            (None, None) if old.is_required() => {
                vec![(Breaking, format!("required field {number} removed: older readers refuse a message without it"))]
            }
            (None, None) => vec![Reserved::of_message(message).removal("field", number)],
        }
    }

    /// Two fields of one number.
    fn succession(&self, old: &FieldDescriptor, new: &FieldDescriptor, swaps: &mut Vec<Swap>) -> Vec<Verdict> {
        let (number, name) = (old.number(), new.name());
        let retype = self.retype(old, new);
        let mut verdicts = Vec::new();
        if old.name() != name {
            let was_another_field = old.parent_message().get_field_by_name(name).is_some();
            if was_another_field || matches!(retype, Retype::Overlapping(_) | Retype::Unreadable(_)) {
                let now = retype::type_name(new);
                return vec![(Breaking, format!("number {number} reused: stored values are read as {now} {name}"))];
            }
            if !is_kept_for_old_data(old, new) {
                verdicts.push((Risky, format!("field {number} renamed to {name}: safe only if it means the same")));
            } else if new.parent_message().get_field_by_name(old.name()).is_none() {
                verdicts.push((Compatible, format!("field {number} renamed to {name}, and still read")));
            }
        }
        let retyped = |effect| {
            format!("field {number} retyped from {} to {}: {effect}", retype::type_name(old), retype::type_name(new))
        };
        match retype {
            Retype::Same => {}
            Retype::Swapped => swaps.push((old.clone(), new.clone())),
            Retype::Wider(effect) | Retype::Overlapping(effect) => verdicts.push((Risky, retyped(effect))),
            Retype::Unreadable(effect) => return vec![(Breaking, retyped(effect))],
        }
        let of_field = |(severity, change): Verdict| (severity, format!("field {number} {change}"));
        verdicts.extend([label(old, new), default(old, new), oneof(old, new)].into_iter().flatten().map(of_field));
        verdicts
    }

    /// A field under a number that the old message did not use.
    fn arrival(&self, new: &FieldDescriptor, old: &MessageDescriptor) -> Option<Verdict> {
        let number = new.number();
        if Reserved::of_message(old).holds(number) {
            let effect = "stored data may still hold it with its old meaning";
            return Some((Breaking, format!("reserved number {number} reused: {effect}")));
        }
        if old.get_field_by_name(new.name()).is_some() || self.subset == Subset::Old {
            return None;
        }
        let (severity, effect) = if new.is_required() {
            (Breaking, "it is required, so stored messages are refused")
        } else if rivals(new).any(|rival| old.get_field(rival).is_some()) {
            (Risky, "older readers see its oneof as empty, and it is erased by older writers on rewrite")
        } else {
            // prost, which Lance uses, does not keep unknown fields.
            (Compatible, "skipped by older readers, but erased by older writers on rewrite")
        };
        Some((severity, format!("new field {number} ({}): {effect}", retype::type_name(new))))
    }
}

/// Whether the new name says that this is the old field, kept to read what is stored.
fn is_kept_for_old_data(old: &FieldDescriptor, new: &FieldDescriptor) -> bool {
    let name = old.name();
    ["deprecated", "legacy", "old"]
        .iter()
        .any(|mark| [format!("{mark}_{name}"), format!("{name}_{mark}")].iter().any(|marked| marked == new.name()))
}

fn label(old: &FieldDescriptor, new: &FieldDescriptor) -> Option<Verdict> {
    let is_repeated = |field: &FieldDescriptor| field.cardinality() == Cardinality::Repeated;
    let is_message = |field: &FieldDescriptor| field.kind().as_message().is_some();
    let (severity, change) = match (is_repeated(old), is_repeated(new)) {
        _ if old.is_required() != new.is_required() => {
            (Breaking, "is required on one side only: that side refuses messages that the other may write")
        }
        (true, false) => (Breaking, "is no longer repeated: stored lists are refused, or cut to one element"),
        (false, true) if is_packed(new) => (Breaking, "is now a packed list: older readers refuse it or skip it"),
        (false, true) => (Risky, "is now repeated: older readers make one value of several"),
        (true, true) if new.is_map() && !old.is_map() => {
            (Risky, "is now a map: stored lists lose their order, and entries with the same key")
        }
        (true, true) if old.is_map() && !new.is_map() => {
            (Risky, "is no longer a map: older readers lose the order, and entries with the same key")
        }
        (true, true) if is_packed(old) != is_packed(new) => {
            (Compatible, "is packed differently: readers take both forms")
        }
        (true, true) => return None,
        // A message always has presence, so there the change of type says it all.
        (false, false) if is_message(old) || is_message(new) => return None,
        (false, false) => match (old.supports_presence(), new.supports_presence()) {
            (true, false) => (Breaking, "lost its presence: a stored zero and an absent value become one state"),
            (false, true) => (Risky, "gained presence: older writers leave out a zero, which is now read as absent"),
            _ => return None,
        },
    };
    Some((severity, change.to_owned()))
}

/// The descriptor's own answer misses an option that was given in source text.
fn is_packed(field: &FieldDescriptor) -> bool {
    let declared = field.field_descriptor_proto().options.as_ref().and_then(|options| options.packed);
    declared.unwrap_or_else(|| field.is_packed())
}

fn default(old: &FieldDescriptor, new: &FieldDescriptor) -> Option<Verdict> {
    // proto2 only: the declared default, or else an enum's first value.
    let of = |field: &FieldDescriptor| {
        let value = field.default_value();
        let is_zero = value.as_enum_number().map_or_else(|| value.is_default(&field.kind()), |number| number == 0);
        scalar_text(&value).filter(|_| !is_zero)
    };
    (of(old) != of(new)).then(|| (Breaking, "has another default: an absent value is read differently".to_owned()))
}

fn oneof(old: &FieldDescriptor, new: &FieldDescriptor) -> Option<Verdict> {
    let is_on_both_sides =
        |&number: &u32| [old, new].iter().all(|field| field.parent_message().get_field(number).is_some());
    let [before, after] = [old, new].map(|field| rivals(field).filter(is_on_both_sides).collect::<BTreeSet<_>>());
    if let Some(rival) = after.difference(&before).next() {
        return Some((
            Breaking,
            format!("now shares a oneof with field {rival}: a stored message with both loses one"),
        ));
    }
    let rival = before.difference(&after).next()?;
    Some((Risky, format!("no longer shares a oneof with field {rival}: if both are written, older readers lose one")))
}

/// The numbers of the other fields of its oneof.
fn rivals(field: &FieldDescriptor) -> impl Iterator<Item = u32> {
    let members: Vec<u32> =
        field.containing_oneof().iter().flat_map(|oneof| oneof.fields()).map(|member| member.number()).collect();
    let own = field.number();
    members.into_iter().filter(move |&number| number != own)
}

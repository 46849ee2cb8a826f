//! The values of an enum. Only their numbers are stored.

use prost_reflect::{EnumDescriptor, EnumValueDescriptor};

use super::{Comparison, reserved::Reserved};
use crate::{
    Subset,
    change::{Change, Severity::*, Verdict},
};

impl Comparison<'_> {
    pub(super) fn enum_values(&self, old: &EnumDescriptor, new: &EnumDescriptor) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut report = |value: &EnumValueDescriptor, (severity, reason): Verdict| {
            let place = match new.get_value_by_name(value.name()).or_else(|| new.get_value(value.number())) {
                Some(now) => self.new.place(&now.parent_file(), now.path()),
                None => self.old.place(&value.parent_file(), value.path()),
            };
            changes.push(Change::new(severity, format!("{}.{}", old.full_name(), value.name()), reason).at(place));
        };
        for value in old.values() {
            self.fate_of_value(&value, new).into_iter().for_each(|verdict| report(&value, verdict));
        }
        for value in new.values().filter(|value| old.get_value(value.number()).is_none()) {
            let number = value.number();
            if Reserved::of_enum(old).holds(number) {
                let effect = "stored data may still hold it with its old meaning";
                report(&value, (Breaking, format!("reserved number {number} reused: {effect}")));
            } else if old.get_value_by_name(value.name()).is_none() && self.subset != Subset::Old {
                let effect = "safe only if older readers do not take a number that they do not know for the default";
                report(&value, (Risky, format!("new value {number}: {effect}")));
            }
        }
        let used = new.values().map(|value| value.number().into());
        let freed = Reserved::of_enum(old).freed_by(&Reserved::of_enum(new), used);
        changes.extend(self.freed_number(freed, old.full_name(), self.new.place(&new.parent_file(), new.path())));
        changes
    }

    fn fate_of_value(&self, value: &EnumValueDescriptor, new: &EnumDescriptor) -> Option<Verdict> {
        let number = value.number();
        if let Some(now) = new.get_value_by_name(value.name()).map(|namesake| namesake.number()) {
            let reason = format!("value renumbered from {number} to {now}: a stored {number} no longer means it");
            return (now != number).then_some((Breaking, reason));
        }
        let Some(heir) = new.get_value(number) else {
            return (self.subset != Subset::New).then(|| Reserved::of_enum(new).removal("value", number));
        };
        let name = heir.name();
        Some(match value.parent_enum().get_value_by_name(name).map(|earlier| earlier.number()) {
            Some(earlier) if earlier == number => {
                (Compatible, format!("alias removed: {name} still stands for {number}"))
            }
            Some(_) => (Breaking, format!("number {number} reused: a stored {number} now means {name}")),
            None => (Risky, format!("value {number} renamed to {name}: safe only if it means the same")),
        })
    }
}

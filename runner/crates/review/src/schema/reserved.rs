//! The numbers that a message or enum has retired.

use std::ops::Range;

use prost_reflect::{EnumDescriptor, MessageDescriptor};

use super::Comparison;
use crate::{
    Subset,
    change::{Change, Severity, Verdict},
};

pub struct Reserved(Vec<Range<i64>>);

impl Reserved {
    pub fn of_message(message: &MessageDescriptor) -> Self {
        Self(message.reserved_ranges().map(|range| range.start.into()..range.end.into()).collect())
    }

    pub fn of_enum(enumeration: &EnumDescriptor) -> Self {
        Self(enumeration.reserved_ranges().map(|range| (*range.start()).into()..i64::from(*range.end()) + 1).collect())
    }

    pub fn holds(&self, number: impl Into<i64>) -> bool {
        let number = number.into();
        self.0.iter().any(|range| range.contains(&number))
    }

    /// The verdict on a member that is gone. To reserve its number shows that the loss is meant.
    pub fn removal(&self, noun: &str, number: impl Into<i64>) -> Verdict {
        let number = number.into();
        if self.holds(number) {
            (Severity::Risky, format!("{noun} {number} removed and reserved: safe only if no stored table needs it"))
        } else {
            let effect = "what is stored loses its meaning, and the number is free for another";
            (Severity::Breaking, format!("{noun} {number} removed and not reserved: {effect}"))
        }
    }

    /// A number that `new` neither reserves nor has `used` for a member.
    pub fn freed_by(&self, new: &Self, used: impl Iterator<Item = i64>) -> Option<i64> {
        let mut taken: Vec<_> = used.map(|number| number..number + 1).chain(new.0.iter().cloned()).collect();
        taken.sort_by_key(|range| range.start);
        let first_free = |range: &Range<i64>| {
            let free =
                taken.iter().fold(range.start, |next, taken| if taken.contains(&next) { taken.end } else { next });
            range.contains(&free).then_some(free)
        };
        self.0.iter().find_map(first_free)
    }
}

impl Comparison<'_> {
    pub(super) fn freed_number(&self, number: Option<i64>, subject: &str, place: String) -> Option<Change> {
        let number = number.filter(|_| self.subset != Subset::New)?;
        let reason = format!("number {number} is no longer reserved: a later change could reuse it");
        Some(Change::new(Severity::Risky, subject, reason).at(place))
    }
}

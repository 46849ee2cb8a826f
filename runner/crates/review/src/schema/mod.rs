//! What a change of the descriptors does to stored bytes.
//!
//! `pairing` says which old type became which new one. `types` judges their names, `fields` and `enums` their
//! members, and `retype` a field whose type changed.

mod enums;
mod fields;
mod pairing;
mod reserved;
mod retype;
mod types;

use std::collections::{BTreeMap, VecDeque, btree_map::Entry};

use anyhow::Result;
use prost_reflect::DescriptorPool;

use self::pairing::{Pairing, Type};
use super::{Subset, change::Change, protos::Protos};

struct Comparison<'a> {
    old: &'a Protos,
    new: &'a Protos,
    subset: Subset,
    pairing: Pairing,
    /// The suite's own messages, all of which are known to be stored in tables.
    stored: DescriptorPool,
}

pub fn compare(old: &Protos, new: &Protos, subset: Subset) -> Result<Vec<Change>> {
    let stored = DescriptorPool::decode(conformance_spec::wire::DESCRIPTORS)?;
    let comparison = Comparison { old, new, subset, pairing: Pairing::of(&old.pool, &new.pool, subset), stored };
    let mut changes = comparison.names();
    for (before, after) in &comparison.pairing.pairs {
        let mut swaps = Vec::new();
        changes.extend(comparison.members(before, after, &mut swaps));
        changes.extend(swaps.into_iter().filter_map(|swap| comparison.judge_swap(swap)));
    }
    Ok(changes)
}

/// The new full name of each old message and enum that has a successor.
pub fn successors(old: &Protos, new: &Protos) -> BTreeMap<String, String> {
    let mut pairs = VecDeque::from(Pairing::of(&old.pool, &new.pool, Subset::Neither).pairs);
    let mut found = BTreeMap::new();
    while let Some((before, after)) = pairs.pop_front() {
        let Entry::Vacant(successor) = found.entry(before.full_name().to_owned()) else { continue };
        successor.insert(after.full_name().to_owned());
        // A type that changed its name and its members is known by the field that holds it.
        if let (Type::Message(before), Type::Message(after)) = (before, after) {
            pairs.extend(before.fields().filter_map(|it| Type::held_by(&it, &after.get_field(it.number())?)));
        }
    }
    found
}

impl Comparison<'_> {
    /// Fields that now hold another message or enum go to `swaps`, to be followed without recursion.
    fn members(&self, old: &Type, new: &Type, swaps: &mut Vec<retype::Swap>) -> Vec<Change> {
        match (old, new) {
            (Type::Message(old), Type::Message(new)) => self.fields(old, new, swaps),
            (Type::Enum(old), Type::Enum(new)) => self.enum_values(old, new),
            _ => Vec::new(),
        }
    }
}

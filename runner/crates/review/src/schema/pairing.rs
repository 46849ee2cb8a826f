//! Which old message or enum became which new one.

use std::collections::{BTreeMap, BTreeSet};

use prost_reflect::{DescriptorPool, EnumDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};

use crate::{Subset, protos::Protos};

#[derive(Clone, PartialEq)]
pub enum Type {
    Message(MessageDescriptor),
    Enum(EnumDescriptor),
}

impl Type {
    fn of(kind: Kind) -> Option<Self> {
        match kind {
            Kind::Message(message) => Some(Self::Message(message)),
            Kind::Enum(enumeration) => Some(Self::Enum(enumeration)),
            _ => None,
        }
    }

    /// What two fields hold, if each holds a message or an enum.
    pub fn held_by(old: &FieldDescriptor, new: &FieldDescriptor) -> Option<(Self, Self)> {
        Self::of(old.kind()).zip(Self::of(new.kind()))
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Message(_) => "message",
            Self::Enum(_) => "enum",
        }
    }

    pub fn full_name(&self) -> &str {
        match self {
            Self::Message(message) => message.full_name(),
            Self::Enum(enumeration) => enumeration.full_name(),
        }
    }

    pub fn name(&self) -> &str {
        self.full_name().rsplit('.').next().unwrap_or_default()
    }

    pub fn file(&self) -> FileDescriptor {
        match self {
            Self::Message(message) => message.parent_file(),
            Self::Enum(enumeration) => enumeration.parent_file(),
        }
    }

    pub fn parent(&self) -> Option<MessageDescriptor> {
        match self {
            Self::Message(message) => message.parent_message(),
            Self::Enum(enumeration) => enumeration.parent_message(),
        }
    }

    pub fn place(&self, side: &Protos) -> String {
        match self {
            Self::Message(message) => side.place(&self.file(), message.path()),
            Self::Enum(enumeration) => side.place(&self.file(), enumeration.path()),
        }
    }

    /// Whether it is stored in an `Any` as the details of an index. Only the name tells.
    pub fn is_details(&self) -> bool {
        matches!(self, Self::Message(_)) && self.parent().is_none() && self.name().to_lowercase().ends_with("details")
    }

    /// The other types that its fields hold, also as the values of a map.
    pub fn held_types(&self) -> Vec<Self> {
        let Self::Message(message) = self else { return Vec::new() };
        let kinds = message.fields().map(|field| match field.kind() {
            Kind::Message(entry) if field.is_map() => entry.map_entry_value_field().kind(),
            kind => kind,
        });
        kinds.filter_map(Self::of).filter(|held| held != self).collect()
    }

    fn name_in_package(&self) -> String {
        self.full_name()[self.file().package_name().len()..].trim_start_matches('.').to_owned()
    }

    /// The numbers and names of its fields or values.
    fn members(&self) -> Vec<String> {
        let member = |number: i64, name: &str| format!("{number} {name}");
        match self {
            Self::Message(message) => {
                message.fields().map(|field| member(field.number().into(), field.name())).collect()
            }
            Self::Enum(values) => values.values().map(|value| member(value.number().into(), value.name())).collect(),
        }
    }
}

pub struct Pairing {
    pub pairs: Vec<(Type, Type)>,
    pub removed: Vec<Type>,
    pub added: Vec<Type>,
    /// The old types that a field of another message holds.
    held: BTreeSet<String>,
    /// The new full name of each paired type, by its old one.
    successors: BTreeMap<String, String>,
}

impl Pairing {
    /// A wrong pair gives false alarms. So a likeness alone pairs only the types that no field leads to.
    pub fn of(old: &DescriptorPool, new: &DescriptorPool, subset: Subset) -> Self {
        let (removed, added) = (declared(old), declared(new));
        let held = removed.iter().flat_map(Type::held_types).map(|named| named.full_name().to_owned()).collect();
        let mut pairing = Self { pairs: Vec::new(), removed, added, held, successors: BTreeMap::new() };
        let has_lost_package =
            |named: &Type| new.files().all(|file| file.package_name() != named.file().package_name());

        pairing.pair_by(|_, _| true, |named| named.full_name().to_owned());
        pairing.pair_by(|_, _| true, |named| named.full_name().to_ascii_lowercase());
        pairing.pair_by(|pairing, old| pairing.is_root(old) || has_lost_package(old), Type::name_in_package);
        // Beside a subset most types have no partner, and equal members would be chance.
        if subset == Subset::Neither {
            pairing.pair_by(|pairing, old| pairing.is_root(old) && !old.members().is_empty(), Type::members);
            pairing.pair_by(|_, old| old.is_details(), |named| (named.is_details(), named.members()));
        }
        pairing.pair_what_pairs_lead_to();
        pairing.pairs.sort_by(|(a, _), (b, _)| a.full_name().cmp(b.full_name()));
        pairing
    }

    pub fn became(&self, old_name: &str, new_name: &str) -> bool {
        self.successors.get(old_name).is_some_and(|successor| successor == new_name)
    }

    /// Whether an old type is stored whole, if at all, and not as a field.
    pub fn is_root(&self, old: &Type) -> bool {
        old.is_details() || (matches!(old, Type::Message(_)) && !self.held.contains(old.full_name()))
    }

    /// Pairs the types that are alone on each side in having their key.
    fn pair_by<K: Ord>(&mut self, is_eligible: impl Fn(&Self, &Type) -> bool, key: impl Fn(&Type) -> K) {
        let mut candidates = BTreeMap::<_, [Vec<Type>; 2]>::new();
        let eligible = self.removed.iter().filter(|old| is_eligible(self, old));
        for (side, named) in eligible.map(|old| (0, old)).chain(self.added.iter().map(|new| (1, new))) {
            candidates.entry((named.noun(), key(named))).or_default()[side].push(named.clone());
        }
        for [old, new] in candidates.into_values() {
            if let ([old], [new]) = (old.as_slice(), new.as_slice()) {
                self.pair(old, new);
            }
        }
    }

    /// Pairs the like types that two paired messages declare inside them, or hold under one number.
    fn pair_what_pairs_lead_to(&mut self) {
        let mut next = 0;
        while let Some(pair) = self.pairs.get(next).cloned() {
            next += 1;
            let (Type::Message(old), Type::Message(new)) = pair else { continue };
            for before in nested(&old) {
                nested(&new).filter(|after| after.name() == before.name()).for_each(|after| self.pair(&before, &after));
            }
            for (before, after) in old.fields().filter_map(|it| Type::held_by(&it, &new.get_field(it.number())?)) {
                if before.name() == after.name() || before.members() == after.members() {
                    self.pair(&before, &after);
                }
            }
        }
    }

    /// Does nothing if either has a partner already.
    fn pair(&mut self, old: &Type, new: &Type) {
        let find =
            |types: &[Type], named: &Type| types.binary_search_by(|other| other.full_name().cmp(named.full_name()));
        if let (Ok(before), Ok(after)) = (find(&self.removed, old), find(&self.added, new))
            && old.noun() == new.noun()
        {
            self.successors.insert(old.full_name().to_owned(), new.full_name().to_owned());
            self.pairs.push((self.removed.remove(before), self.added.remove(after)));
        }
    }
}

fn nested(message: &MessageDescriptor) -> impl Iterator<Item = Type> {
    message.child_messages().map(Type::Message).chain(message.child_enums().map(Type::Enum))
}

/// Protobuf's own types are not the format's, and the entry of a map is judged with its field.
fn declared(pool: &DescriptorPool) -> Vec<Type> {
    let messages = pool.all_messages().filter(|message| !message.is_map_entry()).map(Type::Message);
    let mut types: Vec<Type> = messages.chain(pool.all_enums().map(Type::Enum)).collect();
    types.retain(|named| named.file().package_name() != "google.protobuf");
    types.sort_by(|a, b| a.full_name().cmp(b.full_name()));
    types
}
